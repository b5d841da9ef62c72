import numpy as np
import pytest
from scipy.stats import multivariate_t

from robustkernel import MKLClassifierCV
from robustkernel._views.match import ViewMatch


def related(n_rows, strength, seed=0):
    """Two views of three components, which share this much of a hidden factor."""
    shared, *noises = np.random.default_rng(seed).normal(size=(3, n_rows, 3))
    views = [strength * shared + noise for noise in noises]
    return [each - each.mean(axis=0) for each in views]


def test_the_ratio_is_that_of_two_t_densities():
    views = related(50, 2)
    match, _ = ViewMatch.fit(0, views, np.ones(50))
    errors = views[0] - views[1] @ match.coef - match.intercept
    given, alone = (
        multivariate_t(shape=np.diag(variances) * 6 / 8, df=8).logpdf(values)
        for values, variances in ((errors, match.left), (views[0], match.overall))
    )
    np.testing.assert_allclose(match.log_ratio(views), given - alone, atol=1e-9)


def test_held_out_ratios_are_as_on_new_rows_whatever_the_counts():
    views = related(4000, 2)
    counts = np.r_[np.tile([1.0, 5.0], 1000), np.zeros(2000)]
    match, held_out = ViewMatch.fit(0, views, counts)
    new = match.log_ratio(views)[2000:].mean()
    assert new > 1 and not held_out[2000:].any()
    assert [held_out[start:2000:2].mean() for start in (0, 1)] == pytest.approx([new] * 2, abs=0.15)


def test_unrelated_views_say_nothing():
    views = related(500, 0)
    assert abs(ViewMatch.fit(0, views, np.ones(500))[1]).mean() < 0.1


@pytest.mark.parametrize("limits", [{}, {"rank": 16, "max_memory": "1MB"}])
def test_a_swap_within_a_class_lowers_the_quality(limits):
    y = np.arange(700) % 2
    X = np.hstack(related(700, 4)) + 5 * y[:, None]
    X[-20:, :3] = np.roll(X[-20:, :3], 2, axis=0)
    model = MKLClassifierCV(["linear"], views={"a": slice(3), "b": slice(3, 6)}, Cs=[1], **limits)
    quality = model.fit(X, y).view_quality_.prod(axis=1)  # either view could be the odd one
    assert np.mean(quality[-20:] < 0.2) >= 0.7
    assert np.mean(quality[:-20] < 0.2) < 0.04
