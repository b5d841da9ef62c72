import numpy as np
import pandas as pd
import pytest

from robustkernel._tables.frames import from_frame
from robustkernel._tables.messages import InputError, InputWarning
from robustkernel._tables.survey import Features, survey

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

RANDOM = np.random.default_rng(0)
NAMES = [f"{first} {last}son" for first in ("Ann", "Bo", "Cy", "Di") for last in "ABCDEFGHIJ"]


def kinds(categorical=(), text=(), **columns):
    frame = pd.DataFrame({"x": np.linspace(0, 1, 40), **columns})
    return survey(from_frame(frame, frame.columns), list(frame.columns), categorical, text)


def test_ordinary_columns_raise_no_doubts():
    found = kinds(income=RANDOM.integers(10**5, size=40), sex=["f", "m"] * 20, site=[1, 2] * 20)
    assert found == Features(("x", "income", "site"), ("sex",))


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([f"P{n}" for n in range(40)], "like an id"),
        (NAMES, "like an id"),
        ([name.lower() for name in NAMES], "like an id"),
        ([f"Braund, Mrs. van {name}" for name in NAMES], "like an id"),
        ([rf"C:\My scans\sick and old\scan no {n}.png" for n in range(40)], "like an id"),
        ([f"my scans/sick and old/scan no {n}.png" for n in range(40)], "like an id"),
        ([f"https://example.org/{n % 25}" for n in range(40)], "like an id"),
        (RANDOM.permutation(40) + 1, "like an id"),
        (RANDOM.permutation(80)[:40] + 5000, "like an id"),  # half of a counter's rows
        ([str(np.arange(1001.0) + n) for n in range(40)], "cut short"),
        ([f"{n % 9 + 1}/12/2024" for n in range(40)], "cannot be told apart"),
        (["NA"] * 40, "no values"),
    ],
)
def test_columns_with_nothing_to_learn_are_left_out(values, message):
    with pytest.warns(InputWarning, match=f"Left out 'odd': .*{message}"):
        assert kinds(odd=values) == Features(("x",))


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("sample", 500 + 9 * np.arange(40)),
        ("no_of_staff", RANDOM.integers(10**6, size=40)),
        ("rank", RANDOM.permutation(40) + 1),
        ("Jahr", np.arange(1980, 2020)),
        ("Datum", pd.date_range("2024-01-01", periods=40).strftime("%Y%m%d").astype(int)),
    ],
)
def test_numbers_that_may_be_an_id_are_used_with_a_warning(name, values):
    with pytest.warns(InputWarning, match=f"'{name}' looks like an id"):
        assert kinds(**{name: values}).numeric == ("x", name)


def test_a_word_among_numbers_needs_a_decision():
    doors = ["2", "3", "4", "5more"] * 10
    with pytest.raises(InputError, match=r"row 3, column 'doors': '5more'.*categorical='doors'"):
        kinds(doors=doors)
    assert kinds(["doors"], doors=doors).categorical == ("doors",)


def test_lookalike_categories_stay_apart_with_a_warning():
    with pytest.warns(InputWarning, match="row 1, column 'gene': 'Aa' and 'AA'"):
        assert kinds(gene=["AA", "Aa"] * 20).categorical == ("gene",)


def test_booleans_are_numbers_unless_there_is_a_third_answer():
    found = kinds(two=["TRUE", "FALSE"] * 20, three=["True", "False", "True", "Maybe"] * 10)
    assert found == Features(("x", "two"), ("three",))


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("patientID", RANDOM.integers(10**6, size=40)),
        ("order_no", RANDOM.integers(10**6, size=40)),
        ("userid", RANDOM.integers(10**6, size=40)),
        ("account number", RANDOM.integers(10**6, size=40)),
        ("index", RANDOM.integers(10**6, size=40)),
        ("patient_id", [f"P{n % 25}" for n in range(40)]),
        ("full name", [f"maria de la {NAMES[n % 25].lower()}" for n in range(40)]),
    ],
)
def test_a_header_tells_an_id_even_if_it_repeats(name, values):
    with pytest.warns(InputWarning, match=f"Left out '{name}'"):
        assert kinds(**{name: values}) == Features(("x",))


@pytest.mark.parametrize(
    "values",
    [
        [f"pump {n} leaks again." for n in range(40)],
        [f"Pump {n} Leaks As The Old Town Floods Again" for n in range(40)],
        [f"ปั๊มน้ำหมายเลข{n}เริ่มรั่วอีกครั้งแล้ววันนี้" for n in range(40)],
        ["1,000", *(f"pump {n} leaks again." for n in range(39))],
        [f"第{n}号水泵又开始漏水了" for n in range(40)],
    ],
)
def test_free_text(values):
    assert list(kinds(note=values).texts) == ["note"]
    assert kinds(["note"], note=values).categorical == ("note",)


def test_long_answers_that_repeat_are_categories_and_names_can_be_text():
    found = kinds(text=["who"], who=NAMES, answer=["I do not agree at all", "I fully agree"] * 20)
    assert (found.categorical, list(found.texts)) == (("answer",), ["who"])


def test_tickets_are_categories_though_most_are_numbers():
    tickets = [f"PC {n}" for n in range(10)] + [str(1000 + 7 * n) for n in range(15)] * 2
    assert kinds(ticket=tickets).categorical == ("ticket",)


def test_censored_measurements_are_not_taken_for_codes():
    found = kinds(level=[f"<{n}" for n in range(10)] + [str(n) for n in range(30)])
    assert found.numeric == ("x", "level")


def test_a_header_tells_short_text_from_names():
    assert list(kinds(job_title=NAMES).texts) == ["job_title"]


def test_a_few_different_values_among_gaps_are_no_id():
    assert kinds(allergy=["nuts", "latex", "soy", *[None] * 37]).categorical == ("allergy",)


def test_a_few_ranges_are_no_vectors():
    assert kinds(band=["(18, 25)", "(26, 35)"] * 20).categorical == ("band",)
