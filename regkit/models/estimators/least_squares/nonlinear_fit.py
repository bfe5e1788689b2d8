"""Least-squares fits with estimated transform parameters.

As in R's `nls`, inference is that of the tangent model, which has one more column for each parameter.
"""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from regkit.design import ModelFrame
from regkit.design.linearization import linearize_model_frame
from regkit.messages import Message, Note, _
from regkit.models.estimators.least_squares.absorbed.covariance import MappedUncertainty
from regkit.models.estimators.least_squares.absorbed.fit import AbsorbedFit
from regkit.models.estimators.least_squares.covariance import Covariance
from regkit.models.estimators.least_squares.fit import Fit
from regkit.models.estimators.least_squares.ols import solve_model_frame
from regkit.models.estimators.least_squares.parameter_table import ParameterEstimates
from regkit.models.inference.uncertainty import CoefficientUncertainty
from regkit.models.prediction.intervals import StudentIntervals
from regkit.models.printing import Printout
from regkit.solvers import Array


class NonlinearFit(Fit):
    """A `Fit` whose standard errors and intervals count the estimated decays and half-saturation points."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.df_residual = self._tangent.df_residual

    def _fit_tangent(self, model_frame: ModelFrame) -> Fit:
        covariance = self._requested_covariance
        return Fit(self.estimator, *solve_model_frame(model_frame, covariance), covariance, self.level, False)

    @cached_property
    def _tangent(self) -> Fit:
        model_frame = linearize_model_frame(self.sample, self.equation)
        # At a bound, the added columns would move the estimates. Their part of the response is removed.
        shift = self._fit_tangent(model_frame).compute_fitted_values() - self.compute_fitted_values()
        rows = replace(model_frame.rows, y=model_frame.rows.y - shift)
        return self._fit_tangent(replace(model_frame, rows=rows))

    @property
    def linearized(self) -> Fit:
        return self._tangent if self._tangent.level == self.level else self._tangent.with_level(self.level)

    @cached_property
    def covariance(self) -> Covariance:
        return self._tangent.covariance

    @cached_property
    def uncertainty(self) -> CoefficientUncertainty:
        tangent, count = self._tangent.solution, len(self.solution.centre)
        # The tangent's rows of `equation_combinations`, taken at zero sensitivities.
        origin = np.append(self.solution.centre, np.zeros(len(tangent.centre) - count))
        mapping = self._to_effects(tangent.evaluate_rows(origin[None])[1][0], tangent.whitener[:count])
        uncertainty = MappedUncertainty.from_source(self._tangent.uncertainty, mapping)
        # A parameter that the other columns determine leaves their coefficients undetermined too.
        directions = list(uncertainty.undefined_directions)
        for index, dependency in tangent.dependencies.items():
            if index >= count:
                constant = tangent.centre[index] - tangent.centre[count:] @ dependency[count:]
                direction = self._to_effects(np.array([constant]), dependency[:count, None])[:, 0]
                directions += [direction / norm] if (norm := np.linalg.norm(direction)) else []
        return replace(uncertainty, undefined_directions=np.reshape(directions, (-1, self.solution.rank)))

    def _to_effects(self, value_row: Array, slope_rows: Array) -> Array:
        """Map rows for `value_at_center` and for the slopes to rows for `effects`."""
        solution = self.solution
        rows = solution.r_factor @ slope_rows[solution.independent_mask]
        return np.vstack([value_row * solution.total_weight**0.5, rows]) if solution.intercept else rows

    def _compute_statistics(self) -> dict[str, Any]:
        statistics, count = super()._compute_statistics(), self._tangent.solution.rank - self.solution.rank
        return statistics | {
            "aic": statistics["aic"] + 2 * count,
            "bic": statistics["bic"] + float(np.log(self.sample.n)) * count,
        }

    @property
    def degrees_of_freedom(self) -> float:
        return self.sample.n - self.df_residual - self.design.formula.spans_constant

    @cached_property
    def loo_r2(self) -> float:
        """That of the tangent model, which approximates estimating the parameters without each row."""
        return self._tangent.loo_r2

    @cached_property
    def observations(self) -> pd.DataFrame:
        """Fitted values and residuals, with the influence measures of the tangent model."""
        fitted = self.compute_fitted_values()
        return self._tangent.observations.assign(fitted=fitted, residual=self.sample.rows.y - fitted)

    def build_intervals(self) -> StudentIntervals:
        """Return intervals for rows of [1, x − centre, sensitivities]."""
        intervals, count = self._tangent.build_intervals(), len(self.equation.centre)
        matrices: dict[str, Any] = {}
        for name in ("factor", "undefined_directions"):
            matrices[name] = matrix = getattr(intervals, name).copy()
            matrix[0] -= self._tangent.equation.centre[count:] @ matrix[1 + count :]
        return replace(intervals, **matrices)

    @cached_property
    def _parameter_estimates(self) -> ParameterEstimates:
        return ParameterEstimates(self, self.linearized)

    @property
    def transform_parameters(self) -> pd.DataFrame:
        return self._parameter_estimates.table.copy()

    @cached_property
    def notes(self) -> tuple[Note, ...]:
        return (*super().notes, *self._parameter_estimates.generate_notes())

    def build_tables(self) -> dict[str, tuple[Message, pd.DataFrame]]:
        table = self.transform_parameters.drop(columns=["t", "p_value"])
        other_tables: Any = getattr(super(), "build_tables", dict)()
        return {"transform_parameters": (_("Carry-over and saturation"), table), **other_tables}

    def build_printout(self) -> Printout:
        printout = super().build_printout()
        return replace(printout, table=pd.concat([self.coefficients, self.transform_parameters]))


class AbsorbedNonlinearFit(NonlinearFit, AbsorbedFit):
    """A `NonlinearFit` with absorbed fixed effects."""

    def _fit_tangent(self, model_frame: ModelFrame) -> Fit:
        return AbsorbedFit(self.estimator, model_frame, self._requested_covariance, self.level, False)
