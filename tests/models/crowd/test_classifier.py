import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import KFold

from robustkernel import CrowdClassifier, MKLClassifierCV, RobustSVCCV, TableModel, load, save
from robustkernel._models.crowd.votes import votes_from_matrix

NAMES = np.array(["no", "yes"], dtype=object)


def small(**settings):
    return RobustSVCCV(**{"Cs": [1], "gammas": [0.3], "cv": 3} | settings)


@pytest.fixture(scope="module")
def crowd():
    random = np.random.default_rng(0)
    truth = np.arange(150) % 2
    X = random.normal(size=(150, 2)) + 2 * truth[:, None]
    votes = pd.DataFrame(
        {
            name: NAMES[truth ^ (random.random(150) > accuracy)]
            for name, accuracy in {"good": 0.9, "fair": 0.75, "coin": 0.5, "brief": 1}.items()
        }
    ).assign(constant="yes", absent=None)
    votes = votes.mask(random.random(votes.shape) < 0.3)
    votes.loc[:, "brief"] = [*NAMES[truth[:2]], *[None] * 148]
    votes.iloc[140:] = None
    return pd.DataFrame(X, columns=["a", "b"]), votes, NAMES[truth]


@pytest.fixture(scope="module")
def model(crowd):
    return CrowdClassifier(TableModel(classifier=small())).fit(*crowd[:2])


def test_the_consensus_beats_the_votes_and_the_features_alone(crowd, model):
    X, votes, truth = crowd
    majority = NAMES[(votes.eq("yes").sum(axis=1) > votes.eq("no").sum(axis=1)) * 1]
    right = np.mean(model.consensus_ == truth)
    assert right >= model.score(X, truth) > 0.88 > 0.8 > np.mean(majority == truth)
    assert np.mean(model.consensus_[140:] == truth[140:]) >= 0.8
    assert (model.predict(X) == model.classes_[model.predict_proba(X).argmax(axis=1)]).all()
    assert sorted(model.relabel_order_) == list(range(150))


def test_odd_annotators_keep_their_place(crowd, model):
    _, votes, truth = crowd
    assert model.annotators_.tolist() == list(votes)
    actual = votes.eq(truth, axis=0).sum() / votes.count()
    np.testing.assert_allclose(
        model.annotator_accuracy_[[0, 1, 2, 4]], actual.iloc[[0, 1, 2, 4]], atol=0.06
    )
    widths = np.diff(model.annotator_accuracy_interval_).ravel()
    assert widths[3] > 0.5 > 0.3 > widths[0]
    assert model.annotator_confusion_[4, :, 1].min() > 0.95
    assert np.isnan(model.annotator_accuracy_[5])
    np.testing.assert_allclose(model.annotator_confusion_.sum(axis=2), 1)


def test_it_is_saved_whole(crowd, model, tmp_path):
    save(model, tmp_path / "crowd.rk")
    loaded = load(tmp_path / "crowd.rk")
    np.testing.assert_array_equal(loaded.predict_proba(crowd[0]), model.predict_proba(crowd[0]))
    for name in vars(model).keys() - {"classifier", "estimator_"} | {"consensus_"}:
        np.testing.assert_array_equal(getattr(loaded, name), getattr(model, name), strict=True)
    assert repr(clone(loaded)) == repr(model)


def test_a_rows_own_votes_do_not_reach_its_prior():
    """The kernel is narrow enough to repeat any label that it has seen."""
    X = np.repeat(np.arange(30.0), 2)[:, None] + np.tile([0, 0.01], 30)[:, None]
    votes = np.repeat((X >= 15) * 1, 3, axis=1)
    changed = votes.copy()
    changed[10] = 1
    template = small(gammas=[50], cv=KFold(3, shuffle=True, random_state=1))
    before, after = (
        CrowdClassifier(template).fit(X, each).estimator_.oof_decision_ for each in (votes, changed)
    )
    assert after[11] - before[11] > 0.5
    assert after[10] == pytest.approx(before[10], abs=0.02)


def test_probabilities_give_a_rare_class_its_true_share_and_follow_class_weight():
    random = np.random.default_rng(0)
    truth = (np.arange(300) % 8 == 0) * 1
    X = random.normal(size=(300, 2)) + 1.5 * truth[:, None]
    votes = truth[:, None] ^ (random.random((300, 3)) < 0.2)
    model = CrowdClassifier(small(class_weight={0: 1, 1: 4})).fit(X, votes)
    common, rare = model.predict_proba(X).T
    assert np.mean(rare / (rare + 4 * common)) == pytest.approx(0.125, abs=0.06)  # votes: 0.28


@pytest.mark.filterwarnings("ignore:Class 7 is never predicted")
def test_views_and_a_class_that_never_wins(crowd):
    X, votes, truth = crowd
    numbers = np.where(votes.isna(), np.nan, votes.eq("yes"))
    numbers[0, 2] = 7
    template = MKLClassifierCV(["rbf"], views={"a": ["a"], "b": ["b"]}, Cs=[1], ps=[2], cv=2)
    model = CrowdClassifier(template).fit(X, numbers)
    assert model.classes_.tolist() == [0, 1, 7]
    assert model.score(X, (truth == "yes") * 1) > 0.85


@pytest.mark.parametrize(
    ("votes", "classes"),
    [
        ([[3, None], [np.nan, 5]], [3, 5]),
        ([["a", np.nan], [None, "b"]], ["a", "b"]),
        (np.array([["a", np.nan], [np.nan, "b"]]), ["a", "b"]),
        (np.ma.masked_equal([[3, -1], [-1, 5]], -1), [3, 5]),
        (pd.DataFrame({"p": [False, None], "q": [None, True]}, dtype="boolean"), [False, True]),
        (pd.DataFrame({"p": ["a", None], "q": [None, "b"]}, dtype="category"), ["a", "b"]),
        (pa.table({"p": [3, None], "q": [None, 5]}), [3, 5]),
        ([["1", ""], ["", "2"]], ["1", "2"]),
    ],
)
@pytest.mark.filterwarnings("ignore:.*only one row")
def test_every_way_to_write_no_vote(votes, classes):
    found = votes_from_matrix(votes, np.zeros((2, 1)))
    assert repr(found.classes.tolist()) == repr(classes)
    assert [each.tolist() for each in (found.rows, found.annotators, found.codes)] == [[0, 1]] * 3


@pytest.mark.parametrize(
    ("votes", "message"),
    [
        ([0, 1], "rows by annotators"),
        ([[0, 1]], "X has 2 rows"),
        ([[0, "a"], [1, "b"]], "all text or all numbers"),
        ([[0.5], [1]], "not a measurement"),
        ([[1], [1]], "only one class"),
        ([[None], [None]], "no vote"),
        ([["Cat"], ["cat"]], "only in case"),
        (pd.DataFrame({"x": [0, 1]}), "X holds the votes"),
        (pa.table({"x": [0, 1]}), "X holds the votes"),
        (pd.DataFrame({"p": [0, 1]}, index=[1, 0]), "another order"),
    ],
)
def test_bad_votes_are_named(votes, message):
    with pytest.raises(ValueError, match=message):
        CrowdClassifier().fit(pd.DataFrame({"x": [1.0, 2.0]}), votes)


def test_minus_one_is_a_class_with_a_warning():
    with pytest.warns(UserWarning, match="Took -1 for a class, in 2 of 4 votes.*write NaN"):
        votes_from_matrix([[0, -1], [-1, 1]], np.zeros((2, 1)))


def test_it_must_be_fitted_first():
    with pytest.raises(NotFittedError):
        CrowdClassifier().predict([[0]])
