"""Functions that the worker tests send to a worker process, which imports this module."""

import os
import threading
import time

from regkit.progress import report_progress


def spin_until_cancelled(marker_path):
    try:
        while True:
            report_progress(1, 4)
    finally:
        marker_path.write_text(str(os.getpid()))


def exit_unless_in_process(process_id):
    if os.getpid() != process_id:
        os._exit(3)
    return "computed by the caller"


def create_lock():
    return os.getpid(), threading.Lock()


def print_and_return(value):
    print("noise", flush=True)
    return value


def wait_until(condition, timeout_seconds=120):
    deadline = time.monotonic() + timeout_seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)
