"""`mutate` on the 84 passing real runs, and how well `learn` generalises from one real run a task."""

import json
from collections.abc import Iterator
from pathlib import Path

from benchmarks.common import AIRLINE, Row, airline_runs, airline_suite, fastest, flipgate, write_lines


def measure(work: Path) -> Iterator[Row]:
    root = work / "air"
    traces = airline_suite(root)
    words = ("mutate", "--baseline", "runs/all.jsonl", "--json")
    summary = json.loads(flipgate(*words, cwd=root))["summary"]
    (took,) = fastest(3, lambda: flipgate(*words, cwd=root))
    what = f"`mutate`: {summary['mutants']:,} mutants of {summary['traces']} passing runs, with advice and start-up"
    yield Row(what, f"{took:.2f} s", "under 5 s", took < 5 and summary["traces"] == 84)

    rewarded = {(str(run["task_id"]), run["trial"]): run["reward"] == 1 for run in airline_runs()}
    latest_first = sorted(traces, key=lambda trace: -trace["trial"])
    first = {trace["task_id"]: trace for trace in latest_first if rewarded[trace["task_id"], trace["trial"]]}
    good = write_lines(work / "good.jsonl", first.values())
    others = write_lines(
        work / "others.jsonl", [each for each in traces if first.get(each["task_id"], each) is not each]
    )
    suite = ("--suite", work / "learned", "--catalog", AIRLINE.resolve() / "tool_catalog.json")
    flipgate("learn", good, "--tasks-out", work / "learned" / "tasks", *suite)
    results = json.loads(flipgate("check", others, *suite, "--json"))["results"]
    verdicts = [(each["verdict"] == "pass", rewarded[each["task_id"], each["trial"]]) for each in results]
    agreed, false_passes = sum(ours == theirs for ours, theirs in verdicts), verdicts.count((True, False))
    yield Row(
        f"`learn` from {len(first)} runs, then their tasks' other {len(verdicts)}",
        f"{agreed} agree with the benchmark; {false_passes} false passes",
        "106 agree; at most 2 false passes",
        agreed >= 106 and false_passes <= 2,
    )
