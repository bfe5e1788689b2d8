"""Bounded nonlinear least squares from several starts at once.

SciPy's `least_squares` takes one start at a time, and on a few hundred rows nearly all of its time is the
overhead of each call. Here one call of the model serves every start.
"""

from collections.abc import Callable

import numpy as np

from regkit.progress import report_progress
from regkit.solvers import Array

# Maps points (starts, parameters) to residuals (starts, rows) and Jacobians (starts, rows, parameters).
type BatchModel = Callable[[Array], tuple[Array, Array]]

# The first damping, as a share of the sum of squares, with each parameter measured in widths of its range.
INITIAL_DAMPING = 0.1
MIN_STEP = 1e-10


@np.errstate(all="ignore")
def minimize_squares(
    model: BatchModel, starts: Array, bounds: Array, tolerance: float, max_steps: int
) -> tuple[Array, Array]:
    """Return a local minimum within `bounds`, of shape (2, parameters), for each start, and its objective.

    The objective is the sum of squared residuals. Steps are Levenberg-Marquardt's, with Nielsen's (1999)
    damping; a parameter stays on a bound while the gradient points outwards. A start has converged once a
    well-predicted step gains less than `tolerance` times its objective.
    """
    (low, high), widths, identity = bounds, np.ptp(bounds, axis=0), np.eye(starts.shape[1])

    def expand_objective(points: Array) -> tuple[Array, Array, Array]:
        residuals, jacobians = model(points)
        jacobians = jacobians * widths
        return np.vecdot(residuals, residuals), np.vecmat(residuals, jacobians), jacobians.mT @ jacobians

    points = starts.copy()
    objectives, gradients, hessians = expand_objective(points)
    is_running = np.isfinite(objectives) & np.isfinite(hessians).all(axis=(1, 2))
    dampings = INITIAL_DAMPING * objectives
    for step_index in range(max_steps):
        if not is_running.any():
            break
        report_progress(step_index, max_steps)
        is_free = is_running[:, None] & np.where(gradients > 0, points > low, points < high)
        # The lower limit keeps the system regular when the residuals vanish.
        dampings = np.fmax(dampings, 1e-14 * np.trace(hessians, axis1=1, axis2=2) + 1e-100)
        systems = hessians + dampings[:, None, None] * identity
        systems = np.where(is_free[:, :, None] & is_free[:, None], systems, identity)
        steps = np.linalg.solve(systems, np.where(is_free, -gradients, 0)[:, :, None])[:, :, 0]
        trials = np.clip(points + steps * widths, low, high)
        steps = (trials - points) / widths
        predicted_gains = -np.vecdot(2 * gradients + np.matvec(hessians, steps), steps)
        new_objectives, new_gradients, new_hessians = expand_objective(trials)
        gains = objectives - new_objectives
        is_better = is_running & (gains > 0) & np.isfinite(new_hessians).all(axis=(1, 2))
        ratios = np.clip(gains / predicted_gains, 0, 1)
        dampings *= np.where(is_better, np.maximum(0.2, 1 - (2 * ratios - 1) ** 3), 5)
        has_converged = is_better & (gains < tolerance * objectives) & (ratios > 0.25)
        is_running &= ~has_converged & (np.abs(steps).max(axis=1) > MIN_STEP)
        points[is_better], objectives[is_better] = trials[is_better], new_objectives[is_better]
        gradients[is_better], hessians[is_better] = new_gradients[is_better], new_hessians[is_better]
    return points, np.nan_to_num(objectives, nan=np.inf)
