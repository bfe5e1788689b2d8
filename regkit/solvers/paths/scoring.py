"""Fit a method on the training rows of folds, and score it on their test rows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from regkit.solvers.moments import Array
from regkit.solvers.paths.methods import PathMethod, PenalizedMethod, TuningValues
from regkit.solvers.paths.pooling import stack_moments
from regkit.solvers.paths.problems import FULL_SLICE, GramProblem, PathSolution, RowProblem
from regkit.solvers.paths.row_space import ReducedProblem
from regkit.solvers.paths.splits import MomentSplit, RowSplit, Split

type SlopeAdjustment = Callable[[Array], Array]

# Up to these sizes, NumPy's overhead exceeds a fold's arithmetic, so folds share calls on stacked arrays.
MAX_STACK_COLUMNS, MAX_STACK_FOLDS = 64, 50


def score_fold(
    method: PathMethod, split: Split, fold: int, values: TuningValues, adjust: SlopeAdjustment | None
) -> tuple[PathSolution, Array, Array | None]:
    """Return the solution for `fold`, its mean squared errors and, if `split` has rows, its residuals.

    With residuals, the solution's slopes may be missing.
    """
    problem = split.build_problem(fold, method.intercept)
    is_dense = not isinstance(method, PenalizedMethod) or method.is_linear_smoother
    if (
        isinstance(split, RowSplit)
        and isinstance(problem, RowProblem)
        and method.is_plain
        and is_dense
        and not adjust
    ):
        scaling, test_rows = problem.scaling, np.flatnonzero(split.codes == fold)
        # A product with each test row must cost less than a slope for each value, plus a pass over the data.
        if scaling.scale[-1] and len(test_rows) < len(values) + 30:
            reduced_problem = ReducedProblem.from_training_rows(problem, test_rows)
            coordinates, errors = method.solve_reduced(reduced_problem, problem, values)
            centred = (split.y[test_rows] - scaling.origin[-1]) - scaling.offset[-1]
            residuals = centred - reduced_problem.expand_coordinates(coordinates) * scaling.scale[-1]
            solution = PathSolution(scaling, coordinates[:, :0], test_rows[:0], errors)
            return solution, split.compute_mse(fold, residuals), residuals
    solution = method.solve_path(problem, values)
    if adjust:
        solution = replace(solution, slopes=adjust(solution.to_dense()), columns=FULL_SLICE)
    return solution, *split.score_fold(fold, solution)


def can_stack_folds(method: PathMethod, split: Split) -> bool:
    """Return whether `score_stacked_folds` applies to `method` on `split`."""
    if not (isinstance(split, MomentSplit) and method.is_plain and split.fold_count <= MAX_STACK_FOLDS):
        return False
    row_counts = [fold.n for fold in split.folds]
    min_training_count = row_counts[0] if split.forward else sum(row_counts) - max(row_counts)
    return split.column_count <= min(MAX_STACK_COLUMNS, min_training_count - 1)


def score_stacked_folds(
    method: PathMethod,
    split: MomentSplit,
    folds: Sequence[int],
    values: TuningValues,
    adjustments: Mapping[int, SlopeAdjustment],
) -> list[tuple[PathSolution, Array]]:
    """Return the solution and the mean squared errors for each of `folds`, as `score_fold` would."""
    training_moments = stack_moments([split.compute_training_moments(fold) for fold in folds])
    solutions = method.solve_stack(GramProblem(training_moments, intercept=True), values)
    for k, fold in enumerate(folds):
        if fold in adjustments:
            solutions.slopes[k] = adjustments[fold](solutions.slopes[k])
    mse = solutions.compute_mse(stack_moments([split.folds[fold] for fold in folds]))
    return list(zip(solutions.unstack(), mse, strict=True))
