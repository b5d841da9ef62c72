"""Fits that take ADMM many rounds."""

import numpy as np
import pytest
from sklearn.datasets import make_moons
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC

from robustkernel import RobustSVC, RobustSVCCV
from robustkernel._solvers.rows import placement
from robustkernel._solvers.rows.state import SplitBlock


def slow_fit():
    """An integer rank keeps the fit with ADMM, and this one spans the kernel."""
    X, y = make_moons(300, noise=0.2, random_state=0)
    model = RobustSVC(100, gamma=0.5, loss="squared_hinge", rank=299, tol=1e-7).fit(X, y)
    # The squared hinge is a hard margin on the kernel plus a ridge.
    K = rbf_kernel(X, gamma=0.5)
    oracle = SVC(C=1e9, kernel="precomputed", tol=1e-9).fit(K + np.eye(300) / 200, y)
    np.testing.assert_allclose(model.decision_function(X), oracle.decision_function(K), atol=5e-3)
    return model


def test_several_row_blocks_reach_libsvm_as_one_does(monkeypatch):
    whole = slow_fit()
    monkeypatch.setattr(placement, "BLOCK_ROWS", 80)
    parts = slow_fit()
    assert parts.n_iter_ == whole.n_iter_
    np.testing.assert_allclose(parts.objective_path_, whole.objective_path_, rtol=1e-9)


@pytest.mark.parametrize("method", ["step", "measure"])
def test_a_block_may_lose_its_state(method, monkeypatch):
    answer, lost = getattr(SplitBlock, method), []

    def forgetful(block, round_, turn, coef):
        if turn > 25 and not lost:
            lost.append(block)
            block._split = None
        return answer(block, round_, turn, coef)

    monkeypatch.setattr(placement, "BLOCK_ROWS", 150)
    monkeypatch.setattr(SplitBlock, method, forgetful)
    slow_fit()
    assert lost


@pytest.mark.parametrize("rank", [None, 100])
def test_held_out_labels_do_not_steer_the_rounds(rank):
    X, y = make_moons(900, noise=0.15, random_state=0)
    held_out = np.arange(900) < 225
    fold = (np.flatnonzero(~held_out), np.flatnonzero(held_out))
    search = RobustSVCCV(Cs=[100], gammas=[1], losses=["rch"], cv=[fold], rank=rank)
    scores = search.fit(X, y).oof_decision_[held_out]
    np.testing.assert_array_equal(search.fit(X, y ^ held_out).oof_decision_[held_out], scores)
