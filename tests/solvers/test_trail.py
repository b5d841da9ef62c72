import numpy as np
import pytest
from sklearn.datasets import make_moons
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC

from robustkernel import RobustSVC, RobustSVCCV
from robustkernel._solvers import admm
from robustkernel._solvers.rows import local
from robustkernel._solvers.rows.blocks import Block
from robustkernel._solvers.rows.trail import MOVES, Leaps, Trail


def trail_of(states):
    trail = Trail(states[0])
    trail.moves.extend(np.diff(states, axis=0))
    return trail


def spiral(n_rows=30):
    """Return two problems' states under a linear iteration with a turning slow mode, and limits."""
    rng = np.random.default_rng(0)
    limits, modes = rng.normal(size=(2, n_rows)), rng.normal(size=(2, n_rows, 2)) @ [1, 1j]
    rates = np.array([[0.9 + 0.2j], [0.7 - 0.6j]])
    return np.array([limits + (modes * rates**step).real for step in range(8)]), limits


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_blocks_leap_together_to_the_limit_of_a_linear_iteration(dtype):
    states, limits = spiral()
    trails = [trail_of(block) for block in np.split(states.astype(dtype), [7], axis=2)]
    products = sum(np.array(trail.products(1.0), float) for trail in trails)
    factors = Leaps(2).factors(products, np.ones(2))
    landed = states[-1] + np.hstack([trail.leap(factors) for trail in trails])
    assert abs(landed - limits).max() < 0.01 * abs(states[-1] - limits).max()


def test_whole_weights_are_repeated_rows():
    states, weights = spiral()[0], np.arange(30) % 3
    repeated = trail_of(states.repeat(weights, axis=2)).products(1.0)
    np.testing.assert_allclose(trail_of(states).products(weights), repeated)


def test_a_leap_waits_for_a_shorter_move_or_another_rho():
    products, leaps = np.array(trail_of(spiral()[0]).products(1.0)), Leaps(2)

    def leaping(lengths, rho):
        scaled = products[:, -len(rho) :] * np.square(lengths)
        return leaps.factors(scaled, np.array(rho)).any(axis=1).tolist()

    assert leaping([1, 1], [1, 1]) == [True, True]
    assert leaping([2, 0.5], [1, 1]) == [False, True]
    assert leaping([1, 0.5], [1, 1]) == [False, False]
    leaps.keep(np.array([1]))
    assert leaping([0.7], [1]) == [False]
    assert leaping([0.7], [3]) == [True]


@pytest.mark.parametrize("n_moves", range(MOVES))
def test_a_trail_with_missing_moves_stays_on_its_path(n_moves):
    states = spiral()[0][: n_moves + 1]
    trail = trail_of(states)
    landed = states[-1] + trail.leap(Leaps(2).factors(np.array(trail.products(1.0)), np.ones(2)))
    np.testing.assert_allclose(landed, states[0], atol=1e-9)


def slow_fit():
    """An integer rank keeps the fit with ADMM, and this one spans the kernel."""
    X, y = make_moons(300, noise=0.2, random_state=0)
    model = RobustSVC(100, gamma=0.5, loss="squared_hinge", rank=299, tol=1e-7).fit(X, y)
    # The squared hinge is a hard margin on the kernel plus a ridge.
    K = rbf_kernel(X, gamma=0.5)
    oracle = SVC(C=1e9, kernel="precomputed", tol=1e-9).fit(K + np.eye(300) / 200, y)
    np.testing.assert_allclose(model.decision_function(X), oracle.decision_function(K), atol=5e-3)
    return model


def test_a_slow_fit_reaches_libsvm_in_fewer_iterations(monkeypatch):
    leaping = slow_fit().n_iter_
    monkeypatch.setattr(admm, "_SLOW", np.inf)
    assert leaping < 0.7 * slow_fit().n_iter_


def test_several_row_blocks_leap_as_one(monkeypatch):
    whole = slow_fit()
    monkeypatch.setattr(local, "BLOCK_ROWS", 80)
    parts = slow_fit()
    assert parts.n_iter_ == whole.n_iter_
    np.testing.assert_allclose(parts.objective_path_, whole.objective_path_, rtol=1e-9)


@pytest.mark.parametrize("method", ["step", "measure"])
def test_a_block_may_lose_its_trail(method, monkeypatch):
    answer, lost = getattr(Block, method), []

    def forgetful(block, plan, *args):
        if plan.leap is not None and not lost:
            lost.append(block)
            block.release()
        return answer(block, plan, *args)

    monkeypatch.setattr(local, "BLOCK_ROWS", 150)
    monkeypatch.setattr(Block, method, forgetful)
    slow_fit()
    assert lost


@pytest.mark.parametrize("rank", [None, 100])
def test_held_out_labels_do_not_steer_a_leap(rank, monkeypatch):
    X, y = make_moons(900, noise=0.15, random_state=0)
    held_out = np.arange(900) < 225
    fold = (np.flatnonzero(~held_out), np.flatnonzero(held_out))
    search = RobustSVCCV(Cs=[100], gammas=[1], losses=["rch"], cv=[fold], rank=rank)
    leaping = search.fit(X, y).oof_decision_[held_out]
    np.testing.assert_array_equal(search.fit(X, y ^ held_out).oof_decision_[held_out], leaping)
    monkeypatch.setattr(admm, "_SLOW", np.inf)
    assert (search.fit(X, y).oof_decision_[held_out] != leaping).any()
