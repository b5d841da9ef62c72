import tracemalloc
import warnings
from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse

from robustkernel import losses
from robustkernel._classification.labels import Labels
from robustkernel._cli.console import naming_flags
from robustkernel._kernels.pairwise import laplacian_exponent
from robustkernel._models.training import Roles, prepare
from robustkernel._solvers.fit import fit_planned
from robustkernel._solvers.footprint import Sizes
from robustkernel._solvers.plan import Request, plan_fit
from robustkernel._solvers.stopping import Stopping
from robustkernel._tables.formats.options import ReadOptions
from robustkernel._tables.formats.reading import read_table


def pytest_collection_modifyitems(items):
    for item in items:
        if "torch" in item.fixturenames:
            item.add_marker(pytest.mark.tensors)


@pytest.fixture(scope="session")
def workers():
    """Three worker processes on this machine, which are slow to start."""
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(
        n_workers=3,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",  # None would still open port 8787
    ) as started:
        yield started


@pytest.fixture(scope="module")
def cluster(workers):
    """A client of those workers."""
    with workers.get_client() as client:
        client.wait_for_workers(3)
        yield client


@pytest.fixture
def peak_bytes():
    """Run a job, and return its result and the most bytes that it held at once."""
    # Loading Numba and its loops is paid once per process, and is no part of a job.
    for form, dtype in (
        (np.array, "float32"),
        (np.array, "float64"),
        (sparse.csr_array, "float64"),
    ):
        laplacian_exponent(form(np.eye(2)), np.eye(2), 1.0, dtype)

    def run(job):
        tracemalloc.start()
        try:
            return job(), tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    return run


@pytest.fixture(scope="session")
def torch():
    return pytest.importorskip("torch")


@pytest.fixture
def device(torch, monkeypatch):
    """CUDA, or else a CPU whose tensors, like CUDA's, reach NumPy only through `cpu()`."""
    if torch.cuda.is_available():
        return "cuda"
    to_numpy = torch.Tensor.numpy

    def cpu(tensor):
        fetched = tensor.detach()
        fetched.on_host = True
        return fetched

    def numpy(tensor):
        assert hasattr(tensor, "on_host"), "a CUDA tensor cannot be read by NumPy"
        return to_numpy(tensor)

    monkeypatch.setattr(torch.Tensor, "cpu", cpu)
    monkeypatch.setattr(torch.Tensor, "numpy", numpy)
    return "cpu"


@pytest.fixture(scope="session")
def blobs():
    """Make overlapping Gaussian classes, with a share of the labels redrawn."""

    def make(n=120, classes=2, features=4, noise=0.0, seed=0):
        rng = np.random.default_rng(seed)
        y = np.arange(n) % classes
        X = rng.normal(size=(n, features)) + 2.2 * np.eye(features)[y % features]
        flipped = rng.random(n) < noise
        return X, np.where(flipped, (y + rng.integers(1, classes, n)) % classes, y)

    return make


@pytest.fixture(scope="session")
def fit_by_plan():
    """Fit one kernel as `RobustSVC` does, but with changes to the plan."""

    def fit(X, y, kernel, C, loss, rank="auto", tol=1e-3, block_rows=4096, **changes):
        responses, loss = Labels.of(y * 1, max(2, y.max() + 1)).responses, losses._resolve(loss)
        request = Request(rank, stopping=Stopping(tol))
        plan = plan_fit(Sizes.of(kernel, X, responses.weights), request, C)
        plan = replace(plan, footprint=replace(plan.footprint, block_rows=block_rows), **changes)
        return fit_planned(kernel, X, responses, C, loss, plan)

    return fit


@pytest.fixture
def flags():
    """Let messages name flags, as they do in a command."""
    with naming_flags():
        yield


@pytest.fixture
def read(tmp_path, flags):
    """Save text or bytes under a name, and read the file back as a table."""

    def read(content, name="data.csv", **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, ReadOptions(**options))

    return read


@pytest.fixture
def learn():
    """Return a table's encoded matrix and labels, failing on any warning."""

    def learn(table, target="label", **roles):
        with warnings.catch_warnings():
            warnings.simplefilter("error", UserWarning)
            rows = prepare(table, Roles(target, **roles), {})
            return rows.encode()[1], rows.y.tolist()

    return learn
