"""The tensor path against NumPy's results: on CUDA where there is one, else on the CPU."""

import numpy as np
import pytest

from robustkernel import MKLClassifier, RobustSVC, RobustSVCCV
from robustkernel._kernels.functions import KINDS
from robustkernel._solvers.admm import ADMM


@pytest.mark.parametrize("rank", [None, 30])
@pytest.mark.parametrize("kernel", [*KINDS, lambda A, B: (A @ B.T + 1) ** 2])
def test_each_kernel_matches_numpy(torch, device, blobs, kernel, rank):
    X, y = blobs(150, classes=3, noise=0.1)
    X = np.abs(X) / 2
    tensor = torch.asarray(X, device=device)
    model = RobustSVC(kernel=kernel, rank=rank).fit(tensor, torch.asarray(y, device=device))
    expected = RobustSVC(kernel=kernel, rank=rank).fit(X, y)
    scores, predicted = model.decision_function(tensor), model.predict(tensor)
    assert scores.device == predicted.device == tensor.device
    np.testing.assert_allclose(scores.cpu(), expected.decision_function(X), atol=1e-4)
    np.testing.assert_array_equal(model.predict(X), predicted.cpu())


@pytest.mark.parametrize("loss", ["rch", "pinball", "ramp", "c_loss"])
@pytest.mark.parametrize("n", [600, 2500])
def test_float32_tensors_with_weights_match_numpy(torch, device, blobs, n, loss):
    X, y = blobs(n, noise=0.2)
    X, weights = X.astype(np.float32), np.random.default_rng(0).integers(0, 3, n)
    tensor = torch.asarray(X, device=device).requires_grad_()
    model = RobustSVC(loss=loss).fit(tensor, y, torch.asarray(weights, device=device))
    expected = RobustSVC(loss=loss).fit(X, y, weights)
    assert (model.predict(tensor).cpu().numpy() == expected.predict(X)).mean() > 0.99
    assert model.objective_path_[-1] == pytest.approx(expected.objective_path_[-1], rel=2e-3)


def test_a_precomputed_tensor_and_text_labels(torch, device, blobs):
    X, y = blobs(300)
    K, names = X @ X.T, np.array(["no", "yes"])[y]
    tensor = torch.asarray(K, device=device)
    predicted = RobustSVC(kernel="precomputed").fit(tensor, names).predict(tensor)
    assert predicted.tolist() == RobustSVC(kernel="precomputed").fit(K, names).predict(K).tolist()


@pytest.mark.parametrize("n", [200, 1200])
def test_a_search_matches_numpy(torch, device, blobs, n):
    X, y = blobs(n, noise=0.2)
    tensor, grid = torch.asarray(X, device=device), {"Cs": [0.3, 3.0], "gammas": [0.1]}
    model, expected = RobustSVCCV(**grid).fit(tensor, y), RobustSVCCV(**grid).fit(X, y)
    probabilities = model.predict_proba(tensor)
    assert probabilities.device == tensor.device
    np.testing.assert_allclose(probabilities.cpu(), expected.predict_proba(X), atol=0.03)


def test_iterations_never_wait_for_the_device(torch, device, blobs, monkeypatch):
    """Reads of a tensor's values grow with the rounds of a fit, not with its iterations."""
    reads = []
    for name in ("cpu", "item", "tolist", "__bool__", "__float__", "__int__", "__array__"):
        original = getattr(torch.Tensor, name)
        spy = lambda *args, _read=original, **more: reads.append(1) or _read(*args, **more)  # noqa: E731
        monkeypatch.setattr(torch.Tensor, name, spy)
    X, y = blobs(200, noise=0.2)
    run, by_length = ADMM.run, {}

    def counted(admm, round_, coef, iterations):
        reads.clear()
        result = run(admm, round_, coef, iterations)
        by_length[iterations] = len(reads)
        return result

    monkeypatch.setattr(ADMM, "run", counted)
    RobustSVC(rank=20, tol=1e-9).fit(torch.asarray(X, device=device), y)
    # The first round also places the rows.
    (_, *later) = by_length.values()
    assert max(by_length) > 20 and len(set(later)) == 1 and later[0] > 0


def test_nan_in_a_tensor_is_named(torch, blobs):
    X, y = blobs()
    X[3, 0] = np.inf
    with pytest.raises(ValueError, match="NaN or infinity"):
        RobustSVC().fit(torch.asarray(X), y)


@pytest.mark.parametrize("dtype", ["bfloat16", "float16", "int64", "uint8", "bool"])
@pytest.mark.parametrize("estimator", [RobustSVC, MKLClassifier])
def test_any_real_dtype_fits_like_its_values(torch, device, blobs, dtype, estimator):
    X, y = blobs(60)
    tensor = torch.asarray(X.clip(0) * 3, device=device).to(getattr(torch, dtype))
    values, labels = tensor.double().cpu().numpy(), torch.asarray(y).to(tensor.dtype)
    scores = estimator().fit(tensor, labels).decision_function(tensor)
    expected = estimator().fit(values, y).decision_function(values)
    np.testing.assert_allclose(scores.cpu(), expected, atol=1e-4)


@pytest.mark.parametrize("by_backend", [False, True])
def test_tf32_and_autocast_are_off_inside_and_restored_after(torch, device, blobs, by_backend):
    matmul, seen = torch.backends.cuda.matmul, set()
    if by_backend and not hasattr(matmul, "fp32_precision"):
        pytest.skip("this PyTorch has one setting for all back ends")

    def kernel(A, B):
        seen.add((torch.get_float32_matmul_precision(), torch.is_autocast_enabled(device)))
        return A @ B.T

    X, y = blobs(60)
    X = torch.asarray(X, device=device)
    try:
        if by_backend:
            matmul.fp32_precision = "tf32"
        else:
            torch.set_float32_matmul_precision("medium")
        with torch.autocast(device):
            RobustSVC(kernel=kernel).fit(X, y).predict(X)
            assert torch.is_autocast_enabled(device)
        after = matmul.fp32_precision if by_backend else torch.get_float32_matmul_precision()
    finally:
        torch.set_float32_matmul_precision("highest")
    assert (seen, after) == ({("highest", False)}, "tf32" if by_backend else "medium")


def test_a_device_without_float64_is_named(torch, blobs, monkeypatch):
    def zeros(*_, **__):
        raise TypeError("Cannot convert a MPS Tensor to float64 dtype")

    X, y = blobs()
    monkeypatch.setattr(torch, "zeros", zeros)
    with pytest.raises(ValueError, match="device 'cpu', which has no float64"):
        RobustSVC().fit(torch.asarray(X), y)
