"""Choose and drive the solver of a LASSO, elastic net or constrained ridge with more columns than rows."""

import numpy as np

from regkit.limits import check_cell_count
from regkit.solvers.moments import Array
from regkit.solvers.paths.active_set import solve_gram_path
from regkit.solvers.paths.dual import solve_dual_path
from regkit.solvers.paths.problems import FULL_SLICE, IndexArray, RowProblem
from regkit.solvers.paths.working_set import solve_working_set_path

# A wide problem has no unique solution at penalty 0, so the limit of its path is used.
MIN_PENALTY = 1e-13
# A dual solution with a larger optimality error is discarded.
MAX_DUAL_ERROR = 1e-7


def is_sparse_grid(penalties: Array) -> bool:
    return len(penalties) < 50 or bool((penalties[:-1] > 2 * penalties[1:]).any())


def refine_penalty_grid(penalties: Array, max_penalty: float) -> tuple[Array, IndexArray]:
    """Return a decreasing grid, and the index in it of each of the decreasing `penalties`.

    If `penalties` is sparse, intermediate values from `max_penalty` down are added, so that each solve is
    warm-started near its solution.
    """
    grid = np.maximum(penalties, MIN_PENALTY)
    if is_sparse_grid(penalties):
        max_penalty = max(max_penalty, grid[-1])
        step_count = 2 + int(8 * np.log(max_penalty / grid[-1]))
        grid = np.append(grid, np.geomspace(max_penalty, grid[-1], step_count)[:-1])
    negated_grid, grid_indices = np.unique(-grid, return_inverse=True)
    return -negated_grid, grid_indices[: len(penalties)]


def solve_wide_path(
    problem: RowProblem, penalty_factors: Array, required_signs: Array, penalties: Array, l1_ratio: float
) -> tuple[Array, Array, IndexArray | slice]:
    """Return the standardised coefficients (m, k), the optimality errors (m,) and the k column indices.

    The working-set solver triples its capacity on overflow. After the first overflow, an elastic net tries
    the dual solver. Ridge has no threshold to screen with, so it starts with the dual solver.
    """
    # A full grid is not refined, which saves the product that computes `problem.c`.
    max_gradient, penalized_mask = 0.0, penalty_factors > 0
    if is_sparse_grid(penalties):
        max_gradient = np.abs(problem.c[penalized_mask] / penalty_factors[penalized_mask]).max(initial=0.0)
    grid, grid_indices = refine_penalty_grid(penalties, max_gradient / (l1_ratio or 1.0))
    l1, l2, column_count = grid * l1_ratio, grid * (1 - l1_ratio), len(penalty_factors)
    if not l1_ratio:
        b, errors = solve_dual_path(problem, penalty_factors, required_signs, l1, l2)
        if not errors.max() < MAX_DUAL_ERROR:
            check_cell_count(column_count, 2 * column_count)
            z = problem.standardise_columns(np.arange(column_count))
            b, errors = solve_gram_path(z @ z.T, z @ problem.y, penalty_factors, required_signs, l1, l2)
        return b[grid_indices], errors[grid_indices], FULL_SLICE
    quantised_columns, units = problem.source.quantised_columns
    scales = units * problem.scaling.inverse_scale[:-1]
    capacity = initial_capacity = min(3 * problem.n + 400, column_count)
    while True:
        columns, b, errors = solve_working_set_path(
            problem.columns,
            problem.y,
            penalty_factors,
            required_signs,
            quantised_columns,
            scales,
            l1,
            l2,
            capacity,
        )
        if len(errors) == len(grid):
            return b.T[grid_indices], errors[grid_indices], columns.copy()
        if l1_ratio < 1 and capacity == initial_capacity:
            b, errors = solve_dual_path(problem, penalty_factors, required_signs, l1, l2)
            if errors.max() < MAX_DUAL_ERROR:
                return b[grid_indices], errors[grid_indices], FULL_SLICE
        capacity = min(3 * capacity, column_count)
        check_cell_count(capacity, 4 * capacity)
