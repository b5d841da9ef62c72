import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import metrics
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold, ShuffleSplit, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from robustkernel import (
    CrowdClassifier,
    MKLClassifier,
    RobustSVC,
    RobustSVCCV,
    TableModel,
    evaluate,
    load,
    report,
    save,
)
from robustkernel.evaluation import _peers


def quick():
    return RobustSVCCV(Cs=[1], gammas=[0.1], cv=2)


@pytest.fixture
def frame(blobs):
    X, y = blobs(80, noise=0.05)
    table = pd.DataFrame(X).add_prefix("x").assign(colour=["red", "blue", "red", "grey"] * 20)
    return table, pd.Series(np.array(["<no>", "yes"])[y], name="kind")


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, pd.DataFrame])
@pytest.mark.parametrize("model", [quick(), LogisticRegression()])
def test_the_scores_are_scikit_learns_of_its_own_predictions(blobs, model, form):
    X, y = blobs(90, noise=0.1)
    found = evaluate(model, form(X), y, cv=KFold(3), peers=False)
    stated = cross_val_predict(model, X, y, cv=KFold(3), method="predict_proba")
    np.testing.assert_allclose(
        found.predictions[["probability_0", "probability_1"]], stated, atol=1e-6
    )
    assert found.predictions["fold"].tolist() == [1] * 30 + [2] * 30 + [3] * 30
    estimate, low, high = found.scores.to_numpy().T
    assert (low <= estimate).all() and (estimate <= high).all() and found.peers.empty
    assert found.scores["estimate"]["roc_auc"] == pytest.approx(
        metrics.roc_auc_score(y, stated[:, 1])
    )
    assert not hasattr(model, "classes_") and len(found.models) == 3


@pytest.mark.parametrize("stacked", [False, True])
def test_kernels_are_cut_both_ways(blobs, stacked):
    X, y = blobs(60)
    K, kept = (X @ X.T)[..., None] if stacked else X @ X.T, np.arange(60) > 0
    model = MKLClassifier("precomputed") if stacked else RobustSVC(kernel="precomputed")
    with pytest.warns(UserWarning, match="skipped 1 row without a label"):
        found = evaluate(model, K, np.where(kept, y, None), cv=KFold(2))
    expected = cross_val_predict(model, K[kept][:, kept], y[kept], cv=KFold(2))
    assert found.predictions["prediction"].tolist() == expected.tolist()
    assert found.predictions["row"].tolist() == list(range(1, 60))
    assert list(found.scores.index) == ["accuracy"] and list(found.peers.index) == ["Tuned SVC"]


def test_a_table_model_and_a_pipeline_meet_the_same_peers(frame):
    encode = make_column_transformer((OneHotEncoder(), ["colour"]), remainder="passthrough")
    theirs = make_pipeline(encode, LogisticRegression())
    theirs.cv = 2
    first, second = (
        evaluate(each, *frame, cv=2) for each in (TableModel(classifier=quick()), theirs)
    )
    assert len(first.peers) == 3 and first.peers["accuracy"].min() > 0.7
    pd.testing.assert_series_equal(first.peers["log_loss"], second.peers["log_loss"])
    for found in first, second:
        assert "Tuned SVC" in found._repr_html_() and "nested 2-fold" in repr(found)
        page = report(found)
        assert "Accuracy for “kind”</h1>" in page and "&lt;no&gt;" in page and "<no>" not in page


def test_subjects_stay_in_one_fold_and_random_labels_are_not_learned():
    random = np.random.default_rng(0)
    X = pd.DataFrame(
        random.normal(size=(40, 3)).repeat(4, axis=0) + random.normal(0, 0.01, (160, 3))
    )
    y, patient = random.integers(2, size=40).repeat(4), [f"P{n // 4:03d}" for n in range(160)]
    sharp = quick().set_params(gammas=[3])
    assert evaluate(sharp, X, y, cv=3, peers=False).scores["low"]["accuracy"] > 0.8
    for model, rows, groups in (
        (sharp, X, patient),
        (TableModel(classifier=sharp, id="patient"), X.assign(patient=patient), None),
    ):
        with pytest.warns(UserWarning, match="no better than chance"):
            found = evaluate(model, rows, y, groups=groups, cv=3, peers=False)
        assert found.predictions.groupby(patient)["fold"].nunique().max() == 1


def test_noise_reaches_only_the_training_labels(frame):
    found = evaluate(TableModel(classifier=quick()), *frame, cv=2, noise=0.2, peers=False)
    assert found.predictions["given_label"].tolist() == frame[1].tolist()
    for sheet in (model.audit(top=80) for model in found.models):
        assert np.mean(sheet["given_label"] != frame[1].to_numpy()[sheet["row"]]) == pytest.approx(
            0.2
        )


def test_a_fitted_model_is_tested_as_it_is(frame, blobs):
    X, y = frame
    model = TableModel(classifier=quick()).fit(X[:50], y[:50])
    found = evaluate(model, X[50:], y[50:], cv="prefit")
    assert found.scores["estimate"]["accuracy"] == model.score(X[50:], y[50:])
    assert "fold" not in found.predictions and "Column importances" in report(found)
    for fitted, rows in (model, (X, y)), (RobustSVC().fit(*blobs()), blobs()):
        with pytest.warns(UserWarning, match="fitted on are among these"):
            assert "overstates" in evaluate(fitted, *rows, cv="prefit").method
    with pytest.raises(ValueError, match="No label of y is one of the model's classes"):
        evaluate(fitted, rows[0], rows[1].astype(str), cv="prefit")


def test_votes_are_scored_against_their_majority(blobs):
    X, y = blobs(60)
    votes = np.c_[y, y, y ^ (np.arange(60) % 7 == 0)]
    found = evaluate(CrowdClassifier(quick()), X, votes, cv=2, peers=False)
    assert found.predictions["given_label"].tolist() == y.tolist() and found.beats_chance


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"cv": ShuffleSplit(2)}, "exactly once"),
        ({"cv": [(np.arange(120), np.arange(120))]}, "trains on the rows"),
        ({"cv": "loo"}, "prefit"),
        ({"cv": 1}, "at least 2"),
        ({"cv": "prefit"}, "not fitted"),
        ({"cv": "prefit", "noise": 0.1}, "makes none"),
        ({"noise": 20}, "0.2 for 20%"),
        ({"groups": [1, 2]}, "inconsistent"),
    ],
)
def test_mistakes(blobs, settings, message):
    with pytest.raises(ValueError, match=message):
        evaluate(RobustSVC(), *blobs(), **settings)


def test_boosting_takes_the_best_columns_of_wide_sparse_rows():
    y, X = np.arange(40) % 2, np.random.default_rng(0).random((40, _peers.BOOSTING_COLUMNS + 2))
    X[:, 0], X[:, 1], X[:, -1] = 0, 1 + (np.arange(40) // 2) % 2, 1 + y + X[:, -1] / 9
    train, test = _peers._narrow(sparse.csr_array(X), y, sparse.csr_array(X[:2]), 1, False)
    np.testing.assert_array_equal(train, X[:, 2:])
    np.testing.assert_array_equal(test, X[:2, 2:])


def test_every_kind_of_model_has_a_report(frame, blobs, tmp_path):
    X, y = blobs(80, noise=0.1)
    views = MKLClassifier(views={"left": [0, 1], "right": [2, 3]})
    assert "View weights" in report(views.fit(X, y))
    assert "Suspect labels" in report(quick().fit(X, y))
    assert "Annotators" in report(CrowdClassifier(quick()).fit(X, np.c_[y, y]))
    save(TableModel(classifier=quick()).fit(*frame), tmp_path / "model.rk")
    page = report(load(tmp_path / "model.rk"), tmp_path / "page.html")
    assert "A model of “kind”" in page == (tmp_path / "page.html").read_text("utf-8")
    with pytest.raises(TypeError, match="what evaluate returns"):
        report(LogisticRegression().fit(X, y))


def test_a_report_replaces_no_verdicts(frame, tmp_path):
    model = TableModel(classifier=quick()).fit(*frame)
    model.audit(top=3).assign(verdict="keep").to_csv(tmp_path / "sheet.csv", index=False)
    with pytest.raises(ValueError, match="3 verdicts"):
        report(model, tmp_path / "sheet.csv")
