"""Factors with too many levels for the dense system. Their levels are independent random effects."""

from dataclasses import dataclass

import numpy as np

from regkit.solvers import Array
from regkit.solvers.additive.grid import Axis, LocatedRows

SCALE_GRID = np.append(0, np.geomspace(1e-4, 1e3, 57))


@dataclass(frozen=True, eq=False)
class RandomEffects:
    """The posterior of one factor's levels, whose prior variance is `scale` times the error variance."""

    axis: Axis
    scale: float
    values: Array
    # The sum of the weights of each level's rows.
    level_weights: Array

    @property
    def variances(self) -> Array:
        """The posterior variance of each level, over the error variance."""
        return self.scale / (1 + self.scale * self.level_weights)


def fit_random_effects(
    axis: Axis,
    rows: LocatedRows,
    residuals: Array,
    weights: Array,
    min_gain: float,
    sum_variances: Array | float = 0.0,
) -> RandomEffects:
    """Maximise the evidence of `residuals` over `SCALE_GRID`; the scale is 0 unless it gains `min_gain`.

    `sum_variances` is the posterior variance of each level's weighted sum of residuals, as in an EM step.
    """
    level_weights, sums = (rows.sum_by_node((axis,), values) for values in (weights, weights * residuals))
    total_square = max(weights @ residuals**2 + np.sum(sum_variances / level_weights.clip(1e-300)), 1e-300)
    squares = sums**2 + sum_variances
    ratios = SCALE_GRID[:, None] * level_weights
    explained_shares = SCALE_GRID * (1 / (1 + ratios) @ squares) / total_square
    log_likelihoods = -len(weights) * np.log(np.maximum(1 - explained_shares, 1e-12))
    log_evidences = (log_likelihoods - np.log1p(ratios).sum(axis=1)) / 2 - min_gain * (SCALE_GRID > 0)
    scale = float(SCALE_GRID[log_evidences.argmax()])
    return RandomEffects(axis, scale, sums * scale / (1 + scale * level_weights), level_weights)
