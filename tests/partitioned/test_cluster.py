"""Tests on a real Dask cluster of two worker processes, bound to the loopback address only."""

import json
import socket
import time

import dask
import pandas as pd
import pytest

import regkit
from regkit import RegkitError
from regkit.cli import main
from regkit.progress import use_progress_callback
from tests.partitioned.tables import FORMULA, assert_close, make_sales, partition_frame, write_partitions

distributed = pytest.importorskip("distributed")

HOST = "127.0.0.1"
FRAME = make_sales()
BLOCKS = partition_frame(FRAME, 0, *range(100, 900, 100), 888)


@pytest.fixture(scope="module")
def cluster():
    # With an explicit host, Dask does not look up the machine's external address.
    options = {"host": HOST, "protocol": "tcp://", "scheduler_port": 0, "dashboard_address": None}
    # Even without a dashboard, the scheduler serves a few routes over HTTP.
    scheduler_options = {"dashboard": False, "dashboard_address": f"{HOST}:0"}
    with (
        dask.config.set({"distributed.worker.profile.enabled": False}),
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, scheduler_kwargs=scheduler_options, **options
        ) as local_cluster,
    ):
        yield local_cluster


@pytest.fixture
def client(cluster):
    with distributed.Client(cluster) as client:
        yield client


def test_tasks_run_on_both_workers(client):
    with distributed.get_task_stream(client) as stream:
        fit = regkit.ols(FORMULA, BLOCKS, covariance="cluster", cluster="shop")
        path = regkit.lasso(FORMULA, BLOCKS)
        expected = regkit.ols(FORMULA, FRAME, covariance="cluster", cluster="shop")
        assert_close(fit.coefficients, expected.coefficients)
        assert_close(fit.observations, expected.observations)
        assert_close(path.cv.to_numpy(), regkit.lasso(FORMULA, FRAME).cv.to_numpy())
    assert len({task["worker"] for task in stream.data}) == 2


def test_fit_and_predict_use_the_scheduler(cluster, tmp_path, capsys):
    directory, scheduler_flags = (
        str(write_partitions(FRAME, tmp_path / "big")),
        ["--scheduler", cluster.scheduler_address],
    )
    model, output = str(tmp_path / "model.json"), str(tmp_path / "out.csv")
    assert main(["fit", directory, FORMULA, "--json", "--save", model, *scheduler_flags]) == 0
    expected, actual = regkit.ols(FORMULA, FRAME), json.loads(capsys.readouterr().out)
    assert_close(pd.DataFrame(actual["coefficients"]).T, expected.coefficients)
    assert main(["predict", model, directory, "--output", output, *scheduler_flags]) == 0
    assert_close(pd.read_csv(output)[["pi_low"]], expected.predict(FRAME)[["pi_low"]])


def test_a_damaged_file_is_named(client, tmp_path):
    path = write_partitions(FRAME, tmp_path, "csv") / "part-11.csv"
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(RegkitError, match=r"^part-11\.csv: Line 301"):
        regkit.ols(FORMULA, regkit.read_blocks(tmp_path))


def test_an_unreachable_scheduler_is_reported(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("regkit.partitioned.engine.CONNECTION_TIMEOUT_SECONDS", 0.3)
    with socket.socket() as unused_socket:
        unused_socket.bind((HOST, 0))
        address = f"tcp://{HOST}:{unused_socket.getsockname()[1]}"
        assert main(["fit", str(write_partitions(FRAME, tmp_path)), FORMULA, "--scheduler", address]) == 2
    assert f"No Dask scheduler answers at {address}" in capsys.readouterr().err


def test_a_worker_stopped_during_the_fit(cluster, client):
    nanny, progress_values = next(iter(cluster.workers.values())), []
    stopped_address = nanny.worker_address

    def stop_in_the_second_pass(fraction):
        progress_values.append(fraction)
        if len(progress_values) == BLOCKS.npartitions + 2:
            cluster.sync(nanny.kill, timeout=5)

    slow_blocks = BLOCKS.map_partitions(lambda partition: time.sleep(0.05) or partition, meta=FRAME[:0])
    with use_progress_callback(stop_in_the_second_pass):
        fit = regkit.ols(FORMULA, slow_blocks)
    assert len(progress_values) >= 2 * BLOCKS.npartitions
    assert stopped_address not in client.nthreads()
    assert_close(fit.coefficients, regkit.ols(FORMULA, FRAME).coefficients)
