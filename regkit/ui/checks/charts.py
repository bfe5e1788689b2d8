"""Residual charts, displayed in pairs."""

import streamlit as st

from regkit.figures.influence import dfbetas_plot, list_estimated_terms
from regkit.figures.residual_gallery import get_diagnostic_charts
from regkit.messages import _
from regkit.models.estimators.narrowing import is_least_squares
from regkit.models.model import Model
from regkit.ui import controls, show
from regkit.ui.checks.selection import get_selected_rows, render_selectable_chart
from regkit.ui.text import to_markdown

_VIEWS = {
    ("fitted", "qq"): _("Overview"),
    ("histogram", "qq"): _("Distribution"),
    ("scale", "actual"): _("Spread"),
    ("order", "fitted"): _("Row order"),
    ("leverage", "dfbetas"): _("Influence"),
}


def render_residual_charts(model: Model) -> None:
    if is_least_squares(model) and model.is_exact:
        show.render_text(_("The fit is exact, so its residuals are only rounding error."))
        return
    charts, highlighted_rows = get_diagnostic_charts(model), get_selected_rows()
    views = {"-".join(names): label for names, label in _VIEWS.items() if names[0] in charts}
    view = controls.render_segmented_control(
        _("Residual charts"), views, controls.bind_setting("residual-view", ""), label_visibility="collapsed"
    )
    for column, name in zip(st.columns(2), view.split("-"), strict=True):
        chart, key = charts[name], f"residuals-{name}"
        with column:
            st.markdown(f"**{to_markdown(chart.title)}**")
            if name == "histogram":
                show.render_chart(chart.build_figure(model, ()), key)
            elif name == "dfbetas" and is_least_squares(model):
                chart_container = st.container()
                term = controls.render_select(
                    _("Coefficient"), list_estimated_terms(model), controls.bind_setting(key, "")
                )
                with chart_container:
                    render_selectable_chart(dfbetas_plot(model, term, highlighted_rows), f"{key}-chart")
            else:
                render_selectable_chart(chart.build_figure(model, highlighted_rows), key)
            show.render_caption(chart.caption)
    show.render_caption(_("Click a point, or take the lasso from a chart's toolbar, to see its rows."))
