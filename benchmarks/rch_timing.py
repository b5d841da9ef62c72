"""Measured time against rows and rank, beside the stated complexity.

python -m benchmarks.rch_timing
"""

from functools import partial

import numpy as np
from matplotlib import pyplot as plt

from benchmarks.common import race, write_table
from benchmarks.rch_common import save_figure
from robustkernel import RobustSVC, datasets

# Per sweep: what varies, its values, what is fixed, and the exponents of the cheapest and the
# dearest term of the stated cost.
SWEEPS = {
    "exact": ("rows", [500, 1000, 2000, 4000], {"rank": None}, (2, 3)),
    "rank 256": ("rows", [8000, 16_000, 32_000, 64_000, 128_000], {"rank": 256}, (1, 1)),
    "16,000 rows": ("rank", [128, 256, 512, 1024, 2048], {"rows": 16_000}, (1, 2)),
}
REPEATS = 3


def fit_job(rows, rank):
    data = datasets.make_gaussians(rows, n_features=20)
    return partial(RobustSVC(rank=rank).fit, data.X, datasets.flip_labels(data.y, 0.2)[0])


def draw(ax, sizes, seconds, exponents):
    ax.loglog(sizes, seconds, "o-", label="measured")
    for exponent, style in zip(sorted(set(exponents)), [":", "--"], strict=False):
        line = seconds[0] * (sizes / sizes[0]) ** exponent
        ax.loglog(sizes, line, style, color="0.4", label=f"exponent {exponent}")
    ax.set_xticks(sizes, [f"{size:,}" for size in sizes])
    ax.set_xticks([], minor=True)
    ax.legend()


def main():
    figure, axes = plt.subplots(1, len(SWEEPS), figsize=(10.5, 3.2))
    records = []
    for ax, (title, (varied, sizes, fixed, exponents)) in zip(axes, SWEEPS.items(), strict=True):
        jobs = {size: fit_job(**fixed, **{varied: size}) for size in sizes}
        medians, models = race(jobs, REPEATS)
        seconds = np.array(list(medians.values()))
        iterations = [model.n_iter_ for model in models.values()]
        draw(ax, np.array(sizes), seconds, exponents)
        ax.set(title=title, xlabel=varied.capitalize(), ylabel="Seconds")
        records.append(
            {
                "Fixed": title,
                "Varied": f"{varied} {sizes[0]:,} to {sizes[-1]:,}",
                "Seconds": f"{seconds[0]:.3f} to {seconds[-1]:.2f}",
                "Iterations": f"{min(iterations)} to {max(iterations)}",
                "Stated exponent": " to ".join(map(str, sorted(set(exponents)))),
                "Measured exponent": np.polyfit(np.log(sizes), np.log(seconds), 1)[0],
            }
        )
    write_table("rch_timing", records, timed=True)
    save_figure(figure, "rch-timing")


if __name__ == "__main__":
    main()
