"""Dual Newton solver for an elastic net with many more active columns than rows.

With u = Z r, the coefficients are soft(u, l1) / l2, and the residual vector r minimises the convex,
piecewise quadratic ‖r − y‖² / 2 + ‖soft(u, l1)‖² / (2 l2). The Hessian is n × n for any number of active
columns.
"""

import numpy as np
from scipy import linalg

from regkit.solvers.moments import Array
from regkit.solvers.paths.problems import IndexArray, RowProblem

TOLERANCE = 1e-9
MAX_NEWTON_STEPS = 60


def solve_dual_path(
    problem: RowProblem, penalty_factors: Array, required_signs: Array, l1: Array, l2: Array
) -> tuple[Array, Array]:
    """Return the coefficients (m, p) and optimality errors (m,) at the m penalties (`l1`, `l2`), for l2 > 0.

    An unpenalised column with a sign constraint is either free or fixed at zero. At each penalty, the first
    one that violates the optimality conditions changes state, until none does (Murty, 1974).
    """
    bounded_columns = np.flatnonzero((penalty_factors == 0) & (required_signs != 0))
    if not len(bounded_columns):
        return _solve_with_fixed_columns(problem, penalty_factors, required_signs, l1, l2, bounded_columns)
    z, signs = problem.standardise_columns(np.arange(len(penalty_factors))), required_signs[bounded_columns]
    path, errors = np.empty((len(l1), len(z))), np.empty(len(l1))
    fixed_masks, pending_mask = np.zeros((len(l1), len(signs)), bool), np.ones(len(l1), bool)
    for _pivot in range(10 * len(signs)):
        for fixed_mask in np.unique(fixed_masks[pending_mask], axis=0):
            step_mask = pending_mask & (fixed_masks == fixed_mask).all(axis=1)
            path[step_mask], errors[step_mask] = _solve_with_fixed_columns(
                problem,
                penalty_factors,
                required_signs,
                l1[step_mask],
                l2[step_mask],
                bounded_columns[fixed_mask],
            )
        gradients = (problem.y - path @ z) @ z[bounded_columns].T
        violation_masks = np.where(
            fixed_masks,
            gradients * signs > TOLERANCE * (l1 + l2)[:, None],
            path[:, bounded_columns] * signs < 0,
        )
        if not (pending_mask := violation_masks.any(axis=1)).any():
            break
        fixed_masks[pending_mask, violation_masks[pending_mask].argmax(axis=1)] ^= True
    return path, np.where(pending_mask, np.inf, errors)


def _solve_with_fixed_columns(
    problem: RowProblem,
    penalty_factors: Array,
    required_signs: Array,
    l1: Array,
    l2: Array,
    fixed_columns: IndexArray,
) -> tuple[Array, Array]:
    """Solve with the unpenalised `fixed_columns` at zero, and the other unpenalised columns unconstrained.

    At each penalty, iteration stops when the scaled gradient norm is below `TOLERANCE`, or after
    `MAX_NEWTON_STEPS` steps.
    """
    z, y, unpenalized_columns = (
        problem.standardise_columns(np.arange(len(penalty_factors))),
        problem.y,
        np.setdiff1d(np.flatnonzero(penalty_factors == 0), fixed_columns),
    )
    column_scales = np.divide(1.0, penalty_factors, np.zeros(len(penalty_factors)), where=penalty_factors > 0)
    z_unpenalized = z[unpenalized_columns]
    z *= column_scales[:, None]
    # Regress the unpenalised columns out of the others, and recover their coefficients at the end.
    pseudoinverse = np.linalg.pinv(z_unpenalized, rtol=1e-7)
    y_coefficients, z_coefficients = y @ pseudoinverse, z @ pseudoinverse
    if len(unpenalized_columns):
        y = y - y_coefficients @ z_unpenalized
        z -= z_coefficients @ z_unpenalized

    r, kernel, active_mask = y.copy(), np.zeros((len(y), len(y))), np.zeros(len(z), bool)
    u, path, errors = z @ r, np.empty((len(l1), len(z))), np.empty(len(l1))
    for step_index, (threshold, l2_penalty) in enumerate(zip(l1, l2, strict=True)):
        # A coefficient is zero while its u lies between these bounds.
        bounds = (
            np.where(required_signs > 0, -np.inf, -threshold),
            np.where(required_signs < 0, np.inf, threshold),
        )
        for _iteration in range(MAX_NEWTON_STEPS):
            path[step_index] = b = _apply_soft_threshold(u, *bounds) / l2_penalty
            gradient = r - y + b @ z
            errors[step_index] = np.linalg.norm(gradient) * column_scales.max() / (threshold + l2_penalty)
            if errors[step_index] < TOLERANCE:
                break
            entering, leaving, active_mask = z[(b != 0) & ~active_mask], z[(b == 0) & active_mask], b != 0
            kernel += entering.T @ entering - leaving.T @ leaving
            try:
                lower = np.linalg.cholesky(kernel / l2_penalty + np.eye(len(y)))
            except np.linalg.LinAlgError:
                break
            direction = -linalg.cho_solve((lower.T, False), gradient, check_finite=False)
            u_direction, step_length = z @ direction, 1.0
            # Backtrack until the directional derivative is at most 0.1 times its initial magnitude.
            while step_length > 1e-6:
                slope = (r - y + step_length * direction) @ direction + _apply_soft_threshold(
                    u + step_length * u_direction, *bounds
                ) @ u_direction / l2_penalty
                if slope <= -0.1 * (gradient @ direction):
                    break
                step_length /= 2
            r += step_length * direction
            u += step_length * u_direction
    coefficients = path * column_scales
    coefficients[:, unpenalized_columns] = y_coefficients - path @ z_coefficients
    return coefficients, errors


def _apply_soft_threshold(u: Array, lower_bounds: Array, upper_bounds: Array) -> Array:
    return u - np.minimum(np.maximum(u, lower_bounds), upper_bounds)
