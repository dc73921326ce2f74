"""Finding a suite and reading its files."""

import os
import re
import shlex
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

import msgspec
from msgspec import Struct

from flipgate.errors import InputError, suggest
from flipgate.files import StrPath, shown
from flipgate.jsonvalue import Json
from flipgate.suite.catalog import CATALOG_FILE, Catalog, load_catalog
from flipgate.suite.documents import Place, convert, read_document, read_items, without_nulls
from flipgate.suite.lock import Lock, read_lock
from flipgate.suite.settings import SETTINGS_FILE, Policy, Settings
from flipgate.suite.task import Task, listed, texts

DEFAULT_SUITE = Path("tests/agent_eval")
TASK_SUFFIXES = (".yaml", ".yml", ".json", ".jsonl")
NO_BASELINE = "there is no baseline. Make one with `flipgate accept RUN`."
_ADDED_UP = ("forbidden_tools", "rules", "waive")
_MERGED = ("budget", "context", "tool_stubs")


class Overrides(Struct, frozen=True, kw_only=True):
    """Paths that take the place of the settings' own."""

    catalog: Path | None = None
    baseline: Path | None = None
    policy: tuple[Path, ...] = ()
    tasks: Path | None = None

    @classmethod
    def given(
        cls, catalog: StrPath | None, baseline: StrPath | None, policy: StrPath | Iterable[StrPath]
    ) -> "Overrides":
        """From the arguments of a Python caller."""
        policies = [policy] if isinstance(policy, str) or not isinstance(policy, Iterable) else policy
        return cls(
            catalog=Path(catalog) if catalog else None,
            baseline=Path(baseline) if baseline else None,
            policy=tuple(map(Path, policies)),
        )


class TaskEntry(Struct):
    """A task with the defaults filled in, what its file says, and where."""

    task: Task
    written: dict[str, Json]
    place: Place


class Selection(Struct, frozen=True):
    """`--task`, `--tag` and `--category`. A task must fit each one that is given."""

    tasks: Collection[str] = ()
    tags: Collection[str] = ()
    categories: Collection[str] = ()

    def __bool__(self) -> bool:
        return bool(self.tasks or self.tags or self.categories)

    def includes(self, task: Task) -> bool:
        return (
            (not self.tasks or task.id in self.tasks)
            and (not self.categories or task.category in self.categories)
            and (not self.tags or any(tag in self.tags for tag in texts(task.tags)))
        )


class Suite(Struct, kw_only=True):
    root: Path
    overrides: Overrides
    settings: Settings
    settings_place: Place
    entries: dict[str, TaskEntry]
    catalog: Catalog
    policies: list[tuple[Policy, Place]]

    @property
    def tasks(self) -> dict[str, Task]:
        return {task_id: entry.task for task_id, entry in self.entries.items()}

    @property
    def baseline(self) -> Path:
        """The baseline's path. The file may not exist yet."""
        if self.overrides.baseline or self.settings.baseline:
            return self.overrides.baseline or self.root / str(self.settings.baseline)
        found = sorted(file for file in (self.root / "baselines").glob("*.jsonl") if not file.name.startswith("."))
        if len(found) > 1:
            cause = f"there are {len(found)} baselines. Name one with `baseline:` in {SETTINGS_FILE}, or --baseline."
            raise InputError(cause, shown(self.root / "baselines"))
        return found[0] if found else self.root / "baselines" / "baseline.jsonl"

    def existing_baseline(self) -> Path:
        if not self.baseline.exists():
            raise InputError(self.advice(NO_BASELINE), shown(self.baseline))
        return self.baseline

    def lock(self) -> Lock | None:
        try:
            return read_lock(self.baseline)
        except InputError as error:
            raise InputError(self.advice(error.cause), error.where) from None

    @property
    def flags(self) -> list[str]:
        """What a suggested command needs to find this suite."""
        given = self.overrides
        paths = [("--suite", None if find_root() == self.root else self.root)]
        paths += [("--catalog", given.catalog), ("--baseline", given.baseline)]
        paths += [("--policy", path) for path in given.policy]
        return [word for flag, path in paths if path for word in (flag, shown(path))]

    def advice(self, text: str) -> str:
        return with_flags(text, self.flags)

    def select(self, selection: Selection, also_known: Iterable[str] = ()) -> dict[str, Task]:
        """The selected tasks. A name that fits nothing is an error, because it is probably a typo."""
        tasks = self.tasks
        if not selection:
            return tasks
        gone = set(also_known) - set(tasks)
        for what, asked, known in (
            ("id", selection.tasks, {*tasks, *gone}),
            ("tag", selection.tags, {tag for task in tasks.values() for tag in texts(task.tags)}),
            ("category", selection.categories, {str(task.category) for task in tasks.values()}),
        ):
            for name in asked:
                if name not in known:
                    raise InputError(f"no task has the {what} `{name}`, so nothing was checked.{suggest(name, known)}")
        chosen = {task_id: task for task_id, task in tasks.items() if selection.includes(task)}
        if not chosen and gone.isdisjoint(selection.tasks):
            raise InputError("no task fits all of the filters, so nothing was checked.")
        return chosen


def with_flags(text: str, flags: Sequence[str]) -> str:
    """Add flags to each `flipgate accept` that the text suggests."""
    command = r"`(flipgate accept[\w -]*)`"
    return re.sub(command, lambda found: f"`{shlex.join([*found[1].split(), *flags])}`", text)


def find_root(path: StrPath | None = None) -> Path | None:
    """The suite's folder: the given one, else the working directory, else tests/agent_eval."""
    if path is not None:
        root = Path(path).absolute()
        root = root.parent if root.name == SETTINGS_FILE else root
        if not root.is_dir():
            raise InputError("there is no such suite folder. Make one with `flipgate init`.", shown(path))
        return root
    here = Path.cwd()
    for marker in (SETTINGS_FILE, "tasks"):  # Many projects have a tasks/ of their own, so settings come first.
        for root in (here, here / DEFAULT_SUITE):
            if (root / marker).exists():
                return root
    return None


def read_settings(root: Path) -> tuple[Settings, Place]:
    file = root / SETTINGS_FILE
    if not file.exists() and (root / "flipgate.yml").exists():
        raise InputError(f"the settings are read from {SETTINGS_FILE}. Rename this file.", shown(root / "flipgate.yml"))
    value, place = read_document(file) if file.exists() else (None, Place(file))
    settings = convert(without_nulls({} if value is None else value, Settings), Settings, place, "the settings")
    if "id" in settings.defaults:
        raise InputError("`id` cannot have a default.", place.at("defaults", "id"))
    convert(without_nulls(settings.defaults, Task) | {"id": "-"}, Task, place.at("defaults"), "`defaults`")
    return settings, place


def read_suite(path: StrPath | None = None, overrides: Overrides | None = None, *, needs_tasks: bool = True) -> Suite:
    """Read a suite's files. Rules stay as they were written; the engine prepares them."""
    overrides = overrides or Overrides()
    root = find_root(path)
    if root is None and needs_tasks and not overrides.tasks:
        raise InputError(f"no suite here or in {DEFAULT_SUITE}. {_where_else()}")
    root = root or Path.cwd()
    settings, place = read_settings(root)
    folder = overrides.tasks or root / "tasks"
    entries: dict[str, TaskEntry] = {}
    for file in task_files(folder) if needs_tasks or place.file.exists() else ():
        for value, at in read_items(file):
            entry = make_entry(value, at, settings)
            if other := entries.get(entry.task.id):
                raise InputError(f"the id `{entry.task.id}` is taken, at {other.place}. Rename one.", at.at("id"))
            entries[entry.task.id] = entry
    if needs_tasks and not entries:
        raise InputError(
            "there are no tasks here, so nothing was checked. Add a YAML file with an `id`.", shown(folder)
        )
    catalog = catalog_file(root, settings, overrides)
    return Suite(
        root=root,
        overrides=overrides,
        settings=settings,
        settings_place=place,
        entries=entries,
        catalog=load_catalog(catalog) if catalog else Catalog(),
        policies=[_read_policy(file) for file in policy_files(root, settings, overrides)],
    )


def _where_else() -> str:
    above = (root for parent in Path.cwd().parents for root in (parent, parent / DEFAULT_SUITE))
    if found := next((root for root in above if os.access(root / SETTINGS_FILE, os.R_OK)), None):
        return f"There is one further up: pass --suite {shlex.quote(os.path.relpath(found))}"
    return "Pass --suite DIR, or make one with `flipgate init`."


def bare_suite(catalog: Path | None = None) -> Suite:
    """A suite with no files of its own, for tasks that are given in code."""
    return Suite(
        root=Path.cwd(),
        overrides=Overrides(catalog=catalog),
        settings=Settings(),
        settings_place=Place(Path(SETTINGS_FILE)),
        entries={},
        catalog=load_catalog(catalog) if catalog else Catalog(),
        policies=[],
    )


def catalog_file(root: Path, settings: Settings, overrides: Overrides) -> Path | None:
    if overrides.catalog or settings.catalog:
        return overrides.catalog or root / str(settings.catalog)
    return root / CATALOG_FILE if (root / CATALOG_FILE).exists() else None


def policy_files(root: Path, settings: Settings, overrides: Overrides) -> list[Path]:
    return list(dict.fromkeys(overrides.policy or [root / name for name in listed(settings.policy)]))


def task_files(folder: Path) -> list[Path]:
    if folder.is_file():
        return [folder]
    found = []
    for parent, folders, names in os.walk(folder, followlinks=True):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        found += [
            Path(parent, name) for name in sorted(names) if name.lower().endswith(TASK_SUFFIXES) and name[0] != "."
        ]
    return found


def make_entry(value: Json, place: Place, settings: Settings) -> TaskEntry:
    """Check one task and fill in the defaults: mappings by key, and prohibitions, rules and waivers added up."""
    written = without_nulls(value, Task)
    task = convert(written, Task, place, "a task")
    if settings.defaults:
        defaults = without_nulls(settings.defaults, Task)
        merged = defaults | written
        for key in _ADDED_UP:
            merged[key] = [*listed(defaults.get(key)), *listed(written.get(key))]
        for key in _MERGED:  # The task's own entries come first, because the first stub that fits answers.
            own = written.get(key, {})
            merged[key] = own | defaults.get(key, {}) | own
        task = msgspec.convert(merged, Task)
    return TaskEntry(task, written, place)


def _read_policy(file: Path) -> tuple[Policy, Place]:
    value, place = read_document(file)
    return convert(value, Policy, place, "a policy ({version, rules})"), place
