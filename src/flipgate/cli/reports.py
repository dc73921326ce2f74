"""The report flags of `check`, `compare` and `rank`."""

import argparse
from pathlib import Path

from flipgate.files import write_text
from flipgate.gate.engine import Engine
from flipgate.gate.results import Run


def add_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("reports")
    group.add_argument("--markdown", type=Path, metavar="FILE", help="write a report for a pull-request comment")


def write_reports(args: argparse.Namespace, outcome: object, engine: Engine) -> None:
    """Write the reports that were asked for. Call it after the verdict has been printed."""
    if args.markdown and isinstance(outcome, Run):
        from flipgate.report.markdown import check_markdown

        write_text(args.markdown, check_markdown(outcome, "the run"))
