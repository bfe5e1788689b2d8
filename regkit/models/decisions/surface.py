"""A model's prediction as a function of a few columns, with the others held fixed."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from regkit.design.formula import get_variable_columns
from regkit.messages import RegkitError, _
from regkit.models.prediction.intervals import StudentIntervals
from regkit.models.prediction.new_rows import RowRemarks, coerce_predictors
from regkit.models.prediction.predictor import Predictor
from regkit.models.prediction.profiles import predict_scenario
from regkit.solvers import Array


class ResponseSurface:
    """The prediction of `predictor` at points that give a value to each of `columns`.

    The other columns take their value in `at`, or a typical one. Predictions are in the response's own
    units: the median, for a transformed response. Only the design columns that read `columns` are encoded for
    each point. A term with carry-over is in steady state.
    """

    def __init__(self, predictor: Predictor, columns: Sequence[str], at: Mapping[str, Any]) -> None:
        predictor = predictor.steady_state
        self.predictor, self.columns, design = predictor, list(columns), predictor.design
        self.fixed_values = {name: value for name, value in at.items() if name not in self.columns}
        typical_row = predict_scenario(predictor, self.fixed_values)
        if np.isnan(typical_row["prediction"]):
            raise RegkitError(_("There is no prediction for these values: {why}.", why=typical_row["remark"]))
        self._base_row = coerce_predictors(
            pd.DataFrame([predictor.typical() | self.fixed_values]),
            design,
            predictor.ranges,
            predictor.reading,
            RowRemarks(1),
        )
        self._base_x = design.build_matrix(design.read_values(self._base_row), predictor.centred)
        self._design_indices = [j for j, names in enumerate(predictor.source_columns) if names & {*columns}]
        self._design_columns = [design.columns[j] for j in self._design_indices]
        self._variables = list({part[0]: None for column in self._design_columns for part in column})
        read_columns = {name for variable in self._variables for name in get_variable_columns(variable)}
        self._partner_cells = {name: self._base_row[name].array for name in read_columns - {*columns}}

    def encode_points(self, points: Array) -> Array:
        """Return the design matrix of `points`, of shape (count, len(columns))."""
        design, zeros = self.predictor.design, np.zeros(len(points), np.intp)
        cells = {name: array.take(zeros) for name, array in self._partner_cells.items()}
        frame = pd.DataFrame(cells | dict(zip(self.columns, points.T, strict=True)), copy=False)
        values = design.read_values(frame, self._variables)
        x = self._base_x[zeros]
        x[:, self._design_indices] = design.build_matrix(values, self.predictor.centred, self._design_columns)
        x[~values.compute_valid_mask(False)] = np.nan
        return x

    def predict_points(self, points: Array) -> Array:
        """Return the prediction at each of `points`; NaN outside the domain of a formula function."""
        with np.errstate(all="ignore"):
            x = self.encode_points(points)
            predictions = self.predictor.scale.invert_values(self.predictor.equation(x))
        is_undefined = np.isnan(x).all(axis=1) & bool(self._design_indices)
        return np.where(np.isfinite(predictions) & ~is_undefined, predictions, np.nan)

    def predict_row(self, point: Array, level: float) -> pd.Series:
        """Return the columns of `predict` at `point`, with its intervals and remarks."""
        row = self._base_row.assign(**dict(zip(self.columns, point.tolist(), strict=True)))
        has_dependents = not set(self.predictor.dependent_columns).isdisjoint(self.columns)
        return self.predictor.predict_prepared(row, level, derive_dependents=not has_dependents).iloc[0]

    def estimate_gains(self, points: Array, baseline: Array, level: float) -> pd.DataFrame:
        """Return the prediction at each of `points` less that at `baseline`, with delta-method intervals.

        The intervals are NaN for a model without standard errors.
        """
        points = np.vstack([baseline, points])
        predictor, predictions = self.predictor, self.predict_points(points)
        gains, std_errors, quantile = (
            predictions[1:] - predictions[0],
            np.full(len(points) - 1, np.nan),
            np.nan,
        )
        if isinstance(intervals := predictor.intervals, StudentIntervals):
            with np.errstate(all="ignore"):
                centred = self.encode_points(points) - predictor.equation.centre
                gradients = np.column_stack(
                    [np.ones(len(points)), centred, self._compute_sensitivities(points)]
                )
                gradients *= self._differentiate_scale(predictor.equation.evaluate_centred(centred))[:, None]
                contrasts = gradients[1:] - gradients[0]
                std_errors = np.linalg.norm(contrasts @ intervals.factor, axis=1)
                directions = intervals.undefined_directions
                is_undefined = np.abs(contrasts @ directions) > 1e-7 * (
                    np.abs(contrasts) @ np.abs(directions)
                )
            std_errors[is_undefined.any(axis=1)] = np.nan
            quantile = stdtrit(intervals.df, (1 + level) / 2)
        half_widths = quantile * std_errors
        return pd.DataFrame(
            {
                "estimate": gains,
                "std_error": std_errors,
                "ci_low": gains - half_widths,
                "ci_high": gains + half_widths,
            }
        )

    def _compute_sensitivities(self, points: Array) -> Array:
        """Return the derivative of the prediction at each of `points` by each estimated parameter."""
        predictor, frame = self.predictor, self._base_row.take(np.zeros(len(points), np.intp))
        frame[self.columns] = points
        values = predictor.design.read_values(frame)
        return predictor.design.compute_sensitivities(values, predictor.equation, predictor.centred)

    def _differentiate_scale(self, predictions: Array) -> Array:
        """Return the derivative of the response's own units with respect to the formula's."""
        scale = self.predictor.scale
        if not scale.inverse_steps:
            return np.ones(len(predictions))
        step = 1e-6 * (np.nanmax(np.abs(predictions), initial=0) or 1.0)
        return (scale.invert_values(predictions + step) - scale.invert_values(predictions - step)) / (
            2 * step
        )
