"""A robust screen of a least-squares fit, for outliers that mask each other in single-row measures."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtri

from regkit.design import Block
from regkit.models.estimators.least_squares.fit import Fit
from regkit.models.estimators.m_estimation.problem import ScaledProblem
from regkit.solvers import Array
from regkit.solvers.robust import M_TUNING

MAX_SCREENED_ROWS, MAX_SCREENED_RANK, MIN_ROWS_PER_COEFFICIENT = 1000, 30, 5
# A group is separate if the rows between it and the others are at most these shares of it and of all rows.
MAX_GAP_SHARE, NORMAL_TAIL_SHARE = 0.1, 0.005
# The least root mean square change in the fitted values that matters, in robust standard deviations.
MIN_FITTED_CHANGE = 0.5


class RobustScreen(NamedTuple):
    """The distance of each row from an MM fit, in robust standard deviations."""

    distances: Array
    # Whether the slopes of the MM fit differ from those of least squares, significantly and by much.
    changes_slopes: bool

    def find_separate_group(self) -> NDArray[np.intp]:
        """Return the rejected rows, the farthest first; none if they are only the tail of the others."""
        distances = self.distances
        indices = np.flatnonzero(distances >= M_TUNING)
        if len(indices) < 2:
            return indices[:0]
        gap_end = max(M_TUNING, 0.6 * np.median(distances[indices]))
        gap_count = np.count_nonzero((distances > 3) & (distances < gap_end))
        if gap_count > MAX_GAP_SHARE * len(indices) + NORMAL_TAIL_SHARE * len(distances):
            return indices[:0]
        return indices[np.argsort(-distances[indices])]


def screen_robustly(fit: Fit) -> RobustScreen | None:
    """Fit the MM estimator to a sample of the rows. Return None if the data do not suit it."""
    rows, solution = fit.sample.rows, fit.solution
    indices = np.arange(len(rows.y))[fit.sample.typical]
    if solution.rank > min(MAX_SCREENED_RANK, len(indices) / MIN_ROWS_PER_COEFFICIENT):
        return None
    if len(indices) > MAX_SCREENED_ROWS:
        indices = np.random.default_rng(0).choice(indices, MAX_SCREENED_ROWS, replace=False)
    # With residuals as the response, a level that the sample misses keeps its least-squares coefficient.
    residuals = fit.observations["residual"].to_numpy()
    weights = None if rows.weights is None else rows.weights[indices]
    problem = ScaledProblem.from_rows(
        Block(rows.x[indices], residuals[indices], weights, None), solution, 0.5
    )
    robust = problem.fit_robustly(is_rough=True)
    if not robust.scale:
        return None
    change = problem.build_solution(robust.coefficients)
    fitted_changes = rows.x @ change.slopes + (change.value_at_center - change.centre @ change.slopes)
    mean_square = np.sum((solution.r_factor @ change.slopes[solution.independent_mask]) ** 2) / fit.sample.n
    wald = mean_square * len(indices) / (solution.rss / fit.sample.n)
    return RobustScreen(
        np.abs(rows.apply_weights(residuals - fitted_changes)) / robust.scale,
        bool(wald > chdtri(solution.rank, 0.001) and mean_square > (MIN_FITTED_CHANGE * robust.scale) ** 2),
    )
