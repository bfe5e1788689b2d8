"""The panel that finds the values of several predictors that give the best prediction."""

from functools import partial

import streamlit as st

from regkit.messages import _, get_language
from regkit.models.decisions.optimization import MAX_COLUMNS, Goal, list_optimizable_columns, optimize_inputs
from regkit.models.prediction.profiles import predict_scenario, to_original_units
from regkit.ui import controls, show
from regkit.ui.bounds import render_bounds, render_optional_number
from regkit.ui.predict.prediction_scenario import PredictionScenario
from regkit.ui.predict.profiler import DEFAULT_PROFILE_COUNT, list_profiled_columns
from regkit.ui.runtime import results

GOALS = {"max": _("Highest"), "min": _("Lowest"), "target": _("A target")}


def render_optimization(scenario: PredictionScenario) -> None:
    """Render the goal, the columns with their bounds and total, and the best values."""
    predictor, at = scenario.predictor, scenario.input_values
    numeric_columns = list_optimizable_columns(predictor)
    if not (choices := [name for name in list_profiled_columns(scenario) if name in numeric_columns]):
        show.render_text(_("This needs a predictor that holds numbers, and the model has none."))
        return
    with st.container(horizontal=True, vertical_alignment="bottom"):
        columns = controls.render_multiselect(
            _("By changing"),
            choices + [name for name in predictor.dependent_columns if name in numeric_columns],
            controls.bind_dataset_setting("optimized", tuple(choices[:DEFAULT_PROFILE_COUNT])),
            max_selections=MAX_COLUMNS,
            wrap=True,
        )
        goal = _render_goal(scenario)
        total = controls.render_decimal_input(
            _("Their total"),
            controls.bind_dataset_setting("total", None),
            placeholder=str(_("Free")),
            help=_("Such as a budget to share among them."),
            width=135,
        )
    if not columns:
        show.render_text(_("Choose the predictors to change."))
        return
    bounds = render_bounds({name: predictor.ranges.get_bounds(name) for name in columns})
    compute = partial(optimize_inputs, predictor, columns, total, bounds, at, goal, scenario.level)
    result = scenario.get_or_compute(
        ("optimum", get_language(), total, at, goal, *bounds.items()),
        lambda: results.offload(compute, scenario.analysis),
    )
    show.render_text(*result.findings)
    show.render_table(result.build_display_inputs())
    values = scenario.values_binding
    controls.render_button(
        _("Use these values"),
        "use-optimum",
        lambda: values.on_change({**values.value, **result.inputs["value"].to_dict()}),
    )
    show.render_caption(
        _("The current values are those set above, and the other predictors stay there."),
        _(
            "The model describes the data. It cannot promise that changing {name} will have this effect.",
            name=columns,
        ),
    )


def _render_goal(scenario: PredictionScenario) -> Goal:
    response = scenario.predictor.response
    kind = controls.render_segmented_control(_("Goal"), GOALS, controls.bind_setting("goal", "max"))
    if kind != "target":
        return "max" if kind == "max" else "min"
    prediction = to_original_units(predict_scenario(scenario.predictor))["prediction"]
    return render_optional_number(_("Target for {name}", name=response), f"goal-{response}", prediction, 180)
