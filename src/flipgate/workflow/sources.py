"""Traces from wherever the user has them."""

import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from flipgate.errors import InputError
from flipgate.files import StrPath, open_bytes, shown
from flipgate.gate.engine import Engine
from flipgate.jsonvalue import Json
from flipgate.trace import jsonl
from flipgate.trace.model import Trace

One = StrPath | Trace | Mapping[str, Json]
Source = One | Iterable[One]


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


def read_traces(source: Source, engine: Engine | None = None) -> Iterator[Trace]:
    """Stream the traces of files, dicts and `Trace` objects. Finding none is an error."""
    number = 0
    for number, part in enumerate(parts(source), 1):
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
