import json
import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from robustkernel.__main__ import main


@pytest.fixture
def run(capsys, monkeypatch, tmp_path):
    """Run the program in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(line, *more, code=0):
        monkeypatch.setattr(sys, "argv", ["robustkernel", *line.split(), *map(str, more)])
        with pytest.raises(SystemExit) as stop:
            main()
        out, err = capsys.readouterr()
        assert stop.value.code == code, err
        return SimpleNamespace(
            out=out, err=err, json=json.loads(out) if "--json" in line and not code else None
        )

    return run


@pytest.fixture
def refuse(run):
    """Run a command that must fail with one line, and return the line."""

    def refuse(line, *more):
        (message,) = run(line, *more, code=1).err.splitlines()
        assert message.startswith("Error: ")
        return message

    return refuse


@pytest.fixture
def frame(tmp_path):
    """Two clear classes in the `a_` columns, and noise in the others; saved as data.csv."""
    random = np.random.default_rng(0)
    side = np.arange(60) % 2
    frame = pd.DataFrame(
        {
            "name": [f"{n:03d}" for n in range(60)],
            "a_1": 1000 + 100 * (6 * side + random.normal(size=60)),
            "a_2": 6 * side + random.normal(size=60),
            "b_1": random.normal(size=60),
            "b_2": random.choice(["red", "blue"], size=60),
            "label": np.array(["007", "None"])[side],
        }
    ).round(4)
    frame.to_csv(tmp_path / "data.csv", index=False)
    return frame


@pytest.fixture
def model(run, frame):
    """Fit data.csv, and save model.rk."""
    return run("fit data.csv -t label --id name -o model.rk -C 1 --gamma 0.1")


@pytest.fixture
def read_text():
    return lambda path: pd.read_csv(path, dtype=str, keep_default_na=False)
