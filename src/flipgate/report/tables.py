"""Aligned terminal text: labelled facts, tables, and the results per policy rule."""

from collections.abc import Iterator, Sequence

from flipgate.gate.policy import RuleTally, policy_results
from flipgate.gate.results import Run
from flipgate.report.evidence import View
from flipgate.report.sentences import Fact
from flipgate.report.text import BOLD, DIM, RED, YELLOW, Line, Piece, cut, listing, safe, short

_COLUMNS = ("applied", "exercised", "passed", "failed", "undecided", "waived", "blocked", "committed")
_ALWAYS = _COLUMNS[:4]  # The others are shown where some rule has any.
_STYLES = {"failed": RED, "committed": RED, "undecided": YELLOW}


def fact_lines(facts: Sequence[Fact]) -> Iterator[Line]:
    width = max((len(label) for label, _ in facts), default=0) + 2
    for label, text in facts:
        yield [(label.ljust(width), DIM), text]


def table_lines(rows: Sequence[Sequence[Piece]], left: int = 1) -> Iterator[Line]:
    """The first row is the heading. The first `left` columns are text, and the rest are figures."""
    cells = [[(safe(cell), "") if isinstance(cell, str) else (safe(cell[0]), cell[1]) for cell in row] for row in rows]
    widths = [max(len(text) for text, _ in column) for column in zip(*cells, strict=True)]
    for number, row in enumerate(cells):
        yield [
            ((text.ljust(width) if at < left else text.rjust(width)) + "  ", style if number else BOLD)
            for at, ((text, style), width) in enumerate(zip(row, widths, strict=True))
        ]


def policy_tallies(run: Run) -> list[RuleTally]:
    """A suite with no policy and no rubric costs nothing per trace."""
    declared = (bound for outcome in run.outcomes.values() for bound in outcome.plan.declared)
    return policy_results(run) if any(each.policy or each.rule.kind == "rubric" for each in declared) else []


def policy_lines(run: Run, view: View, baseline: Run | None = None) -> Iterator[Line]:
    """One row a rule. Against a baseline, a figure that changed is shown as `before -> after`."""
    tallies = policy_tallies(run)
    before = {each.rule: each for each in policy_tallies(baseline)} if baseline and tallies else {}
    judged = [each for each in tallies if each.judged]
    most = view.most(12)
    if most and len(judged) > most:  # What is cut should be what holds.
        judged.sort(key=lambda each: (not each.failed, not each.undecided))
    first, rest = cut(judged, most)
    if tallies:
        yield []
    if first:
        both = [*first, *(before[each.rule] for each in first if each.rule in before)]
        columns = [name for name in _COLUMNS if name in _ALWAYS or any(getattr(each, name) for each in both)]
        rows = [[_name(each), *(_cell(each, before.get(each.rule), column) for column in columns)] for each in first]
        yield from table_lines([["Policy rule", *columns], *rows])
    if rest:
        yield [(f"and {rest:,} more rules (--all shows them)", DIM)]
    if rubrics := [each.rule for each in tallies if not each.judged]:
        yield [("not judged: ", YELLOW), listing(rubrics, view.most(6)), " (rubrics, for `flipgate judge`)"]
    if policies := dict.fromkeys((each.policy, each.version) for each in tallies if each.policy):
        names = [f"{name} (version {version})" if version else name for name, version in policies]
        yield [(f"policy: {listing(names, view.most(6))}", DIM)]


def _name(tally: RuleTally) -> str:
    return f"{tally.code} {short(tally.rule, 40)}" if tally.code != tally.rule else short(tally.rule, 40)


def _cell(now: RuleTally, before: RuleTally | None, column: str) -> Piece:
    value = getattr(now, column)
    had = getattr(before, column) if before else value
    style = _STYLES.get(column, "") if value > (had if before else 0) else ""
    return (f"{value:,}" if had == value else f"{had:,} -> {value:,}"), style
