"""Faults of a suite that loading it does not catch."""

from collections import Counter
from collections.abc import Iterator

from msgspec import Struct

from flipgate.errors import suggest
from flipgate.gate.engine import Engine
from flipgate.gate.results import Run
from flipgate.rules.required_calls import RequiredCalls
from flipgate.rules.scope import Scope
from flipgate.rules.selectors import Tools


class Problem(Struct):
    where: str
    message: str
    is_error: bool = True


def validate(engine: Engine, baseline: Run | None) -> list[Problem]:
    return [*_references(engine), *_coverage(engine), *_baseline(engine, baseline)]


def _references(engine: Engine) -> Iterator[Problem]:
    suite = engine.suite
    for entry in suite.entries.values():
        name = entry.task.rubric_ref
        if name and not (suite.root / "rubrics" / name).is_file():
            yield Problem(str(entry.place.at("rubric_ref")), f"there is no file rubrics/{name}.")
    for plan in engine.plans.values() if suite.catalog else ():
        for bound in plan.declared:
            for choice in Tools(bound.rule.tools).choices if isinstance(bound.rule, RequiredCalls | Scope) else ():
                if not any(map(choice.names, suite.catalog.tools)):
                    hint = suggest(choice.name, suite.catalog.tools)
                    yield Problem(str(bound.place), f"the catalog has no tool `{choice.name}`.{hint}")


def _coverage(engine: Engine) -> Iterator[Problem]:
    suite = engine.suite
    coverage, place = suite.settings.coverage, suite.settings_place.at("coverage")
    if len(suite.entries) < coverage.min_tasks:
        yield Problem(str(place), f"there are {len(suite.entries)} tasks, and min_tasks is {coverage.min_tasks}.")
    for category, count in Counter(task.category for task in suite.tasks.values()).items():
        if count < coverage.min_per_category:
            message = f"category `{category}` has {count} task(s), and min_per_category is {coverage.min_per_category}."
            yield Problem(str(place), message)


def _baseline(engine: Engine, baseline: Run | None) -> Iterator[Problem]:
    for task_id in baseline.unknown if baseline else ():
        yield Problem(
            baseline.inputs[0] if baseline else "", f"the baseline has a trace of `{task_id}`, which is no task."
        )
