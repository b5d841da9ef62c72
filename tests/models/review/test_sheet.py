import numpy as np
import pandas as pd
import pytest

from robustkernel import MKLClassifierCV, RobustSVCCV, TableModel, load, save

pytestmark = pytest.mark.filterwarnings("ignore:.*skipped")
ROWS = 66


def quick(gamma=0.2, **parameters):
    return TableModel(classifier=RobustSVCCV(Cs=[10], gammas=[gamma], cv=3), **parameters)


@pytest.fixture(scope="module")
def fitted():
    """Each class is high in its own column. Rows 0 and 1 are mislabelled; the last 4 have none."""
    true = np.arange(ROWS) % 3
    values = 6 * np.eye(4)[true] + np.random.default_rng(0).normal(size=(ROWS, 4)) / 2
    values[-4:] = [[6, 0, 0, 0], [3, 3, 0, 0], [3, 3, 0, 0], [0, 0, 6, 0]]
    X = pd.DataFrame(values.round(2), columns=["a", "b", "c", "score"])
    y = pd.Series(true + 1, dtype="Int64")
    y[:2], y[-4:] = [2, 3], None
    return X, y, quick().fit(X, y)


def test_reasons_name_the_columns_of_the_two_classes(fitted):
    X, _, model = fitted
    sheet = model.audit().set_index("row").sort_index()
    assert sheet["suggested_label"].to_dict() == {0: 1, 1: 2}
    for row, names in enumerate(["ab", "bc"]):
        assert set(sheet["reasons"][row].split("; ")[:2]) == {f"{n} = {X[n][row]}" for n in names}
    np.testing.assert_array_equal(sheet[["a", "b", "c", "data_score"]], X[:2])
    np.testing.assert_allclose(
        sheet["suggestion_probability"], model.estimator_.suggestion_proba_[:2], atol=1e-6
    )


def test_a_doubtful_label_that_stands_shows_the_case_against_it(fitted, monkeypatch):
    X, _, model = fitted
    monkeypatch.setattr(model.estimator_, "suspects_", np.array([], int))
    monkeypatch.setattr(model.estimator_, "suggested_labels_", fitted[1].dropna().to_numpy(int))
    sheet = model.audit(3).set_index("row")
    assert sheet["suggested_label"][0] == 2
    start, _, reasons = sheet["reasons"][0].partition(": ")
    assert start == "looks like 1" and f"a = {X['a'][0]}" in reasons.split("; ")[:2]
    assert "looks like" not in sheet["reasons"].iloc[2]


def test_the_row_between_two_classes_is_to_be_labelled_first_and_its_copy_last(fitted):
    X, _, model = fitted
    sheet = model.audit(unlabelled=True)
    assert sheet["row"].tolist()[::3] == [ROWS - 3, ROWS - 2]
    assert sheet["suggested_label"].tolist() == model.predict(X.iloc[sheet["row"]]).tolist()
    assert len(model.audit(2, unlabelled=True)) == 2


def test_corrections_equal_mended_and_trusted_labels(fitted, tmp_path):
    X, y, model = fitted
    sheet, more = model.audit().sort_values("row"), model.audit(1, unlabelled=True)
    sheet["verdict"], more.loc[0, "verdict"] = ["keep", "drop"], 2
    before, mended = y.copy(), y.copy()
    mended[[1, ROWS - 3]] = [None, 2]
    checked = y.where(X.index == 0)
    ours = quick().fit(X, y, corrections=[sheet, more])
    theirs = quick().fit(X, mended, verdicts=checked, trusted=X.index == ROWS - 3)
    np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-6)
    assert y.equals(before) and ours.estimator_.label_quality_[0] == 1
    assert sorted(ours.audit(unlabelled=True)["row"]) == [ROWS - 4, ROWS - 2, ROWS - 1]
    save(ours, tmp_path / "model.rk")
    for each in (ours, load(tmp_path / "model.rk")):
        assert sorted(each.audit(ROWS)["row"]) == list(range(2, ROWS - 4))


def test_words_explain_a_text_even_if_the_model_memorised_its_label():
    random = np.random.default_rng(0)
    filler = random.choice([a + b + "ing" for a in "bcdfg" for b in "aeiou"], (60, 4))
    texts = [" ".join([*own, ["refunded!", "thankyou"][n % 2]]) for n, own in enumerate(filler)]
    y = np.arange(60) % 2
    y[0] = 1
    X = pd.DataFrame({"note": texts})
    model = TableModel(
        classifier=RobustSVCCV(Cs=[1e3], gammas=[1], losses=["hinge"], cv=3), text="note"
    )
    model.set_params(classifier__correct_flips=False).fit(X, y)
    assert model.predict(X[:1])[0] == 1
    assert model.audit().set_index("row")["reasons"][0].startswith("note: refunded")


@pytest.mark.parametrize("model", [RobustSVCCV(gammas=[1]), MKLClassifierCV("rbf", ps=[1])])
def test_trusted_is_a_mask(model):
    with pytest.raises(ValueError, match="True or False for each of the 20 rows"):
        model.fit(np.arange(20.0)[:, None], np.arange(20) // 10, trusted=[3, 4])
