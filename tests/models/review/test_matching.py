"""A verdict reaches the row that it was given for, or the run stops."""

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import cross_val_score

from robustkernel import RobustSVCCV, TableModel
from robustkernel._tables.messages import InputError, InputWarning

pytestmark = pytest.mark.filterwarnings("error::robustkernel._tables.messages.InputWarning")
ROWS, RANDOM = 40, np.random.default_rng(0)
# Sorted, so that a neighbour has the same label.
Y = np.arange(ROWS) // 20
NUMBERS = RANDOM.normal(size=(ROWS, 3)) + 3 * Y[:, None]
WORDS = np.array([["плохо", "ужасно", "грязно"], ["хорошо", "быстро", "удобно"]])
TEXTS = [" ".join([*RANDOM.choice(WORDS[y], 3), "я" * (n + 1)]) for n, y in enumerate(Y)]
TABLES = {
    "numbers": pd.DataFrame(NUMBERS, columns=list("abc")),
    "text": pd.DataFrame({"text": TEXTS}),
    "embedding": pd.DataFrame({"vector": list(NUMBERS)}),
    "embedding and a flag": pd.DataFrame({"vector": list(NUMBERS), "flag": Y}),
    "large numbers": pd.DataFrame({"a": 1e9 + NUMBERS[:, 0].round(3)}),
}


def quick(**parameters):
    return TableModel(classifier=RobustSVCCV(Cs=[1], gammas=[0.2], cv=2), **parameters)


def sheet_of(X, rows, **parameters):
    sheet = quick(**parameters).fit(X, Y).audit(ROWS)
    return sheet[sheet["row"].isin(rows)].assign(verdict="keep")


def trusted(X, sheet, y=Y, **parameters):
    listed = quick(**parameters).fit(X, y, corrections=sheet).audit(ROWS)["row"]
    return sorted(set(range(len(X))) - set(listed))


@pytest.mark.parametrize("counter", [None, "{}", "S{:03}"])
@pytest.mark.parametrize("name", TABLES)
def test_a_deleted_row_stops_the_verdicts(name, counter):
    def with_ids(X):
        X = X.reset_index(drop=True)
        return X.assign(n=X.index.map(counter.format)) if counter else X

    X, id = with_ids(TABLES[name]), counter and "n"
    sheet = sheet_of(X, [5], id=id)
    assert trusted(X, sheet, id=id) == [5]
    for gone in (0, 5):
        with pytest.raises(InputError, match="Have rows moved"):
            trusted(with_ids(X.drop(index=gone)), sheet, np.delete(Y, gone), id=id)


@pytest.mark.parametrize("id", [None, "n"])
def test_mended_cells_and_new_columns_are_forgiven(id):
    X = TABLES["numbers"].assign(vector=list(NUMBERS), **({"n": range(ROWS)} if id else {}))
    sheet = sheet_of(X, [5, 25], id=id)
    X.loc[5, "a"], X.loc[25, "b"] = 0.5, np.nan
    assert trusted(X.assign(more=NUMBERS[:, 0]), sheet, id=id) == [5, 25]


def test_a_name_follows_its_row_whatever_became_of_the_values():
    X = TABLES["text"].assign(who=[f"{n * 7919 % 1009}x" for n in range(ROWS)])
    sheet = sheet_of(X, [5], id="who")
    X.loc[5, "text"] = "плохо ужасно"
    with pytest.warns(InputWarning, match="went by its id"):
        assert trusted(X[::-1], sheet, Y[::-1], id="who") == [ROWS - 6]


def test_values_that_a_spreadsheet_spoiled_do_no_harm(tmp_path):
    X = TABLES["text"].join(TABLES["numbers"])
    sheet = sheet_of(X, [5, 25])
    sheet.to_csv(tmp_path / "sheet.csv", encoding="cp1252", errors="replace", float_format="%.2f")
    assert trusted(X, tmp_path / "sheet.csv") == [5, 25]
    rounded = sheet.drop(columns="row_fingerprint").round(2)
    assert trusted(X, rounded) == [5, 25]
    with pytest.raises(InputError, match="Have rows moved"):
        trusted(X[1:], rounded, Y[1:])


@pytest.mark.parametrize("convert", [pd.DataFrame, np.asarray])
def test_bare_numbers_do_not_pass_through_cross_validation(convert):
    X, bare = convert(TABLES["numbers"]), pd.DataFrame({"row": [5], "verdict": ["keep"]})
    assert trusted(X, bare) == [5]
    for sheet, cause in [(bare, "only by number"), (sheet_of(X, [5]), "Have rows moved")]:
        with pytest.raises(InputError, match=cause):
            cross_val_score(quick(), X, Y, params={"corrections": sheet}, error_score="raise")


def test_a_number_may_be_a_position_or_an_index():
    X = TABLES["numbers"].set_axis(range(1, ROWS + 1))
    sheet = sheet_of(X, [5])
    assert trusted(X, sheet) == [5]
    with pytest.raises(InputError, match="reset the index"):
        trusted(X, sheet[["row", "verdict"]])
