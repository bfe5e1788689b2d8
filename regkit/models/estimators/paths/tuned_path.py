"""The solutions and cross-validated errors of a family of models indexed by one tuning value."""

from abc import ABC, abstractmethod
from dataclasses import replace
from functools import cached_property, partial
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd

from regkit.design import INTERCEPT, Block, Design, ModelFrame
from regkit.design.row_validation import MAX_MAGNITUDE, build_out_of_range_error
from regkit.messages import Message, Note, RegkitError, _, ngettext
from regkit.models.estimators.paths.estimator import PathEstimator
from regkit.models.model import list_coefficient_names
from regkit.models.validation.cross_validation import CrossValidation
from regkit.models.validation.optimism import build_optimism_notes
from regkit.solvers import Array
from regkit.solvers.paths.methods import MAX_OPTIMALITY_ERROR, TuningValues
from regkit.solvers.paths.problems import Problem
from regkit.solvers.paths.splits import Split
from regkit.solvers.paths.tuning import TuningResult
from regkit.solvers.threads import limit_blas_threads

type TuningChoice = float | str | None


def build_validated_problem(model_frame: ModelFrame, split: Split) -> Problem:
    """Build the solver's problem from all rows, raising `RegkitError` if no path can be fitted to them."""
    if not split.column_count:
        raise RegkitError(_("This method needs at least one predictor."))
    with np.errstate(over="ignore", invalid="ignore"):
        problem = split.build_problem(None, model_frame.design.formula.intercept)
    column_scales = problem.scaling.scale[:-1]
    # Zero variance with a mean that differs from the first value indicates underflow.
    out_of_range_mask = ~np.isfinite(column_scales) | (
        (column_scales < 1 / MAX_MAGNITUDE) & (problem.scaling.offset[:-1] != 0)
    )
    if out_of_range_mask.any():
        raise build_out_of_range_error(model_frame.design.names[int(out_of_range_mask.argmax())])
    if not column_scales.any():
        raise RegkitError(_("Every predictor has the same value in all the rows used."))
    return problem


def _compute_absolute_residuals(solution: Any, step_index: int, block: Block) -> Array:
    return np.abs(block.apply_weights(solution.compute_residuals(block.x, block.y, step_index)))[:, None]


class TunedPath(ABC):
    """Models ordered from the simplest to the most complex, with their cross-validation.

    Tables are built lazily, and each grid value is solved only once.
    """

    # The name of the tuning value: "penalty" or "components".
    parameter: str

    def __init__(
        self,
        estimator: PathEstimator,
        cross_validation: CrossValidation,
        sample: ModelFrame,
        tuned: TuningResult,
    ) -> None:
        self._requested_estimator, self.cross_validation = estimator, cross_validation
        self.sample, self.tuned = sample, tuned
        self.folds, self.split = cross_validation.folds, cross_validation.split

    @classmethod
    def from_estimator(cls, estimator: PathEstimator, cross_validation: CrossValidation) -> Self:
        """Fit and cross-validate the path of `estimator`."""
        model_frame = cross_validation.model_frame
        method, values = estimator.build_method(model_frame), estimator.build_grid(model_frame)
        with limit_blas_threads():
            problem = build_validated_problem(model_frame, cross_validation.split)
            tuned = cross_validation.tune_path(method, values, problem)
        step_index = tuned.validation.best_index if tuned.validation else len(tuned.values) - 1
        sample = model_frame.with_display_scores(
            partial(_compute_absolute_residuals, tuned.solution, step_index)
        )
        return cls(estimator, cross_validation, sample, tuned)

    def _fit_variant(self, values: TuningValues | None, **changes: Any) -> Self:
        """Fit a path with `changes` to the method on the same rows and folds, reusing their split."""
        tuned = self.cross_validation.tune_path(
            replace(self.tuned.method, **changes), values, self.tuned.problem
        )
        return type(self)(self._requested_estimator, self.cross_validation, self.sample, tuned)

    @cached_property
    def estimator(self) -> PathEstimator:
        """The estimator of this path, with stored options only: fold labels become a fold count."""
        fold_count = self.folds.count - self.folds.forward
        return self._requested_estimator.match_method(self.tuned.method, self.tuned.values).with_options(
            folds=fold_count if fold_count > 1 else PathEstimator.folds,
            seed=int(self.folds.seed),
            tuning="best",
        )

    @property
    def method(self) -> str:
        return self.estimator.name

    @property
    def design(self) -> Design:
        return self.sample.design

    @cached_property
    def values(self) -> pd.Index:
        return pd.Index(self.tuned.values, name=self.parameter)

    @cached_property
    def estimates(self) -> pd.DataFrame:
        """The coefficients in the data's units, with one row for each tuning value."""
        solution, intercept = self.tuned.solution, self.design.formula.intercept
        table = np.zeros((len(self.values), intercept + self.split.column_count))
        table[:, intercept:][:, solution.columns] = solution.slopes
        if intercept:
            centre = solution.scaling.origin + solution.scaling.offset
            table[:, 0] = centre[-1] - solution.slopes @ centre[:-1][solution.columns]
        return pd.DataFrame(
            table, self.values, pd.Index(list_coefficient_names(self.design), name="term"), copy=False
        )

    @cached_property
    def standardized(self) -> pd.DataFrame:
        """The slopes in response units per standard deviation of each predictor."""
        return self.estimates.drop(columns=INTERCEPT, errors="ignore") * self.tuned.solution.scaling.std[:-1]

    def leading(self, count: int = 20) -> list[str]:
        """Return the names of the most important terms.

        Parameters
        ----------
        count : int
            The maximum number of terms.

        Returns
        -------
        list of str
            Sorted by standardised magnitude at `best`, then by maximum magnitude along the path.
        """
        magnitudes = np.abs(self.standardized.to_numpy())
        max_magnitudes, validation = magnitudes.max(axis=0), self.tuned.validation
        order = np.lexsort(
            (-max_magnitudes, -magnitudes[validation.best_index] if validation else -max_magnitudes)
        )
        return [self.design.names[j] for j in order[:count] if max_magnitudes[j] > 0]

    @cached_property
    def cv(self) -> pd.DataFrame | None:
        """The cross-validated `mse` and `mse_se` by tuning value; None without cross-validation."""
        validation = self.tuned.validation
        return validation and pd.DataFrame({"mse": validation.mse, "mse_se": validation.mse_se}, self.values)

    @property
    def best(self) -> Any:
        """The tuning value with the lowest held-out error; None without cross-validation."""
        validation = self.tuned.validation
        return validation and self.tuned.values[validation.best_index].item()

    @property
    def one_se(self) -> Any:
        """The tuning value of the simplest model within one standard error of the best."""
        validation = self.tuned.validation
        return validation and self.tuned.values[validation.one_se_index].item()

    @cached_property
    def error_columns(self) -> dict[str, Array]:
        tuned, response_scale = self.tuned, self.tuned.solution.scaling.scale[-1]
        mse = tuned.problem.compute_mse(tuned.solution)
        columns = {"kept": np.count_nonzero(tuned.solution.slopes, axis=1), "mse": mse}
        columns["r2"] = np.where(columns["kept"] > 0, 1 - mse / response_scale**2, 0.0)
        if validation := tuned.validation:
            held_out_r2 = 1 - validation.mse / (validation.baseline_mse or np.nan)
            columns |= {"cv_mse": validation.mse, "cv_mse_se": validation.mse_se, "cv_r2": held_out_r2}
        return columns

    @cached_property
    def errors(self) -> pd.DataFrame:
        """By tuning value: `kept`, training `mse` and `r2`, and with folds `cv_mse`, `cv_mse_se`, `cv_r2`."""
        return pd.DataFrame(self.error_columns, self.values)

    @property
    def optimality(self) -> float:
        """The maximum violation of the optimality conditions beyond rounding in any fold, relative to λ."""
        validation = self.tuned.validation
        return float(
            max(
                self.tuned.solution.optimality_errors.max(),
                validation.optimality_errors.max() if validation else 0.0,
            )
        )

    @cached_property
    def fit_notes(self) -> tuple[Note, ...]:
        notes = [*self.sample.notes, *self.folds.notes]
        constant_columns = np.flatnonzero(self.tuned.solution.scaling.scale[:-1] == 0)
        if names := [self.design.names[j] for j in constant_columns]:
            message = ngettext(
                "{names} is the same in every row used, so its coefficient is 0.",
                "{names} are the same in every row used, so their coefficients are 0.",
                len(names),
                names=names,
            )
            notes.append(Note(message, "constant"))
        if not self.design.formula.intercept:
            notes.append(
                Note(_("Without an intercept, R² is measured from zero, not from the mean."), "uncentred")
            )
        if not self.optimality <= MAX_OPTIMALITY_ERROR:
            message = _(
                "The solver did not reach the exact minimum: it misses by up to {error} times the penalty. "
                "Use larger penalties, or standardise the predictors.",
                error=self.optimality,
            )
            notes.append(Note(message, "not_converged", warning=True))
        return tuple(notes)

    def describe_validation(self) -> Message:
        """State the folds behind the held-out errors, and the rows that they predict."""
        return self.folds.describe(self.sample.n, self.split.compute_response_moments().n)

    def _compute_best_r2(self, cross_validation: CrossValidation) -> float:
        """Return the best held-out R² of this path's method and grid under another fold plan."""
        estimator, model_frame = self._requested_estimator, cross_validation.model_frame
        method = self.tuned.method
        if model_frame.design.formula != self.design.formula:
            method = self.estimator.build_method(model_frame)
        problem = build_validated_problem(model_frame, cross_validation.split)
        validation = cross_validation.tune_path(method, estimator.build_grid(model_frame), problem).validation
        return float(1 - validation.mse.min() / (validation.baseline_mse or np.nan)) if validation else np.nan

    @cached_property
    def notes(self) -> tuple[Note, ...]:
        notes = [*self.fit_notes, *self._build_grid_notes()]
        validation = self.tuned.validation
        if validation:
            r2 = float(self.error_columns["cv_r2"][validation.best_index])
            notes += build_optimism_notes(self.sample, self.folds, r2, self._compute_best_r2)
        if (
            validation
            and (len(self.values) > 1 or self.parameter == "components")
            and validation.mse[validation.best_index] + validation.mse_se[validation.best_index]
            >= validation.baseline_mse
        ):
            message = _("No model on this path predicts held-out rows clearly better than their mean does.")
            notes.append(Note(message, "no_signal", warning=True))
        return tuple(notes)

    def build_model_notes(self, step_index: int) -> list[Note]:
        """Return the notes that concern only the model at `step_index`."""
        return []

    def resolve_value(self, value: TuningChoice = None) -> Any:
        """Resolve `value` (None, "best", "one_se" or a number) to a tuning value."""
        if isinstance(value, Real) and not isinstance(value, bool):
            return self._validate_value(value)
        if value is not None and not (isinstance(value, str) and value in ("best", "one_se")):
            raise RegkitError(_('Choose a model with "best", "one_se" or a number.'))
        if self.tuned.validation:
            return self.one_se if value == "one_se" else self.best
        if len(self.values) == 1:
            return self.tuned.values[0].item()
        raise RegkitError(_("Without cross-validation there is no best model. Choose one by its value."))

    @abstractmethod
    def _validate_value(self, value: Any) -> Any:
        """Return `value` as a tuning value, raising `RegkitError` if it is invalid."""

    @abstractmethod
    def _build_grid_notes(self) -> list[Note]: ...

    @abstractmethod
    def compute_complexity(self, step_index: int) -> dict[str, float]:
        """Return the statistics specific to this type of path for the model at `step_index`."""

    def compute_degrees_of_freedom(self, step_index: int) -> float:
        """Return the effective number of slopes of the model at `step_index`."""
        return self.compute_complexity(step_index)["df"]

    @abstractmethod
    def format_value(self, value: Any) -> Message:
        """Format a tuning value for display, such as "λ = 0.25"."""
