"""Threads over independent pieces of NumPy work.

BLAS threads only the matrix products. Giving each core its own row block or kernel width also
spreads `exp` and the elementwise passes, and keeps a block in one core's cache.
"""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import cache
from typing import Any, TypeVar

import scipy.linalg  # noqa: F401  (loads SciPy's own BLAS, so that it is limited too)
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

_BRIEF_ENTRIES = 2**14


class _Cores:
    """Takes the cores from BLAS, and says how many there are to share among our own threads.

    Only the thread that set a limit can lift it, so it does that when it leaves. Threads that are
    still at work then set their own, the next time they borrow.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._taken = 0  # the cores that some thread has taken from BLAS

    @contextmanager
    def borrow(self) -> Iterator[int]:
        with ExitStack() as stack:
            with self._lock:
                count = self._taken or _blas_threads()
                if count > 1 and not self._taken:
                    limit = ExitStack()
                    limit.enter_context(blas_libraries().limit(limits=1))
                    if _blas_threads() == 1:
                        self._taken = count
                        stack.callback(self._give_back, limit)
                    else:  # another thread's limit is in force, and must not be restored later
                        limit.close()
            yield count

    def _give_back(self, limit: ExitStack) -> None:
        with self._lock:
            self._taken = 0
            limit.close()


def _blas_threads() -> int:
    """Return BLAS's own count, which honours OMP_NUM_THREADS and joblib's limits."""
    if libraries := blas_libraries().lib_controllers:
        return max(each.num_threads for each in libraries)
    # threadpoolctl cannot see Apple's Accelerate.
    asked = (os.environ.get(name, "") for name in ("VECLIB_MAXIMUM_THREADS", "OMP_NUM_THREADS"))
    return next((int(each) for each in asked if each.isdecimal()), os.cpu_count()) or 1


class _ThreadState(threading.local):
    cancelled: threading.Event | None = None


class _Cancelled(Exception):
    """Another piece of the same `parallel_map` failed, or the user pressed Ctrl-C."""


borrow_cores = _Cores().borrow
_state = _ThreadState()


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
    return _state.cancelled is not None


def checkpoint() -> None:
    """End this thread's work if it is no longer wanted: Ctrl-C reaches the main thread alone."""
    if _state.cancelled is not None and _state.cancelled.is_set():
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
        _state.cancelled = cancelled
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
            _state.cancelled = None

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
