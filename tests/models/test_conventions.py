"""What pandas and scikit-learn lead a user to expect."""

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import KFold, cross_val_predict, cross_val_score

from robustkernel import (
    CrowdClassifier,
    MKLClassifier,
    RobustSVC,
    RobustSVCCV,
    TableModel,
    load,
    save,
)
from robustkernel._tables.messages import InputWarning

X = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 2)), columns=["a", "b"])
Y = (X["a"] > 0).rename("label")
TUNED = RobustSVCCV(Cs=[10], gammas=[0.2], cv=2)


@pytest.mark.parametrize(
    "model", [RobustSVC(), MKLClassifier("rbf"), TUNED, TableModel(classifier=TUNED)]
)
def test_an_index_in_another_order_is_refused(model):
    with pytest.raises(ValueError, match=r"y has the index of X in another order"):
        model.fit(X, Y[::-1])
    with pytest.raises(ValueError, match=r"sample_weight.loc\[X.index\]"):
        model.fit(X, Y, pd.Series(1.0, X.index[::-1]))
    model.fit(X, Y.set_axis(X.index + 100))
    with pytest.raises(ValueError, match="another order"):
        model.score(X, Y[::-1])


def test_a_column_with_the_name_of_y():
    model, words = TableModel(classifier=TUNED), Y.map({True: "yes", False: "no"})
    for source in (words, Y ^ (X.index < 5)):
        with pytest.warns(InputWarning, match="Left out 'label': y has its name"):
            assert model.fit(X.assign(label=source), Y).encoder_.names == ("a", "b")
    with pytest.raises(ValueError, match=r"drop='a'. If it is a feature, rename y"):
        model.fit(X, Y.rename("a"))
    assert model.set_params(drop="b").fit(X, Y.rename("b")).encoder_.names == ("a",)


@pytest.mark.parametrize("model", [RobustSVC(C=10), TableModel(classifier=TUNED)])
@pytest.mark.parametrize("cut", [pd.cut, pd.qcut])
def test_labels_that_were_cut_come_back_as_intervals(model, cut, tmp_path):
    y = cut(10 * X["a"], 3).rename("band")
    save(model.fit(X, y), tmp_path / "model.rk")
    loaded = load(tmp_path / "model.rk")
    assert loaded.classes_.tolist() == y.cat.categories.tolist()
    assert loaded.score(X, y) == np.mean(model.predict(X) == y) > 0.8
    assert cross_val_score(model, X, y, cv=KFold(2)).min() > 0.6


def test_intervals_in_a_review():
    y, model = pd.qcut(X["a"], 2).rename("band"), TableModel(classifier=TUNED)
    sheet = model.fit(X, y).audit(2)
    sheet["verdict"] = sheet["given_label"]
    assert len(model.fit(X, y, corrections=sheet).audit(60)) == 58


def test_cross_val_predict_on_votes_is_right_or_refused():
    votes, model = np.column_stack([Y, Y, Y ^ (X.index < 9)]) + 1.0, CrowdClassifier(TUNED)
    assert np.mean(cross_val_predict(model, X, votes, cv=2) == Y + 1) > 0.8
    for method in ("predict_proba", "decision_function"):
        with pytest.raises(ValueError, match="loop over the folds"):
            cross_val_predict(model, X, votes, cv=2, method=method)
