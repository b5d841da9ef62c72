import subprocess
import sys
import textwrap
import threading
import time

import numpy as np
import pytest
from threadpoolctl import ThreadpoolController, threadpool_info, threadpool_limits

from robustkernel._base import threads
from robustkernel._base.threads import checkpoint, one_at_a_time, parallel_map
from robustkernel.criteria import Uniform


def blas_threads():
    return max(each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas")


def test_threads_borrow_the_cores_from_blas_and_give_them_back():
    both = threading.Barrier(2, timeout=10)

    def work(item):
        both.wait()
        return item, blas_threads(), parallel_map(abs, [-item, item])

    with threadpool_limits(2):
        assert parallel_map(work, [1, 2]) == [(1, 1, [1, 1]), (2, 1, [2, 2])]
        assert blas_threads() == 2


def test_an_interrupt_stops_the_other_threads():
    both, stopped = threading.Barrier(2, timeout=10), threading.Event()

    def work(_):
        both.wait()
        if threading.current_thread() is threading.main_thread():
            raise KeyboardInterrupt
        try:
            for _ in range(6000):
                checkpoint()
                time.sleep(0.01)
        except Exception:
            stopped.set()
            raise

    with threadpool_limits(2), pytest.raises(KeyboardInterrupt):
        parallel_map(work, [1, 2])
    assert stopped.wait(30)


@pytest.mark.parametrize(("entries", "together"), [(100, False), (10**6, True)])
def test_threads_take_turns_only_at_brief_passes(entries, together):
    entered = threading.Event()

    def enter():
        with one_at_a_time(entries):
            entered.set()

    other = threading.Thread(target=enter)
    with one_at_a_time(entries):
        other.start()
        assert entered.wait(30 if together else 0.1) == together
    other.join(30)
    assert entered.is_set()


@pytest.mark.parametrize(("n_rows", "expected"), [(100, 1), (500, 2)])
def test_only_a_small_criterion_gives_up_the_threads_of_blas(n_rows, expected):
    seen = []

    class Watched(Uniform):
        def _learn(self, task):
            seen.append(blas_threads())
            return super()._learn(task)

    with threadpool_limits(2):
        Watched().solve(np.eye(n_rows)[:, :, None], np.arange(n_rows) % 2)
        assert (seen, blas_threads()) == ([expected], 2)


def test_overlapping_borrowers_leave_blas_as_it_was():
    """In a process of its own, since no other thread may have set a limit before."""
    script = """
        from concurrent.futures import ThreadPoolExecutor
        from threadpoolctl import threadpool_limits
        from robustkernel._base.threads import blas_libraries, borrow_cores

        with ThreadPoolExecutor(1) as setter:
            setter.submit(threadpool_limits, 2).result()
        threads, borrowed = [ThreadPoolExecutor(1) for _ in "ab"], [borrow_cores() for _ in "ab"]
        print([t.submit(b.__enter__).result() for t, b in zip(threads, borrowed)])
        for t, b in zip(threads, borrowed):
            t.submit(b.__exit__, None, None, None).result()
        print({each.num_threads for each in blas_libraries().lib_controllers})
        with threadpool_limits(1):
            print({each.num_threads for each in blas_libraries().lib_controllers})
    """
    output = subprocess.check_output([sys.executable, "-c", textwrap.dedent(script)], text=True)
    assert output.splitlines() == ["[2, 2]", "{2}", "{1}"]


@pytest.mark.parametrize(("asked", "expected"), [("", 6), ("3", 3)])
def test_a_blas_that_cannot_be_seen_leaves_us_every_core(monkeypatch, asked, expected):
    none = ThreadpoolController().select(user_api=[])
    monkeypatch.setattr(threads, "blas_libraries", lambda: none)
    monkeypatch.setattr(threads.os, "cpu_count", lambda: 6)
    monkeypatch.delenv("VECLIB_MAXIMUM_THREADS", raising=False)
    monkeypatch.setenv("OMP_NUM_THREADS", asked)
    with threads.borrow_cores() as cores:
        assert cores == expected
