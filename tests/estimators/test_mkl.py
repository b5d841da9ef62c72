import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import laplacian_kernel, linear_kernel, rbf_kernel
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import parametrize_with_checks

from robustkernel import Kernel, MKLClassifier, RobustSVC, criteria, load, save

VIEWS = {"signal": "signal_*", "junk": "junk_*"}
CRITERIA = [getattr(criteria, name).name for name in criteria.__all__]


def table(n=80, n_classes=2, seed=0):
    """Return unscaled columns, three that carry the labels and three that do not."""
    random = np.random.default_rng(seed)
    y = np.arange(n) % n_classes
    values = random.normal(size=(n, 6)) + 2.2 * np.eye(6)[y]
    columns = [f"{view}_{j}" for view in VIEWS for j in range(3)]
    return pd.DataFrame(values * 10.0 ** np.arange(-2, 4) + 50, columns=columns), y


def stacks(n=60, n_classes=2):
    """Return a training stack, its labels, and a stack for 20 more rows."""
    X, y = table(n + 20, n_classes)
    Z = ((X - X.mean()) / X.std()).to_numpy()
    kernels = [linear_kernel(Z[:, :3]), rbf_kernel(Z[:, :3]), laplacian_kernel(Z[:, 3:])]
    stack = np.stack(kernels, axis=-1)
    return stack[:n, :n].copy(), y[:n], stack[n:, :n].copy()


@parametrize_with_checks([MKLClassifier()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_default_bank_finds_the_informative_view_in_unscaled_columns():
    model = MKLClassifier(views=VIEWS).fit(*table(150))
    assert model.score(*table(400, seed=1)) > 0.9
    assert model.view_weights_["signal"] > 0.7
    assert sum(model.view_weights_.values()) == pytest.approx(1)
    assert model.kernel_names_[:3] == ["signal:linear", "signal:rbf(width=0.5)", "signal:rbf"]
    assert 0 <= model.gap_ <= 1e-3


@pytest.mark.parametrize("p", [1, 2, np.inf])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_squared_hinge_svc_on_the_combined_kernel_reproduces_the_model(p, n_classes):
    (X, y), (new, _) = table(60, n_classes), table(20, seed=1)
    weights, class_weight = np.linspace(0, 1, 60), {0: 3.0}
    model = MKLClassifier(views=VIEWS, p=p, class_weight=class_weight).fit(X, y, weights)
    svc = RobustSVC(
        model.C_, kernel="precomputed", loss="squared_hinge", class_weight=class_weight, tol=1e-9
    ).fit(model.combined_kernel(X), y, weights)
    expected = svc.decision_function(model.combined_kernel(new, X))
    np.testing.assert_allclose(model.decision_function(new), expected, atol=1e-3)


@pytest.mark.parametrize("name", CRITERIA)
def test_libsvm_with_C_reproduces_every_criterion(name):
    train, y, test = stacks()
    model = MKLClassifier("precomputed", criterion=name, p=1.5).fit(train, y)
    K, C = model.combined_kernel(train), model.C_
    if criteria._base.resolve(name).loss == "squared_hinge":
        K, C = K + np.eye(len(K)) / (2 * C), 1e9
    svc = SVC(C=C, kernel="precomputed", tol=1e-7).fit(K, y)
    expected = svc.decision_function(model.combined_kernel(test))
    np.testing.assert_allclose(model.decision_function(test), expected, atol=1e-4)


@pytest.mark.parametrize("shared", [True, False])
def test_loss_is_fitted_on_the_learned_kernel(shared):
    train, y, test = stacks(n_classes=3)
    model = MKLClassifier("precomputed", loss="rch", shared=shared, tol=1e-6).fit(train, y)
    K, new = np.atleast_3d(model.combined_kernel(train)), np.atleast_3d(model.combined_kernel(test))
    for k, C in enumerate(np.atleast_1d(model.C_)):
        svc = RobustSVC(C, kernel="precomputed", tol=1e-6).fit(K[:, :, k], y == k)
        expected = svc.decision_function(new[:, :, k])
        np.testing.assert_allclose(model.decision_function(test)[:, k], expected, atol=1e-2)


def test_loss_works_on_views():
    model = MKLClassifier(views=VIEWS, loss="rch").fit(*table(150))
    assert model.score(*table(400, seed=1)) > 0.88


def test_unshared_weights_are_those_of_each_class_against_the_rest():
    X, y = table(60, 3)
    model = MKLClassifier(views=VIEWS, shared=False).fit(X, y)
    assert model.combined_kernel(X).shape == (60, 60, 3)
    for k in range(3):
        alone = MKLClassifier(views=VIEWS).fit(X, y == k)
        np.testing.assert_allclose(model.kernel_weights_[k], alone.kernel_weights_)
        np.testing.assert_allclose(model.decision_function(X)[:, k], alone.decision_function(X))
        assert model.view_weights_["junk"][k] == pytest.approx(alone.view_weights_["junk"])


@pytest.mark.parametrize("shared", [True, False])
def test_class_of_weight_zero_is_never_predicted(shared):
    X, y = table(60, 3)
    model = MKLClassifier(shared=shared, class_weight={2: 0}).fit(X, y)
    assert set(model.predict(X)) == {0, 1}


def test_a_prediction_does_not_depend_on_the_other_rows():
    model = MKLClassifier(["cosine", "rbf", "laplacian"], views=VIEWS, p=2).fit(*table())
    new, _ = table(5, seed=1)
    alone = [model.decision_function(new[i : i + 1])[0] for i in range(5)]
    np.testing.assert_allclose(model.decision_function(new), alone, atol=1e-12)


def test_prediction_skips_kernels_of_weight_zero():
    calls = []

    def junk(A, B):
        calls.append(len(A))
        return rbf_kernel(A, B, gamma=1e-3)

    X, y = table()
    model = MKLClassifier({"signal": ["linear"], "junk": [junk]}, views=VIEWS, criterion="margin")
    assert model.fit(X, y).kernel_weights_.tolist() == [1, 0]
    calls.clear()
    model.predict(X)
    assert not calls


def test_sparse_rows_give_the_dense_model():
    X = sparse.random(60, 12, density=0.4, random_state=0, format="csr")
    y = X[:, :3].toarray().sum(axis=1) > 0.5
    views = {"a": slice(0, 6), "b": slice(6, None)}
    dense, thin = (MKLClassifier(views=views, tol=1e-8).fit(rows, y) for rows in (X.toarray(), X))
    for model in (dense, thin):
        for rows in (X, X.toarray()):
            np.testing.assert_allclose(
                model.decision_function(rows), dense.decision_function(X), atol=1e-5
            )


def test_splitters_slice_a_stack_with_kernels_on_the_last_axis():
    train, y, _ = stacks()
    model, folds = MKLClassifier("precomputed"), KFold(3)
    by_hand = [
        model.fit(train[fit][:, fit], y[fit]).score(train[held][:, fit], y[held])
        for fit, held in folds.split(y)
    ]
    np.testing.assert_array_equal(cross_val_score(model, train, y, cv=folds), by_hand)
    search = GridSearchCV(model, {"p": [1, 2]}, cv=folds, error_score="raise").fit(train, y)
    assert search.cv_results_["mean_test_score"][0] == pytest.approx(np.mean(by_hand))


def test_grid_search_reaches_a_criterion_on_views():
    model = MKLClassifier(views=VIEWS, criterion=criteria.Ball())
    search = GridSearchCV(model, {"criterion__cap": [None, 0.1]}, cv=2, error_score="raise")
    assert search.fit(*table()).best_score_ > 0.8
    assert model.criterion.cap is None


def test_float32_memory_map_is_read_in_place(tmp_path, peak_bytes):
    X, y = table(200)
    Z = ((X - X.mean()) / X.std()).to_numpy()
    stack = np.stack([rbf_kernel(Z, gamma=g) for g in np.geomspace(0.01, 1, 80)], axis=-1)
    np.save(tmp_path / "stack.npy", stack.astype(np.float32))
    mapped = np.load(tmp_path / "stack.npy", mmap_mode="r")
    model, peak = peak_bytes(lambda: MKLClassifier("precomputed").fit(mapped, y))
    assert peak < mapped.nbytes / 2
    expected = MKLClassifier("precomputed").fit(stack, y).decision_function(stack)
    np.testing.assert_allclose(model.decision_function(mapped), expected, atol=1e-3)


def test_exact_fit_beyond_max_memory_is_refused_before_allocating(peak_bytes):
    X, y = table(3000)

    def refuse():
        with pytest.raises(MemoryError, match="rank"):
            MKLClassifier(rank=None, max_memory="100MB").fit(X, y)

    assert peak_bytes(refuse)[1] < 10e6


@pytest.mark.parametrize("limit", [{"max_iter": 1}, {"max_time": 0}])
def test_a_limit_warns_and_leaves_a_usable_model(limit):
    X, y = table()
    with pytest.warns(ConvergenceWarning, match=next(iter(limit))):
        model = MKLClassifier(views=VIEWS, **limit).fit(X, y)
    assert model.n_iter_ == 1
    assert model.gap_ > 1e-3
    assert model.score(X, y) > 0.8


def test_only_verbose_prints(capsys):
    MKLClassifier().fit(*table())
    assert capsys.readouterr() == ("", "")
    MKLClassifier(verbose=True).fit(*table())
    assert "100%" in capsys.readouterr().err


def test_saved_models_predict_the_same(tmp_path):
    X, y = table(60, 3)
    on_views = MKLClassifier(
        ["linear", Kernel("rbf", width=2)],
        views={"a": slice(0, 3), "b": "junk_*"},
        criterion=criteria.Ball(cap=0.1),
        shared=False,
    ).fit(X, y)
    train, labels, test = stacks()
    for model, rows in ((on_views, X), (MKLClassifier("precomputed").fit(train, labels), test)):
        save(model, tmp_path / "model.rk")
        for copy in (load(tmp_path / "model.rk"), pickle.loads(pickle.dumps(model))):
            np.testing.assert_array_equal(
                copy.decision_function(rows), model.decision_function(rows)
            )
            np.testing.assert_array_equal(copy.combined_kernel(rows), model.combined_kernel(rows))


@pytest.mark.parametrize("name", CRITERIA)
def test_constant_view_gets_weight_zero_and_a_warning(name):
    X, y = table(40)
    with pytest.warns(UserWarning, match="constant.*view 'flat'"):
        model = MKLClassifier(views={**VIEWS, "flat": "one"}, criterion=name, p=2)
        model.fit(X.assign(one=0.1), y)
    assert model.view_weights_["flat"] == 0
    without = MKLClassifier(views=VIEWS, criterion=name, p=2).fit(X, y)
    np.testing.assert_allclose(model.kernel_weights_[:-4], without.kernel_weights_, atol=1e-9)


@pytest.mark.parametrize("value", [0.0, 0.3])
def test_constant_precomputed_kernel_is_named(value):
    train, y, _ = stacks()
    train[:, :, 1] = value
    with pytest.warns(UserWarning, match="kernel 'b'"):
        model = MKLClassifier("precomputed", kernel_names=list("abc")).fit(train, y)
    assert model.view_weights_["b"] == 0


@pytest.mark.parametrize("name", CRITERIA)
def test_duplicates_separable_data_and_pure_noise_end_well(name):
    train, y, _ = stacks(40)
    noise = np.random.default_rng(0).permutation(y)
    separable = np.dstack([train, np.equal.outer(y, y)])
    for stack, labels, least in (
        (train[:, :, [0, 0, 1, 1]], y, 0.85),
        (separable, y, 1),
        (train, noise, 0.5),
    ):
        model = MKLClassifier("precomputed", criterion=name).fit(stack, labels)
        assert model.kernel_weights_.min() >= 0
        assert model.kernel_weights_.sum() == pytest.approx(1)
        assert 0 < model.C_ < np.inf
        assert model.score(stack, labels) >= least


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"criterion": "radius"}, "criterion must be one of alignment"),
        ({"p": 0.5}, "p must be at least 1"),
        ({"p": np.nan}, "p must be at least 1"),
        ({"C": 0}, "C must be positive"),
        ({"loss": "huber"}, "huber"),
        ({"criterion": criteria.Ball(cap=0.001)}, "cap=0.001 is below 1/n"),
        ({"criterion": criteria.Ball(slack="cubic")}, "slack must be"),
        ({"criterion": criteria.Easy(2)}, "lam must be"),
        ({"views": {"gone": "gene_*"}}, "view 'gone' matches no column"),
        ({"kernels": [Kernel("rbf", gamma=0)]}, "Every kernel is constant"),
        ({"kernels": "precomputed", "views": VIEWS}, "kernel_names instead"),
        ({"kernels": "precomputed"}, "square matrices"),
    ],
)
def test_bad_parameters_are_named(parameters, message):
    with pytest.raises(ValueError, match=message):
        MKLClassifier(**parameters).fit(*table())


def test_stack_passed_as_features_is_recognised():
    train, y, _ = stacks()
    with pytest.raises(ValueError, match='kernels="precomputed"'):
        MKLClassifier().fit(train, y)


def test_bad_test_stacks_are_explained():
    train, y, test = stacks()
    model = MKLClassifier("precomputed", kernel_names=list("abc")).fit(train, y)
    for wrong in (test[:, :20], test[:, :, :2]):
        with pytest.raises(ValueError, match=r"\(n_rows, 60, 3\)"):
            model.predict(wrong)
    with pytest.raises(ValueError, match="first axis"):
        model.predict(np.moveaxis(test, -1, 0))
    test[3, 4, 2] = np.nan
    with pytest.raises(ValueError, match="kernel 'c' contains NaN"):
        model.predict(test)


@pytest.mark.parametrize(("value", "fault"), [(np.nan, "NaN"), (np.inf, "inf"), ("n/a", "text")])
def test_a_bad_column_names_its_view_unless_it_is_in_none(value, fault):
    X, y = table()
    model, bad = MKLClassifier(views=VIEWS).fit(X, y), X.astype({"junk_1": object})
    bad.loc[7, "junk_1"] = value
    for call in (model.predict, lambda rows: model.fit(rows, y)):
        with pytest.raises(ValueError, match=f"'junk_1' of view 'junk'.*{fault}.*row 7"):
            call(bad)
    model.set_params(views={"signal": "signal_*"})
    expected = model.fit(X, y).decision_function(X)
    np.testing.assert_allclose(model.fit(bad, y).decision_function(bad), expected)
    assert isinstance(bad.loc[0, "junk_1"], float) and bad.loc[0, "junk_1"] != 0
