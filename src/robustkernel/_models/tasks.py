"""Whether a column of numbers holds amounts, or the codes of classes."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from robustkernel._base.arrays import spread
from robustkernel._kernels.absence import zero_filled
from robustkernel._models.training import Roles, make_plan
from robustkernel._tables.labels import MAX_CLASSES
from robustkernel._tables.messages import log, option, quietly, quoted
from robustkernel._tables.table import Table

_FEW_VALUES = 10  # so few, each of which repeats, serve as classes whatever they mean
_JUDGED_ROWS, _SHUFFLES = 2000, 200


def with_task(table: Table, roles: Roles) -> Roles:
    """Decide on the task unless it is given, and say so where the target could be either."""
    roles = roles.resolve(table)
    column = table.columns[str(roles.target)]
    if roles.task or roles.target in roles.categorical:
        return roles
    values, words, *_ = column.parsed
    numbers = values[np.isfinite(values)]
    distinct, name = np.unique(numbers), quoted(column.name)
    is_whole, repeats = not (distinct % 1).any(), 2 * len(distinct) <= len(numbers)
    # Codes such as 007 and 7 are different classes, and not one number.
    is_coded = any(text[:1] == "0" and text[1:2].isdecimal() for text in column.texts.values)
    if is_coded or words.sum() > len(numbers) / 10:
        return roles
    if len(distinct) <= _FEW_VALUES and (is_whole or repeats):
        return roles
    if not is_whole:
        reason = "it has fractions"
    elif not repeats or len(distinct) > MAX_CLASSES:
        reason = "its values seldom repeat"
    elif not words.any() and _is_ordered(table, roles, values):
        reason = "rows with neighbouring values are alike"
    else:
        log.info(
            f"Took the {len(distinct):,} numbers in {name} for classes, since nothing shows that "
            f"neighbouring ones are alike. For an amount, pass {option('task', 'regression')}."
        )
        return roles
    log.info(
        f"Took {name} for an amount, since {reason}. For classes, pass "
        f"{option('task', 'classification')}."
    )
    return replace(roles, task="regression")


def _is_ordered(table: Table, roles: Roles, values: NDArray) -> bool:
    """Whether rows with neighbouring values are at least half as alike as rows with equal ones."""
    rows = spread(np.flatnonzero(np.isfinite(values)), _JUDGED_ROWS)
    sample = table.take(rows, among=rows)
    with quietly():
        plan = make_plan(sample, replace(roles, task="regression"), {})
        X = zero_filled(plan.select(sample).encode().X)
    codes = np.unique(values[rows], return_inverse=True)[1]
    products, sizes = _mean_products(X, codes), np.bincount(codes)
    same = np.average(products.diagonal(), weights=sizes - 1 + 1e-12)

    def neighbours(order: NDArray) -> float:
        pairs = order[:-1], order[1:]
        return np.average(products[pairs], weights=np.sqrt(sizes[pairs[0]] * sizes[pairs[1]]))

    random, found = np.random.default_rng(0), neighbours(np.arange(len(sizes)))
    by_chance = max(neighbours(random.permutation(len(sizes))) for _ in range(_SHUFFLES))
    return bool(found > max(same / 2, by_chance))


def _mean_products(X: Any, codes: NDArray) -> NDArray:
    """Return, for each two values, the mean centred product of two rows that have them."""
    gram = X.mean(axis=2) if X.ndim == 3 else X @ X.T
    gram = np.array(gram.toarray() if sparse.issparse(gram) else gram, dtype=float)
    gram -= gram.mean(axis=0)
    gram -= gram.mean(axis=1, keepdims=True)
    np.fill_diagonal(gram, 0)
    members, sizes = np.eye(codes.max() + 1)[codes], np.bincount(codes)
    return members.T @ gram @ members / (np.outer(sizes, sizes) - np.diag(sizes)).clip(1)
