"""Turn other tools' logs into traces, with secrets replaced."""

import argparse
from pathlib import Path

from flipgate.cli import options
from flipgate.errors import InputError
from flipgate.files import shown
from flipgate.formats.builder import Options
from flipgate.formats.importing import FORMATS, import_files
from flipgate.regexes import compile_regex
from flipgate.report.text import count
from flipgate.suite import yamltext
from flipgate.suite.lock import lock_path
from flipgate.suite.writing import write_tasks
from flipgate.trace import jsonl
from flipgate.trace.calls import ERROR_PATTERN


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE")
    parser.add_argument("-o", "--out", required=True, type=Path, metavar="OUT", help="the trace file to write")
    parser.add_argument("--from", dest="format", choices=FORMATS, help="default: recognised from the content")
    parser.add_argument("--task", metavar="ID", help="default: the source's own id, else the file's stem")
    parser.add_argument("--tasks-out", type=Path, metavar="DIR", help="also write the tasks that the source defines")
    pattern = "marks a result as an error where the format has no flag (default: %(default)s)"
    parser.add_argument("--error-pattern", default=ERROR_PATTERN, metavar="REGEX", help=pattern)
    parser.add_argument("--json", action="store_true", help="print one JSON document and nothing else")
    options.add_suite(parser)


def run(args: argparse.Namespace) -> int:
    if lock_path(args.out).exists() or args.out.resolve() in [file.resolve() for file in args.files]:
        raise InputError("this is an input or an accepted baseline. Write to another file.", shown(args.out))
    try:
        compile_regex(args.error_pattern)
    except ValueError as error:
        raise InputError(f"--error-pattern: {error}") from None
    redactor = options.engine_from(args, needs_tasks=False).redactor
    imported = import_files(args.files, Options(format=args.format, task=args.task, error_pattern=args.error_pattern))
    if args.tasks_out and not imported.tasks:
        raise InputError("these files define no tasks. Leave out --tasks-out.")
    traces = jsonl.write(args.out, imported.traces, redactor)
    lines = [[f"Wrote {count(traces, 'trace')} to {shown(args.out)}."]]
    written: list[str] = []
    if args.tasks_out:
        texts = ((task["id"], yamltext.dump(redactor.value(task))) for task in imported.tasks)
        written, kept = write_tasks(args.tasks_out, texts)
        left = f" Left {len(kept)} that exist as they were." if kept else ""
        lines.append([f"Wrote {count(len(written), 'task')} to {shown(args.tasks_out)}.{left}"])
    options.emit(args, lambda: {"traces": traces, "out": shown(args.out), "tasks": len(written)}, lambda: lines)
    return 0
