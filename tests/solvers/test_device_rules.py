"""All four estimators on a CPU tensor that passes for a CUDA one, and keeps CUDA's rules."""

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.metrics.pairwise import rbf_kernel

from robustkernel import MKLClassifier, MKLClassifierCV, RobustSVC, RobustSVCCV
from robustkernel._kernels.functions import KINDS


def leaves(value):
    if isinstance(value, list | tuple):
        return [leaf for each in value for leaf in leaves(each)]
    return [value]


@pytest.fixture
def cuda(torch, monkeypatch):
    """The pretended device. Its tensors reach NumPy only through `cpu()`, and meet no host array.

    As on a real one, scalars and indices may come from the host.
    """
    device = torch.device("cuda", 0)

    class OnDevice(torch.Tensor):
        """PyTorch gives this class to every result that is computed from one."""

    def on_host(value):
        return (isinstance(value, np.ndarray) or type(value) is torch.Tensor) and value.ndim > 0

    class Rules(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            kwargs, name = kwargs or {}, function.__name__
            if kwargs.get("device") == device:
                made = function(*args, **kwargs | {"device": "cpu"})
                return made if isinstance(made, OnDevice) else made.as_subclass(OnDevice)
            operands = leaves([args, list(kwargs.values())])
            if not any(isinstance(each, OnDevice) for each in operands):
                return function(*args, **kwargs)
            if function == torch.Tensor.device.__get__:
                return device
            if name == "cpu":
                return args[0].as_subclass(torch.Tensor).clone()
            if name in ("__getitem__", "__setitem__"):
                operands = [args[0], *args[2:]]
            if name in ("numpy", "__array__") or any(map(on_host, operands)):
                raise RuntimeError(f"{name} mixes host and device memory")
            return function(*args, **kwargs)

    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda *_: (2**33, 2**33))
    with Rules():
        yield device


def test_the_pretended_device_refuses_what_cuda_does(torch, cuda):
    host, there = torch.ones(3), 2 * torch.ones(3, device=cuda)
    assert there.device == cuda and (there[[0, 1]].cpu().numpy() == 2).all()
    for mistake in (
        lambda: np.asarray(there),
        lambda: there + host,
        lambda: there * np.ones(3),
        lambda: torch.concat([there, host]),
        lambda: host[there > 0],
    ):
        with pytest.raises(RuntimeError, match="mixes host and device"):
            mistake()


VIEWS = {"views": {"first": [0, 1], "second": [2, 3]}}
GRID = {"Cs": [0.3, 3.0], "cv": 3}
CASES = [
    *((RobustSVC(kernel=kind, rank=rank), 120) for kind in KINDS for rank in (None, 30)),
    *((RobustSVC(loss=loss), 2100) for loss in ("rch", "pinball", "ramp")),
    (RobustSVC(kernel="precomputed", class_weight="balanced"), 120),
    (RobustSVCCV(gammas=[0.2, 1], losses=["rch", "hinge"], **GRID), 120),
    (RobustSVCCV(gammas=[1], **GRID), 1100),
    (RobustSVCCV(kernel="precomputed", **GRID), 120),
    (RobustSVCCV(kernel="linear", **GRID), 120),
    (MKLClassifier(**VIEWS), 120),
    (MKLClassifier(shared=False, loss="rch", **VIEWS), 120),
    (MKLClassifier(rank=20, **VIEWS), 300),
    (MKLClassifier(rank=20, loss="rch", **VIEWS), 300),
    (MKLClassifierCV(**VIEWS, **GRID), 120),
    (MKLClassifierCV(["rbf"], rank=20, **VIEWS, **GRID), 300),
]


@pytest.mark.parametrize(
    ("estimator", "n_rows"), CASES, ids=lambda each: " ".join(str(each).split())
)
def test_a_fit_on_the_device_matches_numpy(torch, cuda, blobs, estimator, n_rows):
    X, y = blobs(n_rows, classes=3, noise=0.1)
    X, weights = (X - X.min()) / 4, np.arange(n_rows) % 4
    if getattr(estimator, "kernel", None) == "precomputed":
        X = rbf_kernel(X, gamma=1.0)
    data = [torch.asarray(each, device=cuda) for each in (X, y, weights)]
    model, expected = clone(estimator).fit(*data), clone(estimator).fit(X, y, weights)
    for method in ("decision_function", "predict_proba", "combined_kernel"):
        if hasattr(model, method):
            result = getattr(model, method)(data[0])
            assert result.device == cuda
            np.testing.assert_allclose(result.cpu(), getattr(expected, method)(X), atol=0.02)
    assert model.predict(data[0]).device == cuda
    assert model.score(*data) == pytest.approx(expected.score(X, y, weights), abs=0.01)
