"""How many separate records lie behind each set of equal rows, judged from the whole table.

A set's records are Poisson at about the expected rate, which columns that depend on each other
spread log-normally. Each record is then written once or more, by one law for the table. Copies show
in the sizes of the sets, as pairs without the single rows and triples that chance would also give.
See docs/mathematics/selection.md.
"""

from functools import cache
from itertools import product

import numpy as np
from scipy.special import gammaln, logsumexp, softmax

LARGEST = 32  # among more equal rows, a copy has little say
_COUNTS = np.arange(1, LARGEST + 1)
_REPEATED = (0.05, 0.1, 0.2, 0.35, 0.5, 0.7, 0.9, 0.999)  # shares of the records
_STEP = 0.25
_OCTAVES = np.arange(-9, 8, _STEP)  # log2 of the rows that a set is expected to have
_SPREADS = np.array([0.01, 0.7, 1.4, 2.1, 3])  # of the sets about that, in octaves
_ERRORS = np.arange(-20, 21)  # that all sets share, in steps
_ERROR_PRIOR = -2 * np.log1p((_ERRORS * _STEP) ** 2)  # Student's t


def count_records(sizes: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """Return the records of sets with `sizes` from 1 to `LARGEST`, where chance has `expected`.

    They are drawn from the posterior under the likeliest law. The likeliest count would take every
    pair for a copy or none, and so bias a held-out score one way or the other.
    """
    blur, poisson, written, log_sizes = _tables()
    steps = np.rint((np.log2(expected) - _OCTAVES[0]) / _STEP).astype(int)
    steps = (steps + _ERRORS[:, None]).clip(0, len(_OCTAVES) - 1)
    cells = steps * LARGEST + sizes - 1
    tallies = [np.bincount(each, minlength=len(_OCTAVES) * LARGEST) for each in cells]
    fits = np.inner(log_sizes, np.array(tallies, float)) + _ERROR_PRIOR  # (laws, spreads, errors)
    fits[0] += np.log(len(fits) - 1)  # a table without copies is as likely as all the other laws
    law = logsumexp(fits, axis=(1, 2)).argmax()
    if law == 0:
        return sizes
    spread, error = np.unravel_index(fits[law].argmax(), fits[law].shape)
    prior = (blur[spread] @ poisson[law])[steps[error]]
    below = (prior * written[law].T[sizes - 1]).cumsum(axis=1)
    draws = np.random.default_rng(0).random(len(sizes)) * below[:, -1]
    return 1 + (below < draws[:, None]).sum(axis=1)


@cache
def _tables() -> tuple[np.ndarray, ...]:
    """Return P(rate | expected), P(records | rate), P(size | records) and log P(size | expected).

    The first has an axis of spreads before those two, and the next two have one of laws. The last
    is (laws, spreads, octaves * sizes), for sets that are neither empty nor too large.
    """
    laws = _laws()
    blur = softmax(-(((_OCTAVES - _OCTAVES[:, None]) / _SPREADS[:, None, None]) ** 2) / 2, axis=2)
    means = 2 ** _OCTAVES[:, None] / (laws @ _COUNTS)[:, None, None]
    poisson = np.exp(_COUNTS * np.log(means) - means - gammaln(_COUNTS + 1))
    written = np.zeros((len(laws), LARGEST, LARGEST))
    written[:, 0] = laws
    for n in range(1, LARGEST):
        for times in np.flatnonzero(laws.any(axis=0)) + 1:
            written[:, n, times:] += written[:, n - 1, :-times] * laws[:, times - 1, None]
    sizes = blur @ (poisson @ written)[:, None]
    log_sizes = np.log(sizes / sizes.sum(axis=-1, keepdims=True))
    return blur, poisson, written, log_sizes.reshape(len(laws), len(_SPREADS), -1)


def _laws() -> np.ndarray:
    """Return the chance that a record is written 1, 2... times. The first law has no copies.

    In the others, some records are written equally often, up to ten times, or unequally often.
    """
    once, *more = np.eye(LARGEST)[:10]
    repeats = [*more, np.mean(more[:2], axis=0), np.mean(more[:4], axis=0)]
    mixed = [(1 - share) * once + share * each for share, each in product(_REPEATED, repeats)]
    return np.array([once, *mixed])
