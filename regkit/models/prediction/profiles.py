"""Prediction profiles: the prediction as one predictor varies and the others are held fixed."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

import numpy as np
import pandas as pd

from regkit.expressions import build_unknown_column_error
from regkit.messages import Message, RegkitError, _, build_unknown_name_error
from regkit.models.prediction.predictor import Predictor
from regkit.models.prediction.ranges import convert_days_to_dates, format_to_resolution
from regkit.progress import report_progress
lazy from regkit.models.model import Model


class ModelPath(Protocol):
    """A result, such as a `Path`, that holds several models."""

    def at(self) -> Model: ...


type PredictorLike = Predictor | Model | ModelPath
type PredictorValues = Mapping[str, Any] | None

DEFAULT_GRID_POINTS = 61
MAX_BATCH_CELLS = 2_000_000


def resolve_predictor(model: PredictorLike) -> Predictor:
    """Return the `Predictor` of `model`. For a path, return that of its best model."""
    resolved_model: Any = model.at() if hasattr(model, "at") else model
    return resolved_model if isinstance(resolved_model, Predictor) else resolved_model.predictor


def list_adjustable_columns(predictor: Predictor) -> list[str]:
    """Return the columns that can be set independently, by decreasing effect on the prediction."""
    column_effects = dict.fromkeys(predictor.design.formula.predictors, 0.0)
    term_effects = np.abs(predictor.equation.compute_effects(1 / predictor.region.scale))
    for names, effect in zip(predictor.source_columns, term_effects.tolist(), strict=True):
        for name in names:
            column_effects[name] += effect
    for name in predictor.dependent_columns:
        del column_effects[name]
    return sorted(column_effects, key=column_effects.__getitem__, reverse=True)


def validate_adjustable_column(predictor: Predictor, column: str) -> None:
    if column not in predictor.ranges.column_indices and column not in predictor.ranges.levels:
        names = predictor.design.formula.predictors
        raise build_unknown_name_error(
            _("The model has no predictor named {name}.", name=str(column)), str(column), names
        )
    if column in predictor.dependent_columns:
        raise RegkitError(
            _("{name} is settled by the other predictors, so it cannot move alone.", name=column)
        )


def predict_sweep(
    predictor: Predictor, values: Mapping[str, Any], at: PredictorValues, level: float
) -> pd.DataFrame:
    """Predict the row `at` with each column in `values` set to each of its values, one column at a time.

    Dates in `values` are in days since 1970-01-01. If `values` is empty, predict the row `at` once.
    """
    ranges, typical_values = predictor.ranges, predictor.typical()
    for name in at or ():
        if name not in typical_values and name != predictor.weights:
            raise build_unknown_column_error(str(name), typical_values)
    base_values = typical_values | dict(at or {})
    float_values = {name: value for name, value in base_values.items() if isinstance(value, float)}
    other_values = {
        name: pd.Series([value]) for name, value in base_values.items() if name not in float_values
    }
    base_row = pd.concat(
        [
            pd.DataFrame(np.array([[*float_values.values()]]), columns=[*float_values]),
            pd.DataFrame(other_values),
        ],
        axis=1,
    )

    assignments = [
        (name, value) for name, batch in values.items() for value in np.asarray(batch).tolist()
    ] or [("", 0)]
    batch_size, batch_predictions = max(MAX_BATCH_CELLS // max(len(predictor.equation.centre), 1), 1), []
    for start in range(0, len(assignments), batch_size):
        report_progress(start, len(assignments))
        batch = assignments[start : start + batch_size]
        frame = base_row.take(np.zeros(len(batch), np.intp)).reset_index(drop=True)
        for name in {name for name, _value in batch} & values.keys():
            assigned_values = np.array([value for assigned_column, value in batch if assigned_column == name])
            cells = frame[name].to_numpy(
                None if name in float_values and name in ranges.column_indices else object, copy=True
            )
            cells[[assigned_column == name for assigned_column, _value in batch]] = (
                convert_days_to_dates(assigned_values).astype(object)
                if name in ranges.dates
                else assigned_values
            )
            frame[name] = cells
        batch_predictions.append(predictor.predict_prepared(frame, level, derive_dependents=True))
    return pd.concat(batch_predictions, ignore_index=True)


def predict_scenario(model: PredictorLike, at: PredictorValues = None, level: float = 0.95) -> pd.Series:
    """Predict one row, with the values in `at` and typical values for the other columns."""
    return predict_sweep(resolve_predictor(model), {}, at, level).iloc[0]


def build_scenario_findings(predictor: Predictor, row: pd.Series, level: float) -> list[Message]:
    """Describe `row`, one row of the result of `predict`, in the response's original units."""
    original_scale_row, name = to_original_units(row), predictor.response
    if np.isnan(row["prediction"]):
        return [_("The model cannot predict {name} for these values.", name=name)]
    interval_width = original_scale_row["pi_high"] - original_scale_row["pi_low"]
    formatted_values = {
        key: format_to_resolution(value, interval_width)
        for key, value in original_scale_row.items()
        if key not in ("extrapolates", "remark")
    }
    messages = [_("For these values, {name} is predicted at {prediction}.", name=name, **formatted_values)]
    if predictor.scale.is_nonlinear:
        messages = [
            _(
                "For these values, {name} has a median of {median} and a mean of {mean}.",
                name=name,
                **formatted_values,
            )
        ]
    if not np.isnan(row["pi_low"]):
        messages.append(
            _(
                "A single case lies between {pi_low} and {pi_high}, with {level:%} confidence.",
                level=level,
                **formatted_values,
            )
        )
    return messages


def compute_profiles(
    model: PredictorLike,
    columns: Sequence[str],
    at: PredictorValues = None,
    level: float = 0.95,
    points: int = DEFAULT_GRID_POINTS,
) -> dict[str, pd.DataFrame]:
    """Compute `profile` for each of `columns` in one sweep."""
    predictor, grids = resolve_predictor(model), {}
    ranges = predictor.ranges
    for name in columns:
        validate_adjustable_column(predictor, name)
        if name in ranges.levels:
            grids[name] = np.array(ranges.levels[name], dtype=object)
            continue
        low, high = ranges.get_bounds(name)
        # Use an integer grid for an integer column, because the formula may also treat it as categorical.
        use_integer_grid = ranges.whole[ranges.column_indices[name]] and high - low < points / 3
        grid = np.arange(low, high + 1) if use_integer_grid else np.linspace(low, high, points)
        requested_value = (at or {}).get(name)
        if (
            isinstance(requested_value, int | float)
            and np.isfinite(requested_value)
            and not low <= requested_value <= high
        ):
            grid = np.union1d(
                grid, np.linspace(np.clip(requested_value, low, high), requested_value, points // 2)
            )
        grids[name] = grid
    table, profiles_by_column, start = predict_sweep(predictor, grids, at, level), {}, 0
    for name, grid in grids.items():
        index = pd.Index(convert_days_to_dates(grid) if name in ranges.dates else grid, name=name)
        profiles_by_column[name] = table.iloc[start : start + len(grid)].set_axis(index)
        start += len(grid)
    return profiles_by_column


def profile(
    model: PredictorLike,
    column: str,
    at: PredictorValues = None,
    level: float = 0.95,
    points: int = DEFAULT_GRID_POINTS,
) -> pd.DataFrame:
    """Predict along the range or the levels of one predictor, holding the others fixed.

    Parameters
    ----------
    model : Model, Path or Predictor
        The fitted model. For a path, its best model is used.
    column : str
        The predictor to vary.
    at : mapping or None
        Values of the other predictors. Each defaults to its median or most frequent level.
    level : float
        The confidence level of the intervals.
    points : int
        The number of grid points across the range of a continuous column.

    Returns
    -------
    DataFrame
        The columns of `predict`, indexed by the values of `column`.
    """
    return compute_profiles(model, [column], at, level, points)[column]


def to_original_units(predictions: Any) -> Any:
    """Return `predictions` with the first five columns replaced by their back-transformed values.

    `predictions` is one or more rows from `predict`. `prediction` becomes the median, or the quantile.
    """
    if (name := next((name for name in ("median", "quantile") if name in predictions), None)) is None:
        return predictions
    converted = predictions.copy()
    converted["prediction"] = predictions[name]
    for bound in ("low", "high"):
        converted[f"ci_{bound}"], converted[f"pi_{bound}"] = (
            predictions[f"{name}_ci_{bound}"],
            predictions[f"own_pi_{bound}"],
        )
    return converted
