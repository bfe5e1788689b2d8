"""Run the tasks of one read on a short-lived thread pool."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from itertools import chain, islice

THREAD_COUNT = min(os.process_cpu_count() or 1, 4)


def map_in_threads[S, T](function: Callable[[S], T], items: Iterable[S]) -> Iterator[T]:
    """Yield `function(item)` for each of `items`, in order, under the caller's limits.

    `items` is consumed only a few tasks ahead of the results. A single item starts no thread.
    """
    remaining_items = iter(items)
    first_items = list(islice(remaining_items, 2))
    if len(first_items) < 2:
        yield from map(function, first_items)
        return
    context, pool = copy_context(), ThreadPoolExecutor(THREAD_COUNT)
    try:
        yield from pool.map(
            lambda item: context.copy().run(function, item),
            chain(first_items, remaining_items),
            buffersize=2 * THREAD_COUNT,
        )
    finally:
        pool.shutdown(cancel_futures=True)
