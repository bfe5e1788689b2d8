"""Block coordinate descent for the group LASSO, with Anderson acceleration.

The sweeps compute a correction d to b, in single precision, with one pass over a packed matrix:

- From G, it is the strictly lower block triangle L. A sweep maps u = L'd to a new d, and so to a new u. The
  change in u is the optimality residual of the new d.
- From the columns Z, where G = Z Z', it is Z. A sweep updates u = (Z'd, −d).

Anderson's method minimises the change in u over the last few sweeps.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from regkit.solvers.compiled import compile_vectorised
from regkit.solvers.moments import Array
from regkit.solvers.paths.products import compute_dot, subtract_scaled

HISTORY_LENGTH = 5
# Packed rows are padded with zeros to a multiple of this length, so that vector loops have no remainder.
ROW_ALIGNMENT = 32
# Single precision cannot reduce the residual's sum of squares much below this fraction of its first value.
MIN_REDUCTION = 1e-10
# The rows of `SweepState.vectors`. The last two each start `HISTORY_LENGTH` rows of differences.
ORIGIN, TARGET, THRESHOLD, SOLUTION, INPUT, RESIDUAL, OUTPUT, RESIDUAL_HISTORY = range(8)
OUTPUT_HISTORY = RESIDUAL_HISTORY + HISTORY_LENGTH


class SweepState(NamedTuple):
    """The groups that the sweeps visit, packed in their order of admission."""

    matrix: NDArray[np.float32]
    # The padded length of Z'd, or 0 if `matrix` is L.
    fit_length: int
    # For each packed column: its index in G, and the packed index at which its group ends.
    columns: NDArray[np.intp]
    group_ends: NDArray[np.intp]
    # The multiple of each row of `matrix` that the last sweep added to u, and that u.
    corrections: NDArray[np.float32]
    products: NDArray[np.float32]
    vectors: Array

    @classmethod
    def allocate(cls, column_count: int, row_count: int) -> SweepState:
        """Return an empty state for Z of shape (`column_count`, `row_count`), or for G if that is 0."""
        length, fit_length = (count + -count % ROW_ALIGNMENT for count in (column_count, row_count))
        return cls(
            np.empty((column_count, fit_length or length), np.float32),
            fit_length,
            np.empty(column_count, np.intp),
            np.empty(column_count, np.intp),
            np.zeros(fit_length + length, np.float32),
            np.zeros(fit_length + length, np.float32),
            np.empty((OUTPUT_HISTORY + HISTORY_LENGTH, fit_length + column_count)),
        )


@compile_vectorised
def admit_group(state: SweepState, size: int, source: Array, start: int, end: int) -> None:
    """Append the rows `start` to `end` of `source`, which is G or Z, to the `size` packed ones."""
    matrix, columns = state.matrix, state.columns
    length, j = source.shape[1] if state.fit_length else size, start
    while j < end:
        k = size + j - start
        columns[k], state.group_ends[k] = j, size + end - start
        for i in range(length + -length % ROW_ALIGNMENT):
            matrix[k, i] = source[j, i if state.fit_length else columns[i]] if i < length else 0.0
        j += 1


@compile_vectorised
def _sweep_groups(state: SweepState, size: int, margin: float) -> None:
    """Minimise over each group in turn. A group within `margin` of its threshold is set to zero."""
    matrix, corrections, products, vectors = state.matrix, state.corrections, state.products, state.vectors
    offset, start, zero = state.fit_length, 0, np.float32(0)
    factors = products if offset else corrections
    while start < size:
        end, length = state.group_ends[start], offset or start + -start % ROW_ALIGNMENT
        # Rows are taken four at a time; a last group of two or three repeats its last row.
        for j in range(start, end, 4):
            j1, j2, j3 = min(j + 1, end - 1), min(j + 2, end - 1), min(j + 3, end - 1)
            s0 = s1 = s2 = s3 = zero
            if j == j1:
                for i in range(length):
                    s3 += matrix[j, i] * factors[i]
                s0 = s1 = s2 = s3
            else:
                for i in range(length):
                    d = factors[i]
                    s0, s1 = s0 + matrix[j, i] * d, s1 + matrix[j1, i] * d
                    s2, s3 = s2 + matrix[j2, i] * d, s3 + matrix[j3, i] * d
            vectors[SOLUTION, j], vectors[SOLUTION, j1] = s0, s1
            vectors[SOLUTION, j2], vectors[SOLUTION, j3] = s2, s3
        sum_of_squares, j = 0.0, start
        while j < end:
            value = vectors[TARGET, j] - vectors[INPUT, offset + j] - vectors[SOLUTION, j]
            vectors[SOLUTION, j] = value
            sum_of_squares, j = sum_of_squares + value * value, j + 1
        norm, threshold = np.sqrt(sum_of_squares), vectors[THRESHOLD, start]
        shrinkage = 1 - threshold / norm if norm > threshold + margin else 0.0
        j = start
        while j < end:
            vectors[SOLUTION, j] *= shrinkage
            correction = vectors[SOLUTION, j] - vectors[ORIGIN, j]
            if offset:
                products[offset + j], correction = -correction, correction + vectors[INPUT, offset + j]
            corrections[j], j = correction, j + 1
        for j in range(start, end, 4):
            j1, j2, j3 = min(j + 1, end - 1), min(j + 2, end - 1), min(j + 3, end - 1)
            d0, d1 = corrections[j], corrections[j1]
            d2, d3 = corrections[j2] if j2 > j1 else zero, corrections[j3] if j3 > j2 else zero
            if j < j1:
                for i in range(length):
                    products[i] += (
                        d0 * matrix[j, i] + d1 * matrix[j1, i] + d2 * matrix[j2, i] + d3 * matrix[j3, i]
                    )
            else:
                for i in range(length):
                    products[i] += d0 * matrix[j, i]
        start = end


@compile_vectorised
def run_sweeps(
    state: SweepState, column_count: int, tolerance: float, margin: float, max_sweeps: int
) -> bool:
    """Sweep until no residual exceeds `tolerance` or precision is exhausted; return False on `max_sweeps`.

    `state.vectors` holds the packed b in `ORIGIN`, b + gradient in `TARGET` and λ w in `THRESHOLD`. The last
    sweep leaves its coefficients in `SOLUTION`.
    """
    vectors, size = state.vectors, state.fit_length + column_count
    u, residual, output = vectors[INPUT, :size], vectors[RESIDUAL, :size], vectors[OUTPUT, :size]
    for i in range(size):
        u[i] = residual[i] = output[i] = state.corrections[i] = 0.0
    first_sum, previous_sum, history_count = 0.0, 0.0, 0
    for sweep in range(max_sweeps):
        for i in range(size):
            state.products[i] = u[i] if i < state.fit_length else 0.0
        _sweep_groups(state, column_count, margin)
        slot = history_count % HISTORY_LENGTH
        residual_change = vectors[RESIDUAL_HISTORY + slot, :size]
        output_change = vectors[OUTPUT_HISTORY + slot, :size]
        violation_count, sum_of_squares = 0, 0.0
        for i in range(size):
            product = np.float64(state.products[i])
            value = product - u[i]
            residual_change[i], output_change[i] = value - residual[i], product - output[i]
            residual[i], output[i], u[i] = value, product, product
            violation_count += abs(value) > tolerance
            sum_of_squares += value * value
        first_sum = first_sum if sweep else sum_of_squares
        if not violation_count or sum_of_squares < MIN_REDUCTION * first_sum:
            return True
        # The history is discarded when the residual grows, as it may when a group enters or leaves.
        history_count = history_count + 1 if sum_of_squares < 2 * previous_sum else 0
        previous_sum = sum_of_squares
        # The differences are kept orthonormal, so the least-squares step is a sum of projections.
        for k in range(min(history_count, HISTORY_LENGTH)):
            if k != slot:
                overlap = compute_dot(residual_change, vectors[RESIDUAL_HISTORY + k, :size])
                subtract_scaled(residual_change, overlap, vectors[RESIDUAL_HISTORY + k, :size])
                subtract_scaled(output_change, overlap, vectors[OUTPUT_HISTORY + k, :size])
        scale = 1 / np.sqrt(compute_dot(residual_change, residual_change) + 1e-14 * sum_of_squares)
        for i in range(size):
            residual_change[i] *= scale
            output_change[i] *= scale
        for k in range(min(history_count, HISTORY_LENGTH)):
            overlap = compute_dot(residual, vectors[RESIDUAL_HISTORY + k, :size])
            subtract_scaled(u, overlap, vectors[OUTPUT_HISTORY + k, :size])
    return False
