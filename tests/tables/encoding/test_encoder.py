import numpy as np
import pandas as pd
import pytest
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from robustkernel._tables.encoding.encoder import Summary
from robustkernel._tables.encoding.scaling import shapes_of
from robustkernel._tables.frames import from_frame
from robustkernel._tables.messages import InputError, InputWarning
from robustkernel._tables.survey import Features

FEATURES = Features(("a", "b"), ("colour",))


def table_of(frame):
    return from_frame(frame, frame.columns)


def summary_of(frame, weights=None, cut_by=None):
    weights = np.ones(len(frame)) if weights is None else weights
    sample, counts = (frame, weights) if cut_by is None else (cut_by, np.ones(len(cut_by)))
    shapes = shapes_of([table_of(sample).columns[name] for name in FEATURES.numeric], counts)
    return Summary.of(table_of(frame), FEATURES, weights, shapes, {})


def encoder_of(frame, weights=None):
    return summary_of(frame, weights).encoder()


@pytest.fixture
def frame():
    random = np.random.default_rng(0)
    values = random.normal([1e9, 0], [1, 5], size=(30, 2))
    values[random.random(values.shape) < 0.2] = np.nan
    colours = random.choice(["red", "blue", None], size=30)
    return pd.DataFrame(values, columns=["a", "b"]).assign(colour=colours)


def test_new_rows_are_encoded_as_scikit_learn_would(frame):
    train, new = frame[:20], frame[20:]
    reference = make_pipeline(SimpleImputer(), StandardScaler()).fit(train[["a", "b"]])
    flags = [new[name].isna() for name in "ab" if train[name].isna().sum() >= 5]
    indicators = [new["colour"] == "blue", new["colour"] == "red"]
    expected = np.column_stack([reference.transform(new[["a", "b"]]), *flags, *indicators])
    shuffled = new[["colour", "b", "a"]].rename(columns=str.upper).assign(extra="?!")
    np.testing.assert_allclose(encoder_of(train).transform(table_of(shuffled)), expected, atol=1e-6)


@pytest.mark.parametrize("typo", [99999, -1e30])
def test_an_outlier_is_named_and_sets_neither_the_scale_nor_the_filling(frame, typo):
    frame.loc[7, "b"] = np.nan
    expected = encoder_of(frame).transform(table_of(frame))
    frame.loc[7, "b"] = typo
    with pytest.warns(InputWarning, match="row 7, column 'b': .* is far from the rest"):
        encoded = encoder_of(frame).transform(table_of(frame))
    np.testing.assert_allclose(np.delete(encoded, 7, 0)[:, :2], np.delete(expected, 7, 0)[:, :2])
    assert 2 < encoded[7, 1] * np.sign(typo) < 10


def test_new_rows_far_outside_the_training_range_are_named_in_their_own_units(frame):
    with pytest.warns(InputWarning, match="1 of 2 rows lie far outside .* 'b', with 5000"):
        encoder_of(frame).transform(table_of(frame[:2].assign(b=[0, 5000])))


@pytest.mark.filterwarnings("ignore:.*far from the rest")
@pytest.mark.parametrize("cell", [1, 99999])
def test_summaries_of_parts_add_up(frame, cell):
    frame.loc[7, "b"] = cell
    parts = [summary_of(frame[a:b], cut_by=frame) for a, b in [(0, 0), (0, 1), (1, 30)]]
    encoder, table = (parts[0] + parts[1] + parts[2]).encoder(), table_of(frame)
    expected = encoder_of(frame).transform(table)
    np.testing.assert_allclose(encoder.transform(table), expected, atol=1e-6)


def test_weights_are_counts(frame):
    weights, table = np.arange(30) % 3, table_of(frame)
    expected = encoder_of(frame.loc[frame.index.repeat(weights)]).transform(table)
    np.testing.assert_allclose(encoder_of(frame, weights).transform(table), expected, atol=1e-6)


def test_a_constant_column_stays_silent_in_new_rows(frame):
    X = encoder_of(frame.assign(b=0.1)).transform(table_of(frame))
    assert not X[:, 1].any()


def test_unseen_categories(frame):
    new = table_of(frame[:3].assign(colour=["RED", "green", "blue"]))
    with pytest.warns(InputWarning, match=r"row 1, column 'colour': unseen .*: 'green'\.$"):
        assert encoder_of(frame).transform(new)[:, -2:].tolist() == [[0, 1], [0, 0], [1, 0]]


def test_absent_columns_are_named(frame):
    with pytest.raises(InputError, match="lacks 1 of the model's 3 columns: 'b'"):
        encoder_of(frame).transform(table_of(frame.drop(columns="b")))


def test_nothing_but_constants(frame):
    with pytest.raises(InputError, match="Every feature is constant"):
        encoder_of(frame.assign(a=1, b=0.1, colour="red"))


def test_a_stored_number_finds_its_category_however_that_was_spelled(frame):
    encoder = encoder_of(frame.assign(colour=["007", "1.50", "0"] * 10))
    X = encoder.transform(table_of(frame[:3].assign(colour=[0, 7, 1.5])))
    assert X[:, -3:].tolist() == np.eye(3).tolist()
