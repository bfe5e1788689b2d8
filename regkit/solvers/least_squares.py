"""Weighted least squares from mergeable block summaries.

The columns are centred and scaled, then factorised: by Cholesky from the cross-products if they are well
conditioned, and otherwise by QR in a second pass. Dependent columns are dropped in order, as in R's lm.
"""

import operator
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import lapack, qr_delete, solve_triangular

from regkit.solvers.exact import multiply_exactly, subtract_exactly, sum_exactly
from regkit.solvers.indicators import IndicatorMatrix
from regkit.solvers.moments import Array, Moments

EPSILON = float(np.finfo(float).eps)
# A column is dependent if its residual on the preceding columns is below this fraction of its norm.
ALIAS_TOLERANCE = 1e-7
# Below this fraction, the residual may be rounding error from large values, as in end − start = duration.
SMALL_PIVOT_THRESHOLD = 1e-3
# Cholesky loses about log10 of the largest variance inflation factor in digits.
MAX_CHOLESKY_VIF = 1e4
# Up to this cell count, a refinement pass in twice the working precision takes a few milliseconds.
MAX_REFINEMENT_CELLS = 30_000
# By default, estimates are not refined if the bound on their relative error is below this.
REFINEMENT_TOLERANCE = 1e-12


class RegressionRows(Protocol):
    @property
    def x(self) -> Array: ...
    @property
    def y(self) -> Array: ...
    @property
    def weights(self) -> Array | None: ...


# reduce(summarise, merge) summarises each block of rows and merges the summaries.
BlockReducer = Callable[[Callable[[Any], Any], Callable[[Any, Any], Any]], Any]


@dataclass(frozen=True, eq=False)
class LeastSquaresSolution:
    """A least-squares solution, whose fitted value at x is `value_at_center + (x − centre) @ slopes`."""

    intercept: bool
    total_weight: float
    # The weighted mean of x, or zeros without an intercept.
    centre: Array
    value_at_center: float
    # Zero for a dependent column.
    slopes: Array
    independent_mask: NDArray[np.bool_]
    # Upper triangular R, where R'R holds the cross-products of the independent columns about `centre`.
    r_factor: Array
    # Column j of (x − centre) equals (x − centre) @ dependencies[j].
    dependencies: dict[int, Array]
    rss: float
    # The rounding errors of `centre`, then of `value_at_center`. They matter for values like 10¹⁵ ± 100.
    remainder: Array

    @property
    def rank(self) -> int:
        return len(self.r_factor) + self.intercept

    @cached_property
    def whitener(self) -> Array:
        """The matrix W such that (x − centre) @ W has orthonormal columns.

        With an intercept, the first column is reserved for it and is zero.
        """
        whitener = np.zeros((len(self.independent_mask), self.rank))
        whitener[self.independent_mask, self.intercept :] = _invert_triangular(self.r_factor)
        return whitener

    def compute_deviations(self, x: Array) -> tuple[Array, Array]:
        """Return the fitted values minus `value_at_center`, and the orthonormal coordinates of the
        rows `x`.
        """
        if isinstance(x, IndicatorMatrix):
            multiply = partial(x.multiply_centred, self.centre, self.remainder[:-1])
            deviations, coordinates = multiply(self.slopes), multiply(self.whitener)
        else:
            centred = x - self.centre
            centred -= self.remainder[:-1]
            deviations, coordinates = centred @ self.slopes, (self.whitener.T @ centred.T).T
        if self.intercept:
            coordinates[:, 0] = self.total_weight**-0.5
        return deviations + self.remainder[-1], coordinates

    def evaluate_rows(self, x: Array) -> tuple[Array, Array]:
        """Return the fitted values and the orthonormal coordinates of the rows `x`."""
        deviations, coordinates = self.compute_deviations(x)
        return self.value_at_center + deviations, coordinates


def compute_moments(rows: RegressionRows) -> Moments:
    if isinstance(rows.x, IndicatorMatrix):
        return rows.x.compute_moments(rows.y, rows.weights)
    return Moments.from_arrays(rows.x, rows.y, rows.weights)


def solve_least_squares(
    moments: Moments,
    intercept: bool,
    reduce: BlockReducer,
    refine: bool = True,
    noise: Array | float = 0.0,
    tolerance: float = REFINEMENT_TOLERANCE,
) -> LeastSquaresSolution:
    """Minimise Σ w (y − fitted)² by direct factorisation.

    `moments` must summarise the rows that `reduce` iterates over. If `refine`, a problem of at most
    `MAX_REFINEMENT_CELLS` cells gets one step of iterative refinement, unless the relative error of each
    estimate is below `tolerance`. `noise` is the weighted norm of any error in each column of [x y] beyond
    rounding.
    """
    mean = moments.mean
    centre = mean if intercept else np.zeros_like(mean)
    cross_products = (
        moments.cross_products
        if intercept
        else moments.cross_products + moments.total_weight * np.outer(mean, mean)
    )
    # A dependency that holds to within each column's rounding error is treated as exact.
    rounding_errors = 4 * EPSILON * moments.total_weight**0.5 * np.abs(mean) + noise
    scale = np.sqrt(cross_products.diagonal())
    factor, max_vif = _try_cholesky(cross_products, scale)
    if factor is None:
        factor = reduce(partial(_compute_block_factor, centre, intercept), _merge_factors)[
            intercept:, intercept:
        ]
    factor, independent_mask, dependencies = _drop_dependent_columns(factor, rounding_errors)
    r_factor, slopes = factor[:-1, :-1], np.zeros(len(independent_mask))
    if len(r_factor):
        slopes[independent_mask] = lapack.dtrtrs(r_factor, factor[:-1, -1])[0]
    remainder = ((moments.origin - mean) + moments.offset) * intercept
    rss = factor[-1, -1] ** 2
    solution = LeastSquaresSolution(
        intercept,
        moments.total_weight,
        centre[:-1],
        centre[-1],
        slopes,
        independent_mask,
        r_factor,
        dependencies,
        rss,
        remainder,
    )
    if not refine or moments.n * len(mean) > MAX_REFINEMENT_CELLS:
        return solution
    is_accurate = max_vif < MAX_CHOLESKY_VIF and _is_accurate(solution, scale, max_vif, tolerance)
    return solution if is_accurate else _refine_solution(solution, reduce)


def _is_accurate(solution: LeastSquaresSolution, scale: Array, max_vif: float, tolerance: float) -> bool:
    """Return whether every estimate of a solution by Cholesky has a relative error below `tolerance`.

    The error of a standardised slope is about `EPSILON` × `max_vif`. `scale` has the norms of [x y].
    """
    errors = EPSILON * max_vif * scale[-1] / scale[:-1]
    intercept = solution.value_at_center - solution.centre @ solution.slopes
    intercept_error = errors @ np.abs(solution.centre) + EPSILON * abs(solution.value_at_center)
    return bool(
        intercept_error <= tolerance * abs(intercept)
        and (errors < tolerance * np.abs(solution.slopes)).all()
        and EPSILON * max_vif < tolerance
    )


def _invert_triangular(r_factor: Array) -> Array:
    return lapack.dtrtri(r_factor)[0] if len(r_factor) else r_factor


def _try_cholesky(cross_products: Array, scale: Array) -> tuple[Array | None, float]:
    """Return the Cholesky factor of the cross-products of [x y], and the largest variance inflation factor.

    The factor is None if it would be inaccurate, which includes a nearly exact fit. `scale` has the norms of
    the columns.
    """
    if not scale.all():
        return None, np.inf
    factor, failed = lapack.dpotrf(cross_products / (scale[:, None] * scale))
    if failed:
        return None, np.inf
    inverse = np.minimum(np.abs(_invert_triangular(factor)), 1e9)
    max_vif = float(np.vecdot(inverse, inverse).max())
    return factor * scale if max_vif < MAX_CHOLESKY_VIF else None, max_vif


def _compute_block_factor(centre: Array, intercept: bool, rows: RegressionRows) -> Array:
    """Return the R factor of the centred, weighted [x y] of `rows`, after a column of ones if `intercept`."""
    if isinstance(rows.x, IndicatorMatrix):
        return _compute_r_factor(rows.x.compress(rows.y, rows.weights, centre)[:, not intercept :])
    z = np.ones((len(rows.y), intercept + len(centre)), order="F")
    np.subtract(rows.x, centre[:-1], out=z[:, intercept:-1])
    np.subtract(rows.y, centre[-1], out=z[:, -1])
    if rows.weights is not None:
        z *= np.sqrt(rows.weights)[:, None]
    return _compute_r_factor(z)


def _merge_factors(first: Array, second: Array) -> Array:
    return _compute_r_factor(np.vstack([first, second]))


def _compute_r_factor(z: Array) -> Array:
    """Return the R factor of the QR decomposition of `z`, padded with zero rows to be square."""
    factor = np.linalg.qr(z, mode="r")
    return np.vstack([factor, np.zeros((z.shape[1] - len(factor), z.shape[1]))])


def _drop_dependent_columns(
    factor: Array, rounding_errors: Array
) -> tuple[Array, NDArray[np.bool_], dict[int, Array]]:
    """Delete from `factor` each column that depends linearly on the preceding ones.

    Return the reduced factor, the mask of the independent columns, and the coefficients of each dependency.
    """
    column_norms = np.sqrt(np.vecdot(factor.T, factor.T))
    is_clear = np.abs(factor.diagonal()) > SMALL_PIVOT_THRESHOLD * column_norms + rounding_errors
    independent_mask = np.ones(len(factor) - 1, dtype=bool)
    dependencies: dict[int, Array] = {}
    # Deleting a column changes only the pivots after it.
    for column in range(
        len(independent_mask) if is_clear.all() else is_clear.argmin(), len(independent_mask)
    ):
        pivot_index = column - len(dependencies)
        pivot = abs(factor[pivot_index, pivot_index])
        if pivot > SMALL_PIVOT_THRESHOLD * column_norms[column] + rounding_errors[column]:
            continue
        coefficients = np.zeros(len(independent_mask))
        if column_norms[column] > rounding_errors[column]:
            preceding_columns = np.flatnonzero(independent_mask)[:pivot_index]
            coefficients[preceding_columns] = solve_triangular(
                factor[:pivot_index, :pivot_index], factor[:pivot_index, pivot_index]
            )
        if pivot <= max(
            ALIAS_TOLERANCE * column_norms[column],
            rounding_errors[column] + np.abs(coefficients) @ rounding_errors[:-1],
        ):
            independent_mask[column], dependencies[column] = False, coefficients
            factor = qr_delete(np.eye(len(factor)), factor, pivot_index, which="col", check_finite=False)[1][
                :-1
            ]
    return factor, independent_mask, dependencies


def _refine_solution(solution: LeastSquaresSolution, reduce: BlockReducer) -> LeastSquaresSolution:
    """Apply one Newton step, with residuals computed in twice the working precision (Björck 1967)."""
    sums = reduce(partial(_compute_residual_sums, solution), operator.add)
    residual_sum, gradient, rss = sums[0], sums[1:-1], sums[-1]
    newton_step = solution.whitener.T @ (gradient - solution.remainder[:-1] * residual_sum)
    intercept_correction = residual_sum / solution.total_weight if solution.intercept else 0.0
    value_at_center, rounding_error = subtract_exactly(
        np.array(solution.value_at_center), np.array(-solution.remainder[-1] - intercept_correction)
    )
    return replace(
        solution,
        value_at_center=float(value_at_center),
        slopes=solution.slopes + solution.whitener @ newton_step,
        rss=max(rss - newton_step @ newton_step - intercept_correction * residual_sum, 0.0),
        remainder=np.append(solution.remainder[:-1], rounding_error),
    )


def _compute_residual_sums(solution: LeastSquaresSolution, rows: RegressionRows) -> Array:
    """Return Σ w e, Σ w e (x − centre) and Σ w e² as one array."""
    x, x_low = subtract_exactly(rows.x, solution.centre)
    y, y_low = subtract_exactly(rows.y, np.array(solution.value_at_center))
    sum_high, sum_low = sum_exactly(np.vstack([y, multiply_exactly(x.T, -solution.slopes[:, None])]))
    sum_low += y_low - solution.remainder[-1] - (x_low - solution.remainder[:-1]) @ solution.slopes
    residual, residual_low = subtract_exactly(sum_high, -sum_low)
    weights = np.ones(len(y)) if rows.weights is None else rows.weights
    x, weighted_residual = np.column_stack([np.ones(len(y)), x]), weights * residual
    sum_high, sum_low = sum_exactly(multiply_exactly(x, weighted_residual[:, None]))
    sum_low += (weights * residual_low) @ x + np.append(0.0, weighted_residual @ x_low)
    return np.append(sum_high + sum_low, weighted_residual @ residual)
