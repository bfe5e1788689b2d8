"""The rows of a model frame in the well-conditioned coordinates that the solvers need."""

from dataclasses import dataclass, replace

import numpy as np

from regkit.design import Block
from regkit.solvers import Array
from regkit.solvers.least_squares import LeastSquaresSolution
from regkit.solvers.robust import RobustSolution, approximate_median_fit, solve_robust
from regkit.solvers.row_keys import find_canonical_order

MAX_SAMPLED_ROWS = 1000
# A value this many interquartile ranges from the median does not set the scale of its column.
MAX_SPREADS = 300


@dataclass(frozen=True, eq=False)
class ScaledProblem:
    """The regression of `y` on `x`, whose rows are multiplied by `multipliers`.

    `basis @ b` converts its coefficients b to the orthonormal coordinates of `factorization`.
    """

    x: Array
    y: Array
    multipliers: Array | float
    basis: Array
    # The value that was subtracted from the response.
    origin: float
    factorization: LeastSquaresSolution

    @classmethod
    def from_rows(
        cls, rows: Block, factorization: LeastSquaresSolution, weight_power: float
    ) -> ScaledProblem:
        """Scale `rows`, and multiply each by its weight to the power `weight_power`."""
        n, multipliers = len(rows.y), 1.0 if rows.weights is None else rows.weights**weight_power
        origin = float(np.partition(rows.y, n // 2)[n // 2]) if factorization.intercept else 0.0
        basis = np.eye(factorization.rank) * (factorization.total_weight / np.mean(multipliers**2)) ** 0.5
        if (clipped_x := _clip_extremes(rows.x)) is not None:
            # Otherwise one mistyped value would shrink the other rows' coordinates to rounding error.
            clipped_coordinates = factorization.compute_deviations(clipped_x)[1]
            factor = np.linalg.qr(clipped_coordinates * np.reshape(multipliers, (-1, 1)), mode="r")
            if np.linalg.cond(factor) < 1e13:
                basis = np.linalg.inv(factor) * n**0.5
        x = np.empty((n, factorization.rank))

        def fill_block(block: Block) -> None:
            start = block.start - rows.start
            np.matmul(
                factorization.compute_deviations(block.x)[1], basis, out=x[start : start + len(block.y)]
            )

        rows.reduce(fill_block, lambda _first, _second: None)
        if rows.weights is not None:
            x *= np.reshape(multipliers, (-1, 1))
        return cls(x, (rows.y - origin) * multipliers, multipliers, basis, origin, factorization)

    def fit_robustly(self, seed: int = 0, is_rough: bool = False) -> RobustSolution:
        """Return the MM-estimate. Its random subsets are drawn from the rows in their canonical order."""
        order = find_canonical_order(self.x, self.y)
        x, y = self.x.take(order, axis=0), self.y[order]
        solution, row_weights = (
            solve_robust(x, y, approximate_median_fit(x, y), seed, is_rough),
            np.empty(len(y)),
        )
        row_weights[order] = solution.row_weights
        return replace(solution, row_weights=row_weights)

    def build_solution(self, coefficients: Array) -> LeastSquaresSolution:
        """Return `factorization` with the equation of `coefficients`."""
        solution, effects = self.factorization, self.basis @ coefficients
        return replace(
            solution,
            slopes=solution.whitener @ effects,
            value_at_center=self.origin + solution.intercept * effects[0] / solution.total_weight**0.5,
            remainder=np.append(solution.remainder[:-1], 0.0),
        )

    def compute_gram(self, row_weights: Array) -> Array:
        """Return Σ `row_weights` x x'."""
        parts = range(0, len(self.y), size := max(100_000 // self.x.shape[1], 4 * self.x.shape[1]))
        return sum(  # type: ignore[return-value]
            (self.x[i : i + size].T * row_weights[i : i + size]) @ self.x[i : i + size] for i in parts
        )


def _clip_extremes(x: Array) -> Array | None:
    """Return `x` with its values limited to `MAX_SPREADS` around the median; None if all are within."""
    minima, maxima, stride = x.min(axis=0), x.max(axis=0), len(x) // MAX_SAMPLED_ROWS + 1
    # A sample depends on the order of the rows, so it only shows that no value is near the limits.
    for rows, spread_count in ((x[::stride], MAX_SPREADS / 10), (x, MAX_SPREADS)):
        low, median, high = np.sort(rows, axis=0)[len(rows) * np.arange(1, 4) // 4]
        margins = np.where(high > low, spread_count * (high - low), np.inf)
        if ((minima >= median - margins) & (maxima <= median + margins)).all():
            return None
    return x.clip(median - margins, median + margins)
