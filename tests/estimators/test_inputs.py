"""Frames, labels and other inputs as users pass them."""

import datetime
import itertools
import warnings

import numpy as np
import pandas as pd
import pytest

from robustkernel import Kernel, MKLClassifier, MKLClassifierCV, RobustSVC, RobustSVCCV

FEATURES = ["a", "b", "c", "d"]


@pytest.fixture
def dd():
    return pytest.importorskip("dask.dataframe")


@pytest.fixture
def table(blobs):
    X, y = blobs(120)
    rows = np.arange(120)
    return pd.DataFrame(X, columns=FEATURES).assign(y=y, weight=rows % 3, group=rows // 4, id=rows)


@pytest.mark.parametrize("estimator", [RobustSVC, MKLClassifier])
def test_a_frame_whose_order_changes_at_each_computation_stays_aligned(dd, table, estimator):
    seeds = itertools.count()
    frame = dd.from_pandas(table, npartitions=3).map_partitions(
        lambda part: part.sample(frac=1, random_state=next(seeds)), meta=table[:0]
    )
    model = estimator(tol=1e-6).fit(frame[FEATURES], frame.y, frame.weight)
    expected = estimator(tol=1e-6).fit(table[FEATURES], table.y, table.weight)
    X = table[FEATURES]
    np.testing.assert_allclose(model.decision_function(X), expected.decision_function(X), atol=0.01)
    assert model.score(frame[FEATURES], frame.y) == model.score(X, table.y)


@pytest.mark.parametrize("estimator", [RobustSVCCV, MKLClassifierCV])
def test_groups_stay_with_their_rows_after_a_merge(dd, table, estimator):
    seen = []

    class Splitter:
        def split(self, X, y, groups):
            seen.append(set(zip(y, groups, strict=True)))
            half = np.arange(120) < 60
            return [(np.flatnonzero(mask), np.flatnonzero(~mask)) for mask in (half, ~half)]

        def get_n_splits(self, *_):
            return 2

    table = table.assign(group=table.id)
    left = dd.from_pandas(table[["id", *FEATURES]], npartitions=5)
    right = dd.from_pandas(
        table[["id", "y", "group"]].sample(frac=1, random_state=0), npartitions=4
    )
    frame = left.merge(right, on="id", broadcast=False).shuffle("a")
    model = estimator(cv=Splitter(), Cs=[1]).fit(frame[FEATURES], frame.y, groups=frame.group)
    assert seen[0] == set(zip(table.y, table.group, strict=True))
    assert model.score(table[FEATURES], table.y) > 0.9


def test_boolean_and_nullable_dask_columns_fit_as_in_pandas(dd, table):
    X = table[FEATURES].assign(b=table.b > 1, c=table.c.round().astype("Int64"))
    X = X.assign(d=(X.d > 0).astype("boolean"), a=X.a.astype("Float64"))
    frame, y = dd.from_pandas(X, npartitions=2), table.y.astype("Int64")
    model = RobustSVC().fit(frame, dd.from_pandas(y, npartitions=2))
    expected = RobustSVC().fit(X, y).decision_function(X)
    np.testing.assert_allclose(model.decision_function(frame).compute(), expected, atol=1e-6)
    with pytest.raises(ValueError, match="NaN"):
        model.fit(frame.assign(c=frame.c.mask(frame.b)), y)
    with pytest.raises(ValueError, match="column 'note'"):
        model.fit(dd.from_pandas(X.assign(note="text"), npartitions=2), y)


@pytest.mark.parametrize("library", ["pandas", "dask.dataframe", "polars"])
def test_columns_outside_all_views_may_be_of_any_type(table, library):
    module, views = pytest.importorskip(library), {"signal": ["a", "b"]}
    days = pd.date_range("2020-01-01", periods=120)
    X = table[FEATURES].assign(
        day=days, zoned=days.tz_localize("UTC"), span=days - days[0], gap=np.nan, note="text"
    )
    X = X.assign(level=pd.Categorical(["x", "y"] * 60), time=datetime.time(9), tags=[[1]] * 120)
    if library != "pandas":
        X = module.from_pandas(X, **({"npartitions": 2} if "dask" in library else {}))
    expected = MKLClassifier(views=views).fit(table[FEATURES], table.y)
    scores = MKLClassifier(views=views).fit(X, table.y).decision_function(X)
    np.testing.assert_allclose(scores, expected.decision_function(table[FEATURES]), atol=1e-6)


def test_a_date_in_a_view_is_named(table):
    X = table.assign(day=pd.date_range("2020-01-01", periods=120))
    with pytest.raises(ValueError, match="column 'day' of view 'when', contains values of type"):
        MKLClassifier(views={"when": ["a", "day"]}).fit(X, table.y)


@pytest.mark.parametrize("X", [["AC", "GT"] * 5, [{"A"}, {"C"}] * 5, [[1], [1, 2]] * 5])
@pytest.mark.parametrize(
    "model", [RobustSVC(kernel=len), RobustSVCCV(kernel=[len]), MKLClassifier([Kernel(len)])]
)
def test_a_callable_kernel_on_objects_is_pointed_to_precomputed(model, X):
    with pytest.raises(ValueError, match='use a "precomputed" kernel'):
        model.fit(X, [0, 1] * 5)


@pytest.mark.parametrize("widths", [(3, 3), (3, 2)])
@pytest.mark.parametrize("holder", [list, lambda parts: dict(enumerate(parts))])
def test_a_matrix_per_view_is_pointed_to_views(widths, holder):
    with pytest.raises(ValueError, match=r"2 separate matrices.*`views`"):
        MKLClassifierCV().fit(holder(np.ones((10, width)) for width in widths), [0, 1] * 5)


@pytest.mark.parametrize(
    ("classes", "warned"),
    [([-1, 0, 1], True), ([-1.0, 1, 2], True), ([-1, 1], False), ([-2, -1, 0, 1], False)],
)
def test_minus_one_among_counted_classes_draws_a_warning(blobs, classes, warned):
    X, codes = blobs(60, len(classes))
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model = RobustSVC().fit(X, np.array(classes)[codes])
    assert ["-1, on 20 rows" in str(each.message) for each in caught] == [True] * warned
    assert all(each.filename == __file__ for each in caught)
    assert model.classes_.tolist() == classes
