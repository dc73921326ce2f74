"""The flags that say how other tools' files are read."""

import argparse
from collections.abc import Iterable

from flipgate.files import StrPath
from flipgate.workflow.sources import Told


def add_format(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("other tools' files")
    group.add_argument("--from", dest="format", metavar="FORMAT", help="default: recognised from the content")
    pattern = "marks a result as an error where the format has no flag (default: ^Error)"
    group.add_argument("--error-pattern", metavar="REGEX", help=pattern)


def told(args: argparse.Namespace, paths: Iterable[StrPath]) -> list[StrPath]:
    """The paths, each carrying those flags to wherever it is read."""
    if args.format is None and args.error_pattern is None:
        return list(paths)
    return [Told(path, args.format, args.error_pattern) for path in paths]
