"""The parts of a sentence about an effect: the predictor's step, the change and its interval."""

from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from regkit.design import Formula, ModelFrame, Variable
from regkit.design.formula import format_variable_label
from regkit.expressions import Call, Expression, evaluate_expression
from regkit.messages import Message, _, ngettext
from regkit.models.estimand import Estimand, qualify_response
from regkit.models.prediction.response_scale import ResponseScale
from regkit.solvers import Array

# The scale of the formula's response, the response's own units, or percentages of a logged response.
type Units = Literal["formula", "response", "percent"]

# The natural logarithm of each logarithm's base.
LOG_BASES = {"log": 1.0, "log10": float(np.log(10))}
MAX_SAMPLED_ROWS = 2000


class PredictorIncrement(NamedTuple):
    """An increment of a predictor: its `description`, and the resulting change `size` in its design
    column.
    """

    description: Message
    size: float


def match_logarithm(variable: Variable) -> tuple[str, float] | None:
    """Return the operand's label and ln(base) if `variable` is a logarithm, else None."""
    if isinstance(variable, Call) and variable.function in LOG_BASES:
        return format_variable_label(variable.operand), LOG_BASES[variable.function]
    return None


def round_increment(spread: float) -> float:
    """Return a power of ten near `spread`."""
    return float(f"1e{np.floor(np.log10(spread or 1.0) + 0.2):.0f}")


class EffectPhrases:
    """Words changes in the response in `units`. "percent" applies only if the response is a logarithm."""

    def __init__(
        self, model_frame: ModelFrame, level: float, units: Units = "percent", estimand: Estimand = "mean"
    ) -> None:
        self.model_frame, self.design, self.level = model_frame, model_frame.design, level
        response, self.log_unit, self.estimand = self.design.response, 0.0, estimand
        if units == "percent" and (log_match := match_logarithm(self.design.formula.response)):
            response, self.log_unit = log_match
        elif units == "response" and (scale := ResponseScale.from_model_frame(model_frame)).inverse_steps:
            response = scale.base_label
        self.response = qualify_response(response, estimand)

    def build_relative_increment(
        self, name: str, share: float = 0.1, log_unit: float = 1
    ) -> PredictorIncrement:
        """Return a rise of `name` by `share`, for its logarithm in the base exp(`log_unit`)."""
        return PredictorIncrement(
            _("{share:%} more of {name}", share=share, name=name), np.log1p(share) / log_unit
        )

    def choose_round_increment(self, node: Expression, fraction: float = 1) -> PredictorIncrement:
        """Return a power of ten near `fraction` of the spread of `node`; at least 1 for integers."""
        sampled_values = evaluate_expression(node, self.sampled_rows)
        sampled_values = sampled_values[np.isfinite(sampled_values)]
        size = round_increment(fraction * sampled_values.std())
        size = max(size, 1.0) if (sampled_values == np.round(sampled_values)).all() else size
        if node in self.design.dates and size >= 1:
            return PredictorIncrement(
                ngettext("{n} day later in {name}", "{n} days later in {name}", int(size), name=node), size
            )
        if node in self.design.dates:
            return PredictorIncrement(_("{size} more of {name} (in days)", size=size, name=node), size)
        return PredictorIncrement(
            _("{size} more of {name}", size=size, name=format_variable_label(node)), size
        )

    @cached_property
    def sampled_rows(self) -> pd.DataFrame:
        """A systematic sample of at most `MAX_SAMPLED_ROWS` training rows."""
        row_indices = np.flatnonzero(self.model_frame.used_mask)
        return self.model_frame.table.frame.iloc[row_indices[:: len(row_indices) // MAX_SAMPLED_ROWS + 1]]

    def _append_interval(
        self, statement: Message, low: float, high: float, percentages: bool = False
    ) -> Message:
        if np.isnan(low):
            return statement
        low, high = sorted((low, high))
        message_values = {"claim": statement, "level": self.level, "low": low, "high": high}
        if percentages:
            return _("{claim}, {level:%} interval {low}% to {high}%", **message_values)
        return _("{claim}, {level:%} interval {low} to {high}", **message_values)

    def _to_ratios(self, values: Array) -> Array:
        with np.errstate(over="ignore"):
            return np.exp(values * self.log_unit)

    def _format_change(self, amount: float) -> Message:
        message_values = {"size": abs(amount), "response": self.response}
        if self.log_unit:
            return (
                _("{size}% less {response}", **message_values)
                if amount < 0
                else _("{size}% more {response}", **message_values)
            )
        return (
            _("{size} less {response}", **message_values)
            if amount < 0
            else _("{size} more {response}", **message_values)
        )

    def _to_differences(self, values: Array) -> Array:
        """Convert `values` to percentage changes if the response is a logarithm."""
        return 100 * (self._to_ratios(values) - 1) if self.log_unit else values

    def describe_slope(self, effect_with_bounds: Array, increment_description: Message) -> Message:
        """Describe the effect of one increment of a predictor.

        `effect_with_bounds` holds the change in the fitted value, then its lower and upper confidence bounds.
        """
        estimate, low, high = self._to_differences(effect_with_bounds)
        if low < 0 < high:
            statement = _(
                "{step} goes with no clear change in {response}",
                step=increment_description,
                response=self.response,
            )
            return self._append_interval(statement, low, high, bool(self.log_unit))
        statement = _(
            "{step} goes with {change}", step=increment_description, change=self._format_change(estimate)
        )
        return self._append_interval(statement, abs(low), abs(high), bool(self.log_unit))

    def describe_change(self, change: float) -> Message:
        """Describe one `change` in the fitted value, as in "3 more Sales"."""
        return self._format_change(self._to_differences(np.array([change]))[0])


def append_controls(statement: Message, formula: Formula, has_other_predictors: bool) -> Message:
    """Extend `statement` with what its comparison holds fixed: absorbed factors and other predictors."""
    if factors := [":".join(factor) for factor in formula.absorbed]:
        statement = _("{statement}, for the same {factors}", statement=statement, factors=factors)
    if has_other_predictors:
        statement = _("{statement}, other predictors held fixed", statement=statement)
    return statement
