from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse

from robustkernel._tables.encoding.matrices import SparseEncoder, StackEncoder
from robustkernel._tables.messages import InputError
from robustkernel._tables.table import Table


def test_filled_rows_are_standardised(read):
    encoder = SparseEncoder.fit(read("1 1:2 2:0.1\n2 1:6 2:0.1\n", "a.svm"))
    assert encoder.transform(read("1 1:8 2:7 9:1\n2\n", "b.svm")).tolist() == [[2, 0], [-2, 0]]


def test_sparse_rows_stay_sparse_however_large_the_indices(read):
    text = "".join(f"1 {n * 10**8 + 1}:{-n - 1}\n" for n in range(10))
    X = SparseEncoder.fit(read(text, "a.svm")).transform(read("1 5:3 100000001:1\n", "b.svm"))
    assert X.toarray().tolist() == [[0, 0.5] + [0] * 8]


def libsvm_rows(shares, rows, base, seed):
    present = np.random.default_rng(seed).random((rows, len(shares))) < shares
    return sparse.csr_matrix(np.pad(present, ((0, 0), (base, 0))).astype(float))


@pytest.mark.parametrize(("trained", "new"), [(0, 0), (0, 1), (1, 0), (1, 1)])
@pytest.mark.parametrize(
    ("shares", "rows"),
    [
        (np.ones(5), 1),
        (np.r_[0, np.ones(5), 0], 3),
        (np.full(50, 0.1), 100),
        (np.r_[0.005, np.tile([0.5, 0.02, 0.1], 20), 0.005], 40),
    ],
    ids=["dense", "empty ends", "evenly sparse", "rare ends"],
)
def test_the_other_index_base_is_noticed(shares, rows, trained, new):
    encoder = SparseEncoder.fit(
        Table("a", {}, np.arange(900), libsvm_rows(shares, 900, trained, 0))
    )
    assert encoder.likely_shift(libsvm_rows(shares, rows, new, 1)) == trained - new


@pytest.mark.parametrize("rows", [1, 5, 25, 200])
def test_new_words_in_sparse_text_are_no_sign_of_another_base(rows):
    shares = np.random.default_rng(0).permutation(1 / np.arange(2, 1000))
    encoder = SparseEncoder.fit(Table("a", {}, np.arange(100), libsvm_rows(shares, 100, 1, 0)))
    assert not any(encoder.likely_shift(libsvm_rows(shares, rows, 1, n)) for n in range(1, 30))


def test_a_stack_loses_unlabelled_columns_and_matches_kernels_by_name():
    K = np.arange(12).reshape(2, 3, 2)
    table = Table("k.npz", {}, np.arange(2), K, ("b", "a"))
    encoder = StackEncoder(3, np.array([0, 2]), ("a", "b"))
    np.testing.assert_array_equal(encoder.transform(table), K[:, ::2, ::-1])
    with pytest.raises(InputError, match=r"\(rows, 3, kernels\).*\(2, 2, 2\)"):
        encoder.transform(replace(table, matrix=K[:, :2]))
    with pytest.raises(InputError, match="lacks the model's kernels 'a'"):
        encoder.transform(replace(table, kernel_names=("b", "c")))
