"""The program of a worker process: it compiles the solvers, then runs each task on its own thread."""

import gc
import logging
import os
import threading
import time
from contextlib import suppress
from queue import SimpleQueue

from regkit.child_process import disable_core_dumps
from regkit.models.estimators.paths.warm_up import warm_up
from regkit.progress import use_progress_callback
from regkit.solvers.threads import use_thread_pool
from regkit.ui.runtime import heap
from regkit.ui.runtime.scheduler import RunScheduler
from regkit.ui.runtime.worker.channel import (
    PROGRESS_INTERVAL_SECONDS,
    Cancel,
    Channel,
    Progress,
    Request,
    Response,
    TaskMessage,
)
from regkit.ui.runtime.worker.serialization import run_encoded_task

SWEEP_INTERVAL_SECONDS = 10

# Tasks differ far more in length than pages do, so they yield sooner.
_task_scheduler = RunScheduler(seconds=0.12, first_yield_seconds=0.08)


class _TaskCancelled(BaseException):
    """Unwinds a task, past any handler of `Exception`."""


class _Task:
    def __init__(self, channel: Channel, task_id: int, request: Request) -> None:
        self.channel, self.task_id, self.request = channel, task_id, request
        self.inbox: SimpleQueue[TaskMessage] = SimpleQueue()
        self.next_update_cpu_time = request.long_seconds

    def report_progress(self, fraction: float) -> None:
        """Give way to newer tasks. A long task also waits for the server, which holds the slots."""
        _task_scheduler.yield_to_queued_runs()
        if is_due := time.thread_time() >= self.next_update_cpu_time:
            self.channel.send(self.task_id, Progress(fraction))
            self.next_update_cpu_time = time.thread_time() + PROGRESS_INTERVAL_SECONDS
        if (is_due or not self.inbox.empty()) and isinstance(self.inbox.get(), Cancel):
            raise _TaskCancelled

    def run(self, tasks: dict[int, _Task]) -> None:
        content = None
        try:
            with (
                _task_scheduler.acquire_time_slice(""),
                use_progress_callback(self.report_progress),
                use_thread_pool(False),
            ):
                content = run_encoded_task(self.request.content)
        except _TaskCancelled:
            pass
        except Exception:
            logging.getLogger("regkit").exception("A worker could not decode a task or encode its outcome")
        self.channel.send(self.task_id, Response(content))
        del tasks[self.task_id]


def serve_tasks() -> None:
    """Run the tasks that arrive on standard input, and exit when it closes, as it does with the server."""
    channel = Channel(os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb"))
    # Text that a library prints would corrupt the messages.
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    disable_core_dumps()
    heap.share_one_arena()
    # It starts first, so that the process also exits during a compilation.
    threading.Thread(target=_receive_tasks, args=(channel,), daemon=True).start()
    warm_up()
    gc.collect()
    gc.freeze()
    channel.send(0, Response(None))
    while True:
        time.sleep(SWEEP_INTERVAL_SECONDS)
        # A reference cycle must not keep a visitor's rows here.
        gc.collect()
        heap.trim_heap()


def _receive_tasks(channel: Channel) -> None:
    tasks: dict[int, _Task] = {}
    for task_id, message in channel.receive_messages():
        if isinstance(message, Request):
            tasks[task_id] = _Task(channel, task_id, message)
            threading.Thread(target=tasks[task_id].run, args=(tasks,), daemon=True).start()
        else:
            # The task may have ended.
            with suppress(KeyError):
                tasks[task_id].inbox.put(message)
        # Otherwise this thread would keep a visitor's rows until the next message.
        del message
    os._exit(0)
