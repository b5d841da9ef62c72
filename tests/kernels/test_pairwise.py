import errno
import runpy
import subprocess
import sys

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import additive_chi2_kernel
from sklearn.svm import SVC

from robustkernel import Kernel, MKLClassifier, RobustSVC, RobustSVCCV
from robustkernel._kernels import compiled, pairwise

RNG = np.random.default_rng(0)
COUNTS = RNG.poisson(0.7, (30, 9)) * (np.arange(30) % 10 > 0)[:, None]
SIGNED = COUNTS * RNG.normal(size=COUNTS.shape)
PAIRS = [
    (sparse.csr_array, sparse.csr_matrix),
    (sparse.csr_array, np.asarray),
    (np.asarray, sparse.csr_array),
    (np.asarray, np.asarray),
]


@pytest.mark.parametrize(("dtype", "rtol"), [("float32", 1e-5), ("float64", 1e-13)])
@pytest.mark.parametrize(("n", "m", "width"), [(1, 1, 1), (19, 1100, 7), (8, 512, 8), (0, 3, 2)])
def test_manhattan_covers_whole_and_partial_blocks(n, m, width, dtype, rtol):
    rng = np.random.default_rng(0)
    X, Y = rng.normal(size=(n, width)), rng.normal(size=(m, width))
    exponent = pairwise.laplacian_exponent(X, Y, 0.3, dtype)
    assert exponent.dtype == dtype
    np.testing.assert_allclose(exponent, -0.3 * cdist(X, Y, "cityblock"), rtol=rtol)


@pytest.mark.parametrize("unit", [1e-60, 1.0, 1e60])
@pytest.mark.parametrize("moved", [slice(None), slice(0, None, 3), slice(1, None, 3)])
@pytest.mark.parametrize("offset", [1.7e9, 1e45])
def test_float32_manhattan_is_precise_in_any_units_and_far_from_zero(unit, moved, offset):
    X = SIGNED.copy()
    X[moved, 0] += offset
    X *= unit
    values = pairwise.exponentiate(pairwise.laplacian_exponent(X, X, 0.3 / unit, "float32"))
    np.testing.assert_allclose(values, np.exp(-0.3 / unit * cdist(X, X, "cityblock")), atol=1e-6)


def test_any_layout_and_type_runs_the_same_loops(tmp_path):
    np.save(tmp_path / "rows.npy", COUNTS.astype(float))
    mapped = np.load(tmp_path / "rows.npy", mmap_mode="r")
    typed = [COUNTS.astype(each) for each in ("uint8", "int64", "bool", "float32", ">f8")]
    for X in (mapped, np.asfortranarray(COUNTS), mapped[::-2, ::2], mapped[:1], *typed):
        expected = cdist(X.astype(float), X.astype(float), "cityblock")
        for dtype in ("float32", "float64"):
            np.testing.assert_array_equal(
                pairwise.laplacian_exponent(X, X, 2, dtype), -2 * expected
            )
        np.testing.assert_array_equal(pairwise.manhattan(X, sparse.csr_array(X * 1.0)), expected)
    assert len(compiled.add_manhattan.loop.signatures) == 2
    assert len(compiled.add_overlaps.loop.signatures) == 1


@pytest.mark.parametrize(("left", "right"), PAIRS)
def test_sparse_distances_are_the_dense_ones(left, right):
    distances = pairwise.manhattan(left(SIGNED), right(SIGNED[:12]))
    np.testing.assert_allclose(distances, cdist(SIGNED, SIGNED[:12], "cityblock"), atol=1e-13)
    X = abs(SIGNED)
    distances = pairwise.chi_squared(left(X), right(X[:12]))
    np.testing.assert_allclose(distances, -additive_chi2_kernel(X, X[:12]), atol=1e-13)


@pytest.mark.parametrize("distance", [pairwise.manhattan, pairwise.chi_squared])
def test_sparse_rows_may_be_unsorted_and_hold_repeats_and_zeros(distance):
    X = sparse.csr_array(([1.0, 2.0, 3.0, 0.0, 0.0, 5.0], [2, 0, 2, 1, 1, 2], [0, 4, 6]))
    expected = distance(X.toarray(), X.toarray())
    np.testing.assert_allclose(distance(X, X.copy()), expected)


def test_sparse_rows_of_another_width_are_refused():
    with pytest.raises(ValueError, match="9 and 4 columns"):
        pairwise.manhattan(sparse.csr_array(COUNTS), COUNTS[:, :4])


@pytest.mark.parametrize("function", [pairwise.manhattan, pairwise.chi_squared, pairwise.tanimoto])
def test_tensors_agree_with_dense_and_sparse_rows(function, torch, device):
    X = abs(SIGNED)
    expected = function(torch.asarray(X, device=device), X[:12]).cpu()
    for left, right in PAIRS:
        np.testing.assert_allclose(function(left(X), right(X[:12])), expected, atol=1e-13)


def test_a_loop_that_cannot_be_cached_still_runs():
    names = {}
    exec("def fill(out): out[0] = 1", names)  # without a file, Numba finds no place for a cache
    out = np.zeros(1)
    compiled._Compiled(names["fill"])(out)
    assert out[0] == 1


@pytest.mark.parametrize("fault", ["cut short", "overwritten", "full"])
def test_a_faulty_cache_does_not_stop_a_loop(fault, tmp_path, monkeypatch):
    def no_room(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))
    (source := tmp_path / "loop.py").write_text("def count(out): out[0] += 1")
    count, out = runpy.run_path(str(source), run_name=__name__)["count"], np.zeros(1)
    if fault == "full":
        monkeypatch.setattr("os.replace", no_room)
    compiled._Compiled(count)(out)
    files = list(tmp_path.rglob("*.nb[ic]"))
    assert bool(files) == (fault != "full")
    for file in files:
        file.write_bytes(file.read_bytes()[:40] if fault == "cut short" else b"\0" * 99)
    compiled._Compiled(count)(out)
    assert out[0] == 2


def test_numba_waits_for_its_first_use():
    code = "import sys; from robustkernel import RobustSVCCV; assert 'numba' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(("left", "right"), PAIRS)
def test_tanimoto_on_sets_is_jaccard(left, right):
    bits = COUNTS > 0
    expected = 1 - cdist(bits, bits[:12], "jaccard")
    assert expected[0, 10] == 1  # two empty rows
    np.testing.assert_allclose(
        pairwise.tanimoto(left(bits), right(bits[:12])), expected, atol=1e-15
    )


@pytest.mark.parametrize("X", [COUNTS > 0, COUNTS, SIGNED, SIGNED[:, :1]])
def test_tanimoto_is_positive_semidefinite(X):
    assert np.linalg.eigvalsh(pairwise.tanimoto(X, X)).min() > -1e-12


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_estimators_learn_fingerprints(form):
    rng = np.random.default_rng(0)
    y = np.arange(160) % 2
    bits = rng.random((160, 40)) < np.where(np.arange(40) % 2 == y[:, None], 0.4, 0.1)
    X, K = form(bits), 1 - cdist(bits, bits[:100], "jaccard")
    expected = SVC(kernel="precomputed", tol=1e-6).fit(K[:100], y[:100]).decision_function(K[100:])
    model = RobustSVC(1.0, kernel="tanimoto", loss="hinge", tol=1e-6).fit(X[:100], y[:100])
    np.testing.assert_allclose(model.decision_function(X[100:]), expected, atol=1e-2)
    for model in (RobustSVCCV(kernel="tanimoto"), MKLClassifier([Kernel("tanimoto"), "rbf"])):
        assert model.fit(X[:100], y[:100]).score(X[100:], y[100:]) > 0.85
