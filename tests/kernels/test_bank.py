import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import chi2_kernel, pairwise_kernels, rbf_kernel
from sklearn.preprocessing import StandardScaler

from robustkernel import Kernel
from robustkernel._kernels.bank import build_stack, fit_bank
from robustkernel._kernels.views import resolve_views

COLUMNS = ["a_1", "a_2", "b[1]", "b_2"]
X = np.random.default_rng(0).uniform(size=(20, 4)) * [1, 10, 100, 1000]
ONES = np.ones(20)


def matrices(kernels, rows=X, weights=ONES, **settings):
    return build_stack(fit_bank(kernels, None, rows, weights, **settings)[0], rows).array


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ("a_*", [0, 1]),
        ("b[1]", [2]),
        (["b_2", "a_*", "a_1"], [3, 0, 1]),
        (np.array([0, -1]), [0, 3]),
        (range(2), [0, 1]),
        (2, [2]),
        (slice(1, 3), [1, 2]),
        (slice("a_2", "b_2"), [1, 2, 3]),
        ([True, False, False, True], [0, 3]),
    ],
)
def test_every_way_to_select_columns(columns, expected):
    assert resolve_views({"v": columns}, 4, COLUMNS)["v"].tolist() == expected


@pytest.mark.parametrize("columns", ["c_*", ["a_1", "a_3"], [4], [], slice(9, 12), 1.5, [True]])
def test_a_bad_view_is_named(columns):
    with pytest.raises(ValueError, match="view 'mrna'"):
        resolve_views({"fine": [0], "mrna": columns}, 4, COLUMNS)


def test_names_need_a_data_frame():
    with pytest.raises(ValueError, match="Pass a DataFrame"):
        resolve_views({"mrna": "a_*"}, 4, None)


@pytest.mark.parametrize(
    ("kind", "parameters"),
    [
        ("linear", {}),
        ("cosine", {}),
        ("rbf", {"gamma": 0.3}),
        ("laplacian", {"gamma": 0.3}),
        ("poly", {"gamma": 0.3, "degree": 2, "coef0": 1.0}),
    ],
)
def test_kernels_are_scikit_learns_on_standardised_columns(kind, parameters):
    expected = pairwise_kernels(StandardScaler().fit_transform(X), metric=kind, **parameters)
    np.testing.assert_allclose(matrices(Kernel(kind, **parameters))[:, :, 0], expected, atol=1e-12)


def test_chi2_and_sparse_views_are_scaled_but_not_centred():
    Z = X / X.std(axis=0)
    np.testing.assert_allclose(
        matrices(Kernel("chi2", gamma=0.5))[:, :, 0], chi2_kernel(Z, gamma=0.5)
    )
    np.testing.assert_allclose(matrices("linear", sparse.csr_array(X))[:, :, 0], Z @ Z.T)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_only_a_view_with_tanimoto_is_left_as_it_is(form):
    bits = (np.random.default_rng(0).random((20, 8)) < np.linspace(0.2, 0.8, 8)) * 1.0
    kernels = {"sets": ["tanimoto", "linear"], "other": ["rbf"]}
    bank, _ = fit_bank(kernels, {"sets": range(8), "other": range(8)}, form(bits), ONES)
    tanimoto, linear, rbf = build_stack(bank, form(bits)).array.transpose(2, 0, 1)
    np.testing.assert_allclose(tanimoto, 1 - cdist(bits, bits, "jaccard"), atol=1e-15)
    np.testing.assert_allclose(linear, bits @ bits.T)
    scaled = bits / np.where(bits.mean(axis=0) < 0.5, 0.5, bits.std(axis=0))
    np.testing.assert_allclose(rbf, rbf_kernel(scaled, gamma=1 / scaled.var(axis=0).sum()))


def test_width_multiplies_the_typical_distance():
    expected = rbf_kernel(StandardScaler().fit_transform(X), gamma=1 / (4 * 3**2))
    np.testing.assert_allclose(matrices(Kernel("rbf", width=3))[:, :, 0], expected)
    kinds = ["rbf", "laplacian", "chi2", "poly"]
    np.testing.assert_allclose(
        matrices(kinds, X * 50, standardize=False), matrices(kinds, standardize=False)
    )


def test_scaling_and_widths_count_a_weight_as_repeats():
    counts = np.arange(20) % 3
    rows = np.repeat(np.arange(20), counts)
    for kinds in (None, ["chi2"]):
        weighted = matrices(kinds, weights=counts * 1.0)[rows][:, rows]
        np.testing.assert_allclose(weighted, matrices(kinds, X[rows], ONES[rows]), atol=1e-12)


def test_names_are_readable_and_distinct():
    kernels = {
        "a": ["rbf", "rbf", Kernel("poly", degree=2), Kernel("rbf", name="mine"), rbf_kernel]
    }
    bank, _ = fit_bank(kernels, {"a": [0, 1], "b": [2]}, X, ONES)
    assert [kernel.name for kernel in bank] == [
        *("a:rbf", "a:rbf #2", "a:poly(degree=2)", "a:mine", "a:rbf_kernel"),
        *("b:linear", "b:rbf(width=0.5)", "b:rbf", "b:laplacian"),
    ]


@pytest.mark.parametrize(
    ("kernels", "message"),
    [
        (["gauss"], "got 'gauss'"),
        ([], "empty"),
        ({"typo": ["rbf"]}, "entry for 'typo'"),
        ([np.eye(20)], r"np\.stack"),
        (Kernel("rbf", width=0), r"kernel 'rbf\(width=0\)': width"),
        (Kernel("rbf", gamma=-1, name="mine"), "kernel 'mine': gamma"),
        (Kernel(lambda A, B: -A @ B.T, name="mine"), "kernel 'mine'.* is indefinite"),
        (Kernel("poly", gamma=1e9, degree=99, name="mine"), "kernel 'mine' contains NaN or inf"),
    ],
)
def test_a_bad_kernel_is_named(kernels, message):
    with pytest.raises(ValueError, match=message):
        matrices(kernels)


def test_chi2_on_negative_values_names_its_view():
    with pytest.raises(ValueError, match="kernel 'counts:chi2': Negative"):
        fit_bank(["chi2"], {"counts": [0]}, X - 0.5, ONES)


def test_no_default_kernel_on_a_wide_view_is_nearly_the_identity():
    rows = np.random.default_rng(0).normal(size=(200, 50))
    stack = build_stack(fit_bank(None, None, rows, np.ones(200))[0], rows)
    sizes = stack.diagonals.mean(axis=1)
    assert (stack.scatters(np.ones(200)) / sizes)[1:].max() < 0.9


@pytest.mark.parametrize("store", [np.array, sparse.csr_array])
def test_a_rare_word_is_not_inflated(store):
    words = np.column_stack([7.0 * (np.arange(20) < count) for count in (1, 4, 10)])
    expected = rbf_kernel(2 * (words > 0), gamma=0.1)
    np.testing.assert_allclose(matrices(Kernel("rbf", gamma=0.1), store(words))[..., 0], expected)
