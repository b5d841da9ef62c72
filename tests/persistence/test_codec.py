import json
import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as npst
from scipy import sparse

from robustkernel import criteria, losses
from robustkernel._persistence.codec import Decoder, Encoder


def round_trip(value):
    encoder = Encoder()
    text = json.dumps(encoder.encode(value, "value"), allow_nan=False)
    return Decoder(encoder.arrays.__getitem__).decode(json.loads(text), "value")


KEYS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text()
NUMPY_SCALARS = st.sampled_from(["f4", "f8", "i8", "u1", "?", "U3"]).flatmap(
    lambda name: npst.from_dtype(np.dtype(name)).map(np.dtype(name).type)
)
VALUES = st.recursive(
    KEYS | st.floats() | NUMPY_SCALARS | st.slices(9) | st.builds(range, st.integers(0, 9)),
    lambda inner: st.lists(inner) | st.lists(inner).map(tuple) | st.dictionaries(KEYS, inner),
    max_leaves=8,
)


@given(VALUES)
@settings(derandomize=True, deadline=None, max_examples=150)
def test_plain_values_keep_their_types(value):
    assert repr(round_trip(value)) == repr(value)


def test_a_users_dict_is_not_taken_for_a_class():
    value = {"type": "loss.rch", "parameters": {}}
    assert round_trip(value) == value


def test_object_arrays_keep_equal_values_of_different_types_apart():
    array = np.array([[1, 1.0, True], ["1", None, math.nan], ["a", "a\0b", "\udce9"]], dtype=object)
    assert repr(round_trip(array)) == repr(array)


def test_a_label_per_row_is_written_once_per_class():
    labels = np.array([f"class {row % 2}" for row in range(1000)], dtype=object)
    assert Encoder().encode(labels, "labels")["values"] == ["class 0", "class 1"]
    assert (round_trip(labels) == labels).all()


def test_masked_and_sparse_arrays_and_column_indexes_survive():
    masked = np.ma.MaskedArray(np.array(["rbf", None], dtype=object), [False, True])
    assert round_trip(masked).tolist() == ["rbf", None]
    assert round_trip(masked).mask.tolist() == [False, True]
    rows = sparse.random_array((5, 7), density=0.3, rng=0, format="csc")
    assert (round_trip(rows).toarray() == rows.toarray()).all()
    assert list(round_trip(pd.Index(["a", "b"]))) == ["a", "b"]


def test_a_shared_array_is_stored_once():
    shared, encoder = np.arange(3), Encoder()
    encoder.encode([shared, shared, np.arange(3)], "value")
    assert len(encoder.arrays) == 2


@pytest.mark.parametrize("module", [losses, criteria])
def test_every_loss_and_criterion_has_a_record(module):
    settings = [getattr(module, name)() for name in module.__all__ if name != "Loss"]
    assert round_trip(settings) == settings


def test_sparse_indices_out_of_range_are_refused():
    rows = sparse.csr_array(np.eye(2))
    rows.indices[1] = 7
    with pytest.raises(ValueError, match="must be < 2"):
        round_trip(rows)
