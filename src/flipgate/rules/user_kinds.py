"""Rule kinds of the user's own: named under `rule_kinds` in the settings, or installed as entry points."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType

from msgspec import Struct

from flipgate.errors import InputError
from flipgate.files import read_text
from flipgate.rules.base import Rule
from flipgate.rules.registry import BUILT_IN, DOCUMENTED
from flipgate.suite.model import Suite
from flipgate.suite.task import listed
from flipgate.usercode import load_object, module_from_text, running

ENTRY_POINTS = "flipgate.rules"


class RuleCode(Struct, frozen=True):
    """The source of a file that defines kinds. It is part of the criteria."""

    file: str
    text: str


class Kinds(dict[str, type[Rule]]):
    """The built-in kinds and the user's, by name. `code` has the source of each of the user's."""

    def __init__(self) -> None:
        super().__init__(BUILT_IN)
        self.code: dict[str, RuleCode] = {}

    def add(self, found: object, where: object = None) -> None:
        """Add a kind, or all that a module has."""
        candidates = vars(found).values() if isinstance(found, ModuleType) else [found]
        rules = [each for each in candidates if isinstance(each, type) and issubclass(each, Rule)]
        rules = [rule for rule in rules if hasattr(rule, "kind") and not rule.__module__.startswith("flipgate.")]
        if not rules:
            raise InputError("this defines no rule kind. Subclass flipgate.Rule and set `kind`.", where)
        for rule in rules:
            if self.get(rule.kind, rule) is not rule or any(rule.kind == own.kind for own in DOCUMENTED):
                raise InputError(f"the rule kind `{rule.kind}` is taken. Rename it.", where)
            if re.fullmatch(r"R\d\d?|none", rule.code):
                raise InputError(f"the code {rule.code} is kept for built-in rules. Choose another.", where)
            self[rule.kind] = rule
            if (file := getattr(sys.modules[rule.__module__], "__file__", "")).endswith(".py") and Path(file).exists():
                self.code[rule.kind] = RuleCode(file, source_text(Path(file)))


def source_text(file: Path) -> str:
    return read_text(file).replace("\r\n", "\n")


def load_kinds(suite: Suite, *, all_installed: bool = False) -> Kinds:
    """Entry points are slow to list, so they are searched only for a kind that is used and still unknown."""
    kinds = Kinds()
    for index, spec in enumerate(listed(suite.settings.rule_kinds)):
        kinds.add(load_object(spec, suite.root), suite.settings_place.at("rule_kinds", index))
    unknown = set(_used(suite)) - kinds.keys()
    if unknown or all_installed:
        from importlib.metadata import entry_points

        for point in sorted(entry_points(group=ENTRY_POINTS), key=lambda point: point.name):
            installed = Kinds()
            with running(f"the entry point `{point.name}`"):
                installed.add(point.load(), point.value)
            for kind in installed.keys() - kinds.keys() if all_installed else unknown & installed.keys():
                kinds.add(installed[kind], point.value)
    return kinds


def kinds_from_code(code: dict[str, RuleCode]) -> Kinds:
    """The same kinds again from their source alone, as on a machine that lacks the files."""
    kinds = Kinds()
    for each in dict.fromkeys(code.values()):
        with running(Path(each.file).name, Path(each.file).parent):
            kinds.add(module_from_text(each.text, Path(each.file)), each.file)
    kinds.code = code
    return kinds


def _used(suite: Suite) -> Iterator[str]:
    for rules in [task.rules for task in suite.tasks.values()] + [policy.rules for policy, _ in suite.policies]:
        yield from (str(rule.get("kind")) for rule in rules)
