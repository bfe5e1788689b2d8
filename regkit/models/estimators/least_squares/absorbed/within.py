"""The within regression: least squares on what the absorbed factors leave of each column."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import cast

import numpy as np
from numpy.typing import NDArray

from regkit.design import ModelFrame
from regkit.design.keys import Codes, rank_codes
from regkit.models.prediction.equation import LinearPredictor
from regkit.solvers import Array, Moments
from regkit.solvers.absorption.projection import Projection, Projector
from regkit.solvers.least_squares import EPSILON, LeastSquaresSolution, solve_least_squares
from regkit.solvers.threads import limit_blas_threads


@dataclass(frozen=True, eq=False)
class AbsorbedEquation(LinearPredictor):
    """A linear predictor at the average level of each factor, with each level's departure from it."""

    # For each factor, one effect for each level. Their weighted mean is 0, and a level without rows has 0.
    level_effects: Sequence[Array]

    def compute_offsets(self, level_codes: NDArray[np.intp]) -> Array:
        effects = [effects[codes] for effects, codes in zip(self.level_effects, level_codes.T, strict=True)]
        return np.asarray(np.sum(effects, axis=0))


@dataclass(frozen=True, eq=False)
class WithinRegression:
    """The solution of a model frame with absorbed factors (Frisch-Waugh-Lovell theorem)."""

    # The projected rows, and their solution, which has no intercept.
    model_frame: ModelFrame
    solution: LeastSquaresSolution
    # The moments of the rows before projection.
    moments: Moments
    # For each factor, the codes of its levels that have rows, and their total weights.
    codes: Sequence[Codes]
    level_weights: Sequence[Array]
    projection: Projection

    @classmethod
    @limit_blas_threads()
    def from_model_frame(cls, model_frame: ModelFrame, moments: Moments) -> WithinRegression:
        """Solve `model_frame`, whose moments are `moments`. Each level must have a row."""
        rows = model_frame.rows
        assert rows.absorbed is not None
        codes = list(rows.absorbed.T)
        projector = Projector(codes, rows.weights)
        projection = projector.project([*rows.x.T, rows.y], moments.mean)
        # A value computed from a large one is off by a unit in the last place of that one.
        noise = projection.noise + 4 * EPSILON * np.abs(moments.mean) * moments.total_weight**0.5
        projected_rows = replace(rows, x=projection.residuals[:, :-1], y=projection.residuals[:, -1])
        within_frame = replace(model_frame, rows=projected_rows)
        solution = solve_least_squares(
            within_frame.compute_moments(), False, within_frame.reduce, noise=noise
        )
        return cls(
            within_frame, solution, moments, codes, projector.level_weights, replace(projection, noise=noise)
        )

    @property
    def absorbed_count(self) -> int:
        """The number of absorbed parameters as fixest counts them: each further factor loses one level."""
        return count_parameters(list(map(len, self.level_weights)))

    @property
    def df_residual(self) -> int:
        return self.model_frame.n - self.solution.rank - self.absorbed_count

    @property
    def is_exact(self) -> bool:
        """Whether the residuals are within the error of the projection."""
        return bool(
            self.solution.rss**0.5 <= self.projection.noise @ np.abs(np.append(self.solution.slopes, 1))
        )

    @cached_property
    def residuals(self) -> Array:
        return cast("Array", self.projection.residuals @ np.append(-self.solution.slopes, 1))

    def build_equation(self) -> AbsorbedEquation:
        combination, mean = np.append(-self.solution.slopes, 1), self.moments.mean
        level_effects = [effects @ combination for effects in self.projection.effects]
        for effects, weights in zip(level_effects, self.level_weights, strict=True):
            effects -= np.average(effects, weights=weights)
        return AbsorbedEquation(mean[:-1], float(mean[-1]), self.solution.slopes, level_effects)


def count_parameters(level_counts: Sequence[int]) -> int:
    return 1 + sum(level_count - 1 for level_count in level_counts)


def is_nested(codes: Codes, outer_codes: Codes) -> bool:
    """Return whether all rows of each level in `codes` have the same entry of `outer_codes`."""
    for stop in (10_000, None):
        if np.array_equal(codes[:stop], outer_codes[:stop]):
            continue
        outer_by_level = np.empty(codes[:stop].max() + 1, np.intp)
        outer_by_level[codes[:stop]] = outer_codes[:stop]
        if not np.array_equal(outer_by_level[codes[:stop]], outer_codes[:stop]):
            return False
    return True


def fit_absorbed_equation(model_frame: ModelFrame) -> AbsorbedEquation:
    """Return the equation for a subset of a model's rows, in which some levels may have none."""
    assert model_frame.rows.absorbed is not None
    codes, present_levels = zip(*map(rank_codes, model_frame.rows.absorbed.T), strict=True)
    recoded_frame = replace(model_frame, rows=replace(model_frame.rows, absorbed=np.array(codes).T))
    equation = WithinRegression.from_model_frame(
        recoded_frame, model_frame.compute_moments()
    ).build_equation()
    level_effects = [
        np.bincount(indices, effects, len(levels))
        for indices, effects, levels in zip(
            present_levels, equation.level_effects, model_frame.absorbed_levels, strict=True
        )
    ]
    return replace(equation, level_effects=level_effects)
