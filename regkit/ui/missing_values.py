"""The controls for the treatment of missing predictors on the explanatory pages."""

from collections.abc import Iterable
from functools import partial

import streamlit as st

from regkit.analysis import ModelSpec
from regkit.analysis.suggest import try_parse_formula
from regkit.messages import Note, _
from regkit.ui import controls, estimator_options
from regkit.ui.runtime import results, session


def render_imputation_buttons(spec: ModelSpec) -> None:
    """Render a button for each treatment of missing values that `spec` could take on this table."""
    if spec != session.get_model_spec():
        return
    labels = {"impute_mean": _("Impute by the mean")}
    table = results.get_table()
    formula = try_parse_formula(spec.formula, table)
    if (
        spec.estimator.capabilities.least_squares
        and not table.is_large
        and not (formula and formula.absorbed)
    ):
        labels = {"impute_multiple": _("Impute (multiple imputation)")} | labels
    labels.pop(spec.options["missing"], None)
    tooltip = spec.estimator.get_options()["missing"].tooltip
    with st.container(horizontal=True):
        for index, (missing, label) in enumerate(labels.items()):
            action = partial(session.edit_model, missing=missing)
            controls.render_button(
                label, missing, action, type="secondary" if index else "primary", help=tooltip
            )


def render_imputation_offer(spec: ModelSpec, notes: Iterable[Note]) -> None:
    """Offer imputation if `notes` advise it; if `spec` imputes already, offer the other treatments."""
    if spec != session.get_model_spec():
        return
    if spec.options["missing"] != "drop":
        estimator_options.render_option("missing", width=260)
    elif any(note.code == "imputable" for note in notes):
        render_imputation_buttons(spec)
