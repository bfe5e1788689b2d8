"""A process-wide thread pool, and a context manager that limits BLAS to one thread."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ContextDecorator, contextmanager
from contextvars import ContextVar
from functools import cache
from itertools import islice
from typing import Any

from threadpoolctl import OpenBLASController, ThreadpoolController

from regkit.progress import report_progress, track_stage

CPU_COUNT = os.process_cpu_count() or 1

_THREAD_NAME_PREFIX = "regkit-solver"
_get_executor = cache(lambda: ThreadPoolExecutor(CPU_COUNT, thread_name_prefix=_THREAD_NAME_PREFIX))
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_get_executor.cache_clear)


class _BlasThreadLimiter(ContextDecorator):
    """A reference-counted context manager that limits BLAS to one thread.

    The BLAS thread count is process-wide, so the first caller lowers it and the last restores it.
    """

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.reference_count = 0
        self.libraries: list[Any] | None = None
        self.original_counts: list[tuple[Any, int]] = []

    def __enter__(self) -> None:
        with self.lock:
            if not self.reference_count:
                if self.libraries is None:
                    self.libraries = ThreadpoolController().select(user_api="blas").lib_controllers
                # `ThreadpoolController.limit` is slower: it first collects a description of each library.
                self.original_counts = [(library, library.get_num_threads()) for library in self.libraries]
                self._set_thread_counts(1)
            self.reference_count += 1

    def __exit__(self, *_exception: object) -> None:
        with self.lock:
            self.reference_count -= 1
            if not self.reference_count:
                self._set_thread_counts(None)

    def _set_thread_counts(self, thread_count: int | None) -> None:
        """Set each library to `thread_count` threads, or to its original count if that is None."""
        for library, original_count in self.original_counts:
            library.set_num_threads(thread_count or original_count)
        # Otherwise threadpoolctl ignores every other thread while this thread is alive.
        OpenBLASController.clear_controlling_thread()


_limiter = _BlasThreadLimiter()


def limit_blas_threads() -> _BlasThreadLimiter:
    """Return a context manager, which is also a decorator, that limits BLAS to one thread."""
    return _limiter


_uses_thread_pool = ContextVar("uses_thread_pool", default=True)


@contextmanager
def use_thread_pool(is_enabled: bool) -> Iterator[None]:
    """Within the block, `map_parallel` runs its tasks on the calling thread unless `is_enabled`."""
    token = _uses_thread_pool.set(is_enabled)
    try:
        yield
    finally:
        _uses_thread_pool.reset(token)


def _is_pool_thread() -> bool:
    return threading.current_thread().name.startswith(_THREAD_NAME_PREFIX)


def count_available_threads() -> int:
    """Return the number of tasks that `map_parallel` runs at once, which is 1 inside one of its own tasks."""
    return CPU_COUNT if _uses_thread_pool.get() and not _is_pool_thread() else 1


def map_parallel[S, T](task: Callable[[S], T], items: Sequence[S]) -> Iterator[T]:
    """Yield `task(item)` for each of `items` in order, computed on the shared thread pool.

    At most `CPU_COUNT` + 1 tasks are submitted at a time, so that callers share the pool and can cancel
    early.
    """
    if len(items) < 2 or _is_pool_thread():
        yield from map(task, items)
        return
    if not _uses_thread_pool.get():
        for index, item in enumerate(items):
            with limit_blas_threads(), track_stage(index, len(items)):
                result = task(item)
            yield result
        return
    pending_items = iter(items)
    with limit_blas_threads():
        futures = [_get_executor().submit(task, item) for item in islice(pending_items, CPU_COUNT + 1)]
        for completed_count in range(1, len(items) + 1):
            result = futures.pop(0).result()
            futures += [_get_executor().submit(task, item) for item in islice(pending_items, 1)]
            report_progress(completed_count, len(items))
            yield result
