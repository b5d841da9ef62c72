"""Threads over independent pieces of NumPy work.

BLAS threads only the matrix products. Giving each core its own row block or kernel width also
spreads `exp` and the elementwise passes, and keeps a block in one core's cache.
"""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from typing import Any, TypeVar

import scipy.linalg  # noqa: F401  (loads SciPy's own BLAS, so that it is limited too)
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

_BRIEF_ENTRIES = 2**14


class _Cores:
    """Takes the cores from BLAS for as long as any thread has borrowed them."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._borrowers = 0
        self._count = 1
        self._limit: Any = None

    @contextmanager
    def borrow(self) -> Iterator[int]:
        with self._lock:
            if self._borrowers == 0:
                # Following BLAS's own count honours OMP_NUM_THREADS and joblib's limits.
                counts = (each.num_threads for each in blas_libraries().lib_controllers)
                self._count = max(counts, default=1)
                self._limit = blas_libraries().limit(limits=1)
            self._borrowers += 1
        try:
            yield self._count
        finally:
            with self._lock:
                self._borrowers -= 1
                if self._borrowers == 0:
                    self._limit.restore_original_limits()


class _Task(threading.local):
    cancelled: threading.Event | None = None


class _Cancelled(Exception):
    """Another piece of the same `parallel_map` failed, or the user pressed Ctrl-C."""


borrow_cores = _Cores().borrow
_task = _Task()


@cache
def blas_libraries() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """Return a pool per process, since threads do not survive a fork."""
    return ThreadPoolExecutor(os.cpu_count(), thread_name_prefix="robustkernel")


@cache
def _turn(process: int) -> AbstractContextManager[object]:
    return threading.Lock()


def one_at_a_time(entries: int) -> AbstractContextManager[object]:
    """Let threads take turns at a run of passes over so many entries, if the passes are brief.

    NumPy gives up the GIL for each pass, and getting it back takes longer than a brief one.
    """
    return _turn(os.getpid()) if entries <= _BRIEF_ENTRIES else nullcontext()


def beside_others() -> bool:
    """Whether this is a piece of a `parallel_map`, however many cores that has."""
    return _task.cancelled is not None


def checkpoint() -> None:
    """End this thread's work if it is no longer wanted: Ctrl-C reaches the main thread alone."""
    if _task.cancelled is not None and _task.cancelled.is_set():
        raise _Cancelled


def parallel_map(
    function: Callable[[Item], Result], items: Sequence[Item], *, serial: bool = False
) -> list[Result]:
    """Return `function(item)` for each item, in order. A nested call runs in its own thread."""
    if serial or len(items) < 2 or beside_others():
        return [function(item) for item in items]
    results: list[Any] = [None] * len(items)
    queue, cancelled = iter(range(len(items))), threading.Event()

    def work() -> None:
        _task.cancelled = cancelled
        try:
            for index in queue:
                checkpoint()
                results[index] = function(items[index])
        except _Cancelled:
            pass
        except BaseException:
            cancelled.set()
            raise
        finally:
            _task.cancelled = None

    with borrow_cores() as cores:
        helpers = [_pool(os.getpid()).submit(work) for _ in range(min(cores, len(items)) - 1)]
        try:
            work()
            helpers = [helper for helper in helpers if not helper.cancel()]
            wait(helpers)
        finally:
            cancelled.set()
    for helper in helpers:
        helper.result()
    return results
