"""A judged run as Markdown. Text from traces and tasks goes into code spans, where no markup or link is live."""

import re
from collections.abc import Iterator

from flipgate.gate.findings import number
from flipgate.gate.results import Outcome, Run, total_rate
from flipgate.report.evidence import source_of
from flipgate.report.terminal import is_safety, run_summary
from flipgate.report.text import safe, short
from flipgate.rules.base import Violation


def code(text: str) -> str:
    """A code span on one line, which nothing in the text can close."""
    text = safe(text)
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    pad = " " if not text or text[0] in "` " or text[-1] in "` " else ""
    return f"{fence}{pad}{text}{pad}{fence}"


def _row(*cells: str) -> str:
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


def check_markdown(run: Run, name: str) -> str:
    return "\n".join(_check(run, name)) + "\n"


def _check(run: Run, name: str) -> Iterator[str]:
    outcomes = list(run.outcomes.values())
    yield from (f"# Report on {code(name)}", "")
    yield from (f"**{'PASSED' if run.ok else 'FAILED'}**: {run_summary(run)}. Traces: {code(source_of(run))}.", "")
    for warning in run.warnings:
        yield from (f"Warning: {code(warning)}", "")

    groups = {"All tasks": outcomes, "Safety-critical": [each for each in outcomes if each.task.safety_critical]}
    for outcome in sorted(outcomes, key=lambda each: str(each.task.category)):
        if outcome.task.category:
            groups.setdefault(code(str(outcome.task.category)), []).append(outcome)
    yield from (_row("Group", "Passing", "Tasks"), "|---|--:|--:|")
    for label, group in groups.items():
        yield _row(label, str(round(number(total_rate(group)), 2)), str(len(group)))

    if failing := [each for each in outcomes if each.verdict in ("fail", "inconclusive")]:
        yield from ("", "## Tasks that do not pass")
    for outcome in sorted(failing, key=lambda each: not is_safety(each)):
        yield from ("", f"### {code(outcome.task.id)}: {outcome.verdict}{' (safety)' * is_safety(outcome)}", "")
        yield from _reasons(outcome)

    yield from ("", "## All tasks", "", _row("Task", "Result", "Codes", "Waived"), "|---|---|---|---|")
    for outcome in outcomes:
        waived = sorted({each.code for result in outcome.results for each in result.waived})
        yield _row(code(outcome.task.id), outcome.summary, *(" ".join(map(code, x)) for x in (outcome.codes, waived)))


def _reasons(outcome: Outcome) -> Iterator[str]:
    for result in outcome.results:
        trial = f"Trial {result.trial}: " if len(outcome.results) > 1 else ""
        for violation in result.violations:
            yield from _violation(violation, trial)
        for doubt in result.undecided:
            yield from _violation(doubt, f"{trial}Undecided: ")


def _violation(violation: Violation, lead: str) -> Iterator[str]:
    rule = " ".join(str(part) for part in (violation.code, violation.rule_id, violation.kind) if part)
    steps = "".join(f", step {step}" for step in violation.events)
    yield f"- {lead}{code(rule)}{steps}: {code(short(violation.message, 300))}"
    for label, value in (("expected", violation.expected), ("actual", violation.actual)):
        if value is not None:
            yield f"  - {label}: {code(short(value, 300))}"
