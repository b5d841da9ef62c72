"""The README's picture: one fit on artificial data with junk views and flipped labels.

python -m benchmarks.overview
"""

import numpy as np
from matplotlib import pyplot as plt

from benchmarks.rch_common import save_figure
from robustkernel import MKLClassifierCV, datasets, plot

N_TRAIN, N_TEST, N_JUNK, FLIPPED = 400, 4000, 4, 0.15
VIEWS = {"moons": [0, 1]} | {f"junk {i + 1}": [2 * i + 2, 2 * i + 3] for i in range(N_JUNK)}


def draw_prediction(ax, model, X, given):
    """Show the plane of the informative view, with the junk columns at their mean."""
    xx0, xx1 = np.meshgrid(np.linspace(-1.6, 2.6, 150), np.linspace(-1.2, 1.7, 150))
    plane = np.column_stack([xx0.ravel(), xx1.ravel(), np.zeros((xx0.size, 2 * N_JUNK))])
    scores = model.decision_function(plane).reshape(xx0.shape)
    plot.DecisionBoundaryDisplay(
        xx0=xx0,
        xx1=xx1,
        scores=np.stack([-scores, scores], axis=-1),
        points=X[:, :2],
        labels=given,
        classes=model.classes_,
        suspects=model.suspects_,
    ).plot(ax)
    ax.get_legend().remove()
    ax.set(xticks=[], yticks=[], ylabel="", xlabel="The moons view; rings mark the suspects")


def draw_audit(ax, model, flipped):
    wrong = np.isin(np.arange(N_TRAIN), flipped)
    parts = [model.label_quality_[wrong], model.label_quality_[~wrong]]
    labels = ["flipped labels", "untouched labels"]
    ax.hist(parts, bins=10, range=(0, 1), color=["C3", "0.7"], label=labels, log=True)
    ax.set(xlabel="Label quality", ylabel="Rows", ylim=(0.7, None))
    ax.yaxis.set_major_formatter("{x:g}")
    ax.legend(frameon=False, loc="upper center")


def main():
    data = datasets.make_moons(N_TRAIN + N_TEST)
    X = np.hstack([data.X, np.random.default_rng(0).normal(size=(len(data.X), 2 * N_JUNK))])
    given, flipped = datasets.flip_labels(data.y[:N_TRAIN], FLIPPED)
    model = MKLClassifierCV(views=VIEWS).fit(X[:N_TRAIN], given)

    figure, axes = plt.subplots(1, 3, figsize=(11, 3.7), width_ratios=[1.45, 1, 1.1])
    draw_prediction(axes[0], model, X[:N_TRAIN], given)
    plot.ViewWeightsDisplay.from_estimator(model, ax=axes[1], scores=False)
    draw_audit(axes[2], model, flipped)
    accuracy = model.score(X[N_TRAIN:], data.y[N_TRAIN:])
    found = np.isin(model.suspects_, flipped)
    caught = f"{len(found)} suspects hold {found.sum()} of the {len(flipped)} flips"
    answers = {
        "What is the prediction?": f"{accuracy:.0%} right, from labels with {FLIPPED:.0%} flipped",
        "Which views matter?": f"{model.view_weights_['moons']:.0%} of the weight on the real one",
        "Which labels are wrong?": caught,
    }
    for ax, (question, answer) in zip(axes, answers.items(), strict=True):
        ax.set_title(question, loc="left", fontsize=12, fontweight="bold", pad=22)
        ax.text(0, 1.035, answer, transform=ax.transAxes, color="0.3", fontsize=10)
    save_figure(figure, "overview")


if __name__ == "__main__":
    main()
