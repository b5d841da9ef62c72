import numpy as np
import pytest
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import KFold

from robustkernel import RobustSVC, RobustSVCCV, datasets


def classes(n=120, k=6):
    data = datasets.make_gaussians(n, n_classes=k, n_features=k, separation=3)
    return data.X, data.y, np.random.default_rng(0).integers(0, 4, n)


def ridge(K, y, costs, new):
    """Minimise 0.5 |w|**2 + sum_i cost_i (sign_i - f_i)**2 for each class."""
    kept, ones = costs > 0, np.ones((np.count_nonzero(costs), 1))
    system = np.block([[K[np.ix_(kept, kept)] + np.diag(0.5 / costs[kept]), ones], [ones.T, 0]])
    signs = 2 * np.eye(y.max() + 1)[y[kept]] - 1
    solution = np.linalg.solve(system, np.vstack([signs, 0 * signs[0]]))
    return new[:, kept] @ solution[:-1] + solution[-1]


@pytest.mark.parametrize(("kernel", "rank"), [("rbf", None), ("linear", 30)])
def test_one_factor_solves_every_class_as_its_own_system_would(kernel, rank):
    X, y, weights = classes()
    model = RobustSVC(2, kernel=kernel, gamma=0.2, loss="least_squares", rank=rank)
    K = rbf_kernel(X, gamma=0.2) if kernel == "rbf" else X @ X.T
    found = model.fit(X, y, weights).decision_function(X)
    np.testing.assert_allclose(found, ridge(K, y, 2.0 * weights, K), atol=1e-5)
    iterated = RobustSVC(**model.get_params() | {"max_memory": "1GB", "tol": 1e-7}).fit(
        X, y, weights
    )
    assert model.n_iter_ == 1 < iterated.n_iter_
    assert model.objective_path_[-1] == pytest.approx(iterated.objective_path_[-1], rel=1e-4)


def test_a_search_on_many_classes_holds_out_each_fold():
    X, y, _ = classes(300, 25)
    model = RobustSVCCV(Cs=[3], gammas=[0.05], cv=KFold(3, shuffle=True, random_state=0)).fit(X, y)
    assert model.best_params_["loss"] == "least_squares"
    K = rbf_kernel(X, gamma=0.05)
    for train, test in model.cv.split(X):
        expected = ridge(K, y, 3.0 * np.isin(np.arange(300), train), K[test])
        # A class that happens to be rare in a fold is weighted up a little.
        np.testing.assert_allclose(model.oof_decision_[test], expected, atol=0.1)
