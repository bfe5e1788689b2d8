"""The panel that previews and exports the table for a paper."""

from collections.abc import Mapping
from functools import partial

import streamlit as st

from regkit.design import INTERCEPT
from regkit.export.model_table_formats import render_html_table
from regkit.export.registry import MODEL_TABLE_EXPORTERS
from regkit.messages import _, format_number
from regkit.models.model import Model
from regkit.presentation.model_table import DEFAULT_STAR_THRESHOLDS, build_model_table, list_term_labels
from regkit.ui import controls, show
from regkit.ui.export.downloads import render_download_button

TITLE = _("Table for a paper")
STAR_THRESHOLDS = {"none": (), "strict": DEFAULT_STAR_THRESHOLDS, "lenient": (0.1, 0.05, 0.01)}


def render_model_table(models: Mapping[str, Model]) -> None:
    """Render the table of `models`, each on its own rows, with its options and a button for each format."""
    model_column, term_column, star_column = st.columns([2, 2, 1.3])
    with model_column:
        names = controls.render_multiselect(
            _("Models"),
            list(models),
            controls.bind_dataset_setting("table-models", ()),
            placeholder=str(_("All")),
        )
    models = {name: models[name] for name in names or models}
    with term_column:
        terms = controls.render_multiselect(
            _("Terms to show"),
            {term: _("Intercept") if term == INTERCEPT else term for term in list_term_labels(models)},
            controls.bind_dataset_setting("table-terms", ()),
            placeholder=str(_("All")),
        )
    with star_column:
        star_labels = {
            key: " · ".join(map(format_number, thresholds)) or _("No stars")
            for key, thresholds in STAR_THRESHOLDS.items()
        }
        star_key = controls.render_select(
            _("Stars"), star_labels, controls.bind_setting("table-stars", "none")
        )
    table = build_model_table(models, terms or None, STAR_THRESHOLDS[star_key])
    with st.container(horizontal=True):
        for exporter in MODEL_TABLE_EXPORTERS:
            file_name = f"models{exporter.suffixes[0]}"
            render_download_button(
                exporter.label, file_name, partial(exporter.to_bytes, table), identity="model-table"
            )
    st.html(f"<div class='results model-table'>{render_html_table(table)}</div>")
    show.render_caption(_("Each model is shown on its own rows."))
