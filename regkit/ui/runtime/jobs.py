"""Long computations: concurrency slots, a progress bar, and cancellation when a newer run starts."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from typing import Any

import streamlit as st

from regkit.messages import Message, _
from regkit.progress import use_progress_callback
from regkit.solvers.threads import CPU_COUNT, use_thread_pool
from regkit.ui.runtime.scheduler import run_scheduler
lazy from regkit.ui.runtime.worker.pool import worker_pool

# A computation shorter than this needs no slot, so it never queues behind another session's.
SLOT_THRESHOLD_SECONDS = 0.4

_slots = threading.Semaphore(max(1, CPU_COUNT - 1))
solvers_ready = threading.Event()
_current_job: ContextVar[Job | None] = ContextVar("job", default=None)


class Job:
    """Progress callback for one computation.

    Each progress bar update lets Streamlit stop the script, which it does once a newer run has started.
    """

    def __init__(self, placeholder: Any) -> None:
        self.placeholder = placeholder
        self.has_slot, self.is_contended = False, run_scheduler.is_contended
        self.progress_fraction = 0.0
        self.next_update_time = time.monotonic() + SLOT_THRESHOLD_SECONDS
        self.is_visible = False
        self.start_cpu_time = time.thread_time()

    def show_progress(self, label: Message) -> None:
        self.is_visible = True
        self.placeholder.progress(min(max(self.progress_fraction, 0.0), 1.0), str(label))

    def on_wait(self) -> None:
        """Release the slot while another session computes the same result, since it may need the slot."""
        self.release_slot()
        run_scheduler.release_time_slice()
        self.show_activity()

    def show_activity(self) -> None:
        if time.monotonic() >= self.next_update_time:
            self.show_progress(_("Computing…"))

    def release_slot(self) -> None:
        if self.has_slot:
            self.has_slot = False
            _slots.release()

    def __call__(self, progress_fraction: float) -> None:
        self.progress_fraction = progress_fraction
        run_scheduler.yield_to_queued_runs()
        if time.monotonic() < self.next_update_time:
            return
        # On a shared server the elapsed time includes waits, and all the work is on this thread.
        if not self.is_contended or time.thread_time() - self.start_cpu_time >= SLOT_THRESHOLD_SECONDS:
            self.acquire_slot()
        self.show_progress(_("Computing…"))
        self.next_update_time = time.monotonic() + 0.2

    def report_long_progress(self, progress_fraction: float) -> None:
        self.progress_fraction = progress_fraction
        self.acquire_slot()
        self.show_progress(_("Computing…"))

    def acquire_slot(self) -> None:
        while not self.has_slot:
            self.has_slot = _slots.acquire(timeout=0.2)
            if not self.has_slot:
                self.show_progress(_("Waiting for another long computation to end…"))


_progress_placeholder: ContextVar[Any] = ContextVar("place")


def reserve_progress_placeholder() -> None:
    """Reserve the progress bar's placeholder on every run, so that later elements keep their identity."""
    _progress_placeholder.set(st.container(key="progress").empty())


def show_compilation_spinner() -> AbstractContextManager[Any]:
    """Return a spinner context while the path solvers compile, since they report no progress then."""
    if solvers_ready.is_set():
        return nullcontext()
    return st.spinner(str(_("Preparing the solvers. This is done once after an installation.")))


@contextmanager
def track_job() -> Iterator[Job]:
    """Yield a `Job` that receives the block's progress. A nested call yields the outer job."""
    if outer_job := _current_job.get():
        yield outer_job
        return
    run_scheduler.yield_to_queued_runs()
    new_job = Job(_progress_placeholder.get())
    token = _current_job.set(new_job)
    try:
        # Pool threads cannot yield, and would hold up the quick fits of other sessions.
        with use_progress_callback(new_job), use_thread_pool(not new_job.is_contended):
            yield new_job
    finally:
        _current_job.reset(token)
        new_job.release_slot()
        if new_job.is_visible:
            new_job.placeholder.empty()


def compute_in_worker[T](compute: Callable[[], T]) -> T:
    """Return `compute()`, from a worker process while the server is shared. `compute` must be picklable.

    A lone visitor's computation stays here, where it can use every core.
    """
    with track_job() as job:
        return worker_pool.compute(compute, job, SLOT_THRESHOLD_SECONDS) if job.is_contended else compute()
