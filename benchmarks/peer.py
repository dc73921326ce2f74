"""Runs in the peers' own environment. For each line `WORK FILE` on standard input it checks that file's traces,
read in the peer's own format, and answers with the number that passed."""

import json
import sys
from pathlib import Path

from agentevals.trajectory.match import create_trajectory_match_evaluator
from holdline.checks import evaluate
from holdline.suite import Case
from holdline.trace import read_jsonl

expected = json.loads(Path(sys.argv[1]).read_text())
match = create_trajectory_match_evaluator(trajectory_match_mode="superset", tool_args_match_mode="exact")
cases = {key: Case(key, "", value) for key, value in expected["holdline"].items()}


def agentevals(file: str) -> int:
    with Path(file).open("rb") as lines:
        runs = map(json.loads, lines)
        references = expected["agentevals"]
        return sum(match(outputs=run["messages"], reference_outputs=references[run["id"]])["score"] for run in runs)


def holdline(file: str) -> int:
    return sum(all(check.passed for check in evaluate(cases[trace.case_id], trace)) for trace in read_jsonl(file))


for request in sys.stdin:
    work, file = request.rstrip("\n").split(" ", 1)
    print({"agentevals": agentevals, "holdline": holdline}[work](file), flush=True)
