"""Traces from wherever the user has them."""

import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from msgspec import Struct

from flipgate.errors import InputError
from flipgate.files import StrPath, open_bytes, shown
from flipgate.gate.engine import Engine
from flipgate.jsonvalue import Json
from flipgate.trace import jsonl
from flipgate.trace.model import Trace

One = StrPath | Trace | Mapping[str, Json]
Source = One | Iterable[One]


class Told(Struct, frozen=True):
    """A path, with what the user said about how to read it."""

    path: StrPath
    format: str | None = None
    error_pattern: str | None = None

    def __fspath__(self) -> str:
        return os.fspath(self.path)

    __str__ = __fspath__


def parts(source: Source) -> Iterable[One]:
    return [source] if isinstance(source, str | os.PathLike | Trace | Mapping) else source


def paths(source: Source) -> tuple[str, ...]:
    """The files among the sources, as a person would type them. An iterator is not looked into."""
    items = parts(source)
    return (
        tuple(shown(each) for each in items if isinstance(each, str | os.PathLike))
        if isinstance(items, list | tuple)
        else ()
    )


def expand(source: Source) -> list[One]:
    """The sources, with each folder replaced by the trace files under it, in a stable order."""
    found: list[One] = []
    for part in parts(source):
        if isinstance(part, str | os.PathLike) and Path(part).is_dir():
            found += sorted(Path(part).rglob("*.jsonl"))
        else:
            found.append(part)
    return found


def is_native(part: One) -> bool:
    """Whether this is a plain, seekable file of flipgate's own JSON Lines, which can be split by byte range."""
    return isinstance(part, str | os.PathLike) and Path(part).is_file() and Path(part).suffix == ".jsonl"


def read_traces(source: Source, engine: Engine | None = None, warnings: list[str] | None = None) -> Iterator[Trace]:
    """Stream the traces of files, dicts and `Trace` objects. Finding none is an error."""
    number = 0
    for number, part in enumerate(expand(source), 1):
        if isinstance(part, Trace):
            yield part
        elif isinstance(part, Mapping):
            yield jsonl.from_dict(part, line=number)
        else:
            yield from _read_file(Path(part))
    if not number:
        raise InputError("no traces were given, so nothing was checked.")


def _read_file(file: Path) -> Iterator[Trace]:
    name, empty = shown(file), True
    with open_bytes(file) as stream:
        for line, origin in jsonl.lines(stream, name, str(file.absolute()) if file.is_file() else None):
            empty = False
            yield jsonl.decode(line, origin)
    if empty:
        raise InputError("this file has no traces, so nothing was checked. Record the run again.", name)
