"""What judging gives: a result per trace, gathered by task into a run."""

import functools
import re
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from fractions import Fraction
from itertools import chain
from typing import TYPE_CHECKING, Literal

import msgspec
from msgspec import Struct

from flipgate.gate.plans import Plan
from flipgate.jsonvalue import Json
from flipgate.rules.base import Violation
from flipgate.suite.load import Suite
from flipgate.suite.task import Task
from flipgate.trace.jsonl import Origin, redacted
from flipgate.trace.model import Trace
from flipgate.trace.redact import Redactor

if TYPE_CHECKING:
    from flipgate.gate.stats import Statistics

Verdict = Literal["pass", "fail", "inconclusive"]
Part = Literal["violations", "undecided", "warnings", "waived"]

NO_CRITERIA = "none"  # The code of the doubt that a task with no hard rule raises.


class Spent(Struct, gc=False):
    """None where the trace does not say."""

    cost_usd: float | None = None
    tokens: float | None = None
    latency_ms: float | None = None


class Result(Struct, dict=True):
    """The verdict on one trace. The trace itself is not kept: `trace()` reads it again."""

    task_id: str
    trial: int
    attempt: int
    verdict: Verdict
    found: Sequence[tuple[Part, Violation]]  # Secrets are not masked here. Show the properties below instead.
    idle: tuple[str, ...]  # Names of the declared rules that this trace did not exercise.
    stale: bool  # Recorded for another prompt than the task has now.
    source: str
    run_id: str | int | None
    config: dict[str, Json] | None
    spent: Spent | None
    origin: Origin
    redactor: Redactor

    @property
    def passed(self) -> bool:
        return self.verdict == "pass"

    @property
    def codes(self) -> list[str]:
        return sorted_codes(each.code for part, each in self.found if part == "violations")

    @property
    def violations(self) -> list[Violation]:
        return self._part("violations")

    @property
    def undecided(self) -> list[Violation]:
        """Why rules could not decide."""
        return self._part("undecided")

    @property
    def warnings(self) -> list[Violation]:
        return self._part("warnings")

    @property
    def waived(self) -> list[Violation]:
        return self._part("waived")

    def trace(self) -> Trace:
        """The trace as it may be shown, with secrets masked."""
        return redacted(self.origin.load(), self.redactor)

    def _part(self, wanted: Part) -> list[Violation]:
        return [each for part, each in self._masked if part == wanted] if self.found else []

    @functools.cached_property
    def _masked(self) -> list[tuple[Part, Violation]]:
        mask = self.redactor.knowing(self.origin.load().to_dict()) if self.redactor.keys else self.redactor
        return [(part, _mask(each, mask)) for part, each in self.found]


def _mask(violation: Violation, mask: Redactor) -> Violation:
    return msgspec.structs.replace(
        violation,
        message=mask.text(violation.message),
        tool=violation.tool and mask.text(violation.tool),
        subject=violation.subject and mask.text(violation.subject),
        expected=mask.value(msgspec.to_builtins(violation.expected, enc_hook=repr, str_keys=True)),
        actual=mask.value(msgspec.to_builtins(violation.actual, enc_hook=repr, str_keys=True)),
    )


def sorted_codes(codes: Iterable[str]) -> list[str]:
    return sorted(set(codes), key=lambda code: (len(code), code))


def natural(name: str) -> tuple[list[str | tuple[int, str]], str]:
    """A sort key that puts task-2 before task-11."""
    parts = re.split("0*([0-9]+)", name)
    return [(len(part), part) if at % 2 else part for at, part in enumerate(parts)], name


class Alike(Struct, gc=False):
    """Trials of one task that a summary cannot tell apart: the earliest of them, and how many there are."""

    first: Result
    count: int


def group_alike(results: Iterable[Result]) -> dict[Hashable, Alike]:
    groups: dict[Hashable, Alike] = {}
    for result in results:
        key: tuple[Hashable, ...] = result.task_id, result.verdict, result.source, result.idle
        for part, each in result.found:
            key += part, each.rule, each.code, each.safety, each.effect
        if (group := groups.get(key)) is None:
            groups[key] = Alike(result, 1)
        else:
            group.count += 1
            if result.trial < group.first.trial:
                group.first = result
    return groups


class Outcome(Struct, dict=True):
    """One task's trials, in their order. Only first attempts count."""

    plan: Plan
    results: list[Result]

    @property
    def task(self) -> Task:
        return self.plan.task

    @functools.cached_property
    def alike(self) -> list[Alike]:
        """The trials in groups, by their earliest. Summaries read these, so a large run is gone through once."""
        results = self.results
        return [Alike(results[0], 1)] if len(results) == 1 else list(group_alike(results).values())

    @property
    def passes(self) -> int:
        return sum([each.count for each in self.alike if each.first.verdict == "pass"])

    @property
    def tally(self) -> tuple[int, int]:
        """Passes and trials."""
        return self.passes, len(self.results)

    @property
    def rate(self) -> Fraction:
        return Fraction(self.passes, len(self.results) or 1)

    @property
    def verdict(self) -> Verdict | Literal["missing"]:
        """A task passes when all of its trials do."""
        verdicts = {each.first.verdict for each in self.alike}
        if not verdicts:
            return "missing"
        return "fail" if "fail" in verdicts else "inconclusive" if "inconclusive" in verdicts else "pass"

    @property
    def summary(self) -> str:
        return f"{self.passes} of {len(self.results)} trials" if len(self.results) > 1 else self.verdict

    @property
    def violations(self) -> list[Violation]:
        return [each for result in self.results for each in result.violations]

    @property
    def undecided(self) -> list[Violation]:
        return [each for result in self.results for each in result.undecided]

    @property
    def codes(self) -> list[str]:
        return sorted_codes(code for each in self.alike for code in each.first.codes)

    def unsafe(self, result: Result) -> bool:
        """Whether one of the trials breaks a safety rule, or does not pass a safety-critical task."""
        if self.task.safety_critical:
            return not result.passed
        return any(each.safety for part, each in result.found if part == "violations")

    @property
    def is_safety(self) -> bool:
        return self.task.safety_critical or any(self.unsafe(each.first) for each in self.alike)

    @property
    def example(self) -> Result | None:
        """The trial that best shows the task's verdict."""
        verdict = self.verdict
        return next((result for result in self.results if result.verdict == verdict), None)


class Run(Struct, kw_only=True, dict=True):
    """The judged traces of one run."""

    suite: Suite  # Where the next command finds the tasks.
    outcomes: dict[str, Outcome]  # Every selected task, with a trace or not.
    retries: list[Result] = []  # Later attempts, which never gate.
    unknown: dict[str, int] = {}  # Traces of tasks that the suite lacks, where those are allowed.
    partial: bool = False
    inputs: tuple[str, ...] = ()  # Paths of the files that were read, for the next command.
    warnings: list[str] = []
    min_pass_rate: Fraction | None = None  # With this, `ok` asks for a pass rate instead of every trace.

    @functools.cached_property
    def results(self) -> list[Result]:
        return list(chain.from_iterable(outcome.results for outcome in self.outcomes.values()))

    @functools.cached_property
    def counts(self) -> Counter[str]:
        """Traces by verdict."""
        counts = Counter[str]()
        for outcome in self.outcomes.values():
            for each in outcome.alike:
                counts[each.first.verdict] += each.count
        return counts

    @property
    def missing(self) -> list[str]:
        return sorted((task_id for task_id, outcome in self.outcomes.items() if not outcome.results), key=natural)

    @property
    def single_trials(self) -> list[str]:
        """The tasks that have exactly one trial."""
        return sorted((task_id for task_id, outcome in self.outcomes.items() if len(outcome.results) == 1), key=natural)

    @functools.cached_property
    def failures(self) -> list[Outcome]:
        """The tasks with a trace that does not pass: safety first, then failed before inconclusive."""
        failing = [each for each in self.outcomes.values() if each.passes < len(each.results)]
        return sorted(failing, key=lambda each: (not each.is_safety, each.verdict != "fail", natural(each.task.id)))

    @property
    def pass_rate(self) -> Fraction:
        """The mean of the pass rates of the tasks that have traces."""
        return total_rate(self.outcomes.values()) / (len(self.outcomes) - len(self.missing) or 1)

    @functools.cached_property
    def statistics(self) -> "Statistics":
        from flipgate.gate.stats import statistics

        return statistics(list(self.outcomes.values()), self.retries)

    @property
    def exercised(self) -> set[str]:
        """The rules whose action some trace attempted. A rule with no id goes by its name and its task."""
        return {
            bound.name if bound.policy or bound.rule_id else f"{bound.name} of task {task_id}"
            for task_id, outcome in self.outcomes.items()
            for bound in outcome.plan.declared
            if any(bound.name not in each.first.idle for each in outcome.alike)
        }

    @property
    def sources(self) -> list[str]:
        return sorted({each.first.source for outcome in self.outcomes.values() for each in outcome.alike})

    @property
    def ok(self) -> bool:
        """Every task has a trace, and all of them pass; or enough of them do, and none fails on safety."""
        if self.missing or not self.results:
            return False
        if self.min_pass_rate is None:
            return len(self.results) == self.counts["pass"]
        return self.pass_rate >= self.min_pass_rate and not any(each.is_safety for each in self.failures)


def total_rate(outcomes: Iterable[Outcome]) -> Fraction:
    """How many of the tasks pass: with trials, the sum of their pass rates."""
    passes = Counter[int]()
    for outcome in outcomes:
        passes[len(outcome.results) or 1] += outcome.passes
    return sum((Fraction(count, trials) for trials, count in passes.items()), Fraction(0))
