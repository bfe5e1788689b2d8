"""Comparison of named models on common rows, common folds and a common response scale."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial, reduce
from typing import Any, cast

import numpy as np
import pandas as pd

from regkit.design import INTERCEPT, Block
from regkit.expressions import format_expression
from regkit.messages import Message, Note, RegkitError, _
from regkit.models.comparison.common_rows import find_common_rows
from regkit.models.comparison.model_ranking import ModelRanking, build_complexity_key
from regkit.models.comparison.nested_tests import compute_nested_tests
from regkit.models.estimators.least_squares.covariance_kinds import NEWEY_WEST_KINDS
from regkit.models.estimators.least_squares.fit import Fit
from regkit.models.estimators.paths.path import Path
from regkit.models.model import Model, to_model
from regkit.models.prediction.intervals import validate_level
from regkit.models.prediction.response_scale import ResponseScale
from regkit.models.printing import HEADINGS, Printable, Printout
from regkit.models.subsets.search import TermSearch
from regkit.models.validation.cross_validation import CrossValidation
from regkit.models.validation.folds import Folds, FoldsOption, are_fold_labels, choose_scheme, plan_folds
from regkit.models.validation.held_out import (
    compute_held_out_r2,
    compute_training_errors,
    cross_validate,
    join_errors,
)
from regkit.models.validation.optimism import build_optimism_notes
from regkit.models.validation.refit import get_used_rows, rebuild_model_frame, refit_on_rows
from regkit.progress import track_stage
from regkit.progress_bar import show_progress_bar
from regkit.solvers.threads import limit_blas_threads
from regkit.tables.structure import Structure


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Printable):
    """The result of `compare`."""

    # The models, each fitted on the common rows.
    models: dict[str, Model]
    # The scale of the errors: the common response, or the untransformed response if the transforms differ.
    response: str
    folds: Folds
    ranking: ModelRanking
    # By model, on the training rows: `method n slopes r2`, and for least squares `adj_r2 aic bic`.
    training_statistics: pd.DataFrame
    notes: tuple[Note, ...]

    @property
    def statistics(self) -> pd.DataFrame:
        """`training_statistics` joined with the held-out errors in `ranking.table`."""
        return self.training_statistics.join(self.ranking.table)

    @property
    def recommended(self) -> str:
        """The name of the simplest model whose held-out error is indistinguishable from the best."""
        return self.ranking.recommended

    def side_by_side(self, column: str) -> pd.DataFrame:
        """Return one column of every model's coefficient table.

        Parameters
        ----------
        column : str
            A column of `coefficients`, such as `estimate` or `std_error`.

        Returns
        -------
        DataFrame
            Terms by models, with NaN where a model lacks the term.
        """
        table = pd.concat(
            {name: model.coefficients[column] for name, model in self.models.items()}, axis=1, sort=False
        )
        return table.iloc[np.argsort(table.index != INTERCEPT, kind="stable")]

    @cached_property
    def coefficients(self) -> pd.DataFrame:
        return self.side_by_side("estimate")

    @cached_property
    def tests(self) -> pd.DataFrame:
        """The F test of each pair of nested least-squares models."""
        return compute_nested_tests(
            {
                name: cast(Fit, model)
                for name, model in self.models.items()
                if model.estimator.capabilities.least_squares or model.absorbed_factors
            }
        )

    def findings(self) -> list[Message]:
        """Explain the recommendation in plain language.

        Returns
        -------
        list of Message
            The recommended model and its held-out errors.
        """
        return self.ranking.findings()

    def describe_validation(self) -> Message:
        """State the folds behind the held-out errors, and the rows that they predict."""
        row_count, ranking = int(self.training_statistics["n"].iloc[0]), self.ranking
        return self.folds.describe(row_count, ranking.held_out_row_count, ranking.test_fold_count)

    def to_display_table(self) -> pd.DataFrame:
        """Return the statistics for display, without `method`, `n` and all-NaN columns."""
        return (
            self.training_statistics.drop(columns=["method", "n"])
            .join(self.ranking.to_display_table())
            .dropna(axis=1, how="all")
        )

    def build_printout(self) -> Printout:
        display_table = self.to_display_table()
        table = pd.concat(
            [
                display_table.astype(object).T.rename(index=lambda name: str(HEADINGS[name])),
                self.coefficients,
            ]
        )
        test_messages = [
            _(
                "{smaller} against {larger}: F = {f:4} on {df} and {df_residual} degrees of freedom, "
                "{p_value:p}.",
                **row,
            )
            for row in self.tests.to_dict("records")
        ]
        tuning_messages = [
            _("{name} · {model}", name=name, model=tuning)
            for name, model in self.models.items()
            if (tuning := model.describe_tuning())
        ]
        title = _("Models of {name}", name=self.response)
        return Printout(
            title,
            table,
            [self.describe_validation(), *self.findings(), *tuning_messages, *test_messages],
            self.notes,
        )


@show_progress_bar()
def compare(
    models: Mapping[str, Model | Path] | Sequence[Model | Path],
    *,
    folds: FoldsOption = 10,
    groups: str | None = None,
    time: str | None = None,
    seed: int = 0,
    level: float = 0.95,
) -> Comparison:
    """Cross-validate fitted models on the same rows and folds.

    Models are refitted on their common rows if necessary. A tuning value that was selected by
    cross-validation, and terms that `select` selected, are selected again within each fold.

    Parameters
    ----------
    models : mapping or sequence
        Fits, paths (evaluated at their best tuning value) or path models, optionally by name.
    folds : int, "loo" or array-like, default 10
        The number of folds, leave-one-out, or one fold label for each row.
    groups, time : str, optional
        The columns of the repeated unit and of the time, which the folds follow. By default, those of the
        models; a cluster column counts as the unit.
    seed : int, default 0
        The seed of the fold assignment.
    level : float, default 0.95
        The confidence level of the intervals for RMSE differences.

    Returns
    -------
    Comparison
        The statistics, coefficients, nested tests and recommendation.
    """
    input_models, level = _normalize_models(models), validate_level(level)
    structure, is_serial = Structure(groups, time), False
    if not structure and not are_fold_labels(folds):
        structure, is_serial = _find_structure(input_models), any(map(_is_serial, input_models.values()))
    searches = [TermSearch.from_estimator(model.estimator) for model in input_models.values()]
    # A searched model is validated on all its candidate terms.
    input_frames = {
        name: search.build_candidate_frame(model.sample) if search else model.sample
        for (name, model), search in zip(input_models.items(), searches, strict=True)
    }
    row_subsets = find_common_rows(input_frames, structure)
    refitted_models, model_frames = {}, []
    for (name, model), search, rows in zip(input_models.items(), searches, row_subsets, strict=True):
        refitted_models[name] = refit_on_rows(model, rows)
        own_frame = refitted_models[name].sample
        model_frames.append(
            rebuild_model_frame(input_frames[name], rows, structure)
            if search
            else rebuild_model_frame(own_frame, get_used_rows(own_frame), structure)
        )
    original_frame = next(iter(input_frames.values()))
    is_rebuilt = model_frames[0].source_table is not original_frame.source_table
    if is_rebuilt and original_frame.source_table.is_large:
        if isinstance(folds, Collection) and not isinstance(folds, str):
            raise RegkitError(_("On a table read in blocks, fold labels need models that use the same rows."))
        is_rebuilt = False
    if is_rebuilt and isinstance(folds, Collection) and len(folds) == len(original_frame.used_mask):
        folds = (
            folds
            if isinstance(folds, str)
            else np.array(list(folds), dtype=object)[np.asarray(row_subsets[0])]
        )
    fold_plan = plan_folds(model_frames[0], folds, seed, choose_scheme(model_frames, is_serial))
    estimators = [model.build_refit_estimator() for model in input_models.values()]
    test_folds = CrossValidation(model_frames[0], fold_plan).get_test_folds(
        nested=any(estimator.is_tuned_by_folds for estimator in estimators)
    )

    transforms_differ = len({model_frame.design.formula.response for model_frame in model_frames}) > 1
    use_weights = len({model_frame.weights for model_frame in model_frames}) == 1
    scales = [
        ResponseScale.from_model_frame(model_frame) if transforms_differ else None
        for model_frame in model_frames
    ]
    _check_scales(input_models, scales)
    errors, training_statistics = [], []
    for model_index, (model, estimator, search, model_frame, scale) in enumerate(
        zip(refitted_models.values(), estimators, searches, model_frames, scales, strict=True)
    ):
        with track_stage(model_index, len(model_frames)), limit_blas_threads():
            held_out_errors, _equations = cross_validate(
                (search.build_cross_validation if search else CrossValidation)(model_frame, fold_plan),
                [estimator.fit_fold],
                test_folds,
                weighted=use_weights,
                scale=scale,
            )
            errors.append(held_out_errors)
            training_r2 = compute_training_errors(model.sample, model.equation, use_weights, scale).r2[0]
            training_statistics.append(_compute_training_statistics(model, float(training_r2), scale))

    compute_complexity = partial(_compute_complexity, list(refitted_models.values()))
    ranking = ModelRanking.from_errors(
        join_errors(errors), {name: name for name in input_models}, compute_complexity, level
    )
    index = list(input_models).index(ranking.recommended)
    compute_r2 = partial(compute_held_out_r2, estimators[index].fit_fold, estimators[index].is_tuned_by_folds)
    # The check refits fixed terms on the model's own scale, so its R² is comparable only in that case.
    optimism_notes = (
        []
        if searches[index] or transforms_differ or not use_weights
        else build_optimism_notes(model_frames[index], fold_plan, float(errors[index].r2[0]), compute_r2)
    )
    response = (
        format_expression(scales[0].base_expression, str) if scales[0] else model_frames[0].design.response
    )
    notes = (
        *_generate_notes(input_models, refitted_models, response if transforms_differ else None, use_weights),
        *fold_plan.notes,
        *optimism_notes,
    )
    return Comparison(
        refitted_models,
        response,
        fold_plan,
        ranking,
        pd.DataFrame(training_statistics, ranking.table.index),
        notes,
    )


def _normalize_models(models: Any) -> dict[str, Model]:
    """Validate `models` and return them by name, with each path replaced by its best model."""
    if isinstance(models, list | tuple):
        models = {
            str(_("Model {number}", number=model_number)): model
            for model_number, model in enumerate(models, 1)
        }
    if (
        not isinstance(models, Mapping)
        or not models
        or not all(hasattr(model, "estimator") for model in models.values())
    ):
        raise RegkitError(
            _("Give fitted models by name, as in {example}.", example='compare({"a": fit, "b": path})')
        )
    return {str(name): to_model(model) for name, model in models.items()}


def _find_structure(models: Mapping[str, Model]) -> Structure:
    """Return the first unit column and the first time column that any of `models` uses."""
    model_frames = [model.sample for model in models.values()]
    structures = (Structure(frame.groups or frame.cluster, frame.time) for frame in model_frames)
    return reduce(Structure.fill_from, structures)


def _is_serial(model: Model) -> bool:
    """Return whether `model` treats its rows as a time series: by its covariance, or by a time alone."""
    model_frame, options = model.sample, model.estimator.option_values
    has_only_time = model_frame.time and not (model_frame.groups or model_frame.cluster)
    return bool(has_only_time) or options.get("covariance") in NEWEY_WEST_KINDS


def _compute_complexity(models: Sequence[Model], index: int) -> tuple[float, ...]:
    model = models[index]
    return build_complexity_key(model.degrees_of_freedom, model.method, model.statistics.get("components", 0))


def _check_scales(models: Mapping[str, Model], scales: Sequence[ResponseScale | None]) -> None:
    """Raise `RegkitError` if a model's response transform cannot be inverted."""
    for (name, model), scale in zip(models.items(), scales, strict=True):
        if (
            scale
            and scale.base_expression
            != ResponseScale.from_expression(model.design.formula.response).base_expression
        ):
            message = _(
                "{name} cannot be compared with the others: {response} cannot be turned back into its own "
                "units.",
                name=name,
                response=model.design.response,
            )
            raise RegkitError(message, "different_responses")


def _compute_training_statistics(model: Model, r2: float, scale: ResponseScale | None) -> dict[str, Any]:
    """Return the row of `Comparison.training_statistics` for `model`."""
    # Otherwise an intercept-only model would report rounding error as its R².
    n, r2 = model.statistics["n"], r2 if abs(r2) > 1e-13 else 0.0
    row = {"method": model.method, "n": n, "slopes": model.equation.slope_count, "r2": r2}
    if "aic" not in model.statistics or not model.estimator.capabilities.standard_errors:
        return row | dict.fromkeys(["adj_r2", "aic", "bic"], np.nan)
    # The Jacobian converts the likelihood of the transformed response to the original scale.
    jacobian_correction = (
        2 * model.sample.reduce(partial(_sum_log_jacobian, scale), float.__add__)
        if scale and scale.inverse_steps
        else 0.0
    )
    criteria = {name: model.statistics[name] + jacobian_correction for name in ("aic", "bic")}
    return row | {"adj_r2": 1 - (1 - r2) * (n - 1) / model.statistics["df_residual"]} | criteria


def _sum_log_jacobian(scale: ResponseScale, block: Block) -> float:
    return float(scale.compute_log_jacobian(block.y).sum())


def _generate_notes(
    input_models: Mapping[str, Model],
    refitted_models: Mapping[str, Model],
    original_response: str | None,
    use_weights: bool,
) -> Iterator[Note]:
    """Yield notes on refitting, differing response transforms or weights, and selected terms."""
    if refitted_names := [name for name in input_models if refitted_models[name] is not input_models[name]]:
        message = _(
            "The models are compared on the {count} rows that all can use. Refitted on those rows: {names}.",
            count=refitted_models[refitted_names[0]].sample.n,
            names=refitted_names,
        )
        yield Note(message, "common_rows")
    if original_response:
        message = _(
            "The models transform the response differently, so R², errors, AIC and BIC are all measured on "
            "{name} itself. Coefficients stay on each model's own scale.",
            name=original_response,
        )
        yield Note(message, "own_scale")
    estimands = {name: model.estimator.estimand for name, model in input_models.items()}
    if names := [name for name, estimand in estimands.items() if estimand not in ("mean", "typical", 0.5)]:
        message = _(
            "The errors of {names} are large by design: a quantile other than the median lies above or below "
            "most rows. Compare the coefficients, not the ranking.",
            names=names,
        )
        yield Note(message, "quantile_errors", warning=True)
    if names := [name for name, estimand in estimands.items() if estimand in ("typical", 0.5)]:
        message = _(
            "RMSE favours a fit of the mean, and a few far-out rows can decide it. Judge {names} by the "
            "held-out MAE too.",
            names=names,
        )
        yield Note(message, "robust_errors")
    if not use_weights:
        yield Note(
            _("The models use different weights, so their errors are measured without any."), "weights"
        )
    searched_names = [
        name for name, model in input_models.items() if TermSearch.from_estimator(model.estimator)
    ]
    if searched_names:
        message = _(
            "The search that picked the terms of {names} is repeated inside each fold, so the held-out "
            "errors are fair. The other statistics are optimistic.",
            names=searched_names,
        )
        yield Note(message, "search_repeated")
    if selected_names := [
        name
        for name, model in input_models.items()
        if model.estimator.option_values.get("selected") and name not in searched_names
    ]:
        message = _(
            "The terms of {names} were picked by a search on these same rows, so their p-values and held-out "
            "errors are optimistic.",
            names=selected_names,
        )
        yield Note(message, "selected", warning=True)
