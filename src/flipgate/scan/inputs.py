"""From what the user names (files, folders, URLs, standard input) to work units."""

import gzip
import io
import os
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import cast

import msgspec
from msgspec import Struct

from flipgate.errors import InputError
from flipgate.files import StrPath, shown
from flipgate.scan import remote
from flipgate.scan.judging import open_path
from flipgate.scan.streams import Pause, has_trace, stream_units
from flipgate.workflow.sources import Told, expand, is_native
from flipgate.workflow.units import HEAD_BYTES, Block, Unit, Whole, ranges

STDIN = "-"


class Input(Struct, frozen=True):
    name: str
    told: Told  # Its path is absolute, one for `remote.open_file`, or STDIN.

    @property
    def path(self) -> str:
        return os.fspath(self.told)

    @property
    def is_plain(self) -> bool:
        """Whether this is a local file that is not compressed."""
        return self.path != STDIN and Path(self.path).is_file() and not self.is_compressed

    @property
    def is_compressed(self) -> bool:
        return self.name.lower().endswith(".gz")


def find_inputs(paths: Iterable[StrPath]) -> list[Input]:
    """Each file once. A path that names nothing is an error before any work is done."""
    found: dict[str, Input] = {}
    for given in paths:
        told = given if isinstance(given, Told) else Told(given)
        for name, path in _files(told):
            key = path if path == STDIN or remote.is_url(path) else os.path.realpath(path)
            found.setdefault(key, Input(name, msgspec.structs.replace(told, path=path)))
    return list(found.values())


def _files(told: Told) -> list[tuple[str, str]]:
    text = os.fspath(told)
    if text == STDIN:
        return [("<stdin>", STDIN)]
    if not os.path.lexists(text):
        if remote.is_url(text):
            return remote.find(text)
        raise InputError("cannot read this file: No such file or directory", shown(text))
    if not (files := cast(list[StrPath], expand(told))):
        raise InputError("there are no trace files here, so nothing was checked.", shown(text))
    return [(shown(file), str(Path(file).absolute())) for file in files]


def input_units(inputs: Iterable[Input]) -> Iterator[Unit | Pause]:
    for each in inputs:
        try:
            yield from _units(each)
        except InputError as error:  # The other files are still scanned.
            yield Block(each.name, b"", 0, error.cause)
        except OSError as error:
            yield Block(each.name, b"", 0, f"cannot read this file: {error.strerror or error}")


def _units(given: Input) -> Iterator[Unit | Pause]:
    name, told = given.name, given.told
    if given.path == STDIN:
        yield from stream_units(name, cast(io.BufferedIOBase, sys.stdin.buffer), told, live=True)
        return
    with open_path(given.path) as file:
        if given.is_compressed:
            yield from stream_units(name, gzip.GzipFile(fileobj=file), told)
        elif not file.seekable():
            yield from stream_units(name, cast(io.BufferedIOBase, file), told, live=not remote.is_url(given.path))
        else:
            head, size = file.read(HEAD_BYTES), file.seek(0, io.SEEK_END)
            own = (told.format is None and has_trace(head)) or (head.strip() and given.is_plain and is_native(told))
            yield from ranges(name, given.path, file, size) if own else [Whole(name, told, size)]
