"""Bytes that come a piece at a time, from a pipe, a compressed file or a growing one, as blocks of whole lines."""

import contextlib
import io
import select
import zlib
from collections.abc import Iterator

from flipgate.errors import InputError
from flipgate.trace import jsonl
from flipgate.workflow.sources import Told
from flipgate.workflow.units import Block, Unit, Whole

READ_BYTES = 1 << 20
_LINES_TRIED = 20
_PATIENCE = 0.2  # seconds of silence on a pipe before the verdicts so far are written


class Pause:
    """Stands among units where no more input is at hand, so that what is under way gets finished."""


class Splitter:
    """Holds back a line until its end has come."""

    def __init__(self, name: str) -> None:
        self.name, self.held, self._start = name, bytearray(), 0

    def feed(self, data: bytes) -> list[Block]:
        """The lines that `data` completes, as one block or none."""
        blocks = []
        if end := data.rfind(b"\n") + 1:
            self.held += memoryview(data)[:end]
            blocks = self.rest()
        if len(self.held) < jsonl.MAX_LINE_BYTES:  # Enough is held to refuse a longer one.
            self.held += data[end:]
        return blocks

    def rest(self) -> list[Block]:
        data, start = bytes(self.held), self._start
        self.held, self._start = bytearray(), start + len(data)
        return [Block(self.name, data, start)] if data else []

    def stop(self, problem: str) -> Block:
        return Block(self.name, b"", self._start, problem)


def has_trace(head: bytes) -> bool:
    """Whether one of the first lines is in flipgate's own format. A log may well begin with a broken one."""
    for _, (line, origin) in zip(range(_LINES_TRIED), jsonl.lines(io.BytesIO(head), ""), strict=False):
        with contextlib.suppress(InputError):
            if b'"events"' in line and jsonl.decode(line, origin).events:
                return True
    return False


def stream_units(name: str, stream: io.BufferedIOBase, told: Told, live: bool = False) -> Iterator[Unit | Pause]:
    """Blocks, or the whole content if it is in another format. A `live` stream may keep its reader waiting."""
    splitter, first = Splitter(name), list[Block]()
    native, lines = told.format == "flipgate", 0
    try:
        while data := stream.read1(READ_BYTES):
            for block in splitter.feed(data):
                first.append(block)
                if not native and lines < _LINES_TRIED and told.format is None:
                    native, lines = has_trace(block.data), lines + block.data.count(b"\n")
            if native:
                yield from first
                first = []
                if live and not _is_ready(stream):
                    yield Pause()
    except (OSError, EOFError, zlib.error, InputError) as error:
        cause = error.cause if isinstance(error, InputError) else f"cannot read this file to its end: {error}"
        yield splitter.stop(cause)
        return
    first += splitter.rest()
    content = b"".join(block.data for block in first)
    if native or (told.format is None and has_trace(content)):
        yield from first
    else:
        yield Whole(name, told, len(content), content)


def _is_ready(stream: io.BufferedIOBase) -> bool:
    try:
        return bool(select.select([stream], [], [], _PATIENCE)[0])
    except (OSError, ValueError):  # Windows cannot wait on a pipe.
        return True
