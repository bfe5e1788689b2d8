"""Subset selection of formula terms for least squares."""

import operator
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import pandas as pd

from regkit.design import Block, Data, ModelFrame, build_model_frame
from regkit.messages import Message, Note, RegkitError, _, build_unknown_name_error, ngettext
from regkit.models.estimators.least_squares.estimator import CRITERIA, SEARCHES, LeastSquares
from regkit.models.estimators.least_squares.fit import SELECTION_NOTE, Fit
from regkit.models.estimators.paths.tuned_path import build_validated_problem
from regkit.models.printing import Printable, Printout, truncate_text
from regkit.models.subsets.best_subsets import MAX_OPERATIONS, estimate_exhaustive_operations
from regkit.models.subsets.search import MAX_FORWARD_TERMS, compute_size_errors, run_search
from regkit.models.subsets.subset_search import CandidateTerms, Subset
from regkit.models.validation.cross_validation import CrossValidation, TrainingSet
from regkit.models.validation.folds import Folds, FoldsOption, plan_folds
from regkit.progress import track_stage
from regkit.progress_bar import show_progress_bar
from regkit.solvers import Array
from regkit.solvers.paths.problems import Problem
from regkit.solvers.subsets.elimination import EXACT_FIT_TOLERANCE
from regkit.solvers.threads import limit_blas_threads

# In array elements computed: up to 20 single-column terms are searched exhaustively by default.
MAX_DEFAULT_EXHAUSTIVE_OPERATIONS = 2e7
# Pruning depends on the data. A best-subset search that could exceed its limit is repeated in the folds only
# if it finishes on all rows within this many operations, a fraction of a second.
MAX_TRIAL_OPERATIONS = 5e7


@dataclass(frozen=True, eq=False, repr=False)
class Selection(Printable):
    """The result of `select`.

    `table` has the best subset found for each number of slopes: `terms r2 aic bic`, and `cv_rmse` if
    `criterion` is `cv`.
    """

    sample: ModelFrame
    search: str
    criterion: str
    subsets: dict[int, Subset]
    table: pd.DataFrame
    # The number of slopes in the selected subset.
    size: int
    notes: tuple[Note, ...]
    # The text of the formula with all candidate terms.
    candidates: str
    # For `cv`: the folds, and the rows that they predict.
    validation_summary: Message | None

    def format_formula(self, size: int) -> str:
        """Return the formula of the best subset with `size` slopes."""
        if size not in self.subsets:
            raise RegkitError(_("Choose a number of slopes among {sizes:or}.", sizes=list(self.subsets)))
        full_formula = self.sample.design.formula
        return str(
            replace(
                full_formula,
                terms=tuple(full_formula.terms[term] for term in sorted(self.subsets[size].terms)),
            )
        )

    @property
    def formula(self) -> str:
        return self.format_formula(self.size)

    def build_estimator(self, size: int) -> LeastSquares:
        """Return the estimator of the subset with `size` slopes, which records this search."""
        return LeastSquares(
            weights=self.sample.weights,
            groups=self.sample.groups,
            time=self.sample.time,
            selected=True,
            search=self.search,
            candidates=self.candidates,
            criterion=self.criterion if size == self.size else int(size),
        )

    def at(self, size: int) -> Fit:
        """Fit the best subset of a given size on all rows that are complete for its terms.

        Parameters
        ----------
        size : int
            The number of slopes, from the index of `table`.

        Returns
        -------
        Fit
            The fit, with a note that its terms were selected.
        """
        formula = self.format_formula(size)
        return self.build_estimator(size).fit_formula(formula, self.sample.source_table)

    @cached_property
    def fit(self) -> Fit:
        return self.at(self.size)

    def findings(self) -> list[Message]:
        terms, criterion = list(self.table["terms"][self.size]), CRITERIA[self.criterion]
        if not terms:
            return [_("{criterion} keeps no term: none earns its place.", criterion=criterion)]
        return [
            ngettext(
                "{criterion} keeps {n} term of {total}: {terms}.",
                "{criterion} keeps {n} terms of {total}: {terms}.",
                len(terms),
                criterion=criterion,
                total=len(self.sample.design.formula.terms),
                terms=terms,
            )
        ]

    def to_display_table(self) -> pd.DataFrame:
        terms = [truncate_text(" + ".join(terms)) for terms in self.table["terms"]]
        return self.table.drop(columns="terms").assign(terms=terms)

    def build_printout(self) -> Printout:
        title = _("{method}: {formula}", method=SEARCHES[self.search], formula=truncate_text(self.formula))
        return Printout(
            title,
            self.to_display_table(),
            [*self.findings(), *filter(None, [self.validation_summary])],
            self.notes,
        )


@show_progress_bar()
def select(
    formula: str,
    data: Data,
    *,
    search: str | None = None,
    criterion: str = "bic",
    weights: str | None = None,
    folds: FoldsOption = 10,
    groups: str | None = None,
    time: str | None = None,
    seed: int = 0,
) -> Selection:
    """Select a subset of the terms of `formula` for least squares.

    A term enters with all its columns. An interaction or a power requires its lower-order terms.

    Parameters
    ----------
    formula : str
        The formula with all candidate terms.
    data : DataFrame or Table
        The training data.
    search : {"best", "forward", "backward"}, optional
        By default `best` for up to 20 terms, else `forward`.
    criterion : {"bic", "aic", "cv"}, default "bic"
        The criterion that selects the size. `cv` repeats the search within each fold.
    weights : str, optional
        The name of a column of weights.
    folds : int, "loo" or array-like, default 10
        For `cv`: the number of folds, leave-one-out, or one fold label for each row.
    groups, time : str, optional
        The columns of the repeated unit and of the time. `.` skips them; the folds and the fit follow them.
    seed : int, default 0
        The seed of the fold assignment.

    Returns
    -------
    Selection
        The best subset of each size, and the selected model.
    """
    for choice, choices in ((search or "best", SEARCHES), (criterion, CRITERIA)):
        if not isinstance(choice, str) or choice not in choices:
            raise build_unknown_name_error(
                _("There is no option named {name}.", name=str(choice)), str(choice), choices
            )
    uses_cv = criterion == "cv"
    model_frame = build_model_frame(formula, data, weights=weights, groups=groups, time=time, centred=True)
    design, intercept = model_frame.design, model_frame.design.formula.intercept
    if design.levels and not intercept:
        raise RegkitError(_("Selecting among categories needs the intercept: remove the 0 from the formula."))
    fold_plan = plan_folds(model_frame, folds, seed) if uses_cv else Folds(1, model_frame.n)
    cross_validation = CrossValidation(model_frame, fold_plan)
    test_folds = cross_validation.get_test_folds() if uses_cv else range(0)
    candidates = CandidateTerms.from_design(design)
    exhaustive_operations = estimate_exhaustive_operations(candidates)
    search = search or ("best" if exhaustive_operations <= MAX_DEFAULT_EXHAUSTIVE_OPERATIONS else "forward")
    needs_trial = uses_cv and exhaustive_operations > MAX_OPERATIONS
    find_subsets = partial(run_search, search, candidates, criterion == "bic")

    with limit_blas_threads():
        split = cross_validation.split
        full_problem = build_validated_problem(model_frame, split)
        with track_stage(0, 1 + uses_cv):
            best_subsets = find_subsets(full_problem, MAX_TRIAL_OPERATIONS if needs_trial else MAX_OPERATIONS)
        subsets = {subset.size: subset for subset in best_subsets if subset.size or intercept}
        if not subsets:
            raise RegkitError(_("There are too few rows to select any term."))
        columns = _compute_criteria(model_frame, full_problem, subsets)
        if uses_cv:
            with track_stage(1, 2):
                score_fold = partial(_compute_fold_errors, find_subsets, candidates, list(subsets))
                fold_errors = list(cross_validation.map_folds(score_fold, test_folds).values())
            columns["cv_rmse"] = np.sqrt(
                np.average(fold_errors, axis=0, weights=split.fold_weights[test_folds.start :])
            )
    # Select the smallest size among those tied within rounding error.
    tolerance = 1e-6 * full_problem.scaling.scale[-1] if uses_cv else 0.0
    scores, sizes = columns["cv_rmse" if uses_cv else criterion], np.array(list(subsets))
    size = int(sizes[np.argmax(scores <= scores.min() + tolerance)])
    table = pd.DataFrame(columns, pd.Index(sizes, name="slopes"), copy=False)
    notes = [*model_frame.notes, *fold_plan.notes, SELECTION_NOTE]
    if split.column_count >= model_frame.n - 2 and not uses_cv:
        message = _(
            "With about as many terms as rows, or more, BIC and AIC keep far too many. Choose "
            "cross-validation."
        )
        notes.append(Note(message, "too_wide", warning=True))
    elif (groups or time) and not uses_cv:
        message = _(
            "BIC and AIC count every row as independent, so they keep too many terms if rows repeat a unit "
            "or follow one another in time. Choose cross-validation."
        )
        notes.append(Note(message, "dependent_rows", warning=True))
    if search == "forward" and MAX_FORWARD_TERMS <= len(subsets[size].terms) < len(candidates.spans):
        message = _(
            "The search stopped at {count} slopes, and more may be better. Try the LASSO.", count=size
        )
        notes.append(Note(message, "grid_edge", warning=True))
    summary = fold_plan.describe(model_frame.n, split.compute_response_moments().n) if uses_cv else None
    return Selection(
        model_frame, search, criterion, subsets, table, size, tuple(notes), str(formula), summary
    )


def _compute_criteria(
    model_frame: ModelFrame, full_problem: Problem, subsets: dict[int, Subset]
) -> dict[str, np.ndarray]:
    """Return the terms, R², AIC and BIC of `subsets`."""
    n, term_labels = model_frame.n, list(model_frame.design.term_columns)
    weight_sum, log_weight_sum = (
        model_frame.reduce(_sum_weights, operator.add) if model_frame.weights else (n, 0.0)
    )
    unexplained = np.array([subset.unexplained for subset in subsets.values()])
    rss = np.maximum(unexplained, EXACT_FIT_TOLERANCE) * full_problem.scaling.scale[-1] ** 2 * weight_sum
    deviance = n * (np.log(2 * np.pi * rss / n) + 1) - log_weight_sum
    coefficient_counts = np.array(list(subsets)) + model_frame.design.formula.intercept
    labels = (tuple([term_labels[term] for term in sorted(subset.terms)]) for subset in subsets.values())
    return {
        "terms": np.fromiter(labels, object),
        "r2": np.where(unexplained < 1 - EXACT_FIT_TOLERANCE, 1 - np.maximum(unexplained, 0), 0.0),
        "aic": deviance + 2 * coefficient_counts,
        "bic": deviance + np.log(n) * coefficient_counts,
    }


def _sum_weights(block: Block) -> Array:
    """Return the sum of the weights of `block` and the sum of their logarithms."""
    assert block.weights is not None
    return np.array([block.weights.sum(), np.log(block.weights).sum()])


def _compute_fold_errors(
    find_subsets: Callable[[Problem], list[Subset]],
    candidates: CandidateTerms,
    sizes: list[int],
    training_set: TrainingSet,
) -> Array:
    """Search `training_set`; return the held-out error of its best subset within each of `sizes`."""
    encoded, intercept = training_set.encoded, training_set.model_frame.design.formula.intercept
    return compute_size_errors(
        find_subsets, candidates, sizes, intercept, encoded.split, training_set.fold, encoded.adjustments
    )
