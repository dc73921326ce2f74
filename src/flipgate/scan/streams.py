"""Bytes that come a piece at a time, from a pipe, a compressed file or a growing one, as blocks of whole lines."""

import functools
import io
import re
import select
from collections.abc import Iterator
from itertools import chain, islice
from typing import BinaryIO, cast

from flipgate.errors import InputError
from flipgate.formats.native import is_trace_line
from flipgate.formats.unpack import GZIP, READ_ERRORS, ZSTD, check_size, decompressor
from flipgate.trace import jsonl
from flipgate.workflow.sources import Told
from flipgate.workflow.units import Block, Unit, Whole

READ_BYTES = 1 << 20
MOST_TRIED = 8 << 20  # bytes, to tell the format
_ONE_VALUE = re.compile(rb"(\xef\xbb\xbf)?\s*(\[\s*(\{|$)|\{\s*$)")  # How a JSON file of many lines begins.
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
    lines = [line for line, _ in islice(jsonl.lines(io.BytesIO(head), ""), _LINES_TRIED)]
    return bool(lines) and not _ONE_VALUE.match(lines[0]) and any(map(is_trace_line, lines))


def is_packed(stream: BinaryIO) -> bool:
    return cast(io.BufferedReader, stream).peek(4).startswith((GZIP, ZSTD))


def stream_units(name: str, raw: BinaryIO, told: Told, size: int | None) -> Iterator[Unit | Pause]:
    """Blocks, or the whole content if it is in another format. `size` is None for a pipe.

    Blocks take the same memory however many there are, so only a whole content has a limit on its size.
    """
    splitter, stream = Splitter(name), cast(io.BufferedIOBase, raw)
    try:
        if packed := is_packed(raw):
            stream = decompressor(raw, cast(io.BufferedReader, raw).peek(2))
        pieces = iter(functools.partial(stream.read1, READ_BYTES), b"")
        if has_trace(head := _head(pieces)):
            for data in chain([head], pieces):
                yield from splitter.feed(data)
                if size is None and not _is_ready(raw):
                    yield Pause()
            yield from splitter.rest()
        elif size is not None:
            yield Whole(name, told, size)
        else:
            content = bytearray(head)
            for data in pieces:
                content += data
                if packed:
                    check_size(len(content), len(content), name)
            yield Whole(name, told, len(content), bytes(content))
    except InputError as error:
        yield splitter.stop(error.cause)
    except READ_ERRORS as error:
        yield splitter.stop(f"cannot read this file to its end: {error}")


def _head(pieces: Iterator[bytes]) -> bytes:
    """Enough to tell the format, and no more, because the rest may be long in coming."""
    head = bytearray()
    for data in pieces:
        head += data
        if len(head) > MOST_TRIED or (b"\n" in data and (head.count(b"\n") > _LINES_TRIED or has_trace(bytes(head)))):
            break
    return bytes(head)


def _is_ready(stream: BinaryIO) -> bool:
    try:
        return bool(select.select([stream], [], [], _PATIENCE)[0])
    except (OSError, ValueError):  # Windows cannot wait on a pipe.
        return True
