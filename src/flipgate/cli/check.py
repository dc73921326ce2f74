"""Judge traces against the suite. Exits 1 unless every task has a trace and all of them pass, or enough of them."""

import argparse

from flipgate.cli import options, reading, reports
from flipgate.cli.progress import progress_bar, size_of
from flipgate.report.documents import check_document
from flipgate.report.evidence import view_of
from flipgate.report.terminal import check_lines
from flipgate.suite.compare_settings import pass_rate
from flipgate.workflow.checking import check


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("traces", nargs="*", metavar="TRACES", help="trace files (default: the baseline)")
    rate = "pass at this rate, as 0.8 or 80%%, if no task is missing and none fails on safety"
    parser.add_argument("--min-pass-rate", metavar="SHARE", help=rate)
    options.add_output(parser)
    options.add_suite(parser)
    options.add_filters(parser)
    reading.add_format(parser)
    options.add_jobs(parser)
    reports.add_arguments(parser)


def run(args: argparse.Namespace) -> int:
    threshold = pass_rate(args.min_pass_rate, "--min-pass-rate")
    engine = options.engine_from(args)
    traces = reading.told(args, args.traces) or [engine.suite.existing_baseline()]
    with options.workers_from(args), progress_bar("Checking", size_of(traces)) as progress:
        judged = check(engine, traces, options.selection_from(args), progress=progress)
    judged.min_pass_rate = threshold
    options.emit(args, lambda: check_document(judged), lambda: check_lines(judged, view_of(engine.suite, args.all)))
    reports.write_reports(args, judged, engine)
    return 0 if judged.ok else 1
