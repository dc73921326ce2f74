"""The commands of a suite's `runner/run_baseline.py`: compare a candidate, validate, or report on the baseline."""

import argparse
from collections.abc import Sequence
from pathlib import Path

import msgspec

from flipgate.cli import guarded
from flipgate.cli.validate import validate_lines
from flipgate.errors import InputError
from flipgate.files import shown, write_text
from flipgate.gate.engine import Engine
from flipgate.gate.results import Run
from flipgate.jsonvalue import dumps
from flipgate.report.documents import Document, check_document, compare_document
from flipgate.report.evidence import View, view_of
from flipgate.report.terminal import check_lines, compare_lines
from flipgate.report.text import plain, write
from flipgate.suite.load import Overrides
from flipgate.workflow.checking import check, open_suite
from flipgate.workflow.comparing import CompareOptions, compare
from flipgate.workflow.validating import validate_suite


def main(suite: Path, argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="run_baseline", description=__doc__)
    parser.add_argument("--candidate-traces", type=Path, metavar="FILE", help="the candidate run")
    parser.add_argument("--compare", action="store_true", help="compare the candidate with the baseline")
    parser.add_argument("--validate", action="store_true", help="only validate the suite")
    parser.add_argument("--run-id", help="the report's name (default: that of the traces)")
    parser.add_argument("--fail-on-hard-fail", action="store_true", help="exit 1 unless every task passes")
    parser.add_argument("--eval-root", type=Path, default=suite, metavar="DIR", help="the suite")
    parser.add_argument("--tasks", type=Path, metavar="DIR", help="the tasks, instead of tasks/")
    parser.add_argument("--traces", type=Path, metavar="FILE", help="the baseline, instead of the settings' own")
    parser.add_argument("--catalog", type=Path, metavar="FILE", help="the catalog, instead of the settings' own")
    parser.add_argument("--out", type=Path, metavar="FILE", help="the JSON report (default: baselines/ID.report.json)")
    args = parser.parse_args(argv)
    return guarded(lambda: _run(args))


def _run(args: argparse.Namespace) -> int:
    if args.compare and not args.candidate_traces:
        raise InputError("--compare needs --candidate-traces FILE.")
    engine = open_suite(args.eval_root, Overrides(catalog=args.catalog, baseline=args.traces, tasks=args.tasks))
    view = view_of(engine.suite)
    if args.validate:
        problems = validate_suite(engine)
        write(validate_lines(engine, problems))
        if any(problem.is_error for problem in problems):
            return 1
        if not args.candidate_traces:
            return 0
    if args.candidate_traces:  # A candidate is always compared: forgetting --compare must not turn the gate green.
        comparison = compare(engine, args.candidate_traces, CompareOptions())
        write(compare_lines(comparison, view))
        if args.out:
            _write_json(args.out, compare_document(comparison))
        print(f"RESULT: {'REGRESSED' if comparison.regressed else 'OK'}")
        return int(comparison.regressed or (args.fail_on_hard_fail and not comparison.candidate.ok))
    run = check(engine)
    write(check_lines(run, view))
    _write_reports(engine, run, args.run_id or engine.suite.baseline.stem, args.out)
    return int(args.fail_on_hard_fail and not run.ok)


def _write_json(path: Path, document: Document) -> None:
    write_text(path, msgspec.json.format(dumps(document)) + "\n")


def _write_reports(engine: Engine, run: Run, run_id: str, out: Path | None) -> None:
    path = (
        out
        if out and not out.is_dir()
        else (out or engine.suite.root / "baselines") / f"{Path(run_id).name}.report.json"
    )
    _write_json(path, {"run_id": run_id} | check_document(run))
    text = plain(check_lines(run, View(everything=True)))
    write_text(path.with_suffix(".md"), "".join(f"    {line}\n" for line in text.split("\n")))
    print(f"Wrote {shown(path)} and {shown(path.with_suffix('.md'))}.")
