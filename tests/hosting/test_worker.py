"""A worker process gives the outcome of a call in the server's process, and can be cancelled or lost."""

import os
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import regkit
from regkit.limits import Limits, limited
from regkit.messages import RegkitError, get_language, use_language
from regkit.models.prediction.profiles import resolve_predictor
from regkit.tables.table import as_table
from regkit.ui.runtime import hosting, results
from regkit.ui.runtime.scheduler import RunScheduler
from regkit.ui.runtime.worker.pool import Worker, WorkerPool, worker_pool
from tests.hosting import tasks
from tests.pages.page import PageDriver

FRAME = pd.DataFrame(np.random.default_rng(0).normal(size=(80, 3)), columns=["y", "a", "b"])


class ScriptInterrupted(BaseException):
    """Simulates the exception that Streamlit raises from a rendering call once a newer run has started."""


@pytest.fixture(scope="module", autouse=True)
def start_worker():
    worker_pool.start_workers(1)
    yield
    worker_pool.stop_workers()


def compute_in_pool(function, *arguments, observer=None):
    return worker_pool.compute(partial(function, *arguments), observer or Mock(), long_seconds=0)


def test_task_runs_in_the_worker_process():
    assert compute_in_pool(os.getpid) == worker_pool.workers[0].process.pid


def test_fit_matches_lstsq_and_refers_to_the_callers_table():
    table = as_table(FRAME)
    fit = compute_in_pool(regkit.ols, "y ~ a + b", table)
    expected = np.linalg.lstsq(FRAME.assign(y=1.0), FRAME["y"])[0]
    assert_allclose(fit.coefficients["estimate"], expected, rtol=1e-10)
    assert fit.sample.source_table.frame is table.frame


def test_cached_properties_are_set_on_the_callers_model():
    model = regkit.fit_additive("y ~ a + b", FRAME)
    predictor = compute_in_pool(resolve_predictor, model)
    assert (
        vars(model)["predictor"] is predictor
        and vars(model)["held_out"].cross_validation.model_frame is model.sample
    )


def test_task_has_the_callers_limits_and_language():
    with use_language("fr"):
        assert compute_in_pool(get_language) == "fr"
    with limited(Limits(cells=10)), pytest.raises(RegkitError, match="limit of 10 cells") as raised:
        compute_in_pool(regkit.ols, "y ~ a + b", FRAME)
    assert "run_encoded_task" in raised.value.__notes__[0]


def test_concurrent_tasks_get_their_own_results():
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(partial(compute_in_pool, tasks.print_and_return), range(40))) == list(range(40))


def test_cancelled_task_stops_while_a_quick_one_passes_it(tmp_path):
    def run_quick_task(progress_fraction):
        assert (progress_fraction, compute_in_pool(abs, -2)) == (0.25, 2)
        raise ScriptInterrupted

    marker_path = tmp_path / "stopped"
    with pytest.raises(ScriptInterrupted):
        compute_in_pool(
            tasks.spin_until_cancelled, marker_path, observer=Mock(report_long_progress=run_quick_task)
        )
    tasks.wait_until(marker_path.exists)
    assert not worker_pool.workers[0].inboxes


def test_unpicklable_task_or_result_is_computed_by_the_caller():
    assert compute_in_pool(lambda: os.getpid()) == os.getpid()
    assert compute_in_pool(tasks.create_lock)[0] == os.getpid()


def test_crashed_worker_loses_no_task_and_is_replaced():
    crashed_worker = worker_pool.workers[0]
    assert compute_in_pool(tasks.exit_unless_in_process, os.getpid()) == "computed by the caller"
    tasks.wait_until(lambda: worker_pool.workers[0] is not crashed_worker)
    assert compute_in_pool(os.getpid) == worker_pool.workers[0].process.pid


def test_worker_exits_when_its_input_closes():
    worker = Worker()
    worker.process.stdin.close()
    assert worker.process.wait(60) == 0
    worker.stop()


def test_pool_without_workers_computes_in_the_caller():
    assert WorkerPool().compute(os.getpid, Mock(), 0) == os.getpid()


@pytest.mark.parametrize(
    ("is_public", "cpu_count", "variable", "expected"),
    [(True, 2, "", 1), (True, 1, "", 0), (False, 8, "", 0), (True, 8, "0", 0), (False, 8, "3", 3)],
)
def test_worker_count(monkeypatch, is_public, cpu_count, variable, expected):
    monkeypatch.setattr(hosting, "launch_config", hosting.LaunchConfig(public=is_public))
    monkeypatch.setattr(os, "process_cpu_count", lambda: cpu_count)
    monkeypatch.setenv("REGKIT_WORKERS", variable)
    assert hosting.get_worker_policy.__wrapped__().workers == expected


def build_panel():
    """Return a weekly panel of three regions, with a factor and missing values."""
    rng = np.random.default_rng(1)
    index = pd.MultiIndex.from_product(
        [list("ABC"), pd.date_range("2024-01-01", periods=40, freq="7D")], names=["region", "week"]
    )
    frame = pd.DataFrame(rng.uniform(1, 9, (120, 3)), index, ["tv", "radio", "price"]).reset_index()
    frame.loc[[5, 50], "price"] = np.nan
    return frame.assign(
        sales=9 * frame["tv"] / (frame["tv"] + 3) - 0.2 * frame["radio"] + rng.normal(0, 0.3, 120)
    )


@pytest.mark.parametrize(
    ("page", "data", "fields", "tab"),
    [
        ("additive_model", "advertising", {}, "Effects"),
        (
            "additive_model",
            build_panel(),
            {"formula": "sales ~ tv + price + region", "time": "week"},
            "Effects",
        ),
        ("multiple_regression", "auto", {"method": "robust"}, "Effects"),
        ("marketing_mix", "weekly", {}, None),
        (
            "marketing_mix",
            build_panel(),
            {
                "formula": "sales ~ saturate(adstock(tv)) + saturate(radio) | region",
                "groups": "region",
                "time": "week",
            },
            None,
        ),
        ("compare", "advertising", {}, None),
        ("regularization", "hitters", {"method": "elastic_net"}, "Which variables can I trust?"),
        ("predict", "auto", {}, "Best inputs"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_page_is_the_same_with_a_worker(monkeypatch, page, data, fields, tab):
    request_outcome, outcomes, contents = worker_pool._request_outcome, [], []
    monkeypatch.setattr(
        worker_pool,
        "_request_outcome",
        lambda *arguments: outcomes.append(request_outcome(*arguments)) or outcomes[-1],
    )
    for is_contended in (False, True):
        monkeypatch.setattr(RunScheduler, "is_contended", is_contended)
        for owner in {owner for owner, _key in results.store.entries}:
            results.store.drop_entries(owner)
        driver = PageDriver(page, data, **fields)
        if tab:
            driver.open_tab(tab)
        assert bool(outcomes) == is_contended and not driver.app.error
        contents.append((driver.text, [chart.proto.spec for chart in driver.app.get("plotly_chart")]))
    assert all(outcomes) and contents[0] == contents[1]
