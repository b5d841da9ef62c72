import socket

import numpy as np
import pandas as pd
import pytest

import robustkernel
from robustkernel._tables.formats.parquet import Partition

FIT = (
    "fit parts -t label --id name --weight w -C 1 --gamma 0.1 --cv 2 --rank 20 --loss least_squares"
)


@pytest.fixture
def parts(frame, tmp_path):
    """Uneven partitions: one without labels, one of a single class, one with a new category."""
    frame = pd.concat([frame] * 4, ignore_index=True).assign(name=range(240), w=1.0)
    frame[["a_2", "b_1"]] += np.random.default_rng(0).normal(size=(240, 2)) / 10
    frame.loc[100:104, "label"] = None
    frame.loc[235:, "b_2"] = "green"
    frame.loc[::9, "b_1"] = np.nan
    frame["b_flag"] = pd.array([True, None, False, True] * 60, "boolean")
    frame["b_count"] = pd.array([None, 1, 2] * 80, "Int64")
    pieces = [frame[:100], frame[100:105], frame[105:150:2], frame[106:150:2], frame[150:]]
    (tmp_path / "parts").mkdir()
    for number, piece in enumerate(pieces):
        piece.to_parquet(tmp_path / f"parts/part.{number * 5}.parquet", index=False)
    return pd.concat(pieces)


def test_a_cluster_gives_the_local_result(run, cluster, parts, monkeypatch):
    run(f"{FIT} -o local.rk")
    read_here, read = [], Partition.read
    monkeypatch.setattr(Partition, "read", lambda part: read_here.append(part.rows) or read(part))
    address = cluster.scheduler.address
    assert "skipped 5 rows" in run(f"{FIT} -o remote.rk --scheduler {address}").err
    run(f"predict remote.rk parts -o out.parquet --scheduler {address}")
    assert read_here == [range(1, 101)]

    local, remote = robustkernel.load("local.rk"), robustkernel.load("remote.rk")
    assert remote.encoder.others[0].categories == ("blue", "green", "red")
    np.testing.assert_allclose(remote.encoder.numbers.factors, local.encoder.numbers.factors)
    assert {"b_flag", "b_count"} <= set(remote.encoder.numbers.names)
    np.testing.assert_array_equal(remote.estimator.suggested_labels_, parts["label"].dropna())
    out = pd.read_parquet("out.parquet")
    assert out["name"].tolist() == parts["name"].tolist()
    assert out["prediction"].tolist() == local.predict(parts).tolist()


def test_a_cluster_weighs_views_as_a_local_fit_does(run, cluster, parts):
    fit = FIT.replace("--gamma 0.1", "--kernel linear --view a=a_* --view b=b_*")
    run(f"{fit} -o local.rk")
    run(f"{fit} -o remote.rk --scheduler {cluster.scheduler.address}")
    local, remote = robustkernel.load("local.rk"), robustkernel.load("remote.rk")
    assert remote.estimator.view_weights_ == pytest.approx(local.estimator.view_weights_, abs=0.01)
    assert remote.predict(parts).tolist() == local.predict(parts).tolist()


def test_a_cluster_fits_an_amount_as_a_local_fit_does(run, cluster, parts):
    fit = FIT.replace("-t label", "-t b_1 --drop label")
    run(f"{fit} -o local.rk")
    said = run(f"{fit} -o remote.rk --scheduler {cluster.scheduler.address}").err
    assert "skipped 27 rows without a target" in said
    local, remote = (robustkernel.load(name).predict(parts) for name in ("local.rk", "remote.rk"))
    np.testing.assert_allclose(remote, local, atol=0.05)


def test_workers_warnings_and_errors_reach_the_user(run, refuse, cluster, model, parts):
    predict = f"predict model.rk parts -o out.csv --scheduler {cluster.scheduler.address}"
    assert "row 236, column 'b_2': unseen categories" in run(predict).err
    parts.assign(a_2=np.inf).to_parquet("parts/part.0.parquet", index=False)
    assert "row 1, column 'a_2'" in refuse(predict)


def test_an_address_where_nothing_answers(refuse, parts):
    pytest.importorskip("distributed")
    impatient = pytest.importorskip("dask.config").set(
        {"distributed.comm.timeouts.connect": "0.2s"}
    )
    with impatient, socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        assert "No Dask scheduler answers" in refuse(f"{FIT} -o m.rk --scheduler {address}")


def test_only_parquet_is_shared(refuse, cluster, model):
    address = cluster.scheduler.address
    assert "reads one Parquet" in refuse(f"predict model.rk data.csv --scheduler {address}")


def test_a_cluster_encodes_text_and_dates_as_a_local_fit_does(run, cluster, parts):
    words = parts["label"].map({"007": "leaks", "None": "works"})
    notes = "pump " + parts["name"].astype(str) + " " + words + " as it did"
    table = parts.assign(note=notes, day=pd.to_datetime(parts["name"], unit="D"))
    table.to_parquet("all.parquet", index=False, row_group_size=100)
    fit = FIT.replace("parts", "all.parquet").replace("--gamma 0.1", "--kernel rbf --drop a_*")
    run(f"{fit} -o local.rk")
    run(f"{fit} -o remote.rk --scheduler {cluster.scheduler.address}")
    local, remote = robustkernel.load("local.rk"), robustkernel.load("remote.rk")
    assert remote.notes_ == local.notes_
    assert remote.score(table.dropna(subset="label"), table["label"].dropna()) > 0.95
