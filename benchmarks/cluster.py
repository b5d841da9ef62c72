"""What an iteration costs on Dask: `python -m benchmarks.cluster`.

It starts worker processes on this machine, and counts the traffic on the loopback interface.
"""

import statistics
import time

import dask.array as da
import numpy as np
import pandas as pd
import psutil
from distributed import Client, LocalCluster

from benchmarks.common import write_table
from benchmarks.scale import ringnorm
from robustkernel import RobustSVC
from robustkernel._solvers.rows.cluster import ClusterBlocks

CASES = [(100_000, 4, 500), (400_000, 4, 500), (400_000, 16, 500), (400_000, 16, 100)]
PROJECTED = {"rows": 100_000_000, "chunks": 100, "workers": 50, "iterations": 50}
WORKERS = 2


def loopback_bytes():
    return psutil.net_io_counters(pernic=True)["lo"].bytes_sent


def chunk(n_rows, seed, part):
    return ringnorm(n_rows, 0.2, seed)[part]


def lazy_ringnorm(n_rows, n_chunks):
    """Return rows that are made on the workers, so that this process never holds them."""
    from dask import delayed

    size = n_rows // n_chunks
    return [
        da.concatenate(
            [
                da.from_delayed(delayed(chunk)(size, seed, part), shape, dtype)
                for seed in range(n_chunks)
            ]
        )
        for part, shape, dtype in ((0, (size, 20), float), (1, (size,), int))
    ]


def measure(client, n_rows, n_chunks, rank):
    steps, send, scheduler = [], ClusterBlocks._send, client.cluster.scheduler

    def counted(self, gather, method, args):
        before = np.array([loopback_bytes(), scheduler.n_tasks, time.perf_counter()])
        answers = send(self, gather, method, args)
        if method.__name__ == "step":
            steps.append([loopback_bytes(), scheduler.n_tasks, time.perf_counter()] - before)
        return answers

    ClusterBlocks._send, start = counted, time.perf_counter()
    try:
        model = RobustSVC(rank=rank).fit(*lazy_ringnorm(n_rows, n_chunks))
    finally:
        ClusterBlocks._send = send
    seconds = time.perf_counter() - start
    traffic, tasks, each = (statistics.median(column) for column in zip(*steps, strict=True))
    return {
        "Rows": n_rows,
        "Chunks": n_chunks,
        "Rank": rank,
        "Iterations": model.n_iter_,
        "Tasks per iteration": int(tasks),
        "kB per iteration": round(traffic / 1e3),
        "ms per iteration": round(1e3 * each),
        "Fit, s": seconds,
    }


def project(base, more_rows, more_chunks):
    """Extend the differences between three measured fits in a straight line."""

    def step(row):
        return row["ms per iteration"] / 1e3

    def set_up(row):
        return row["Fit, s"] - row["Iterations"] * step(row)

    added_rows = (more_rows["Rows"] - base["Rows"]) / WORKERS
    added_tasks = more_chunks["Tasks per iteration"] - more_rows["Tasks per iteration"]
    kB = more_chunks["kB per iteration"] / more_chunks["Tasks per iteration"]
    per_row = (step(more_rows) - step(base)) / added_rows
    per_task = (step(more_chunks) - step(more_rows)) / added_tasks
    once = (set_up(more_rows) - set_up(base)) / added_rows

    rows, tasks = PROJECTED["rows"] / PROJECTED["workers"], PROJECTED["chunks"]
    total = once * rows + PROJECTED["iterations"] * (per_row * rows + per_task * tasks)
    of_worker, each = "µs per row of a worker", "per iteration"
    costs = [
        ("traffic", f"{kB:.0f} kB per task", f"{kB * tasks / 1e3:.1f} MB {each}"),
        ("arithmetic", f"{1e6 * per_row:.2f} {of_worker}", f"{per_row * rows:.1f} s {each}"),
        ("scheduling", f"{1e3 * per_task:.0f} ms per task", f"{per_task * tasks:.1f} s {each}"),
        ("set-up and checks", f"{1e6 * once:.0f} {of_worker}", f"{once * rows:.0f} s"),
        (
            f"**a fit of {PROJECTED['iterations']} iterations**",
            "",
            f"**about {round(total, -1):.0f} s**",
        ),
    ]
    return pd.DataFrame(costs, columns=["Cost", "From the table", "Projected"])


if __name__ == "__main__":
    local = {
        "n_workers": WORKERS,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with LocalCluster(**local) as cluster, Client(cluster) as client:
        RobustSVC(rank=10).fit(*lazy_ringnorm(4000, 4))  # the workers import the package
        rows = [measure(client, *case) for case in CASES]
    write_table("cluster", rows, digits=1, timed=True)
    write_table("cluster_projection", project(*rows[:3]))
