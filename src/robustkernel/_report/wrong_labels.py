"""How many labels are wrong, in the words that the commands and the page share."""

from typing import Any

from robustkernel._models.templates import is_amount
from robustkernel._report.findings import Finding
from robustkernel._tables.messages import counted

_ROWS_TO_CHECK = 20
_WIDE = 0.05  # an interval of the wrong share


def about_wrong_labels(estimator: Any) -> Finding | None:
    """Return None for a crowd's model, an old file's, or one that is no better than chance."""
    count = getattr(estimator, "_label_count", None)
    if count is None or not estimator._beats_chance:
        return None
    shares = estimator.wrong_share_, *estimator.wrong_share_interval_
    likely, low, high = (round(share * count.labels) for share in shares)
    headline = f"About {counted(likely, 'label')} {'is' if likely == 1 else 'are'} wrong"
    details = [
        f"That is out of {count.labels:,}"
        + ", one for each group" * (estimator._subjects is not None)
        + ". Such a range is meant to hold the true number nine times in ten."
    ]
    if count.checked:
        found = round(count.found_share * count.labels)
        details.append(
            f"Of {count.checked:,} that were checked, {found:,} proved wrong, so about "
            f"{likely - found:,} probably remain ({low - found:,} to {high - found:,})."
        )
    if count.checked < _ROWS_TO_CHECK and shares[2] - shares[1] > max(_WIDE, shares[1]):
        details.append(
            f"Wrong labels and {'noise' if is_amount(estimator) else 'classes that overlap'} "
            "cannot be told apart here. Checking twenty rows, from the top of the review sheet, "
            "will settle it."
        )
    details.append("Errors that follow a rule which the model can learn are not counted.")
    return Finding(f"{headline} ({low:,} to {high:,}).", " ".join(details), "suspects")
