"""The exact LASSO and elastic net, by a warm-started active-set method.

    minimise  b'Gb / 2 − c'b + Σ (l1 fⱼ |bⱼ| + l2 fⱼ² bⱼ² / 2)

G has a unit diagonal (zero for a constant column) and f holds each column's penalty factor. With the
signs of the active coefficients fixed, the objective is quadratic and one Newton step minimises it. A
coefficient that reaches zero during the step leaves the active set, and columns that violate the
optimality conditions enter. A column with a sign constraint enters with that sign only.
"""

import numpy as np

from regkit.solvers.compiled import compile_strict, compile_vectorised
from regkit.solvers.moments import Array
from regkit.solvers.paths.active_factor import (
    ACTIVE,
    COEFFICIENT,
    FACTOR_L2,
    GRADIENT,
    GRADIENT_ESTIMATE,
    GRADIENT_RATE,
    INDICES,
    LAST_L1,
    PENALTY_FACTOR,
    PENDING,
    PREVIOUS_GRADIENT,
    REQUIRED_SIGN,
    ROUNDING_ERROR,
    SCRATCH,
    SELECTION,
    SIGN,
    WASTED_STEPS,
    ActiveSetState,
    compute_residual,
    create_state,
    extend_factor,
    minimise_active,
)
from regkit.solvers.paths.products import multiply_rows, multiply_symmetric, subtract_rows

# A column enters if it violates the optimality conditions by this fraction of the penalty, beyond rounding.
TOLERANCE = 1e-9
# Conjugate gradients stop at these fractions of l1: once the active set is settled, and before.
REFINEMENT_TOLERANCE, PROVISIONAL_TOLERANCE = 5e-8, 3e-3
# Until the active set is settled, a gradient is updated only if it is predicted to reach this fraction of l1.
WATCH_THRESHOLD = 0.9
# Every gradient is updated if that takes fewer multiplications than this, or after this many iterations.
MIN_WATCH_COST, MAX_WATCH_ITERATIONS = 4_000, 8


@compile_vectorised
def compute_feasible_gradient(gradient: float, required_sign: float) -> float:
    """Return the component of `gradient` along the direction in which a zero coefficient may move."""
    return gradient * required_sign if required_sign else abs(gradient)


@compile_vectorised
def _select_violators(state: ActiveSetState, p: int, threshold: float, margin: float) -> int:
    """List in `SELECTION` the inactive columns whose `GRADIENT_ESTIMATE` exceeds `threshold` · fⱼ + `margin`.

    Return their count. Their excesses are written to `SCRATCH`.
    """
    vectors, selection, count = state.vectors, state.lists[SELECTION], 0
    for j in range(p):
        gradient = compute_feasible_gradient(vectors[GRADIENT_ESTIMATE, j], vectors[REQUIRED_SIGN, j])
        selection[count], vectors[SCRATCH, count] = (
            j,
            gradient - threshold * vectors[PENALTY_FACTOR, j] - margin,
        )
        count += (vectors[SCRATCH, count] > 0) & (vectors[SIGN, j] == 0)
    return count


@compile_vectorised
def _queue_violators(state: ActiveSetState, violator_count: int, pending_count: int, max_count: int) -> int:
    """Append up to `max_count` selected columns to `PENDING`, largest excess first. Return its new length."""
    excesses, count = state.vectors[SCRATCH], min(violator_count, max_count)
    for position in range(pending_count + 1, pending_count + count + 1):
        worst_index, max_excess = 0, 0.0
        for k in range(violator_count):
            # Break ties within rounding error in favour of the first column.
            if excesses[k] > max_excess:
                worst_index, max_excess = k, excesses[k] * (1 + 1e-9) + ROUNDING_ERROR
        state.lists[PENDING, position], excesses[worst_index] = state.lists[SELECTION, worst_index], 0.0
    return pending_count + count


@compile_vectorised
def _update_fit(state: ActiveSetState, size: int) -> float:
    """Update `row_residuals`, gather the active coefficients in `SCRATCH` + 1, and return 1 + Σ |bⱼ|."""
    active, coefficients, magnitude = state.lists[ACTIVE, :size], state.vectors[SCRATCH + 1], 1.0
    for k in range(size):
        coefficients[k] = state.vectors[COEFFICIENT, active[k]]
        magnitude += abs(coefficients[k])
    if len(state.row_residuals):
        for i in range(len(state.target)):
            state.row_residuals[i] = state.target[i]
        subtract_rows(state.row_residuals, coefficients, state.matrix, active, 0)
    return magnitude


@compile_vectorised
def update_gradients(state: ActiveSetState, p: int, columns: np.ndarray) -> None:
    """Recompute the `GRADIENT` and `GRADIENT_ESTIMATE` of `columns`, from `row_residuals` or G."""
    vectors, has_rows = state.vectors, len(state.row_residuals) > 0
    products = vectors[SCRATCH]
    multiply_rows(
        products, state.matrix, columns, state.row_residuals if has_rows else vectors[COEFFICIENT, :p]
    )
    for k in range(len(columns)):
        j = columns[k]
        vectors[GRADIENT, j] = products[k] if has_rows else state.target[j] - products[k]
        vectors[GRADIENT_ESTIMATE, j] = vectors[GRADIENT, j]


@compile_vectorised
def _update_all_gradients(state: ActiveSetState, p: int, size: int) -> None:
    """Recompute the `GRADIENT` and `GRADIENT_ESTIMATE` of all `p` columns, after `_update_fit`."""
    vectors = state.vectors
    gradient = vectors[GRADIENT, :p]
    if len(state.row_residuals):
        multiply_rows(gradient, state.matrix, state.lists[INDICES, :p], state.row_residuals)
    elif 2 * size > p > 100:
        multiply_symmetric(gradient, state.matrix, vectors[COEFFICIENT, :p])
        for j in range(p):
            gradient[j] = state.target[j] - gradient[j]
    else:
        for j in range(p):
            gradient[j] = state.target[j]
        subtract_rows(gradient, vectors[SCRATCH + 1], state.matrix, state.lists[ACTIVE, :size], 0)
    for j in range(p):
        vectors[GRADIENT_ESTIMATE, j] = gradient[j]


@compile_vectorised
def _measure_error(vectors: Array, p: int, l1: float, l2: float, rounding_error: float) -> float:
    """Return the largest violation of the optimality conditions beyond `rounding_error`, divided by fⱼ."""
    error = 0.0
    for j in range(p):
        factor, residual = vectors[PENALTY_FACTOR, j], abs(compute_residual(vectors, j, l1, l2))
        excess = compute_feasible_gradient(vectors[GRADIENT, j], vectors[REQUIRED_SIGN, j]) - l1 * factor
        violation = (residual if vectors[SIGN, j] else excess) - rounding_error
        if violation > 0 and violation > error * factor:
            error = violation / factor
    return error


@compile_vectorised
def solve_at_penalty(state: ActiveSetState, p: int, size: int, l1: float, l2: float) -> tuple[int, float]:
    """Move `state`, which has `p` columns of which `size` are active, to the minimum at (`l1`, `l2`).

    Return the new active count and the largest violation relative to the penalty, measured on every column.
    Iteration stops when no column enters and the others are within tolerance, or after 100 + 10 p rounds.
    """
    vectors, lists, scalars, n = state.vectors, state.lists, state.scalars, len(state.row_residuals)
    penalty, l1_change = l1 if l1 > 0 else l2, l1 - scalars[LAST_L1]
    entry_threshold, tolerance = (
        l1 + TOLERANCE * penalty,
        max(REFINEMENT_TOLERANCE * l1, TOLERANCE * penalty / 2),
    )

    # For a fixed active set the gradient is linear in l1, so extrapolation predicts the entering columns.
    for j in range(p):
        vectors[PREVIOUS_GRADIENT, j] = vectors[GRADIENT, j]
        vectors[GRADIENT_ESTIMATE, j] = vectors[GRADIENT, j] + l1_change * vectors[GRADIENT_RATE, j]
    violator_count = _select_violators(state, p, l1 + 1e3 * TOLERANCE * penalty, 1e-12)
    is_watching = l1 > 0 and p * max(n, size) > MIN_WATCH_COST
    # Even a factor from the previous penalty needs about two refinement steps.
    error, scalars[WASTED_STEPS] = np.inf, max(scalars[WASTED_STEPS] - 1, 0.0)
    for iteration in range(100 + 10 * p):
        factor_size, pending_count = size, 0
        # A new factor costs about as much as one refinement step for every 18 columns or 6 rows.
        if l2 > scalars[FACTOR_L2] or (
            l2 < scalars[FACTOR_L2] and 18 * (scalars[WASTED_STEPS] + 3) > size + 3 * n
        ):
            for k in range(size):
                lists[PENDING, k + 1] = lists[ACTIVE, k]
            factor_size, pending_count, scalars[FACTOR_L2], scalars[WASTED_STEPS] = 0, size, l2, 0.0
        pending_count = _queue_violators(state, violator_count, pending_count, 8 + size // 4)
        new_size = extend_factor(state, factor_size, pending_count, l1, l2, iteration > 0)
        is_watching &= iteration < MAX_WATCH_ITERATIONS
        is_provisional = is_watching and l2 < scalars[FACTOR_L2]
        size = minimise_active(
            state,
            new_size,
            size if new_size > size else 0,
            l1,
            l2,
            PROVISIONAL_TOLERANCE * l1 if is_provisional else tolerance,
        )
        magnitude = _update_fit(state, size)
        rounding_error = ROUNDING_ERROR * magnitude * (1 + iteration // 8)
        if is_watching:
            update_gradients(
                state, p, lists[SELECTION, : _select_violators(state, p, WATCH_THRESHOLD * l1, 0.0)]
            )
            violator_count = _select_violators(state, p, entry_threshold, rounding_error)
            is_watching = violator_count > 0
            if is_watching or is_provisional:
                continue
        _update_all_gradients(state, p, size)
        error = _measure_error(vectors, p, l1, l2, rounding_error) if np.isfinite(magnitude) else np.inf
        violator_count = _select_violators(state, p, entry_threshold, rounding_error) if error else 0
        if (not violator_count and error <= 2 * tolerance) or not np.isfinite(magnitude):
            break
    for j in range(p):
        change = vectors[GRADIENT, j] - vectors[PREVIOUS_GRADIENT, j]
        vectors[GRADIENT_RATE, j] = change * (1 / l1_change if l1_change < 0 else 0.0)
    scalars[LAST_L1] = l1
    return size, error / penalty if error else 0.0


@compile_strict
def solve_gram_path(
    gram: Array, c: Array, penalty_factors: Array, required_signs: Array, l1: Array, l2: Array
) -> tuple[Array, Array]:
    """Solve `gram` (p, p) and `c` (p,) at each of the m decreasing penalties (`l1`, `l2`).

    Return the coefficients (m, p) and the optimality errors (m,). See `solve_at_penalty` for the stopping
    rule.
    """
    state, p, size = create_state(gram, c, 0), len(c), 0
    vectors = state.vectors
    for j in range(p):
        vectors[GRADIENT, j], vectors[PENALTY_FACTOR, j] = c[j], penalty_factors[j]
        vectors[REQUIRED_SIGN, j] = required_signs[j]
    path, errors = np.empty((len(l1), p)), np.empty(len(l1))
    for step_index in range(len(l1)):
        size, errors[step_index] = solve_at_penalty(state, p, size, l1[step_index], l2[step_index])
        for j in range(p):
            path[step_index, j] = vectors[COEFFICIENT, j]
    return path, errors
