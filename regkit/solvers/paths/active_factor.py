"""The state of the active-set solver, and Newton steps with the Cholesky factor of its active columns."""

from typing import NamedTuple

import numpy as np

from regkit.solvers.compiled import compile_strict, compile_vectorised
from regkit.solvers.moments import Array
from regkit.solvers.paths.products import add_products, compute_dot
from regkit.solvers.paths.triangular import (
    ROW_BATCH_SIZE,
    restore_triangle,
    solve_backward,
    solve_forward,
    solve_forward_rows,
)

# Added to the diagonal of the Hessian. If an entering column depends on the active ones, the Newton step is
# then very long along their null vector, and is truncated where one of them leaves: a column exchange.
DAMPING = 1e-13
MIN_PIVOT = 1e-10
ROUNDING_ERROR = 1e-15
MAX_REFINEMENT_STEPS = 30

# The rows of `ActiveSetState.vectors`, which have one entry for each column.
COEFFICIENT, PENALTY_FACTOR = 0, 1
# ±1 for an active column, else 0; ±1 for a column whose coefficient must have that sign or be zero, else 0.
SIGN, REQUIRED_SIGN = 2, 3
# c − G b; its value at the previous penalty; its change per unit of l1 there; and its predicted value.
GRADIENT, PREVIOUS_GRADIENT, GRADIENT_RATE, GRADIENT_ESTIMATE = 4, 5, 6, 7
# By position in the factor: the residual of the optimality conditions, then three rows of scratch space.
RESIDUAL, SCRATCH = 8, 9
VECTOR_COUNT = 12
# The rows of `ActiveSetState.lists`: the active columns in factor order, the columns to append to the factor
# (from index 1), scratch space, and 0, 1, 2, …
ACTIVE, PENDING, SELECTION, INDICES = 0, 1, 2, 3
# The entries of `ActiveSetState.scalars`: the most recent l1, the l2 with which the factor was computed, and
# the number of refinement steps that a new factor would have saved.
LAST_L1, FACTOR_L2, WASTED_STEPS = 0, 1, 2


class ActiveSetState(NamedTuple):
    """A problem, and the solver state that warm-starts the next penalty."""

    # G and c. If `row_residuals` is not empty, the columns Z as rows, and y: then G = Z Z' and c = Z y.
    matrix: Array
    target: Array
    # y − Z'b.
    row_residuals: Array
    vectors: Array
    lists: np.ndarray
    # Row j is the row of the factor L for the active column j. The last row holds L⁻¹ `RESIDUAL`.
    lower: Array
    scalars: Array


@compile_strict
def create_state(matrix: Array, target: Array, row_count: int) -> ActiveSetState:
    """Allocate a state with an empty active set. `row_count` is 0 if `matrix` is a Gram matrix."""
    capacity = len(matrix)
    lists = np.empty((4, capacity + 1), np.int64)
    for j in range(capacity + 1):
        lists[INDICES, j] = j
    return ActiveSetState(
        matrix,
        target,
        np.empty(row_count),
        np.zeros((VECTOR_COUNT, capacity)),
        lists,
        # An odd number of cache lines in a row spreads the rows over all cache sets.
        np.empty((capacity + 1, capacity // 16 * 16 + 24)),
        np.zeros(3),
    )


@compile_vectorised
def extend_factor(
    state: ActiveSetState, size: int, pending_count: int, l1: float, l2: float, allow_exchange: bool
) -> int:
    """Append the `PENDING` columns to the factor of `size` columns, and return the new size.

    A column that is not yet active takes the sign of its `GRADIENT_ESTIMATE`. If it depends linearly on the
    active ones, it is added only if it is the first and `allow_exchange` is true, so that one of two
    duplicate columns receives the whole coefficient. `RESIDUAL` and its forward solution are computed too.
    """
    matrix, vectors, lower, n = state.matrix, state.vectors, state.lower, len(state.row_residuals)
    active, pending = state.lists[ACTIVE], state.lists[PENDING, : pending_count + 1]
    pending[0], solved_residual, solved_count = len(lower) - 1, lower[-1], size - size % 4
    for k in range(size):
        solved_residual[k] = vectors[RESIDUAL, k] = compute_residual(vectors, active[k], l1, l2)
    for batch_start in range(0, len(pending), ROW_BATCH_SIZE):
        batch = pending[batch_start : batch_start + ROW_BATCH_SIZE]
        columns, rows = batch[int(batch_start == 0) :], active[: size - size % 4]
        for j in columns:
            row, source = lower[j], matrix[j]
            for k in range(len(rows)):
                row[k] = 0.0 if n else source[np.uintp(rows[k])]
        for k in range(0, len(rows) if n and len(columns) else 0, 4):
            add_products(lower, 1.0, matrix, rows, k, matrix, columns, n)
        if len(columns):
            solve_forward_rows(lower, rows, batch)
        else:
            solved_count = 0
        for j in columns:
            row, source, active[size] = lower[j], matrix[j], j
            for k in range(len(rows), size + 1):
                row[k] = compute_dot(source, matrix[active[k]]) if n else source[active[k]]
            solve_forward(lower, active, len(rows), row[:size])
            ridge = state.scalars[FACTOR_L2] * vectors[PENALTY_FACTOR, j] * vectors[PENALTY_FACTOR, j]
            pivot = row[size] + ridge + DAMPING - compute_dot(row[:size], row)
            if not vectors[SIGN, j]:
                is_rejected, allow_exchange = pivot < MIN_PIVOT and not allow_exchange, False
                if is_rejected:
                    continue
                vectors[SIGN, j] = 1.0 if vectors[GRADIENT_ESTIMATE, j] > 0 else -1.0
            row[size] = np.sqrt(max(pivot, DAMPING))
            solved_residual[size] = vectors[RESIDUAL, size] = compute_residual(vectors, j, l1, l2)
            size += 1
    solve_forward(lower, active, solved_count, solved_residual[:size])
    return size


@compile_vectorised
def compute_residual(vectors: Array, j: int, l1: float, l2: float) -> float:
    """Return the `GRADIENT` of column `j` minus the derivative of its penalty."""
    factor = vectors[PENALTY_FACTOR, j]
    derivative = factor * (l1 * vectors[SIGN, j] + l2 * factor * vectors[COEFFICIENT, j])
    residual: float = vectors[GRADIENT, j] - derivative
    return residual


@compile_vectorised
def minimise_active(
    state: ActiveSetState, size: int, start: int, l1: float, l2: float, tolerance: float
) -> int:
    """Minimise over the `size` active columns, remove those that reach zero, and return the new size.

    The columns from position `start` have just entered. If the factor was computed with a larger l2, it
    preconditions conjugate gradients, which run until `RESIDUAL` is within `tolerance`. The `GRADIENT` of the
    remaining columns is updated.
    """
    vectors, lower, active = state.vectors, state.lower, state.lists[ACTIVE]
    b, signs, factors = vectors[COEFFICIENT], vectors[SIGN], vectors[PENALTY_FACTOR]
    residual, solved_residual, step = vectors[RESIDUAL], lower[-1], vectors[SCRATCH]
    direction, hessian_product = vectors[SCRATCH + 1], vectors[SCRATCH + 2]
    l2_excess, refinement_count, previous_norm = state.scalars[FACTOR_L2] - l2, 0, 0.0
    while size and refinement_count < MAX_REFINEMENT_STEPS:
        # The entering columns are solved first: one with the wrong sign leaves before a full substitution.
        for k in range(start, size):
            step[k] = solved_residual[k]
        solve_backward(lower, active, start, step[:size])
        norm = compute_dot(solved_residual[:size], solved_residual) if l2_excess else 0.0
        momentum, curvature = norm / previous_norm if previous_norm else 0.0, 0.0
        for k in range(start, size):
            factor = factors[active[k]]
            direction[k] = step[k] + momentum * direction[k]
            hessian_product[k] = (
                residual[k] - l2_excess * factor * factor * step[k] + momentum * hessian_product[k]
            )
            curvature += direction[k] * hessian_product[k]
        step_length, leaving_index = norm / curvature if norm and curvature > 0 and not start else 1.0, -1
        for k in range(size - 1, start - 1, -1):
            j = active[k]
            if signs[j] * (b[j] + step_length * direction[k]) < 0 and (
                l1 * factors[j] > 0 or vectors[REQUIRED_SIGN, j] != 0
            ):
                step_length, leaving_index = max(-b[j] / direction[k], 0.0), k
        if start and leaving_index < 0:
            start = 0
            continue
        is_converged = True
        for k in range(size if step_length else 0):
            b[active[k]] += step_length * direction[k]
            residual[k] -= step_length * hessian_product[k]
            solved_residual[k] = residual[k] if l2_excess else (1 - step_length) * solved_residual[k]
            is_converged &= abs(residual[k]) <= tolerance * factors[active[k]] + ROUNDING_ERROR / 2
        if leaving_index < 0 and is_converged:
            break
        if l2_excess and step_length:
            solve_forward(lower, active, 0, solved_residual[:size])
        if leaving_index < 0:
            refinement_count, previous_norm = refinement_count + 1, norm
            continue
        j, size, previous_norm = active[leaving_index], size - 1, 0.0
        vectors[GRADIENT_ESTIMATE, j], b[j], signs[j] = l1 * factors[j] * signs[j], 0.0, 0.0
        for k in range(leaving_index, size):
            active[k], residual[k] = active[k + 1], residual[k + 1]
        active[size] = len(lower) - 1
        restore_triangle(lower, active[: size + 1], leaving_index, step, direction)
    for k in range(size):
        vectors[GRADIENT, active[k]] += residual[k] - compute_residual(vectors, active[k], l1, l2)
    state.scalars[WASTED_STEPS] += refinement_count
    return size
