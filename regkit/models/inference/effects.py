"""The fitted response as one or two predictors vary and the others stay at typical values."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from regkit.expressions import to_numbers
from regkit.messages import Message, _
from regkit.models.inference.linear_fit import LinearFit
from regkit.models.prediction.profiles import profile, to_original_units, validate_adjustable_column
from regkit.models.prediction.ranges import convert_days_to_dates
from regkit.solvers import Array

MAX_LEVELS = 40
MAX_LINES = 8


def get_training_values(fit: LinearFit, column: str) -> Array:
    """Return the numeric values of `column` in the training rows."""
    return to_numbers(fit.sample.table.frame[column])[fit.sample.used_mask]


def restore_dates(fit: LinearFit, column: str, values: Array) -> np.ndarray:
    """Convert `values` from day counts to dates if `column` is a date column."""
    return convert_days_to_dates(values).to_numpy() if column in fit.predictor.ranges.dates else values


def predict_at_values(fit: LinearFit, varied_values: Mapping[str, Any]) -> pd.DataFrame:
    """Return the `predict` table at `varied_values`, with the other predictors at typical values."""
    frame = pd.DataFrame(fit.predictor.typical() | dict(varied_values))
    return fit.predictor.predict_prepared(frame, fit.level, derive_dependents=True)


def select_conditioning_values(fit: LinearFit, column: str) -> list[Any]:
    """Return up to `MAX_LINES` levels of `column`, or its observed 10th, 50th and 90th percentiles.

    If those percentiles are equal, return the minimum and maximum instead.
    """
    validate_adjustable_column(fit.predictor, column)
    ranges = fit.predictor.ranges
    if column in ranges.levels:
        return list(ranges.levels[column][:MAX_LINES])
    values = get_training_values(fit, column)
    quantiles = np.nanquantile(values[:: len(values) // 20_000 + 1], [0.1, 0.5, 0.9], method="nearest")
    return [
        ranges.to_column_value(column, value)
        for value in np.unique(quantiles if np.ptp(quantiles) else ranges.get_bounds(column))
    ]


def compute_effect_profiles(fit: LinearFit, column: str, by: str | None = None) -> dict[Any, pd.DataFrame]:
    """Return the profile along `column` in original response units, for each conditioning value of `by`.

    Without `by`, the only key is None.
    """
    fixed_values_by_key = (
        {value: {by: value} for value in select_conditioning_values(fit, by)} if by else {None: {}}
    )
    max_rows = MAX_LEVELS if column in fit.predictor.ranges.levels else None
    return {
        value: to_original_units(profile(fit, column, fixed_values, fit.level))[:max_rows]
        for value, fixed_values in fixed_values_by_key.items()
    }


def describe_prediction(fit: LinearFit, row: pd.Series) -> list[Message]:
    """Describe the prediction in `row` and its intervals, in original response units."""
    if np.isnan(row["prediction"]):
        return [_("No prediction: {reason}.", reason=row["remark"])]
    message_values = {**row.to_dict(), "response": fit.predictor.response, "level": fit.level}
    return [
        _("{response} = {prediction:4}. {level:%} intervals:", **message_values),
        _("Median: {ci_low:4} to {ci_high:4}", **message_values)
        if fit.predictor.scale.inverse_steps
        else _("Mean: {ci_low:4} to {ci_high:4}", **message_values),
        _("One new row: {pi_low:4} to {pi_high:4}", **message_values),
    ]
