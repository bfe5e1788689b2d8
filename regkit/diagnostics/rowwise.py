"""Row-level values for the residual charts."""

from typing import cast

import numpy as np
from scipy.special import betaincinv, ndtri
lazy from statsmodels.nonparametric.smoothers_lowess import lowess

from regkit.messages import RegkitError, _, build_unknown_name_error
from regkit.models.estimators.least_squares.fit import Fit
from regkit.models.estimators.least_squares.residuals import BlockResiduals
from regkit.models.estimators.narrowing import is_least_squares
from regkit.models.model import Model
from regkit.solvers import Array

TREND_BINS = 100


def require_least_squares(model: object) -> None:
    if not is_least_squares(model):
        raise RegkitError(_("This applies to a least-squares fit only: pass the result of ols()."))


def compute_weighted_residuals(model: Model) -> Array:
    """Return the residuals times √weight, with weights scaled to mean 1. These should have equal variance."""
    residuals, weights = model.observations["residual"].to_numpy(), model.sample.rows.weights
    return cast(
        "Array",
        residuals if weights is None else residuals * np.sqrt(weights / weights[model.sample.typical].mean()),
    )


def compute_standardized_residuals(model: Model) -> Array:
    """Return R's `rstandard` for least squares, and otherwise the residuals over their standard deviation."""
    if not is_least_squares(model):
        residuals = compute_weighted_residuals(model)
        return residuals / (residuals[model.sample.typical].std() or np.nan)
    observations, weights = model.observations, model.sample.rows.weights
    leverage_complement = 1 - observations["leverage"].to_numpy()
    variance = np.nan if model.is_exact else model.solution.rss / model.df_residual
    residual_std = np.sqrt(
        variance
        * np.where(leverage_complement > 0, leverage_complement, np.nan)
        / (1 if weights is None else weights)
    )
    return cast("Array", observations["residual"].to_numpy() / residual_std)


def compute_dfbetas(fit: Fit, term: str) -> Array:
    """Return each row's effect on the coefficient `term`, in standard errors (Belsley, Kuh and Welsch
    1980).
    """
    names = fit.coefficients.index
    if term not in names:
        raise build_unknown_name_error(
            _("The model has no coefficient named {name}.", name=term), str(term), names
        )
    direction = fit.coefficient_combinations[names.get_loc(term)]
    direction = direction / np.linalg.norm(direction)
    projections = fit.sample.rows.reduce(
        lambda block: [BlockResiduals.from_solution(fit.solution, block).coordinates @ direction],
        list.__add__,
    )
    observations = fit.observations
    with np.errstate(divide="ignore", invalid="ignore"):
        return cast(
            "Array",
            np.concatenate(projections)
            * (observations["studentized"] / np.sqrt(1 - observations["leverage"])).to_numpy(),
        )


def compute_normal_quantiles(ranks: Array, n: int) -> Array:
    """Return the theoretical quantiles of R's `qqnorm` for the 1-based `ranks` among `n` values."""
    shift = 3 / 8 if n <= 10 else 1 / 2
    return cast("Array", ndtri((ranks - shift) / (n + 1 - 2 * shift)))


def compute_normal_band(n: int, level: float = 0.95) -> tuple[Array, Array, Array]:
    """Return normal quantiles and their pointwise lower and upper limits at `level`, for `n` values.

    The limits are exact: Φ of a normal order statistic has a beta distribution.
    """
    lower_ranks = np.geomspace(1, (n + 1) / 2, 30)
    ranks = np.unique(np.round(np.append(lower_ranks, n + 1 - lower_ranks))).astype(float)
    low, high = (ndtri(betaincinv(ranks, n + 1 - ranks, (1 + side * level) / 2)) for side in (-1, 1))
    return compute_normal_quantiles(ranks, n), low, high


def compute_trend(x: Array, y: Array, span: float = 0.6) -> tuple[Array, Array]:
    """Return the local mean of `y` against `x`: LOWESS on the means of equal-count bins, which use every
    row.
    """
    finite_mask = np.isfinite(y)
    x, y = (x, y) if finite_mask.all() else (x[finite_mask], y[finite_mask])
    if len(x) < 12:
        return x[:0], y[:0]
    x_subsample = np.sort(x[:: len(x) // 20_000 + 1])
    # Fitted values that differ by rounding alone belong in one bin.
    edges = x_subsample[np.linspace(0, len(x_subsample) - 1, TREND_BINS + 1).astype(int)] - 1e-9 * np.ptp(
        x_subsample
    )
    bins = np.searchsorted(edges[1:-1], x)
    counts = np.bincount(bins)
    x_means, y_means = (np.bincount(bins, values)[counts > 0] / counts[counts > 0] for values in (x, y))
    if len(x_means) < 12:
        return x_means, y_means
    return x_means, lowess(y_means, (x_means - x_means[0]) / np.ptp(x_means), span, it=0, return_sorted=False)
