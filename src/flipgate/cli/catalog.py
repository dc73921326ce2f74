"""Build the tool catalog from the agent's tool definitions, or check it against them.

`build` keeps what people have set. `check` exits 1 on a tool that was added, removed or changed in schema.
"""

import argparse
import shlex
from collections.abc import Iterator
from pathlib import Path

from flipgate.cli import options
from flipgate.errors import InputError
from flipgate.files import shown
from flipgate.gate.drift import find_drift
from flipgate.report.drift import change_lines, drift_lines
from flipgate.report.text import GREEN, YELLOW, Line, count, listing
from flipgate.suite.catalog import CATALOG_FILE, Catalog, load_catalog
from flipgate.suite.catalog_building import read_definitions, write_catalog
from flipgate.suite.load import catalog_file, read_settings
from flipgate.suite.model import Overrides, find_root


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("action", choices=("build", "check"))
    source = "OpenAI or Anthropic definitions, an MCP tools/list reply, or module:attribute (default: `tool_source`)"
    parser.add_argument("source", nargs="?", metavar="SOURCE", help=source)
    parser.add_argument("--suite", metavar="DIR", help="default: the working directory, else tests/agent_eval")
    parser.add_argument("--catalog", "-o", "--out", type=Path, metavar="FILE", help="default: the suite's catalog")
    options.add_output(parser)


def run(args: argparse.Namespace) -> int:
    root = find_root(args.suite) or Path.cwd()
    settings = read_settings(root)[0]
    source, start = (args.source, Path.cwd()) if args.source else (settings.tool_source, root)
    if not source:
        raise InputError("name the tool definitions: give SOURCE, or set `tool_source` in flipgate.yaml.")
    file = catalog_file(root, settings, Overrides(catalog=args.catalog)) or root / CATALOG_FILE
    if (start / source).resolve() == file.resolve():
        raise InputError("the source is the catalog itself. Name the agent's own tool definitions.", shown(file))
    definitions = read_definitions(source, start)
    existed = file.exists()
    drifts = find_drift(load_catalog(file) if existed or args.action == "check" else Catalog(), definitions)
    if args.action == "check":
        flags = [
            word
            for flag in ("suite", "catalog")
            if (value := getattr(args, flag))
            for word in (f"--{flag}", shown(value))
        ]
        rebuild = shlex.join(["flipgate", "catalog", "build", *filter(None, [args.source]), *flags])
        options.emit(args, lambda: {"ok": not drifts, "drift": drifts}, lambda: drift_lines(drifts, rebuild, args.all))
        return 1 if drifts else 0
    write_catalog(file, definitions)
    unmarked = [name for name, tool in load_catalog(file).tools.items() if tool.writes is None]

    def lines() -> Iterator[Line]:
        yield [("Wrote ", GREEN), f"{count(len(definitions), 'tool')} to {shown(file)}."]
        yield from change_lines(drifts if existed else [], args.all)
        if unmarked:
            yield [("Not marked: ", YELLOW), listing(unmarked, None if args.all else 20)]
            yield ['Give each a "tier" or "write". Until then, a rule that depends on it is inconclusive.']

    options.emit(args, lambda: {"catalog": shown(file), "changes": drifts, "unmarked": unmarked}, lines)
    return 0
