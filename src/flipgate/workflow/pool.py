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
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
from typing import TypeVar

from flipgate.errors import InputError
from flipgate.gate.engine import Engine
from flipgate.rules.user_kinds import kinds_from_code
from flipgate.workflow.parallel import Job
from flipgate.workflow.units import Batch

T = TypeVar("T")

_MOST_ON_WINDOWS = 61  # ProcessPoolExecutor refuses more there.
_unpacking = threading.Lock()
_engine: Engine | bytes = b""  # Set in a worker process.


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


@contextlib.contextmanager
def process_pool(engine: Engine, job: Job[T], size: int) -> Iterator[Callable[[Batch], Future[T]]]:
    """Gives the function that submits a batch."""
    # A fork starts at once and has the engine already, but it is safe only on Linux and with no other thread.
    fork = sys.platform == "linux" and threading.active_count() == 1
    pool = ProcessPoolExecutor(
        min(size, _MOST_ON_WINDOWS) if sys.platform == "win32" else size,
        multiprocessing.get_context("fork" if fork else "spawn"),
        _start,
        (engine if fork else pack(engine),),
    )
    try:
        yield lambda batch: pool.submit(_work, job, batch)
    except BrokenExecutor:
        raise InputError("a worker process died, perhaps for lack of memory. Try again with --jobs 1.") from None
    finally:
        pool.shutdown(cancel_futures=True)


def _start(engine: Engine | bytes) -> None:
    global _engine
    _engine = engine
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
    return job(unpack(_engine) if isinstance(_engine, bytes) else _engine, batch)
