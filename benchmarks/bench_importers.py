"""Each importer through the Python API: on its largest sample file."""

import json
from collections.abc import Iterator
from pathlib import Path

import flipgate
from benchmarks.common import DATA, Row, fastest


def measure(work: Path) -> Iterator[Row]:
    samples = DATA / "formats"
    files = [samples / name for name in json.loads((samples / "expected.json").read_text())["files"]]
    largest = {file.relative_to(samples).parts[0]: file for file in sorted(files, key=lambda each: each.stat().st_size)}
    for name, file in sorted(largest.items()):

        def read(file: Path = file) -> None:
            for _ in range(100):
                list(flipgate.read_traces(file))

        (took,) = fastest(3, read)
        speed = file.stat().st_size / (took / 100) / 1e6
        measured = f"{took * 10:.1f} ms for {file.stat().st_size / 1000:.0f} KB, {speed:.0f} MB/s"
        yield Row(name, measured)
