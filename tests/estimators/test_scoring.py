"""Scorers and splitters get what `GridSearchCV` would give them."""

import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.metrics import make_scorer
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from robustkernel import MKLClassifierCV, RobustSVCCV

FOLDS = KFold(3, shuffle=True, random_state=0)
HINGE = {"Cs": [1], "gammas": [0.1], "losses": ["hinge"], "tol": 1e-7, "cv": FOLDS}


@pytest.fixture
def table(blobs):
    X, y = blobs(90, noise=0.1)
    X = pd.DataFrame(X, columns=list("abcd"), index=np.arange(90)[::-1] + 100)
    return X, pd.Series(np.array(["no", "yes"])[y], X.index)


@pytest.mark.parametrize("estimator", [RobustSVCCV, MKLClassifierCV])
def test_they_get_the_users_frame_and_labels(table, estimator):
    X, y = table

    class ByName(KFold):
        def split(self, frame, labels, groups=None):
            assert frame is X and labels is y
            return super().split(frame)

    def lookup(model, frame, labels):
        assert labels.equals(y.loc[frame.index])
        return frame["b"][labels == "yes"].sum()

    results = estimator(Cs=[1], cv=ByName(3), scoring=lookup).fit(X, y).cv_results_
    np.testing.assert_allclose(results["mean_test_score"], X["b"][y == "yes"].sum() / 3)


def saved_cost(y, predicted, cost=1, sample_weight=None):
    return np.average((y == predicted) * cost, weights=sample_weight)


@pytest.mark.parametrize("weighted", [True, False, "other"])
def test_a_scorers_metadata_requests_are_honoured(table, weighted):
    random = np.random.default_rng(0)
    metadata = {name: random.uniform(0.2, 3, 90) for name in ("sample_weight", "cost")}
    if weighted == "other":
        metadata["other"] = random.random(90)
    with config_context(enable_metadata_routing=True):
        scorer = make_scorer(saved_cost).set_score_request(cost=True, sample_weight=weighted)
        svc = SVC(gamma=0.1, tol=1e-7).set_fit_request(sample_weight=True)
        theirs = GridSearchCV(svc, {"C": [1]}, scoring=scorer, cv=FOLDS).fit(*table, **metadata)
        ours = RobustSVCCV(**HINGE, scoring=scorer).set_fit_request(sample_weight=True)
        make_pipeline(ours).fit(*table, **metadata)
    assert ours.cv_results_["mean_test_score"] == pytest.approx(theirs.best_score_)


def test_metadata_that_nobody_asked_for_is_refused(table):
    with pytest.raises(TypeError, match="unexpected argument, 'weights'"):
        RobustSVCCV(**HINGE).fit(*table, weights=np.ones(90))


def test_a_scorer_judges_the_boundary_that_the_class_weights_give(table):
    recall = make_scorer(lambda y, predicted: np.mean(predicted[y == "yes"] == "yes"))
    plain, weighted = (
        RobustSVCCV(**HINGE, scoring=recall, class_weight=each).fit(*table).cv_results_
        for each in (None, {"yes": 1000})
    )
    assert plain["mean_test_score"] < 0.95 and weighted["mean_test_score"] == 1
