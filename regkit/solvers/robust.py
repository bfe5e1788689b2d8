"""The MM estimator (Yohai, 1987), with Tukey's bisquare and the constants of robustbase's `lmrob`.

An S-estimate minimises a robust scale of the residuals, and withstands up to half of the rows being wrong.
It is searched from random subsets of p rows (Salibián-Barrera and Yohai, 2006). An M-estimate at that scale
then recovers 95% of the efficiency of least squares. Both iterate reweighted least squares until the fitted
values change by less than `TOLERANCE` times the scale.
"""

from dataclasses import dataclass
from typing import cast

import numpy as np

from regkit.progress import report_progress
from regkit.solvers.moments import Array

S_TUNING, M_TUNING = 1.54764, 4.685061
CANDIDATE_COUNT, FINALIST_COUNT = 500, 3
ROUGH_CANDIDATE_COUNT, ROUGH_TOLERANCE = 100, 1e-2
# Candidates are ranked on at most this many rows, or on 20 for each coefficient.
SEARCH_ROW_COUNT = 400
TOLERANCE, MAX_ITERATIONS = 1e-7, 500
BATCH_CELLS = 250_000


@dataclass(frozen=True, eq=False)
class RobustSolution:
    coefficients: Array
    s_coefficients: Array
    # Zero if more than half of the rows lie exactly on the fit.
    scale: float
    # Each row's weight in the M-estimate, from 0 for a rejected row to 1.
    row_weights: Array
    converged: bool


def compute_complement(residuals: Array, scale: Array | float, tuning: float) -> Array:
    """Return max(1 − (r / (`tuning` × `scale`))², 0): its square is the weight, and 1 − its cube is ρ."""
    values = residuals / (tuning * scale)
    np.square(values, out=values)
    np.subtract(1, values, out=values)
    return np.maximum(values, 0, out=values)


def _update_scales(residuals: Array, scales: Array, p: int) -> Array:
    """Return `scales` after one step towards Σ ρ = (n − `p`) / 2, for each row of `residuals`."""
    n = residuals.shape[1]
    complement = compute_complement(residuals, scales, S_TUNING)
    rho_sums = n - np.vecdot(complement * complement, complement)[:, None]
    return cast("Array", scales * np.sqrt(np.maximum(rho_sums, 0) * (2 / (n - p))))


def _solve_damped(gram: Array, targets: Array) -> Array:
    """Solve a stack of systems, overwriting `gram`. A direction in which one is singular gets no step."""
    diagonals = np.einsum("kjj->kj", gram)
    diagonals += 1e-10 / gram.shape[1] * (1 + diagonals.sum(axis=1, keepdims=True))
    return np.linalg.solve(gram, targets[..., None])[..., 0]


def _compute_steps(x: Array, residuals: Array, weights: Array) -> Array:
    """Return the weighted least-squares coefficients of each row of `residuals` (k × n) on `x`."""
    (n, p), k = x.shape, len(weights)
    if k > p and n * p * p <= 4 * BATCH_CELLS:
        # Many candidates share the products of each row's values.
        gram = (weights @ (x[:, :, None] * x[:, None]).reshape(n, -1)).reshape(k, p, p)
        return _solve_damped(gram, (weights * residuals) @ x)
    gram, block_size = np.zeros((k, p, p)), max(BATCH_CELLS // (k * p), 4 * p)
    for start in range(0, n, block_size):
        rows = slice(start, start + block_size)
        gram += (weights[:, None, rows] * x[rows].T) @ x[rows]
    return _solve_damped(gram, (weights * residuals) @ x)


def _refine_s_estimates(
    x: Array, y: Array, coefficients: Array, min_scale: float, max_iterations: int, tolerance: float
) -> tuple[Array, Array]:
    """Return the candidate `coefficients` (k × p) after reweighting, and their scales."""
    residuals = y - coefficients @ x.T
    sizes, middle = np.abs(residuals), len(y) // 2
    sizes.partition(middle, axis=1)
    scales = np.maximum(sizes[:, middle : middle + 1] / 0.6745, min_scale)
    for _iteration in range(max_iterations):
        scales = np.maximum(_update_scales(residuals, scales, x.shape[1]), min_scale)
        steps = _compute_steps(x, residuals, compute_complement(residuals, scales, S_TUNING) ** 2)
        coefficients = coefficients + steps
        residuals = y - coefficients @ x.T
        if (np.sqrt(np.vecdot(steps, steps)) <= tolerance * scales[:, 0]).all():
            break
    for _iteration in range(2 + max_iterations):
        previous_scales, scales = scales, np.maximum(_update_scales(residuals, scales, x.shape[1]), min_scale)
        if (np.abs(scales - previous_scales) <= tolerance * scales).all():
            break
    return coefficients, scales[:, 0]


def _search_s_estimate(
    x: Array, y: Array, start: Array, min_scale: float, seed: int, is_rough: bool
) -> Array:
    """Return the best of the random candidates, refined on at most ten times the search rows."""
    (n, p), rng = x.shape, np.random.default_rng(seed)
    candidate_count, tolerance = (ROUGH_CANDIDATE_COUNT, 3e-2) if is_rough else (CANDIDATE_COUNT, 3e-3)
    search_count = max(SEARCH_ROW_COUNT, 20 * p)
    rows = rng.choice(n, min(n, 10 * search_count), replace=False)
    x, y = x[rows], y[rows]
    search_x, search_y = x[:search_count], y[:search_count]
    start_residuals = search_y - search_x @ start
    batch_size = max(BATCH_CELLS // (5 * len(search_y)), 1)
    candidates, scales = [], []
    for first in range(0, candidate_count, batch_size):
        subsets = rng.integers(len(search_y), size=(min(batch_size, candidate_count - first), p))
        transposed = search_x[subsets].transpose(0, 2, 1)
        # A subset that misses a level of a factor is singular; that level keeps its value from `start`.
        steps = _solve_damped(
            transposed @ search_x[subsets], np.einsum("kji,ki->kj", transposed, start_residuals[subsets])
        )
        steps[0] *= first > 0
        batch, batch_scales = _refine_s_estimates(search_x, search_y, start + steps, min_scale, 1, 0)
        candidates.append(batch)
        scales.append(batch_scales)
        report_progress(first, candidate_count)
    finalists = np.vstack(candidates)[np.argsort(np.concatenate(scales))[:FINALIST_COUNT]]
    finalists, final_scales = _refine_s_estimates(
        x, y, np.vstack([finalists, start]), min_scale, 100, tolerance
    )
    return cast("Array", finalists[final_scales.argmin()])


def approximate_median_fit(x: Array, y: Array) -> Array:
    """Return coefficients near those of the median regression, by reweighting from zero.

    The early steps use a sample of the rows. The last two use all, to reach the rare levels of a factor.
    """
    coefficients, sampled_rows = (
        np.zeros(x.shape[1]),
        slice(None, None, len(y) // (10 * SEARCH_ROW_COUNT) | 1),
    )
    for rows in [sampled_rows] * 6 + [slice(None)] * 2:
        residuals = y[rows] - x[rows] @ coefficients
        sizes = np.abs(residuals)
        if not (typical_size := np.median(sizes[:: len(sizes) // SEARCH_ROW_COUNT | 1])):
            break
        weights = typical_size / np.maximum(sizes, 0.1 * typical_size)
        coefficients = coefficients + _compute_steps(x[rows], residuals[None], weights[None])[0]
    return coefficients


def solve_robust(x: Array, y: Array, start: Array, seed: int = 0, is_rough: bool = False) -> RobustSolution:
    """Return the MM-estimate of `y` on `x`.

    `x` is n × p with n > p, and includes the intercept's column. Its columns must be orthogonal, with mean
    square 1. `start` is a preliminary fit that withstands wrong responses, such as the median regression.
    `is_rough` asks for a shorter search, and a fit within a few hundredths of the scale.
    """
    min_scale = 1e-12 * (float(np.median(np.abs(y))) or float(np.abs(y).max()) or 1.0)
    tolerance = ROUGH_TOLERANCE if is_rough else TOLERANCE
    best = _search_s_estimate(x, y, start, min_scale, seed, is_rough)
    # The scale is stationary at the S-estimate, so its error is the square of this tolerance.
    (s_coefficients,), (scale,) = _refine_s_estimates(
        x, y, best[None], min_scale, MAX_ITERATIONS, max(tolerance, 1e-5)
    )
    coefficients, converged = s_coefficients, False
    for _iteration in range(MAX_ITERATIONS):
        residuals = (y - x @ coefficients)[None]
        weights = compute_complement(residuals, scale, M_TUNING) ** 2
        step = _compute_steps(x, residuals, weights)[0]
        coefficients = coefficients + step
        if converged := bool(np.linalg.norm(step) <= max(tolerance * scale, min_scale)):
            break
    return RobustSolution(
        coefficients, s_coefficients, float(scale) if scale > 2 * min_scale else 0.0, weights[0], converged
    )
