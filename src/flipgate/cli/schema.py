"""Print the JSON Schema of task files, policy files or the settings, with the suite's own rule kinds."""

import argparse
import json

from flipgate.rules.editor_schemas import MODELS, editor_schema
from flipgate.rules.user_kinds import load_kinds
from flipgate.suite.load import read_suite


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", choices=MODELS)
    parser.add_argument("--suite", metavar="DIR", help="default: the working directory, else tests/agent_eval")


def run(args: argparse.Namespace) -> int:
    kinds = load_kinds(read_suite(args.suite, needs_tasks=False), all_installed=True)
    print(json.dumps(editor_schema(args.name, kinds), indent=1))
    return 0
