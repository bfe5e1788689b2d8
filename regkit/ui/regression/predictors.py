"""Multiple-regression tabs that examine one or two predictors at a time."""

import pandas as pd
import streamlit as st

from regkit.analysis import ModelSpec
from regkit.figures.coefficients import alone_and_adjusted_plot, coefficient_plot, r2_shares_plot
from regkit.figures.effects import added_variable_plot, align_y_axes, effect_plot, partial_residual_plot
from regkit.figures.plane import list_plane_columns, plane_plot
from regkit.messages import _
from regkit.models.estimators.least_squares.fit import Fit
from regkit.models.inference.inference_model import InferenceModel
from regkit.models.inference.partial import find_interacting_columns
from regkit.models.prediction.profiles import list_adjustable_columns
from regkit.ui import checks, controls, show
from regkit.ui.regression.panels import compute_cached, render_adjustment_findings, render_subheading
from regkit.ui.runtime import results

EFFECTS_PER_ROW = 3


def render_slopes(fit: InferenceModel) -> None:
    standardized = controls.render_toggle(
        _("Standardised"),
        controls.bind_setting("standardized", True),
        help=_(
            "In standard deviations, so that different units compare. A hollow dot's interval holds zero."
        ),
    )
    show.render_chart(results.call_cached(coefficient_plot, fit, standardized), "coefficients")


def render_profiles(fit: Fit) -> None:
    names = list_adjustable_columns(fit.predictor)
    stored_binding: controls.Binding[tuple[str, ...]] = controls.bind_dataset_setting("effects", ())
    initial_names = tuple(name for name in stored_binding.value if name in names) or tuple(
        names[:EFFECTS_PER_ROW]
    )
    binding = controls.Binding(stored_binding.key, initial_names, stored_binding.on_change)
    selected_names = controls.render_multiselect(
        _("Predictors to draw"), names, binding, max_selections=4 * EFFECTS_PER_ROW
    )
    charts = align_y_axes([effect_plot(fit, name) for name in selected_names])
    for chart_index, chart in enumerate(charts):
        if not chart_index % EFFECTS_PER_ROW:
            columns = st.columns(2 if len(charts) < EFFECTS_PER_ROW else EFFECTS_PER_ROW)
        with columns[chart_index % EFFECTS_PER_ROW]:
            show.render_chart(chart, f"effect-{chart_index}")
    show.render_caption(
        _(
            "The fitted {response} with its {level:%} interval, as one predictor varies and the others stay "
            "at their median or most frequent level. An interaction shows as several lines.",
            response=fit.predictor.response,
            level=fit.level,
        )
    )


def render_importance(spec: ModelSpec, fit: Fit) -> None:
    shares_column, slopes_column = st.columns(2, gap="large")
    with shares_column, show.display_errors():
        render_subheading(_("Each term's share of R²"))
        max_sampling_error = compute_cached(spec, "shares", lambda: fit.r2_shares)["sampling_error"].max()
        show.render_chart(r2_shares_plot(fit), "shares")
        messages = [_("What a term adds to R², averaged over the orders in which the terms can enter (LMG).")]
        if max_sampling_error:
            messages.append(
                _(
                    "Orders were sampled: the shares have standard errors up to {error:1}.",
                    error=max_sampling_error,
                )
            )
        show.render_caption(*messages)
    unadjusted = compute_cached(spec, "alone", lambda: fit.alone)
    with slopes_column:
        render_subheading(_("Each slope alone, and adjusted for the others"))
        show.render_chart(alone_and_adjusted_plot(fit), "alone")
        messages = [_("Grey diamonds: in a model of its own. Dots: in this model.")]
        if any(len(term) > 1 for term in fit.design.formula.terms):
            messages.append(
                _("In an interaction, the adjusted slope is that where the other predictor is 0.")
            )
        show.render_caption(*messages)
    render_adjustment_findings(spec, fit)
    adjusted = fit.coefficients.loc[fit.design.names]
    columns = {
        _("Slope alone"): unadjusted["estimate"],
        _("Adjusted slope"): adjusted["estimate"],
        _("Standardised"): fit.standardized["estimate"],
    }
    show.render_table(pd.DataFrame(columns, adjusted.index))


def render_partial_plots(fit: Fit) -> None:
    added_variable_column, partial_residual_column = st.columns(2, gap="large")
    highlighted_rows = checks.get_selected_rows()
    with added_variable_column, show.display_errors():
        names = list(fit.standardized["estimate"].dropna().index)
        name = controls.render_select(_("Added-variable plot of"), names, controls.bind_setting("added", ""))
        checks.render_selectable_chart(added_variable_plot(fit, name, highlighted_rows), "added-chart")
        show.render_caption(
            _("The line's slope is the coefficient. Points far to the left or right decide it most.")
        )
    with partial_residual_column, show.display_errors():
        predictor_names = list_adjustable_columns(fit.predictor)
        default_name = next(
            (name for name in predictor_names[:20] if not find_interacting_columns(fit, name)), ""
        )
        column = controls.render_select(
            _("Partial-residual plot of"), predictor_names, controls.bind_setting("partial", default_name)
        )
        checks.render_selectable_chart(partial_residual_plot(fit, column, highlighted_rows), "partial-chart")
        show.render_caption(
            _("Where the dashed local mean leaves the fitted line, this predictor needs a curve.")
        )


def render_plane(fit: Fit) -> None:
    names = list_plane_columns(fit)
    if len(names) < 2:
        show.render_text(_("The plane needs two different numeric predictors of the model."))
        return
    x, y = names[:2]
    if len(names) > 2:
        with st.container(horizontal=True):
            x = controls.render_select(_("First axis"), names, controls.bind_setting("plane-x", x), width=220)
            y_candidates = [name for name in names if name != x]
            y = controls.render_select(
                _("Second axis"), y_candidates, controls.bind_setting("plane-y", y), width=220
            )
    show.render_chart(plane_plot(fit, x, y, checks.get_selected_rows()), "plane")
    messages = [_("Drag to rotate. Each stem is a residual.")]
    if len(fit.design.formula.predictors) > 2:
        messages.append(_("The points are adjusted to typical values of the other predictors."))
    show.render_caption(*messages)
