"""Panels for the selected model, shared by the Regularization page and the PCR and PLS page."""

from copy import copy
from typing import TYPE_CHECKING

import pandas as pd
import streamlit as st

from regkit.messages import Message, _, format_number, ngettext
from regkit.models.estimators.paths.path_findings import build_path_findings
from regkit.models.estimators.paths.path_tables import build_coefficient_table, fit_least_squares_baseline
from regkit.models.printing import MAX_PRINTED_ROWS
from regkit.ui import checks, missing_values, show
from regkit.ui.paths.selection import PathSelection
from regkit.ui.runtime import results

if TYPE_CHECKING:
    from regkit.models.estimators.least_squares.fit import Fit

MAX_UNSCROLLED_ROWS = 21
# Ranked tables need no interactive sorting, and the data grid is slow to render.
MAX_STATIC_TABLE_ROWS = 500


def render_headline(selection: PathSelection) -> None:
    """Render the first two findings and any warnings."""
    # A single container keeps the chart's element position fixed, so a warning does not cause a redraw.
    with st.container():
        show.render_answer(*build_path_findings(selection.path, selection.model)[:2])
        show.render_notes(note for note in selection.notes if note.warning)


def render_statistics(selection: PathSelection, *remarks: Message) -> None:
    """Render the chart's caption, including `remarks`, and the selected model's statistics."""
    statistics, metrics = selection.model.statistics, []
    hints = [_("Click the chart or slide to choose another model.")] * (len(selection.path.values) > 1)
    show.render_caption(*hints, selection.path.describe_validation(), *remarks)
    if "df" in statistics:
        nonzero_label = _(
            "{kept} of {total}", kept=statistics["kept"], total=len(selection.model.equation.slopes)
        )
        help = _(
            "How many freely fitted slopes the model is worth, once shrunk. The intercept is not counted."
        )
        metrics += [
            (_("Terms kept"), str(nonzero_label), None),
            (_("Degrees of freedom"), format_number(statistics["df"]), help),
        ]
    else:
        metrics.append((_("Components"), format_number(statistics["components"]), None))
    rmse_help = _(
        "The typical size of an error, in the units of {response}.", response=selection.path.design.response
    )
    training_help = _("On the rows that the model was fitted to, which flatters it.")
    held_out_help = _(
        "On rows that the model did not see. The best model was picked by this figure, which flatters it "
        "slightly; the Compare page allows for that."
    )
    metrics += [
        (_("Held-out RMSE"), format_number(statistics["cv_mse"] ** 0.5, 4), rmse_help),
        (_("Training RMSE"), format_number(max(statistics["mse"], 0) ** 0.5, 4), training_help),
        (_("Held-out R²"), format_number(statistics["cv_r2"]), held_out_help),
        (_("Training R²"), format_number(statistics["r2"]), training_help),
    ]
    show.render_metrics(metrics)
    with st.container():
        show.render_notes(note for note in selection.notes if not note.warning)
        if any(note.code == "imputable" for note in selection.notes):
            missing_values.render_imputation_buttons(selection.spec)


def fit_reference_ols(selection: PathSelection) -> Fit | None:
    """Return the cached least-squares fit of the path's terms, or None if it has too few rows or too many
    terms.
    """
    return selection.get_or_compute("least squares", lambda: fit_least_squares_baseline(selection.path))


def render_scrolling_table(
    table: pd.DataFrame, digits: int = 4, max_static_rows: int = MAX_STATIC_TABLE_ROWS
) -> None:
    """Render `table` in a container no taller than the adjacent chart.

    Above `max_static_rows` rows it is rendered as a data grid, which has its own scrollbar.
    """
    with st.container(
        height=480 if MAX_UNSCROLLED_ROWS < len(table) <= max_static_rows else "content", border=False
    ):
        show.render_table(table, digits, max_rows=max_static_rows)


def render_coefficient_table(selection: PathSelection) -> None:
    """Render the selected model's coefficients next to the least-squares estimates."""
    model, ols_fit = selection.model, fit_reference_ols(selection)
    table = results.call_cached(build_coefficient_table, model, ols_fit)
    render_scrolling_table(table, max_static_rows=MAX_PRINTED_ROWS)
    messages = [
        _("Estimates are in the data's own units; standardised ones, per standard deviation of the term.")
    ]
    if zero_term_count := len(model.coefficients) - len(table):
        messages.append(
            ngettext("{n} term at zero is not listed.", "{n} terms at zero are not listed.", zero_term_count)
        )
    if ols_fit is None:
        messages.append(_("There are too many terms to set least squares beside them."))
    elif table["least_squares"].isna().any():
        messages.append(_("Least squares has no estimate for a term that the others determine."))
    messages.append(
        _("No p-values are given: they would not be valid for a model chosen on these same rows.")
    )
    show.render_caption(*messages)


def render_term_findings(selection: PathSelection) -> None:
    """Render the findings that follow the headline, which describe individual terms."""
    if messages := build_path_findings(selection.path, selection.model)[2:]:
        show.render_text(*messages)


def render_residuals(selection: PathSelection) -> None:
    # Use a copy, so that each cached model on the path does not retain per-row arrays.
    checks.render_residual_charts(copy(selection.model))
    checks.render_selection_panel(selection.spec)
