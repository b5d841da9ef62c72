"""A training row is stored once, and comes back bit for bit."""

import json

import numpy as np
import pytest
from scipy import sparse

from robustkernel import MKLClassifier, RobustSVCCV, load, save
from robustkernel._kernels.expansion import Term
from robustkernel._kernels.functions import KernelFunction
from robustkernel._persistence.codec import Decoder, Encoder


def stored(*centres):
    """Return these centres of some terms after a round trip, and the tables that held them."""
    encoder = Encoder()
    nodes = encoder.encode([Term(KernelFunction("rbf"), each, np.ones(1)) for each in centres], "")
    nodes, tables = json.loads(json.dumps([nodes, encoder.row_tables()]))
    decoder = Decoder(encoder.arrays.__getitem__, tables)
    return [term.centres for term in decoder.decode(nodes, "")], decoder.decode(tables, "")


@pytest.mark.parametrize("layout", [np.asarray, np.asfortranarray, sparse.csr_array])
def test_overlapping_centres_share_their_rows(layout):
    X = np.diag(np.arange(6.0))
    given = [X[rows] for rows in ([3, 1, 0], [1, 5, 5, 3], [], [0])]
    found, (table,) = stored(*map(layout, given))
    assert table.shape == (4, 6)
    for before, after in zip(given, found, strict=True):
        assert type(after) is type(layout(before))
        np.testing.assert_array_equal(sparse.csr_array(after).toarray(), before, strict=True)


def test_rows_that_are_only_equal_stay_apart():
    given = [np.array([[0.0, 1.0]]), np.array([[-0.0, 1.0]]), np.array([[0, 1]], np.float32)]
    assert [each.tobytes() for each in stored(*given)[0]] == [each.tobytes() for each in given]


def test_sparse_rows_keep_their_columns_order_and_explicit_zeros():
    rows = sparse.csr_array(([1.0, 2, 2, 1, 1, 2, 0], [0, 1, 1, 0, 0, 2, 1], [0, 2, 4, 6, 7, 7]))
    (found,), _ = stored(rows)
    for part in ("data", "indices", "indptr"):
        np.testing.assert_array_equal(getattr(found, part), getattr(rows, part))


def test_centres_keep_their_memory_order_and_equal_ones_are_one_array():
    X = np.arange(6.0).reshape(2, 3)
    (first, second, third), _ = stored(X, X.copy(), np.asfortranarray(X))
    assert first is second
    assert first.flags.c_contiguous
    assert third.flags.f_contiguous


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    "model",
    [
        RobustSVCCV(Cs=[1], cv=2),
        MKLClassifier(views={"a": slice(300), "b": slice(300, None)}, shared=False),
    ],
    ids=["average", "views"],
)
def test_a_wide_model_is_about_as_large_as_its_data(model, layout, tmp_path):
    y = np.arange(60) % 3
    X = np.random.default_rng(0).normal(size=(60, 900)) + 0.5 * (np.arange(900) % 3 == y[:, None])
    model.fit(layout(X), y)
    assert len(model._expansion.terms) >= 3
    save(model, path := tmp_path / "model.rk")
    assert path.stat().st_size < 1.3 * X.nbytes
    new = layout(X[:9] + 1)
    np.testing.assert_array_equal(load(path).decision_function(new), model.decision_function(new))
