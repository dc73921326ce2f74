"""Write a small working suite with its baseline, and a workflow that compares a candidate with it."""

import argparse
import shlex
from importlib import resources
from pathlib import Path

from flipgate.cli import options
from flipgate.errors import InputError
from flipgate.files import shown, write_text
from flipgate.report.evidence import view_of
from flipgate.report.text import BOLD, GREEN, Line
from flipgate.suite.load import DEFAULT_SUITE
from flipgate.workflow.accepting import accept
from flipgate.workflow.checking import open_suite
from flipgate.workflow.comparing import CompareOptions

WORKFLOW = Path(".github/workflows/flipgate.yml")
STARTER = Path(str(resources.files("flipgate") / "starter"))


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", nargs="?", type=Path, metavar="DIR", help=f"default: {DEFAULT_SUITE}")
    parser.add_argument("--suite", type=Path, metavar="DIR", help="the same, as a flag")
    parser.add_argument("--json", action="store_true", help="print one JSON document and nothing else")


def run(args: argparse.Namespace) -> int:
    root = args.folder or args.suite or DEFAULT_SUITE
    template = STARTER / "suite"
    files = {
        root / file.relative_to(template): file
        for file in sorted(template.rglob("*.*"))
        if "__pycache__" not in file.parts
    }
    for path in (*files, root / "tasks", root / "baselines"):
        if path.exists() and (path.is_file() or any(path.iterdir())):
            raise InputError("this exists already, and init replaces nothing. Choose another folder.", shown(path))
    for path, file in files.items():
        write_text(path, file.read_text("utf-8"))
    engine = open_suite(root)
    accept(engine, root / "runs" / "good.jsonl", CompareOptions())
    folder, fresh = shlex.quote(Path(shown(root)).as_posix()), not WORKFLOW.exists()
    if fresh:
        write_text(WORKFLOW, (STARTER / "workflow.yml").read_text("utf-8").replace("SUITE", folder))
    steps = [f"pytest {folder}", view_of(engine.suite).command("compare", shown(root / "runs" / "regressed.jsonl"))]
    lines: list[Line] = [
        [("Wrote ", GREEN), f"a suite of {len(engine.plans)} tasks, with a synthetic baseline, to {shown(root)}."],
        [
            f"Wrote {WORKFLOW}; put the command that records your agent there."
            if fresh
            else f"Left {WORKFLOW} as it was."
        ],
        [],
        [("Next", BOLD)],
        *([f"  {step}"] for step in steps),
    ]
    document = {"suite": shown(root), "tasks": len(engine.plans), "wrote_workflow": fresh, "next": steps}
    options.emit(args, lambda: document, lambda: lines)
    return 0
