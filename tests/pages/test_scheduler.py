import threading
import time
from unittest.mock import Mock

import pytest

from regkit.ui.runtime import scheduler as scheduler_module
from regkit.ui.runtime.scheduler import RunScheduler


def start_competing_run(scheduler):
    """Start a thread that requests a slot from `scheduler`, and return an event that is set on
    acquisition.
    """
    acquired = threading.Event()

    def acquire_slot():
        with scheduler.acquire_time_slice("bob"):
            acquired.set()

    threading.Thread(target=acquire_slot, daemon=True).start()
    return acquired


def test_run_waits_for_the_previous_run():
    scheduler = RunScheduler(seconds=600)
    with scheduler.acquire_time_slice("ann"):
        acquired = start_competing_run(scheduler)
        assert not acquired.wait(0.1)
    assert acquired.wait(60)


def test_run_past_its_time_slice_does_not_block_others():
    scheduler = RunScheduler(seconds=0.01)
    with scheduler.acquire_time_slice("ann"):
        assert all(start_competing_run(scheduler).wait(60) for _run_index in range(3))


def test_interrupted_run_releases_its_slot():
    scheduler = RunScheduler(seconds=600)
    with pytest.raises(KeyboardInterrupt), scheduler.acquire_time_slice("ann"):
        raise KeyboardInterrupt
    assert start_competing_run(scheduler).wait(60)


@pytest.mark.parametrize(("first_yield_seconds", "is_due"), [(0, True), (600, False)])
def test_only_a_long_run_yields_to_a_queued_run(first_yield_seconds, is_due):
    scheduler = RunScheduler(600, first_yield_seconds)
    with scheduler.acquire_time_slice("ann"):
        acquired = start_competing_run(scheduler)
        scheduler.yield_to_queued_runs()
        assert acquired.wait(60 if is_due else 0.1) == is_due


def test_run_that_waits_for_a_worker_blocks_no_other():
    scheduler = RunScheduler(seconds=600)
    with scheduler.acquire_time_slice("ann"), scheduler.suspend_run():
        assert start_competing_run(scheduler).wait(60)


def test_contention_needs_two_sessions():
    scheduler, states = RunScheduler(seconds=600), []
    for session_id in ("ann", "ann", "bob"):
        with scheduler.acquire_time_slice(session_id):
            states.append(scheduler.is_contended)
    assert states == [False, False, True]


def test_old_run_waits_for_a_young_run_that_has_yielded(monkeypatch):
    clock = Mock(**{"monotonic.return_value": 0})
    monkeypatch.setattr(scheduler_module, "time", clock)
    monkeypatch.setattr(scheduler_module, "PRIORITY_SECONDS", 600)
    scheduler, has_yielded, events = RunScheduler(), threading.Event(), []

    def run_young_script():
        with scheduler.acquire_time_slice("bob"):
            scheduler.release_time_slice()
            has_yielded.set()
            time.sleep(0.1)
            events.append("young run ended")

    with scheduler.acquire_time_slice("ann"):
        clock.monotonic.return_value = 1000
        threading.Thread(target=run_young_script, daemon=True).start()
        assert has_yielded.wait(60)
        scheduler.yield_to_queued_runs()
        assert events == ["young run ended"]
