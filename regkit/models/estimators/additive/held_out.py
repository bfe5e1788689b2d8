"""Errors of the additive model on rows that it has not seen, from refits that repeat every choice."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from regkit.messages import Message
from regkit.models.estimators.additive.fitting import fit_equation
from regkit.models.prediction.equation import Equation
from regkit.models.validation.cross_validation import CrossValidation, TrainingSet
from regkit.solvers import Array

FOLD_COUNT = 5
# Random folds are predicted until they hold this many rows, which measure a 95% quantile closely enough.
TARGET_HELD_OUT_ROWS = 4_000


def fit_straight_lines(training_set: TrainingSet) -> Equation:
    """Fit the baseline: the same columns, with a straight line for each numeric one and no interaction."""
    return fit_equation(training_set.model_frame, training_set.reduce, None, "straight")


@dataclass(frozen=True, eq=False)
class HeldOutErrors:
    """The errors of `fit_fold` on the rows of `cross_validation.model_frame.rows`."""

    cross_validation: CrossValidation
    fit_fold: Callable[[TrainingSet], Equation]
    max_test_folds: int = FOLD_COUNT

    @cached_property
    def test_folds(self) -> range:
        folds, count = self.cross_validation.folds, self.max_test_folds
        if folds.scheme == "rows":
            count = min(count, -(-TARGET_HELD_OUT_ROWS * folds.count // self.cross_validation.model_frame.n))
        return self.cross_validation.get_test_folds()[-count:]

    def _compute_fold_residuals(self, training_set: TrainingSet) -> Array:
        rows = training_set.model_frame.rows
        is_held_out = self.cross_validation.folds.assign_rows(rows) == training_set.fold
        residuals = np.full(len(rows.y), np.nan)
        residuals[is_held_out] = rows.y[is_held_out] - self.fit_fold(training_set)(rows.x[is_held_out])
        return residuals

    @cached_property
    def residuals(self) -> Array:
        """NaN for a row that is never held out."""
        is_in_memory = not self.cross_validation.model_frame.source_table.is_large
        by_fold = self.cross_validation.map_folds(self._compute_fold_residuals, self.test_folds, is_in_memory)
        residuals: Array = np.fmax.reduce(list(by_fold.values()))
        return residuals

    @cached_property
    def scored_mask(self) -> np.ndarray:
        """The held-out rows, without those that a large table displays for being extreme."""
        mask = np.zeros(len(self.residuals), bool)
        mask[self.cross_validation.model_frame.typical] = True
        return mask & np.isfinite(self.residuals)

    @cached_property
    def weights(self) -> Array:
        """The weight of each scored row, with a sum of 1."""
        weights = self.cross_validation.model_frame.rows.weights
        weights = np.ones(self.scored_mask.sum()) if weights is None else weights[self.scored_mask]
        return weights / weights.sum()

    @property
    def mse(self) -> float:
        return float(self.weights @ self.residuals[self.scored_mask] ** 2)

    @property
    def r2(self) -> float:
        y = self.cross_validation.model_frame.rows.y[self.scored_mask]
        return 1 - self.mse / (float(self.weights @ (y - self.weights @ y) ** 2) or np.nan)

    def compute_advantage(self, other: HeldOutErrors) -> float:
        """Return by how many standard errors the mean squared error is below that of `other`."""
        differences = (other.residuals**2 - self.residuals**2)[self.scored_mask]
        mean = self.weights @ differences
        deviations = self.weights * (differences - mean)
        if (groups := self.cross_validation.model_frame.rows.groups) is not None:
            deviations = np.bincount(groups[self.scored_mask], deviations)
        return float(mean / (np.linalg.norm(deviations) or np.inf))

    def describe(self) -> Message:
        """State the folds, and the rows that they predict."""
        row_count = self.cross_validation.model_frame.n
        return self.cross_validation.folds.describe(row_count, int(self.scored_mask.sum()))
