"""Write this release's example models, and their predictions, to the folder of its format version.

    python tests/persistence/model_files/write.py

Once a format version is released, its folder is a record of what users hold: never rewrite it.
"""

import json
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.datasets import dump_svmlight_file
from sklearn.model_selection import KFold
from typer.testing import CliRunner

import robustkernel as rk
from robustkernel._cli.app import app
from robustkernel._persistence.archive import FORMAT_VERSION

METHODS = ("predict", "decision_function", "predict_proba", "predict_interval")
N_TRAIN, N_NEW = 36, 5


def examples():
    """Return fitted models by name, each with new rows. Together they use every stored class."""
    data = rk.datasets.make_multiview(
        N_TRAIN + N_NEW, n_views=1, n_junk=1, n_features=2, n_classes=3, separation=4
    )
    X, y = data.X.round(2), data.y[:N_TRAIN]
    table = pd.DataFrame(X, columns=["a_1", "a_2", "b_1", "b_2"])
    names = np.array(["007", "None", "größe"], dtype=object)[y]
    stack = np.stack([X @ X[:N_TRAIN].T, (1 + X @ X[:N_TRAIN].T) ** 2], axis=-1).round(8)
    rows = sparse.csr_array(np.where(X > 0, X, 0))
    views, kernels = {"a": "a_*", "b": slice(2, 4)}, ["linear", rk.Kernel("rbf", width=2.0)]
    ball = rk.criteria.Ball(cap=0.2)
    quick = rk.RobustSVCCV(Cs=[1], gammas=[0.1], cv=2)
    patchy = table.copy()
    patchy.loc[::4, ["a_1", "a_2"]] = np.nan
    amounts = (20 + 3 * X[:N_TRAIN, 0] + X[:N_TRAIN, 2] / 4).round(1)
    tuned = {"Cs": [10], "cv": 2}
    unfitted = {
        "svr": (rk.RobustSVR(), X, amounts),
        "svr_table": (rk.TableRegressor(regressor=rk.RobustSVRCV(**tuned)), table, amounts),
        "mkl_amounts": (rk.MKLRegressorCV(kernels, views=views, **tuned), patchy, amounts),
        "svc": (rk.RobustSVC(loss=rk.losses.RCH(sigma=0.7)), table + 100, names),
        "svc_sparse": (rk.RobustSVC(kernel="laplacian", rank=8, class_weight={1: 2}), rows, y),
        "svc_precomputed": (rk.RobustSVC(kernel="precomputed"), stack[..., 1], y == 0),
        "svc_cv": (rk.RobustSVCCV(Cs=[1, 10], gammas=[0.1, 0.5], cv=KFold(3)), X, names),
        "svc_cv_metric": (rk.RobustSVCCV(Cs=[1], learn_metric=True, cv=2), X, y),
        "crowd": (rk.CrowdClassifier(quick), X, np.column_stack([y, y, np.roll(y, 1)])),
        "mkl": (rk.MKLClassifier(kernels, views=views, shared=False), table, y),
        "mkl_precomputed": (rk.MKLClassifier("precomputed", criterion=ball), stack, y == 0),
        "mkl_absent": (rk.MKLClassifierCV(kernels, views=views, Cs=[1], cv=2), patchy, y),
        "mkl_cv": (rk.MKLClassifierCV(kernels, views=views, Cs=[1, 10], cv=3), table, names),
    }
    fitted = {
        name: (model.fit(inputs[:N_TRAIN], labels), inputs[N_TRAIN:])
        for name, (model, inputs, labels) in unfitted.items()
    }
    with tempfile.TemporaryDirectory() as folder:
        return fitted | _table_models(Path(folder), table, rows, stack, y, names)


def _table_models(folder, table, rows, stack, y, names):
    table = table.assign(b_colour=np.where(table["a_1"] > 0, "red", "blue"))
    table.loc[::8, "a_2"] = np.nan
    table[:N_TRAIN].assign(kind=names).to_csv(folder / "table.csv", index_label="sample")
    dump_svmlight_file(rows[:N_TRAIN], y, str(folder / "rows.libsvm"))
    np.save(folder / "stack.npy", stack[:N_TRAIN])
    pd.DataFrame({"kind": y}).to_csv(folder / "labels.csv", index=False)

    def fit(files, flags=""):
        output, paths = folder / "model.rk", [str(folder / file) for file in files.split()]
        arguments = ["fit", *paths, *flags.split(), "-C", "1", "--cv", "3", "-o", str(output)]
        result = CliRunner().invoke(app, arguments, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return rk.load(output)

    return {
        "table": (fit("table.csv", "-t kind --id sample --gamma 0.2"), table[N_TRAIN:]),
        "table_kinds": _every_kind(table, names),
        "table_views": (fit("table.csv", "-t kind --id sample --prefix-views"), table[N_TRAIN:]),
        "table_sparse": (fit("rows.libsvm", "--gamma 0.2"), rows[N_TRAIN:]),
        "table_stack": (fit("stack.npy labels.csv", "-t kind"), stack[N_TRAIN:]),
    }


def _every_kind(table, names):
    rows = np.arange(len(table))
    table = table.assign(
        a_2=table["a_2"].mask(rows % 5 == 0),
        b_1=np.exp(2 * table["b_1"]).round(4),
        day=[f"{1 + n % 28}/{1 + n % 12}/202{n % 3} 09:00+01:00" for n in rows],
        dose=[f"{n % 7},5 mg" for n in rows],
        note=[f"pump {n} is {colour} again" for n, colour in enumerate(table["b_colour"])],
        vector=table[["a_1", "b_2"]].to_numpy().tolist(),
        sample=[f"s{n}" for n in rows],
    )
    model = rk.TableModel(classifier=rk.MKLClassifierCV(Cs=[1], cv=KFold(3)), id="sample")
    return model.fit(table[:N_TRAIN], names), table[N_TRAIN:]


def outputs(model, X):
    """Return what each of the model's methods answers for `X`."""
    return {name: getattr(model, name)(X).tolist() for name in METHODS if hasattr(model, name)}


def _to_json(X):
    if isinstance(X, pd.DataFrame):
        return {"table": X.to_dict("list")}
    return {"sparse": X.toarray().tolist()} if sparse.issparse(X) else {"dense": X.tolist()}


if __name__ == "__main__":
    models, target = examples(), Path(__file__).parent / f"v{FORMAT_VERSION}"
    shutil.rmtree(target, ignore_errors=True)
    target.mkdir()
    for name, (model, X) in models.items():
        rk.save(model, target / f"{name}.rk")
        record = {"X": _to_json(X), "outputs": outputs(model, X)}
        (target / f"{name}.json").write_text(json.dumps(record) + "\n")
