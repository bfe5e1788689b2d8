"""Serialise script runs, with short runs ahead of long ones, to limit GIL contention between sessions."""

import math
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

# A run that exceeds its time slice continues concurrently with later runs.
TIME_SLICE_SECONDS = 0.3
# A run first yields after this long, and then at this interval. Nearly every page takes less, and a run
# that yields gets only the time that the others leave.
FIRST_YIELD_SECONDS, YIELD_INTERVAL_SECONDS = 0.25, 0.015
# A run older than this also waits for the younger runs that have yielded.
PRIORITY_SECONDS = 0.5
# The server counts as shared for this long after two different sessions ran in succession.
CONTENTION_SECONDS = 5


@dataclass(eq=False)
class _Run:
    session_id: str
    start_time: float
    next_yield_time: float
    slice_ended: threading.Event = field(default_factory=threading.Event)
    finished: threading.Event = field(default_factory=threading.Event)


_current_run: ContextVar[_Run | None] = ContextVar("run", default=None)


class RunScheduler:
    """Grant script runs consecutive time slices of at most `seconds`."""

    def __init__(
        self, seconds: float = TIME_SLICE_SECONDS, first_yield_seconds: float = FIRST_YIELD_SECONDS
    ) -> None:
        self.seconds, self.first_yield_seconds = seconds, first_yield_seconds
        self._queue_lock = threading.Lock()
        self._active_run: _Run | None = None
        self._unfinished_runs: set[_Run] = set()
        self._contention_deadline = 0.0

    @property
    def is_contended(self) -> bool:
        """Whether several sessions have run within `CONTENTION_SECONDS`."""
        return time.monotonic() < self._contention_deadline

    def _wait_for_active_run(self) -> None:
        if run := self._active_run:
            run.slice_ended.wait(run.start_time + self.seconds - time.monotonic())

    @contextmanager
    def acquire_time_slice(self, session_id: str) -> Iterator[None]:
        """Wait for the earlier runs, then hold the time slice for the duration of the block."""
        with self._queue_lock:
            self._wait_for_active_run()
            now, previous_run = time.monotonic(), self._active_run
            if previous_run and previous_run.session_id != session_id:
                self._contention_deadline = previous_run.start_time + CONTENTION_SECONDS
            run = self._active_run = _Run(session_id, now, now + self.first_yield_seconds)
        token = _current_run.set(run)
        self._unfinished_runs.add(run)
        try:
            yield
        finally:
            _current_run.reset(token)
            self._unfinished_runs.discard(run)
            run.slice_ended.set()
            run.finished.set()

    def release_time_slice(self) -> None:
        """End the current run's time slice early."""
        if run := _current_run.get():
            run.slice_ended.set()

    @contextmanager
    def suspend_run(self) -> Iterator[None]:
        """Let no other run wait for the current one, which waits for another process during the block."""
        if run := _current_run.get():
            run.slice_ended.set()
            run.finished.set()
            run.next_yield_time = math.inf
        try:
            yield
        finally:
            if run:
                run.next_yield_time = time.monotonic() + self.first_yield_seconds

    def yield_to_queued_runs(self) -> None:
        """If the current run is due to yield, end its time slice and wait for the runs that are queued."""
        if (run := _current_run.get()) and time.monotonic() >= run.next_yield_time:
            run.slice_ended.set()
            with self._queue_lock:
                self._wait_for_active_run()
            if time.monotonic() > run.start_time + PRIORITY_SECONDS:
                for other_run in self._unfinished_runs.copy():
                    other_run.finished.wait(other_run.start_time + PRIORITY_SECONDS - time.monotonic())
            run.next_yield_time = time.monotonic() + YIELD_INTERVAL_SECONDS


run_scheduler = RunScheduler()
