"""Measure predictions against the responses of new rows, in a form that merges across blocks."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from regkit.expressions import evaluate_expression, find_columns
from regkit.messages import Message, RegkitError, _, ngettext
from regkit.models.prediction.new_rows import (
    RowRemarks,
    apply_preparation_steps,
    parse_numeric_column,
    require_columns,
)
from regkit.models.prediction.predictor import Predictor
from regkit.solvers import Array
from regkit.tables import ColumnFormat


@dataclass(frozen=True)
class PredictionAccuracy:
    """The errors of the rows that have a prediction and a response, in the response's own units.

    `a + b` merges two blocks of rows.
    """

    row_count: int = 0
    response_mean: float = 0.0
    total_sum_of_squares: float = 0.0
    error_sum_of_squares: float = 0.0
    # The rows that have a prediction interval, and those whose response is inside it.
    interval_count: int = 0
    covered_count: int = 0

    def __add__(self, other: PredictionAccuracy) -> PredictionAccuracy:
        # Chan, Golub and LeVeque (1979): merging centred sums avoids cancellation.
        row_count, shift = self.row_count + other.row_count, other.response_mean - self.response_mean
        other_share = other.row_count / max(row_count, 1)
        return PredictionAccuracy(
            row_count,
            self.response_mean + shift * other_share,
            self.total_sum_of_squares
            + other.total_sum_of_squares
            + shift * shift * self.row_count * other_share,
            self.error_sum_of_squares + other.error_sum_of_squares,
            self.interval_count + other.interval_count,
            self.covered_count + other.covered_count,
        )

    @property
    def rmse(self) -> float:
        return math.sqrt(self.error_sum_of_squares / self.row_count) if self.row_count else math.nan

    @property
    def r2(self) -> float:
        """1 − SSE/SST about the mean of these rows; NaN if their response is constant."""
        if math.sqrt(self.total_sum_of_squares / max(self.row_count, 1)) <= 1e-14 * abs(self.response_mean):
            return math.nan
        return 1 - self.error_sum_of_squares / self.total_sum_of_squares

    @property
    def coverage(self) -> float:
        return self.covered_count / self.interval_count if self.interval_count else math.nan

    def build_findings(self, response: str, level: float) -> list[Message]:
        if not self.row_count:
            return []
        messages = [
            ngettext(
                "On the {n} row where {name} is known, the typical error (RMSE) is {rmse:4}.",
                "On the {n} rows where {name} is known, the typical error (RMSE) is {rmse:4}.",
                self.row_count,
                name=response,
                rmse=self.rmse,
            )
        ]
        if not math.isnan(self.r2):
            messages.append(_("R² is {r2:3}.", r2=self.r2))
        if self.interval_count:
            messages.append(
                _(
                    "The {level:%} intervals cover {coverage:%} of the true values.",
                    level=level,
                    coverage=self.coverage,
                )
            )
        return messages


def _read_responses(predictor: Predictor, frame: pd.DataFrame) -> Array:
    """Return the untransformed response of the unprepared `frame`, or raise `RegkitError` if it has none."""
    expression, remarks = predictor.scale.base_expression, RowRemarks(len(frame))
    names = list(find_columns(expression))
    frame = apply_preparation_steps(frame, predictor.steps, names, predictor.reading, remarks)
    require_columns(names, frame)
    columns = {
        name: parse_numeric_column(frame[name], ColumnFormat(name, 0, "number"), remarks) for name in names
    }
    return np.asarray(evaluate_expression(expression, pd.DataFrame(columns)), dtype=float)


@np.errstate(over="ignore", invalid="ignore")
def measure_accuracy(
    predictor: Predictor, frame: pd.DataFrame, predictions: pd.DataFrame
) -> PredictionAccuracy:
    """Compare `predictions` with the responses in `frame`. The result is empty if `frame` has none.

    A transformed response is predicted by its mean or, where that is undefined, by its median.
    """
    try:
        responses = _read_responses(predictor, frame)
    except RegkitError:
        return PredictionAccuracy()
    if predictor.scale.inverse_steps:
        names = predictor.own_unit_estimates
        estimates, prefix = predictions[names[-1]].fillna(predictions[names[0]]).to_numpy(), "own_"
    else:
        estimates, prefix = predictions["prediction"].to_numpy(), ""
    if not (row_mask := np.isfinite(responses) & np.isfinite(estimates)).any():
        return PredictionAccuracy()
    responses = responses[row_mask]
    low, high = (predictions[prefix + name].to_numpy()[row_mask] for name in ("pi_low", "pi_high"))
    return PredictionAccuracy(
        len(responses),
        float(responses.mean()),
        float(responses.var() * len(responses)),
        float(np.sum((responses - estimates[row_mask]) ** 2)),
        int(np.sum(~np.isnan(low))),
        int(np.sum((low <= responses) & (responses <= high))),
    )
