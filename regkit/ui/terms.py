"""The model controls at the top of a page: the column selectors and the formula input."""

from collections.abc import Callable
from functools import partial
from typing import Any

import streamlit as st

from regkit.design import editing
from regkit.expressions import find_columns
from regkit.messages import Message, _, get_language, ngettext
from regkit.tables.lineage import find_linked_columns
from regkit.ui import controls, show
from regkit.ui.controls import Binding
from regkit.ui.formula_draft import MAX_CHIPS, FormulaDraft, list_columns_of_kind
from regkit.ui.runtime import results
from regkit.ui.runtime.actions import record_view_change
from regkit.ui.runtime.user_session import get_user_session
from regkit.ui.term_builder import render_term_builder
from regkit.ui.text import to_markdown

# The predictor selector's option for `.`; no column can have this name.
ALL_COLUMNS_OPTION = "\0"


def render_model_controls(
    render_extra_controls: Callable[[], object] | None = None, intercept: bool = True
) -> None:
    """Render the column selectors, then a row with the formula input and `render_extra_controls`."""
    draft = FormulaDraft.from_current_page()
    with st.container(horizontal=True, vertical_alignment="bottom"):
        _render_response_select(draft)
        _render_predictor_select(draft)
        render_popover(
            _("Terms"), "terms", partial(render_term_builder, draft, intercept), icon=":material/function:"
        )
    with st.container(horizontal=True, vertical_alignment="bottom"):
        render_formula_input()
        if render_extra_controls:
            render_extra_controls()


def render_popover(label: Message, key: str, render_content: Callable[[], object], **options: Any) -> None:
    """Render a popover that calls `render_content` only while it is open."""
    key = f"{get_user_session().page}-{key}-popover-{get_language()}"
    container = st.popover(to_markdown(label), key=key, on_change=record_view_change, **options)
    if container.open:
        with container, show.display_errors():
            render_content()


def render_formula_input() -> None:
    controls.render_text_input(
        _("Formula"),
        controls.bind_model_field("formula"),
        help=_(
            "R's notation. `a + b` adds terms, `a * b` adds their interaction too, `. - a` is every other "
            "column but one, `0 +` drops the intercept, `| a` absorbs fixed effects. Also `log(a)`, "
            "`sqrt(a)`, `poly(a, 2)`, `I(a/b)` and "
            '`C(a, reference="x")`. Put backticks round a name that has spaces.'
        ),
    )


def _render_response_select(draft: FormulaDraft) -> None:
    def set_response(name: str) -> None:
        formula = editing.with_response(draft.formula, name)
        if editing.uses_dot(draft.formula) and draft.response in draft.dot_columns:
            formula = editing.with_terms(formula, [*formula.terms, (draft.response,)])
        linked_columns = find_linked_columns(results.get_table().steps, [name])
        draft.save_formula(editing.without_columns(formula, linked_columns))

    choices = list(dict.fromkeys([*list_columns_of_kind("number"), draft.response]))
    controls.render_select(
        _("Response"), choices, Binding("response", draft.response, set_response), width=190
    )


def _render_predictor_select(draft: FormulaDraft) -> None:
    formula, response_columns = draft.formula, find_columns(draft.formula.response)
    candidate_columns = [name for name in draft.dot_columns if name not in response_columns]
    predictors, predictor_set = formula.predictors, set(formula.predictors)
    unused_columns = [name for name in candidate_columns if name not in predictor_set]

    def set_predictors(names: list[str], use_dot: bool = False) -> None:
        draft.save_formula(editing.with_predictors(formula, names), use_dot)

    if len(predictors) <= MAX_CHIPS:
        choices = {ALL_COLUMNS_OPTION: _("All other columns")} | {
            name: name for name in [*candidate_columns, *predictors]
        }
        binding = Binding(
            "predictors",
            tuple(predictors),
            lambda selection: (
                set_predictors(candidate_columns, True)
                if ALL_COLUMNS_OPTION in selection
                else set_predictors([*selection])
            ),
        )
        controls.render_multiselect(_("Predictors"), choices, binding, wrap=True)
        return
    # Above `MAX_CHIPS`, a single chip represents all the predictors.
    uses_most_columns = len(unused_columns) <= MAX_CHIPS
    label = (
        _("All other columns")
        if uses_most_columns
        else ngettext("{n} column", "{n} columns", len(predictors))
    )
    grouped_binding: Binding[tuple[str, ...]] = Binding(
        "predictors",
        (ALL_COLUMNS_OPTION,),
        lambda selection: set_predictors(
            [
                column
                for option in selection
                for column in (predictors if option == ALL_COLUMNS_OPTION else [option])
            ]
        ),
    )
    controls.render_multiselect(
        _("Predictors"),
        {ALL_COLUMNS_OPTION: label} | {name: name for name in unused_columns},
        grouped_binding,
    )
    excluded_columns = tuple(unused_columns) * uses_most_columns

    def exclude_columns(selection: tuple[str, ...]) -> None:
        excluded_names = set(selection)
        set_predictors([name for name in [*predictors, *excluded_columns] if name not in excluded_names])

    controls.render_multiselect(
        _("Except"),
        [*predictors, *excluded_columns],
        Binding("except", excluded_columns, exclude_columns),
        wrap=True,
    )
