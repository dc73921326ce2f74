"""Worker processes, and getting an engine into one."""

import contextlib
import functools
import gc
import multiprocessing
import os
import pickle
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
from typing import Any, TypeVar

from flipgate.errors import InputError
from flipgate.gate.engine import Engine
from flipgate.rules.user_kinds import kinds_from_code
from flipgate.workflow.parallel import Job
from flipgate.workflow.units import Batch

T = TypeVar("T")

_MOST_ON_WINDOWS = 61  # ProcessPoolExecutor refuses more there.
_unpacking = threading.Lock()
_given: Any = None  # What a worker process was started with.


def pack(engine: Engine) -> bytes:
    """All that another process needs to build the same engine, with none of the suite's files at hand."""
    return pickle.dumps((engine.suite, engine.kinds.code))


def unpack(packed: bytes) -> Engine:
    with _unpacking:  # Users' rule code is loaded by one thread at a time.
        return _build(packed)


@functools.lru_cache(maxsize=4)
def _build(packed: bytes) -> Engine:
    suite, code = pickle.loads(packed)
    return Engine(suite, kinds_from_code(code))


def _can_fork() -> bool:
    """A fork starts at once and has all that its parent has, but is safe only on Linux and with no other thread."""
    return sys.platform == "linux" and threading.active_count() == 1


@contextlib.contextmanager
def process_pool(engine: Engine, job: Job[T], size: int) -> Iterator[Callable[[Batch], Future[T]]]:
    """Gives the function that submits a batch."""
    fork = _can_fork()
    with _pool(size, fork, engine if fork else pack(engine)) as pool:
        yield lambda batch: pool.submit(_work, job, batch)


def fork_map(function: Callable[[int], T], numbers: Iterable[int], size: int) -> list[T]:
    """For work on data that is too large to send. Where there can be no fork, this process does it all."""
    if not _can_fork():
        return list(map(function, numbers))
    with _pool(size, True, function) as pool:
        return list(pool.map(_call, numbers))


@contextlib.contextmanager
def _pool(size: int, fork: bool, given: object) -> Iterator[ProcessPoolExecutor]:
    size = min(size, _MOST_ON_WINDOWS) if sys.platform == "win32" else size
    pool = ProcessPoolExecutor(size, multiprocessing.get_context("fork" if fork else "spawn"), _start, (given,))
    try:
        yield pool
    except BrokenExecutor:
        raise InputError("a worker process died, perhaps for lack of memory. Try again with --jobs 1.") from None
    finally:
        pool.shutdown(cancel_futures=True)


def _start(given: object) -> None:
    global _given
    _given = given
    gc.freeze()  # A collection would copy the pages that are shared with the parent.
    gc.set_threshold(100_000)
    gc.enable()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent decides what Ctrl-C means.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    """A parent that is killed cannot stop its workers, which would then wait for ever."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _work(job: Job[T], batch: Batch) -> T:
    return job(unpack(_given) if isinstance(_given, bytes) else _given, batch)


def _call(number: int) -> Any:
    return _given(number)
