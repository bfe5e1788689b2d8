"""Progress reporting and cooperative cancellation for long computations."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

ProgressCallback = Callable[[float], None]

_progress_callback: ContextVar[ProgressCallback | None] = ContextVar("progress_callback", default=None)


def get_progress_callback() -> ProgressCallback | None:
    return _progress_callback.get()


@contextmanager
def use_progress_callback(callback: ProgressCallback | None) -> Iterator[None]:
    """Send progress, from 0 to 1, to `callback`, which may raise an exception to cancel the computation."""
    token = _progress_callback.set(callback)
    try:
        yield
    finally:
        _progress_callback.reset(token)


def report_progress(completed: float, total: float) -> None:
    """Report the fraction `completed` / `total`. Call it from the thread that started the computation."""
    if callback := _progress_callback.get():
        callback(completed / total)


@contextmanager
def track_stage(stage_index: int, stage_count: int) -> Iterator[None]:
    """Rescale progress reported within the block to stage `stage_index` of `stage_count` equal stages."""
    report_progress(stage_index, stage_count)
    outer_callback = _progress_callback.get()
    with use_progress_callback(
        outer_callback and (lambda fraction: outer_callback((stage_index + fraction) / stage_count))
    ):
        yield
