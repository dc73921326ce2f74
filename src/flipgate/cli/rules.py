"""List the rules, or explain one with a failing and a passing example."""

import argparse

from flipgate.cli import options
from flipgate.errors import InputError, suggest
from flipgate.report.rule_help import help_lines, index_lines, markdown
from flipgate.rules.help import help_for
from flipgate.rules.registry import DOCUMENTED
from flipgate.rules.user_kinds import load_kinds
from flipgate.suite.load import read_suite


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("code", nargs="?", metavar="CODE", help="a code such as R5, or a kind")
    parser.add_argument("--suite", metavar="DIR", help="also list this suite's own kinds")
    options.add_json(parser)
    parser.add_argument("--markdown", action="store_true", help="print the reference page")


def run(args: argparse.Namespace) -> int:
    kinds = load_kinds(read_suite(args.suite, needs_tasks=False), all_installed=True)
    rules = [help_for(rule) for rule in dict.fromkeys([*DOCUMENTED, *kinds.values()])]
    if args.code:
        names = [name for rule in rules for name in (rule.code, rule.kind)]
        rules = [rule for rule in rules if args.code.lower() in (rule.code.lower(), rule.kind.lower())]
        if not rules:
            raise InputError(
                f"no rule is called `{args.code}`.{suggest(args.code, names)} `flipgate rules` lists them."
            )
    if args.markdown:
        print(markdown(rules), end="")
    else:
        options.emit(args, lambda: {"rules": rules}, lambda: help_lines(rules[0]) if args.code else index_lines(rules))
    return 0
