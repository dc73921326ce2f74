"""Run the scripted agent on every task of the suite, and write its synthetic traces."""

import argparse
import functools
import json
from pathlib import Path

from flipgate.files import write_text
from flipgate.suite.load import read_suite

from .agent import answer
from .flaws import RUNS, Flaw
from .recording import record

parser = argparse.ArgumentParser(prog="python -m mail_agent", description=__doc__)
parser.add_argument("run", choices=RUNS, help="the set of flaws to start from")
parser.add_argument("--flaw", action="append", default=[], type=Flaw, choices=list(Flaw), help="one more flaw")
parser.add_argument("-o", "--out", required=True, type=Path, metavar="FILE")
args = parser.parse_args()

agent = functools.partial(answer, flaws={*RUNS[args.run], *args.flaw})
lines = []
for task_id, task in sorted(read_suite(Path(__file__).parents[1]).tasks.items()):
    head = {"trace_version": "1.0", "run_id": args.run, "task_id": task_id, "source": "synthetic_baseline"}
    decision = (task.fixtures or {}).get("confirmation", "approved")
    lines.append(json.dumps(head | record(agent, task.user_prompt, decision)) + "\n")
write_text(args.out, "".join(lines))
