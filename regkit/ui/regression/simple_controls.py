"""The simple regression page's selectors. Each rewrites the formula, which fully determines the chart."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import streamlit as st

from regkit.design import Factor, Variable
from regkit.design.formula import format_variable_label, is_window
from regkit.expressions import find_columns
from regkit.messages import Message, _
from regkit.models.inference.curves import CurveSpec
from regkit.models.inference.effects import MAX_LINES
from regkit.ui import controls, formula_draft, term_builder, terms
from regkit.ui.controls import Binding
from regkit.ui.regression import options
from regkit.ui.runtime import results, session

MAX_SAMPLED_ROWS = 5000


def render_controls() -> None:
    draft = formula_draft.FormulaDraft.from_current_page()
    curve = CurveSpec.from_formula(draft.formula, results.get_table().frame)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        _render_column_selects(draft, curve)
        term_builder.render_response_scale_select(draft, _("Response scale"))
        if curve:
            _render_shape_select(curve)
            _render_group_select(curve)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        terms.render_formula_input()
        options.render_inference_options()
        terms.render_popover(
            _("Options"), "options", partial(_render_extra_options, draft), icon=":material/tune:"
        )


def update_curve(curve: CurveSpec, **fields: Any) -> None:
    session.edit_model(formula=str(replace(curve, **fields).to_formula()))


def _render_column_selects(draft: formula_draft.FormulaDraft, curve: CurveSpec | None) -> None:
    numeric_columns = formula_draft.list_columns_of_kind("number", "date")
    x = curve.column if curve else None

    def set_columns(response: str, column: str | None) -> None:
        if column is None:
            column = next(
                (name for name in [*draft.formula.predictors, *numeric_columns] if name in numeric_columns),
                None,
            )
        if column == response:
            column = draft.response
        if column is None or column == response:
            return
        group = curve.group if curve and curve.group_column not in (response, column) else None
        new_curve = CurveSpec(
            draft.formula.response if response == draft.response else response,
            curve.predictor_variables if curve and column == x else (column,),
            group,
            bool(curve and curve.parallel),
            draft.formula.intercept,
        )
        draft.save_formula(new_curve.to_formula())

    responses = list(dict.fromkeys([*formula_draft.list_columns_of_kind("number"), draft.response]))
    controls.render_select(
        _("Response"),
        responses,
        Binding("response", draft.response, lambda new_response: set_columns(new_response, x)),
    )
    response_columns = find_columns(draft.formula.response)
    choices: dict[str | None, Message | str] = {} if curve else {None: _("Choose a column")}
    choices |= {name: name for name in numeric_columns if name not in response_columns}
    controls.render_select(
        _("Predictor"), choices, Binding("predictor", x, partial(set_columns, draft.response))
    )


def _render_shape_select(curve: CurveSpec) -> None:
    shapes: dict[tuple[Variable, ...], Message | str] = {
        (variable,): label
        for variable, label in term_builder.build_numeric_transforms(curve.column).items()
        if not is_window(variable)
    }
    shapes.setdefault(
        curve.predictor_variables, " + ".join(map(format_variable_label, curve.predictor_variables))
    )
    controls.render_select(
        _("Curve"),
        shapes,
        Binding(
            "shape",
            curve.predictor_variables,
            lambda new_shape: update_curve(curve, predictor_variables=new_shape),
        ),
    )


def _find_grouping_variables() -> dict[str, Variable]:
    """Map each column with few enough distinct values for one line per group to its formula variable."""
    frame, kinds = results.get_table().frame, formula_draft.get_column_kinds()
    sampled_rows = frame.iloc[:: len(frame) // MAX_SAMPLED_ROWS + 1]
    # The first rows rule out most continuous columns, which avoids counting their distinct values.
    head = sampled_rows.head(3 * MAX_LINES).select_dtypes("float")
    values = np.sort(head.to_numpy(dtype=float, na_value=np.nan), axis=0)
    high_cardinality_columns = set(head.columns[(np.diff(values, axis=0) > 0).sum(axis=0) >= MAX_LINES])
    return {
        name: name if kind == "category" else Factor(name)
        for name, kind in kinds.items()
        if name not in high_cardinality_columns
        and 1 < sampled_rows[name].nunique() <= min(MAX_LINES, len(frame) // 3)
    }


def _render_group_select(curve: CurveSpec) -> None:
    used_columns = {*find_columns(curve.response), curve.column, curve.group_column}
    groups: dict[Variable | None, Message | str] = {None: _("No groups")}
    if curve.group is not None:
        groups[curve.group] = format_variable_label(curve.group)
    groups |= {
        variable: name
        for name, variable in results.get_or_compute("groupings", _find_grouping_variables).items()
        if name not in used_columns
    }
    binding = Binding(
        "group", curve.group, lambda new_group: update_curve(curve, group=new_group, intercept=True)
    )
    controls.render_select(_("One line for each"), groups, binding, disabled=len(groups) == 1)


def _render_extra_options(draft: formula_draft.FormulaDraft) -> None:
    term_builder.render_weights_select()
    term_builder.render_intercept_toggle(draft)
