import numpy as np
import pytest

from robustkernel._cli.inputs import from_specs
from robustkernel._models.training import Roles, prepare
from robustkernel._tables.messages import InputError, InputWarning

TEXT = """name,a_1,a_2,b.1,age,site,w,Outcome
p,1,2,3,30,x,1,yes
q,2,1,5,40,x,2,no
r,3,3,4,50,y,0,yes
s,4,5,1,60,y,1,no
"""
ROLES = {"target": "outcome", "id": "NAME", "groups": "site", "weight": "7"}


def rows_of(table, views=(), **roles):
    return prepare(table, Roles(**ROLES | roles, views=from_specs(views)), {})


def test_columns_with_a_role_are_no_features(read):
    rows = rows_of(read(TEXT), drop=["A_*", "age"])
    assert (rows.plan.features.numeric, rows.plan.features.categorical) == (("b.1",), ())
    assert (rows.weights.tolist(), rows.groups.tolist()) == ([1, 2, 0, 1], list("xxyy"))


def test_views_from_prefixes(read):
    views = rows_of(read(TEXT), prefix_views=True).plan.views
    assert views == {"a": ("a_1", "a_2"), "b": ("b.1",), "other": ("age",)}


def test_views_from_globs_never_take_the_target(read):
    assert rows_of(read(TEXT), views=["all=*"]).plan.views == {"all": ("a_1", "a_2", "b.1", "age")}
    with pytest.warns(InputWarning, match="1 column in no view: 'a_2'"):
        plan = rows_of(read(TEXT), views=["one=a_1, age", "two=b*"]).plan
    assert plan.views == {"one": ("a_1", "age"), "two": ("b.1",)}


def test_a_fold_learns_its_encoding_from_its_own_rows(read):
    encoder = rows_of(read(TEXT), weight=None).take(np.array([0, 1])).encode().encoder
    assert encoder.numbers.means.tolist() == [1.5, 1.5, 4, 35, 1.5]


def test_rows_without_a_label_are_not_read(read):
    with pytest.warns(InputWarning, match="skipped 1 row"):
        rows = rows_of(read(TEXT + "t,ten,11,13,180,,,\n"))
    assert rows.encode()[1].shape == (4, 4)


@pytest.mark.parametrize(
    ("text", "roles", "message"),
    [
        (TEXT, {"target": "outcom"}, "no column 'outcom' for --target. Did you mean 'Outcome'"),
        (TEXT, {"target": None}, "with --target. Its columns are 'name', "),
        (TEXT, {"id": "outcome"}, "both --target and --id"),
        (TEXT, {"drop": ["z*"]}, r"no column 'z\*' for --drop"),
        (TEXT, {"text": ["age"], "categorical": ["age"]}, "both --categorical and --text"),
        (TEXT, {"drop": ["*"]}, "no columns left"),
        (TEXT, {"views": ["a_*"]}, "NAME=GLOB"),
        (TEXT, {"views": ["v=c_*"]}, r"no column 'c_\*' for view 'v'"),
        (TEXT, {"views": ["u=*", "v=site"]}, "View 'v' matches no column"),
        (TEXT.replace("x,2", "x,-2"), {}, "row 3, column 'w': the weight is negative"),
        (TEXT.replace("x,2", "x,"), {}, "row 3, column 'w': the weight is missing"),
        (TEXT.replace("x,2", ",2"), {}, "row 3, column 'site': the group is missing"),
    ],
)
def test_faults_are_named(read, text, roles, message):
    with pytest.raises(InputError, match=message):
        rows_of(read(text), **roles)
