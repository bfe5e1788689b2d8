"""The inputs that maximise, minimise or reach a model's prediction, within bounds and an optional total."""

import reprlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, Literal

import numpy as np
import pandas as pd

from regkit.design.formula import get_variable_columns
from regkit.messages import Message, RegkitError, _, build_unknown_name_error
from regkit.models.decisions.search import FeasibleSet, Search
from regkit.models.decisions.surface import ResponseSurface
from regkit.models.prediction.intervals import validate_level
from regkit.models.prediction.predictor import Predictor
from regkit.models.prediction.profiles import (
    PredictorLike,
    PredictorValues,
    resolve_predictor,
    validate_adjustable_column,
)
from regkit.models.printing import Printable, Printout
from regkit.progress_bar import show_progress_bar
from regkit.solvers import Array

type Goal = Literal["max", "min"] | float
type Bounds = Mapping[str, tuple[float | None, float | None]] | None

MAX_COLUMNS = 30


@dataclass(frozen=True, eq=False, repr=False)
class OptimalInputs(Printable):
    """The result of `optimize_inputs`. Predictions are in the response's own units.

    `inputs` has one row for each column: `current`, `value`, `change`, and the bounds `low` and `high`.
    `gain` is `prediction` less `current_prediction`: `estimate`, `std_error`, `ci_low` and `ci_high`.
    """

    inputs: pd.DataFrame
    prediction: float
    current_prediction: float
    gain: pd.Series
    # False if `goal` is a number that no inputs within the bounds give.
    reached: bool
    extrapolates: bool
    findings: tuple[Message, ...]

    def build_display_inputs(self) -> pd.DataFrame:
        """Return `inputs` with headings for display."""
        headings = [_("Current"), _("Proposed"), _("Change"), _("At least"), _("At most")]
        return self.inputs.set_axis(headings, axis=1)

    def build_printout(self) -> Printout:
        return Printout(self.findings[0], self.build_display_inputs(), self.findings[1:])


@show_progress_bar()
def optimize_inputs(
    model: PredictorLike,
    columns: Sequence[str],
    total: float | None = None,
    bounds: Bounds = None,
    at: PredictorValues = None,
    goal: Goal = "max",
    level: float = 0.95,
) -> OptimalInputs:
    """Find the values of `columns` that maximise, minimise or reach the prediction.

    Parameters
    ----------
    model : Model, Path or Predictor
        The fitted model. For a path, its best model is used.
    columns : sequence of str
        The numeric predictors to set. One with carry-over gets the same value in every period.
    total : float, optional
        The sum of the values of `columns`, such as a budget.
    bounds : mapping, optional
        `(low, high)` by column. A column that is absent, or a None, takes the data's range.
    at : mapping, optional
        The current value of any predictor; by default, its median or most frequent level. The predictors
        outside `columns` stay there.
    goal : {"max", "min"} or float, default "max"
        A number is a target in the response's own units, reached with the least change of the inputs.
    level : float, default 0.95
        The confidence level of the gain's interval.

    Returns
    -------
    OptimalInputs
        The `inputs`, the `gain` over the current ones, and `findings`.
    """
    predictor, level, at = resolve_predictor(model), validate_level(level), dict(at or {})
    columns = _validate_columns(predictor, columns, total is not None)
    if not (goal in ("max", "min") if isinstance(goal, str) else _is_finite_number(goal)):
        raise RegkitError(_('goal must be "max", "min" or a number, not {value}.', value=reprlib.repr(goal)))
    ranges = np.array([predictor.ranges.get_bounds(name) for name in columns])
    feasible = build_feasible_set(columns, ranges, bounds, total)
    current_values = predictor.typical() | at
    current = np.array([_validate_number(name, current_values[name]) for name in columns])
    return optimize_surface(ResponseSurface(predictor, columns, at), feasible, current, goal, level)


def optimize_surface(
    surface: ResponseSurface, feasible: FeasibleSet, current: Array, goal: Goal, level: float
) -> OptimalInputs:
    """Solve `optimize_inputs` for validated arguments. A column that the model lacks has no effect."""
    predictor, columns = surface.predictor, surface.columns
    search = Search(surface.predict_points, feasible, current)
    if not search.is_defined:
        raise _build_prediction_error(surface.predict_row(search.start, level))
    if isinstance(goal, str):
        point, reached = search.find_extreme(1 if goal == "max" else -1), True
    else:
        point = search.find_target(float(goal))
        reached = search.is_on_target(point, float(goal))
    if np.isnan((row := surface.predict_row(point, level))["prediction"]):
        raise _build_prediction_error(row)
    current_prediction, prediction = surface.predict_points(np.array([current, point])).tolist()
    # Columns that the data tie together have no prediction away from that relation.
    is_current_estimable = set(columns).isdisjoint(predictor.dependent_columns) or np.isfinite(
        surface.predict_row(current, level)["prediction"]
    )
    gain = surface.estimate_gains(point[None], current, level).iloc[0].rename("gain")
    if not is_current_estimable:
        current_prediction, gain = np.nan, gain * np.nan
    inputs = pd.DataFrame(
        {
            "current": current,
            "value": point,
            "change": point - current,
            "low": feasible.low,
            "high": feasible.high,
        },
        pd.Index(columns, name="predictor"),
    )
    findings = [
        _describe_goal(predictor.response, goal, prediction, reached),
        *_describe_gain(gain, current_prediction, level),
        *_describe_limits(inputs, feasible, isinstance(goal, str) or not reached),
        *([_("Take care: {why}.", why=row["remark"])] if row["extrapolates"] else []),
    ]
    return OptimalInputs(
        inputs, prediction, current_prediction, gain, reached, bool(row["extrapolates"]), tuple(findings)
    )


def list_optimizable_columns(predictor: Predictor) -> list[str]:
    """Return the predictors that hold numbers and are not used as categories."""
    ranges = predictor.ranges
    factor_columns = {name for variable in predictor.design.levels for name in get_variable_columns(variable)}
    return [
        name
        for name in predictor.design.formula.predictors
        if name in ranges.column_indices and name not in {*ranges.dates, *ranges.levels, *factor_columns}
    ]


def _build_prediction_error(row: pd.Series) -> RegkitError:
    return RegkitError(_("There is no prediction for these values: {why}.", why=row["remark"]))


def _is_finite_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and bool(np.isfinite(float(value)))


def _validate_number(name: str, value: Any) -> float:
    if not _is_finite_number(value):
        raise RegkitError(
            _("{control} must be a number, not {text}.", control=name, text=reprlib.repr(value))
        )
    return float(value)


def _validate_columns(predictor: Predictor, columns: Sequence[str], has_total: bool) -> list[str]:
    names = list(dict.fromkeys([columns] if isinstance(columns, str) else columns))
    if not 0 < len(names) <= MAX_COLUMNS:
        raise RegkitError(
            _("Choose from 1 to {limit} columns to set, not {count}.", limit=MAX_COLUMNS, count=len(names))
        )
    numeric_columns = list_optimizable_columns(predictor)
    for name in names:
        # The shares of a mixture are dependent, and a total keeps their relation.
        if not (has_total and name in predictor.dependent_columns):
            validate_adjustable_column(predictor, name)
        if name not in numeric_columns:
            raise RegkitError(
                _("{name} holds dates or categories: choose columns of numbers to set.", name=name)
            )
    return names


def build_feasible_set(columns: list[str], ranges: Array, bounds: Bounds, total: float | None) -> FeasibleSet:
    """Validate `bounds` and `total`. `ranges`, of shape (len(columns), 2), holds the default bounds."""
    limits, total = ranges.copy(), None if total is None else _validate_number("total", total)
    if not isinstance(bounds, Mapping | None):
        raise _build_bounds_error(", ".join(columns), bounds)
    for name, pair in (bounds or {}).items():
        if name not in columns:
            message = _("bounds names {name}, which is not among the columns to set.", name=str(name))
            raise build_unknown_name_error(message, str(name), columns)
        if not isinstance(pair, tuple | list | np.ndarray) or len(pair) != 2:
            raise _build_bounds_error(name, pair)
        for side, value in enumerate(pair):
            if value is not None:
                # A total limits a column that has no upper bound.
                if not (_is_finite_number(value) or (side and total is not None and value == np.inf)):
                    raise _build_bounds_error(name, pair)
                limits[columns.index(name), side] = value
    low, high = limits.T
    for index in np.flatnonzero(low > high):
        message = _(
            "The lower bound of {name}, {low:6}, is above its upper bound, {high:6}.",
            name=columns[index],
            low=low[index],
            high=high[index],
        )
        raise RegkitError(message)
    if total is None:
        return FeasibleSet(low, high, None)
    if not low.sum() - 1e-9 * abs(total) <= total <= high.sum() + 1e-9 * abs(total):
        raise RegkitError(
            _(
                "The total, {total:6}, must lie between {low:6} and {high:6}, the sums of the bounds. A "
                "bound that is not given is the data's minimum or maximum.",
                total=total,
                low=low.sum(),
                high=high.sum(),
            )
        )
    return FeasibleSet(low, np.where(np.isinf(high), low + max(total - low.sum(), 0), high), total)


def _build_bounds_error(name: str, value: Any) -> RegkitError:
    return RegkitError(
        _(
            "bounds must give {name} two finite numbers, (low, high), not {value}.",
            name=name,
            value=reprlib.repr(value),
        )
    )


def _describe_goal(response: str, goal: Goal, prediction: float, reached: bool) -> Message:
    values = {"name": response, "prediction": prediction}
    if goal == "max":
        return _("Within the bounds, the highest prediction of {name} is {prediction:4}.", **values)
    if goal == "min":
        return _("Within the bounds, the lowest prediction of {name} is {prediction:4}.", **values)
    if reached:
        return _("These values bring {name} to {prediction:4} with the least change.", **values)
    return _(
        "No values within the bounds bring {name} to {target:4}. These give {prediction:4}.",
        target=goal,
        **values,
    )


def _describe_gain(gain: pd.Series, current_prediction: float, level: float) -> list[Message]:
    if np.isnan(gain["estimate"]):
        return [_("The current values have no prediction to compare with.")]
    if abs(gain["estimate"]) <= 1e-12 * abs(current_prediction):
        return [_("The current values give the same.")]
    values = {"size": abs(gain["estimate"]), "current": current_prediction}
    messages = [
        _("That is {size} more than the {current:4} of the current values.", **values)
        if gain["estimate"] > 0
        else _("That is {size} less than the {current:4} of the current values.", **values)
    ]
    if np.isnan(gain["ci_low"]):
        return [*messages, _("This model gives no interval for the change.")]
    messages.append(
        _(
            "The change lies between {low} and {high}, with {level:%} confidence.",
            low=gain["ci_low"],
            high=gain["ci_high"],
            level=level,
        )
    )
    return messages + [_("The data cannot tell it from no change.")] * bool(
        gain["ci_low"] < 0 < gain["ci_high"]
    )


def _describe_limits(inputs: pd.DataFrame, feasible: FeasibleSet, is_extreme: bool) -> list[Message]:
    """Name a total that differs from the current one and, for an extreme, the columns on a bound."""
    messages, current_total = [], inputs["current"].sum()
    if feasible.total is not None and not np.isclose(feasible.total, current_total, rtol=1e-3, atol=0):
        messages.append(
            _("The total goes from {current:4} to {total:4}.", current=current_total, total=feasible.total)
        )
    distances: Array = np.minimum(inputs["value"] - feasible.low, feasible.high - inputs["value"])
    if is_extreme and (
        names := list(inputs.index[(distances <= 1e-8 * feasible.widths) & (feasible.widths > 0)])
    ):
        messages.append(_("On a bound: {names}.", names=names))
    return messages
