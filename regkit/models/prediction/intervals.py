"""Half-widths of confidence and prediction intervals.

A row of weight w has 1 / w times the error variance. An `error_scale` multiplies its standard deviation.
"""

from dataclasses import dataclass, replace
from numbers import Real
from typing import Literal

import numpy as np
from scipy.special import stdtrit

from regkit.messages import RegkitError, _
from regkit.models.estimand import Estimand
from regkit.models.prediction.error_scale import ErrorScale, fit_error_scale
from regkit.solvers import Array

QUANTILE_COUNT = 200


def validate_level(level: float) -> float:
    if not isinstance(level, Real) or not 0 < level < 1:
        raise RegkitError(_("The confidence level must lie between 0 and 1, as {usual} does.", usual=0.95))
    return float(level)


@dataclass(frozen=True, eq=False)
class StudentIntervals:
    """Student's t intervals of a least-squares fit.

    With z = [1, x − centre], the standard error of the fitted value is the norm of z @ factor. It is
    undefined if z @ undefined_directions is non-zero, or if it is zero because `factor` has zero
    columns.
    """

    factor: Array
    undefined_directions: Array
    sigma: float
    df: int
    error_scale: ErrorScale | None = None
    kind: Literal["student"] = "student"

    def with_error_scale(self, fitted: Array, residuals: Array) -> StudentIntervals:
        """Return these intervals, scaled if the size of the weighted `residuals` varies with `fitted`."""
        if (error_scale := fit_error_scale(fitted, residuals)) is None:
            return self
        ratio = np.linalg.norm(error_scale.standardize_errors(fitted, residuals)) / np.linalg.norm(residuals)
        return replace(self, sigma=float(self.sigma * ratio), error_scale=error_scale)

    def compute_half_widths(self, centred: Array, weights: Array, level: float) -> tuple[Array, Array]:
        """Return the half-widths at `level` for the mean response and for one new observation."""
        factor_products = centred @ self.factor[1:]
        factor_products += self.factor[0]
        variance = np.einsum("ij,ij->i", factor_products, factor_products)
        if self.undefined_directions.size:
            projections = np.abs(centred @ self.undefined_directions[1:] + self.undefined_directions[0])
            rounding_tolerances = 1e-7 * (
                np.abs(centred) @ np.abs(self.undefined_directions[1:]) + np.abs(self.undefined_directions[0])
            )
            variance[(projections > rounding_tolerances).any(axis=1)] = np.nan
        if not self.factor.any(axis=0).all():
            # This occurs at a cluster's mean, for example, where the cluster's residuals sum to zero.
            variance[variance < 1e-18 * self.sigma**2 / weights] = np.nan
        t = stdtrit(self.df, (1 + level) / 2)
        return t * np.sqrt(variance), t * np.sqrt(variance + self.sigma**2 / weights)


@dataclass(frozen=True, eq=False)
class HeldOutIntervals:
    """Conformal intervals: a new row's absolute error is below `sizes[i]` with probability `chances[i]`."""

    chances: Array
    sizes: Array
    rmse: float
    count: int
    error_scale: ErrorScale | None = None
    kind: Literal["held_out"] = "held_out"

    @classmethod
    def from_scaled_residuals(cls, predictions: Array, residuals: Array) -> HeldOutIntervals | None:
        """Tabulate `residuals` over their size at the held-out `predictions`; None if it is constant."""
        if (error_scale := fit_error_scale(predictions, residuals)) is None:
            return None
        intervals = cls.from_residuals(error_scale.standardize_errors(predictions, residuals))
        return replace(intervals, error_scale=error_scale)

    @classmethod
    def from_residuals(cls, residuals: Array) -> HeldOutIntervals:
        """Tabulate the quantiles of the absolute `residuals`.

        As in conformal prediction, a new error is below the k-th smallest of n with probability k / (n + 1).
        """
        n, sorted_errors = len(residuals), np.sort(np.abs(residuals))
        # Ranks are denser in the upper tail, which contains the common confidence levels.
        rank_grid = np.append(
            np.linspace(1, n, QUANTILE_COUNT // 2), n + 1 - np.geomspace(1, n, QUANTILE_COUNT)
        )
        ranks = np.unique(rank_grid.round().astype(int))
        rmse = float(np.sqrt(np.mean(sorted_errors**2)))
        return cls(np.append(0, ranks / (n + 1)), np.append(0, sorted_errors[ranks - 1]), rmse, n)

    def compute_half_widths(self, centred: Array, weights: Array, level: float) -> tuple[Array, Array]:
        """Return NaN for the mean response, and the half-widths at `level` for one new observation.

        A shrinkage estimate is biased, so the mean response has no valid confidence interval.
        """
        half_width = np.interp(level, self.chances, self.sizes)
        if level > self.chances[-1]:
            # `level` is beyond the largest empirical quantile, so extrapolate with Student's t tail.
            target_quantile, max_observed_quantile = stdtrit(
                self.count, (1 + np.array([level, self.chances[-1]])) / 2
            )
            half_width = max(
                half_width * target_quantile / max_observed_quantile, self.rmse * target_quantile
            )
        return np.full(len(weights), np.nan), half_width / np.sqrt(weights)


@dataclass(frozen=True, eq=False)
class EmpiricalIntervals:
    """Equal-tailed intervals from the signed errors, which need be neither symmetric nor centred on zero.

    `confidence` gives the interval of the `estimand` itself. `below` and `above` tabulate the distances of
    each half of the errors from their `median`.
    """

    estimand: Estimand
    confidence: StudentIntervals
    median: float
    below: HeldOutIntervals
    above: HeldOutIntervals
    error_scale: ErrorScale | None = None
    kind: Literal["empirical"] = "empirical"

    @classmethod
    def from_residuals(
        cls, estimand: Estimand, confidence: StudentIntervals, predictions: Array, residuals: Array
    ) -> EmpiricalIntervals:
        """Tabulate the weighted `residuals`, over their size at `predictions` if it varies."""
        distances = np.abs(residuals - np.median(residuals))
        # A few gross errors would otherwise determine the scale.
        error_scale = fit_error_scale(predictions, distances.clip(max=2 * np.quantile(distances, 0.95)))
        errors = np.sort(error_scale.standardize_errors(predictions, residuals) if error_scale else residuals)
        median, half_count = float(np.median(errors)), (len(errors) + 1) // 2
        below, above = (
            HeldOutIntervals.from_residuals(half - median)
            for half in (errors[:half_count], errors[-half_count:])
        )
        return cls(estimand, confidence, median, below, above, error_scale)

    def compute_half_widths(self, centred: Array, weights: Array, level: float) -> tuple[Array, Array]:
        """Return the half-widths at `level` for the estimand and for one new observation."""
        below, above = (
            half.compute_half_widths(centred, weights, level)[1] for half in (self.below, self.above)
        )
        return self.confidence.compute_half_widths(centred, weights, level)[0], (below + above) / 2

    def compute_offsets(self, centred: Array, weights: Array, level: float) -> Array:
        """Return the midpoint of each prediction interval, less the prediction."""
        below, above = (
            half.compute_half_widths(centred, weights, level)[1] for half in (self.below, self.above)
        )
        return self.median / np.sqrt(weights) + (above - below) / 2


Intervals = StudentIntervals | HeldOutIntervals | EmpiricalIntervals
