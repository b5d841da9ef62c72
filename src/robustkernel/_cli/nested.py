"""Nested cross-validation: each row is predicted by models that were tuned without it."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from robustkernel._base.arrays import to_numpy
from robustkernel._cli.console import Console
from robustkernel._cli.describing import note_copies
from robustkernel._cli.fitting import fit_model, to_device
from robustkernel._cli.flags import ModelFlags
from robustkernel._cli.peers import Answers, Peer, Task, choose_peers
from robustkernel._cli.splits import Split, copies_of, split_rows
from robustkernel._estimators.verdicts import ChanceWarning
from robustkernel._kernels.absence import zero_filled
from robustkernel._models.classifiers import scaling_for
from robustkernel._models.table_model import TableModel
from robustkernel._models.training import TrainingSet
from robustkernel._report.content import Evaluation
from robustkernel._report.fitted import held_out_probabilities
from robustkernel._report.folds import OuterFolds
from robustkernel._tables.messages import InputError
from robustkernel.datasets import flip_labels


@dataclass(frozen=True)
class Trial:
    """One outer fold. `test` are positions among all rows, and `flipped` among the others."""

    model: TableModel
    test: NDArray
    flipped: NDArray
    ours: Answers
    peers: Mapping[str, Answers]


def cross_validate(
    console: Console,
    rows: TrainingSet,
    X: Any,
    flags: ModelFlags,
    noise: float,
    folds: int,
    choose: Callable[[Any, int], Mapping[str, Peer]] = choose_peers,
) -> tuple[Evaluation, list[Trial]]:
    """Return our answers and the peers' for every row, and each fold's trial.

    `X` is the encoding of all rows, which serves only to find copies and to `choose` the peers.
    """
    copies = copies_of(X, rows.weights, rows.y)
    note_copies(copies.count)
    splits = split_rows(rows.y, rows.groups, copies.original, folds, flags.seed or 0)
    if rows.groups is not None and len(np.unique(rows.groups)) < 4:
        raise InputError("Nested cross-validation needs at least four groups.")
    peers = choose(X, max(len(train) for train, _ in splits))
    trials = []
    for fold, split in enumerate(splits):
        with console.working(f"Fold {fold + 1} of {len(splits)}"):
            trials.append(_trial(rows, split, flags, noise, (flags.seed or 0) + fold, peers))
    order = np.argsort(np.concatenate([trial.test for trial in trials]))
    ours = _pooled([trial.ours for trial in trials], order)
    theirs = {name: _pooled([trial.peers[name] for trial in trials], order) for name in peers}
    evaluation = Evaluation(
        f"nested {len(trials)}-fold cross-validation",
        rows.y,
        ours.predictions,
        {name: each.predictions for name, each in theirs.items()},
        ours.probabilities,
        {name: p for name, (_, p) in theirs.items() if p is not None},
        copies.original if rows.groups is None else rows.groups,
        noise,
        OuterFolds(splits, [held_out_probabilities(trial.model.estimator) for trial in trials]),
    )
    return evaluation, trials


def _trial(
    rows: TrainingSet,
    split: Split,
    flags: ModelFlags,
    noise: float,
    seed: int,
    peers: Mapping[str, Peer],
) -> Trial:
    train, test = rows.take(split[0]), rows.table.take(split[1])
    if len(np.unique(train.y)) < 2:
        raise InputError(
            "One fold leaves a single class to train on. Nested cross-validation needs several "
            "rows of each class, in different groups."
        )
    noisy, flipped = flip_labels(train.y, noise, random_state=seed)
    if train.trusted is not None:  # a checked label is not flipped
        noisy, flipped = np.where(train.trusted, train.y, noisy), flipped[~train.trusted[flipped]]
    train = replace(train, y=noisy)
    with warnings.catch_warnings(action="ignore", category=ChanceWarning):
        model = fit_model(train, flags, quiet=True)
    X_test = model.encoder.transform(test)
    probabilities = to_numpy(model.estimator.predict_proba(to_device(X_test, flags.device)))
    X = train.encode(scaling_for(model.classifier)).X
    # The peers take no NaN. Zero is a number's mean, no category and no word.
    task = Task(train, zero_filled(X), zero_filled(X_test), flags, seed)
    theirs = {name: peer(task) for name, peer in peers.items()}
    return Trial(model, split[1], flipped, Answers.likeliest(model.classes_, probabilities), theirs)


def _pooled(parts: list[Answers], order: NDArray) -> Answers:
    """A fold gives no probability to a class that it never saw."""
    predictions = np.concatenate([part.predictions for part in parts])[order]
    if parts[0].probabilities is None:
        return Answers(predictions)
    stated = pd.concat([part.probabilities for part in parts]).fillna(0).sort_index(axis=1)
    return Answers(predictions, stated.iloc[order].reset_index(drop=True))
