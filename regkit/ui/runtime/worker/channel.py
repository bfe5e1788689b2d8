"""Exchange the messages of concurrent tasks over one pair of pipes."""

import pickle
import threading
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import IO

PROGRESS_INTERVAL_SECONDS = 0.2


@dataclass(frozen=True)
class Request:
    """Server to worker: start the task in `content`. It is long after `long_seconds` of CPU time."""

    content: bytes
    long_seconds: float


@dataclass(frozen=True)
class Progress:
    """Worker to server: a long task has reached `fraction`, and is paused until `Resume`."""

    fraction: float


@dataclass(frozen=True)
class Resume:
    """Server to worker: the reply to `Progress`."""


@dataclass(frozen=True)
class Cancel:
    """Server to worker: abandon the task."""


@dataclass(frozen=True)
class Response:
    """Worker to server: the encoded outcome of the task, or None if there is none.

    A worker's first message is an empty response, which says that it is ready.
    """

    content: bytes | None


type TaskMessage = Request | Progress | Resume | Cancel | Response


class Channel:
    """One end of the pipes. Any thread may send, and one thread receives."""

    def __init__(self, reader: IO[bytes], writer: IO[bytes]) -> None:
        self._reader, self._writer = reader, writer
        self._write_lock = threading.Lock()

    def send(self, task_id: int, message: TaskMessage) -> None:
        """Send `message`. If the other process has exited, do nothing: `receive_messages` then ends."""
        with self._write_lock, suppress(OSError, ValueError):
            pickle.dump((task_id, message), self._writer)
            self._writer.flush()

    def receive_messages(self) -> Iterator[tuple[int, TaskMessage]]:
        """Yield each task id and message, until the other process exits."""
        with suppress(EOFError, ValueError, pickle.UnpicklingError):
            while True:
                yield pickle.load(self._reader)
