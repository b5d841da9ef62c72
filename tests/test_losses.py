import numpy as np
import pytest
from sklearn.base import clone

from robustkernel import losses
from robustkernel.losses import RCH

U = np.linspace(-6, 6, 1201)
SHAPES = [RCH(s, t, m) for s in (0.3, 1, 3) for t in (0, 0.4, 1) for m in (0, 0.6, 1)]
NAMED = [getattr(losses, name)() for name in losses.__all__ if name != "Loss"]


@pytest.mark.parametrize("loss", SHAPES, ids=repr)
def test_rch_has_the_stated_shape(loss):
    r = np.maximum(U, -loss.tau * U)
    gaussian = (1 - np.exp(-(r**2) / (2 * loss.sigma**2))) / (1 - np.exp(-0.5 / loss.sigma**2))
    laplacian = (1 - np.exp(-r / loss.sigma)) / (1 - np.exp(-1 / loss.sigma))
    values = loss(U)
    np.testing.assert_allclose(values, loss.mix * gaussian + (1 - loss.mix) * laplacian, atol=1e-12)
    assert 0 <= values.min() <= values.max() <= loss.bound
    assert loss(1e6) == pytest.approx(loss.bound)
    assert loss(1.0) == pytest.approx(1)
    assert (values[U >= 1] >= 1 - 1e-12).all()
    assert loss(50.0) > (loss(0.0) + loss(100.0)) / 2  # not convex


@pytest.mark.parametrize("loss", SHAPES, ids=repr)
def test_the_wrong_side_costs_more(loss):
    u = np.linspace(0.01, 3, 50) * loss.sigma
    if loss.tau < 1:
        assert (loss(u) > loss(-u)).all()
    else:
        np.testing.assert_array_equal(loss(u), loss(-u))


@pytest.mark.parametrize("loss", SHAPES, ids=repr)
def test_the_minimiser_follows_the_bayes_rule(loss):
    for eta in (0.05, 0.3, 0.49, 0.51, 0.7, 0.95):
        risk = eta * loss(1 - U) + (1 - eta) * loss(1 + U)
        assert np.sign(U[risk.argmin()]) == np.sign(2 * eta - 1)


@pytest.mark.parametrize("sigma", [1e7, np.inf])
@pytest.mark.parametrize(
    ("tau", "mix", "limit", "formula"),
    [
        (0, 0, losses.Hinge(), np.maximum(U, 0)),
        (0, 1, losses.SquaredHinge(), np.maximum(U, 0) ** 2),
        (0.3, 0, losses.Pinball(0.3), np.maximum(U, -0.3 * U)),
        (1, 1, losses.LeastSquares(), U**2),
    ],
)
def test_a_wide_rch_is_a_convex_loss(sigma, tau, mix, limit, formula):
    np.testing.assert_allclose(RCH(sigma, tau, mix)(U), formula, atol=1e-5)
    np.testing.assert_allclose(limit(U), formula)
    assert limit.bound == np.inf


def test_a_narrow_rch_counts_errors():
    np.testing.assert_allclose(RCH(1e-5, 0, 0.5)(U), U > 1e-9, atol=1e-9)


def test_special_cases_match_their_own_formulas():
    rescaled = (1 - np.exp(-np.maximum(U, 0) / 2)) / (1 - np.exp(-1 / 2))
    np.testing.assert_allclose(losses.RescaledHinge(2)(U), rescaled)
    np.testing.assert_allclose(RCH(2, 0, 0)(U), rescaled)
    c_loss = (1 - np.exp(-(U**2) / 8)) / (1 - np.exp(-1 / 8))
    np.testing.assert_allclose(losses.CLoss(2)(U), c_loss, atol=1e-12)
    np.testing.assert_allclose(RCH(2, 1, 1)(U), c_loss, atol=1e-12)
    np.testing.assert_allclose(losses.Ramp(1.5)(U), U.clip(0, 1.5))


def test_the_kernel_is_a_mixture_of_two_exponentials():
    loss, r = RCH(0.7, 0.2, 0.6), np.maximum(U, -0.2 * U)
    share = 0.6 / (1 - np.exp(-0.5 / 0.49)) / loss.bound
    mixture = share * np.exp(-(r**2) / 0.98) + (1 - share) * np.exp(-r / 0.7)
    np.testing.assert_allclose(loss.kernel(U), mixture, atol=1e-12)
    assert loss.correntropy(U) == pytest.approx(mixture.mean())


@pytest.mark.parametrize("loss", NAMED + SHAPES[::4], ids=repr)
def test_derivatives_match_finite_differences(loss):
    u = U + 0.003  # off the kinks
    slopes = (loss(u + 1e-6) - loss(u - 1e-6)) / 2e-6
    np.testing.assert_allclose(loss.derivative(u), slopes, atol=1e-6)
    if loss.lipschitz < np.inf:
        assert np.abs(slopes).max() == pytest.approx(loss.lipschitz, rel=0.02)


@pytest.mark.parametrize("loss", NAMED + SHAPES[::4], ids=repr)
def test_each_subproblem_lies_above_the_loss(loss):
    r = np.linspace(0, 6, 200)
    for anchor in (0.0, 0.4, 1.3, 5.0):
        a, q = loss._weights(np.array([anchor]))
        above = loss(anchor) + a * (r - anchor) + q * (r**2 - anchor**2)
        assert (above >= loss(r) - 1e-12).all()


def test_losses_are_found_by_name_and_cloned():
    assert [losses._resolve(loss.name) for loss in NAMED] == NAMED
    assert clone(RCH(0.7)).set_params(tau=0.1) == RCH(0.7, 0.1)


@pytest.mark.parametrize(
    ("loss", "cause"),
    [
        ("huber", "one of rch"),
        (RCH(sigma=0), "sigma"),
        (RCH(sigma=np.nan), "sigma"),
        (RCH(tau=2), "tau"),
        (RCH(mix=-1), "mix"),
        (losses.Ramp(0.5), "cap"),
    ],
)
def test_a_bad_loss_is_named(loss, cause):
    with pytest.raises(ValueError, match=cause):
        losses._resolve(loss)


@pytest.mark.parametrize("sigma", [0.1, 1, 3, 1e3])
def test_the_solvers_float32_values_agree_with_float64(sigma):
    loss, r = losses.RCH(sigma), np.geomspace(1e-4, 50, 200)
    np.testing.assert_allclose(loss._value(r.astype(np.float32)), loss(r), rtol=1e-5, atol=3e-6)
