"""The body of Multiple regression for a saturated two-level design."""

from functools import partial

import streamlit as st

from regkit.export.tables import serialize_table_as_csv
from regkit.figures.factorial import half_normal_plot
from regkit.messages import _
from regkit.models.factorial import FactorialEffects
from regkit.ui import controls, show
from regkit.ui.export.downloads import render_download_button
from regkit.ui.runtime import session


def render_factorial_effects(effects: FactorialEffects) -> None:
    show.render_answer(*effects.findings())
    show.render_notes(effects.notes)
    with st.container(horizontal=True):
        if formula := effects.build_reduced_formula():
            action = partial(session.edit_model, formula=formula, selected=True)
            controls.render_button(_("Fit the active terms"), "fit-active", action, type="primary")
        render_download_button(
            _("Effects (CSV)"), "effects.csv", partial(serialize_table_as_csv, effects.table)
        )
    show.render_chart(half_normal_plot(effects), "half-normal")
    show.render_caption(*effects.describe_method())
    show.render_table(effects.table.sort_values("estimate", key=abs, ascending=False, kind="stable"))
    if aliases := effects.describe_aliases():
        show.render_caption(*aliases)
