"""A fitted estimator together with the way from a table's columns to its input."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from robustkernel._io.encoder import ColumnEncoder
from robustkernel._io.formats.header import choose_layout, numbered
from robustkernel._io.matrix_encoders import SparseEncoder, StackEncoder
from robustkernel._io.messages import InputError
from robustkernel._io.table import Table, from_frame


@dataclass(frozen=True, eq=False, repr=False)
class TableModel:
    """A classifier that predicts from a DataFrame: what ``robustkernel fit`` saves.

    Get one from `robustkernel.load`. Columns match by name, in any order and letter case, and
    extra ones are ignored. They are imputed, scaled and encoded as the training rows were.

    A model fitted on a LIBSVM file takes a sparse matrix whose column ``j`` is the file's index
    ``j``. One fitted on kernels takes a stack of shape (rows, training rows, kernels),
    or, if the kernels came as tables, a DataFrame with the same columns.

    Attributes
    ----------
    encoder : object
        What was learned about the columns.
    estimator : RobustSVCCV or MKLClassifierCV
        The classifier, fitted on the encoded columns.
    target : str
        Name of the column of labels.
    id : str or None
        Name of the column that identifies a row.
    views : dict of str to tuple of str
        Each view's columns. Empty for a model without views.
    columns : tuple of str
        All columns of the training table, in order.
    missing : tuple of str
        Further words for "no value" that the fit was given.
    """

    encoder: ColumnEncoder | SparseEncoder | StackEncoder
    estimator: Any
    target: str
    id: str | None
    views: dict[str, tuple[str, ...]]
    columns: tuple[str, ...]
    missing: tuple[str, ...]

    @property
    def classes_(self) -> NDArray:
        """The labels as typed: integers if all were plain integers, otherwise strings."""
        return self.estimator.classes_

    def predict(self, X: pd.DataFrame) -> NDArray:
        """Predict a label for each row.

        Parameters
        ----------
        X : DataFrame
            Has at least the columns that the model uses.

        Returns
        -------
        ndarray of shape (n_rows,)
        """
        return self.estimator.predict(self._encode(X))

    def predict_proba(self, X: pd.DataFrame) -> NDArray:
        """Estimate the probability that each class is a row's true one.

        Parameters
        ----------
        X : DataFrame
            Has at least the columns that the model uses.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            Columns are in the order of `classes_`.
        """
        return self.estimator.predict_proba(self._encode(X))

    def decision_function(self, X: pd.DataFrame) -> NDArray:
        """Score each row.

        Parameters
        ----------
        X : DataFrame
            Has at least the columns that the model uses.

        Returns
        -------
        ndarray of shape (n_rows,) or (n_rows, n_classes)
            With two classes, a positive score favours ``classes_[1]``.
        """
        return self.estimator.decision_function(self._encode(X))

    @property
    def _numbered(self) -> bool:
        """Whether the training file had no header."""
        return bool(self.columns) and list(self.columns) == numbered(len(self.columns))

    @property
    def _needed(self) -> tuple[str, ...]:
        """The columns that new rows must have."""
        if isinstance(self.encoder, StackEncoder):
            return tuple(name for names in self.encoder.columns for name in names)
        return self.encoder.names if isinstance(self.encoder, ColumnEncoder) else ()

    @property
    def _layouts(self) -> list[list[str]]:
        """The columns that new rows without a header may have."""
        if not isinstance(self.encoder, ColumnEncoder):
            return []
        unused = set(self.columns) - set(self.encoder.names)
        return [[n for n in self.columns if n not in out] for out in ((), {self.target}, unused)]

    def _encode(self, X: Any) -> Any:
        if isinstance(self.encoder, ColumnEncoder):
            if not isinstance(X, pd.DataFrame):
                raise InputError(
                    f"Columns match by name, so X must be a DataFrame, not {type(X).__name__}."
                )
            if self._numbered and list(X.columns) == list(range(X.shape[1])):
                # pandas counts from 0 where there is no header, and the model counts from 1.
                X = X.set_axis(choose_layout("X", X.shape[1], self._layouts), axis=1)
            return self.encoder.transform(from_frame(X, self.encoder.names, self.missing))
        if isinstance(X, pd.DataFrame) and self._needed:
            return self.encoder.transform(from_frame(X, self._needed, self.missing))
        matrix = sparse.csr_matrix(X) if isinstance(self.encoder, SparseEncoder) else np.asarray(X)
        if isinstance(self.encoder, SparseEncoder) and (shift := self.encoder.likely_shift(matrix)):
            raise InputError(
                f"The columns of X seem to lie one to the {'left' if shift > 0 else 'right'} of "
                "the training file's indices. Column j must be index j, as "
                "load_svmlight_file(..., zero_based=True) reads a file that counts the same way."
            )
        return self.encoder.transform(Table("X", {}, np.arange(matrix.shape[0]), matrix))

    def __repr__(self) -> str:
        return f"TableModel(target={self.target!r}, estimator={type(self.estimator).__name__})"
