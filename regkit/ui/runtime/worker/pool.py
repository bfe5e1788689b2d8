"""Start the worker processes, send them tasks, and replace one that exits."""

import itertools
import logging
import os
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Protocol

from regkit.child_process import build_child_command, build_child_environment
from regkit.ui.runtime.scheduler import run_scheduler
from regkit.ui.runtime.worker.channel import (
    PROGRESS_INTERVAL_SECONDS,
    Cancel,
    Channel,
    Progress,
    Request,
    Response,
    Resume,
    TaskMessage,
)
from regkit.ui.runtime.worker.serialization import EncodedTask, Outcome

# The server's process must get a core before a worker does.
WORKER_NICENESS = 10


class TaskObserver(Protocol):
    """Follows a task on the caller's thread. Either method may raise an exception to cancel the task."""

    def show_activity(self) -> None:
        """Called periodically while the worker sends nothing."""

    def report_long_progress(self, progress_fraction: float) -> None:
        """Called periodically once the task is long. The task is paused until this returns."""


class Worker:
    """One worker process. The constructor returns once it has compiled the solvers, or has exited."""

    def __init__(self) -> None:
        self.process = subprocess.Popen(
            build_child_command("regkit.ui.runtime.worker.main", "serve_tasks"),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=build_child_environment(),
            # Ctrl+C in the server's terminal must not reach it: it exits when its input closes.
            process_group=0,
        )
        if sys.platform != "win32":
            with suppress(OSError):
                os.setpriority(os.PRIO_PROCESS, self.process.pid, WORKER_NICENESS)
        assert self.process.stdin and self.process.stdout
        self._channel = Channel(self.process.stdout, self.process.stdin)
        self._task_ids = itertools.count(1)
        self.inboxes: dict[int, SimpleQueue[TaskMessage]] = {}
        self.is_running = next(self._channel.receive_messages(), None) is not None

    def dispatch_messages(self) -> None:
        """Pass each message to the thread that waits for it, until the process exits."""
        for task_id, message in self._channel.receive_messages():
            self.inboxes.get(task_id, SimpleQueue()).put(message)
            # Otherwise this thread would keep a visitor's last result until the next message.
            del message
        self.stop()

    def stop(self) -> None:
        self.is_running = False
        with suppress(OSError), self.process:
            self.process.kill()

    def run_task(self, request: Request, observer: TaskObserver) -> bytes | None:
        """Return the task's encoded outcome, or None if the worker could not deliver one."""
        task_id = next(self._task_ids)
        inbox = self.inboxes[task_id] = SimpleQueue()
        try:
            self._channel.send(task_id, request)
            while self.is_running:
                try:
                    message = inbox.get(timeout=PROGRESS_INTERVAL_SECONDS)
                except Empty:
                    observer.show_activity()
                    continue
                if isinstance(message, Response):
                    return message.content
                assert isinstance(message, Progress)
                observer.report_long_progress(message.fraction)
                self._channel.send(task_id, Resume())
            return None
        except BaseException:
            self._channel.send(task_id, Cancel())
            raise
        finally:
            del self.inboxes[task_id]


class WorkerPool:
    def __init__(self) -> None:
        self.workers: list[Worker] = []

    def start_workers(self, count: int) -> None:
        """Start `count` workers, one after the other.

        If `count` is 0, one runs just long enough to fill numba's cache, since the compiler holds the GIL.
        A failure is ignored: the server then compiles and computes by itself.
        """
        with suppress(OSError):
            if not count:
                Worker().stop()
            for _index in range(count):
                self.workers.append(worker := Worker())
                threading.Thread(
                    target=self._supervise_worker, args=(worker,), name="regkit-worker", daemon=True
                ).start()

    def _supervise_worker(self, worker: Worker) -> None:
        """Dispatch the messages of `worker`, then of each replacement, until one fails to start."""
        while worker.is_running:
            worker.dispatch_messages()
            if worker not in self.workers:
                return
            logging.getLogger("regkit").warning("A worker exited with status %s", worker.process.returncode)
            index, worker = self.workers.index(worker), Worker()
            self.workers[index] = worker

    def stop_workers(self) -> None:
        while self.workers:
            self.workers.pop().stop()

    def compute[T](self, compute: Callable[[], T], observer: TaskObserver, long_seconds: float) -> T:
        """Return `compute()`, from the least busy worker, or from this thread if no worker delivers it.

        The task is long once it has used `long_seconds` of CPU time.
        """
        outcome = self._request_outcome(compute, observer, long_seconds)
        return outcome.get_value() if outcome else compute()

    def _request_outcome[T](
        self, compute: Callable[[], T], observer: TaskObserver, long_seconds: float
    ) -> Outcome[T] | None:
        if not (workers := [worker for worker in self.workers if worker.is_running]):
            return None
        worker = min(workers, key=lambda worker: len(worker.inboxes))
        try:
            # This also fails if another session adds a cached property to a shared model meanwhile.
            task = EncodedTask(compute)
            with run_scheduler.suspend_run():
                content = worker.run_task(Request(task.content, long_seconds), observer)
            return task.decode_outcome(content) if content else None
        except Exception as error:
            logging.getLogger("regkit").warning("A task could not use a worker: %r", error)
            return None


worker_pool = WorkerPool()
