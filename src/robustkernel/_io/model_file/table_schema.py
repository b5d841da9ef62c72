"""The part of the schema that leads from a table's columns to an estimator's input."""

from numbers import Integral

from numpy import ndarray

from robustkernel._estimators.base import KernelClassifier
from robustkernel._io.encoder import ColumnEncoder
from robustkernel._io.matrix_encoders import SparseEncoder, StackEncoder
from robustkernel._io.model_file.record import Field, Record
from robustkernel._io.table_model import TableModel

_NAMES = tuple | list

TABLE_MODELS = {
    "TableModel": Record(
        TableModel,
        encoder=Field(ColumnEncoder | SparseEncoder | StackEncoder),
        estimator=Field(KernelClassifier),
        target=Field(str),
        id=Field(str | None),
        views=Field(dict),
        columns=Field(_NAMES),
        missing=Field(_NAMES),
    ),
}

ENCODERS = {
    "encoder.columns": Record(
        ColumnEncoder,
        numeric=Field(_NAMES),
        means=Field(ndarray),
        offsets=Field(ndarray),
        factors=Field(ndarray),
        categorical=Field(_NAMES),
        categories=Field(_NAMES),
        limits=Field(ndarray | None, default=None),
        ranges=Field(ndarray | None, "extent", default=None),
    ),
    "encoder.sparse": Record(
        SparseEncoder,
        indices=Field(ndarray),
        offsets=Field(ndarray | None),
        factors=Field(ndarray),
        shares=Field(ndarray | None, default=None),
    ),
    "encoder.stack": Record(
        StackEncoder,
        width=Field(Integral),
        labelled=Field(ndarray),
        kernel_names=Field(_NAMES),
        columns=Field(_NAMES, default=()),
    ),
}
