import io
import os
import signal
import subprocess
import sys
import uuid
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import robustkernel
from robustkernel._cli.commands import predict
from robustkernel._tables.formats.reading import read_parts


def test_ids_labels_and_probabilities_in_the_inputs_order(run, frame, model, read_text):
    new = frame.sample(frac=1, random_state=0)
    shuffled = new[["b_2", "a_2", "name", "b_1", "a_1"]].rename(columns=str.upper).assign(x="?!")
    shuffled.to_csv("new.csv", index=False, sep=";", decimal=",")
    result = run("predict model.rk new.csv -o out.csv --json").json
    out = read_text("out.csv")
    assert list(out) == ["NAME", "prediction", "probability_007", "probability_None"]
    assert out.iloc[:, :2].to_numpy().tolist() == new[["name", "label"]].to_numpy().tolist()
    expected = robustkernel.load("model.rk").predict_proba(new)
    np.testing.assert_allclose(out.iloc[:, 2:].astype(float), expected, atol=1e-5)
    assert result["counts"] == {"007": 30, "None": 30}


def test_without_a_file_stdout_is_just_csv(run, frame, model):
    frame.drop(columns="name").assign(b_1=np.nan).to_csv("new.csv", index=False)
    assert "Imputed 60 missing values" in run("predict model.rk new.csv -o out.csv").out
    assert run("predict model.rk new.csv").out == Path("out.csv").read_text()
    assert Path("out.csv").read_text().startswith("prediction,")


def test_notes_and_warnings_about_gaps_reach_stderr(run, frame, model):
    gaps = {"a_1": frame["a_1"].mask(frame.index < 20), "a_2": frame["a_2"].mask(frame.index < 2)}
    frame.assign(**gaps, b_1=np.nan, b_2=None).to_csv("new.csv", index=False)
    note, empty, many = run("predict model.rk new.csv").err.splitlines()
    assert note.startswith("Imputed 82 missing values")
    assert empty.startswith("Warning: The model needs 'b_1', 'b_2', but no row")
    assert many.startswith("Warning: Over 20% of the values in 'a_1' are missing")


def test_stdout_is_utf8_whatever_the_locale(run, frame, model, monkeypatch):
    frame.assign(name="Zoë 李").to_csv("new.csv", index=False)
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), "cp1252"))
    run("predict model.rk new.csv")
    assert "\nZoë 李,007," in sys.stdout.buffer.getvalue().decode()


@pytest.mark.parametrize(
    ("ids", "expected"),
    [
        ([12345678900.0, -99.0], ["12345678900", "-99"]),
        (np.uint64([2**64 - 1, 7]), ["18446744073709551615", "7"]),
        (
            pd.array([uuid.UUID(int=n).bytes for n in (1, 2)], pd.ArrowDtype(pa.binary(16))),
            [str(uuid.UUID(int=n)) for n in (1, 2)],
        ),
    ],
)
def test_typed_ids_come_back_in_full(run, frame, model, read_text, ids, expected):
    frame[:2].assign(name=ids).to_parquet("new.parquet")
    run("predict model.rk new.parquet --missing -99 -o out.csv")
    run("predict model.rk new.parquet --missing -99 -o out.xlsx")
    assert read_text("out.csv")["name"].tolist() == expected
    assert pd.read_excel("out.xlsx", engine="openpyxl", dtype=str)["name"].tolist() == expected


@pytest.mark.skipif(os.name != "posix", reason="Windows ends a process without a signal")
def test_sigterm_leaves_no_partial_file(run, frame, model, monkeypatch):
    def frames(*_):
        yield frame
        assert signal.getsignal(signal.SIGTERM) != signal.SIG_DFL
        signal.raise_signal(signal.SIGTERM)

    monkeypatch.setattr(predict, "_frames", frames)
    run("predict model.rk data.csv -o out.csv", code=143)
    assert {path.name for path in Path().iterdir()} == {"data.csv", "model.rk"}
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL


NO_ROOM = """
import gc, resource, sys
from robustkernel._cli.app import app
sys.dont_write_bytecode = True
resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
for line in sys.argv[1:]:
    assert app(line.split(), standalone_mode=False) == 1
    gc.collect()
"""


@pytest.mark.skipif(os.name != "posix", reason="needs a cap on the size of files")
def test_a_full_disk_is_one_line_that_names_the_file(frame, model):
    pd.concat([frame] * 20).to_csv("new.csv", index=False)
    names = ["out.csv", "out.csv.gz", "out.csv.zip", "out.xlsx", "out.parquet"]
    lines = [f"predict model.rk new.csv -o {name}" for name in names]
    lines += ["fit data.csv -t label --id name -C 1 --gamma 0.1 -o m.rk --json"]
    with open("printed", "w") as stdout:
        command = [sys.executable, "-c", NO_ROOM, *lines, "predict model.rk new.csv"]
        done = subprocess.run(command, stdout=stdout, stderr=subprocess.PIPE, text=True)
    expected = [f"Error: {name}: File too large." for name in [*names, "m.rk", "standard output"]]
    assert (done.stderr.splitlines(), done.returncode) == (expected, 0)
    assert {path.name for path in Path().iterdir()} == {
        "data.csv",
        "model.rk",
        "new.csv",
        "printed",
    }


@pytest.fixture
def small_parts(monkeypatch):
    def read_in_small_parts(path, options):
        return read_parts(path, replace(options, cells_per_part=1))

    monkeypatch.setattr(predict, "read_parts", read_in_small_parts)


def test_memory_does_not_grow_with_the_file(run, frame, model, small_parts, peak_bytes):
    def peak(copies):
        pd.concat([frame.assign(b_2="green")] * copies).to_csv("new.csv", index=False)
        result, most = peak_bytes(lambda: run("predict model.rk new.csv -o out.csv"))
        assert result.err.count("unseen categories") == 1
        return most

    assert 1.5 * peak(10) > peak(60)
    assert len(pd.read_csv("out.csv")) == 60 * 60


def test_a_late_fault_leaves_no_output(refuse, frame, model, small_parts):
    pd.concat([frame] * 10 + [frame[:1].assign(a_2="high")]).to_csv("new.csv", index=False)
    assert "row 602, column 'a_2'" in refuse("predict model.rk new.csv -o out.csv")
    assert {path.name for path in Path().iterdir()} == {"data.csv", "model.rk", "new.csv"}


def test_files_without_a_header_and_with_their_own_word_for_a_gap(run, frame, read_text):
    frame = frame[["label", "a_1", "a_2", "b_1"]].assign(b_1=frame["b_1"].mask(frame.index < 9))
    frame.to_csv("train.data", header=False, index=False, na_rep="-")
    frame.drop(columns="label").to_csv("new.data", header=False, index=False, na_rep="-")
    run("fit train.data --no-header -t 1 --missing - -o model.rk -C 1")
    for name in ("train.data", "new.data"):
        run(f"predict model.rk {name} -o out.csv")
        assert read_text("out.csv")["prediction"].tolist() == frame["label"].tolist()
        predictions = robustkernel.load("model.rk").predict(pd.read_csv(name, header=None))
        assert predictions.tolist() == frame["label"].tolist()


def test_an_estimator_saved_from_python(run, refuse, frame, read_text):
    X, y = frame[["a_2", "b_1"]], frame["label"]
    robustkernel.save(robustkernel.RobustSVC().fit(X, y), "named.rk")
    run("predict named.rk data.csv -o out.csv")
    assert read_text("out.csv").to_dict("list") == {"prediction": y.tolist()}
    assert run("inspect named.rk --json").json["estimator"] == "RobustSVC"
    robustkernel.save(robustkernel.RobustSVC().fit(X.to_numpy(), y), "bare.rk")
    assert "no column names" in refuse("predict bare.rk data.csv")


def test_mistakes(refuse, frame, model):
    frame.drop(columns="a_2").to_csv("new.csv", index=False)
    assert "lacks 1 of the model's 4 columns: 'a_2'" in refuse("predict model.rk new.csv")
    assert "not a robustkernel model" in refuse("predict data.csv model.rk")
    assert "overwrite the input" in refuse("predict model.rk data.csv -o model.rk")
    assert "add -o FILE" in refuse("predict model.rk data.csv --json")


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_the_table_model_takes_any_dataframe(frame, model):
    loaded = robustkernel.load("model.rk")
    assert (loaded.target, loaded.id, loaded.views) == ("label", "name", {})
    odd = frame.astype({"a_1": object, "a_2": "Float32", "b_2": "category"}).assign(x=object())
    odd.loc[0, "a_1"], odd.loc[1, "b_1"] = str(frame.loc[0, "a_1"]), None
    assert loaded.predict(odd).tolist() == frame["label"].tolist()
    with pytest.raises(ValueError, match="has 6 features, but TableModel is expecting 5"):
        loaded.predict(frame.to_numpy())


def test_a_threshold_changes_the_predictions_and_their_reasons(run, refuse, frame, model):
    frame.assign(a_1=np.linspace(1000, 1600, 60), a_2=np.linspace(0, 6, 60)).to_csv("new.csv")

    def predict(flags=""):
        run(f"predict model.rk new.csv -o out.csv --explain 1 {flags}")
        return pd.read_csv("out.csv", keep_default_na=False, dtype={"prediction": str})

    plain = predict()
    least = plain["probability_None"][20]
    moved = predict(f"--threshold none={least:.9f}")
    assert (moved["prediction"] == "None").tolist() == (plain["probability_None"] >= least).tolist()
    assert (plain["prediction"][20], moved["prediction"][20]) == ("007", "None")
    assert plain["reason_1"][20].startswith("a_") and not moved["reason_1"][20].startswith("a_")
    assert moved.filter(like="probability").equals(plain.filter(like="probability"))
    assert "It has '007', 'None'" in refuse("predict model.rk new.csv --threshold 7=0.1")
    for typed in ("0.1", "None=10", "None=nan", "None=10%"):
        assert "such as yes=0.2" in refuse(f"predict model.rk new.csv --threshold {typed}")
