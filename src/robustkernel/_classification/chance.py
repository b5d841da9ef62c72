"""Whether out-of-fold scores predict the labels better than chance."""

import numpy as np
from scipy.special import log_softmax, xlogy

from robustkernel._auditing.findings import design_effect
from robustkernel._classification.likelihood import Observed, plain_decision
from robustkernel._classification.scores import per_class


def gain_over_chance(rows: Observed, groups: np.ndarray | None) -> float:
    """Return the log likelihood of a plain link on the rows' scores, less the class shares'.

    The rows in one of the `groups` may be dependent.
    """
    counts = rows.sampled_counts()
    sample = rows._replace(counts=counts).take(counts > 0)
    if np.count_nonzero(sizes := sample.sizes) < 2:
        return 0.0
    logs = log_softmax(plain_decision(sample).logits(sample.scores), axis=1)
    gain = sample.counts @ logs[np.arange(len(logs)), sample.labels]
    gain -= xlogy(sizes, sizes / sizes.sum()).sum()
    if groups is not None:
        gain /= design_effect(
            per_class(rows.scores),
            rows.labels[:, None] == np.arange(rows.n_classes),
            rows.counts,
            groups,
        )
    return float(gain)
