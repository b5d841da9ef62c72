"""Correction, probabilities and the audit, on data whose true posterior is known."""

import numpy as np
import pytest

from robustkernel import RobustSVCCV, datasets
from robustkernel._estimators.tuned_classifier import _probabilities

QUICK = {"Cs": [0.1, 1], "gammas": [0.05, 0.3]}


def gaussians(n_rows, **shape):
    return [datasets.make_gaussians(n, random_state=n, **shape) for n in (n_rows, 4000)]


@pytest.mark.parametrize("n_classes", [2, 3])
def test_one_sided_flips_are_measured_and_corrected(n_classes):
    train, test = gaussians(1500, n_classes=n_classes, separation=2.5)
    noisy = np.where((train.y == 0) & (np.arange(1500) % 5 < 2), 1, train.y)
    model = RobustSVCCV(**QUICK).fit(train.X, noisy)
    plain = RobustSVCCV(**QUICK, correct_flips=False).fit(train.X, noisy)
    rates = np.eye(n_classes)
    rates[0, :2] = 0.6, 0.4
    np.testing.assert_allclose(model.flip_rates_, rates, atol=0.08)
    assert model.score(test.X, test.y) > plain.score(test.X, test.y) + 0.02
    np.testing.assert_array_equal(model.label_quality_, plain.label_quality_)


@pytest.mark.parametrize("rate", [0.0, 0.25, {0: 0.3}])
def test_probabilities_are_those_of_the_true_label(rate):
    train, test = gaussians(1500, separation=2.5)
    model = RobustSVCCV(**QUICK).fit(train.X, datasets.flip_labels(train.y, rate)[0])
    assert np.abs(model.predict_proba(test.X) - test.posterior(test.X)).mean() < 0.06


@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_imbalance_is_not_taken_for_noise(class_weight):
    train, test = gaussians(1500, priors=[9, 1])
    model = RobustSVCCV(**QUICK, class_weight=class_weight).fit(train.X, train.y)
    assert model.flip_rates_.diagonal().min() > 0.95 and len(model.suspects_) < 15
    prior = datasets.make_gaussians(priors=None if class_weight else [9, 1])
    assert np.abs(model.predict_proba(test.X) - prior.posterior(test.X)).mean() < 0.04


@pytest.mark.parametrize("names", [["b", "c", "a"], [True, False], [7, -1], [2.0, 5.0, 3.0]])
def test_the_audit_finds_and_repairs_planted_flips(names):
    data = datasets.make_gaussians(300, n_classes=len(names), separation=6)
    true = np.array(names)[data.y]
    noisy, flipped = datasets.flip_labels(true, 0.15)
    model = RobustSVCCV(**QUICK).fit(data.X, noisy)
    assert len(np.setxor1d(model.suspects_, flipped)) <= 3
    assert np.sum(model.suggested_labels_ != true) <= 3
    assert model.suggested_labels_.dtype == true.dtype
    assert model.flip_rates_.diagonal().mean() == pytest.approx(0.85, abs=0.03)
    likeliest = model.classes_[model.predict_proba(data.X).argmax(axis=1)]
    np.testing.assert_array_equal(likeliest, model.predict(data.X))


@pytest.mark.parametrize("n_classes", [2, 3])
def test_clean_separable_data_has_no_suspects(n_classes):
    data = datasets.make_gaussians(200, n_classes=n_classes, separation=8)
    model = RobustSVCCV().fit(data.X, data.y)
    assert len(model.suspects_) == 0 and model.flip_rates_.diagonal().min() > 0.98
    assert np.median(model.predict_proba(data.X).max(axis=1)) > 0.97


@pytest.mark.parametrize("scoring", [None, "neg_log_loss"])
@pytest.mark.parametrize("size", [1, 3, 8])
def test_a_rare_class_is_kept(blobs, size, scoring):
    X, y = blobs(100 + size)
    X[100:], y[100:] = X[100:] / 4 - 5, 2
    model = RobustSVCCV(Cs=[3, 10], gammas=[0.05], scoring=scoring).fit(X, y)
    assert model.predict(X[100:]).tolist() == [2] * size
    assert model.suggested_labels_[100:].tolist() == [2] * size
    assert np.isfinite(model.label_quality_).all()


def test_a_class_that_lives_in_one_group_is_not_judged_by_models_that_never_saw_it(blobs):
    X, y = blobs(120, 3)
    model = RobustSVCCV(**QUICK).fit(X, y, groups=np.where(y == 2, -1, np.arange(120)))
    assert not np.any(y[model.suspects_] == 2) and model.score(X, y) > 0.8


def test_constant_features_give_the_majority_class():
    y = np.arange(60) % 4 == 0
    model = RobustSVCCV().fit(np.ones((60, 2)), y)
    assert model.predict_proba([[1, 1]])[0, 1] == pytest.approx(0.25, abs=0.15)
    assert not model.predict([[1, 1]])[0]


def test_the_smallest_lead_still_has_the_largest_probability():
    assert _probabilities(np.array([1e-300, 0.0, -1e-300]), 2.0).argmax(axis=1).tolist() == [
        1,
        0,
        0,
    ]
    assert _probabilities(np.array([[0, 1e-20, -900]]), 2.0).argmax() == 1


def test_tensors_give_tensor_probabilities(blobs, torch, device):
    X, y = blobs(noise=0.1)
    rows = torch.asarray(X, device=device)
    probabilities = RobustSVCCV(**QUICK).fit(rows, y).predict_proba(rows)
    expected = RobustSVCCV(**QUICK).fit(X, y).predict_proba(X)
    np.testing.assert_allclose(probabilities.cpu().numpy(), expected, atol=1e-3)


@pytest.mark.parametrize("classes", [2, 3])
def test_dask_rows_give_lazy_probabilities(blobs, classes):
    X, y = blobs(classes=classes)
    model = RobustSVCCV(**QUICK).fit(X, y)
    lazy = model.predict_proba(pytest.importorskip("dask.array").from_array(X, chunks=50))
    assert lazy.shape == (120, classes)
    np.testing.assert_allclose(lazy.compute(), model.predict_proba(X))


@pytest.mark.parametrize("by_rows", [False, True])
def test_a_class_without_weight_is_not_taken_for_noise(blobs, by_rows):
    X, y = blobs(150, 3)
    model = RobustSVCCV(**QUICK, class_weight="balanced" if by_rows else {0: 0})
    model.fit(X, y, sample_weight=(y > 0) if by_rows else None)
    assert model.flip_rates_.diagonal().min() > 0.9 and len(model.suspects_) < 5
    assert 0 not in model.predict(X)


def test_a_kernel_that_says_nothing_accuses_nobody():
    model = RobustSVCCV(kernel="precomputed").fit(np.eye(60) + 1, np.arange(60) % 2)
    assert len(model.suspects_) == 0


def test_discounting_doubtful_labels_helps_where_the_columns_could_fit_them():
    def score(seed, correct_flips):
        data = datasets.make_gaussians(2600, n_features=60, separation=4, random_state=seed)
        noisy = datasets.flip_labels(data.y[:600], 0.25, random_state=seed)[0]
        model = RobustSVCCV(Cs=[1], gammas=[0.01], correct_flips=correct_flips)
        return model.fit(data.X[:600], noisy).score(data.X[600:], data.y[600:])

    assert np.mean([score(seed, True) - score(seed, False) for seed in range(3)]) > 0.01


@pytest.mark.parametrize(("rank", "discounted"), [(5, False), (50, True)])
def test_only_a_flexible_model_is_fitted_twice(rank, discounted):
    data = datasets.make_gaussians(1500, separation=4)
    noisy = datasets.flip_labels(data.y, 0.2)[0]
    corrected, plain = (
        RobustSVCCV(**QUICK, rank=rank, correct_flips=correct).fit(data.X, noisy)
        for correct in (True, False)
    )
    moved = corrected.decision_function(data.X) - plain.decision_function(data.X)
    assert (np.ptp(moved) > 1e-9) == discounted
