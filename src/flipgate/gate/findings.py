"""What a comparison gives."""

from fractions import Fraction
from typing import Literal

from msgspec import Struct

from flipgate.gate.results import Result, Run
from flipgate.rules.base import Violation

Kind = Literal[
    "missing", "flip", "new_code", "pass_drop", "new_violation", "new_task_fails", "stale", "criteria_changed"
]


class Finding(Struct):
    kind: Kind
    task_id: str | None
    message: str
    codes: list[str] = []
    safety: bool = False
    blocking: bool = True
    violations: list[Violation] = []  # What is new in `candidate`,
    undecided: list[Violation] = []  # and what can no longer be decided there.
    baseline: Result | None = None  # The two trials that show it best.
    candidate: Result | None = None
    details: list[str] = []  # How the criteria differ.
    next_step: str | None = None  # What to do, where that is not to read the trace.


class Improvement(Struct):
    kind: Literal["fixed", "fewer_codes", "new_task_passes"]
    task_id: str
    message: str
    codes: list[str] = []


class Comparison(Struct, kw_only=True):
    baseline: Run
    candidate: Run
    baseline_passed: Fraction  # Over the baseline's tasks. With trials, the sum of their pass rates.
    candidate_passed: Fraction  # Over the same tasks, so new tasks cannot make up for a drop.
    findings: list[Finding]
    improvements: list[Improvement]
    warnings: list[str]

    @property
    def regressed(self) -> bool:
        return any(finding.blocking for finding in self.findings)

    def add(self, findings: list[Finding]) -> None:
        """Add findings, keeping those that block first and safety first among them."""
        self.findings = sorted([*self.findings, *findings], key=lambda each: (not each.blocking, not each.safety))


def number(value: Fraction) -> int | float:
    return int(value) if value.denominator == 1 else round(float(value), 4)
