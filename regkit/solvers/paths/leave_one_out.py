"""Exact leave-one-out cross-validation of ridge regression.

The hat-matrix shortcut would let the held-out row influence the predictors' scales and s_y. Here the
cross-products are downdated by each row, then standardised and solved again.
"""

import numpy as np

from regkit.solvers.compiled import as_readonly_contiguous, centre_value, compile_strict
from regkit.solvers.moments import Array, Moments
from regkit.solvers.paths.krylov import solve_ridge_lanczos
from regkit.solvers.paths.products import compute_dot, subtract_rows, subtract_scaled
from regkit.solvers.threads import map_parallel

# Downdating is inaccurate if it leaves less than this fraction of a column's variance.
MIN_REMAINING_VARIANCE_RATIO = 1e-4


def compute_ridge_loo_residuals(
    moments: Moments,
    x: Array,
    y: Array,
    weights: Array,
    penalties: Array,
    unpenalized_columns: tuple[int, ...],
    standardize: bool,
) -> Array:
    """Return the leave-one-out residuals, of shape (rows of `x`, positive `penalties`).

    `moments` summarises all rows. A row is NaN if downdating is inaccurate, so that it needs a full refit.
    """
    p = x.shape[1]
    residuals, batch_size = np.empty((len(y), len(penalties))), int(np.clip(2e7 // p**3, 8, 2_000))

    def process_batch(start: int) -> None:
        rows = slice(start, start + batch_size)
        z = np.ascontiguousarray(np.column_stack([x[rows], y[rows]]))
        moment_fields = (moments.origin, moments.offset, moments.cross_products, moments.total_weight)
        _refit_without_each_row(
            residuals[rows],
            z,
            as_readonly_contiguous(weights[rows]),
            *moment_fields,
            penalties,
            np.array(unpenalized_columns, np.intp),
            standardize,
        )

    list(map_parallel(process_batch, range(0, len(y), batch_size)))
    return residuals


@compile_strict
def _refit_without_each_row(
    residuals: Array,
    rows: Array,
    weights: Array,
    origin: Array,
    offset: Array,
    cross_products: Array,
    total_weight: float,
    penalties: Array,
    unpenalized_columns: np.ndarray,
    standardize: bool,
) -> None:
    """Write into `residuals` the leave-one-out residuals of `rows`, whose columns are [x y]."""
    p = len(cross_products) - 1
    covariance, gram, c = np.empty((p + 1, p + 1)), np.empty((p, p)), np.empty(p)
    z, inverse_scales, projections, shifts, indices = (
        np.empty(p + 1),
        np.empty(p),
        np.empty(p),
        penalties.copy(),
        np.arange(p),
    )
    for i in range(len(rows)):
        remaining_weight, is_accurate = total_weight - weights[i], weights[i] < total_weight / 2
        # Centre the row on the mean of the other rows, and compute their covariance matrix.
        for j in range(p + 1):
            z[j] = centre_value(rows[i, j], origin[j], offset[j]) * total_weight / remaining_weight
        for j in range(p + 1):
            downdate_factor = z[j] * weights[i] / total_weight
            for k in range(p + 1):
                covariance[j, k] = cross_products[j, k] * (1 / remaining_weight) - downdate_factor * z[k]
            is_accurate &= (
                covariance[j, j] * remaining_weight >= MIN_REMAINING_VARIANCE_RATIO * cross_products[j, j]
            )
        for j in range(p):
            inverse_scales[j] = 1 / np.sqrt(covariance[j, j]) if standardize and covariance[j, j] > 0 else 1.0
        for s in range(len(shifts)):
            shifts[s] = penalties[s] / np.sqrt(covariance[p, p])
        # Gaussian elimination regresses the unpenalised columns out.
        for j in unpenalized_columns:
            is_accurate &= (
                covariance[j, j] * remaining_weight > MIN_REMAINING_VARIANCE_RATIO * cross_products[j, j]
            )
            pivot = covariance[j].copy()
            subtract_scaled(z, z[j] / pivot[j], pivot)
            for k in range(p + 1):
                subtract_scaled(covariance[k], pivot[k] / pivot[j], pivot)
            inverse_scales[j] = 0.0
        for j in range(p):
            c[j], z[j] = covariance[j, p] * inverse_scales[j], z[j] * inverse_scales[j]
            for k in range(p):
                gram[j, k] = covariance[j, k] * inverse_scales[j] * inverse_scales[k]
        residuals[i].fill(z[p] if is_accurate else np.nan)
        if is_accurate:
            coordinates, basis = solve_ridge_lanczos(gram, c, shifts)
            for k in range(len(basis)):
                projections[k] = compute_dot(basis[k], z)
            subtract_rows(residuals[i], projections, coordinates, indices[: len(basis)], 0)
