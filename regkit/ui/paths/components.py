"""The charts and tabs of the PCR and PLS page."""

from functools import partial
from typing import Any

import pandas as pd
import streamlit as st

from regkit.figures.by_term import path_coefficients
from regkit.figures.components import loadings_chart, scores_chart, variance_chart, vip_chart
from regkit.figures.figure_spec import FigureSpec
from regkit.figures.validation import validation_curve
from regkit.messages import _
from regkit.models.estimators.paths.path_findings import build_variance_finding
from regkit.ui import checks, controls, show
from regkit.ui.paths import panels
from regkit.ui.paths.selection import PathSelection, render_tuning_chart
from regkit.ui.runtime import results

CHART_HEIGHT = 420


def render_overview(selection: PathSelection) -> None:
    """Render the validation curve next to the selected model's coefficients."""
    validation_chart, coefficient_chart = results.call_cached(
        _build_overview_charts, selection.path, selection.model, panels.fit_reference_ols(selection)
    )
    validation_column, coefficient_column = st.columns(2, gap="medium")
    with validation_column:
        render_tuning_chart(selection, validation_chart)
    with coefficient_column:
        show.render_chart(coefficient_chart, "coefficients")


def _build_overview_charts(path: Any, model: Any, ols_fit: Any) -> list[FigureSpec]:
    charts = validation_curve(path, model), path_coefficients(model, ols_fit)
    return [chart.update_layout(height=CHART_HEIGHT) for chart in charts]


def render_tabs(selection: PathSelection) -> None:
    renderers = {
        _("Scores and loadings"): _render_scores_and_loadings,
        _("Variance explained"): _render_variance_explained,
        _("Coefficients"): _render_coefficients,
        _("Importance (VIP)"): _render_vip,
        _("Residuals"): panels.render_residuals,
    }
    show.render_tabs(
        "details", {label: partial(render_tab, selection) for label, render_tab in renderers.items()}
    )


def _render_scores_and_loadings(selection: PathSelection) -> None:
    component_numbers, x_component, y_component = selection.path.values.tolist(), 1, 1
    if len(component_numbers) > 1:
        with st.container(horizontal=True):
            x_component = controls.render_select(
                _("Component across"), component_numbers, controls.bind_setting("across", 1), width=200
            )
            y_component = controls.render_select(
                _("Component up"), component_numbers, controls.bind_setting("up", 2), width=200
            )
    scores_column, loadings_column = st.columns(2, gap="medium")
    with scores_column:
        checks.render_selectable_chart(
            results.call_cached(
                scores_chart, selection.path, x_component, y_component, checks.get_selected_rows()
            ),
            "scores",
        )
        show.render_caption(
            _("Scores: each point is a row, and similar rows lie close. Click one to see it.")
        )
    with loadings_column:
        show.render_chart(
            results.call_cached(loadings_chart, selection.path, (x_component, y_component)), "loadings"
        )
        show.render_caption(_("Loadings: how much each term takes part in a component."))
    checks.render_selection_panel(selection.spec)


def _render_variance_explained(selection: PathSelection) -> None:
    variance_explained = selection.path.variance_explained
    show.render_text(build_variance_finding(variance_explained, selection.model))
    chart_column, table_column = st.columns(2, gap="medium")
    with chart_column:
        show.render_chart(variance_chart(selection.path, selection.model.value), "variance")
    columns = {
        _("X, cumulative %"): 100 * variance_explained["x_cumulative"],
        _("Response, cumulative %"): 100 * variance_explained["y_cumulative"],
        _("Held-out RMSE"): selection.path.errors["cv_mse"] ** 0.5,
    }
    with table_column:
        panels.render_scrolling_table(pd.DataFrame(columns).rename_axis([_("Components")]))


def _render_coefficients(selection: PathSelection) -> None:
    panels.render_term_findings(selection)
    panels.render_coefficient_table(selection)


def _render_vip(selection: PathSelection) -> None:
    """Render each term's variable importance in projection (VIP)."""
    component_count = selection.model.value
    vip = selection.path.vip(component_count).sort_values(ascending=False)
    # The tolerance excludes a term whose VIP exceeds 1 only by rounding error.
    if important_terms := vip.index[vip > 1 + 1e-9].tolist():
        tuning_label = selection.path.format_value(component_count)
        show.render_text(
            _(
                "With {where}, these terms count more than the average: {terms}.",
                where=tuning_label,
                terms=important_terms,
            )
        )
    chart_column, table_column = st.columns([2, 1], gap="medium")
    with chart_column:
        show.render_chart(vip_chart(selection.path, component_count), "vip")
    with table_column:
        panels.render_scrolling_table(vip.to_frame(_("VIP")), digits=3)
    show.render_caption(
        _(
            "Variable importance in projection: a term's weight in the components, each counted by how much "
            "of the response it explains. Some terms always pass 1, even when nothing predicts."
        )
    )
