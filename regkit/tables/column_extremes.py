"""The minimum and maximum of numeric columns, in one pass over a DataFrame's own storage."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from regkit.tables.pandas_internals import list_blocks, select_blocks

# A chunk of this many cells stays in the CPU cache between its minimum and its maximum.
CHUNK_CELLS = 100_000
# Below this row count, copying the blocks into one array costs less than reducing each of them.
MIN_CHUNK_ROWS = 2_000


class ColumnExtremes(NamedTuple):
    """The extremes of some columns, without their missing values, and whether each column is finite."""

    column_indices: NDArray[np.intp]
    minima: NDArray[Any]
    maxima: NDArray[Any]
    finite_mask: NDArray[np.bool_]


def compute_column_extremes(
    frame: pd.DataFrame, column_indices: Sequence[int] | None = None
) -> Iterator[ColumnExtremes]:
    """Yield the extremes of the numeric columns at `column_indices`, by default all, in groups."""
    blocks = list_blocks(frame) if column_indices is None else select_blocks(frame, column_indices)
    row_count = len(frame)
    groups = [(b.to_numpy(), b.column_indices) for b in blocks if row_count and b.values.dtype.kind in "fiu"]
    if len(groups) > 1 and row_count < MIN_CHUNK_ROWS:
        groups = [(np.concatenate([g[0] for g in groups]), np.concatenate([g[1] for g in groups]))]
    for array, indices in groups:
        step = max(CHUNK_CELLS // len(indices), MIN_CHUNK_ROWS)
        minima, maxima, finite_mask = _reduce_chunk(array[:, :step])
        for start in range(step, row_count, step):
            low, high, is_finite = _reduce_chunk(array[:, start : start + step])
            minima, maxima, finite_mask = np.fmin(minima, low), np.fmax(maxima, high), finite_mask & is_finite
        yield ColumnExtremes(indices, minima, maxima, finite_mask)


def _reduce_chunk(chunk: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any], NDArray[np.bool_]]:
    """Return the minimum, the maximum and the finiteness of each row of `chunk`."""
    # NumPy vectorises a reduction along the contiguous axis only, which must be long.
    if len(chunk) < 64 and chunk.strides[1] != chunk.itemsize:
        chunk = np.ascontiguousarray(chunk)
    # Unlike `fmin`, `minimum` propagates NaN.
    minima, maxima = np.minimum.reduce(chunk, axis=1), np.fmax.reduce(chunk, axis=1)
    finite_mask = np.isfinite(minima) & np.isfinite(maxima)
    return minima if finite_mask.all() else np.fmin.reduce(chunk, axis=1), maxima, finite_mask
