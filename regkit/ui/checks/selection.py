"""Rows selected on a chart: inspect them, refit without them, and restore them."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd
import streamlit as st

from regkit.analysis import Analysis, ModelSpec
from regkit.analysis.run import label_excluded_rows
from regkit.diagnostics.before_after import align_reference_levels
from regkit.expressions import find_columns
from regkit.figures.figure_spec import FigureSpec
from regkit.figures.style import MAX_POINTS
from regkit.messages import _, ngettext
from regkit.models.printing import truncate_text
from regkit.tables import Table
from regkit.tables.steps.row_identity import MIN_CREATED_INDEX
from regkit.ui import controls, show
from regkit.ui.runtime import results, session

MAX_COLUMNS = 12
# A longer table would push the buttons off the screen, so it scrolls.
MAX_ROWS_WITHOUT_SCROLL = 8


def _get_row_index_key() -> object:
    """Return the source and read options, which together determine the row indices."""
    return session.get_analysis().source, session.get_analysis().reading


def get_selected_rows() -> frozenset[int]:
    """Return the indices of the selected rows, which all charts and pages share."""
    row_index_key, rows = st.session_state.get("selected_rows", (None, ()))
    return frozenset(rows if row_index_key == _get_row_index_key() else ()) - set(
        session.get_analysis().excluded
    )


def set_selected_rows(rows: Iterable[int]) -> None:
    st.session_state["selected_rows"] = (_get_row_index_key(), frozenset(map(int, rows)))


def _toggle_selected_points(points: list[dict[str, Any]]) -> None:
    """Add the rows of `points` to the selection, or remove them if all are already selected."""
    rows = {row for point in points if isinstance(row := point.get("customdata"), int)}
    current_selection = get_selected_rows()
    set_selected_rows(current_selection - rows if rows <= current_selection else current_selection | rows)


def render_selectable_chart(figure: FigureSpec, key: str) -> None:
    """Render `figure` with click and lasso selection. Its points must come from `figures.rows.add_rows`."""
    show.render_chart(figure, key, on_select=_toggle_selected_points)


def _build_analysis_excluding(rows: Collection[int]) -> Analysis:
    analysis = session.get_analysis()
    return replace(analysis, excluded=tuple(sorted({*analysis.excluded, *map(int, rows)})))


def exclude_rows(spec: ModelSpec, rows: Collection[int]) -> None:
    """Exclude `rows` from the analysis; raise `RegkitError` if `spec` cannot be fitted without them."""
    results.get_model(spec, _build_analysis_excluding(rows))
    session.edit_analysis(excluded=_build_analysis_excluding(rows).excluded)
    set_selected_rows(get_selected_rows())


def _get_row_index(table: Table, rows: Collection[int]) -> pd.Index:
    """Return the row index of `table`, or `rows` for a large table, whose frame is only a sample."""
    return pd.Index(sorted(rows)) if table.is_large else table.frame.index


def render_selection_panel(spec: ModelSpec) -> None:
    if rows := get_selected_rows():
        row_index = _get_row_index(results.get_table(), rows)
        if (existing_rows := row_index[row_index.isin(rows)]).size:
            with st.container(border=True, key="selected-rows"):
                _render_selected_rows(spec, existing_rows)
    if session.get_analysis().excluded:
        with st.container(border=True), show.display_errors():
            _render_excluded_rows(spec)


def _render_selected_rows(spec: ModelSpec, rows: pd.Index) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        label = ngettext("Refit without this row", "Refit without these {n} rows", len(rows))
        controls.render_button(label, "exclude", partial(exclude_rows, spec, rows), type="primary")
        controls.render_button(_("Clear the selection"), "unselect", partial(set_selected_rows, ()))
        show.render_text(ngettext("{n} row is selected.", "{n} rows are selected.", len(rows)))
    if results.get_table().row_count > MAX_POINTS:
        show.render_caption(
            _("The lasso takes only the rows that are drawn. To leave out a region, use a filter.")
        )
    with show.display_errors():
        _render_row_table(spec, session.get_analysis(), rows)
        _render_coefficient_changes(spec, session.get_analysis(), _build_analysis_excluding(rows.tolist()))


def _render_excluded_rows(spec: ModelSpec) -> None:
    analysis, raw_table = session.get_analysis(), results.get_raw_table()
    rows = (row_index := _get_row_index(raw_table, analysis.excluded))[row_index.isin(analysis.excluded)]
    labels = dict(zip(rows.tolist(), raw_table.build_row_labels(rows), strict=True))
    if max(analysis.excluded) >= MIN_CREATED_INDEX and not raw_table.is_large:
        labels = results.get_or_compute(
            "excluded rows", partial(label_excluded_rows, raw_table, analysis.steps, analysis.excluded)
        )
        rows = pd.Index(list(labels))
    controls.render_multiselect(
        _("Rows excluded by hand: × puts one back"),
        labels,
        controls.Binding(
            "excluded-rows",
            analysis.excluded,
            lambda remaining_rows: session.edit_analysis(excluded=remaining_rows),
        ),
    )
    with st.container(horizontal=True, vertical_alignment="center"):
        controls.render_button(_("Put them all back"), "restore", partial(session.edit_analysis, excluded=()))
        is_open = controls.render_toggle(
            _("Show them, and what they change"), controls.bind_setting("excluded", False)
        )
    if is_open:
        unfiltered_analysis = replace(analysis, excluded=())
        _render_row_table(
            spec,
            unfiltered_analysis,
            rows.intersection(_get_row_index(results.get_table(unfiltered_analysis), rows)),
        )
        _render_coefficient_changes(spec, unfiltered_analysis, analysis)


def _render_row_table(spec: ModelSpec, analysis: Analysis, rows: pd.Index) -> None:
    model = results.get_model(spec, analysis)
    table, formula = model.sample.table, model.design.formula
    column_names = list(dict.fromkeys([*find_columns(formula.response), *formula.predictors]))[:MAX_COLUMNS]
    row_statistics = model.observations.reindex(rows).filter(["fitted", "residual", "cooks_distance"])
    # A user column may share its name with a result column, which `show.render_table` would translate.
    values = table.frame[column_names].reindex(rows).rename(columns=lambda name: f"{name}\u2060")
    display_frame = pd.concat([values, row_statistics], axis=1).set_axis(
        pd.Index(table.format_row_labels(rows), name=_("Row"))
    )
    with st.container(height=320 if len(rows) > MAX_ROWS_WITHOUT_SCROLL else "content", border=False):
        show.render_table(display_frame)


def _render_coefficient_changes(spec: ModelSpec, before: Analysis, after: Analysis) -> None:
    model_before, model_after = results.get_model(spec, before), results.get_model(spec, after)
    if formula := align_reference_levels(model_before.design, model_after.design):
        aligned_spec = spec.with_changes(formula=str(formula))
        model_before, model_after = (results.get_model(aligned_spec, state) for state in (before, after))
        show.render_caption(
            _(
                "A reference level has no other rows, so both sides are fitted as {formula}.",
                formula=truncate_text(str(formula)),
            )
        )
    old_coefficients, new_coefficients = model_before.coefficients.align(
        model_after.coefficients, join="left"
    )
    columns = {_("With them"): old_coefficients["estimate"], _("Without them"): new_coefficients["estimate"]}
    if spec.estimator.capabilities.standard_errors:
        standard_errors = old_coefficients["std_error"].where(old_coefficients["t"].notna())
        columns[_("Change, in standard errors")] = (
            (new_coefficients["estimate"] - old_coefficients["estimate"]) / standard_errors
        ).round(2)
    table = pd.DataFrame(columns)
    show.render_table(table[(table.iloc[:, :2] != 0).any(axis=1)])
    show.render_caption(
        _(
            "R² goes from {before} to {after}.",
            before=model_before.statistics["r2"],
            after=model_after.statistics["r2"],
        ),
        _("Leave out a row because it is wrong or out of scope, never just because it fits badly."),
    )
