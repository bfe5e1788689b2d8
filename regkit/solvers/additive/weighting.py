"""Row weights that are lower where a pilot fit's errors are large, and for gross errors."""

from dataclasses import dataclass

import numpy as np

from regkit.solvers import Array

BIN_COUNT, MIN_BIN_ROWS = 8, 10
# Weights are the error variance to minus this power. Less than 1 limits the bias if the model is not exact.
VARIANCE_POWER = 0.7
MIN_RELATIVE_SCALE = 0.2
# Huber's threshold, in standard deviations. Beyond `REFERENCE_ROWS` rows, both kinds of weights fade: their
# bias does not shrink with more rows, whereas the variance that they save does.
HUBER_THRESHOLD, REFERENCE_ROWS = 2.5, 2_000


@dataclass(frozen=True, eq=False)
class ErrorWeighting:
    """The root mean square error `scales` at the fitted values `centres`."""

    centres: Array
    scales: Array
    threshold: float
    power: float

    @classmethod
    def from_fit(cls, fitted: Array, residuals: Array, weights: Array) -> ErrorWeighting:
        bin_count = int(np.clip(len(fitted) // MIN_BIN_ROWS, 1, BIN_COUNT))
        # Tied fitted values share a bin, so that the order of the rows has no effect.
        edges = np.quantile(fitted, np.arange(1, bin_count) / bin_count)
        bins = np.unique(np.searchsorted(edges, fitted), return_inverse=True)[1]
        counts, squares = np.bincount(bins), weights * residuals**2
        min_variance = max(MIN_RELATIVE_SCALE**2 * squares.mean(), 1e-24)
        scales = np.sqrt(np.maximum(np.bincount(bins, squares) / counts, min_variance))
        growth = max(len(fitted) / REFERENCE_ROWS, 1) ** 0.25
        return cls(
            np.bincount(bins, fitted) / counts, scales, HUBER_THRESHOLD * growth, VARIANCE_POWER / growth**2
        )

    def compute_weights(self, fitted: Array, residuals: Array, weights: Array) -> Array:
        """Return `weights` multiplied by the variance weights and by Huber's weights."""
        scales = np.interp(fitted, self.centres, self.scales)
        huber_weights = 1 / np.maximum(np.abs(residuals) * np.sqrt(weights) / (scales * self.threshold), 1)
        powers = -2 * self.power
        row_weights: Array = weights * huber_weights * scales**powers / np.mean(self.scales**powers)
        return row_weights
