"""Cache the results of passes over a table, so that a repeated reduction does not reread the files."""

import dataclasses
import hashlib
import io
import pickle
import threading
from collections.abc import Callable
from typing import Any, cast

from cachetools import LRUCache

from regkit.limits import MB

MAX_CACHE_BYTES = 60 * MB
# User sessions share a published table, and `LRUCache` is not thread-safe. A lock in each cache would make
# tables unpicklable.
_lock = threading.Lock()


class _KeyPickler(pickle.Pickler):
    """A pickler that gives equal bytes for equal values, regardless of shared references or lazy
    attributes.
    """

    def reducer_override(self, value: Any) -> Any:
        if not dataclasses.is_dataclass(value) or isinstance(value, type):
            return NotImplemented
        return type(value), tuple(getattr(value, field.name) for field in dataclasses.fields(value))


class ReductionCache:
    """An LRU cache. Results are stored pickled, which gives their size and isolates callers from mutation."""

    def __init__(self) -> None:
        self._results = LRUCache[bytes, bytes](MAX_CACHE_BYTES, getsizeof=len)

    def get_or_compute[T](self, request: object, compute: Callable[[], T]) -> T:
        """Return the cached result for `request`, or call `compute` and cache its result."""
        pickler = _KeyPickler(key_buffer := io.BytesIO())
        pickler.fast = True
        try:
            pickler.dump(request)
        except pickle.PicklingError, AttributeError, TypeError, ValueError:
            # A request that cannot be pickled, such as one containing a lambda, has no stable key.
            return compute()
        key = hashlib.sha256(key_buffer.getbuffer()).digest()
        with _lock:
            pickled_result = self._results.get(key)
        if pickled_result is not None:
            return cast("T", pickle.loads(pickled_result))
        pickled_result = pickle.dumps(result := compute())
        if len(pickled_result) < MAX_CACHE_BYTES / 2:
            with _lock:
                self._results[key] = pickled_result
        return result
