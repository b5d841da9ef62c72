import inspect
import io
import json
import pickle
import runpy
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import config_context
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics import f1_score, make_scorer
from sklearn.model_selection import GridSearchCV, ShuffleSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from robustkernel import RobustSVC, RobustSVCCV, load, losses, save
from robustkernel._persistence import archive as model_file
from robustkernel._persistence.record import UNSET
from robustkernel._persistence.schema import RECORDS

ARCHIVE = Path(__file__).parent / "model_files"
CURRENT = ARCHIVE / f"v{model_file.FORMAT_VERSION}"
WRITER = runpy.run_path(str(ARCHIVE / "write.py"))


@pytest.fixture(scope="module")
def examples():
    return WRITER["examples"]()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.rk"


@pytest.fixture
def saved(path, blobs):
    save(RobustSVC().fit(*blobs(20)), path)
    return path


def document(path):
    with zipfile.ZipFile(path) as archive:
        return json.loads(archive.read("model.json"))


def rewrite(path, name, content, compression=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(path) as archive:
        members = {each: archive.read(each) for each in archive.namelist()}
    with zipfile.ZipFile(path, "w", compression) as archive:
        for each, data in {**members, name: content}.items():
            archive.writestr(each, data)


def layout(node):
    """Yield every (type of record, part, name) in a document."""
    if isinstance(node, dict):
        if node.get("type") in tuple(RECORDS):
            yield node["type"], "", ""
            for part in node.keys() - {"type"}:
                yield from ((node["type"], part, name) for name in node[part])
        node = list(node.values())
    for child in node if isinstance(node, list) else ():
        yield from layout(child)


def test_every_kind_of_model_answers_identically_after_loading(examples, path):
    for name, (model, X) in examples.items():
        save(model, path)
        loaded = load(path)
        assert type(loaded) is type(model)
        assert WRITER["outputs"](loaded, X) == WRITER["outputs"](model, X), name
        assert vars(loaded).keys() == vars(model).keys() - {"_material"}  # the training table


def test_parameters_and_the_audit_survive(examples, path):
    model, _ = examples["mkl_cv"]
    save(model, path)
    loaded = load(path)
    assert clone(loaded).get_params() == model.get_params()
    assert (loaded.best_params_, loaded.view_weights_) == (model.best_params_, model.view_weights_)
    np.testing.assert_array_equal(loaded.suggested_labels_, model.suggested_labels_, strict=True)
    pd.testing.assert_frame_equal(pd.DataFrame(loaded.cv_results_), pd.DataFrame(model.cv_results_))


@pytest.mark.parametrize(
    "file", sorted(ARCHIVE.glob("v*/*.rk")), ids=lambda file: f"{file.parent.name}-{file.stem}"
)
def test_files_of_every_released_format_give_their_recorded_answers(file):
    record = json.loads(file.with_suffix(".json").read_text())
    ((kind, rows),) = record["X"].items()
    X = {"table": pd.DataFrame, "sparse": sparse.csr_array, "dense": np.array}[kind](rows)
    model = load(file)
    assert model.predict(X).tolist() == record["outputs"].pop("predict")
    for method, expected in record["outputs"].items():
        np.testing.assert_allclose(getattr(model, method)(X), expected, rtol=1e-6, atol=1e-8)


@pytest.fixture(scope="module")
def written(examples, tmp_path_factory):
    path, found = tmp_path_factory.mktemp("written") / "model.rk", set()
    for model, _ in examples.values():
        save(model, path)
        found.update(layout(document(path)))
    return found


def test_what_models_store_changes_only_with_the_format_version(written):
    recorded = {each for file in CURRENT.glob("*.rk") for each in layout(document(file))}
    assert written == recorded, 'See "Changing the format" in docs/model-files.md.'


def test_the_schema_has_all_that_the_examples_hold_and_no_more(written):
    assert not [each for each in written if each[1] == "extra"], "Add these to the schema."
    earlier = {each for file in CURRENT.parent.glob("v2/*.rk") for each in layout(document(file))}
    written = written | {each for each in earlier if each[0].startswith("fallback.")}
    for kind, record in RECORDS.items():
        always = [name for name, field in record.fields.items() if field.default is not UNSET]
        assert {(kind, "fields", name) for name in always} <= written
        assert (kind, "", "") in written or kind.startswith(("loss.", "criterion."))


@pytest.mark.parametrize("kind", RECORDS)
def test_the_schema_has_every_argument_of_a_constructor(kind):
    record = RECORDS[kind]
    attributes = [field.attribute or name for name, field in record.fields.items()]
    assert set(inspect.signature(record.cls).parameters) <= {*record.parameters, *attributes}


def test_what_a_user_attaches_to_a_model_is_kept(saved):
    model = load(saved)
    model.cohort = {"year": 2020}
    save(model, saved)
    assert load(saved).cohort == {"year": 2020}


def test_a_model_that_departs_from_the_schema_is_not_saved(saved):
    unknown, wrong, lacking = (load(saved) for _ in range(3))
    unknown._metric, wrong.rank_ = np.ones(2), "full"
    del lacking.support_
    for model, cause in [
        (unknown, "no place for RobustSVC._metric"),
        (wrong, "model.rank must be Integral, not str"),
        (lacking, "model lacks the field 'support'"),
    ]:
        with pytest.raises(ValueError, match=cause):
            save(model, saved)


def test_a_file_holds_plain_arrays_and_no_module_path(saved):
    with np.load(saved, allow_pickle=False) as members:
        assert all(members[name].dtype != object for name in members if name != "model.json")
        assert b"robustkernel." not in members["model.json"]


def test_a_model_fitted_on_tensors_loads_without_pytorch(torch, device, blobs, path):
    X, y = (torch.asarray(each, device=device) for each in blobs(40))
    model = RobustSVCCV(Cs=[1], gammas=[0.2], cv=2).fit(X, y)
    save(model, path)
    np.save(path.with_suffix(".npy"), X.cpu().numpy())
    script = (
        "import sys, numpy, robustkernel;"
        "print(robustkernel.load('model.rk').predict(numpy.load('model.npy')).tolist());"
        "assert 'torch' not in sys.modules"
    )
    output = subprocess.check_output([sys.executable, "-c", script], cwd=path.parent)
    assert json.loads(output) == model.predict(X).tolist()


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("cv", ShuffleSplit(2, random_state=0)),
        ("scoring", make_scorer(f1_score)),
        ("random_state", np.random.RandomState(0)),
    ],
)
def test_objects_that_only_fitting_needs_are_dropped_and_a_refit_says_so(blobs, path, name, value):
    X, y = blobs(40)
    model = RobustSVCCV(Cs=[1], gammas=[0.2], **{name: value}).fit(X, y)
    save(model, path)
    loaded = load(path)
    assert (loaded.predict_proba(X) == model.predict_proba(X)).all()
    with pytest.raises((TypeError, ValueError), match="the model file did not keep"):
        loaded.fit(X, y)


def test_a_model_saves_after_scikit_learn_has_routed_and_searched_it(blobs, path):
    X, y = blobs(40)
    with config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(StandardScaler(), RobustSVC().set_fit_request(sample_weight=True))
        search = GridSearchCV(pipeline, {"robustsvc__C": np.array([1.0])}, cv=2).fit(X, y)
    save(search.best_estimator_[-1], path)
    assert (load(path).predict(X) == search.best_estimator_[-1].predict(X)).all()


def test_a_refused_save_names_the_cause_and_keeps_the_old_file(saved, blobs):
    class Mine(losses.RCH):
        pass

    before = saved.read_bytes()
    with pytest.raises(ValueError, match=r"callable kernel \(model.kernel\)"):
        save(RobustSVC(kernel=lambda X, Y: X @ Y.T).fit(*blobs(20)), saved)
    with pytest.raises(ValueError, match=r"model.loss: .* not Mine"):
        save(RobustSVC(loss=Mine()).fit(*blobs(20)), saved)
    with pytest.raises(NotFittedError):
        save(RobustSVC(), saved)
    with pytest.raises(TypeError, match="first argument"):
        save(saved, RobustSVC())
    assert saved.read_bytes() == before


def npz():
    buffer = io.BytesIO()
    np.savez(buffer, X=np.ones(3))
    return buffer.getvalue()


@pytest.mark.parametrize("content", [b"", b"a,b\n1,2\n", pickle.dumps([1]), npz()], ids=len)
def test_a_foreign_file_is_refused(path, content):
    path.write_bytes(content)
    with pytest.raises(ValueError, match=r"model.rk' is not a robustkernel model"):
        load(path)


def test_a_missing_file_is_not_called_damaged(path):
    with pytest.raises(FileNotFoundError):
        load(path)


def test_a_newer_file_asks_for_an_upgrade(saved):
    rewrite(saved, "model.json", json.dumps({"format": "robustkernel", "format_version": 99}))
    with pytest.raises(ValueError, match=r"newer robustkernel.*version 99.*Upgrade"):
        load(saved)


def test_a_truncated_file_is_refused(saved):
    whole = saved.read_bytes()
    for length in range(2, len(whole), 37):
        saved.write_bytes(whole[:length])
        with pytest.raises(ValueError, match="truncated or damaged"):
            load(saved)


def test_a_changed_byte_is_refused_or_changes_nothing(saved, blobs):
    whole, X = saved.read_bytes(), blobs(5)[0]
    expected, refused = load(saved).decision_function(X), 0
    for position in range(0, len(whole), 7):
        saved.write_bytes(whole[:position] + bytes([whole[position] ^ 4]) + whole[position + 1 :])
        try:
            model = load(saved)
        except ValueError as error:
            refused += "model.rk" in str(error)
        else:
            assert (model.decision_function(X) == expected).all()
    assert refused > len(whole) / 14


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"type": "collections.Counter"}, "unknown type"),
        ({"extra": {"predict": 1}}, "would replace RobustSVC.predict"),
        ({"extra": {"classes_": 1}}, "would replace RobustSVC.classes_"),
        ({"extra": {"__class__": 1}}, "would replace"),
        ({"fields": {}}, "model lacks the field 'classes'"),
        ({"fields": {"colour": 1}}, "model has an unknown field, 'colour'"),
        ({"fields": {"classes": "ab"}}, "model.classes must be ndarray, not str"),
        ({"parameters": {"colour": 1}}, "model has an unknown parameter, 'colour'"),
        ({"parameters": {"loss": {"type": "view"}}}, "model.loss lacks the field 'name'"),
        ({"attributes": {}}, "model has an unknown part, 'attributes'"),
        ({"type": "loss.hinge", "parameters": {}, "fields": {}}, "holds no model"),
    ],
)
def test_only_a_model_that_follows_the_schema_is_built(saved, change, cause):
    content = document(saved)
    content["model"].update(change)
    rewrite(saved, "model.json", json.dumps(content))
    with pytest.raises(ValueError, match=cause):
        load(saved)


def test_a_parameter_that_the_file_lacks_takes_its_default(saved):
    content = document(saved)
    del content["model"]["parameters"]["verbose"]
    rewrite(saved, "model.json", json.dumps(content))
    assert load(saved).verbose is False


def test_pickled_and_overstated_arrays_are_refused(saved):
    pickled, overstated = io.BytesIO(), io.BytesIO()
    np.save(pickled, np.array([{}]), allow_pickle=True)
    header = {"descr": "<f8", "fortran_order": False, "shape": (10**13,)}
    np.lib.format.write_array_header_1_0(overstated, header)
    for content in (pickled, overstated):
        rewrite(saved, "arrays/0.npy", content.getvalue())
        with pytest.raises(ValueError, match="not a plain array"):
            load(saved)


def test_other_compression_methods_are_refused(saved):
    rewrite(saved, "note.txt", "", zipfile.ZIP_BZIP2)
    with pytest.raises(ValueError, match="other than deflate"):
        load(saved)


def test_a_model_past_the_limit_is_not_saved(saved):
    model = load(saved)
    model.note = " " * model_file.MAX_DOCUMENT_BYTES
    with pytest.raises(ValueError, match="over the limit"):
        save(model, saved)
    assert not hasattr(load(saved), "note")


@pytest.mark.parametrize(
    ("name", "size"),
    [
        ("model.json", model_file.MAX_DOCUMENT_BYTES),
        ("arrays/0.npy", model_file.MAX_UNPACKED_BYTES),
    ],
)
def test_the_size_limits_hold_before_unpacking(saved, monkeypatch, name, size):
    with zipfile.ZipFile(saved, "a") as archive:
        archive.getinfo(name).file_size = size + 1
        archive.comment = b"so that the directory is written again"
    monkeypatch.delattr(zipfile.ZipFile, "open")
    with pytest.raises(ValueError, match="over the limit"):
        load(saved)
