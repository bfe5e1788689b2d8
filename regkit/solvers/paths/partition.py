"""Assign rows to folds, and compute each fold's moments within a block."""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from regkit.solvers.compiled import (
    as_readonly_contiguous,
    centre_value,
    compile_strict,
    compile_vectorised,
)
from regkit.solvers.moments import Array, Moments
from regkit.solvers.paths.products import add_products
from regkit.solvers.threads import count_available_threads, map_parallel

# Rows are processed in batches that fit in the CPU cache.
BATCH_ROWS_PER_FOLD = 400
# Each thread that shares one block needs this many columns, and this many multiplications, to be of use.
MIN_THREAD_COLUMNS, MIN_THREAD_OPERATIONS = 32, 10_000_000


@compile_strict
def permute_indices(indices: NDArray[np.intp], size: int, seed: np.uint64) -> NDArray[np.intp]:
    """Map `indices` through a pseudorandom permutation of 0 … `size` − 1 determined by `seed`.

    Each round is a bijection on fixed-width integers. The rounds are repeated until the value is below
    `size` (cycle walking).
    """
    keys = np.empty(4, np.uint64)
    for k in range(4):
        # Steele, Lea and Flood's SplitMix64.
        key = (seed * np.uint64(4) + np.uint64(k + 1)) * np.uint64(0x9E3779B97F4A7C15)
        key = (key ^ (key >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        key = (key ^ (key >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        keys[k] = key ^ (key >> np.uint64(31))
    bit_count = 8
    while (1 << bit_count) < size:
        bit_count += 1
    mask, shift, limit = np.uint64((1 << bit_count) - 1), np.uint64(bit_count // 2), np.uint64(size)
    permuted = np.empty(len(indices), np.intp)
    for i in range(len(indices)):
        value = np.uint64(indices[i])
        while True:
            for k in range(4):
                value = ((value + keys[k]) * ((keys[k] >> np.uint64(32)) | np.uint64(1))) & mask
                value ^= value >> shift
            if value < limit:
                break
        permuted[i] = value
    return permuted


def compute_fold_moments(
    x: Array, y: Array, weights: Array | None, codes: NDArray[np.intp]
) -> dict[int, Moments]:
    """Return the moments of [x y] for each fold that occurs in `codes`.

    Threads share the columns of the cross-products, so that the result does not depend on their number.
    """
    row_counts = np.bincount(codes)
    fold_count, column_count = len(row_counts), x.shape[1] + 1
    cross_products = np.zeros((fold_count, column_count, column_count))
    batch_size = min(max(BATCH_ROWS_PER_FOLD * fold_count, 100_000 // column_count), len(y))

    def accumulate_stripe(stripe: tuple[int, int]) -> tuple[Array, Array, Array]:
        fold_weights, (origins, offsets) = np.zeros(fold_count), np.zeros((2, fold_count, column_count))
        buffer = np.empty((batch_size + 8 * fold_count) * column_count)
        for start in range(0, len(y), batch_size):
            rows = slice(start, start + batch_size)
            order, boundaries = _sort_by_fold(as_readonly_contiguous(codes[rows]), fold_count)
            _pack_panels(buffer, x[rows], as_readonly_contiguous(y[rows]), order, boundaries)
            sorted_weights = np.ones(len(order)) if weights is None else weights[rows][order]
            _accumulate_panels(
                buffer,
                boundaries,
                sorted_weights,
                fold_weights,
                origins,
                offsets,
                cross_products,
                *stripe,
                start + batch_size >= len(y),
            )
        return fold_weights, origins, offsets

    stripes = _plan_stripes(len(y), column_count)
    (fold_weights, origins, offsets), *_duplicates = map_parallel(accumulate_stripe, stripes)
    return {
        fold: Moments(
            row_count, float(fold_weights[fold]), origins[fold], offsets[fold], cross_products[fold]
        )
        for fold, row_count in enumerate(row_counts.tolist())
        if row_count
    }


def _plan_stripes(row_count: int, column_count: int) -> list[tuple[int, int]]:
    """Return one range of columns for each thread, with equal shares of the lower triangle."""
    count = min(
        count_available_threads(),
        column_count // MIN_THREAD_COLUMNS,
        row_count * column_count**2 // (2 * MIN_THREAD_OPERATIONS),
    )
    starts = [round(column_count * (1 - (1 - k / count) ** 0.5) / 8) * 8 for k in range(1, count)]
    return list(pairwise([0, *starts, column_count]))


@compile_strict
def _sort_by_fold(codes: NDArray[np.intp], fold_count: int) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Counting-sort the rows by `codes`. Return the row order and the `fold_count` + 1 fold boundaries."""
    boundaries, order = np.zeros(fold_count + 2, np.intp), np.empty(len(codes), np.intp)
    for code in codes:
        boundaries[code + 2] += 1
    for fold in range(fold_count):
        boundaries[fold + 2] += boundaries[fold + 1]
    for row in range(len(codes)):
        order[boundaries[codes[row] + 1]] = row
        boundaries[codes[row] + 1] += 1
    return order, boundaries[:-1]


@compile_vectorised
def _locate_panel(boundaries: NDArray[np.intp], fold: int, column_count: int) -> tuple[int, int]:
    """Return the buffer offset of the panel of `fold`, and the length of its columns.

    The length is padded to a multiple of 8 for vectorisation, with at least one spare element.
    """
    return (boundaries[fold] // 8 + fold) * 8 * column_count, (
        boundaries[fold + 1] - boundaries[fold]
    ) // 8 * 8 + 8


@compile_vectorised
def _pack_panels(
    buffer: Array, x: Array, y: Array, order: NDArray[np.intp], boundaries: NDArray[np.intp]
) -> None:
    """Copy each fold's rows of [x y] into its column-major panel in `buffer`."""
    p = x.shape[1]
    for j in range(p + 1):
        for fold in range(len(boundaries) - 1):
            start, length = _locate_panel(boundaries, fold, p + 1)
            rows, target = order[boundaries[fold] : boundaries[fold + 1]], buffer[start + j * length :]
            for i in range(len(rows)):
                target[i] = x[np.uintp(rows[i]), j] if j < p else y[rows[i]]


@compile_strict
def _accumulate_panels(
    buffer: Array,
    boundaries: NDArray[np.intp],
    weights: Array,
    fold_weights: Array,
    origins: Array,
    offsets: Array,
    cross_products: Array,
    stripe_start: int,
    stripe_stop: int,
    is_last_batch: bool,
) -> None:
    """Add each panel to its fold's moments. The difference between their means enters as one extra row.

    Only the lower triangle's columns from `stripe_start`, a multiple of 8, to `stripe_stop` are computed.
    The last batch copies them to the upper triangle.
    """
    column_count = origins.shape[1]
    indices = np.arange(column_count)
    for fold in range(len(fold_weights)):
        w, (start, length) = (
            weights[boundaries[fold] : boundaries[fold + 1]],
            _locate_panel(boundaries, fold, column_count),
        )
        panel = buffer[start : start + column_count * length].reshape(column_count, length)
        row_count, panel_weight, sqrt_weights = len(w), 0.0, np.empty(len(w))
        for i in range(row_count):
            panel_weight, sqrt_weights[i] = panel_weight + w[i], np.sqrt(w[i])
        if row_count:
            _centre_panel(
                panel, w, sqrt_weights, fold_weights[fold], panel_weight, origins[fold], offsets[fold]
            )
            for j in range(stripe_start, stripe_stop, 4):
                add_products(cross_products[fold], 1.0, panel, indices, j, panel, indices[j:], length)
            fold_weights[fold] += panel_weight
        if is_last_batch:
            _copy_lower_to_upper(cross_products[fold], stripe_start, stripe_stop)


@compile_vectorised
def _copy_lower_to_upper(matrix: Array, start: int, stop: int) -> None:
    """Copy the columns `start` to `stop` of the lower triangle to the upper one, a cache line at a time."""
    for block_start in range(start, stop, 8):
        for i in range(block_start + 1, len(matrix)):
            for j in range(block_start, min(block_start + 8, i)):
                matrix[j, i] = matrix[i, j]


@compile_vectorised
def _centre_panel(
    panel: Array,
    w: Array,
    sqrt_weights: Array,
    previous_weight: float,
    panel_weight: float,
    origins: Array,
    offsets: Array,
) -> None:
    """Centre and weight `panel` in place, append the mean-difference row, and update the fold's mean."""
    row_count, weight_fraction = len(w), panel_weight / (panel_weight + previous_weight)
    for j in range(len(panel)):
        z, mean = panel[j], 0.0
        origin = origins[j] = origins[j] if previous_weight else z[0]
        for i in range(row_count):
            mean += centre_value(z[i], origin, 0.0) * w[i]
        mean /= panel_weight
        for i in range(row_count):
            z[i] = centre_value(z[i], origin, mean) * sqrt_weights[i]
        for i in range(row_count, len(z)):
            z[i] = 0.0
        z[row_count] = (mean - offsets[j]) * np.sqrt(previous_weight * weight_fraction)
        offsets[j] += (mean - offsets[j]) * weight_fraction
