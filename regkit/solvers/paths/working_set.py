"""The LASSO and elastic net for wide data, whose full Gram matrix would be too large.

The active-set method runs on a working set of candidate columns, for a batch of penalties at a time. Within a
batch, the dual points θ = residuals / l1 stay near the segment between its two ends. One product of the last
θ with a 16-bit copy of the data therefore bounds the gradient of every column at every penalty of the batch.
The few columns that this bound cannot exclude are checked in double precision. One that violates the
optimality conditions joins the working set, and the step is solved again.
"""

from typing import NamedTuple

import numpy as np

from regkit.solvers.compiled import compile_strict, compile_vectorised
from regkit.solvers.moments import Array
from regkit.solvers.paths.active_factor import (
    ACTIVE,
    COEFFICIENT,
    GRADIENT,
    GRADIENT_RATE,
    PENALTY_FACTOR,
    REQUIRED_SIGN,
    SIGN,
    ActiveSetState,
    create_state,
)
from regkit.solvers.paths.active_set import compute_feasible_gradient, solve_at_penalty
from regkit.solvers.paths.columns import QUANTISATION_SCALE, StandardisedColumns, write_standardised_column
from regkit.solvers.paths.products import compute_dot, multiply_rows

PENALTY_BATCH_SIZE = 8
# A column is a candidate if its gradient is predicted to reach this fraction of the penalty. The prediction
# adds this fraction of its change over the last batch.
SCREENING_THRESHOLD, EXTRAPOLATION_FACTOR = 0.8, 0.6


class _Screen(NamedTuple):
    """The working set, and what is known of the columns outside it."""

    # The column in each slot of the solver, and each column's slot or −1.
    column_by_slot: np.ndarray
    slot_by_column: np.ndarray
    penalty_factors: Array
    required_signs: Array
    # Each column's predicted gradient, relative to its penalty.
    scores: Array


@compile_vectorised
def _update_working_set(
    screen: _Screen, state: ActiveSetState, columns: StandardisedColumns, slot_count: int, is_repair: bool
) -> int:
    """Add the candidate columns to the working set, and return its new size.

    Unless `is_repair`, they replace inactive non-candidates and leave an eighth of the capacity free. A
    repair returns −1 if the capacity is exceeded.
    """
    scores, slot_by_column, column_by_slot = screen.scores, screen.slot_by_column, screen.column_by_slot
    vectors, capacity = state.vectors, len(column_by_slot)
    threshold, max_new_count = SCREENING_THRESHOLD, 40 + len(state.target) + slot_count // 4
    while True:
        new_count, max_score = 0, 0.0
        for j in range(len(scores)):
            if scores[j] > threshold and slot_by_column[j] < 0:
                new_count, max_score = new_count + 1, max(max_score, min(scores[j], 1e300))
        if new_count <= max_new_count or threshold * 1.02 >= max_score:
            break
        threshold = max(threshold * 1.02, max_score * 1e-3)
    slot = slot_count if is_repair else 0
    for j in range(len(scores)):
        if not (scores[j] > threshold and slot_by_column[j] < 0 and max_new_count):
            continue
        while slot < slot_count and (
            vectors[SIGN, slot] != 0 or scores[column_by_slot[slot]] > SCREENING_THRESHOLD
        ):
            slot += 1
        if slot < slot_count:
            slot_by_column[column_by_slot[slot]] = -1
        elif slot >= (capacity if is_repair else capacity - capacity // 8):
            return -1 if is_repair else slot_count
        column_by_slot[slot], slot_by_column[j] = j, slot
        write_standardised_column(state.matrix[slot], columns, j)
        vectors[PENALTY_FACTOR, slot] = screen.penalty_factors[j]
        vectors[REQUIRED_SIGN, slot] = screen.required_signs[j]
        vectors[GRADIENT, slot] = compute_dot(state.matrix[slot], state.row_residuals)
        vectors[GRADIENT_RATE, slot] = 0.0
        slot, slot_count, max_new_count = slot + 1, max(slot_count, slot + 1), max_new_count - 1
    return slot_count


@compile_vectorised
def _measure_deviation(dual_points: Array, start: Array) -> float:
    """Return the largest distance of the rows of `dual_points` from the segment from `start` to the last."""
    end, max_distance = dual_points[-1], 0.0
    for point in dual_points[:-1]:
        projection = length = distance = 0.0
        for i in range(len(end)):
            projection += (point[i] - start[i]) * (end[i] - start[i])
            length += (end[i] - start[i]) * (end[i] - start[i])
        fraction = min(max(projection / length, 0.0), 1.0) if length else 0.0
        for i in range(len(end)):
            difference = point[i] - start[i] - fraction * (end[i] - start[i])
            distance += difference * difference
        max_distance = max(max_distance, distance)
    return float(np.sqrt(max_distance))


@compile_vectorised
def _verify_batch(
    screen: _Screen,
    columns: StandardisedColumns,
    dual_points: Array,
    gradients: Array,
    scales: Array,
    deviation: float,
    quantisation_error: float,
    indices: np.ndarray,
    workspace: Array,
) -> int:
    """Return the count of leading `dual_points` that no column outside the working set violates.

    The two rows of `gradients`, times `scales`, are the gradients at the ends of the segment, to within
    `quantisation_error` times `scales`. No dual point is farther than `deviation` from that segment. The
    scores are updated.
    """
    verified_count, z, products = len(dual_points), workspace[0, : dual_points.shape[1]], workspace[1]
    for j in range(len(scales)):
        factor, required_sign = screen.penalty_factors[j], screen.required_signs[j]
        start = compute_feasible_gradient(gradients[0, j], required_sign)
        end = compute_feasible_gradient(gradients[1, j], required_sign)
        prediction = gradients[1, j] + EXTRAPOLATION_FACTOR * (gradients[1, j] - gradients[0, j])
        score = (
            compute_feasible_gradient(prediction, required_sign) * scales[j] / factor if factor else np.inf
        )
        bound = (max(start, end) + quantisation_error) * scales[j] + deviation
        if bound >= factor and screen.slot_by_column[j] < 0:
            write_standardised_column(z, columns, j)
            multiply_rows(products, dual_points, indices[: len(dual_points)], z)
            for s in range(len(dual_points)):
                gradient = compute_feasible_gradient(products[s], required_sign)
                if gradient >= factor:
                    verified_count, score = min(verified_count, s), max(score, gradient / factor)
        screen.scores[j] = score
    return verified_count


@compile_strict
def solve_working_set_path(
    columns: StandardisedColumns,
    y: Array,
    penalty_factors: Array,
    required_signs: Array,
    quantised_columns: np.ndarray,
    scales: Array,
    l1: Array,
    l2: Array,
    capacity: int,
) -> tuple[np.ndarray, Array, Array]:
    """Solve at each of the m decreasing penalties (`l1`, `l2`), with the objective of `active_set`.

    Return the k columns that are ever active, their coefficients (k, m) and the optimality errors (m,).
    `quantised_columns` (p, n) holds all rows as `quantise_columns` writes them, and `scales` converts them to
    the scale of this problem. Fewer than m errors are returned if the working set exceeds `capacity`.
    """
    (p, n), penalty_count, row_count = quantised_columns.shape, len(l1), len(y)
    state = create_state(np.empty((capacity, row_count)), y, row_count)
    indices, slot_by_column, path_rows = np.empty(p, np.int64), np.empty(p, np.int64), np.empty(p, np.int64)
    screen = _Screen(
        np.empty(capacity, np.int64), slot_by_column, penalty_factors, required_signs, np.empty(p)
    )
    path_columns, path, errors = np.empty(p, np.int64), np.empty((p, penalty_count)), np.empty(penalty_count)
    # The dual point at the end of the last verified batch, and the gradients there and at the current end.
    anchor, gradients = np.zeros(row_count), np.zeros((2, p))
    dual_points, weighted_point = np.empty((PENALTY_BATCH_SIZE, row_count)), np.zeros(n, np.float32)
    workspace = np.empty((2, row_count + PENALTY_BATCH_SIZE))
    for j in range(p):
        indices[j], slot_by_column[j], path_rows[j] = j, -1, -1
        screen.scores[j] = 0.0 if penalty_factors[j] > 0 else np.inf
    for i in range(row_count):
        state.row_residuals[i] = y[i]

    batch_start = slot_count = active_count = path_row_count = 0
    is_repair, anchor_error = True, 0.0
    while batch_start < penalty_count:
        slot_count = _update_working_set(screen, state, columns, slot_count, is_repair)
        if slot_count < 0:
            break
        batch_size = min(PENALTY_BATCH_SIZE, penalty_count - batch_start) if batch_start else 1
        for step_index in range(batch_start, batch_start + batch_size):
            active_count, errors[step_index] = solve_at_penalty(
                state, slot_count, active_count, l1[step_index], l2[step_index]
            )
            for k in range(path_row_count if is_repair else 0):
                path[k, step_index] = 0.0
            for k in range(active_count):
                slot = state.lists[ACTIVE, k]
                j = screen.column_by_slot[slot]
                if path_rows[j] < 0:
                    path_rows[j], path_columns[path_row_count] = path_row_count, j
                    for penalty_index in range(penalty_count):
                        path[path_row_count, penalty_index] = 0.0
                    path_row_count += 1
                path[path_rows[j], step_index] = state.vectors[COEFFICIENT, slot]
            for i in range(row_count):
                dual_points[step_index - batch_start, i] = state.row_residuals[i] / l1[step_index]

        end, absolute_sum = dual_points[batch_size - 1], 0.0
        for i in range(row_count):
            weighted_point[columns.rows[i]] = end[i] * columns.sqrt_weights[i]
            absolute_sum += abs(end[i] * columns.sqrt_weights[i])
        multiply_rows(gradients[1], quantised_columns, indices, weighted_point)
        # Rounding to integers, plus Higham's bound on a single-precision dot product of n terms.
        weighted_norm = 0.0
        for i in range(n):
            weighted_norm += float(weighted_point[i]) * float(weighted_point[i])
        end_error = absolute_sum / 2 + (n + 4) * 1.2e-7 * QUANTISATION_SCALE * np.sqrt(weighted_norm)
        verified_count = _verify_batch(
            screen,
            columns,
            dual_points[:batch_size],
            gradients,
            scales,
            _measure_deviation(dual_points[:batch_size], anchor),
            max(anchor_error, end_error),
            indices,
            workspace,
        )
        batch_start, is_repair = batch_start + verified_count, verified_count < batch_size
        if not is_repair:
            anchor_error = end_error
            for i in range(row_count):
                anchor[i] = end[i]
            for j in range(p):
                gradients[0, j] = gradients[1, j]
    return path_columns[:path_row_count], path[:path_row_count], errors[:batch_start]
