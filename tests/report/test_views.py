from types import SimpleNamespace

import numpy as np
import pytest

from robustkernel._report.content import Audit
from robustkernel._report.fitted import mean_views
from robustkernel._report.view_scores import odd_rows


def test_the_folds_view_weights_are_averaged():
    folds = [SimpleNamespace(view_weights_={"a": a, "b": 1 - a}) for a in (0.1, 0.3)]
    heavy, light = mean_views(folds)
    assert (heavy.name, light.name) == ("b", "a")
    assert (light.weight, light.spread) == pytest.approx((0.2, 0.1))
    assert mean_views([]) == mean_views([object()]) == []


def test_a_reviewed_row_is_not_listed_as_swapped_again():
    estimator = SimpleNamespace(
        view_scores_={"view": ["a", "b"]},
        view_quality_=np.full((3, 2), 0.1),
        _swapped=np.array([0, -1, 1]),
        _beats_chance=True,
    )
    audit = Audit(estimator, [*"xyx"], [*"pqr"], trusted=np.array([True, False, False]))
    assert odd_rows(audit) == [("r", "x", "b", 0.1)]
