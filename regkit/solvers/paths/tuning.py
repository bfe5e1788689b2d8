"""Fit a method's path on all rows of a split, and cross-validate it on the folds."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import cast

import numpy as np

from regkit.limits import check_cell_count
from regkit.messages import RegkitError, _
from regkit.progress import report_progress
from regkit.solvers.moments import Array
from regkit.solvers.paths.leave_one_out import compute_ridge_loo_residuals
from regkit.solvers.paths.methods import PathMethod, PenalizedMethod, TuningValues
from regkit.solvers.paths.problems import GramProblem, PathSolution, Problem
from regkit.solvers.paths.row_space import is_badly_scaled
from regkit.solvers.paths.scoring import can_stack_folds, score_fold, score_stacked_folds
from regkit.solvers.paths.splits import MomentSplit, RowSplit, Split
from regkit.solvers.threads import count_available_threads, limit_blas_threads, map_parallel

# Below this column count, solving a fold takes less time than dispatching it to a thread.
MIN_PARALLEL_COLUMNS = 30
# The same for a stack of folds in the active-set solver.
MIN_PARALLEL_STACK_COLUMNS = 12
# The grid is extended by two decades while its last tenth lowers the held-out error by this fraction.
MIN_RELATIVE_IMPROVEMENT = 1e-3
MAX_EXTRA_DECADES = 6
MAX_FOLDS = 5_000


@dataclass(frozen=True, eq=False)
class PathValidation:
    """Cross-validation results by tuning value. `fold_mse` has one row for each held-out fold."""

    fold_mse: Array
    mse: Array
    mse_se: Array
    # The variance of the held-out responses: the denominator of the held-out R².
    baseline_mse: float
    optimality_errors: Array
    # A `RowSplit` gives each row's residuals (NaN if never held out); a `MomentSplit`, each fold's solution.
    residuals: Array | None
    solutions: dict[int, PathSolution]

    @cached_property
    def best_index(self) -> int:
        # Break ties within rounding error in favour of the simplest model.
        return int(np.argmax(self.mse <= self.mse.min() * (1 + 1e-13)))

    @cached_property
    def one_se_index(self) -> int:
        return int(np.argmax(self.mse <= self.mse[self.best_index] + self.mse_se[self.best_index]))

    @property
    def is_still_improving(self) -> bool:
        earlier_mse = self.mse[-1 - max(len(self.mse) // 10, 1)] if len(self.mse) > 1 else 0.0
        return (
            self.best_index == len(self.mse) - 1
            and self.mse[-1] < (1 - MIN_RELATIVE_IMPROVEMENT) * earlier_mse
        )


@dataclass(frozen=True, eq=False)
class TuningResult:
    """A path fitted on all rows, with its cross-validation if the split has several folds."""

    method: PathMethod
    # Simplest model first.
    values: TuningValues
    problem: Problem
    solution: PathSolution
    validation: PathValidation | None


def tune(
    method: PathMethod,
    split: Split,
    values: TuningValues | None = None,
    *,
    full_problem: Problem | None = None,
    build_fold_split: Callable[[int], Split] | None = None,
    adjustments: Mapping[int, Callable[[Array], Array]] | None = None,
) -> TuningResult:
    """Fit a path, and cross-validate it if `split` has several folds.

    For nested cross-validation, tune on `split.without(fold)` and call `split.score_fold(fold,
    tuned.solution)`.

    Parameters
    ----------
    method : PenalizedMethod or ComponentMethod
        The family of models.
    split : MomentSplit or RowSplit
        The data and its folds.
    values : ndarray or None
        The tuning values, simplest model first. None uses the method's default grid.
    full_problem : GramProblem, RowProblem or None
        The problem on all rows, if it is already built.
    build_fold_split : callable or None
        Returns the split in which to fit and score one fold, if the columns depend on the training rows. It
        has the same rows and folds as `split`.
    adjustments : mapping or None
        By fold, a function that is applied to the dense slopes before that fold is scored.

    Returns
    -------
    TuningResult
    """
    with limit_blas_threads():
        full_problem = full_problem or split.build_problem(None, method.intercept)
        tuned = _tune_on_grid(
            method,
            split,
            full_problem,
            method.build_grid(full_problem) if values is None else values,
            build_fold_split,
            adjustments or {},
        )
        if values is None and isinstance(method, PenalizedMethod):
            for decades in range(2, MAX_EXTRA_DECADES + 1, 2):
                validation = tuned.validation
                # Stop also if the error is already negligible relative to the baseline.
                if (
                    not validation
                    or not validation.is_still_improving
                    or validation.mse[-1] < 1e-6 * validation.baseline_mse
                ):
                    break
                tuned = _tune_on_grid(
                    method,
                    split,
                    full_problem,
                    method.build_grid(full_problem, decades),
                    build_fold_split,
                    adjustments or {},
                )
        return tuned


def _tune_on_grid(
    method: PathMethod,
    split: Split,
    full_problem: Problem,
    values: TuningValues,
    build_fold_split: Callable[[int], Split] | None,
    adjustments: Mapping[int, Callable[[Array], Array]],
) -> TuningResult:
    """Solve `full_problem` and every training set at `values`, and score the held-out folds."""
    held_out_folds: Sequence[int] = range(split.forward, split.fold_count) if split.fold_count > 1 else []
    full_solution, residuals = None, None
    if not isinstance(method, PenalizedMethod):
        full_solution = method.solve_path(full_problem, values)
        within_rank = slice(np.count_nonzero(full_solution.optimality_errors == 0))
        values, full_solution = (
            values[within_rank],
            replace(
                full_solution,
                slopes=full_solution.slopes[within_rank],
                optimality_errors=full_solution.optimality_errors[within_rank],
            ),
        )
        held_out_folds = held_out_folds if len(values) else []
    is_validated = bool(held_out_folds)
    if is_validated and isinstance(split, RowSplit):
        check_cell_count(len(split.y), len(values))
        downdated = None if build_fold_split else _try_ridge_loo(method, split, full_problem, values)
        residuals, held_out_folds = downdated or (
            np.full((len(split.y), len(values)), np.nan),
            held_out_folds,
        )
        if downdated:
            held_out_folds = sorted({*held_out_folds, *adjustments})
    if len(held_out_folds) > MAX_FOLDS:
        raise RegkitError(
            _(
                "{count} folds is past the limit of {limit}. Ten are usually enough.",
                count=len(held_out_folds),
                limit=MAX_FOLDS,
            )
        )

    def solve_folds(folds: Sequence[int | None]) -> list[tuple[PathSolution, Array]]:
        """Solve and score `folds`, in which None, if it comes first, stands for all rows."""
        if folds[0] is None:
            solution = full_solution or method.solve_path(full_problem, values)
            return [(solution, values), *(solve_folds(folds[1:]) if folds[1:] else [])]
        test_folds = cast("Sequence[int]", folds)
        if is_stacked and isinstance(split, MomentSplit):
            return score_stacked_folds(method, split, test_folds, values, adjustments)
        (fold,) = test_folds
        fold_split = build_fold_split(fold) if build_fold_split else split
        solution, mse, fold_residuals = score_fold(method, fold_split, fold, values, adjustments.get(fold))
        if isinstance(split, RowSplit) and residuals is not None and fold_residuals is not None:
            residuals[split.codes == fold] = fold_residuals.T
            # Discard the fold's slopes: the residuals make them redundant, and they are large for wide data.
            solution = replace(solution, slopes=values)
        return [(solution, mse)]

    folds, results = [None, *held_out_folds], []
    is_stacked = not build_fold_split and can_stack_folds(method, split)
    min_columns = MIN_PARALLEL_COLUMNS
    if is_stacked and isinstance(method, PenalizedMethod) and not method.is_linear_smoother:
        min_columns = MIN_PARALLEL_STACK_COLUMNS
    is_parallel = split.column_count >= min_columns
    task_size = -(-len(folds) // (count_available_threads() if is_parallel else 1)) if is_stacked else 1
    tasks = [folds[start : start + task_size] for start in range(0, len(folds), task_size)]
    for task_results in (map_parallel if is_parallel else map)(solve_folds, tasks):
        results += task_results
        report_progress(len(results), len(folds))
    (solution, *solutions), (_values, *scores) = zip(*results, strict=True)
    if not is_validated:
        return TuningResult(method, values, full_problem, solution, None)
    solutions_by_fold = dict(zip(held_out_folds, solutions, strict=True))
    return TuningResult(
        method,
        values,
        full_problem,
        solution,
        _summarise_validation(split, solutions_by_fold, scores, residuals, method.intercept),
    )


def _try_ridge_loo(
    method: PathMethod, split: RowSplit, full_problem: Problem, values: TuningValues
) -> tuple[Array, list[int]] | None:
    """Return ridge's leave-one-out residuals by downdating, and the folds that still need a full refit.

    Return None if downdating does not apply to `method` and `split`.
    """
    is_ridge = (
        isinstance(method, PenalizedMethod)
        and method.is_linear_smoother
        and method.intercept
        and values[-1] > 0
    )
    is_leave_one_out = split.fold_count == len(split.y) and not split.forward
    if not (
        is_ridge
        and is_leave_one_out
        and isinstance(method, PenalizedMethod)
        and isinstance(full_problem, GramProblem)
    ):
        return None
    if is_badly_scaled(*method.compute_column_scales(full_problem)):
        return None
    residuals = compute_ridge_loo_residuals(
        full_problem.moments,
        split.x,
        split.y,
        split.effective_weights,
        values,
        method.unpenalized_columns,
        method.standardize,
    )
    return residuals, split.codes[np.isnan(residuals[:, 0])].tolist()


def _summarise_validation(
    split: Split,
    solutions: dict[int, PathSolution],
    scores: list[Array],
    residuals: Array | None,
    intercept: bool,
) -> PathValidation:
    """Aggregate the fold errors as cv.glmnet does.

    The standard error comes from the folds' errors, or from the rows' if folds average fewer than three rows.
    """
    unit_errors = fold_mse = np.array(scores)
    weights = split.fold_weights[split.forward :]
    optimality_errors = reduce(
        np.fmax, (solution.optimality_errors for solution in solutions.values()), np.zeros(1)
    )
    if isinstance(split, RowSplit) and residuals is not None:
        held_out_mask, solutions = split.codes >= split.forward, {}
        if np.count_nonzero(held_out_mask) < 3 * len(weights):
            unit_errors, weights = (
                np.square(residuals if held_out_mask.all() else residuals[held_out_mask]),
                split.effective_weights[held_out_mask],
            )
        if len(scores) < split.fold_count - split.forward:
            fold_mse = unit_errors[np.argsort(split.codes)]
    normalized_weights = weights / weights.sum()
    mse = normalized_weights @ unit_errors
    # Rescale so that the fourth power of a large response cannot overflow.
    scale = mse.max() or 1.0
    relative_deviations = (unit_errors - mse) / scale
    mse_se = scale * np.sqrt(
        normalized_weights
        @ np.square(relative_deviations, out=relative_deviations)
        / max(len(unit_errors) - 1, 1)
    )
    response_moments = split.compute_response_moments()
    baseline_mse = response_moments.cross_products[-1, -1] / response_moments.total_weight + (
        0 if intercept else response_moments.mean[-1] ** 2
    )
    return PathValidation(
        fold_mse,
        mse,
        mse_se,
        baseline_mse,
        optimality_errors,
        None if residuals is None else residuals.T,
        solutions,
    )
