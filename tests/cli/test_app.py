import subprocess
import sys

import pytest
from typer.core import TyperGroup

import robustkernel
from robustkernel.__main__ import main


@pytest.mark.parametrize("command", ["", "fit", "predict", "audit", "evaluate", "inspect", "demo"])
def test_help_has_examples(run, command):
    assert f"  robustkernel {command}" in run(f"{command} --help").out.partition("Example")[2]


def test_help_imports_nothing_slow():
    command = [sys.executable, "-X", "importtime", "-m", "robustkernel", "fit", "--help"]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    modules = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
    assert "typer" in modules
    assert not modules & {"numpy", "pandas", "pyarrow", "sklearn", "scipy", "matplotlib"}


def test_version(run):
    assert run("--version").out == f"robustkernel {robustkernel.__version__}\n"


def test_a_mistyped_flag_is_a_usage_error(run):
    assert "--target" in run("fit data.csv --targt label -o m.rk", code=2).err


def test_globs_are_not_matched_against_file_names_on_windows(monkeypatch):
    calls = []
    monkeypatch.setattr(TyperGroup, "main", lambda *_, **keywords: calls.append(keywords))
    main()
    assert calls[0]["windows_expand_args"] is False
