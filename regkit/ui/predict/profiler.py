"""The prediction profiler: a response curve and an input control for each predictor."""

from collections.abc import Mapping
from functools import partial
from typing import Any
from zlib import crc32

import numpy as np
import pandas as pd
import streamlit as st

from regkit.figures.figure_spec import FigureSpec
from regkit.figures.profiler import profile_chart
from regkit.figures.style import SPARSE_DATE_TICKS
from regkit.messages import Message, _, ngettext
from regkit.models.estimand import qualify_response
from regkit.models.prediction.intervals import EmpiricalIntervals, HeldOutIntervals
from regkit.models.prediction.predictor import Predictor
from regkit.models.prediction.profiles import (
    build_scenario_findings,
    compute_profiles,
    list_adjustable_columns,
    predict_scenario,
    to_original_units,
)
from regkit.models.printing import truncate_text
from regkit.ui import controls, show
from regkit.ui.predict.prediction_scenario import PredictionScenario
from regkit.ui.runtime import results
from regkit.ui.text import to_markdown

# Each chart adds latency to every slider change.
DEFAULT_PROFILE_COUNT, MAX_PROFILE_COUNT = 3, 12
MAX_PREDICTOR_OPTIONS = 500
# Codes of the model notes that also apply to its predictions.
PREDICTION_NOTE_CODES = ("selected", "no_signal", "not_converged")


def list_profiled_columns(scenario: PredictionScenario) -> list[str]:
    """Return the predictors that can vary independently, in decreasing order of effect."""
    return scenario.get_or_compute(
        "movable", lambda: list_adjustable_columns(scenario.predictor)[:MAX_PREDICTOR_OPTIONS]
    )


def render_profiler(scenario: PredictionScenario) -> None:
    """Render the prediction at the current inputs, the profile charts and their controls."""
    predictor, input_values, adjustable_columns = (
        scenario.predictor,
        scenario.input_values,
        list_profiled_columns(scenario),
    )
    prediction_row = results.call_cached(predict_scenario, predictor, input_values, scenario.level)
    show.render_answer(*build_scenario_findings(predictor, prediction_row, scenario.level))
    default_columns = set(adjustable_columns[:DEFAULT_PROFILE_COUNT])
    visible_columns_setting = controls.bind_dataset_setting(
        f"shown-{crc32(repr(adjustable_columns).encode()):08x}",
        tuple(name for name in predictor.design.formula.predictors if name in default_columns),
    )
    if visible_columns := [name for name in visible_columns_setting.value if name in adjustable_columns][
        :MAX_PROFILE_COUNT
    ]:
        _render_profiles(scenario, visible_columns, to_original_units(prediction_row)["prediction"])
    # Rendered below the controls, so that a remark appearing or disappearing does not shift a slider during a
    # drag.
    if prediction_row["remark"]:
        st.warning(to_markdown(_("Take care: {why}.", why=prediction_row["remark"])))
    if not adjustable_columns:
        return
    with st.container(horizontal=True, vertical_alignment="bottom"):
        if len(adjustable_columns) > DEFAULT_PROFILE_COUNT:
            help = _("Those that move the prediction most come first.")
            label = _("Predictors shown")
            controls.render_multiselect(
                label,
                adjustable_columns,
                visible_columns_setting,
                max_selections=MAX_PROFILE_COUNT,
                help=help,
                wrap=True,
            )
        help = _("To give exact values, or values outside the data's range.")
        controls.render_toggle(_("Type the values"), controls.bind_setting("typed", False), help=help)
        controls.render_button(
            _("Back to typical values"),
            "reset",
            partial(scenario.values_binding.on_change, {}),
            disabled=not input_values,
        )
    show.render_caption(*_build_legend(scenario, visible_columns))
    if names := list(scenario.model.absorbed_factors):
        show.render_text(_("These predictions are at the average fixed effect of {names}.", names=names))
    # The intervals of predictions allow for a recorded search.
    is_corrected = bool(scenario.model.estimator.option_values.get("search"))
    show.render_notes(
        note
        for note in scenario.get_or_compute("notes", lambda: scenario.model.notes)
        if note.code in PREDICTION_NOTE_CODES and not (note.code == "selected" and is_corrected)
    )


def _build_legend(scenario: PredictionScenario, visible_columns: list[str]) -> list[Message]:
    """Return the caption messages that explain the bands and the predictors not in `visible_columns`."""
    predictor = scenario.predictor
    messages = [_("The band is for a single case.")]
    if isinstance(predictor.intervals, EmpiricalIntervals):
        messages = [
            _(
                "The wide band is for a single case, and the narrow one for the fitted value of {response}.",
                response=qualify_response(predictor.response, predictor.estimand),
            )
        ]
    elif not isinstance(predictor.intervals, HeldOutIntervals):
        messages = [
            _("The wide band is for a single case, and the narrow one for the average of such cases.")
        ]
    messages.append(_("A dotted curve extrapolates."))
    if hidden_modified_columns := [name for name in scenario.input_values if name not in visible_columns]:
        messages.append(_("Not shown, and still as you set them: {names}.", names=hidden_modified_columns))
    if len(predictor.design.formula.predictors) > len(
        {*visible_columns, *hidden_modified_columns, *predictor.dependent_columns}
    ):
        messages.append(_("The other predictors are at their median or most frequent level."))
    if predictor.dependent_columns:
        messages.append(
            ngettext(
                "{names} follows from the other predictors.",
                "{names} follow from the other predictors.",
                len(predictor.dependent_columns),
                names=predictor.dependent_columns,
            )
        )
    return messages


def _render_profiles(scenario: PredictionScenario, names: list[str], prediction: float) -> None:
    """Render a grid with a profile chart and an input control for each predictor in `names`."""
    predictor, input_values = scenario.predictor, scenario.input_values
    colours, values = (
        frozendict({name: scenario.get_colour(name) for name in names}),
        predictor.typical() | input_values,
    )
    figures = results.call_cached(_build_charts, predictor, colours, input_values, scenario.level, prediction)
    charts_per_row = 2 if len(names) == 4 else min(len(names), 3)
    for start in range(0, len(names), charts_per_row):
        for chart_index, (column, name) in enumerate(
            zip(st.columns(charts_per_row), names[start:], strict=False), start
        ):
            with column, st.container(border=True, gap=None):
                show.render_chart(figures[name], f"profile-{chart_index}")
                _render_value_control(scenario, name, values[name])


def _build_charts(
    predictor: Predictor,
    colours: Mapping[str, str],
    input_values: Mapping[str, Any],
    level: float,
    prediction: float,
) -> dict[str, FigureSpec]:
    """Return the profile chart of each predictor in `colours`, with a marker at `prediction`."""
    curves, values = (
        compute_profiles(predictor, list(colours), input_values, level),
        predictor.typical() | dict(input_values),
    )
    curve_values = [
        to_original_units(curve)[["prediction", "pi_low", "pi_high"]].to_numpy() for curve in curves.values()
    ]
    y_values = np.concatenate(curve_values).ravel()
    y_values = y_values[np.isfinite(y_values)]
    # A shared y range makes the slopes comparable: the steepest curve has the largest effect.
    y_range = (
        np.add([y_values.min(), y_values.max()], np.ptp(y_values) * np.array([-0.03, 0.03]))
        if len(y_values)
        else None
    )
    figures, response = {}, truncate_text(predictor.response, 28)
    for name, colour in colours.items():
        figure = figures[name] = profile_chart(
            curves[name], response, (values[name], prediction), colour, height=240
        )
        figure.update_layout(yaxis={"range": y_range}, xaxis={"title": None}, margin={"t": 5, "b": 32})
        if name in predictor.ranges.dates:
            figure.update_layout(xaxis=SPARSE_DATE_TICKS)
    return figures


def _render_value_control(scenario: PredictionScenario, name: str, value: Any) -> None:
    """Render the input for predictor `name`: a selector for a factor, otherwise a slider.

    A number input replaces the slider on request, or if the slider cannot represent `value` or the range.
    """
    ranges, key = scenario.predictor.ranges, f"value-{name}"
    if name in ranges.levels:
        controls.render_select(
            name, ranges.levels[name], controls.Binding(key, value, partial(scenario.set_value, name))
        )
        return
    low, high = ranges.get_bounds(name)
    use_text_input = controls.bind_setting("typed", False).value
    if name in ranges.dates:
        _render_date_control(scenario, name, value, use_text_input or high - low < 2)
        return
    binding = controls.Binding(
        key, value, lambda number: scenario.set_value(name, value if number is None else float(number))
    )
    is_integer = ranges.whole[ranges.column_indices[name]]
    digits = -int(np.floor(np.log10((high - low or 1.0) / 100)))
    digits = min(digits, 0) if is_integer else digits
    step = 10.0**-digits
    slider_min, slider_max = (
        round(float(step_count * step), digits)
        for step_count in (np.ceil(low / step - 1e-9), np.floor(high / step + 1e-9))
    )
    if use_text_input or slider_min >= slider_max or abs(digits) > 9 or not low <= value <= high:
        controls.render_decimal_input(name, controls.Binding(f"typed-{name}", value, binding.on_change))
    else:
        decimals = max(digits, 0) + (round(value, max(digits, 0)) != value)
        controls.render_slider(
            name, min(slider_min, value), max(slider_max, value), binding, step=step, decimals=decimals
        )


def _render_date_control(
    scenario: PredictionScenario, name: str, value: pd.Timestamp, use_text_input: bool
) -> None:
    """Render a date slider, or a text input if `use_text_input` is set or `value` is out of range."""
    ranges = scenario.predictor.ranges
    low, high = (ranges.to_column_value(name, bound) for bound in ranges.get_bounds(name))
    if use_text_input or not low <= value <= high:
        date_text = str(value.round("s")).removesuffix(" 00:00:00")
        controls.render_text_input(
            name,
            controls.Binding(
                f"typed-{name}",
                date_text,
                lambda text: scenario.set_value(name, ranges.parse_date(name, text)),
            ),
        )
    else:
        binding = controls.Binding(
            f"value-{name}", value.date(), lambda day: scenario.set_value(name, pd.Timestamp(day))
        )
        controls.render_slider(name, low.ceil("D").date(), high.date(), binding, format="YYYY-MM-DD")


def render_interval_explanation(scenario: PredictionScenario) -> None:
    """Render the explanation of this model's intervals and of the extrapolation flag."""
    predictor = scenario.predictor
    if isinstance(predictor.intervals, HeldOutIntervals):
        show.render_text(
            _(
                "The interval holds {level:%} of the {count} errors that this model made on held-out rows, "
                "and is valid only for rows like those of the data. A shrunken estimate is biased, so the "
                "average has no interval.",
                level=scenario.level,
                count=predictor.intervals.count,
            )
        )
    elif isinstance(predictor.intervals, EmpiricalIntervals):
        show.render_text(
            _(
                "The interval for the fitted value follows the model's standard errors. That for a single "
                "case holds {level:%} of the model's errors, outliers included, so it need not be symmetric.",
                level=scenario.level,
            )
        )
    else:
        show.render_text(
            _(
                "The interval for the average follows the model's standard errors. That for a single case "
                "adds the scatter of the rows, which it takes to be normal."
            )
        )
    if predictor.intervals:
        show.render_text(
            _(
                "The size of the errors varies with the prediction, and the interval for a single case "
                "follows it."
            )
            if predictor.intervals.error_scale
            else _("The size of the errors is taken to be the same for low and high predictions.")
        )
    if predictor.scale.is_nonlinear and "mean" in predictor.own_unit_estimates:
        show.render_text(
            _(
                "The model explains {transformed}. Turned back into {name}, its prediction is a median: "
                "half the cases fall below it. The mean, which totals need, is found by smearing: each "
                "residual is added before turning back, and the results are averaged.",
                transformed=predictor.design.response,
                name=predictor.response,
            )
        )
    if predictor.has_computed_weights:
        show.render_text(
            _(
                "A row with a larger {weights} has a narrower interval. That weight is computed from the "
                "row's own values.",
                weights=predictor.weights,
            )
        )
    elif predictor.weights:
        show.render_text(
            _(
                "A row with a larger {weights} has a narrower interval. The curves, and rows that give no "
                "weight, take a weight of {usual}, which has the average scatter.",
                weights=predictor.weights,
                usual=predictor.usual_weight,
            )
        )
    show.render_text(
        _(
            "A prediction extrapolates when a value is outside the data's range, or when the values "
            "together are farther from the centre of the data than any of its rows."
        )
    )
