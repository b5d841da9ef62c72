import numpy as np
import pandas as pd
import pytest

from robustkernel import RobustSVCCV, TableModel


@pytest.fixture(scope="module")
def frame():
    random = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "size": random.lognormal(0, 2, 90),
            "count": random.choice([1, 2, 3, 5, 8, -999], 90),
            "wet": random.random(90) < 0.5,
            "colour": random.choice(["red", "blue", None], 90),
            "zone": random.choice([7, 12], 90),
            "gappy": np.where(random.random(90) < 0.3, np.nan, random.normal(size=90)),
        }
    )


@pytest.fixture(scope="module")
def model(frame):
    template = RobustSVCCV(Cs=[1], gammas=[0.2], cv=2)
    y = (frame["size"] > 1) ^ (frame["colour"] == "red")
    return TableModel(classifier=template, categorical="zone", missing=-999).fit(frame, y)


@pytest.mark.filterwarnings("ignore:The model needs")
def test_a_row_alone_gets_the_answer_that_it_gets_among_others(frame, model):
    expected, records = model.predict_proba(frame), frame.to_dict("records")
    plain = [model.encoder_.transform_plain(row, [-999]) is not None for row in records]
    assert 20 < sum(plain) < 70
    for at, row in enumerate(records):
        for form in (row, [row], frame[at : at + 1]):
            np.testing.assert_allclose(model.predict_proba(form), expected[[at]], atol=1e-9)
    for form in (records, frame.to_dict("list")):
        np.testing.assert_allclose(model.predict_proba(form), expected, atol=1e-9)


ROW = {"size": 2.5, "count": 3, "wet": True, "colour": "red", "zone": 7, "gappy": 0.1}


@pytest.mark.parametrize(
    "change", [{"size": "2.5"}, {"colour": " Red"}, {"zone": 7.0}, {"note": "extra"}]
)
def test_a_dict_may_be_spelled_as_loosely_as_a_file(model, change):
    np.testing.assert_allclose(model.predict_proba(ROW | change), model.predict_proba(ROW))


def test_a_dict_gets_the_errors_and_warnings_of_a_frame(model):
    with pytest.raises(ValueError, match="lacks 1 of the model's 6 columns: 'size'"):
        model.predict({name: ROW[name] for name in list(ROW)[1:]})
    with pytest.raises(ValueError, match="infinite"):
        model.predict(ROW | {"size": np.inf})
    with pytest.warns(UserWarning, match="unseen categories"):
        model.predict(ROW | {"colour": "green"})
    with pytest.warns(UserWarning, match="'gappy'"):
        model.predict(ROW | {"gappy": 1e6})
