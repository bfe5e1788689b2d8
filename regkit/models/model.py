"""The base class of all fitted models."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from regkit.design import INTERCEPT, Data, Design, ModelFrame
from regkit.messages import Message, Note, RegkitError, _
from regkit.models.estimators.base import Estimator
from regkit.models.printing import Printable, Printout, truncate_text
from regkit.models.printing.cells import COEFFICIENT_COLUMNS
from regkit.progress_bar import show_progress_bar
from regkit.solvers import Array
lazy from regkit.models.inference.marginal.contract import EffectInference
lazy from regkit.models.inference.marginal.contributions import compute_contributions
lazy from regkit.models.inference.marginal.counterfactuals import FittedRows
lazy from regkit.models.inference.marginal.returns import estimate_returns
lazy from regkit.models.inference.marginal.tables import estimate_contrasts, estimate_means, estimate_slopes
lazy from regkit.models.inference.phrases import Units
lazy from regkit.models.prediction.equation import LinearPredictor
lazy from regkit.models.prediction.extrapolation import AliasRelations
lazy from regkit.models.prediction.intervals import HeldOutIntervals, Intervals
lazy from regkit.models.prediction.predictor import Predictor
lazy from regkit.models.prediction.scaled_intervals import (
    HeldOutEncoding,
    build_partitioned_intervals,
    build_scaled_intervals,
    stack_errors,
)
lazy from regkit.models.validation.held_out import compute_training_errors
lazy from regkit.solvers.threads import limit_blas_threads


def list_coefficient_names(design: Design) -> list[str]:
    return [INTERCEPT, *design.names] if design.formula.intercept else design.names


# Up to this mean leverage, the size of the errors is fitted to the fitted values.
MAX_RIGID_LEVERAGE = 0.1


class Model(Printable):
    """A fitted model: an equation, the rows that it was fitted on, and the estimator that reproduces it.

    The defaults suit a model without standard errors. Subclasses override what their method knows better.
    """

    def __init__(self, estimator: Estimator, model_frame: ModelFrame, equation: LinearPredictor) -> None:
        self.estimator, self.sample, self.equation = estimator, model_frame, equation

    @property
    def method(self) -> str:
        return self.estimator.name

    @property
    def design(self) -> Design:
        return self.sample.design

    @property
    def absorbed_factors(self) -> dict[str, int]:
        """The number of levels of each absorbed factor, by name; empty if there is none."""
        return {":".join(map(str, levels.names)): len(levels) for levels in self.sample.absorbed_levels}

    @property
    def clusters(self) -> dict[str, int]:
        """The number of clusters of each column by which the standard errors are clustered."""
        names = filter(None, (self.sample.cluster, self.sample.second_cluster))
        return {name: len(self.sample.key_labels[name]) for name in names}

    @property
    def result(self) -> Any:
        """The result of `Estimator.fit` from which this model was selected."""
        return self

    @cached_property
    def statistics(self) -> Mapping[str, float]:
        """Goodness-of-fit statistics, including at least `n` and `r2`."""
        errors = compute_training_errors(self.sample, self.equation, weighted=True, scale=None)
        return {"n": self.sample.n, "r2": float(errors.r2[0])}

    @cached_property
    def notes(self) -> tuple[Note, ...]:
        return self.sample.notes

    @property
    def degrees_of_freedom(self) -> float:
        """The effective number of slopes, which ranks models by simplicity."""
        return self.equation.slope_count

    def describe_tuning(self) -> Message | None:
        """Return the tuning value for display, such as "λ = 0.25"; None if the method has none."""
        return None

    def build_refit_estimator(self, row_positions: np.ndarray | None = None) -> Estimator:
        """Return the estimator that repeats on other rows every choice that this model made from its own.

        `row_positions` locates those rows in `sample.table`, for options that have one value for each row.
        """
        return self.estimator

    def compute_held_out_residuals(self) -> Array | None:
        """Return the out-of-fold residual of each of `sample.rows`; NaN if the row was never held out."""
        return None

    def compute_held_out_distribution(self) -> Array | None:
        """Return the finite weighted out-of-fold residuals, in the format of a `ModelFrame` distribution."""
        if (residuals := self.compute_held_out_residuals()) is None:
            return None
        return self.sample.rows.apply_weights(residuals)[np.isfinite(residuals)]

    def describe_fit(self) -> list[Message]:
        """Return a short summary of the goodness of fit."""
        return [_("{n} rows, R² {r2}.", n=self.statistics["n"], r2=self.statistics["r2"])]

    @cached_property
    def coefficients(self) -> pd.DataFrame:
        """The estimates, with NaN in the other columns: tuning invalidates standard errors and p-values."""
        estimates = self.equation.slopes
        if self.design.formula.intercept:
            estimates = np.append(self.equation.intercept, estimates)
        term_index = pd.Index(list_coefficient_names(self.design), name="term")
        return pd.DataFrame({"estimate": estimates}, term_index).reindex(columns=COEFFICIENT_COLUMNS)

    @cached_property
    def observations(self) -> pd.DataFrame:
        fitted = self.compute_fitted_values()
        return pd.DataFrame({"fitted": fitted, "residual": self.sample.rows.y - fitted}, self.sample.index)

    def compute_fitted_values(self) -> Array:
        """Return the fitted value of each of `sample.rows`, with any part that `equation` omits."""
        return np.concatenate(self.sample.rows.reduce(lambda block: [self.equation(block.x)], list.__add__))

    @cached_property
    def predictor(self) -> Predictor:
        return self._build_predictor()

    def _build_predictor(self) -> Predictor:
        with limit_blas_threads():
            return Predictor.from_parts(
                self.method,
                self.sample,
                self.equation,
                self.build_intervals(),
                self.build_aliases(),
                self.compute_smearing_residuals,
            )

    @cached_property
    def calibration_residuals(self) -> Array | None:
        """For each of `sample.rows`, an error like those of new rows; NaN if the row was never held out."""
        return self.compute_held_out_residuals()

    @cached_property
    def calibration_errors(self) -> Array | None:
        """The weighted errors expected on new rows; None if no row was held out."""
        if not self.sample.holds_all_rows or (residuals := self.calibration_residuals) is None:
            return self.compute_held_out_distribution()
        return self.sample.rows.apply_weights(residuals)[np.isfinite(residuals)]

    @property
    def _is_rigid(self) -> bool:
        return self.degrees_of_freedom <= MAX_RIGID_LEVERAGE * self.sample.n

    def list_held_out_encodings(self) -> list[HeldOutEncoding]:
        """Return the encodings that give the held-out residuals block by block; empty if there are none."""
        return []

    def build_intervals(self) -> Intervals | None:
        """Return the intervals of predictions; by default, conformal on the held-out errors."""
        # Among rows with one fitted value, a held-out prediction is low where the response left out is
        # high, which mimics a varying error. Fitted values avoid that, unless they follow each response.
        if not self.sample.holds_all_rows and (encodings := self.list_held_out_encodings()):
            return build_partitioned_intervals(
                self.sample, encodings, self.equation if self._is_rigid else None
            )
        if (residuals := self.calibration_residuals) is not None:
            fitted = self.compute_fitted_values() if self._is_rigid else None
            columns = stack_errors(self.sample.rows, residuals, fitted)
            if intervals := build_scaled_intervals(columns[:, self.sample.typical]):
                return intervals
        errors = self.calibration_errors
        return None if errors is None else HeldOutIntervals.from_residuals(errors)

    def build_aliases(self) -> AliasRelations | None:
        """Return the relations that a new row must satisfy to be estimable; None if every row is."""
        return None

    def compute_smearing_residuals(self) -> Array:
        """Return the weighted errors over which the mean of a transformed response is averaged."""
        if self.calibration_errors is not None:
            return self.calibration_errors
        return self.sample.compute_distribution(self.equation.compute_weighted_residuals)

    @show_progress_bar()
    def predict(self, new: Data, level: float = 0.95) -> pd.DataFrame:
        """Predict the response for new rows.

        Parameters
        ----------
        new : DataFrame or Table
            The rows to predict.
        level : float, default 0.95
            The coverage of the intervals.

        Returns
        -------
        DataFrame
            One row for each row of `new`. A row that cannot be predicted is NaN, with the reason in `remark`.
        """
        return self.predictor.predict(new, level)

    @property
    def linearized(self) -> Model:
        """The model whose coefficients carry all of this one's uncertainty; by default, itself."""
        return self

    @property
    def transform_parameters(self) -> pd.DataFrame:
        """The estimated decays and half-saturation points, with the columns of `coefficients`."""
        return pd.DataFrame(index=pd.Index([], name="term"), columns=COEFFICIENT_COLUMNS, dtype=float)

    def build_effect_inference(self) -> EffectInference | None:
        """Return the covariance of the equation's parameters; None if effects have no standard errors."""
        return None

    def estimate_slopes(
        self, column: str | None = None, by: str | None = None, units: Units = "formula"
    ) -> pd.DataFrame:
        """Average the slope of a numeric predictor over the fitted rows, through curves and interactions.

        Parameters
        ----------
        column : str, optional
            The predictor. By default, every predictor that has a slope.
        by : str, optional
            Average within each level of this column, or each quartile if it has many numeric values.
        units : {"formula", "response", "percent"}, default "formula"
            The scale of the formula's response, the own units of a transformed response, or percentages
            of a logged one.

        Returns
        -------
        DataFrame
            The columns of `coefficients`, indexed by predictor, by level of `by`, or by both.
        """
        return estimate_slopes(self, column, by, units)

    def estimate_means(self, column: str, by: str | None = None, units: Units = "formula") -> pd.DataFrame:
        """Give every fitted row each level of a predictor in turn, and average the predictions.

        Parameters
        ----------
        column : str
            The predictor. One with many numeric values is set to five of its quantiles.
        by : str, optional
            As in `estimate_slopes`.
        units : {"formula", "response"}, default "formula"
            As in `estimate_slopes`.

        Returns
        -------
        DataFrame
            The columns of `coefficients`, indexed by level, within each level of `by`.
        """
        return estimate_means(self, column, by, units)

    def estimate_contrasts(
        self, column: str, by: str | None = None, units: Units = "formula"
    ) -> pd.DataFrame:
        """Compare each pair of the means of `estimate_means`, with Tukey's adjustment.

        Parameters
        ----------
        column : str
            The predictor.
        by : str, optional
            As in `estimate_slopes`.
        units : {"formula", "response", "percent"}, default "formula"
            As in `estimate_slopes`.

        Returns
        -------
        DataFrame
            The columns of `coefficients`, for the later level less the earlier, within each level of `by`.
        """
        return estimate_contrasts(self, column, by, units)

    def estimate_returns(self, channels: str | Sequence[str]) -> pd.DataFrame:
        """Estimate the response that the fitted rows would lose had a channel spent nothing.

        Parameters
        ----------
        channels : str or list of str
            The predictor columns that hold spend.

        Returns
        -------
        DataFrame
            By channel, in the response's own units: `spend`, `contribution`, `roi` (their ratio) and
            `marginal_roi` (the return on a small proportional increase). Each estimate has `_std_error`,
            `_ci_low` and `_ci_high` columns, and `p_value` tests the contribution.
        """
        return estimate_returns(self, channels)

    def compute_contributions(self, new_rows: Data) -> pd.DataFrame:
        """Split each row's distance from the average fitted value among the predictors.

        Parameters
        ----------
        new_rows : DataFrame or Table
            The rows, as for `predict`.

        Returns
        -------
        DataFrame
            One column for each predictor, on the formula's scale. A row that cannot be predicted is NaN.
        """
        return compute_contributions(self.predictor, FittedRows(self.sample), new_rows)

    def build_printout(self) -> Printout:
        title = _(
            "{method}: {formula}",
            method=self.estimator.label,
            formula=truncate_text(str(self.design.formula)),
        )
        return Printout(title, self.coefficients.dropna(axis=1, how="all"), self.describe_fit(), self.notes)


def to_model(result: Any) -> Model:
    """Return `result` if it is a model, else the default model of an estimator's result, such as a path."""
    if isinstance(result, Model):
        return result
    if not isinstance(getattr(result, "estimator", None), Estimator):
        raise RegkitError(_("This needs a model fitted by ols, ridge, lasso, elastic_net, pcr or pls."))
    model: Model = result.estimator.select_model(result)
    return model
