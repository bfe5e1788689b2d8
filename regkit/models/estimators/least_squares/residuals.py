"""Per-row residuals, leverage and influence measures of a least-squares solution, in closed form."""

from dataclasses import dataclass
from functools import cached_property
from typing import cast

import numpy as np

from regkit.design import Block
from regkit.solvers import Array
from regkit.solvers.least_squares import LeastSquaresSolution

# Leverage above this threshold is rounded to 1: the row is fitted exactly for any response value.
UNIT_LEVERAGE_THRESHOLD = 1 - 1e-10


@dataclass(frozen=True, eq=False)
class BlockResiduals:
    """Fitted values and residuals of one block of rows."""

    fitted: Array
    raw: Array
    # The residuals and the design's orthonormal coordinates, with each row multiplied by √weight.
    weighted: Array
    coordinates: Array

    @classmethod
    def from_solution(cls, solution: LeastSquaresSolution, block: Block) -> BlockResiduals:
        centered_fitted, coordinates = solution.compute_deviations(block.x)
        fitted, raw_residuals = (
            solution.value_at_center + centered_fitted,
            (block.y - solution.value_at_center) - centered_fitted,
        )
        if block.weights is None:
            return cls(fitted, raw_residuals, raw_residuals, coordinates)
        sqrt_weights = np.sqrt(block.weights)
        coordinates *= sqrt_weights[:, None]
        return cls(fitted, raw_residuals, raw_residuals * sqrt_weights, coordinates)

    @cached_property
    def leverage(self) -> Array:
        leverage = np.einsum("ij,ij->i", self.coordinates, self.coordinates)
        leverage[leverage > UNIT_LEVERAGE_THRESHOLD] = 1
        return cast("Array", leverage)

    @property
    def unit_leverage_rows(self) -> Array:
        """The coordinates of the rows with leverage 1."""
        return cast("Array", self.coordinates[self.leverage == 1])

    @cached_property
    def leverage_complement(self) -> Array:
        """1 − leverage, and NaN where that is 0."""
        return np.where(self.leverage < 1, 1 - self.leverage, np.nan)

    def compute_deleted_sigma(self, rss: float, df: int) -> Array:
        """Return the leave-one-out residual standard deviation for each row; NaN if `df` < 2."""
        if df < 2:
            return np.full(len(self.raw), np.nan)
        return np.sqrt(np.maximum(rss - self.weighted**2 / self.leverage_complement, 0) / (df - 1))

    def compute_influence(self, rss: float, df: int) -> dict[str, Array]:
        """Return the leverage, studentized residual, Cook's distance and DFFITS of each row.

        Pass `rss=nan` for an exact fit, whose residuals are rounding error.
        """
        leverage_odds = self.leverage / self.leverage_complement
        with np.errstate(divide="ignore", invalid="ignore"):
            studentized = self.weighted / (
                self.compute_deleted_sigma(rss, df) * np.sqrt(self.leverage_complement)
            )
            return {
                "leverage": self.leverage,
                "studentized": studentized,
                "cooks_distance": self.weighted**2
                / self.leverage_complement
                * leverage_odds
                / (self.coordinates.shape[1] * rss / df),
                "dffits": studentized * np.sqrt(leverage_odds),
            }


def compute_influence_scores(solution: LeastSquaresSolution, df: int, block: Block) -> Array:
    """Return the absolute influence measures of `block`, shape (rows, 4)."""
    measures = BlockResiduals.from_solution(solution, block).compute_influence(solution.rss, df)
    return np.abs(np.array(list(measures.values()))).T
