"""Work units: byte ranges of files in flipgate's own format, and whole files otherwise.

A worker cannot know how many lines come before its range. It counts from 1, and whoever merges the results adds
the lines of the earlier units.
"""

import io
import zlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

import msgspec
from msgspec import Struct

from flipgate.errors import InputError
from flipgate.files import StrPath, open_bytes, shown
from flipgate.gate.engine import Engine
from flipgate.trace import jsonl
from flipgate.trace.model import Trace
from flipgate.workflow.sources import Told, read_traces

# A batch holds about this many traces, within these sizes: tens of milliseconds of work, and little memory.
BATCH_TRACES = 1000
BATCH_BYTES = 8 << 20
HEAD_BYTES = 256 << 10
_IMPORT_BYTES = 2 << 20  # Other formats take longer to read.
_MARK_BYTES = 512

_SAME_FILE = "It must stay in place while it is read, and be at the same path on each worker of a cluster."


class Range(Struct, frozen=True):
    """The lines of a file that start at or after `start`, and before `end`."""

    name: str
    path: str
    start: int
    end: int
    weight: float  # The share of a batch that it fills.
    size: int  # The file's size when it was split,
    mark: int  # and a checksum of the bytes just before that.


class Block(Struct, frozen=True):
    """Whole lines of a stream, which cannot be read a second time. `start` is 0 where its numbering begins."""

    name: str
    data: bytes
    start: int
    problem: str | None = None  # Why the stream ends here, before its time.

    @property
    def weight(self) -> float:
        lines = self.data.count(b"\n", 0, 1 << 16) * max(1, len(self.data) >> 16)
        return max(lines / BATCH_TRACES, len(self.data) / _IMPORT_BYTES)


class Whole(Struct, frozen=True):
    """A file that cannot be split. `data` has its bytes, if the path cannot be read again."""

    name: str
    told: Told
    size: int
    data: bytes | None = None

    @property
    def weight(self) -> float:
        return max(self.size / _IMPORT_BYTES, 4 / BATCH_TRACES)


Unit = Range | Block | Whole
Batch = list[Unit]


def ranges(name: str, path: str, stream: BinaryIO, size: int) -> list[Range]:
    """Split an open file. How long its first lines are decides how long a range is."""
    stream.seek(0)
    head = stream.read(HEAD_BYTES)
    step = max(1, min(BATCH_BYTES, BATCH_TRACES * len(head) // (head.count(b"\n") or 1)))
    mark = _mark(stream, size)
    return [
        Range(name, path, start, end := min(start + step, size), (end - start) / step, size, mark)
        for start in range(0, size or 1, step)
    ]


def _mark(stream: BinaryIO, size: int) -> int:
    stream.seek(max(0, size - _MARK_BYTES))
    return zlib.crc32(stream.read(min(size, _MARK_BYTES)))


def whole(part: StrPath) -> Whole:
    told = part if isinstance(part, Told) else Told(part)
    return Whole(shown(part), msgspec.structs.replace(told, path=Path(part).absolute()), Path(part).stat().st_size)


def batched(units: Iterable[Unit]) -> Iterator[Batch]:
    """Small units travel together."""
    batch: Batch = []
    weight = 0.0
    for unit in units:
        batch.append(unit)
        if (weight := weight + unit.weight) >= 1:
            yield batch
            batch, weight = [], 0.0
    if batch:
        yield batch


class Lines:
    """The lines of a range or block, for `jsonl.decode`. Once all are read, `count` includes the blank ones."""

    def __init__(self, unit: Range | Block, opener: Callable[[str], BinaryIO] = open_bytes) -> None:
        self._unit, self._opener = unit, opener
        self.count = 0

    def __iter__(self) -> Iterator[tuple[bytes, jsonl.Origin]]:
        unit = self._unit
        if isinstance(unit, Block):
            self.count = yield from jsonl.lines(io.BytesIO(unit.data), unit.name)
            return
        try:
            stream = self._opener(unit.path)
        except InputError as error:
            raise InputError(f"{error.cause.rstrip('.')}. {_SAME_FILE}", unit.name) from None
        with stream:
            if _mark(stream, unit.size) != unit.mark:
                raise InputError(f"this is no longer the file that was split up. {_SAME_FILE}", unit.name)
            stream.seek(max(0, unit.start - 1))
            if unit.start:  # The line that is under way belongs to an earlier range.
                stream.readline(unit.end - unit.start + 1)
            self.count = yield from jsonl.lines(stream, unit.name, unit.path, stream.tell(), unit.end)


def imported(unit: Whole, engine: Engine, warnings: list[str], files: set[Path]) -> Iterator[Trace]:
    """The traces of a whole file, under the name that the user knows it by, wherever this process runs.

    `files` gains those that the importers read. A conversation may take in others, such as those of subagents.
    """
    here, noted = shown(unit.told), list[str]()
    try:
        for trace in read_traces([unit.told], engine, noted, files):
            trace.origin.name = trace.origin.name.replace(here, unit.name, 1)
            yield trace
    except InputError as error:
        raise InputError(error.cause, error.where and error.where.replace(here, unit.name, 1)) from None
    warnings += [text.replace(here, unit.name) for text in noted]
