"""The models of a search's folds, which show how much a finding depends on the rows."""

from collections.abc import Sequence

import numpy as np

from robustkernel._kernels.expansion import Expansion, Term
from robustkernel._search.trials import Trial

_MOST_FOLDS = 10


def fold_models(chosen: Sequence[tuple[Trial, np.ndarray]]) -> Expansion:
    """Average screened trials' settings under their weights, as the final model does.

    The outputs are those of the first fold, then of the second, and so on. Intercepts are zero.
    """
    first, terms = chosen[0][0].sample, []
    shape = min(len(first.splits), _MOST_FOLDS), len(first.targets.outputs)
    for trial, weights in chosen:
        for piece in trial.pieces:
            sketches = {fold: each for fold, each in piece.sketches.items() if fold < shape[0]}
            if not sketches:
                continue
            support, kernel = next(iter(sketches.values())).support, piece.learned.kernel
            coef = np.zeros((len(support), *shape))
            for fold, each in sketches.items():
                coef[:, fold, piece.learned.outputs] = weights @ each.coef
            if len(support):
                centres = kernel.centres(piece.sample.X, support)
                terms.append(Term(kernel, centres, coef.reshape(len(support), -1)))
    return Expansion(tuple(terms), np.zeros(shape[0] * shape[1]))
