"""Writing the report files, for the command line and for pytest alike."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from flipgate.errors import InputError
from flipgate.files import open_bytes, shown, write_text
from flipgate.report.content import Report
from flipgate.report.github import annotations
from flipgate.report.markdown import markdown
from flipgate.suite.load import catalog_file, policy_files

SUFFIXES = {"html": (".html", ".htm"), "markdown": (".md", ".markdown"), "junit": (".xml",)}

_SUITE_FOLDERS = ("tasks", "rubrics", "scores")
_DATA_SUFFIXES = (".jsonl", ".json", ".yaml", ".yml")
_OWN_REPORT = re.compile(rb'content="flipgate |<testsuites name="flipgate |\A## \S+ (OK|REGRESSED|PASSED|FAILED|RANK)')


def publish(report: Report, files: Mapping[str, Path], on_github: bool = False) -> list[str]:
    """Write `files`, which are by format, and the step summary. Gives workflow commands, for the caller to print."""
    _refuse_to_overwrite(report, files)
    for kind, path in files.items():
        write_text(path, _render(kind, report))
    if not on_github:
        return []
    commands = list(annotations(report, Path(os.environ.get("GITHUB_WORKSPACE") or ".")))
    summary = os.environ.get("GITHUB_STEP_SUMMARY")
    if summary and Path(summary).resolve() not in [path.resolve() for path in files.values()]:
        try:
            with Path(summary).open("a", encoding="utf-8") as file:
                file.write(f"\n{markdown(report)}")
        except OSError:  # As in a container that has the variable but not the file. Nobody asked for it by name.
            commands.append("::warning title=flipgate::The step summary could not be written.")
    return commands


def _render(kind: str, report: Report) -> str:
    if kind == "html":
        from flipgate.report.html import html

        return html(report)
    if kind == "junit":
        from flipgate.report.junit import junit

        return junit(report)
    return markdown(report)


def _refuse_to_overwrite(report: Report, files: Mapping[str, Path]) -> None:
    """All are checked before any is written. `check --html run.jsonl` is an easy slip, and must not cost the run."""
    suite = report.run.suite
    folders = [(suite.root / name).resolve() for name in _SUITE_FOLDERS]
    taken = {path.resolve() for path in _inputs(report)} if files else set()
    for kind, path in files.items():
        place = path.resolve()
        if path.is_dir():
            cause = "this is a folder"
        elif place in taken or any(map(place.is_relative_to, folders)):
            cause = "this place belongs to the suite, to the traces or to another report"
        elif place.suffix.lower() in _DATA_SUFFIXES:
            cause = "a file with this ending would be taken for traces or a part of the suite"
        elif place.suffix.lower() not in SUFFIXES[kind] and _holds_something_else(path):
            cause = "this file is not a report, so it was left as it is"
        else:
            taken.add(place)
            continue
        raise InputError(f"{cause}. Give the {kind} report a file such as report{SUFFIXES[kind][0]}.", shown(path))


def _inputs(report: Report) -> Iterator[Path]:
    suite = report.run.suite
    yield from (Path(name) for side in report.sides for name in side.run.inputs)
    yield from map(Path, {r.origin.path for side in report.sides for r in side.run.results if r.origin.path})
    yield from {entry.place.file for entry in suite.entries.values()}
    yield from policy_files(suite.root, suite.settings, suite.overrides)
    yield from filter(None, [catalog_file(suite.root, suite.settings, suite.overrides), suite.overrides.baseline])
    if suite.settings.baseline:
        yield suite.baseline


def _holds_something_else(path: Path) -> bool:
    if not path.is_file():
        return False
    with open_bytes(path) as file:
        start = file.read(1000)
    return bool(start) and not _OWN_REPORT.search(start)
