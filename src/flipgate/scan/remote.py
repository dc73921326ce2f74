"""Files behind URLs, through fsspec. Each process finds its credentials as fsspec does, in its own environment."""

import contextlib
import io
import re
from collections.abc import Iterator
from typing import Any, BinaryIO

from flipgate.errors import InputError, install_hint
from flipgate.workflow.sources import is_trace_file

_URL = re.compile(r"[A-Za-z][\w+.-]+(://|::)")
_CREDENTIALS = re.compile(r"(?<=://)[^/\s]*@|(?<=\S)\?[^\s'\"]*=[^\s'\"]*")
_BLOCK_BYTES = 2 << 20
_APART = "\n"  # Between the URL that names a file system and a path within it.


def is_url(path: str) -> bool:
    return bool(_URL.match(path))


def without_credentials(text: str) -> str:
    """URLs without their user, password and query, which may be a signature."""
    return _CREDENTIALS.sub("", text)


@contextlib.contextmanager
def _reading(url: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # Each file system raises its own.
        cause = "there is no such file." if isinstance(error, FileNotFoundError) else str(error) or repr(error)
        raise InputError(without_credentials(f"cannot read this: {cause}"), without_credentials(url)) from None


def _file_system(url: str) -> tuple[Any, str]:
    try:
        from fsspec.core import url_to_fs  # type: ignore[import-untyped]
    except ImportError:
        cause = f"a URL needs fsspec, which comes with the `dask` extra. {install_hint('dask')}"
        raise InputError(cause, without_credentials(url)) from None
    system, path = url_to_fs(url)
    return system, path


def find(url: str) -> list[tuple[str, str]]:
    """The name, and the path for `open_file`, of a file, of those that fit a pattern, or of those in a folder."""
    with _reading(url):
        system, path = _file_system(url)
        if "*" in path:
            found = [name for name, info in system.glob(path, detail=True).items() if info["type"] != "directory"]
        elif system.info(path)["type"] == "directory":
            found = [name for name in system.find(path) if is_trace_file(name.removeprefix(path.rstrip("/")))]
        else:
            return [(without_credentials(url), f"{url}{_APART}{path}")]
        if not found:
            raise InputError("there are no trace files here, so nothing was checked.", without_credentials(url))
        return [(without_credentials(system.unstrip_protocol(name)), f"{url}{_APART}{name}") for name in sorted(found)]


def open_file(path: str, streamed: bool = False) -> BinaryIO:
    url, inner = path.split(_APART, 1)
    return io.BufferedReader(_Remote(url, inner, streamed), 1 << 18)


def lacks_ranges(path: str) -> bool:
    """Whether this is on a web server that gives a file only from its start."""
    if not path.startswith(("http://", "https://")):
        return False
    try:
        with open_file(path) as file:
            file.seek(1)
            file.read(1)
    except InputError:
        return True
    return False


class _Remote(io.RawIOBase):
    """fsspec's own files read lines slowly and with no limit, so they go behind the standard buffer."""

    def __init__(self, url: str, path: str, streamed: bool) -> None:
        self._url, self._streamed = url, streamed
        self._file: Any = None
        with _reading(url):
            self._system = _file_system(url)[0]  # Some close their files when they are collected.
            self._file = self._system.open(path, "rb", block_size=0 if streamed else _BLOCK_BYTES)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return not self._streamed and getattr(self._file, "size", 0) is not None and bool(self._file.seekable())

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        with _reading(self._url):
            self._file.seek(offset, whence)
        return self.tell()

    def tell(self) -> int:
        return int(self._file.tell())

    def readinto(self, buffer: Any) -> int:
        with _reading(self._url):
            data = self._file.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def close(self) -> None:
        if self._file is not None:
            self._file.close()
        super().close()
