"""In-memory cache of uploads and results, keyed by owner and bounded by the host's memory budgets."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, cast

from regkit.limits import MB
from regkit.messages import RegkitError, _
from regkit.ui.runtime.footprint import measure_footprint
from regkit.ui.runtime.hosting import MemoryBudget

type EntryKey = tuple[str, Hashable]

# Owner of the entries that derive only from examples and published data.
SHARED_OWNER = ""
# This many of the newest results are exempt from eviction, with those that they refer to, because the page
# being rendered uses them.
MIN_RETAINED_RESULTS = 3
# Eviction ranks every entry, so it frees this share of the budget beyond what is needed.
EVICTION_MARGIN = 0.02
# A result counts as more recently used by this multiple of its compute time per MB, up to the maximum.
# With a larger factor, old slow results would crowd out the quick ones that pages are using.
BONUS_FACTOR, MAX_BONUS_SECONDS = 100, 1800


@dataclass
class CacheEntry:
    value: Any
    size_bytes: int
    # An upload cannot be recomputed, so it is never evicted.
    pinned: bool
    bonus_seconds: float = 0.0
    # The ids of the cached values that this entry keeps alive.
    referenced_ids: frozenset[int] = frozenset()
    access_time: float = 0.0


class ResultCache:
    """Thread-safe cache with a memory budget for each owner and a total budget.

    It evicts the least recently used result, with a bonus for those that are slow to compute. The
    results that refer to an evicted one go with it, since they would keep its memory.
    """

    def __init__(self, get_budget: Callable[[], MemoryBudget]) -> None:
        self.get_budget = get_budget
        # In order of last use.
        self.entries: dict[EntryKey, CacheEntry] = {}
        # The sizes of all entries and of the pinned ones, by owner and, under None, in total.
        self._used_bytes, self._pinned_bytes = Counter[str | None](), Counter[str | None]()
        # By `id`, the number of entries that hold a value.
        self._value_counts = Counter[int]()
        # By the `id` of a value, the entries that refer to it.
        self._dependents: dict[int, set[EntryKey]] = {}
        self.in_flight: dict[EntryKey, threading.Event] = {}
        self.lock = threading.RLock()

    def get(self, owner: str, key: Hashable) -> CacheEntry | None:
        with self.lock:
            if entry := self.entries.pop((owner, key), None):
                self.entries[owner, key], entry.access_time = entry, time.monotonic()
            return entry

    def get_or_compute[T](
        self,
        owner: str,
        key: Hashable,
        compute: Callable[[], T],
        on_wait: Callable[[], None],
        inputs: object = None,
    ) -> T:
        """Return the cached value, or call `compute` and cache its result.

        Concurrent callers share one computation, and call `on_wait` periodically until it finishes.
        `inputs` are the cached results that `key` holds.
        """
        with self._lock_key((owner, key), on_wait):
            if entry := self.get(owner, key):
                return cast("T", entry.value)
            start_time = time.monotonic()
            value = compute()
            compute_seconds = time.monotonic() - start_time
            size_bytes, referenced_ids = measure_footprint(value, inputs, self._value_counts)
            bonus_seconds = min(BONUS_FACTOR * compute_seconds / (size_bytes / MB), MAX_BONUS_SECONDS)
            self._add_entry(owner, key, CacheEntry(value, size_bytes, False, bonus_seconds, referenced_ids))
            return value

    @contextmanager
    def _lock_key(self, entry_key: EntryKey, on_wait: Callable[[], None]) -> Iterator[None]:
        """Hold an exclusive lock on `entry_key`, calling `on_wait` periodically until it is acquired."""
        done_event = threading.Event()
        while (holder_event := self.in_flight.setdefault(entry_key, done_event)) is not done_event:
            on_wait()
            holder_event.wait(0.2)
        try:
            yield
        finally:
            del self.in_flight[entry_key]
            done_event.set()

    def pin_entry(self, owner: str, key: Hashable, value: object, size_bytes: int) -> None:
        """Store `value` exempt from eviction, or raise `RegkitError` if it would exceed a budget."""
        with self.lock:
            replaced_entry = self.entries.get((owner, key))
            added_bytes = size_bytes - (replaced_entry.size_bytes if replaced_entry else 0)
            if self.count_pinned_bytes(owner) + added_bytes > self.get_budget().visitor_mb * MB:
                limit_mb = self.get_budget().visitor_mb
                raise RegkitError(
                    _(
                        "This file needs more than the {limit} MB of memory that each visitor has.",
                        limit=limit_mb,
                    )
                )
            if self.count_pinned_bytes(None) + added_bytes > self.get_budget().total_mb * MB:
                raise RegkitError(_("The server's memory is full. Try again later, or with a smaller file."))
            self._add_entry(owner, key, CacheEntry(value, size_bytes, pinned=True))

    def count_pinned_bytes(self, scope: str | None) -> int:
        """Return the size of the uploads of the owner `scope`, or of all owners if it is None."""
        return self._pinned_bytes[scope]

    def _add_entry(self, owner: str, key: Hashable, entry: CacheEntry) -> None:
        budget = self.get_budget()
        with self.lock:
            self._remove_entry((owner, key))
            self.entries[owner, key], entry.access_time = entry, time.monotonic()
            self._update_counts(owner, entry, 1)
            for value_id in entry.referenced_ids:
                self._dependents.setdefault(value_id, set()).add((owner, key))
            for scope, budget_mb in ((owner, budget.visitor_mb), (None, budget.total_mb)):
                if self._used_bytes[scope] > budget_mb * MB:
                    self._evict_results(scope, (1 - EVICTION_MARGIN) * budget_mb * MB)

    def _remove_entry(self, entry_key: EntryKey) -> None:
        if (entry := self.entries.pop(entry_key, None)) is None:
            return
        self._update_counts(entry_key[0], entry, -1)
        for value_id in filter(self._dependents.__contains__, entry.referenced_ids):
            self._dependents[value_id].discard(entry_key)
            if not self._dependents[value_id]:
                del self._dependents[value_id]
        if id(entry.value) not in self._value_counts:
            for dependent_key in self._dependents.pop(id(entry.value), ()):
                self._remove_entry(dependent_key)

    def _update_counts(self, owner: str, entry: CacheEntry, sign: int) -> None:
        _add_count(self._value_counts, id(entry.value), sign)
        for scope in (owner, None):
            _add_count(self._used_bytes, scope, sign * entry.size_bytes)
            _add_count(self._pinned_bytes, scope, sign * entry.size_bytes * entry.pinned)

    def _evict_results(self, scope: str | None, capacity_bytes: float) -> None:
        """Evict results until the entries of the owner `scope`, or of all owners, fit in `capacity_bytes`."""
        results = [
            item for item in self.entries.items() if scope in (item[0][0], None) and not item[1].pinned
        ]
        retained_ids = self._collect_needed_ids([entry for _key, entry in results[-MIN_RETAINED_RESULTS:]])
        candidates = [
            item for item in results[:-MIN_RETAINED_RESULTS] if id(item[1].value) not in retained_ids
        ]
        candidates.sort(key=lambda item: item[1].access_time + item[1].bonus_seconds)
        for entry_key, _entry in candidates:
            if self._used_bytes[scope] <= capacity_bytes:
                break
            self._remove_entry(entry_key)

    def _collect_needed_ids(self, entries: list[CacheEntry]) -> set[int]:
        """Return the ids of the cached values that `entries` refer to, directly or not."""
        needed_ids = set[int]()
        while new_ids := {value_id for entry in entries for value_id in entry.referenced_ids} - needed_ids:
            needed_ids |= new_ids
            entries = [entry for entry in self.entries.values() if id(entry.value) in new_ids]
        return needed_ids

    def drop_entries(self, owner: str, should_drop: Callable[[Any], bool] = lambda _key: True) -> None:
        """Delete the entries of `owner` whose key satisfies `should_drop`."""
        with self.lock:
            for entry_key in [
                entry_key for entry_key in self.entries if entry_key[0] == owner and should_drop(entry_key[1])
            ]:
                self._remove_entry(entry_key)

    def list_owners(self) -> set[str]:
        with self.lock:
            return {owner for owner, _key in self.entries} - {SHARED_OWNER}


def _add_count[T](counts: Counter[T], key: T, change: int) -> None:
    counts[key] += change
    if not counts[key]:
        del counts[key]
