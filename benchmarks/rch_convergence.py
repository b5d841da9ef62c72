"""DCA's objective error per step, to check that it falls linearly.

python -m benchmarks.rch_convergence
"""

import numpy as np
import pandas as pd
from matplotlib import pyplot as plt
from scipy.stats import linregress

from benchmarks.common import write_table
from benchmarks.rch_common import GENERATORS, REAL, make_task, save_figure
from robustkernel import RobustSVC, plot

DRAWN = ["moons", "sonar", "ionosphere", "pima", "spambase", "adult"]
TOL = 1e-12
# The tail, short of where the last objective stops being a fair stand-in for the limit.
TAIL = (1e-10, 1e-5)


def tail_of(path):
    """Fit a line to the tail of the log error: its factor per step, and how well it fits."""
    errors = path / path[-1] - 1
    steps = np.flatnonzero((errors > TAIL[0]) & (errors < TAIL[1]))
    line = linregress(steps, np.log(errors[steps]))
    return {"factor per step": np.exp(line.slope), "R²": line.rvalue**2}


def summary(fits):
    def span(column, spec):
        middle, low, high = fits[column].agg(["median", "min", "max"])
        return f"{middle:{spec}} ({low:{spec}} to {high:{spec}})"

    excess = fits["excess"]
    return {
        "Error factor per step": span("factor per step", ".2f"),
        "R² of the line": span("R²", ".3f"),
        "Steps at the default `tol`": span("default steps", ".0f"),
        "Objective there, above the limit": f"{excess.median():.2%} (at most {excess.max():.2%})",
    }


def main():
    rows = []
    figure, axes = plt.subplots(1, 2, figsize=(9, 3.6), sharey=True)
    for ax, C in zip(axes, [1.0, 10.0], strict=True):
        records = []
        for name in [*GENERATORS, *REAL]:
            task = make_task(name, "uniform 20%", 0)
            tight = RobustSVC(C, tol=TOL).fit(task.X, task.y)
            path = RobustSVC(C).fit(task.X, task.y).objective_path_
            best = tight.objective_path_
            default = {"default steps": len(path) - 1, "excess": path[-1] / best[-1] - 1}
            records.append(tail_of(best) | default)
            if name in DRAWN:
                plot.ConvergenceDisplay.from_estimator(tight, name=name, ax=ax)
        ax.set(title=f"C = {C:g}", ylim=(TAIL[0], 1))
        ax.label_outer()
        rows.append({"`C`": f"{C:g}"} | summary(pd.DataFrame(records)))
    write_table("rch_convergence", rows)
    save_figure(figure, "rch-convergence")


if __name__ == "__main__":
    main()
