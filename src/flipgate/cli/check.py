"""Judge traces against the suite. Exits 1 unless every task has a trace and all of them pass."""

import argparse

from flipgate.cli import options
from flipgate.cli.progress import progress_bar, size_of
from flipgate.report.documents import check_document
from flipgate.report.evidence import view_of
from flipgate.report.terminal import check_lines
from flipgate.workflow.checking import check


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("traces", nargs="*", metavar="TRACES", help="trace files (default: the baseline)")
    options.add_output(parser)
    options.add_suite(parser)
    options.add_filters(parser)


def run(args: argparse.Namespace) -> int:
    engine = options.engine_from(args)
    traces = args.traces or [engine.suite.existing_baseline()]
    with progress_bar("Checking", size_of(traces)) as progress:
        judged = check(engine, traces, options.selection_from(args), progress=progress)
    options.emit(args, lambda: check_document(judged), lambda: check_lines(judged, view_of(engine.suite, args.all)))
    return 0 if judged.ok else 1
