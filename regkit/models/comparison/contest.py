"""Comparison of all methods on one formula by nested cross-validation."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from regkit.design import Data, ModelFrame, build_model_frame
from regkit.messages import Message, Note, RegkitError, _
from regkit.models.comparison.model_ranking import ModelRanking, build_complexity_key
from regkit.models.estimators.base import MISSING_TREATMENTS, Estimator
from regkit.models.estimators.least_squares.estimator import LeastSquares
from regkit.models.estimators.options import Boolean, Choice
from regkit.models.estimators.paths.estimator import PathEstimator
from regkit.models.estimators.paths.tuned_path import build_validated_problem
from regkit.models.estimators.registry import ESTIMATORS
from regkit.models.prediction.equation import Equation, LinearPredictor
from regkit.models.prediction.intervals import validate_level
from regkit.models.printing import Printable, Printout, truncate_text
from regkit.models.subsets.search import TermSearch
from regkit.models.validation.cross_validation import CrossValidation, TrainingSet
from regkit.models.validation.folds import Folds, FoldsOption, plan_folds
from regkit.models.validation.held_out import FoldFitter, compute_held_out_r2, cross_validate
from regkit.models.validation.optimism import build_optimism_notes
from regkit.models.validation.refit import replace_terms
from regkit.progress_bar import show_progress_bar
from regkit.solvers.threads import limit_blas_threads


@dataclass(frozen=True, eq=False, repr=False)
class Contest(Printable):
    """The result of `contest`."""

    sample: ModelFrame
    folds: Folds
    ranking: ModelRanking
    # By method, the median number of non-zero slopes across folds.
    slopes: pd.Series
    notes: tuple[Note, ...]
    # By method, the estimator that was scored. The mean has none.
    estimators: dict[str, Estimator]

    @property
    def table(self) -> pd.DataFrame:
        return self.ranking.table.assign(slopes=self.slopes)

    @property
    def recommended(self) -> str:
        return self.ranking.recommended

    def findings(self) -> list[Message]:
        """Explain the recommendation in plain language.

        Returns
        -------
        list of Message
            The recommended method and, unless it is the mean, its held-out errors.
        """
        if self.recommended != "mean":
            return self.ranking.findings()
        name = self.sample.design.response
        return [_("No method predicts {name} clearly better than its mean does: take the mean.", name=name)]

    def describe_validation(self) -> Message:
        """State the folds behind the held-out errors, and the rows that they predict."""
        return self.folds.describe(
            self.sample.n, self.ranking.held_out_row_count, self.ranking.test_fold_count
        )

    def build_printout(self) -> Printout:
        title = _("Contest: {formula}", formula=truncate_text(str(self.sample.design.formula)))
        return Printout(
            title, self.ranking.to_display_table(), [self.describe_validation(), *self.findings()], self.notes
        )


@show_progress_bar()
def contest(
    formula: str,
    data: Data,
    *,
    folds: FoldsOption = 10,
    groups: str | None = None,
    time: str | None = None,
    seed: int = 0,
    weights: str | None = None,
    missing: str = "drop",
    standardize: bool = True,
    level: float = 0.95,
    search: str | None = None,
    candidates: str | None = None,
    criterion: str | int = "bic",
) -> Contest:
    """Compare the mean and every estimator of it, at default options, by nested cross-validation.

    Parameters
    ----------
    formula : str
        The model formula.
    data : DataFrame or Table
        The training data.
    folds : int, "loo" or array-like, default 10
        The number of folds, leave-one-out, or one fold label for each row; 3 to 50 folds.
    groups, time : str, optional
        The columns of the repeated unit and of the time, which the folds follow.
    seed : int, default 0
        The seed of the fold assignment.
    weights : str, optional
        The name of a column of weights.
    missing : {"drop", "impute_mean"}, default "drop"
        Whether to leave out a row that lacks a predictor, or to impute the mean and add an indicator.
    standardize : bool, default True
        Whether to scale the columns to unit variance for the penalised and component methods.
    level : float, default 0.95
        The confidence level of the intervals for RMSE differences.
    search, candidates, criterion
        The search that selected the terms of `formula`, as for `ols`. It is repeated inside each fold.

    Returns
    -------
    Contest
        The held-out errors by method, and the recommendation.
    """
    level, standardize = validate_level(level), Boolean().validate("standardize", standardize)
    search_options = {"search": search, "candidates": candidates, "criterion": criterion}
    term_search = TermSearch.from_estimator(LeastSquares().with_options(**search_options).validate())
    missing = Choice(MISSING_TREATMENTS).validate("missing", missing)
    if term_search and missing != "drop":
        raise RegkitError(_("{option} does not apply to {other}.", option="missing", other="search"))
    model_frame = build_model_frame(formula, data, weights=weights, groups=groups, time=time, missing=missing)
    if term_search:
        candidate_frame = term_search.build_candidate_frame(model_frame)
        model_frame = replace_terms(candidate_frame, model_frame.design.formula.terms)
        scored = term_search.build_cross_validation(candidate_frame, plan_folds(candidate_frame, folds, seed))
        cross_validation = CrossValidation(model_frame, scored.folds)
    else:
        scored = cross_validation = CrossValidation(model_frame, plan_folds(model_frame, folds, seed))
    fold_plan, test_folds = scored.folds, scored.get_test_folds(nested=True)
    options = {
        "weights": weights,
        "groups": groups,
        "time": time,
        "seed": seed,
        "standardize": standardize,
        "missing": missing,
    }
    with limit_blas_threads():
        build_validated_problem(model_frame, cross_validation.split)
        estimators, notes = _build_entrants(cross_validation, options | (search_options if search else {}))
        fitters: list[FoldFitter] = [_fit_mean, *(partial(_fit_entrant, entrant) for entrant in estimators)]
        errors, equations = cross_validate(scored, fitters, test_folds, parallel=True)
        slope_counts = [[equation.slope_count for equation in fold_equations] for fold_equations in equations]
        median_slope_counts = np.quantile(slope_counts, 0.5, axis=0, method="higher")

        def compute_complexity(index: int) -> tuple[float, ...]:
            if not index:
                return (-1,)
            estimator, df = estimators[index - 1], float(median_slope_counts[index])
            if isinstance(estimator, PathEstimator) and df:
                df = estimator.select_model(estimator.fit_folded(cross_validation)).degrees_of_freedom
            return build_complexity_key(df, estimator.name)

        labels = {"mean": _("The mean alone")} | {entrant.name: entrant.short_label for entrant in estimators}
        ranking = ModelRanking.from_errors(errors, labels, compute_complexity, level)
        if not term_search:
            index = list(labels).index(ranking.recommended)
            compute_r2 = partial(compute_held_out_r2, fitters[index], True)
            notes += build_optimism_notes(model_frame, fold_plan, float(errors.r2[index]), compute_r2)
    if term_search:
        notes.append(
            Note(_("The search that picked the terms is repeated inside each fold."), "search_repeated")
        )
    return Contest(
        model_frame,
        fold_plan,
        ranking,
        pd.Series(median_slope_counts, ranking.table.index),
        (*model_frame.notes, *fold_plan.notes, *notes),
        {estimator.name: estimator for estimator in estimators},
    )


def _build_entrants(
    cross_validation: CrossValidation, options: dict[str, Any]
) -> tuple[list[Estimator], list[Note]]:
    """Return the registered estimators that can be fitted in every fold, and notes on the others."""
    estimators, notes = [], {}
    for estimator_type in ESTIMATORS.values():
        estimator = estimator_type(**estimator_type.filter_options(options))
        # The contest is judged on squared error, which only an estimate of the mean aims at.
        if estimator.estimand != "mean":
            continue
        if reason := estimator.find_exclusion_reason(cross_validation):
            notes[str(reason)] = Note(reason, "no_entry")
        else:
            estimators.append(estimator)
    return estimators, list(notes.values())


def _fit_entrant(estimator: Estimator, training_set: TrainingSet) -> Equation:
    """Fit `estimator`, or the mean if a search selected no term on `training_set`."""
    has_terms = training_set.model_frame.design.formula.terms
    return estimator.fit_fold(training_set) if has_terms else _fit_mean(training_set)


def _fit_mean(training_set: TrainingSet) -> LinearPredictor:
    scaling = training_set.build_problem(intercept=True).scaling
    mean = scaling.origin + scaling.offset
    return LinearPredictor(mean[:-1], float(mean[-1]), np.zeros(len(mean) - 1))
