import io
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.inspection import permutation_importance
from sklearn.model_selection import PredefinedSplit, TunedThresholdClassifierCV, cross_val_score
from sklearn.utils.estimator_checks import parametrize_with_checks
from typer.testing import CliRunner

import robustkernel
from robustkernel import MKLClassifierCV, RobustSVC, RobustSVCCV, TableModel
from robustkernel._cli.app import app
from robustkernel._tables.messages import InputWarning

ROWS, PLANTED = 90, [4, 17, 30]
QUICK = {"Cs": [1], "cv": 3}


def quick(**parameters):
    return TableModel(classifier=RobustSVCCV(gammas=[0.2], **QUICK), **parameters)


def tickets(signal):
    """Return a table of every kind of column, of which only `signal` tells the classes apart."""
    random = np.random.default_rng(0)
    side = np.arange(ROWS) % 2

    def of(name):
        return side if name == signal else random.integers(2, size=ROWS)

    words, weeks = random.integers(9, size=(ROWS, 3)), random.integers(40, size=ROWS)
    verbs = np.array(["leaks", "works"])[of("note")]
    frame = {
        "ticket": [f"T{n}" for n in range(ROWS)],
        "cost": np.exp(2 * of("cost") + random.normal(0, 0.3, ROWS)).round(3),
        "test": np.where(of("test"), np.nan, random.normal(size=ROWS).round(3)),
        "site": np.array(["north", "south"])[of("site")],
        "day": pd.Timestamp("2024-01-03") + pd.to_timedelta(7 * weeks + 3 * of("day"), "D"),
        "note": [
            f"pump{a} at pier{b} {v} on line{c}" for (a, b, c), v in zip(words, verbs, strict=True)
        ],
        "image": (of("image")[:, None] + random.normal(0, 0.3, (ROWS, 4))).round(3).tolist(),
    }
    return pd.DataFrame(frame), pd.Series(np.array(["bad", "good"])[side], name="state")


@pytest.fixture
def plain():
    X, y = tickets("cost")
    return X[["ticket", "cost", "site"]], y


@pytest.mark.filterwarnings("ignore::UserWarning")
@parametrize_with_checks(
    [quick()],
    expected_failed_checks=lambda _: {
        "check_sample_weight_equivalence_on_dense_data": "it cannot fix the template's folds",
    },
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("signal", ["cost", "test", "site", "day", "note", "image"])
def test_each_kind_of_column_can_carry_the_signal(signal):
    X, y = tickets(signal)
    model = TableModel(classifier=MKLClassifierCV(ps=[1], **QUICK), id="ticket").fit(X[:60], y[:60])
    assert model.score(X[60:], y[60:]) > 0.9
    assert model.views_ == {
        "other": ("cost", "test", "site", "day"),
        "image": ("image",),
        "note": ("note",),
    }
    weights = model.estimator_.view_weights_
    assert max(weights, key=weights.get) == (signal if signal in weights else "other")


@pytest.fixture(scope="module")
def fitted():
    X, y = tickets("note")
    y[PLANTED] = y[PLANTED].map({"bad": "good", "good": "bad"})
    y[2] = None
    with pytest.warns(InputWarning, match="skipped 1 row"):
        return X, y, TableModel(classifier=MKLClassifierCV(**QUICK), id="ticket").fit(X, y)


def test_the_audit_gives_positions_in_the_frame(fitted):
    X, y, model = fitted
    audit = model.audit()
    assert sorted(audit["row"][:3]) == PLANTED
    assert audit["ticket"].tolist() == X["ticket"].iloc[audit["row"]].tolist()
    assert audit["given_label"].tolist() == y.iloc[audit["row"]].tolist()
    assert (audit["given_label"] != audit["suggested_label"]).all()
    assert [len(model.audit(top)) for top in (0, 2, 40, 1000)] == [0, 2, 40, ROWS - 1]
    pd.testing.assert_frame_equal(model.audit(40)[: len(audit)], audit)
    assert model.audit(40)["score"][len(audit) :].is_monotonic_increasing


@pytest.mark.parametrize("name", ["data.csv", "data.parquet"])
def test_a_file_and_its_frame_give_the_same_model(fitted, tmp_path, monkeypatch, name):
    X, y, model = fitted
    monkeypatch.chdir(tmp_path)
    getattr(X.assign(state=y), f"to_{name[5:]}")(name, index=False)
    for command in ("fit -o model.rk", "audit -o check.csv"):
        line = f"{command} {name} -t state --id ticket -C 1 --cv 3"
        result = CliRunner().invoke(app, line.split())
        assert all(note in result.stdout for note in model.notes_), result.output
    saved = robustkernel.load("model.rk")
    np.testing.assert_allclose(saved.predict_proba(X), model.predict_proba(X), atol=1e-6)
    assert (saved.views_, saved.id, saved.target) == (model.views_, "ticket", "state")
    assert "ticket" not in saved.audit()
    first_row = 2 if name == "data.csv" else 1
    expected = model.audit().assign(row=lambda audit: audit["row"] + first_row)
    expected = pd.read_csv(io.StringIO(expected.to_csv(index=False)))
    pd.testing.assert_frame_equal(pd.read_csv("check.csv"), expected, atol=1e-5)


@pytest.mark.filterwarnings("ignore:.*skipped 1 row")
def test_polars_gives_the_same_model(fitted):
    X, y, model = fitted
    frame = pl.from_pandas(X).cast({"site": pl.Categorical, "image": pl.Array(pl.Float64, 4)})
    other = clone(model).fit(frame, pl.from_pandas(y))
    np.testing.assert_allclose(other.predict_proba(frame), model.predict_proba(X), atol=1e-6)
    assert other.audit()["ticket"].tolist() == model.audit()["ticket"].tolist()


def test_a_saved_model_is_whole(fitted, tmp_path):
    X, _, model = fitted
    robustkernel.save(model, tmp_path / "model.rk")
    loaded = robustkernel.load(tmp_path / "model.rk")
    np.testing.assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))
    without_the_table = model.audit().loc[:, :"verdict"].drop(columns="reasons")
    pd.testing.assert_frame_equal(loaded.audit(), without_the_table)
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(model)).audit(), without_the_table)
    assert (repr(loaded), loaded.notes_) == (repr(model), model.notes_)


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")  # polars, as an array
@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas])
def test_scikit_learns_tools(plain, convert):
    X, y, model = convert(plain[0]), plain[1], quick(id="ticket")
    assert cross_val_score(model, X, y, cv=2, scoring="roc_auc").min() > 0.95
    tuned = TunedThresholdClassifierCV(model, cv=2).fit(X, y)
    assert tuned.score(X, y) > 0.95
    ticket, cost, site = permutation_importance(model.fit(X, y), X, y, n_repeats=2).importances_mean
    assert (ticket, cost > 0.3, site < 0.05) == (0, True, True)


@pytest.mark.filterwarnings("ignore:.*rows are copies")
def test_a_weight_is_that_many_rows(plain):
    X, y = plain
    weights, folds = np.arange(ROWS) % 4, np.arange(ROWS) % 3
    at = np.arange(ROWS).repeat(weights)

    def fit(rows, weights):
        template = RobustSVCCV(Cs=[1], gammas=[0.2], cv=PredefinedSplit(folds[rows]))
        return TableModel(classifier=template, drop="ticket").fit(X.iloc[rows], y[rows], weights)

    expected = fit(at, None).predict_proba(X)
    np.testing.assert_allclose(fit(np.arange(ROWS), weights).predict_proba(X), expected, atol=1e-4)


def test_a_target_left_among_the_columns_is_no_feature(plain):
    X, y = plain
    assert quick(drop=0).fit(X.assign(state=y), y).encoder_.names == ("cost", "site")


def test_integer_labels_are_names(plain):
    X, y = plain
    frame = pd.DataFrame({0: np.log(X["cost"]), 1: X["site"], 2: X["ticket"], 3: y})
    model = quick(id=2).fit(frame, frame[3])
    assert model.encoder_.names == ("0", "1")
    expected = model.predict_proba(frame)
    np.testing.assert_array_equal(model.predict_proba(frame[[2, 1, 0]]), expected)
    np.testing.assert_array_equal(model.predict_proba(frame.to_numpy()), expected)
    # Labels from another frame are its column 0 too.
    assert model.fit(frame[[0, 1, 2]], y.rename(0)).encoder_.names == ("0", "1")


def test_the_index_can_be_the_id_and_labels_keep_their_spaces(plain):
    X, y = plain[0].set_index("ticket"), " " + plain[1]
    model = quick(id="ticket").fit(X, y.mask(y.index == 0, "bad"))
    assert model.classes_.tolist() == [" bad", " good"]
    audit = model.audit(5)
    assert audit["ticket"].tolist() == X.index[audit["row"]].tolist()
    assert model.explain(X).shape == X.shape


@pytest.mark.parametrize(
    ("groups", "message"), [("site", r"pass X\['site'\]"), ([1, None] * 45, "row 1 has no group")]
)
def test_bad_groups(plain, groups, message):
    with pytest.raises(ValueError, match=message):
        quick(id="ticket").fit(*plain, groups=groups)


@pytest.mark.filterwarnings("ignore:.*no column of 1 view")
def test_a_missing_embedding_is_an_absent_view_and_a_missing_note_a_value():
    X, y = tickets("image")
    X = X[["note", "image"]].assign(cost=tickets("cost")[0]["cost"])
    X.loc[:1, ["note", "image"]] = None
    model = TableModel(classifier=MKLClassifierCV(Cs=[1], ps=[1], cv=2)).fit(X, y)
    assert [note for note in model.notes_ if "absent" in note] == [
        "The view 'image' is absent from 2 of 90 rows."
    ]
    without = X.drop(columns="image")
    assert model.score(without, y) > 0.9
    for blank in (None, [], [np.nan] * 4, "[nan, nan, nan, nan]"):
        found = model.predict_proba(X.assign(image=[blank] * ROWS))
        np.testing.assert_array_equal(found, model.predict_proba(without))


@pytest.mark.filterwarnings("ignore:Left out 'rare'")
def test_a_view_that_no_training_row_has_is_left_out(plain):
    X, y = plain[0].assign(rare=np.nan), plain[1]
    views = {name: name for name in ("cost", "site", "rare")}
    model = TableModel(classifier=MKLClassifierCV(Cs=[1], ps=[1], cv=2), views=views, id="ticket")
    with pytest.warns(InputWarning, match="1 view with no column left: 'rare'"):
        assert list(model.fit(X, y).views_) == ["cost", "site"]


def test_messages_name_parameters_and_a_failed_fit_changes_nothing(plain):
    X, y = plain
    model = quick(id="ticket").fit(X, y)
    before, coded = (
        model.predict_proba(X),
        X.assign(cost=X["cost"].astype(object).mask(X.index == 3, "lost")),
    )
    with pytest.raises(ValueError, match=r"row 3, column 'cost': 'lost' .* missing='lost'"):
        model.fit(coded, y)
    np.testing.assert_array_equal(model.predict_proba(X), before)
    assert "Imputed 1 missing value" in " ".join(
        model.set_params(missing="lost").fit(coded, y).notes_
    )


@pytest.mark.parametrize("dtype", ["Int64", float])
def test_numeric_labels_keep_their_type(plain, dtype):
    X, y = plain
    labels = (y == "good").astype(dtype).mask(X.index == 5).mask(X.index == 6, -9)
    with pytest.warns(InputWarning, match=r"skipped 2 rows without a label \(the first is row 5"):
        model = quick(id="ticket", missing=-9).fit(X, labels, np.ones(ROWS), np.arange(ROWS) // 9)
    assert model.classes_.tolist() == [0, 1]
    assert model.classes_.dtype.kind == ("f" if dtype is float else "i")


def test_text_leaves_a_view_that_has_other_columns():
    X, y = tickets("note")
    views = {"note": ["cost", "note"], "rest": slice("test", "day")}
    model = TableModel(
        classifier=MKLClassifierCV(views=views, ps=[1], **QUICK), drop=["ti*", "image"]
    )
    assert model.fit(X, y).views_ == {
        "note": ("cost",),
        "note:note": ("note",),
        "rest": ("test", "site", "day"),
    }


@pytest.mark.parametrize(
    ("parameters", "error", "message"),
    [
        ({"classifier": RobustSVC()}, TypeError, "must be a RobustSVCCV"),
        ({"classifier": RobustSVCCV(kernel="precomputed")}, ValueError, "holds features"),
        ({"views": {"a": "cost", "b": "site"}}, ValueError, "RobustSVCCV has no views"),
        ({"views": ["cost"]}, ValueError, "views must map"),
        ({"id": "*t"}, ValueError, "id= takes one column, not 'ticket', 'cost'"),
        ({"drop": 7}, ValueError, "^drop= matches no column at position 7"),
        ({"drop": "cots"}, ValueError, "for drop=. Did you mean 'cost'"),
    ],
)
def test_bad_parameters(plain, parameters, error, message):
    with pytest.raises(error, match=message):
        quick(id="ticket").set_params(**parameters).fit(*plain)


@pytest.mark.filterwarnings("ignore::robustkernel._tables.messages.InputWarning")
@pytest.mark.parametrize("signal", ["cost", "site", "day", "note", "image"])
def test_importances_and_parts_go_by_the_tables_own_columns(signal, tmp_path):
    X, y = tickets(signal)
    X.insert(2, "state", y)
    model = TableModel(classifier=MKLClassifierCV(Cs=[1], ps=[1], cv=2)).fit(X, y)
    shares = pd.Series(model.feature_importances_, model.feature_names_in_)
    assert (shares.idxmax(), shares["ticket"], shares["state"]) == (signal, 0, 0)
    assert shares.sum() == pytest.approx(1)
    parts = model.explain(X[X.columns[::-1]])
    assert X.columns[parts.std(axis=0).argmax()] == signal
    assert np.ptp(model.decision_function(X) - parts.sum(axis=1)) < 1e-6
    robustkernel.save(model, tmp_path / "model.rk")
    loaded = robustkernel.load(tmp_path / "model.rk")
    np.testing.assert_allclose(loaded.explain(X), parts, atol=1e-12)
    np.testing.assert_array_equal(loaded.feature_importances_std_, model.feature_importances_std_)


def test_a_file_is_explained_without_its_target(tmp_path):
    X, y = tickets("cost")
    X[["site"]].assign(state=y, cost=X["cost"]).to_csv(tmp_path / "table.csv", index=False)
    flags = f"fit {tmp_path / 'table.csv'} -t state -C 1 --gamma 0.2 -o {tmp_path / 'model.rk'}"
    assert CliRunner().invoke(app, flags.split()).exit_code == 0
    model = robustkernel.load(tmp_path / "model.rk")
    assert list(model.feature_names_in_[model.feature_importances_.argsort()]) == ["site", "cost"]
    assert model.explain(X).shape == (ROWS, 2)
