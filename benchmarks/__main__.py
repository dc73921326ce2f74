"""Runs each `bench_NAME.py`, whose `measure(work)` yields rows, and prints one Markdown table for each."""

import compileall
import importlib
import os
import platform
import sys
import tempfile
from pathlib import Path

from benchmarks.common import DATA, ROOT

names = sys.argv[1:] or sorted(file.stem.removeprefix("bench_") for file in Path(__file__).parent.glob("bench_*.py"))
if not DATA.is_dir():
    sys.exit(f"Skipped: the real data is not at {DATA}. Set FLIPGATE_TEST_DATA.")
compileall.compile_dir(ROOT / "src", quiet=1)  # As pip does on installing, and did for the peers.
print(f"Python {platform.python_version()}, {platform.system()} {platform.machine()}, {os.cpu_count()} cores")
for name in names:
    print(f"\n## {name}\n\n| Work | Measured | Target | Met |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as work:
        for row in importlib.import_module(f"benchmarks.bench_{name}").measure(Path(work)):
            met = "" if row.met is None else "yes" if row.met else "**no**"
            print(f"| {row.work} | {row.measured} | {row.target} | {met} |", flush=True)
