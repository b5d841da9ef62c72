"""Warnings that tell how far a search's answers can be trusted."""

import numpy as np

from robustkernel._base.caller import warn_caller

_MANY_COPIES = 0.05  # of the rows; most real tables have a few
_CLASSES_SHOWN = 5


class CopiesWarning(UserWarning):
    """The commands count the copies themselves."""


class ChanceWarning(UserWarning):
    """An evaluation judges the rows of all folds itself."""


def warn_of_copies(n_copies: int, n_rows: int, kept_together: bool) -> None:
    if n_copies < _MANY_COPIES * n_rows:
        return
    consequence = (
        "The folds keep copies together, so that they cannot vouch for one another."
        if kept_together
        else "Make sure that `cv` keeps copies together, or they will vouch for one another."
    )
    message = f"{n_copies:,} of {n_rows:,} rows are copies of other rows. {consequence}"
    warn_caller(message, CopiesWarning)


def warn_of_chance(fitted: bool = True) -> None:
    """There is more to say of a model that was `fitted` here than of another's probabilities."""
    more = "Its probabilities stay near the class shares, any view weights mean nothing, and no"
    warn_caller(
        "The model is no better than chance on held-out rows: there is no evidence that these "
        f"features predict the label. {more if fitted else 'No'} label is listed as suspect. Check "
        "that the labels are aligned with the rows; a weak signal needs more rows.",
        ChanceWarning,
    )


def warn_of_unpredicted(classes: np.ndarray) -> None:
    if not len(classes):
        return
    names = ", ".join(map(repr, classes[:_CLASSES_SHOWN].tolist()))
    if len(classes) > _CLASSES_SHOWN:
        names += f" and {len(classes) - _CLASSES_SHOWN} more"
    subject = f"Class {names} is" if len(classes) == 1 else f"Classes {names} are"
    warn_caller(
        f"{subject} never predicted, because another class is likelier for every held-out row. "
        "Rank the rows by their probabilities, or give a rare class more weight with a class "
        'weight of "balanced".',
    )
