"""Fits that take ADMM many rounds."""

import numpy as np
import pytest
from sklearn.datasets import make_moons
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC

from robustkernel import RobustSVCCV
from robustkernel._kernels.functions import KernelFunction
from robustkernel._solvers.rows.split import SplitBlock


def slow_fit(fit_by_plan, block_rows):
    """An integer rank keeps the fit with ADMM, and this one spans the kernel."""
    X, y = make_moons(300, noise=0.2, random_state=0)
    fit = fit_by_plan(X, y, KernelFunction("rbf", 0.5), 100, "squared_hinge", 299, 1e-7, block_rows)
    # The squared hinge is a hard margin on the kernel plus a ridge.
    K = rbf_kernel(X, gamma=0.5)
    oracle = SVC(C=1e9, kernel="precomputed", tol=1e-9).fit(K + np.eye(300) / 200, y)
    np.testing.assert_allclose(fit.expansion(X)[:, 0], oracle.decision_function(K), atol=5e-3)
    return fit


def test_several_row_blocks_reach_libsvm_as_one_does(fit_by_plan):
    whole, parts = (slow_fit(fit_by_plan, rows) for rows in (300, 80))
    assert parts.n_iter == whole.n_iter
    np.testing.assert_allclose(parts.objective_path, whole.objective_path, rtol=1e-9)


@pytest.mark.parametrize("method", ["step", "measure"])
def test_a_block_may_lose_its_state(method, monkeypatch, fit_by_plan):
    answer, lost = getattr(SplitBlock, method), []

    def forgetful(block, round_, turn, coef):
        if turn > 25 and not lost:
            lost.append(block)
            block._split = None
        return answer(block, round_, turn, coef)

    monkeypatch.setattr(SplitBlock, method, forgetful)
    slow_fit(fit_by_plan, 150)
    assert lost


@pytest.mark.parametrize("rank", [None, 100])
def test_held_out_labels_do_not_steer_the_rounds(rank):
    X, y = make_moons(900, noise=0.15, random_state=0)
    held_out = np.arange(900) < 225
    fold = (np.flatnonzero(~held_out), np.flatnonzero(held_out))
    search = RobustSVCCV(Cs=[100], gammas=[1], losses=["rch"], cv=[fold], rank=rank)
    scores = search.fit(X, y).oof_decision_[held_out]
    np.testing.assert_array_equal(search.fit(X, y ^ held_out).oof_decision_[held_out], scores)
