"""Data, timing and tables, shared by the benchmarks."""

import os
import statistics
import time
from itertools import chain
from pathlib import Path

import pandas as pd

ROOT = Path(__file__).resolve().parent.parent
DATA = Path(os.environ.get("ROBUSTKERNEL_DATA", ROOT.parent / "shared" / "data"))
RESULTS = ROOT / "benchmarks" / "results"
FIGURES = ROOT / "docs" / "figures"
RESULTS.mkdir(exist_ok=True)


def load(name):
    """Return the features (a DataFrame) and the labels of the data set `name`."""
    path = next(chain(DATA.glob(f"{name}.csv*"), DATA.glob(f"tables/{name}.csv*")), None)
    if path is None:
        raise SystemExit(f"No {name}.csv in {DATA}. Set ROBUSTKERNEL_DATA to the data's folder.")
    table = pd.read_csv(path)
    return table.drop(columns="label"), table["label"].to_numpy()


def race(jobs, repeats):
    """Run the named callables in turn, `repeats` times: median seconds and last result of each."""
    seconds, results = {name: [] for name in jobs}, {}
    for _ in range(repeats):
        for name, job in jobs.items():
            start = time.perf_counter()
            results[name] = job()
            seconds[name].append(time.perf_counter() - start)
    return {name: statistics.median(times) for name, times in seconds.items()}, results


def print_table(table, digits=2):
    """Print a DataFrame as a Markdown table."""
    rows = [list(table.columns), ["---"] * table.shape[1], *table.itertuples(index=False)]
    for row in rows:
        cells = (f"{cell:.{digits}f}" if isinstance(cell, float) else str(cell) for cell in row)
        print("| " + " | ".join(cells) + " |", flush=True)
