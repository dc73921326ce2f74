"""Compressed input, within limits: a small file must not be able to fill the memory."""

import gzip
import io
import sys
import zlib
from typing import TYPE_CHECKING, BinaryIO, cast

from flipgate.errors import InputError
from flipgate.files import MAX_LOG_BYTES

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

GZIP, ZSTD = b"\x1f\x8b", b"\x28\xb5\x2f\xfd"
READ_ERRORS = (EOFError, OSError, zlib.error, zstd.ZstdError)

FREE_BYTES = 64 << 20  # Up to here, any ratio is allowed.
MAX_RATIO = 250  # gzip reaches 1000, but may seem to reach only 330 by FREE_BYTES, because it reads 128 KiB ahead.


def check_size(unpacked: int, packed: int, name: str) -> None:
    if unpacked > MAX_LOG_BYTES:
        limit = f"{MAX_LOG_BYTES >> 20} MiB"
    elif unpacked > max(FREE_BYTES, packed * MAX_RATIO):
        limit = f"{FREE_BYTES >> 20} MiB and over {MAX_RATIO} times its size"
    else:
        return
    raise InputError(f"this unpacks to over {limit}, the limit for compressed input. Unpack or split it first.", name)


def decompressor(stream: BinaryIO, magic: bytes) -> io.BufferedIOBase:
    """A reader of gzip or zstd with no limit on its size. Damaged data raises one of READ_ERRORS."""
    return gzip.GzipFile(fileobj=stream, mode="rb") if magic.startswith(GZIP) else zstd.ZstdFile(stream)


class _Counted(io.RawIOBase):
    def __init__(self, stream: BinaryIO) -> None:
        self._stream, self.size = stream, 0

    def read(self, size: int = -1) -> bytes:
        data = self._stream.read(size)
        self.size += len(data)
        return data


class _Unpacked(io.RawIOBase):
    def __init__(self, stream: BinaryIO, magic: bytes, name: str) -> None:
        self._packed, self._size, self._name = _Counted(stream), 0, name
        self._file = decompressor(cast(BinaryIO, self._packed), magic)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "WriteableBuffer") -> int:
        view = memoryview(buffer)
        try:
            data = self._file.read(len(view))
        except READ_ERRORS as error:
            raise InputError(f"the compressed data is cut off or damaged: {error}", self._name) from None
        self._size += len(data)
        check_size(self._size, self._packed.size, self._name)
        view[: len(data)] = data
        return len(data)


def unpacking(stream: BinaryIO, magic: bytes, name: str) -> BinaryIO:
    """The content of a gzip or zstd stream. It is read far ahead, so that a refusal comes before any work."""
    return io.BufferedReader(_Unpacked(stream, magic, name), FREE_BYTES + 1)


def unpacked(data: bytes, name: str) -> bytes:
    """The content of gzip or zstd data. Other data stays as it is."""
    if not data.startswith((GZIP, ZSTD)):
        return data
    stream = _Unpacked(io.BytesIO(data), data[:4], name)
    size = min(max(len(data) * 8, 1 << 14), 1 << 22)
    return b"".join(iter(lambda: stream.read(size), b""))
