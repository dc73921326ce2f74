"""Large inputs, whole processes: `check` on two cores against one, and the memory of `scan`.

FLIPGATE_BENCH_SCALE=0.1 runs a tenth of the traces. The full size needs about 1 GB of disk: the million airline
runs go through a pipe, and the million that are read from a file are short and synthetic.
"""

import json
import os
import subprocess
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks import common
from benchmarks.common import AIRLINE, BIN, Row, write_lines

SCALE = float(os.environ.get("FLIPGATE_BENCH_SCALE") or 1)
CHECKED, SCANNED = (200 * max(1, round(count * SCALE / 200)) for count in (100_000, 1_000_000))
ROUNDS = 5

# A process inherits its parent's peak memory, so a small one starts the command and reports on it and its workers.
_WATCH = """
import resource, subprocess, sys, time
start = time.perf_counter()
with open(sys.argv[1], "wb") as out:
    assert subprocess.call(sys.argv[2:], stdout=out) in (0, 1)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
unit = 1 if sys.platform == "darwin" else 1024
print(time.perf_counter() - start, used.ru_utime + used.ru_stime, used.ru_maxrss * unit / 1e6)
"""


class Used(NamedTuple):
    seconds: float
    cpu: float
    megabytes: float  # The peak of the largest process.
    printed: str


def _run(work: Path, *words: object, piped: Iterable[bytes] = ()) -> Used:
    command = [str(word) for word in (sys.executable, "-c", _WATCH, work / "printed", BIN / "flipgate", *words)]
    with subprocess.Popen(command, cwd=work, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdin.writelines(piped)
        seconds, cpu, megabytes = map(float, process.communicate()[0].split())
    return Used(seconds, cpu, megabytes, (work / "printed").read_text())


def _speed_up(work: Path, label: str, *words: object, rounds: int = ROUNDS, target: float | None = None) -> Row:
    pairs = [[_run(work, *words, "--jobs", jobs) for jobs in (1, 2)] for _ in range(rounds)]
    assert len({used.printed for pair in pairs for used in pair}) == 1, "the results differ"
    one, two = map(min, zip(*pairs, strict=True))
    ratio = one.seconds / two.seconds
    measured = f"{two.seconds:.2f} s against {one.seconds:.2f} s: {ratio:.2f}x (CPU {two.cpu:.2f} s, {one.cpu:.2f} s)"
    return Row(label, measured, f"{target}x" if target else "", ratio >= target if target else None)


def _memory(work: Path, label: str, *words: object, piped: Iterable[bytes] = ()) -> Row:
    used = _run(work, "scan", *words, "-o", os.devnull, "--json", piped=piped)
    summary = json.loads(used.printed)["summary"]
    assert summary["traces"] == SCANNED, summary
    measured = f"{used.megabytes:.0f} MB, {used.seconds:.1f} s ({summary['failed']:,} fail)"
    return Row(label, measured, "under 200 MB a process", used.megabytes < 200)


def _short_trace(number: int) -> Any:
    """Every other one cancels a reservation that it has not read."""
    name = "cancel_reservation" if number % 2 else "get_reservation_details"
    call = {"type": "tool_call", "name": name, "args": {"reservation_id": f"R{number}"}, "status": "ok"}
    events = [{"type": "message", "role": "user", "text": f"It is about R{number}."}, call]
    return {"run_id": f"run-{number}", "source": "synthetic_baseline", "events": events, "final": {"answer": "Done."}}


def measure(work: Path) -> Iterator[Row]:
    traces = common.airline_suite(work / "air")
    policy = "--policy", AIRLINE.resolve() / "policy.yaml"
    large = write_lines(work / "large.jsonl", common.repeated(traces, CHECKED // 200))
    check, label = ("check", large, "--suite", "air"), f"`check` of {CHECKED:,} traces, two cores against one"
    yield _speed_up(work, label, *check, target=1.7)
    yield _speed_up(work, "The same with the whole policy", *check, *policy, rounds=3, target=1.7)
    yield _speed_up(work, "The same with `--json` and no policy", *check, "--json", rounds=2)
    scan = "scan", large, "--suite", "air", *policy, "-o", os.devnull
    yield _speed_up(work, f"`scan` of {CHECKED:,} traces, two cores against one", *scan, rounds=2)
    large.unlink()

    runs = [(work / "air/runs/all.jsonl").read_bytes()] * (SCANNED // 200)
    yield _memory(work, f"`scan` of {SCANNED:,} airline runs from a pipe", "-", "--suite", "air", *policy, piped=runs)
    short = write_lines(work / "short.jsonl", map(_short_trace, range(SCANNED)))
    yield _memory(work, f"`scan` of {SCANNED:,} short synthetic traces from a file", short, "--suite", "air", *policy)
