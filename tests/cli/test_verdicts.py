"""What the commands and the report say of data that would mislead them."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from robustkernel import datasets

QUICK = "data.csv -t label -C 1,10"


def save(X, y, name="data.csv"):
    columns = [f"{'ab'[j % 2]}_{j}" for j in range(X.shape[1])]
    pd.DataFrame(X, columns=columns).round(4).assign(label=y).to_csv(name, index=False)


@pytest.mark.parametrize("command", ["fit -o model.rk", "audit", "evaluate --cv 3"])
def test_no_signal_is_the_first_finding_and_nothing_is_claimed(run, command):
    save(np.random.default_rng(0).normal(size=(90, 4)), np.arange(90) % 2)
    done = run(f"{command} {QUICK} --prefix-views --report report.html")
    (warning,) = done.err.splitlines()
    assert "no better than chance" in warning and not re.search("[Ww]eight", done.out)
    page = Path("report.html").read_text(encoding="utf-8")
    assert re.findall(r"<li><a [^>]*>([^<]*)", page)[0] == "The model is no better than chance."
    assert not re.search('id="(views|flips|suspects)"', page)


def test_copies_do_not_raise_the_estimate_of_accuracy(run):
    data = datasets.make_gaussians(80, n_features=10, separation=4)
    noisy = datasets.flip_labels(data.y, 0.2)[0]
    save(data.X.repeat(3, axis=0), noisy.repeat(3))
    result = run(f"evaluate {QUICK} --gamma 0.03,1 --cv 3 --json").json
    assert max(result["accuracy"], result["peers"][0]["accuracy"]) < 0.85
    for notes in (result["notes"], run(f"audit {QUICK} --json").json["notes"]):
        assert sum("160 rows are copies" in note for note in notes) == 1


@pytest.mark.parametrize("views", ["", "--prefix-views"])
def test_a_typo_is_named_and_costs_nothing(run, views):
    data = datasets.make_gaussians(400, n_features=4, separation=5)
    X = data.X.copy()
    X[10, 0] = 99999
    save(X[:100], data.y[:100])
    save(X[100:], data.y[100:], "new.csv")
    (warning,) = run(f"fit {QUICK} {views} -o model.rk").err.splitlines()
    assert "data.csv, row 12, column 'a_0': 99999 is far" in warning
    result = run("evaluate model.rk new.csv --json").json
    assert result["accuracy"] > 0.97 and not result["warnings"]
    save(X[100:] * [1, 1000, 1, 1], data.y[100:], "new.csv")
    (warning,) = run("predict model.rk new.csv").err.splitlines()
    assert re.search("new.csv: .* far outside the training range.* 'b_1'", warning)
