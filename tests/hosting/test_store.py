import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest

import regkit
from regkit.messages import RegkitError
from regkit.ui.runtime import store as store_module
from regkit.ui.runtime.footprint import measure_footprint
from regkit.ui.runtime.hosting import MemoryBudget
from regkit.ui.runtime.store import SHARED_OWNER, ResultCache


@pytest.fixture
def clock(monkeypatch):
    clock = Mock(**{"monotonic.return_value": 0.0})
    monkeypatch.setattr(store_module, "time", clock)
    return clock.monotonic


@pytest.fixture
def store(clock):
    return ResultCache(lambda: MemoryBudget(visitor_mb=50, total_mb=80))


def store_array(store, owner, key, megabytes):
    return store.get_or_compute(owner, key, lambda: np.zeros(megabytes * 1_000_000, dtype=np.uint8), list)


def test_owners_do_not_share_a_key(store):
    assert [store.get_or_compute(name, "key", name.upper, list) for name in ("ann", "bob", "ann")] == [
        "ANN",
        "BOB",
        "ANN",
    ]


def test_lru_eviction_preserves_pinned_uploads(store):
    store.pin_entry("ann", "upload", b"", 10_000_000)
    for key in range(8):
        store_array(store, "ann", key, 9)
        store.get("ann", 0)
    assert {key for _owner, key in store.entries} == {"upload", 0, 5, 6, 7}


@pytest.mark.parametrize(("idle_seconds", "is_retained"), [(10, True), (2000, False)])
def test_slow_result_outlives_quick_ones_for_half_an_hour(store, clock, idle_seconds, is_retained):
    def compute_slowly():
        clock.return_value += 2

    store.get_or_compute("ann", "slow", compute_slowly, list)
    clock.return_value += idle_seconds
    for key in range(20):
        store_array(store, "ann", key, 9)
    assert (store.get("ann", "slow") is not None) == is_retained


def test_total_memory_limit_applies_across_sessions(store):
    for session_index in range(30):
        store_array(store, str(session_index), "fit", 9)
    assert sum(entry.size_bytes for entry in store.entries.values()) <= 80_000_000


def test_upload_over_memory_limit_is_rejected(store):
    with pytest.raises(RegkitError, match="50 MB"):
        store.pin_entry("ann", "upload", b"", 51_000_000)
    store.pin_entry("ann", "upload", b"", 45_000_000)
    with pytest.raises(RegkitError, match="full"):
        store.pin_entry("bob", "upload", b"", 45_000_000)
    assert store.list_owners() == {"ann"}


def test_concurrent_requests_compute_once(store):
    calls, waiter_blocked = [], threading.Event()

    def compute_result():
        calls.append(waiter_blocked.wait(30))
        return "fit"

    with ThreadPoolExecutor(4) as pool:
        results = list(
            pool.map(
                lambda _session_index: store.get_or_compute(
                    SHARED_OWNER, "key", compute_result, waiter_blocked.set
                ),
                range(4),
            )
        )
    assert (results, calls) == (["fit"] * 4, [True])


@pytest.mark.parametrize(
    "wrap", [lambda fit: [fit], lambda fit: lambda: fit, lambda fit: partial(len, fit), lambda _fit: "chart"]
)
def test_slow_small_result_does_not_keep_an_evicted_one_alive(store, clock, wrap):
    def compute_slowly(fit):
        clock.return_value += 2
        return wrap(fit)

    fit = store_array(store, "ann", "fit", 9)
    fit_reference, inputs = weakref.ref(fit), (fit,) if wrap(fit) == "chart" else None
    store.get_or_compute("ann", "checks", partial(compute_slowly, fit), list, inputs)
    store.get_or_compute("ann", "unrelated", partial(compute_slowly, None), list)
    del fit, inputs
    for key in range(20):
        store_array(store, "ann", key, 9)
    assert fit_reference() is None and not store.get("ann", "checks") and store.get("ann", "unrelated")


def test_newest_result_keeps_those_that_it_refers_to(store):
    table = store_array(store, "ann", "table", 30)
    fit = store.get_or_compute("ann", "fit", lambda: [table, np.zeros(1_000_000)], list)
    for key in range(3):
        store_array(store, "ann", key, 1)
    store.get_or_compute("ann", "chart", lambda: np.zeros(2_000_000), list, inputs=(fit,))
    assert {key for _owner, key in store.entries} == {"table", "fit", 1, 2, "chart"}


def test_checks_refer_to_their_fit():
    fit = regkit.ols("Sales ~ TV", regkit.load_example("advertising"))
    assert measure_footprint(regkit.diagnose(fit), None, {id(fit)}).referenced_ids == {id(fit)}


def test_replaced_and_dropped_entries_free_their_budget(store):
    for _upload_index in range(3):
        store.pin_entry("ann", "upload", b"", 30_000_000)
    store.pin_entry("bob", "upload", b"", 40_000_000)
    assert [store.count_pinned_bytes(scope) for scope in ("ann", None)] == [30_000_000, 70_000_000]
    store.drop_entries("bob")
    for key in range(5):
        store_array(store, "eve", key, 9)
    assert (store.count_pinned_bytes(None), len(store.entries)) == (30_000_000, 6)


def test_size_counts_each_array_once_and_skips_cached_values():
    array, cached_array = np.zeros(250_000), np.zeros(1_000_000)
    frame = pd.DataFrame({"number": np.zeros(125_000), "text": pd.array(["12345678"] * 125_000, "str")})
    # Arrow stores an offset of 8 bytes for each string.
    expected = 8 * 250_000 + 125_000 * (8 + 8 + 8)
    footprint = measure_footprint({"a": [array, array], "b": (frame, cached_array)}, None, {id(cached_array)})
    assert footprint == (pytest.approx(expected, rel=0.01), {id(cached_array)})
