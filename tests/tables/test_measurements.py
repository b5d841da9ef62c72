"""Numbers with units, limits and clocks, and the codes that only look like them."""

import numpy as np
import pandas as pd
import pytest

from robustkernel import RobustSVCCV, TableModel, load, save
from robustkernel._models.training import Roles, prepare
from robustkernel._tables.frames import from_frame
from robustkernel._tables.messages import InputError, InputWarning
from robustkernel._tables.survey import survey

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
AMOUNTS = np.random.default_rng(0).integers(100, 3000, 60)
SMALL = np.arange(60) % 30 + 1


def column(cells):
    return from_frame(pd.DataFrame({"x": cells})).columns["x"]


def kind(cells, name="x", **others):
    frame = pd.DataFrame({name: cells, "z": np.linspace(0, 1, len(cells)), **others})
    found = survey(from_frame(frame), list(frame), ())
    return next(k for k in ("numeric", "categorical", "dates", "ids") if name in getattr(found, k))


def quick(**parameters):
    return TableModel(classifier=RobustSVCCV(Cs=[1], gammas=[0.5], cv=2), **parameters)


@pytest.mark.parametrize(
    "spelling",
    [
        "₹{}",
        "฿{}",
        "R$ {}",
        "USD {}",
        "Rs.{}",
        "CHF {:,}.00",
        "{} kr.",
        "{}kg",
        "{} mmol/L",
        "{} mL/min/1.73m²",
        "{} 10^9/L",
        "{}°C",
        "{} beats per minute",
        "~{}",
        "${} per month",
        "{}元",
    ],
)
def test_text_that_all_numbers_share_is_their_unit(spelling):
    cells = [spelling.format(amount) for amount in AMOUNTS]
    assert kind(cells) == "numeric"
    np.testing.assert_array_equal(column(cells).numbers(), AMOUNTS)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1 year", "2 Years", "0", "NA", "."], [1, 2, 0, np.nan, np.nan]),
        (["-$5", "$-6", "($7.50)", "$1,200.25"], [-5, -6, -7.5, 1200.25]),
        (["1,5 kg", "1.234 kg"], [1.5, 1234]),
        (["₹1,23,456", "₹5"], [123456, 5]),
        (["<0.1", "0.1", "<=3", "≥ 4", ">2", "2"], [0.05, 0.1, 3, 4, 2.5, 2]),
        (["<5 mg", "7 mg"], [4.5, 7]),
        (["32:53", "5:00", "1:02:03"], np.array([1973, 300, 3723]) / 86400),
        (["1:23.5", "0:59"], np.array([83.5, 59]) / 86400),
        (["18:00", "06:00:00"], [0.75, 0.25]),
        (["1h 30m", "2h 0m"], [1.5 / 24, 2 / 24]),
    ],
)
def test_values(cells, expected):
    np.testing.assert_allclose(column(cells).numbers(), expected)


@pytest.mark.parametrize(
    "cells",
    [
        [f"Ward {n}" for n in SMALL],
        [f"shop{n}" for n in SMALL],
        [f"T-{n:03}" for n in SMALL],
        [f"Type {n % 3 * 4}" for n in SMALL],
        ["<50", ">50"] * 30,
        ["<1", "1", "2-5", ">5"] * 15,
        ["3 rooms", "4 rooms", "5 rooms", "studio"] * 15,
        ["1", "2", "2,5", "1,3"] * 15,
        ["1", "2", "3", "1,3,5"] * 15,
    ],
)
def test_codes_and_bands_stay_categories(cells):
    assert kind(cells) == "categorical"


@pytest.mark.parametrize("spelling", ["P{}", "ORD-{}", "{}.png", "{}_left"])
def test_ids_are_no_measurements(spelling):
    with pytest.warns(InputWarning, match="like an id"):
        assert kind([spelling.format(n) for n in range(700, 820, 2)]) == "ids"


def test_dates_of_one_month_are_no_numbers():
    assert kind([f"{n} Jan 2024" for n in SMALL]) == "dates"


def test_doubtful_measurements_are_named():
    with pytest.warns(InputWarning, match="numeric='x'"):
        assert kind([f"USD{7 * n + 100}" for n in SMALL]) == "categorical"
    cells = [f"{amount} mg" for amount in AMOUNTS]
    with pytest.raises(InputError, match="row 60, column 'x': '2 g' is not a number in 'mg'"):
        kind([*cells, "2 g"])


def test_choices_do_not_outvote_decimal_points(read):
    text = "x\tticked\tlabel\n1.5\t2,5\ta\n1.234\t1,3\tb\n2\t3,4\ta\n3\t1\tb\n"
    table = read(text)
    assert prepare(table, Roles("label"), {}).plan.features.categorical == ("ticked",)
    assert table.columns["x"].numbers().tolist() == [1.5, 1.234, 2, 3]
    commas = read(text.replace(".", ","))
    assert prepare(commas, Roles("label"), {}).plan.features.numeric == ("x", "ticked")


@pytest.mark.parametrize("cells", [np.arange(60), [f"P{n:03}" for n in range(60)]])
def test_numeric_overrules_the_guess(cells):
    X, y = pd.DataFrame({"x": cells}), np.arange(60) >= 30
    assert quick(numeric="x").fit(X, y).score(X, y) > 0.9
    with pytest.raises(ValueError, match="both categorical= and numeric="):
        quick(numeric="x", categorical="x").fit(X, y)


@pytest.mark.parametrize(
    "cells",
    [
        [f"{amount:,}".replace(",", ".") for amount in AMOUNTS[:-1]] + [f"{AMOUNTS[-1]},0"],
        [f"{amount:,}" for amount in AMOUNTS[:-1]] + [f"{AMOUNTS[-1]:,}.0"],
        [f"{amount // 60}:{amount % 60:02}" for amount in AMOUNTS],
        [f"{amount} kg" if amount > min(AMOUNTS) else f"<{amount} kg" for amount in AMOUNTS],
    ],
)
def test_one_row_is_read_as_it_was_among_all(cells, tmp_path):
    X = pd.DataFrame({"x": cells})
    save(quick(numeric="x").fit(X, AMOUNTS > 1500), tmp_path / "model.rk")
    model = load(tmp_path / "model.rk")
    alone = [model.decision_function(X[at : at + 1])[0] for at in range(0, 60, 3)]
    np.testing.assert_allclose(alone, model.decision_function(X)[::3], atol=1e-6)
    assert model.score(X, AMOUNTS > 1500) > 0.9


def test_new_rows_in_another_unit_are_refused():
    model = quick().fit(pd.DataFrame({"x": [f"{n} kg" for n in AMOUNTS]}), AMOUNTS > 1500)
    assert model.notes_[0] == "Read 1 column as numbers with a unit: 'x in kg'."
    with pytest.raises(ValueError, match="'5 lb' is not a number in 'kg'"):
        model.predict(pd.DataFrame({"x": ["5 lb", "6 lb"]}))


def test_python_names_no_flag():
    with pytest.raises(ValueError, match=r"could be 1.234 or 1234. Convert") as error:
        quick().fit(pd.DataFrame({"x": ["1,234", "2,345"] * 5}), [0, 1] * 5)
    assert "--" not in str(error.value)
