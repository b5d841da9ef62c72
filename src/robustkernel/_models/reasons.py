"""The columns that speak most for a row's class, in the user's own names and values."""

import re
import string
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils import gen_batches

from robustkernel._models.templates import estimator_of
from robustkernel._models.training import Encoder
from robustkernel._tables.cells import BLANKS
from robustkernel._tables.column import Column
from robustkernel._tables.encoding.encoder import ColumnEncoder
from robustkernel._tables.encoding.matrices import SparseEncoder
from robustkernel._tables.encoding.text import TextEncoder
from robustkernel._tables.encoding.vectors import VectorEncoder
from robustkernel._tables.table import Table

_LONG_FRACTION = re.compile(r"-?\d+\.\d{7,}(e[-+]\d+)?")
_WORDS, _LONGEST_VALUE = 4, 40
_PARTS_AT_ONCE, _SPARSE_ROWS_AT_ONCE = 2**22, 64


class Reason(NamedTuple):
    text: str
    part: float


def can_explain(estimator: Any) -> bool:
    return getattr(estimator, "_reference", None) is not None


def column_names(encoder: Encoder) -> list[str]:
    """The names of the columns that a model's parts and importances belong to."""
    if isinstance(encoder, SparseEncoder):
        return [f"index {index}" for index in encoder.indices]
    return list(encoder.names) if isinstance(encoder, ColumnEncoder) else []


def named_importances(model: Any) -> pd.DataFrame:
    """Return the `share` and `spread` of each column of a model that `can_explain`."""
    shares, spreads = estimator_of(model)._known_importances(by_source=True)
    names = getattr(model, "feature_names_in_", [f"x{at}" for at in range(len(shares))])
    if hasattr(model, "encoder_"):
        names = column_names(model.encoder_)
    return pd.DataFrame({"share": shares, "spread": spreads}, names[: len(shares)])


def top_reasons(
    estimator: Any,
    encoder: Encoder,
    table: Table,
    count: int,
    classes: NDArray | None,
    rivals: NDArray | None = None,
    X: Any = None,
) -> Iterator[list[Reason]]:
    """Yield each row's columns with the largest positive parts in the score of its class.

    `classes` are positions in `classes_`. Where a row's rival is another class, the parts are those
    of the lead over it. An amount has none, and gets the parts that are largest in size.
    `X` is the table's encoding, if that is at hand.
    """
    if not len(table):
        return
    X = encoder.transform(table) if X is None else X
    either, classes = classes is None, np.ones(len(table)) if classes is None else classes
    names, rivals = column_names(encoder), classes if rivals is None else rivals
    sources = encoder.sources if isinstance(encoder, ColumnEncoder) else np.arange(X.shape[1])
    describe = _Describer(encoder, table, names, sources)
    size = _PARTS_AT_ONCE // (X.shape[1] * (len(estimator._expansion.intercept) + 1))
    for batch in gen_batches(len(table), _SPARSE_ROWS_AT_ONCE if sparse.issparse(X) else size + 1):
        columns, parts = _parts(estimator, X[batch], sources, classes[batch], rivals[batch])
        owners = sources[columns]
        for row, own in enumerate(parts, batch.start):
            totals = np.bincount(owners, own, len(names))
            sizes = np.abs(totals) if either else totals
            best = np.argsort(-sizes, kind="stable")[:count]
            # A text is measured from no words at all, which may speak for the class even more.
            best = best[sizes[best] > 0] if sizes.max() > 0 else describe.texts[:count]
            yield [
                Reason(
                    describe(row, at, columns, -own if either and totals[at] < 0 else own),
                    float(totals[at]),
                )
                for at in best
            ]


def _parts(
    estimator: Any, X: Any, sources: NDArray, classes: NDArray, rivals: NDArray
) -> tuple[NDArray, NDArray]:
    """Return some columns of `X` and their (rows, columns) parts.

    Of a sparse matrix, the columns that are empty here count as one for each source.
    """
    stands_for = np.arange(X.shape[1])
    if sparse.issparse(X):
        empty = np.setdiff1d(stands_for, X.indices)
        first = np.zeros(sources.max() + 1, np.intp)
        first[sources[empty]] = empty
        stands_for[empty] = first[sources[empty]]
    columns, slots = np.unique(stands_for, return_inverse=True)
    if hasattr(estimator, "feature_names_in_"):
        X = pd.DataFrame(X, columns=estimator.feature_names_in_)
    parts, rows = estimator._explain(X, slots), np.arange(len(classes))
    if parts.ndim == 2:
        return columns, parts * (2.0 * classes - 1)[:, None]
    return columns, parts[rows, :, classes] - parts[rows, :, rivals] * (rivals != classes)[:, None]


class _Describer:
    def __init__(self, encoder: Encoder, table: Table, names: list[str], sources: NDArray) -> None:
        self._encoder, self._table, self._names = encoder, table, names
        self._columns = table.match(names) if table.columns else {}
        self._texts = encoder.parts(TextEncoder) if isinstance(encoder, ColumnEncoder) else {}
        self._vectors = encoder.parts(VectorEncoder) if isinstance(encoder, ColumnEncoder) else {}
        self.texts = np.array([names.index(name) for name in self._texts], np.intp)
        self._starts = {name: np.argmax(sources == names.index(name)) for name in self._texts}

    def __call__(self, row: int, source: int, columns: NDArray, parts: NDArray) -> str:
        name = self._names[source]
        if isinstance(self._encoder, SparseEncoder):
            index, matrix = self._encoder.indices[source], self._table.matrix
            return f"{name} = {matrix[row, index] if index < matrix.shape[1] else 0:g}"
        if name in self._vectors:
            return name
        if name not in self._columns or (value := _text(self._columns[name], row)) in BLANKS:
            return f"{name} is missing"
        if name in self._texts:
            words = _strongest(self._texts[name].words(value), columns - self._starts[name], parts)
            return f"{name}: {', '.join(words)}" if words else name
        return f"{name} = {_short(value)}"


def _text(column: Column, row: int) -> str:
    text = column.texts.values[column.texts.codes[row]]
    return f"{float(text):.6g}" if _LONG_FRACTION.fullmatch(text) else text


def _strongest(words: dict[str, list[int]], terms: NDArray, parts: NDArray) -> list[str]:
    """Words that have a term in common share its part. `terms` are sorted."""
    uses = Counter(term for own in words.values() for term in own)
    found = parts[terms.searchsorted(list(uses)).clip(max=len(terms) - 1)]
    shares = {term: part / uses[term] for term, part in zip(uses, found.tolist(), strict=True)}
    totals: dict[str, float] = {}
    for word, own in words.items():
        shown = _short(word.strip(string.punctuation) or word)
        totals[shown] = totals.get(shown, 0) + sum(shares[term] for term in own)
    return [word for word in sorted(totals, key=lambda w: -totals[w])[:_WORDS] if totals[word] > 0]


def _short(text: str) -> str:
    text = " ".join(text.split())
    return text if len(text) <= _LONGEST_VALUE else text[: _LONGEST_VALUE - 3] + "..."
