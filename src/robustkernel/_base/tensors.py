"""PyTorch's types and process-wide settings, as the solvers need them."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from robustkernel._base.arrays import Array, is_tensor


def as_float_tensor(X: Array) -> Array:
    """Return `X` detached and as float32 or float64, whichever holds its values exactly."""
    import torch

    if X.is_complex():
        raise ValueError("Complex data not supported: features are real.")
    try:
        torch.zeros(1, dtype=torch.float64, device=X.device)
    except (TypeError, RuntimeError) as error:
        raise ValueError(
            f"X is on the device {str(X.device)!r}, which has no float64, and the solvers need it. "
            "Pass X.cpu() instead."
        ) from error
    narrow = X.dtype.itemsize < 4 or X.dtype == torch.float32
    return X.detach().to(torch.float32 if narrow else torch.float64)


class _Precision:
    """Keeps float32 products exact for as long as any thread is inside one of our calls."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._callers = 0
        self._undo = ExitStack()

    @contextmanager
    def full(self, X: Any) -> Iterator[None]:
        """Turn off TF32 and autocast if `X` is a tensor: they keep three digits of a product."""
        if not is_tensor(X):
            yield
            return
        import torch

        with self._lock:
            if self._callers == 0:
                self._set_highest(torch)
            self._callers += 1
        try:
            with ExitStack() as stack:
                if torch.amp.is_autocast_available(X.device.type):
                    stack.enter_context(torch.autocast(X.device.type, enabled=False))
                yield
        finally:
            with self._lock:
                self._callers -= 1
                if self._callers == 0:
                    self._undo.close()

    def _set_highest(self, torch: Any) -> None:
        # PyTorch 2.9 added a setting per back end. The older, common one overwrites those, and
        # cannot be read once they contradict it.
        for backend in (torch.backends.cuda, torch.backends.mkldnn):
            with suppress(AttributeError):
                matmul = backend.matmul
                self._undo.callback(setattr, matmul, "fp32_precision", matmul.fp32_precision)
        with suppress(RuntimeError):
            common = torch.get_float32_matmul_precision()
            self._undo.callback(torch.set_float32_matmul_precision, common)
        torch.set_float32_matmul_precision("highest")


full_precision = _Precision().full
