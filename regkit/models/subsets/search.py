"""A subset search with its choice of size, in a form that cross-validation can repeat inside each fold."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from regkit.design import ModelFrame, build_model_frame
from regkit.expressions import format_expression
from regkit.limits import get_limits
from regkit.messages import RegkitError, _
from regkit.models.estimators.base import Estimator
from regkit.models.subsets.best_subsets import MAX_OPERATIONS, find_best_subsets
from regkit.models.subsets.subset_search import (
    CandidateTerms,
    Subset,
    search_backward,
    search_forward,
)
from regkit.models.validation.cross_validation import CrossValidation, TrainingSet
from regkit.models.validation.folds import Folds, plan_folds
from regkit.models.validation.held_out import cross_validate
from regkit.models.validation.refit import replace_terms
from regkit.solvers import Array
from regkit.solvers.paths.methods import refit_active_columns
from regkit.solvers.paths.problems import PathSolution, Problem
from regkit.solvers.paths.splits import Split
from regkit.solvers.subsets.elimination import compute_criterion

MAX_FORWARD_TERMS = 200
MAX_BACKWARD_SLOPES = 1000


def run_search(
    search: str,
    candidates: CandidateTerms,
    use_bic: bool,
    problem: Problem,
    max_operations: float = MAX_OPERATIONS,
) -> list[Subset]:
    """Run the algorithm named by `search`, and return its subsets by increasing size."""
    n, column_count = problem.n, candidates.spans[-1].stop
    max_size = column_count if column_count < n - 2 else (n - 1) // 2
    size_penalty = _compute_size_penalty(n, use_bic)
    if search == "forward":
        return list(search_forward(problem, candidates, max_size, size_penalty, MAX_FORWARD_TERMS))
    if search == "best":
        return find_best_subsets(problem, candidates, max_size, max_operations)
    if max_size < column_count or column_count > min(MAX_BACKWARD_SLOPES, get_limits().least_squares_terms):
        raise RegkitError(
            _(
                "Backward steps start from every term, so they need more rows than slopes and at most "
                "{limit} slopes. Choose forward steps.",
                limit=min(MAX_BACKWARD_SLOPES, get_limits().least_squares_terms),
            )
        )
    # Keep the last subset of each size, from which the redundant terms have been removed.
    return list(
        {subset.size: subset for subset in search_backward(problem, candidates, size_penalty)}.values()
    )[::-1]


def _compute_size_penalty(row_count: int, use_bic: bool) -> float:
    return float(np.log(row_count) if use_bic else 2) / row_count


def _find_best_within(subsets: list[Subset], size: int) -> int:
    """Return the index of the subset that fits best among those of at most `size` slopes."""
    return min((s.unexplained, index) for index, s in enumerate(subsets) if s.size <= size or not index)[1]


def compute_size_errors(
    find_subsets: Callable[[Problem], list[Subset]],
    candidates: CandidateTerms,
    sizes: list[int],
    intercept: bool,
    split: Split,
    fold: int,
    adjustments: Mapping[int, Callable[[Array], Array]],
) -> Array:
    """Search the training rows for `fold`; return the error on `fold` of the best subset of each size.

    `adjustments` has the function that adjusts the slopes of each fold with an unseen level.
    """
    problem = split.build_problem(fold, intercept)
    subsets = find_subsets(problem)
    support = np.zeros((len(subsets), split.column_count))
    for row, subset in zip(support, subsets, strict=True):
        row[candidates.get_column_indices(subset.terms)] = 1
    solution = PathSolution(problem.scaling, support, slice(None), np.zeros(len(subsets)))
    solution = refit_active_columns(problem, solution, required_signs=np.zeros(split.column_count))
    if fold in adjustments:
        solution = replace(solution, slopes=adjustments[fold](solution.to_dense()), columns=slice(None))
    return split.score_fold(fold, solution)[0][[_find_best_within(subsets, size) for size in sizes]]


@dataclass(frozen=True)
class TermSearch:
    """The search that selected a model's terms. `criterion` is "bic", "aic", "cv" or a number of slopes."""

    candidates: str | None
    search: str
    criterion: str | int

    @classmethod
    def from_estimator(cls, estimator: Estimator) -> TermSearch | None:
        """Return the search that the options of `estimator` record, if any."""
        options = estimator.option_values
        if options.get("search") is None:
            return None
        return cls(options["candidates"], options["search"], options["criterion"])

    def build_candidate_frame(self, model_frame: ModelFrame) -> ModelFrame:
        """Return the model frame of all candidate terms, on the table and structure of `model_frame`."""
        candidate_frame = build_model_frame(
            self.candidates or f"{format_expression(model_frame.design.formula.response)} ~ .",
            model_frame.source_table,
            weights=model_frame.weights,
            groups=model_frame.groups,
            time=model_frame.time,
            cluster=model_frame.cluster,
            centred=True,
        )
        design = candidate_frame.design
        if design.formula.response != model_frame.design.formula.response or not design.formula.terms:
            raise RegkitError(
                _(
                    "candidates must be a formula of {name} with at least one term, not {formula}.",
                    name=model_frame.design.response,
                    formula=str(design.formula)[:80],
                )
            )
        return candidate_frame

    def build_cross_validation(self, candidate_frame: ModelFrame, folds: Folds) -> CrossValidation:
        """Return the cross-validation in which each training set has the terms that its own rows select."""
        return CrossValidation(candidate_frame, folds, self._select_terms)

    def compute_held_out_variance(self, estimator: Estimator, model_frame: ModelFrame) -> float:
        """Return the mean weighted squared error of the search and `estimator` together, on new rows."""
        candidate_frame = self.build_candidate_frame(model_frame)
        cross_validation = self.build_cross_validation(candidate_frame, plan_folds(candidate_frame, 10))
        errors = cross_validate(cross_validation, [estimator.fit_fold], cross_validation.get_test_folds())[0]
        assert errors.response_moments is not None
        return float(errors.squared.sum() / errors.response_moments.n)

    def _find_subsets(self, candidates: CandidateTerms, intercept: bool, problem: Problem) -> list[Subset]:
        try:
            subsets = run_search(self.search, candidates, self.criterion == "bic", problem)
        except RegkitError:
            # A training set can be too small for backward steps, or too hard to prune.
            subsets = run_search("forward", candidates, self.criterion == "bic", problem)
        return [subset for subset in subsets if subset.size or intercept] or [Subset((0,), 1, 1.0)]

    def _select_terms(self, training_set: TrainingSet) -> ModelFrame:
        """Return the model frame of the terms that the search selects on the rows of `training_set`."""
        design = training_set.model_frame.design
        candidates, intercept = CandidateTerms.from_design(design), design.formula.intercept
        find_subsets = partial(self._find_subsets, candidates, intercept)
        problem = training_set.build_problem(intercept)
        subsets = find_subsets(problem)
        sizes = [subset.size for subset in subsets]
        if isinstance(self.criterion, int):
            index = _find_best_within(subsets, self.criterion)
        elif self.criterion == "cv" and (split := training_set.inner_split).fold_count > 1:
            adjustments = training_set.inner_adjustments
            errors = [
                compute_size_errors(find_subsets, candidates, sizes, intercept, split, fold, adjustments)
                for fold in range(split.forward, split.fold_count)
            ]
            index = int(np.argmin(split.fold_weights[split.forward :] @ errors))
        else:
            size_penalty = _compute_size_penalty(problem.n, self.criterion != "aic")
            index = int(np.argmin([compute_criterion(s.unexplained, s.size, size_penalty) for s in subsets]))
        terms = tuple(design.formula.terms[term] for term in sorted(subsets[index].terms))
        return replace_terms(training_set.model_frame, terms)
