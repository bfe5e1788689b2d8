"""The sufficient statistics of the residual tests, computed in one pass over the rows.

Q is the weighted design in orthonormal coordinates, and u the weighted residuals scaled so that Σu² = n.
All quantities are dimensionless, which prevents overflow.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from regkit.design import Block, TermTransform
from regkit.models.estimators.least_squares.fit import Fit
from regkit.models.estimators.least_squares.residuals import BlockResiduals
from regkit.solvers import Array
from regkit.solvers.least_squares import LeastSquaresSolution

# Tests that need all residuals in memory are run only up to this many rows.
MAX_SMALL_SAMPLE_ROWS = 5000


@dataclass(frozen=True, eq=False)
class _SummaryParameters:
    """The quantities of the fit that are needed to summarise a block of rows."""

    solution: LeastSquaresSolution
    sigma: float
    # Q @ direction is the fitted value with a mean square of 1, about its mean if there is an intercept.
    direction: Array
    fitted_mean: float
    has_constant: bool
    # The columns to be squared, with their means and standard deviations.
    columns: list[int]
    means: Array
    scales: Array


class ResidualSummary:
    """The sums over all rows of `fit` that the residual tests share."""

    def __init__(self, fit: Fit) -> None:
        self.fit = fit
        solution, moments, design = fit.solution, fit.moments, fit.design
        variances = np.diag(moments.cross_products)[:-1] / moments.total_weight
        # The numeric main effects. RESET covers the next power of a polynomial.
        self.squared_columns = [
            column
            for column, ((variable, power), *other_components) in enumerate(design.columns)
            if power == 1 and not other_components and not isinstance(variable, TermTransform)
            if solution.independent_mask[column] and variances[column] > 0
        ]
        direction = fit.effects * (
            np.sqrt(moments.total_weight / fit.explained_sum_sq) if fit.explained_sum_sq else 0.0
        )
        direction[: solution.intercept] = 0
        mean_coordinates = solution.evaluate_rows(moments.mean[None, :-1])[1][0]
        parameters = _SummaryParameters(
            solution,
            np.sqrt(solution.rss / fit.sample.n),
            direction,
            mean_coordinates @ direction,
            abs(moments.total_weight * mean_coordinates @ mean_coordinates - 1) < 1e-11,
            self.squared_columns,
            moments.mean[self.squared_columns],
            np.sqrt(variances[self.squared_columns]),
        )
        self.sums = fit.sample.reduce(partial(_compute_block_sums, parameters), _merge_sums)


def _build_added_columns(parameters: _SummaryParameters, block: Block, fitted: Array) -> Array:
    """Return columns that span, with the design, fitted², fitted³ and each predictor's square.

    Powers are centred wherever that leaves the span unchanged, to avoid cancellation.
    """
    added = np.empty((len(fitted), 2 + len(parameters.columns)), order="F")
    centred, squares = fitted - parameters.fitted_mean, added[:, 2:]
    added[:, 0] = (centred if parameters.has_constant else fitted) * centred
    added[:, 1] = added[:, 0] * centred
    x = block.x if len(parameters.columns) == block.x.shape[1] else block.x[:, parameters.columns]
    np.subtract(x, parameters.means, out=squares)
    squares *= 1 / parameters.scales
    squares *= squares if parameters.has_constant else squares + parameters.means / parameters.scales
    return added


def _compute_block_sums(parameters: _SummaryParameters, block: Block) -> dict[str, Array]:
    residuals = BlockResiduals.from_solution(parameters.solution, block)
    q, u = residuals.coordinates, residuals.weighted / parameters.sigma
    sqrt_weights = None if block.weights is None else np.sqrt(block.weights)[:, None]
    unweighted = q if sqrt_weights is None else q / sqrt_weights
    fitted = unweighted @ parameters.direction
    added = _build_added_columns(parameters, block, fitted)
    if sqrt_weights is not None:
        added *= sqrt_weights
    u2 = u * u
    basis = np.array([np.ones(len(u)), u2])
    # A constant, the absolute standardised residual, the fitted value and the leverage; all zero where the
    # leverage is 1.
    glejser_variables = np.array(
        [
            basis[0],
            np.sqrt(u2 / residuals.leverage_complement),
            fitted - parameters.fitted_mean,
            residuals.leverage,
        ]
    )
    glejser_variables[:, residuals.leverage == 1] = 0
    sums = {
        "added_q": added.T @ q,
        "added_u": u @ added,
        "added_squares": np.einsum("ij,ij->j", added, added),
        "powers_product": added[:, 0] @ added[:, 1],
        "powers": np.array([u.sum(), u2.sum(), u2 @ u, u2 @ u2]),
        "tails": np.array([np.count_nonzero(tail_mask) for tail_mask in (u < -1.96, u > 1.96, u2 > 9)]),
        "variance": basis @ unweighted,
        "spread": glejser_variables @ glejser_variables.T,
        "steps": np.square(np.diff(u)).sum(),
        "ends": u[[0, -1]],
    }
    return sums if sqrt_weights is None else {**sums, "gram": unweighted.T @ unweighted}


def _merge_sums(first: dict[str, Array], second: dict[str, Array]) -> dict[str, Array]:
    """Add the sums of two consecutive blocks, including the squared difference across their boundary."""
    sums = {name: first[name] + second[name] for name in first}
    sums["steps"] += (second["ends"][0] - first["ends"][1]) ** 2
    return {**sums, "ends": np.array([first["ends"][0], second["ends"][1]])}
