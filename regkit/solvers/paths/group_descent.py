"""The exact group LASSO, by block coordinate descent and Newton steps.

    minimise  b'Gb / 2 − c'b + λ Σ w_g ‖b_g‖

Group g holds the columns `starts[g]` to `starts[g + 1]`. Its diagonal block of G is the identity, except
for null columns, so a sweep minimises over each group in closed form and decides which groups are zero.
Where accelerated sweeps would cost more than factorising the Hessian, each sweep is followed by a Newton step
on the non-zero groups, where the objective is smooth. Optimality is always checked in double precision.
"""

import numpy as np
from numpy.typing import NDArray

from regkit.solvers.compiled import compile_vectorised
from regkit.solvers.moments import Array
from regkit.solvers.paths.active_factor import ROUNDING_ERROR
from regkit.solvers.paths.active_set import TOLERANCE
from regkit.solvers.paths.group_newton import (
    ACTIVE_COUNT,
    FACTOR_SIZE,
    GroupState,
    subtract_product,
    take_newton_step,
)
from regkit.solvers.paths.group_sweeps import (
    ORIGIN,
    SOLUTION,
    TARGET,
    THRESHOLD,
    SweepState,
    admit_group,
    run_sweeps,
)

MAX_ITERATIONS = 300
MIN_EXTRAPOLATION_POINTS, MAX_EXTRAPOLATION_POINTS = 2, 4
# A group joins the sweeps once its predicted gradient reaches this fraction of its threshold.
ADMISSION_THRESHOLD = 0.98
# Newton steps take over after this many runs of sweeps at one penalty, and for the rest of the path once they
# have done so at `MAX_SLOW_PENALTIES` consecutive penalties.
MAX_SWEEP_RUNS, MAX_SLOW_PENALTIES = 5, 2
# The Hessian is factorised again if an iteration leaves more than this fraction of the optimality error.
STALE_FACTOR_RATIO = 0.1
# A smaller factor costs no more than an iteration, so it is never reused.
MIN_REUSED_FACTOR_SIZE = 40


@compile_vectorised
def _check_optimality(state: GroupState, c: Array, penalty: float, iteration: int) -> tuple[float, float]:
    """Recompute `norms`, `active` and `gradient` from `b`.

    Return the largest violation in any group beyond rounding error, relative to `penalty`, and
    that rounding error, whose bound is relaxed as `iteration` grows.
    """
    b, gradient, starts, packed = state.b, state.gradient, state.starts, state.workspace[0]
    size, magnitude_bound = 0, 1.0
    for g in range(len(state.norms)):
        sum_of_squares, j = 0.0, starts[g]
        while j < starts[g + 1]:
            sum_of_squares, gradient[j], j = sum_of_squares + b[j] * b[j], c[j], j + 1
        if (sum_of_squares != 0) != (state.norms[g] != 0):
            state.counts[FACTOR_SIZE] = 0
        state.norms[g] = np.sqrt(sum_of_squares)
        for j in range(starts[g], starts[g + 1] if sum_of_squares else 0):
            state.active[size], packed[size] = j, b[j]
            size, magnitude_bound = size + 1, magnitude_bound + abs(b[j])
    state.counts[ACTIVE_COUNT] = size
    subtract_product(state, gradient, packed)
    rounding_error = ROUNDING_ERROR * (1 + iteration // 8) * magnitude_bound
    error = 0.0 if magnitude_bound < np.inf else np.inf
    for g in range(len(state.norms)):
        threshold, norm = state.thresholds[g], state.norms[g]
        shrinkage, sum_of_squares, j = threshold / norm if norm else 0.0, 0.0, starts[g]
        while j < starts[g + 1]:
            value = gradient[j] - shrinkage * b[j]
            sum_of_squares, j = sum_of_squares + value * value, j + 1
        allowance = rounding_error * np.sqrt(1.0 * (j - starts[g])) + (0.0 if norm else threshold)
        violation = np.sqrt(sum_of_squares) - allowance
        error = max(error, violation / penalty)
    return error, rounding_error


@compile_vectorised
def _extrapolate_solution(
    state: GroupState, path: Array, gradients: Array, penalties: Array, s: int, point_count: int
) -> None:
    """Predict `b` and `gradient` at `penalties[s]` by a polynomial through `point_count` earlier rows."""
    for j in range(len(state.b)):
        state.b[j], state.gradient[j] = path[s - 1, j], gradients[s - 1, j]
    for i in range(s - point_count, s - 1):
        factor = 1.0
        for k in range(s - point_count, s):
            if k != i:
                factor *= (penalties[s] - penalties[k]) / (penalties[i] - penalties[k])
        # Closely spaced penalties would amplify rounding errors.
        if abs(factor) < 10:
            for j in range(len(state.b)):
                state.b[j] += factor * (path[i, j] - path[s - 1, j])
                state.gradient[j] += factor * (gradients[i, j] - gradients[s - 1, j])


@compile_vectorised
def _prepare_sweeps(state: GroupState, sweeps: SweepState, packed_starts: NDArray[np.intp], size: int) -> int:
    """Admit the groups that may be non-zero, load the packed vectors, and return the number of columns."""
    b, gradient, starts, vectors = state.b, state.gradient, state.starts, sweeps.vectors
    for g in range(len(state.norms)):
        start, end, threshold = starts[g], starts[g + 1], state.thresholds[g]
        if packed_starts[g] < 0:
            sum_of_squares, j = 0.0, start
            while j < end:
                sum_of_squares, j = sum_of_squares + (np.inf if b[j] else gradient[j] * gradient[j]), j + 1
            if np.sqrt(sum_of_squares) < ADMISSION_THRESHOLD * threshold:
                continue
            admit_group(sweeps, size, state.matrix, start, end)
            packed_starts[g], size = size, size + end - start
        vectors[THRESHOLD, packed_starts[g]] = threshold
    for k in range(size):
        j = sweeps.columns[k]
        vectors[ORIGIN, k], vectors[TARGET, k] = b[j], b[j] + gradient[j]
    return size


@compile_vectorised
def _solve_path(
    state: GroupState,
    sweeps: SweepState,
    packed_starts: NDArray[np.intp],
    c: Array,
    weights: Array,
    penalties: Array,
    path: Array,
    gradients: Array,
    errors: Array,
    tolerance: float,
) -> None:
    """Fill the last `len(errors)` rows of `path` and `gradients`. `packed_starts` is −1 until admission."""
    first_step, slow_count, stable_count, rounding_error = len(path) - len(errors), 0, 0, ROUNDING_ERROR
    # A literal 0 would make numba compile the callees twice.
    size = np.intp(0)
    for s in range(first_step, len(path)):
        penalty, previous_active_count = penalties[s], state.counts[ACTIVE_COUNT]
        for g in range(len(weights)):
            state.thresholds[g] = penalty * weights[g]
        # The path is smooth only since the last group entered or left.
        point_count = min(max(stable_count, MIN_EXTRAPOLATION_POINTS), MAX_EXTRAPOLATION_POINTS)
        _extrapolate_solution(state, path, gradients, penalties, s, min(point_count, s))
        is_slow, error = slow_count >= MAX_SLOW_PENALTIES, np.inf
        for iteration in range(MAX_ITERATIONS):
            if state.counts[ACTIVE_COUNT] < MIN_REUSED_FACTOR_SIZE:
                state.counts[FACTOR_SIZE] = 0
            size, previous_error = _prepare_sweeps(state, sweeps, packed_starts, size), error
            has_converged = run_sweeps(
                sweeps,
                size,
                0.6 * tolerance * penalty / (1 + 2 * iteration) + rounding_error,
                TOLERANCE / 2 * penalty + rounding_error,
                1 if is_slow else 15 + size,
            )
            # A single sweep lowers the objective; an unfinished accelerated run may not.
            if not (has_converged or is_slow):
                is_slow = True
                continue
            for k in range(size):
                state.b[sweeps.columns[k]] = sweeps.vectors[SOLUTION, k]
            # A group that leaves stays out until the next sweep, so the Newton steps end.
            needs_step = is_slow
            while True:
                error, rounding_error = _check_optimality(state, c, penalty, iteration)
                if not (needs_step and tolerance < error < np.inf):
                    break
                needs_step = take_newton_step(state)
            if not tolerance < error < np.inf:
                break
            if error > STALE_FACTOR_RATIO * previous_error:
                state.counts[FACTOR_SIZE] = 0
            is_slow |= iteration >= MAX_SWEEP_RUNS
        slow_count = slow_count + 1 if is_slow else 0
        stable_count = stable_count + 1 if state.counts[ACTIVE_COUNT] == previous_active_count else 1
        errors[s - first_step] = error
        for j in range(len(c)):
            path[s, j], gradients[s, j] = state.b[j], state.gradient[j]


def solve_group_path(
    matrix: Array,
    c: Array,
    widths: NDArray[np.intp],
    weights: Array,
    penalties: Array,
    known_path: Array,
    known_gradients: Array,
    tolerance: float,
    is_gram: bool = True,
) -> tuple[Array, Array]:
    """Solve at the decreasing positive `penalties`, for `c` of length p.

    G is the leading p × p block of `matrix` if `is_gram`, and otherwise `matrix` times its transpose.
    `known_path` and `known_gradients` (k ≥ 1, p) hold b and c − G b at the first k penalties. Return the
    coefficients and the optimality errors at the others; iteration stops at an error of `tolerance`, or after
    `MAX_ITERATIONS`. `widths` and `weights` have one item for each group. A group of weight 0 is unpenalised.
    """
    known_count = len(known_path)
    (path, gradients), errors = np.empty((2, len(penalties), len(c))), np.empty(len(penalties) - known_count)
    path[:known_count], gradients[:known_count] = known_path, known_gradients
    row_count = 0 if is_gram else matrix.shape[1]
    state = GroupState.allocate(matrix, row_count, np.append(0, np.cumsum(widths)))
    sweeps = SweepState.allocate(len(c), row_count)
    packed_starts = np.full(len(widths), -1)
    _solve_path(state, sweeps, packed_starts, c, weights, penalties, path, gradients, errors, tolerance)
    return path[known_count:], errors
