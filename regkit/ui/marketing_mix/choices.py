"""The controls that choose the outcome, the date, the regions, the channels and the controls."""

from dataclasses import replace
from functools import partial

import streamlit as st

from regkit.analysis import Analysis, Source
from regkit.design import Formula, Term, editing
from regkit.design.transforms import Adstock, Saturate
from regkit.expressions import ColumnKind
from regkit.io import EXAMPLES
from regkit.messages import Message, _
from regkit.models.decisions import mix_formula
from regkit.tables.structure import Structure
from regkit.ui import controls, formula_draft, show, terms
from regkit.ui.runtime import results, session
from regkit.ui.runtime.published import get_published_datasets
from regkit.ui.runtime.user_session import get_user_session

WEEKLY_EXAMPLE = Source("example", "weekly")


def open_example_if_untouched() -> None:
    """Open the weekly example if the tab has done nothing and the host has chosen no data."""
    user_session = get_user_session()
    is_untouched = not (user_session.history or user_session.redo_history)
    if is_untouched and session.get_analysis() == get_published_datasets().default_analysis == Analysis():
        session.open_analysis(Analysis(WEEKLY_EXAMPLE))


def bind_non_negative() -> controls.Binding[bool]:
    return controls.bind_setting("non-negative", True)


def render_choices() -> list[str]:
    """Render the controls, which rewrite the page's formula, and return its channels."""
    _repair_carry_over()
    draft, time = formula_draft.FormulaDraft.from_current_page(), session.get_model_spec().estimator.time
    channels = mix_formula.list_channels(draft.formula)
    columns = [name for name in draft.dot_columns if name != draft.response]
    numeric_columns = [name for name in formula_draft.list_columns_of_kind("number") if name in columns]
    with st.container(horizontal=True, vertical_alignment="bottom"):
        controls.render_select(
            _("Outcome"),
            list(dict.fromkeys([*numeric_columns, draft.response])),
            draft.create_binding("response", draft.response, editing.with_response),
            width=170,
        )
        _render_structure_select(draft, "time", _("Date"), ("date", "number"))
        _render_structure_select(draft, "groups", _("Regions"), ("category", "number"))
        terms.render_popover(_("More options"), "options", partial(_render_options, draft, time))
    with st.container(horizontal=True):
        controls.render_multiselect(
            _("Channels"),
            list(dict.fromkeys([*numeric_columns, *channels])),
            draft.create_binding("channels", tuple(channels), partial(mix_formula.with_channels, time=time)),
            help=_("The columns of spend. Each gets diminishing returns and, with a date, carry-over."),
            wrap=True,
        )
        control_columns = mix_formula.list_controls(draft.formula, time)
        controls.render_multiselect(
            _("Controls"),
            [name for name in dict.fromkeys([*columns, *control_columns]) if name not in channels],
            draft.create_binding(
                "controls", tuple(control_columns), partial(mix_formula.with_controls, time=time)
            ),
            help=_("What else moves the outcome, such as the price. Leave out what the spend itself causes."),
            wrap=True,
        )
    if session.get_analysis().source == WEEKLY_EXAMPLE:
        show.render_caption(EXAMPLES[WEEKLY_EXAMPLE.name].description)
    return channels


def render_example_button() -> None:
    if session.get_analysis().source.kind == "example" and session.get_analysis().source != WEEKLY_EXAMPLE:
        open_example = partial(session.open_analysis, Analysis(WEEKLY_EXAMPLE))
        controls.render_button(_("Open the weekly example"), "weekly-example", open_example)


def _repair_carry_over() -> None:
    """Remove the carry-over from the formula if the time column was removed on another page."""
    formula = original = formula_draft.FormulaDraft.from_current_page().formula
    if session.get_model_spec().estimator.time is None:
        for variable in original.variables:
            if isinstance(variable, Saturate) and isinstance(variable.operand, Adstock):
                formula = editing.with_variable(formula, variable, Saturate(variable.operand.operand))
    if formula != original:
        session.repair_model(formula=str(formula))


def _render_structure_select(
    draft: formula_draft.FormulaDraft, field: str, label: Message, kinds: tuple[ColumnKind, ...]
) -> None:
    structure: Structure = session.get_model_spec().structure
    value, table = getattr(structure, field), results.get_table()
    names = [
        name
        for kind in kinds
        for name in formula_draft.list_columns_of_kind(kind)
        if name in draft.dot_columns
    ]
    choices = {None: _("None")} | {
        name: name for name in [value, *names] if name not in (None, draft.response)
    }

    def set_column(name: str | None) -> None:
        new_structure = replace(structure, **{field: name})
        formula = mix_formula.with_structure(draft.formula, table.frame, structure, new_structure)
        session.edit_model(formula=str(formula), **{field: name})

    controls.render_select(label, choices, controls.Binding(field, value, set_column), width=170)


def _render_options(draft: formula_draft.FormulaDraft, time: str | None) -> None:
    def render_term_toggle(label: Message, key: str, term: Term) -> None:
        def toggle_term(formula: Formula, is_present: bool) -> Formula:
            return editing.with_terms(formula, [t for t in formula.terms if t != term] + [term] * is_present)

        controls.render_toggle(label, draft.create_binding(key, term in draft.formula.terms, toggle_term))

    if time:
        render_term_toggle(_("Trend"), "trend", (time,))
    if time and formula_draft.get_column_kinds().get(time) == "date":
        render_term_toggle(_("Yearly season"), "season", mix_formula.build_season_term(time))
    controls.render_toggle(_("No negative channel effect"), bind_non_negative())
    with st.container(width=560):
        terms.render_formula_input()
