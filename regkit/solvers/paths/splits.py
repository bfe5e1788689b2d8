"""Two representations of data split into folds: per-fold moments, and rows with fold codes."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import cast

import numpy as np
from numpy.typing import NDArray

from regkit.solvers.compiled import as_readonly_contiguous
from regkit.solvers.moments import Array, Moments
from regkit.solvers.paths.partition import compute_fold_moments
from regkit.solvers.paths.pooling import pool_moments, subtract_moments
from regkit.solvers.paths.problems import ColumnMajorData, GramProblem, PathSolution, Problem, RowProblem

# Up to this ratio of columns to rows, solving from the Gram matrix is faster.
MAX_GRAM_ASPECT_RATIO = 1.25


@dataclass(frozen=True, eq=False)
class MomentSplit:
    """The moments of each fold. With `forward`, each fold is predicted from the earlier folds only."""

    folds: Sequence[Moments]
    forward: bool = False

    @property
    def fold_count(self) -> int:
        return len(self.folds)

    @cached_property
    def fold_weights(self) -> Array:
        return np.array([fold.total_weight for fold in self.folds])

    @property
    def column_count(self) -> int:
        return len(self.folds[0].origin) - 1

    def without(self, fold: int) -> MomentSplit:
        """Return the split of the training folds for `fold`."""
        later_folds = () if self.forward else self.folds[fold + 1 :]
        return MomentSplit([*self.folds[:fold], *later_folds], self.forward)

    def pool_folds(self, folds: NDArray[np.intp]) -> MomentSplit:
        """Return a split with one fold, the union of `folds`."""
        return MomentSplit([pool_moments([self.folds[fold] for fold in folds])])

    @cached_property
    def _total_moments(self) -> Moments:
        return pool_moments(self.folds)

    def build_problem(self, fold: int | None, intercept: bool) -> Problem:
        """Build the problem on the training rows for `fold`, or on all rows if `fold` is None."""
        if fold is None:
            return GramProblem(self._total_moments, intercept)
        return GramProblem(self.compute_training_moments(fold), intercept)

    def compute_training_moments(self, fold: int) -> Moments:
        moments = None if self.forward else subtract_moments(self._total_moments, self.folds[fold])
        return moments or pool_moments(self.without(fold).folds)

    def score_fold(self, fold: int, solution: PathSolution) -> tuple[Array, Array | None]:
        """Return the mean squared errors of `solution` on `fold`, and None because residuals need the
        rows.
        """
        return solution.compute_mse(self.folds[fold]), None

    def compute_response_moments(self) -> Moments:
        """Return the moments of the rows that are ever held out, with the response in the last column."""
        return pool_moments(self.folds[1:]) if self.forward else self._total_moments


@dataclass(frozen=True, eq=False)
class RowSplit:
    """The rows with their fold codes 0, 1, 2, … A row whose code is −1 is ignored."""

    x: Array
    y: Array
    row_weights: Array | None
    codes: NDArray[np.intp]
    forward: bool = False
    # Keyed by whether there is an intercept, and shared with the splits derived from this one.
    _column_major_cache: dict[bool, ColumnMajorData] = field(default_factory=dict)

    @cached_property
    def fold_count(self) -> int:
        return int(self.codes.max()) + 1

    @cached_property
    def effective_weights(self) -> Array:
        """The weight of each row: `row_weights`, or ones if that is None."""
        return np.ones(len(self.y)) if self.row_weights is None else self.row_weights

    @cached_property
    def fold_weights(self) -> Array:
        return np.bincount(self.codes + 1, self.effective_weights)[1:].astype(float)

    @property
    def column_count(self) -> int:
        return cast("int", self.x.shape[1])

    def without(self, fold: int) -> RowSplit:
        return replace(
            self, codes=np.where(self._build_training_mask(fold), self.codes - (self.codes > fold), -1)
        )

    def pool_folds(self, folds: NDArray[np.intp]) -> RowSplit:
        return replace(self, codes=np.where(np.isin(self.codes, folds), 0, -1), forward=False)

    def _build_training_mask(self, fold: int | None) -> NDArray[np.bool_]:
        if fold is None:
            return self.codes >= 0
        return (self.codes >= 0) & (self.codes < fold if self.forward else self.codes != fold)

    def _compute_moments(self, row_mask: NDArray[np.bool_]) -> Moments:
        rows = slice(None) if row_mask.all() else np.flatnonzero(row_mask)
        y, weights = self.y[rows], None if self.row_weights is None else self.row_weights[rows]
        # BLAS is faster on the few rows of one fold, but uses one thread.
        if isinstance(rows, slice):
            return compute_fold_moments(self.x, y, weights, np.zeros(len(y), np.intp))[0]
        return Moments.from_arrays(self.x[rows], y, weights)

    @cached_property
    def _total_moments(self) -> Moments:
        return self._compute_moments(self._build_training_mask(None))

    def build_problem(self, fold: int | None, intercept: bool) -> Problem:
        """Build the problem on the training rows for `fold`, or on all rows if `fold` is None."""
        training_mask = self._build_training_mask(fold)
        if self.column_count > max(MAX_GRAM_ASPECT_RATIO * np.count_nonzero(training_mask), 40):
            if intercept not in self._column_major_cache:
                self._column_major_cache[intercept] = ColumnMajorData(
                    as_readonly_contiguous(self.x.T), self.y, self.effective_weights, intercept
                )
            return RowProblem(self._column_major_cache[intercept], np.flatnonzero(training_mask))
        if fold is None:
            return GramProblem(self._total_moments, intercept)
        moments = None
        if not self.forward:
            moments = subtract_moments(self._total_moments, self._compute_moments(self.codes == fold))
        return GramProblem(moments or self._compute_moments(training_mask), intercept)

    def score_fold(self, fold: int, solution: PathSolution) -> tuple[Array, Array | None]:
        """Return the mean squared errors and the residuals of `solution` on `fold`."""
        held_out_rows = np.flatnonzero(self.codes == fold)
        residuals = solution.compute_residuals(self.x, self.y, rows=held_out_rows)
        return self.compute_mse(fold, residuals), residuals

    def compute_mse(self, fold: int, residuals: Array) -> Array:
        """Return the weighted mean square of each row of `residuals`, which are those of `fold`."""
        weights = self.effective_weights[self.codes == fold] / self.fold_weights[fold]
        return cast("Array", residuals**2 @ weights)

    def compute_response_moments(self) -> Moments:
        held_out_mask = self.codes >= self.forward
        return Moments.from_arrays(
            self.x[:, :0][held_out_mask], self.y[held_out_mask], self.effective_weights[held_out_mask]
        )


Split = MomentSplit | RowSplit
