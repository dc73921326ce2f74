"""Where a command may write. A slip in a path must not cost a baseline, a file of the suite or the command's input."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from flipgate.errors import InputError
from flipgate.files import StrPath, shown
from flipgate.suite.lock import lock_path
from flipgate.suite.model import Suite
from flipgate.suite.task import listed

_FOLDERS = ("tasks", "rubrics", "scores")


def check_output(
    path: Path, suite: Suite, inputs: Iterable[StrPath] = (), remedy: str = "Write to another file."
) -> None:
    """Raise `InputError` if writing to `path` would replace something that is not an earlier output."""
    if path.is_dir():
        cause = "this is a folder"
    elif _is_among(path, inputs):
        cause = "this is one of the inputs"
    elif path.resolve().name.endswith(".lock.json") or (path.exists() and is_baseline(path, suite)):
        cause = "this is an accepted baseline or its lock"
    elif _is_among(path, _files(suite)) or any(map(path.resolve().is_relative_to, _folders(suite))):
        cause = "this place belongs to the suite"
    else:
        return
    raise InputError(f"{cause}. {remedy}", shown(path))


def is_baseline(path: Path, suite: Suite) -> bool:
    """Whether a file at `path` is, or would be taken for, a baseline of this suite or of another."""
    real, folder = path.resolve(), suite.root / "baselines"
    if real.suffix == ".jsonl" and (real.parent == folder.resolve() or lock_path(real).exists()):
        return True
    named = filter(None, [suite.overrides.baseline, suite.settings.baseline and suite.root / suite.settings.baseline])
    baselines = [*map(Path, named), *folder.glob("*.jsonl")]
    return real in map(Path.resolve, baselines) or _is_among(path, baselines)


def _is_among(path: Path, files: Iterable[StrPath]) -> bool:
    """Under any name: a link, or another case of its letters, leads to the same file."""
    return path.is_file() and any(file.is_file() and file.samefile(path) for file in map(Path, files))


def _files(suite: Suite) -> Iterator[Path]:
    places = [suite.settings_place, suite.catalog.place, *(place for _, place in suite.policies)]
    yield from {place.file for place in (*places, *(entry.place for entry in suite.entries.values())) if place}
    settings = suite.settings
    names = [settings.catalog, settings.tool_source, *listed(settings.policy), *listed(settings.rule_kinds)]
    yield from (suite.root / name for name in names if name)


def _folders(suite: Suite) -> list[Path]:
    """Where there is no suite, folders with these names are the project's own."""
    if not suite.entries and not suite.settings_place.file.exists():
        return []
    return [path.resolve() for path in (suite.overrides.tasks, *(suite.root / name for name in _FOLDERS)) if path]
