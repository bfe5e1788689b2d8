"""The findings of `reach`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from regkit.expressions import to_numbers
from regkit.messages import Message, _
from regkit.models.estimand import qualify_response
from regkit.models.prediction.predictor import Predictor
from regkit.models.prediction.ranges import format_to_resolution
from regkit.solvers import Array


@dataclass(frozen=True)
class TargetFindingBuilder:
    """Describes the solutions for `column`, whose predictions over its range have the given extremes."""

    predictor: Predictor
    column: str
    level: float
    min_prediction: float
    max_prediction: float

    @property
    def message_arguments(self) -> dict[str, object]:
        response = qualify_response(self.predictor.response, self.predictor.estimand)
        if self.predictor.scale.is_nonlinear and isinstance(self.predictor.estimand, str):
            response = _("{name} (median)", name=response)
        low, high = map(self.format_value, self.predictor.ranges.get_bounds(self.column))
        return {"response": response, "name": self.column, "low": low, "high": high}

    def format_value(self, value: float) -> object:
        return self.predictor.ranges.format_value(self.column, value)

    def describe_constant_prediction(self) -> Message:
        return _(
            "In this model {name} does not move {response}, which stays at {prediction:4}. Choose another "
            "predictor.",
            prediction=self.min_prediction,
            **self.message_arguments,
        )

    def describe_unreachable_target(self, target: float, roots: Array) -> list[Message]:
        width = self.max_prediction - self.min_prediction
        range_message = _(
            "{response} = {target:12} is out of reach: as {name} goes from {low} to {high}, its range "
            "in the data, the prediction stays between {least} and {most}.",
            target=target,
            least=format_to_resolution(self.min_prediction, width),
            most=format_to_resolution(self.max_prediction, width),
            **self.message_arguments,
        )
        if not len(roots):
            return [range_message]
        extrapolation_message = _(
            "The equation would need {name} = {value}, where the data cannot vouch for it.",
            name=self.column,
            value=self.format_value(roots[0]),
        )
        return [range_message, extrapolation_message]

    def describe_solutions(self, target: float, solutions: pd.DataFrame) -> list[Message]:
        messages = [
            _(
                "{response} reaches {target:12} at {name} = {values:or}.",
                target=target,
                values=[self.format_value(value) for value in solutions["value"]],
                **self.message_arguments,
            )
        ]
        mean_ranges, sample_ranges = (self._format_ranges(solutions, band) for band in ("ci", "pi"))
        if mean_ranges:
            messages.append(
                _(
                    "With {level:%} confidence, the value needed lies {ranges:or}.",
                    level=self.level,
                    ranges=mean_ranges,
                )
            )
        if sample_ranges:
            messages.append(
                _(
                    "For an unknown sample measured once at {target:12}, use the {level:%} prediction "
                    "interval: {name} lies {ranges:or}.",
                    target=target,
                    level=self.level,
                    name=self.column,
                    ranges=sample_ranges,
                )
            )
        if (
            not mean_ranges
            and not sample_ranges
            and np.isinf(solutions.drop(columns="extrapolates")).any(axis=None)
        ):
            messages.append(
                _("The effect of {name} is too uncertain to put bounds on this.", name=self.column)
            )
        if solutions["extrapolates"].any():
            messages.append(_("Together with the other values, this is unlike any row of the data."))
        return messages

    def _format_ranges(self, solutions: pd.DataFrame, band: str) -> list[Message]:
        """Return the distinct intervals of `band`, or none unless all are finite."""
        bounds = solutions[[f"{band}_low", f"{band}_high"]].to_numpy()
        return [
            _("from {low} to {high}", low=self.format_value(low), high=self.format_value(high))
            for low, high in dict.fromkeys(map(tuple, bounds))
            if np.isfinite(bounds).all()
        ]

    def describe_target_counts(self, reached_count: int, target_count: int) -> list[Message]:
        return [
            _(
                "Targets for {response} reached with {name} between {low} and {high}, its range in the "
                "data: {reached} of {total}.",
                reached=reached_count,
                total=target_count,
                **self.message_arguments,
            ),
            _("For unknown samples, each measured once, use the prediction intervals."),
        ]

    def describe_fixed_values(self, at: Mapping[str, Any]) -> list[Message]:
        """Name the values of the other predictors, and the weight unless it follows them."""
        predictor, ranges = self.predictor, self.predictor.ranges
        values = predictor.typical() | dict(at)
        if predictor.weights and not predictor.has_computed_weights:
            values.setdefault(predictor.weights, predictor.usual_weight)
        equalities = [
            _(
                "{name} = {level}",
                name=name,
                level=ranges.format_value(name, to_numbers(pd.Series([value]))[0])
                if name in ranges.column_indices and not isinstance(value, str)
                else value,
            )
            for name, value in values.items()
            if name != self.column and name not in predictor.dependent_columns
        ]
        return [_("Held fixed: {values}.", values=equalities)] if equalities else []
