import numpy as np
import pandas as pd
import pytest

from robustkernel._io.messages import InputError, InputWarning
from robustkernel._io.survey import Features, survey
from robustkernel._io.table import from_frame

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

RANDOM = np.random.default_rng(0)


def kinds(categorical=(), **columns):
    frame = pd.DataFrame({"x": np.linspace(0, 1, 40), **columns})
    return survey(from_frame(frame, frame.columns), list(frame.columns), categorical)


def test_ordinary_columns_raise_no_doubts():
    found = kinds(income=RANDOM.integers(10**5, size=40), sex=["f", "m"] * 20, site=[1, 2] * 20)
    assert found == Features(("x", "income", "site"), ("sex",))


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([f"P{n}" for n in range(40)], "like an id"),
        ([f"{n % 9 + 1}/12/2024" for n in range(40)], "dates"),
        (pd.date_range("2024-01-01", periods=40), "dates"),
        (["NA"] * 40, "no values"),
    ],
)
def test_columns_with_nothing_to_learn_are_left_out(values, message):
    with pytest.warns(InputWarning, match=f"Left out 'odd': .*{message}"):
        assert kinds(odd=values) == Features(("x",))


@pytest.mark.parametrize(
    ("name", "values"),
    [("sample", RANDOM.permutation(40) + 500), ("patientID", RANDOM.integers(10**6, size=40))],
)
def test_a_numeric_id_is_used_with_a_warning(name, values):
    with pytest.warns(InputWarning, match=f"'{name}' looks like an id"):
        assert kinds(**{name: values}).numeric == ("x", name)


def test_a_word_among_numbers_needs_a_decision():
    doors = ["2", "3", "4", "5more"] * 10
    with pytest.raises(InputError, match=r"row 4, column 'doors': '5more'.*--categorical 'doors'"):
        kinds(doors=doors)
    assert kinds(["doors"], doors=doors).categorical == ("doors",)


def test_lookalike_categories_stay_apart_with_a_warning():
    with pytest.warns(InputWarning, match="row 2, column 'gene': 'Aa' and 'AA'"):
        assert kinds(gene=["AA", "Aa"] * 20).categorical == ("gene",)


def test_booleans_are_numbers_unless_there_is_a_third_answer():
    found = kinds(two=["TRUE", "FALSE"] * 20, three=["True", "False", "True", "Maybe"] * 10)
    assert found == Features(("x", "two"), ("three",))
