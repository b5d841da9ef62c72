"""A model reads new rows as it read its training rows, and says when they are unlike them."""

import numpy as np
import pandas as pd
import pytest

from robustkernel import RobustSVCCV, TableModel, load, save
from robustkernel._tables.messages import InputWarning

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def quick():
    return TableModel(classifier=RobustSVCCV(Cs=[1], gammas=[0.2], cv=2))


def draw(seed):
    random = np.random.default_rng(seed)
    columns = {
        "centred": random.normal(size=200),
        "weight": random.normal(70, 12, 200),
        "price": random.lognormal(3, 1, 200),
        "site": random.choice(["north", "south"], 200),
        "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(900, size=200), "D"),
    }
    return pd.DataFrame(columns)


@pytest.fixture(scope="module")
def model():
    return quick().fit(draw(0), draw(0)["centred"].to_numpy() > 0)


def test_rows_like_the_training_rows_raise_no_doubts(model):
    for seed in range(1, 30):
        rows = draw(seed)
        model.predict(rows[: 7 * seed])
        model.predict(rows[rows["weight"] > 80])


@pytest.mark.parametrize(
    ("name", "factor"),
    [("centred", 30), ("centred", 1 / 30), ("weight", 2.2), ("weight", 0.1), ("price", 1e-3)],
)
def test_a_column_in_other_units_is_named(model, name, factor):
    rows = draw(1)
    with pytest.warns(InputWarning, match=f"'{name}'.* units"):
        model.predict(rows.assign(**{name: rows[name] * factor}))


@pytest.mark.parametrize("name", ["weight", "site", "day"])
def test_an_empty_column_is_named(model, name):
    with pytest.warns(InputWarning, match=f"needs '{name}', but no row"):
        model.predict(draw(1).assign(**{name: None}))


@pytest.mark.parametrize("zone", ["UTC", "Europe/Berlin", "Asia/Kolkata"])
@pytest.mark.parametrize("as_text", [False, True])
def test_the_same_instants_in_any_zone(zone, as_text, tmp_path):
    minutes = np.random.default_rng(0).integers(0, 60 * 24 * 365, 150)
    when = pd.Series(pd.Timestamp("2024-01-01", tz=zone) + pd.to_timedelta(minutes, "min"))
    X, y = pd.DataFrame({"when": when}), when.dt.hour.between(6, 17)
    save(quick().fit(X.astype(str) if as_text else X, y), tmp_path / "model.rk")
    model, expected = load(tmp_path / "model.rk"), quick().fit(X, y).decision_function(X)
    moved = when.dt.tz_convert("America/New_York")
    universal = when.dt.tz_convert("UTC").dt.strftime("%Y-%m-%dT%H:%MZ")
    for same in (moved, moved.astype(str), universal, when.dt.tz_localize(None)):
        np.testing.assert_allclose(
            model.decision_function(same.to_frame("when")), expected, atol=1e-5
        )
