"""The size of a model's errors as a function of its prediction, which makes intervals hold locally."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from regkit.solvers import Array

KNOT_COUNTS = (2, 3, 5, 8)
MIN_ROWS_PER_KNOT = 12
# The rows are aggregated into this many quantile bins of the prediction.
BIN_COUNT = 256
# The gain in AIC that a varying scale needs. About 1 sample in 15 with a constant variance reaches it.
MIN_AIC_GAIN = 3.0
MAX_ITERATIONS = 50
MIN_RELATIVE_ERROR = 1e-3


@dataclass(frozen=True, eq=False)
class ErrorScale:
    """The relative size of the errors: `sizes[i]` where the prediction is `knots[i]`.

    Between knots, the logarithm is linear. Beyond them, the size continues along the chord of the last
    segment if that makes it grow, and is otherwise constant.
    """

    knots: Array
    sizes: Array

    def evaluate(self, predictions: Array) -> Array:
        """Return the relative error size at each of `predictions`."""
        knots, sizes = self.knots, self.sizes
        scale = np.exp(np.interp(predictions, knots, np.log(sizes)))
        for end, neighbour in ((0, 1), (-1, -2)):
            if (growth := sizes[end] - sizes[neighbour]) > 0:
                scale += growth * np.maximum((predictions - knots[end]) / (knots[end] - knots[neighbour]), 0)
        return scale

    def standardize_errors(self, predictions: Array, errors: Array, row_count: int = 0) -> Array:
        """Return the `errors` that this scale was fitted to, as new rows' errors would be at a size of 1.

        `row_count` is the number of rows fitted, if `errors` are only a part of them.
        """
        # Each fitted size adds about 0.6 / n to the variance of the log scale, which widens a 95% interval
        # by (1 + 1.96²) / 2 times as much, as the degrees of freedom of Student's t do.
        inflation = 1 + 1.4 * (len(self.knots) - 1) / (row_count or len(errors))
        return errors / self.evaluate(predictions) * inflation


class ErrorBins(NamedTuple):
    """For each bin: its row count, and its mean prediction, absolute error and squared error."""

    counts: Array
    predictions: Array
    absolute: Array
    squared: Array


class _ScaleFit(NamedTuple):
    scale: ErrorScale
    # Twice the negative quasi-likelihood, and the variance of |error| / scale.
    deviance: float
    dispersion: float


def fit_error_scale(predictions: Array, errors: Array) -> ErrorScale | None:
    """Fit the size of the finite `errors` to `predictions`; None if it does not clearly vary.

    This is a gamma regression of |error| with a log link, on linear splines whose knots are quantiles of
    the predictions. AIC chooses their number.
    """
    row_count, absolute_errors = len(errors), np.abs(errors)
    if row_count < KNOT_COUNTS[0] * MIN_ROWS_PER_KNOT or not 0 < (mean := absolute_errors.mean()) < np.inf:
        return None
    # The floor keeps the logarithm finite where rows are fitted exactly.
    relative_errors = np.maximum(absolute_errors / mean, MIN_RELATIVE_ERROR)
    return _select_scale(np.sort(predictions), predictions, None, relative_errors, relative_errors**2)


def fit_binned_error_scale(bins: ErrorBins) -> ErrorScale | None:
    """Like `fit_error_scale`, from narrow `bins` of many rows, sorted by prediction."""
    if not 0 < (mean := np.average(bins.absolute, weights=bins.counts)) < np.inf:
        return None
    ranks = np.linspace(1, bins.counts.sum(), 32 * BIN_COUNT + 1).round()
    return _select_scale(
        bins.predictions[np.searchsorted(np.cumsum(bins.counts), ranks)],
        bins.predictions,
        bins.counts,
        np.maximum(bins.absolute / mean, MIN_RELATIVE_ERROR),
        np.maximum(bins.squared / mean**2, MIN_RELATIVE_ERROR**2),
    )


def _select_scale(
    sorted_predictions: Array, predictions: Array, row_counts: Array | None, absolute: Array, squared: Array
) -> ErrorScale | None:
    """Return the scale of least AIC for relative errors that each stand for `row_counts` rows, or for one."""
    row_count = len(predictions) if row_counts is None else row_counts.sum()
    # Predictions that are equal but for rounding must share a bin and a knot.
    tolerance = max(1e-9 * np.ptp(predictions), 1e-13 * np.abs(sorted_predictions[[0, -1]]).max())

    def find_quantiles(count: int) -> Array:
        quantiles = sorted_predictions[
            np.linspace(0, len(sorted_predictions) - 1, count).round().astype(np.intp)
        ]
        return quantiles[np.diff(quantiles, prepend=-np.inf) > tolerance]

    if len(edges := find_quantiles(BIN_COUNT + 1)) < 2:
        return None
    codes = np.searchsorted(edges + tolerance, predictions)
    counts = np.bincount(codes, row_counts).astype(float)
    sums = (
        np.bincount(codes, values if row_counts is None else values * row_counts)
        for values in (predictions, absolute, squared)
    )
    bins = ErrorBins(counts[counts > 0], *(total[counts > 0] / counts[counts > 0] for total in sums))
    knot_sets = [find_quantiles(count) for count in KNOT_COUNTS if count * MIN_ROWS_PER_KNOT <= row_count]
    fits = [_fit_sizes(bins, knots) for knots in knot_sets]
    dispersion = max(fits[-1].dispersion, 0.1)
    scores = [fit.deviance / dispersion + 2 * (len(fit.scale.knots) - 1) for fit in fits]
    constant_score = 2 * row_count * (1 + np.log(np.average(absolute, weights=row_counts))) / dispersion
    return fits[np.argmin(scores)].scale if min(scores) < constant_score - MIN_AIC_GAIN else None


def _fit_sizes(bins: ErrorBins, knots: Array) -> _ScaleFit:
    """Minimise Σ (|error| / size + log size) over the log sizes at `knots`, by damped Newton steps."""
    basis = np.array([np.interp(bins.predictions, knots, unit) for unit in np.eye(len(knots))]).T
    log_sizes = np.zeros(len(knots))
    # A weak penalty on differences determines a knot that few rows are near.
    differences = np.diff(np.eye(len(knots)), axis=0)
    penalty = 0.05 * differences.T @ differences
    for _iteration in range(MAX_ITERATIONS):
        ratios = bins.counts * bins.absolute * np.exp(-basis @ log_sizes)
        gradient = basis.T @ (bins.counts - ratios) + penalty @ log_sizes
        step = np.linalg.solve((basis.T * ratios) @ basis + penalty, gradient)
        log_sizes -= step / max(step_size := np.abs(step).max(), 1)
        if step_size < 1e-6:
            break
    log_scale = basis @ log_sizes
    deviance = 2 * bins.counts @ (bins.absolute * np.exp(-log_scale) + log_scale)
    dispersion = np.average(bins.squared * np.exp(-2 * log_scale), weights=bins.counts) - 1
    return _ScaleFit(ErrorScale(knots, np.exp(log_sizes)), float(deviance), float(dispersion))
