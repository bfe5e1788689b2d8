"""Summaries of rows that merge with `+`, so that a table can be summarised one block at a time."""

from dataclasses import dataclass

import numpy as np

from regkit.solvers import Array

# A merged `QuantileSummary` with more values than this is compressed to a quarter of it.
MAX_QUANTILE_VALUES = 1_000_000


@dataclass(frozen=True)
class ValueSummary:
    """The count, extremes and sum of some numbers."""

    count: int
    minimum: float
    maximum: float
    total: float

    @classmethod
    def from_values(cls, values: Array) -> ValueSummary:
        with np.errstate(over="ignore", invalid="ignore"):
            return cls(len(values), values.min(initial=np.inf), values.max(initial=-np.inf), values.sum())

    def __add__(self, other: ValueSummary) -> ValueSummary:
        return ValueSummary(
            self.count + other.count,
            min(self.minimum, other.minimum),
            max(self.maximum, other.maximum),
            self.total + other.total,
        )


@dataclass(frozen=True, eq=False)
class QuantileSummary:
    """Numbers with their `counts` (None if all are 1). It is exact up to `MAX_QUANTILE_VALUES` numbers."""

    values: Array
    counts: Array | None = None

    def __add__(self, other: QuantileSummary) -> QuantileSummary:
        counts = [np.ones(len(part.values)) if part.counts is None else part.counts for part in (self, other)]
        merged = QuantileSummary(np.concatenate([self.values, other.values]), np.concatenate(counts))
        if len(merged.values) <= MAX_QUANTILE_VALUES:
            return merged
        size = MAX_QUANTILE_VALUES // 4
        row_count = sum(part.sum() for part in counts)
        return QuantileSummary(
            merged.compute_quantiles(np.linspace(0, 1, size)), np.full(size, row_count / size)
        )

    def compute_quantiles(self, probabilities: Array) -> Array:
        """Return the quantiles by R's default definition (type 7)."""
        if self.counts is None:
            # A vectorised sort is faster than `np.quantile` at any size.
            ranks = np.arange(len(self.values), dtype=float)
            return np.asarray(np.interp(probabilities * ranks[-1], ranks, np.sort(self.values)))
        order = np.argsort(self.values)
        values, counts = self.values[order], self.counts[order]
        midranks = np.cumsum(counts) - counts / 2
        return np.asarray(np.interp(midranks[0] + probabilities * np.ptp(midranks), midranks, values))
