import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import dump_svmlight_file, load_svmlight_file
from sklearn.metrics.pairwise import rbf_kernel

import robustkernel

QUICK = "-o model.rk -C 1 --cv 3 --json"


def test_the_run_says_what_it_did_and_claims_no_accuracy(run, frame):
    frame.loc[:2, "b_1"] = np.nan
    frame.loc[5, "label"] = ""
    frame.to_csv("data.csv", index=False)
    result = run("fit data.csv -t LABEL -o model.rk -C 1")
    assert "Imputed 3 missing values with the column's mean, in 'b_1'" in result.out
    assert "Encoded 1 column as one indicator per category" in result.out
    assert "%" not in result.out
    skipped, id_like = result.err.splitlines()
    assert "skipped 1 row without a label (the first is row 7)" in skipped
    assert "Left out 'name': the values look like an id" in id_like


def test_a_clean_run_leaves_stderr_empty(model):
    assert model.err == ""


def test_the_model_equals_the_estimator_on_the_same_numbers(run, frame):
    frame = frame.assign(w=np.arange(60) % 3, site=[f"s{n % 7}" for n in range(60)])
    frame.to_csv("data.csv", index=False)
    run(
        "fit data.csv -t label --drop name,b_2 --weight w --groups site -o model.rk -C 1,10 "
        "--gamma 0.3 --loss hinge --kernel laplacian --rank exact --cv 3 --seed 4 "
        "--class-weight balanced --scoring balanced_accuracy"
    )
    X = frame[["a_1", "a_2", "b_1"]].to_numpy()
    repeated = X.repeat(frame["w"], axis=0)
    X = (X - repeated.mean(axis=0)) / repeated.std(axis=0)
    expected = robustkernel.RobustSVCCV(
        Cs=[1, 10],
        gammas=[0.3],
        losses=["hinge"],
        kernel=["laplacian"],
        rank=None,
        cv=3,
        random_state=4,
        class_weight="balanced",
        scoring="balanced_accuracy",
    ).fit(X, frame["label"], sample_weight=frame["w"], groups=frame["site"])
    model = robustkernel.load("model.rk")
    assert model.estimator.get_params() == expected.get_params()
    np.testing.assert_allclose(model.estimator.oof_decision_, expected.oof_decision_, atol=1e-3)
    np.testing.assert_allclose(
        model.decision_function(frame), expected.decision_function(X), atol=1e-3
    )


def test_the_three_ways_to_give_views_agree(run, frame, read_text):
    frame[["name", "a_1", "a_2"]].to_csv("a.csv", index=False)
    frame[["name", "b_1", "b_2", "label"]][::-1].to_excel("b.xlsx", index=False)
    ways = ["data.csv --view a=a_* --view b=b_*", "data.csv --prefix-views", "a.csv b.xlsx"]
    weights = [run(f"fit {way} -t label --id name {QUICK}").json["view_weights"] for way in ways]
    assert weights[1:] == [pytest.approx(weights[0])] * 2
    assert weights[0]["a"] > 0.6
    assert f"{weights[0]['a']:.3f}" in run("inspect model.rk").out
    run("predict model.rk a.csv b.xlsx -o out.csv")
    assert read_text("out.csv")["prediction"].tolist() == frame["label"].tolist()


@pytest.mark.parametrize("empty_columns", [0, 40])
def test_libsvm(run, frame, read_text, empty_columns):
    rare = np.eye(60)[:, :empty_columns]
    X, y = np.column_stack([frame["a_2"], rare]), np.where(frame["label"] == "007", 1, -1)
    dump_svmlight_file(X, y, "train", zero_based=False)
    run(f"fit train {QUICK}")
    run("predict model.rk train -o out.csv")
    assert (read_text("out.csv")["prediction"] == y.astype(str)).mean() > 0.95
    predictions = robustkernel.load("model.rk").predict(np.column_stack([0 * y, X]))
    assert predictions.tolist() == pd.read_csv("out.csv")["prediction"].tolist()


@pytest.mark.parametrize(("zero_based", "shift"), [(False, 1), (True, -1)])
def test_libsvm_with_the_other_index_base(run, refuse, frame, zero_based, shift):
    X, y = frame[["a_2", "b_1"]], np.arange(60) % 2
    dump_svmlight_file(X, y, "train", zero_based=zero_based)
    dump_svmlight_file(X, y, "new", zero_based=not zero_based)
    run(f"fit train --gamma 0.1 {QUICK}")
    assert f"--shift-indices {shift} if so" in refuse("predict model.rk new")
    expected = run("predict model.rk train").out
    assert run(f"predict model.rk new --shift-indices {shift}").out == expected
    assert run("predict model.rk new --shift-indices 0").out != expected
    with pytest.raises(ValueError, match="Column j must be index j"):
        robustkernel.load("model.rk").predict(load_svmlight_file("new", zero_based=True)[0])


@pytest.fixture
def kernels(frame):
    """Two kernels of all rows with the first 40, under the rows' names."""
    names = "s" + frame["name"]
    return [
        pd.DataFrame(rbf_kernel(frame[[c]], frame[[c]][:40], gamma=0.1), names, names[:40])
        for c in ("a_2", "b_1")
    ]


def probabilities(run, files):
    return pd.read_csv(io.StringIO(run(f"predict model.rk {files}").out)).iloc[:, -1]


@pytest.mark.parametrize("rows", [np.arange(40), np.arange(39, 9, -1)], ids=["all", "some"])
def test_a_kernel_in_libsvms_format_equals_the_array(run, refuse, kernels, rows):
    K, y = kernels[0].to_numpy(), np.arange(60) % 2
    np.savez("train.npz", K=K[np.ix_(rows, rows)], y=y[rows])
    np.save("new.npy", K[40:, rows])
    run(f"fit train.npz {QUICK}")
    expected = probabilities(run, "new.npy")
    pairs = [" ".join(f"{j}:{value}" for j, value in enumerate(row, 1)) for row in K]
    Path("train").write_text("".join(f"{y[i]} 0:{i + 1} {pairs[i]}\n" for i in rows))
    Path("new").write_text("".join(f"0 0:? {line}\n" for line in pairs[40:]))
    run(f"fit train {QUICK}")
    np.testing.assert_allclose(probabilities(run, "new"), expected, atol=1e-4)
    Path("features").write_text("1 1:0.5 2:3\n")
    assert "needs a precomputed kernel" in refuse("predict model.rk features")


def test_kernels_saved_as_tables_equal_the_stack(run, refuse, frame, kernels):
    K = np.stack(kernels, axis=-1)
    np.savez("train.npz", K=K[:40], y=frame["label"][:40].to_numpy(str))
    np.save("new.npy", K[40:])
    run(f"fit train.npz {QUICK}")
    expected = probabilities(run, "new.npy")
    for name, kernel in zip(["rna", "methyl"], kernels, strict=True):
        kernel.iloc[:40, ::-1].to_csv(f"{name}.csv")
        kernel[40:].to_csv(f"{name}_new.csv")
    frame[:40].assign(name=kernels[0].columns)[["name", "label"]].to_csv("y.csv", index=False)
    fit = f"fit rna.csv methyl.csv y.csv --id name -t label --kernel precomputed {QUICK}"
    assert list(run(fit).json["view_weights"]) == ["rna", "methyl"]
    found = probabilities(run, "methyl_new.csv rna_new.csv")
    np.testing.assert_allclose(found, expected, atol=1e-4)
    assert "a column for each row" in refuse(f"fit data.csv -t label --kernel precomputed {QUICK}")


@pytest.mark.parametrize("named", [True, False])
def test_one_table_with_a_kernel_and_its_labels(run, frame, kernels, named):
    table = kernels[0].rename_axis(None).assign(label=frame["label"].to_numpy())
    table[:40].to_csv("train.csv", index=named)
    run(f"fit train.csv -t label --kernel precomputed {QUICK}")
    assert (
        robustkernel.load("model.rk").predict(table[40:]).tolist() == table["label"][40:].tolist()
    )


@pytest.mark.parametrize("corner", ["name", "gene", None])
def test_genes_as_rows_beside_upright_files(run, refuse, frame, corner):
    frame = frame.assign(name="s" + frame["name"]).set_index("name")
    frame[["a_1", "a_2"]].to_csv("a.csv")
    frame[["b_1", "b_2"]].to_csv("b.csv")
    frame[["label"]].to_csv("y.csv")
    fit = f"fit a.csv b.csv y.csv --id name -t label {QUICK}"
    run(fit)
    expected = run("predict model.rk a.csv b.csv").out
    frame[["a_1", "a_2"]].T.rename_axis(corner).to_csv("a.csv")
    assert "pass --transpose" in refuse(fit)
    assert "pass --transpose" in refuse("predict model.rk a.csv b.csv")
    run(f"{fit} --transpose")
    assert run("predict model.rk a.csv b.csv --transpose").out == expected


def test_columns_in_no_view_may_hold_anything(run, frame):
    odd = frame.assign(day=pd.Timestamp("2024-05-01"), tags=[[1]] * 60, size=["big", *"1" * 59])
    odd.to_parquet("data.parquet")
    run(f"fit data.parquet -t label --view a=a_* --view b=b_* {QUICK}")
    assert run("predict model.rk data.parquet -o out.csv --json").json["rows"] == 60
    assert robustkernel.load("model.rk").predict(odd).tolist() == frame["label"].tolist()


def test_a_kernel_stack_with_a_table_of_labels(run, frame, read_text):
    K = np.stack([rbf_kernel(frame[[name]], gamma=0.1) for name in ("a_2", "b_1")], axis=-1)
    np.save("train.npy", K[:40, :40])
    np.save("new.npy", K[40:, :40])
    frame[:40].assign(label=frame["label"].mask(frame.index == 3)).to_csv("y.csv", index=False)
    assert run(f"fit train.npy y.csv -t label {QUICK}").json["rows"] == 39
    run("predict model.rk new.npy -o out.csv")
    assert read_text("out.csv")["prediction"].tolist() == frame["label"][40:].tolist()
    np.save("y.npy", frame["label"][:40].to_numpy(str))
    assert (
        "no estimate"
        in run(f"fit train.npy y.npy {QUICK}").err + run("evaluate model.rk train.npy y.npy").err
    )
    assert run("evaluate train.npy y.npy -C 1 --cv 2 --json").json["accuracy"] > 0.9


def test_chi2_gets_no_negative_values(run, frame):
    run(f"fit data.csv -t label --drop name,b_1,a_2 --kernel chi2 {QUICK}")
    assert robustkernel.load("model.rk").predict(frame).tolist() == frame["label"].tolist()


@pytest.mark.parametrize("name", ["data.csv", "data.libsvm"])
def test_tanimoto_gets_the_counts_as_they_are(run, name):
    y = np.arange(60) % 2
    X = np.random.default_rng(0).poisson(np.where(y[:, None], [3, 0.2, 1], [0.2, 3, 1])) * 1.0
    frame = pd.DataFrame(X, columns=list("abc"))
    frame.assign(label=y).to_csv("data.csv", index=False)
    dump_svmlight_file(X, y, "data.libsvm")
    run(f"fit {name} -t label --kernel tanimoto {QUICK}")
    expected = robustkernel.RobustSVCCV(kernel="tanimoto", Cs=[1], cv=3).fit(X, y)
    found = robustkernel.load("model.rk").decision_function(frame if "csv" in name else X)
    np.testing.assert_allclose(found, expected.decision_function(X), atol=1e-3)


def test_text_overrules_the_guess(run, frame):
    frame.assign(tag=frame["label"] + "x " + frame["name"]).to_csv("data.csv", index=False)
    assert "Left out 'tag'" in run(f"fit data.csv -t label --id name {QUICK}").err
    assert list(
        run(f"fit data.csv -t label --id name --text tag {QUICK}").json["view_weights"]
    ) == ["other", "tag"]
    assert run("inspect model.rk --json").json["kinds"]["text"] == ["tag"]
    scores = run("evaluate data.csv -t label --drop name,a_* --text tag -C 1 --cv 2 --json").json
    assert min(scores["accuracy"], scores["peers"][0]["accuracy"]) > 0.8


def test_tensors_give_the_same_predictions(run, frame, model, refuse):
    pytest.importorskip("torch")
    run("fit data.csv -t label --id name -o device.rk -C 1 --gamma 0.1 --device cpu")
    run("predict device.rk data.csv -o out.csv --device cpu")
    expected = robustkernel.load("model.rk").predict_proba(frame)
    np.testing.assert_allclose(pd.read_csv("out.csv").iloc[:, 2:], expected, atol=0.02)
    assert "--device 'abacus'" in refuse("predict device.rk data.csv --device abacus")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("-o data.csv", "would overwrite the input"),
        ("-o link", "would overwrite the input"),
        ("-o m.rk --report data.csv", "would overwrite the input"),
        ("-o m.rk --report m.rk", "two outputs"),
        ("-o absent/m.rk", "folder absent does not exist"),
        ("-o .", "it is a folder"),
        ("-o other.csv", "names the model file"),
    ],
)
def test_bad_outputs_are_reported_before_the_data_is_read(refuse, frame, flags, message):
    Path("link").symlink_to("data.csv")
    assert message in refuse(f"fit data.csv -t absent {flags}")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("absent.csv", "absent.csv: No such file"),
        ("data.csv -t lable", "Did you mean 'label'?"),
        ("data.csv -C 0", "--C takes positive numbers"),
        ("data.csv --rank many", "--rank is auto, exact or"),
        ("data.csv --loss huber", "huber"),
        ("data.csv --kernel wavy", "wavy"),
        ("data.csv --scoring nice", "nice"),
        ("data.csv --max-memory lots", "lots"),
        ("data.csv --criterion trace", "add --view"),
        ("data.csv --prefix-views --gamma 1", "without views"),
        ("data.csv --encoding klingon", "is unknown"),
        ("data.csv --decimal x", "--decimal is"),
    ],
)
def test_a_mistake_is_one_line_and_loses_nothing(refuse, frame, flags, message):
    Path("model.rk").write_text("earlier")
    assert message in refuse(f"fit -t label --id name -o model.rk {flags}")
    assert Path("model.rk").read_text() == "earlier"
