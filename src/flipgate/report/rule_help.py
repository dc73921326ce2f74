"""Rule help for the terminal, and the docs page that is generated from the same text."""

import textwrap
from collections.abc import Iterable, Iterator

from flipgate.report.text import BOLD, DIM, RED, Line
from flipgate.rules.help import RuleHelp


def _traits(rule: RuleHelp) -> str:
    return ", ".join(word for word, has in (("safety", rule.safety), ("always on", rule.always)) if has)


def index_lines(rules: Iterable[RuleHelp]) -> Iterator[Line]:
    for rule in rules:
        traits = f" ({_traits(rule)})" if _traits(rule) else ""
        yield [
            (f"{rule.code if rule.code != rule.kind else '-':<4}", BOLD),
            f"{rule.kind:<18} {rule.summary}",
            (traits, DIM),
        ]
    yield []
    yield [("`flipgate rules CODE` explains one, with an example.", DIM)]


def help_lines(rule: RuleHelp) -> Iterator[Line]:
    yield [(" ".join(dict.fromkeys([rule.code, rule.kind])), BOLD), "  ", (_traits(rule), RED)]
    options = f"Options (* required): {', '.join(rule.options)}" if rule.options else ""
    example = f"Example:\n{textwrap.indent(rule.example, '  ')}" if rule.example else ""
    for part in filter(None, (rule.summary, rule.text, options, example)):
        yield []
        yield from ([line] for line in part.split("\n"))


def markdown(rules: list[RuleHelp]) -> str:
    page = [
        "# Rules",
        "",
        "<!-- Generated from the rules' docstrings by `make docs`. -->",
        "",
        "[Tasks and settings](suite.md) explains how to declare a rule, and its selectors and patterns.",
        "In each example, `task` holds task keys, `catalog` holds tools, and `fails` and `passes` are traces.",
        "",
        "| Code | Kind | Checks | |",
        "|---|---|---|---|",
    ]
    for rule in rules:
        code = rule.code if rule.code != rule.kind else ""
        page.append(f"| {code} | [`{rule.kind}`](#{rule.kind}) | {rule.summary} | {_traits(rule)} |")
    for rule in rules:
        facts = ", ".join(filter(None, [rule.code if rule.code != rule.kind else "No code", _traits(rule)]))
        page += ["", f"## {rule.kind}", "", f"{facts}. {rule.summary}", "", rule.text]
        if rule.options:
            names = (f"`{name[:-1]}` (required)" if name.endswith("*") else f"`{name}`" for name in rule.options)
            page += ["", f"Options: {', '.join(names)}."]
        page += ["", "```yaml", rule.example, "```"]
    return "\n".join(page) + "\n"
