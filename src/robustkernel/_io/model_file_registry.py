"""The only classes that a model file may hold, under the names that files use for them.

These names, and each class's arguments and attributes, are the file format: a class may move
or be renamed, but its name here stays.
"""

from dataclasses import dataclass
from inspect import isabstract
from types import ModuleType
from typing import Self

from robustkernel import criteria, losses
from robustkernel._estimators.mkl import MKLClassifier
from robustkernel._estimators.mkl_cv import MKLClassifierCV
from robustkernel._estimators.svc import RobustSVC
from robustkernel._estimators.svc_cv import RobustSVCCV
from robustkernel._io.encoder import ColumnEncoder
from robustkernel._io.matrix_encoders import SparseEncoder, StackEncoder
from robustkernel._io.table_model import TableModel
from robustkernel._kernels.bank import ViewKernel
from robustkernel._kernels.combined import CombinedKernel, CombinedStack
from robustkernel._kernels.expansion import Expansion, Term
from robustkernel._kernels.functions import KernelFunction, PrecomputedKernel
from robustkernel._kernels.spec import Kernel
from robustkernel._kernels.views import View


@dataclass(frozen=True)
class NotSaved:
    """Stands in for a splitter, a scorer or a random generator. Fitting again refuses it."""

    description: str

    @classmethod
    def describing(cls, value: object) -> Self:
        return cls(getattr(value, "__name__", type(value).__name__))

    def __repr__(self) -> str:
        return f"<{self.description}, which the model file did not keep: set it again>"


def _by_public_name(prefix: str, module: ModuleType) -> dict[str, type]:
    """Name each class as users do in ``loss="rch"``, which is already a lasting promise."""
    classes = (getattr(module, name) for name in module.__all__)
    return {f"{prefix}.{cls.name}": cls for cls in classes if not isabstract(cls)}


MODELS: dict[str, type] = {
    "MKLClassifier": MKLClassifier,
    "MKLClassifierCV": MKLClassifierCV,
    "RobustSVC": RobustSVC,
    "RobustSVCCV": RobustSVCCV,
    "TableModel": TableModel,
}

CLASSES: dict[str, type] = {
    **MODELS,
    **_by_public_name("loss", losses),
    **_by_public_name("criterion", criteria),
    "Kernel": Kernel,
    "view": View,
    "kernel.on_view": ViewKernel,
    "kernel.combined": CombinedKernel,
    "kernel.combined_stack": CombinedStack,
    "kernel.function": KernelFunction,
    "kernel.precomputed": PrecomputedKernel,
    "expansion": Expansion,
    "expansion.term": Term,
    "encoder.columns": ColumnEncoder,
    "encoder.sparse": SparseEncoder,
    "encoder.stack": StackEncoder,
    "not_saved": NotSaved,
}
