"""Standardise the columns of wide data on demand, so that no fold copies the data."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from regkit.solvers.compiled import centre_value, compile_vectorised
from regkit.solvers.moments import Array

# The norm of a column in the 16-bit copy of the data. No entry can then overflow.
QUANTISATION_SCALE = 32_000.0
# Columns are standardised in blocks that stay in the CPU cache and are wide enough for BLAS.
BLOCK_CELLS, MIN_BLOCK_COLUMNS = 50_000, 1_024


class StandardisedColumns(NamedTuple):
    """A lazy matrix whose column j is (xt[j, rows] − origin[j] − offset[j]) · sqrt_weights ·
    inverse_scale[j].
    """

    xt: Array
    rows: np.ndarray
    sqrt_weights: Array
    origin: Array
    offset: Array
    inverse_scale: Array


@compile_vectorised
def compute_column_moments(
    xt: Array, origin_row: int, normalized_weights: Array, offset: Array, variance: Array
) -> None:
    """Write each column's mean, relative to row `origin_row`, into `offset`, and its variance into
    `variance`.

    The variance of a constant column is exactly 0.
    """
    for j in range(len(xt)):
        x, origin, mean, sum_of_squares = xt[j], xt[j, origin_row], 0.0, 0.0
        for i in range(len(x)):
            mean += centre_value(x[i], origin, 0.0) * normalized_weights[i]
        for i in range(len(x)):
            sum_of_squares += centre_value(x[i], origin, mean) ** 2 * normalized_weights[i]
        offset[j], variance[j] = mean, sum_of_squares


@compile_vectorised
def quantise_columns(out: np.ndarray, xt: Array, origin: Array, offset: Array, factors: Array) -> None:
    """Write all rows of `xt`, centred, multiplied by `factors` and rounded, into the integer array `out`."""
    for j in range(len(xt)):
        x, target, column_origin, mean, factor = xt[j], out[j], origin[j], offset[j], factors[j]
        for i in range(len(x)):
            target[i] = np.int32(np.rint(centre_value(x[i], column_origin, mean) * factor))


@compile_vectorised
def write_standardised_column(target: Array, columns: StandardisedColumns, j: int) -> None:
    """Write the standardised column `j` into `target`."""
    x, rows, sqrt_weights = columns.xt[j], columns.rows, columns.sqrt_weights
    origin, offset, inverse_scale = columns.origin[j], columns.offset[j], columns.inverse_scale[j]
    for i in range(len(rows)):
        target[i] = centre_value(x[np.uintp(rows[i])], origin, offset) * inverse_scale * sqrt_weights[i]


@compile_vectorised
def write_standardised_columns(z: Array, columns: StandardisedColumns, column_indices: np.ndarray) -> None:
    """Write the standardised columns at `column_indices` into the first rows of `z`."""
    for k in range(len(column_indices)):
        write_standardised_column(z[k], columns, column_indices[k])


def iter_column_blocks(columns: StandardisedColumns) -> Iterator[tuple[slice, Array]]:
    """Yield slices that cover `columns`, each with those columns as the rows of one reused array."""
    indices, n = np.arange(len(columns.xt)), len(columns.rows)
    z = np.empty((min(max(BLOCK_CELLS // n, MIN_BLOCK_COLUMNS), len(indices)), n))
    for start in range(0, len(indices), len(z)):
        block = slice(start, start + len(z))
        write_standardised_columns(z, columns, indices[block])
        yield block, z[: len(indices[block])]
