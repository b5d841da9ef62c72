"""Files of version 1 open whole. Their predictions are checked with those of every version."""

import json
import zipfile
from pathlib import Path

import numpy as np
import pytest

from robustkernel import load, save

FILES = sorted((Path(__file__).parent / "model_files" / "v1").glob("*.rk"))


def edited(path, change):
    """Write a copy of the version 1 `RobustSVC` at `path`, after `change` has had its model."""
    with zipfile.ZipFile(FILES[0].with_stem("svc")) as old, zipfile.ZipFile(path, "w") as new:
        document = json.loads(old.read("model.json"))
        change(document["model"])
        for name in old.namelist():
            new.writestr(name, json.dumps(document) if name == "model.json" else old.read(name))
    return path


def assert_holds(value, node, arrays):
    """Compare a loaded value with all that is public in its version 1 form."""
    if not isinstance(node, dict | list):
        assert value == node
    elif isinstance(node, list) or node["type"] == "tuple":
        items = node if isinstance(node, list) else node["items"]
        for each, item in zip(value, items, strict=True):
            assert_holds(each, item, arrays)
    elif "arguments" in node:
        for name, item in (node["arguments"] | node.get("attributes", {})).items():
            if not name.startswith("_") and name != "encoder":
                assert_holds(getattr(value, name), item, arrays)
    else:
        assert_holds_data(value, node, arrays)


def assert_holds_data(value, node, arrays):
    if node["type"] == "array":
        np.testing.assert_array_equal(value, arrays[node["file"]], strict=True)
    elif node["type"] == "object_array":
        assert_holds(value, [node["values"][at] for at in arrays[node["codes"]["file"]]], arrays)
    elif node["type"] == "dict":
        assert_holds(value.items(), node["items"], arrays)
    elif node["type"] == "slice":
        assert value == slice(*node["items"])
    else:
        assert value == type(value)(node["value"])


@pytest.mark.parametrize("file", FILES, ids=lambda file: file.stem)
def test_every_public_attribute_survives_loading_and_saving_again(file, tmp_path):
    save(load(file), again := tmp_path / "model.rk")
    with np.load(file) as arrays:
        for path in (file, again):
            assert_holds(load(path), json.loads(arrays["model.json"])["model"], arrays)


def test_a_users_own_attribute_survives(tmp_path):
    path = edited(tmp_path / "model.rk", lambda model: model["attributes"].update(cohort="a"))
    assert load(path).cohort == "a"


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_the_intercept_of_a_linear_kernel_is_corrected(tmp_path):
    def make_linear(model):
        (term,) = model["attributes"]["_expansion"]["arguments"]["terms"]["items"]
        kernel = term["arguments"]["kernel"]["arguments"]
        assert kernel["origin"] is not None
        model["arguments"]["kernel"] = kernel["kind"] = "linear"

    model = load(edited(tmp_path / "model.rk", make_linear))
    X = 100 + np.random.default_rng(0).normal(size=(5, 4))
    np.testing.assert_allclose(X @ model.coef_.T + model.intercept_, model.decision_function(X))


def test_held_out_scores_decide_as_they_stand():
    model = load(FILES[0].with_stem("svc_cv"))
    held_out = model._held_out_proba()
    rows, predicted = held_out.index, held_out.idxmax(axis=1)
    assert predicted.tolist() == model.classes_[model.oof_decision_[rows].argmax(axis=1)].tolist()
