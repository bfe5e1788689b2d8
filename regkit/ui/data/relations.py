"""Correlations between columns, and their associations with the response."""

from functools import partial

import numpy as np

from regkit.analysis.suggest import suggest_formula, try_parse_formula
from regkit.expressions import find_columns
from regkit.figures.data import association_bars, correlation_heatmap, scatter_matrix
from regkit.messages import RegkitError, _
from regkit.tables import Table
from regkit.tables.associations import associations, correlations, group_columns_by_kind
from regkit.ui import controls, show
from regkit.ui.runtime import results, session


def _render_sampling_caption(row_count: int, table: Table) -> None:
    if row_count < table.row_count:
        show.render_caption(_("Computed on {rows} rows drawn at random.", rows=row_count))


def render_correlations(table: Table) -> None:
    matrix, row_count = results.get_or_compute("correlations", partial(correlations, table))
    absolute_correlations = np.nan_to_num(np.abs(np.triu(matrix, 1)))
    row_index, column_index = np.unravel_index(absolute_correlations.argmax(), absolute_correlations.shape)
    if absolute_correlations.any():
        pair = {
            "first": matrix.index[row_index],
            "second": matrix.columns[column_index],
            "r": matrix.iloc[row_index, column_index],
        }
        show.render_text(
            _("The strongest correlation shown is between {first} and {second}: r = {r}.", **pair)
        )
    show.render_chart(correlation_heatmap(matrix), "correlations")
    if len(matrix) < (numeric_column_count := len(group_columns_by_kind(table)["number"])):
        show.render_caption(
            _(
                "{shown} of the {count} columns of numbers, evenly spaced.",
                shown=len(matrix),
                count=numeric_column_count,
            )
        )
    _render_sampling_caption(row_count, table)


def _find_default_response(table: Table) -> str | None:
    analysis = session.get_analysis()
    formula_text = analysis.model.formula if analysis.model else None
    formula_text = formula_text or results.get_or_compute(
        "response", partial(suggest_formula, analysis.source, table, "one")
    )
    formula = try_parse_formula(formula_text, table)
    return find_columns(formula.response)[0] if formula else None


def render_response_associations(table: Table) -> None:
    numeric_columns = group_columns_by_kind(table)["number"]
    if not numeric_columns:
        raise RegkitError(_("This table has no column of numbers to explain."))
    response_binding = controls.bind_dataset_setting("response", "")
    if response_binding.value not in numeric_columns:
        response_binding = controls.Binding(
            response_binding.key,
            _find_default_response(table) or numeric_columns[-1],
            response_binding.on_change,
        )
    response_name = controls.render_select(_("Response"), numeric_columns, response_binding, width=320)
    association_result = results.get_or_compute(
        ("associations", response_name), partial(associations, table, response_name)
    )
    strongest_column, strength = (
        association_result.ranking.index[0],
        association_result.ranking["strength"].iloc[0],
    )
    show.render_text(
        _(
            "Taken alone, {best} tells the most about {name}: it accounts for {share:%} of its variation.",
            best=strongest_column,
            name=response_name,
            share=strength**2,
        )
    )
    show.render_notes(association_result.notes)
    show.render_chart(association_bars(association_result), "associations")
    show.render_caption(
        _("Strength is the square root of the adjusted R² of a line, or of the levels' means."),
        _("A weak predictor may still matter along with others, or along a curve."),
    )
    _render_sampling_caption(association_result.row_count, table)
    ranked_columns = association_result.ranking.index[:2000].tolist()
    matrix_binding = controls.bind_dataset_setting(f"matrix-{response_name}", tuple(ranked_columns[:2]))
    matrix_columns = controls.render_multiselect(
        _("Scatter matrix of"), ranked_columns, matrix_binding, max_selections=6
    )
    if matrix_columns:
        show.render_chart(scatter_matrix(table, [*matrix_columns, response_name]), "matrix")
