"""The model at one tuning value of a path."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, Literal

import numpy as np
import pandas as pd

from regkit.design import Block
from regkit.messages import Message, Note, _
from regkit.models.estimators.paths.estimator import PathEstimator
from regkit.models.estimators.paths.tuned_path import TunedPath
from regkit.models.model import Model
from regkit.models.prediction.equation import LinearPredictor
from regkit.models.prediction.scaled_intervals import HeldOutEncoding
from regkit.models.validation.folds import Folds
from regkit.solvers import Array

# Above this row count, the selection bias in the errors of the best tuning value is negligible.
MAX_BIAS_CORRECTION_ROWS = 20_000


class PathModel[PathT: TunedPath = Any](Model):
    """The model at index `step_index` of a path's tuning values."""

    estimator: PathEstimator

    def __init__(self, path: PathT, step_index: int, searched_path: TunedPath) -> None:
        # The model has the notes of `searched_path`, the path on which its tuning value was chosen.
        self.path, self.step_index, self._searched_path = path, step_index, searched_path
        self.value = path.tuned.values[step_index].item()
        self.relaxed: bool = getattr(path.tuned.method, "relaxed", False)
        solution = path.tuned.solution
        centre = solution.scaling.origin + solution.scaling.offset
        equation = LinearPredictor(centre[:-1], float(centre[-1]), solution.to_dense(step_index))
        super().__init__(path.estimator.with_options(tuning=self.value), path.sample, equation)

    @property
    def result(self) -> PathT:
        return self.path

    @property
    def tuning_rule(self) -> Literal["best", "one_se"] | None:
        """The cross-validation rule that selects this model's tuning value; None if neither does."""
        validation = self.path.tuned.validation
        if not validation or len(validation.mse) == 1:
            return None
        if self.step_index == validation.best_index:
            return "best"
        return "one_se" if self.step_index == validation.one_se_index else None

    def build_refit_estimator(self, row_positions: np.ndarray | None = None) -> PathEstimator:
        folds, rule = self.path.folds, self.tuning_rule
        folds_option: Any = self.estimator.folds if folds.count > 1 else None
        if folds.labels is not None and row_positions is not None:
            folds_option = folds.labels[np.cumsum(self.sample.used_mask)[row_positions] - 1]
        estimator = self.estimator.with_grid(
            self.path.tuned.values[slice(None) if rule else [self.step_index]]
        )
        return replace(estimator, folds=folds_option, tuning=rule or self.value)

    @cached_property
    def _errors(self) -> dict[str, float]:
        return {name: column[self.step_index].item() for name, column in self.path.error_columns.items()}

    @cached_property
    def statistics(self) -> Mapping[str, float]:
        """`n`, the tuning value, a row of the path's `errors`, and `df` for a penalised model."""
        return {
            "n": self.sample.n,
            self.path.parameter: self.value,
            **self._errors,
            **self.path.compute_complexity(self.step_index),
        }

    @cached_property
    def notes(self) -> tuple[Note, ...]:
        model_notes = self.path.build_model_notes(self.step_index)
        return tuple(dict.fromkeys([*self._searched_path.notes, *self.path.fit_notes, *model_notes]))

    @cached_property
    def standardized(self) -> pd.Series:
        """The slopes in response units per standard deviation of each predictor."""
        slopes = self.equation.slopes * self.path.tuned.solution.scaling.std[:-1]
        return pd.Series(slopes, pd.Index(self.design.names, name="term"), name="standardized")

    @property
    def degrees_of_freedom(self) -> float:
        return self.path.compute_degrees_of_freedom(self.step_index)

    def describe_tuning(self) -> Message:
        return self.path.format_value(self.value)

    @property
    def kept(self) -> list[str]:
        """The names of the design columns with a non-zero coefficient."""
        return [self.design.names[j] for j in np.flatnonzero(self.equation.slopes)]

    def compute_held_out_residuals(self) -> Array | None:
        return self._compute_step_residuals(self.step_index) if self.path.tuned.validation else None

    def _compute_step_residuals(self, step_index: int) -> Array:
        """Return the out-of-fold residuals of `sample.rows` at `step_index`."""
        validation, cross_validation = self.path.tuned.validation, self.path.cross_validation
        assert validation is not None
        if validation.residuals is not None:
            residuals: Array = validation.residuals[step_index].copy()
            return residuals
        compute_residuals = partial(_compute_held_out_residuals, self.path.folds, step_index, False)
        residuals = np.full(len(self.sample.rows.y), np.nan)
        for model_frame, solutions in cross_validation.iter_encodings(validation.solutions, self.sample):
            # Each encoding fills the rows of its own folds, and `fmax` ignores the NaN of the others.
            np.fmax(
                residuals, _map_rows(model_frame.rows, partial(compute_residuals, solutions)), out=residuals
            )
        return residuals

    def list_held_out_encodings(self) -> list[HeldOutEncoding]:
        validation = self.path.tuned.validation
        if validation is None or validation.residuals is not None:
            return []
        compute_residuals = partial(_compute_held_out_residuals, self.path.folds, self.step_index, False)
        encodings = self.path.cross_validation.iter_encodings(validation.solutions, self.sample)
        return [(frame, partial(compute_residuals, solutions)) for frame, solutions in encodings]

    def compute_held_out_distribution(self) -> Array | None:
        validation = self.path.tuned.validation
        if validation is None or validation.residuals is not None:
            return super().compute_held_out_distribution()
        compute_residuals = partial(_compute_held_out_residuals, self.path.folds, self.step_index, True)
        encodings = self.path.cross_validation.iter_encodings(validation.solutions, self.sample)
        return np.concatenate(
            [
                frame.compute_distribution(partial(compute_residuals, solutions))
                for frame, solutions in encodings
            ]
        )

    @cached_property
    def calibration_residuals(self) -> Array | None:
        """The held-out residuals, corrected for selection bias.

        The errors at the best tuning value are optimistic because they selected it. Each fold therefore
        contributes its errors at the value that the other folds select.
        """
        path, model_frame, validation = self.path, self.sample, self.path.tuned.validation
        if (
            validation is None
            or self.step_index != validation.best_index
            or len(validation.fold_mse) <= 1
            or model_frame.n > MAX_BIAS_CORRECTION_ROWS
            or not model_frame.holds_all_rows
        ):
            return self.compute_held_out_residuals()
        first_fold = int(path.folds.forward)
        fold_sse = validation.fold_mse * path.split.fold_weights[first_fold:, None]
        step_indices = (fold_sse.sum(axis=0) - fold_sse).argmin(axis=1)
        fold_codes, errors = path.folds.assign_rows(model_frame.rows), np.full(model_frame.n, np.nan)
        for step_index in set(step_indices.tolist()):
            row_mask = np.isin(fold_codes, first_fold + np.flatnonzero(step_indices == step_index))
            errors[row_mask] = self._compute_step_residuals(step_index)[row_mask]
        return errors

    def describe_performance(self) -> Message:
        """Describe the tuning value and the held-out error, or the training R² without cross-validation."""
        errors, value_label = self._errors, self.path.format_value(self.value)
        if "cv_mse" not in errors:
            return _("{where}, training R² {r2}.", where=value_label, r2=errors["r2"])
        return _(
            "{where}, held-out RMSE {rmse:4}, held-out R² {r2}.",
            where=value_label,
            rmse=errors["cv_mse"] ** 0.5,
            r2=errors["cv_r2"],
        )

    def describe_fit(self) -> list[Message]:
        selected_count, term_count = len(self.kept), len(self.equation.slopes)
        lines = [*super().describe_fit(), self.describe_performance()]
        if self.path.tuned.validation:
            lines.append(self.path.describe_validation())
        if selected_count < term_count:
            lines.append(_("Terms kept: {kept} of {total}.", kept=selected_count, total=term_count))
        if self.relaxed:
            lines.append(_("The terms kept are refitted by least squares."))
        return lines


def _map_rows(rows: Block, compute_values: Callable[[Block], Array]) -> Array:
    return np.concatenate(rows.reduce(lambda block: [compute_values(block)], list.__add__))


def _compute_held_out_residuals(
    folds: Folds, step_index: int, weighted: bool, solutions: Mapping[int, Any], block: Block
) -> Array:
    """Return each row's residual under the model fitted without its fold; NaN if it is never held out."""
    fold_codes, residuals = folds.assign_rows(block), np.full(len(block.y), np.nan)
    for fold, solution in solutions.items():
        row_indices = np.flatnonzero(fold_codes == fold)
        residuals[row_indices] = solution.compute_residuals(block.x, block.y, step_index, row_indices)
    return block.apply_weights(residuals) if weighted else residuals
