"""An id that repeats forms the groups."""

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import KFold

from robustkernel import RobustSVCCV, TableModel
from robustkernel._models.training import Roles, prepare
from robustkernel._tables.frames import from_frame

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
RANDOM = np.random.default_rng(0)
WHO = RANDOM.permutation(np.arange(180) % 30)
X = pd.DataFrame(RANDOM.normal(size=(30, 4))[WHO] + RANDOM.normal(0, 0.1, (180, 4))).add_prefix("x")
CODES = [f"P{n:03}" for n in WHO]


def rows_of(columns, **roles):
    return prepare(from_frame(X.assign(**columns, label=WHO % 2)), Roles("label", **roles), {})


@pytest.mark.parametrize(
    ("name", "values", "roles"),
    [
        ("patient", CODES, {}),
        ("Subject No.", WHO, {}),
        ("participant_id", WHO % 8, {}),
        ("Versuchstier", CODES, {}),
        ("key", WHO, {"id": "key"}),
        ("patient", CODES, {"drop": ["patient"]}),
        ("patient", CODES, {"views": {"one": ["x0"], "two": ["x1"]}}),
    ],
)
def test_the_rows_of_a_subject_share_a_group(name, values, roles):
    rows = rows_of({name: values, "visit_id": np.arange(180) // 2}, **roles)
    assert pd.factorize(rows.groups)[0].tolist() == pd.factorize(np.array(values))[0].tolist()
    assert name not in rows.plan.features.names and repr(name) in rows.encode().notes[0]


@pytest.mark.parametrize(
    ("columns", "roles"),
    [
        ({"subject": np.array(list("abcdefgh"))[WHO % 8]}, {}),
        ({"patient": WHO % 3}, {}),
        ({"shop": RANDOM.permutation(CODES)}, {}),
        ({"patient": CODES}, {"categorical": ["patient"]}),
    ],
)
def test_a_category_is_no_subject(columns, roles):
    rows = rows_of(columns, **roles)
    assert rows.groups is None and set(columns) < set(rows.plan.features.names)


def test_given_groups_count_and_a_gap_is_nobody():
    assert set(rows_of({"patient": CODES, "site": WHO % 2}, groups="site").groups) == {"0", "1"}
    assert len(set(rows_of({"patient": [None] * 3 + CODES[3:]}).groups)) == 33


def test_a_subjects_rows_do_not_vouch_for_its_label():
    def fit(cv=3, **metadata):
        template = RobustSVCCV(Cs=[10], gammas=[1], cv=cv)
        return TableModel(classifier=template).fit(X.assign(patient=CODES), WHO % 2, **metadata)

    model, grouped = fit(), fit(groups=WHO)
    np.testing.assert_allclose(model.estimator_.oof_decision_, grouped.estimator_.oof_decision_)
    assert "'patient' repeats" in model.notes_[0] and "groups=" in model.notes_[0]
    for other in (grouped, fit(KFold(3))):
        assert not any("repeats" in note for note in other.notes_)
