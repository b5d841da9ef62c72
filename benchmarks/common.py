"""Data, timing, caches and tables, shared by the benchmarks."""

import argparse
import json
import multiprocessing
import os
import platform
import re
import statistics
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import chain
from pathlib import Path

import joblib
import pandas as pd

ROOT = Path(__file__).resolve().parent.parent
DATA = Path(os.environ.get("ROBUSTKERNEL_DATA", ROOT.parent / "shared" / "data"))
RESULTS = ROOT / "benchmarks" / "results"
FIGURES = ROOT / "docs" / "figures"
TABLES = ROOT / "docs" / "benchmarks" / "tables"
RESULTS.mkdir(exist_ok=True)


def load(name):
    """Return the features (a DataFrame) and the labels of the data set `name`."""
    path = next(chain(DATA.glob(f"{name}.csv*"), DATA.glob(f"tables/{name}.csv*")), None)
    if path is None:
        raise SystemExit(f"No {name}.csv in {DATA}. Set ROBUSTKERNEL_DATA to the data's folder.")
    table = pd.read_csv(path)
    return table.drop(columns="label"), table["label"].to_numpy()


def run_parts(*parts):
    """Call the functions that the command line names, or all of them."""
    named = {part.__name__.replace("_", "-"): part for part in parts}
    parser = argparse.ArgumentParser(description=sys.modules["__main__"].__doc__)
    parser.add_argument("parts", nargs="*", default=list(named), help=", ".join(named))
    chosen = parser.parse_args().parts
    if unknown := [name for name in chosen if name not in named]:
        parser.error(f"no part is named {unknown[0]}; choose from {', '.join(named)}")
    for name in chosen:
        named[name]()


def remembered(cache, measure, keys):
    """Return `measure(*key)` by key. Each result joins the file `cache` at once, and is reused."""
    path = RESULTS / f"{cache}.jsonl"
    path.touch()
    done = {tuple(key): result for key, result in map(json.loads, path.read_text().splitlines())}
    if reused := sum(key in done for key in keys):
        print(f"Reusing {reused} results. Delete {path} to measure them again.")
    for key in keys:
        if key not in done:
            done[key] = measure(*key)
            with path.open("a") as file:
                print(json.dumps([key, done[key]]), file=file)
    return {key: done[key] for key in keys}


def race(jobs, repeats):
    """Run the named callables in turn, `repeats` times: median seconds and last result of each."""
    seconds, results = {name: [] for name in jobs}, {}
    for _ in range(repeats):
        for name, job in jobs.items():
            start = time.perf_counter()
            results[name] = job()
            seconds[name].append(time.perf_counter() - start)
    return {name: statistics.median(times) for name, times in seconds.items()}, results


def in_new_process(function, *args):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(function, *args).result()


def cost_of_fit(model, X, y):
    start = time.perf_counter()
    model.fit(X, y)
    return {"Seconds": time.perf_counter() - start, "Peak GB": peak_gb()}


def peak_gb():
    """Return the peak size of this whole process, on Linux."""
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9


def as_call(name, params):
    """Return a table's cell that shows how an estimator was made."""
    arguments = ", ".join(f"{key}={value!r}" for key, value in params.items())
    return f"`{name}({arguments})`".replace("'", '"')


def with_error(differences, digits=1):
    """Format the mean of paired differences, with its standard error."""
    differences = pd.Series(differences)
    return f"{differences.mean():+z.{digits}f} ± {differences.sem():.{digits}f}"


def paired(differences, digits=2):
    """Format a mean difference with its standard error over splits, the sets being fixed.

    The index names a "set" and a "seed". Runs on one split share rows, so they are averaged first.
    """
    splits = differences.dropna().groupby(["set", "seed"]).mean().groupby("set")
    error = (splits.sem() ** 2).sum() ** 0.5 / splits.ngroups
    return f"{splits.mean().mean():+z.{digits}f} ± {error:.{digits}f}"


def markdown(rows, digits=2, formats=None):
    """Return a DataFrame or a list of dicts as a table. `formats` overrides `digits` by column."""
    table = pd.DataFrame(rows)

    def text(cell, column):
        if isinstance(cell, str):
            return cell
        usual = f".{digits}f" if isinstance(cell, float) else ","
        return "" if pd.isna(cell) else format(cell, (formats or {}).get(column, usual))

    body = [map(text, row, table.columns) for row in table.itertuples(index=False)]
    lines = [table.columns, ["---"] * table.shape[1], *body]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def print_table(rows, digits=2, formats=None):
    print(markdown(rows, digits, formats), flush=True)


def write_table(name, rows, digits=2, formats=None, *, timed=False, complete=True):
    """Print a table, and write the file that the manual includes, unless the run was partial.

    A timed table names its processor. Pass `name` as a literal: a test matches it with the pages.
    """
    path, text = TABLES / f"{name}.md", markdown(rows, digits, formats)
    if timed:
        text += f"\nMeasured on {joblib.cpu_count()} cores: {processor()}.\n"
    print(text)
    if complete:
        path.write_text(text, encoding="utf-8")
    print(f"Wrote {path}\n" if complete else f"A partial run: {path} is unchanged.\n", flush=True)


def processor():
    # On Linux, `platform` knows only the architecture.
    info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.+)", info.read_text()) if info.exists() else None
    return model[1] if model else platform.machine()


def draw_growth(name, sweeps):
    """Plot time and memory for each sweep: a table of costs, indexed by the size that grows."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(3 * len(sweeps), 4), layout="constrained")
    columns = figure.subplots(2, len(sweeps), sharex="col").T
    for (above, below), (axis, costs) in zip(columns, sweeps.items(), strict=True):
        sizes, seconds = costs.index.to_numpy(), costs["Seconds"].to_numpy()
        above.plot(sizes, seconds[0] * sizes / sizes[0], ":", color="grey", label="proportional")
        above.plot(sizes, seconds, "o-", label="measured")
        above.set(ylabel="seconds", ylim=0)
        below.plot(sizes, costs["Peak GB"], "o-")
        below.set(xlabel=axis, ylabel="peak GB", ylim=(0, 1.1 * costs["Peak GB"].max()))
        below.locator_params(axis="x", nbins=4)
    figure.axes[0].legend(frameon=False)
    figure.savefig(FIGURES / f"{name}.png", dpi=90)
