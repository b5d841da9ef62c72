"""Each kind of column, against scikit-learn or against what the encoding is for."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from sklearn.feature_extraction.text import TfidfVectorizer

from robustkernel._tables.dates import days_of
from robustkernel._tables.encoding.encoder import Summary
from robustkernel._tables.encoding.scaling import Scaling, shapes_of
from robustkernel._tables.frames import from_frame
from robustkernel._tables.messages import InputError
from robustkernel._tables.survey import survey
from robustkernel._tables.views import absent_rows

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def learn(frame, weights=None, cuts=(), scaling=Scaling.STANDARD):
    table = from_frame(frame)
    weights = np.ones(len(frame)) if weights is None else weights
    features = survey(table, list(frame), ())
    shapes = shapes_of([table.columns[name] for name in features.numeric], weights)
    parts = np.split(np.arange(len(frame)), cuts)
    first, *rest = (Summary.of(table.take(at), features, weights[at], shapes, {}) for at in parts)
    return sum(rest, first).encoder(scaling)


def encode(frame, new=None, **how):
    X = learn(frame, **how).transform(from_frame(frame if new is None else new))
    return X.toarray() if sparse.issparse(X) else X


def sentences(random, count, words):
    return [" ".join(f"word{n}" for n in random.integers(300, size=words)) for _ in range(count)]


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.fixture
def everything(random):
    return pd.DataFrame(
        {
            "note": sentences(random, 120, 6),
            "amount": random.lognormal(0, 1.2, 120),
            "level": np.where(random.random(120) < 0.3, np.nan, random.random(120)),
            "shop": [f"s{n}" for n in random.integers(90, size=120)],
            "day": pd.Timestamp("2020-01-01")
            + pd.to_timedelta(random.integers(900, size=120), "D"),
            "vector": list(random.random((120, 3))),
        }
    )


def test_every_encoded_column_knows_its_source(everything, random):
    encoder, before = learn(everything), encode(everything)
    for position, name in enumerate(encoder.names):
        shuffled = everything.assign(**{name: random.permutation(everything[name].to_numpy())})
        changed = (encode(everything, shuffled) != before).any(axis=0)
        assert set(encoder.sources[changed]) == {position}
    assert sorted(encoder.names) == sorted(everything)


def test_parts_add_up(everything):
    np.testing.assert_allclose(encode(everything, cuts=[0, 1, 70]), encode(everything), atol=1e-9)


def test_weights_are_counts(everything):
    weights = np.arange(120) % 3
    expected = encode(everything.loc[everything.index.repeat(weights)], everything)
    np.testing.assert_allclose(encode(everything, weights=weights * 1.0), expected, atol=1e-9)


def test_without_centring_nothing_turns_negative(everything):
    assert encode(everything, scaling=Scaling.POSITIVE).min() >= 0


@pytest.mark.parametrize("sign", [1, -1])
def test_a_long_tail_is_drawn_in_and_keeps_its_order(random, sign):
    amounts = np.sort(sign * (random.lognormal(0, 1.2, 500) - 1))
    x = encode(pd.DataFrame({"amount": amounts}))[:, 0]
    assert abs(stats.skew(x)) < abs(stats.skew(amounts)) / 3
    assert (np.diff(x) > 0).all()
    assert (x.mean(), x.std()) == pytest.approx((0, 1))


def test_a_rare_word_weighs_no_more_than_a_common_one():
    words = pd.DataFrame({f"w{n}": 7.0 * (np.arange(400) < n) for n in (1, 20, 199)})
    np.testing.assert_allclose(encode(words), 2 * (words > 0))


def test_columns_with_the_same_gaps_share_a_flag_and_a_few_gaps_get_none(random):
    frame = pd.DataFrame(random.random((40, 4)), columns=list("abcd"))
    frame.loc[:9, ["a", "b"]] = frame.loc[10:19, "c"] = frame.loc[:1, "d"] = np.nan
    np.testing.assert_array_equal(encode(frame)[:, 4:], frame[["a", "c"]].isna())


def test_thousands_of_categories_are_pooled():
    shops = [f"s{n}" for n in range(1500)] * 2 + [f"s{n}" for n in range(500, 2500)]
    X = encode(pd.DataFrame({"shop": shops}), pd.DataFrame({"shop": ["s700", "s7", "new", None]}))
    assert X.shape[1] == 1001
    assert X.sum(axis=1).tolist() == [1, 1, 1, 0]
    assert X[:, -1].tolist() == [0, 1, 1, 0]


def test_a_date_is_its_time_and_its_place_in_each_cycle():
    frame = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=900)})
    frame.loc[899, "day"] = pd.Timestamp("2200-01-01")
    X = encode(frame)
    time, year, week = X[:, 0], X[:, [1, 3]], X[:, [2, 4]]
    np.testing.assert_allclose(time, np.linspace(0, 12**0.5, 900), atol=0.02)
    np.testing.assert_allclose(week[:800], week[7:807], atol=1e-9)
    assert len(np.unique(week.round(6), axis=0)) == 7
    assert np.linalg.norm(year[0] - year[365]) < 0.01
    assert np.linalg.norm(year[0] - year[183]) > 1.99


@pytest.mark.parametrize(
    ("words", "terms"), [(6, {"analyzer": "char_wb", "ngram_range": (3, 5)}), (90, {})]
)
def test_text_is_scikit_learns_tf_idf(random, words, terms):
    train, new = sentences(random, 40, words), [*sentences(random, 5, words), "", "???"]
    expected = TfidfVectorizer(min_df=2, sublinear_tf=True, **terms).fit(train).transform(new)
    X = learn(pd.DataFrame({"note": train})).transform(from_frame(pd.DataFrame({"note": new})))
    assert sparse.issparse(X)
    np.testing.assert_allclose(X.toarray(), expected.toarray(), atol=1e-12)


@pytest.mark.parametrize(
    "store",
    [
        np.array,
        list,
        str,
        lambda row: np.array([row]),
        lambda row: str(np.array(row)),
        lambda row: str(tuple(np.array(row))),
    ],
)
def test_lists_keep_their_geometry(random, store):
    vectors = (random.normal(size=(30, 3)) * [1, 10, 100]).round(4)
    X = encode(pd.DataFrame({"vector": [None, *map(store, vectors.tolist())]}))
    centred = np.vstack([np.zeros(3), vectors - vectors.mean(axis=0)])
    np.testing.assert_allclose(X, centred / centred.var(axis=0).sum() ** 0.5, atol=1e-9)


def test_a_list_of_another_length_is_named():
    with pytest.raises(InputError, match="row 2, column 'v': the list has 1 number, not 2"):
        learn(pd.DataFrame({"v": [[1, 2], [3, 4], [5]]}))


@pytest.mark.parametrize("store", [np.array, str])
def test_lists_of_booleans_are_fingerprints(random, store):
    bits = random.random((30, 8)) < 0.5
    frame = pd.DataFrame({"bits": list(map(store, bits))})
    np.testing.assert_array_equal(encode(frame, scaling=Scaling.NONE), bits)


@pytest.mark.parametrize(
    ("step", "spelling"), [(1, "%Y-%m"), (1, "%m/%Y"), (1, "%b %Y"), (3, "%YQ%q")]
)
def test_a_month_or_a_quarter_is_its_first_day_and_has_no_weekday(step, spelling):
    months = pd.period_range("2001-01", periods=120, freq="M")[::step]
    X = encode(pd.DataFrame({"when": months.strftime(spelling)}))
    np.testing.assert_array_equal(X, encode(pd.DataFrame({"when": months.start_time})))
    assert X.shape[1] == 3


def test_a_stored_date_can_be_a_code_for_a_gap():
    frame = pd.DataFrame({"day": pd.to_datetime(["1970-01-03", "1900-01-01"])})
    column = from_frame(frame, missing=["1900-01-01"]).columns["day"]
    np.testing.assert_array_equal(days_of(column, None), [2, np.nan])


def test_views_that_share_a_column_are_absent_only_together():
    table = from_frame(pd.DataFrame({"a": [None, None, 1], "b": [None] * 3, "c": [None, 1, None]}))
    absent = absent_rows(table.columns, {"A": ("a", "b"), "C": ("b", "c")}, "abc", ())
    assert absent["A"].tolist() == absent["C"].tolist() == [True, False, False]
