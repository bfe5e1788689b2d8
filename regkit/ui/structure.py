"""The one control of the data's structure, and the offer to declare a detected one."""

from dataclasses import replace
from functools import partial

import streamlit as st

from regkit.expressions import ColumnKind
from regkit.messages import Message, _
from regkit.tables.structure import Structure, detect_structure
from regkit.ui import controls, show
from regkit.ui.runtime import results, session
lazy from regkit.ui import formula_draft


def render_structure_control() -> None:
    """Render the selectors of the unit and the time column, which every model follows."""
    show.render_heading(
        _("Structure"),
        _("Declared once, for every model: standard errors, cross-validation folds and checks follow it."),
    )
    with st.container(horizontal=True):
        _render_column_select(
            "groups",
            _("Unit that rows repeat"),
            ("number", "date", "category"),
            _(
                "A patient, a firm or a shop with several rows. Standard errors are clustered by it, and "
                "its rows stay in the same fold."
            ),
        )
        _render_column_select(
            "time",
            _("Time column"),
            ("number", "date"),
            _(
                "The column that orders the rows. In a single series, standard errors are Newey-West's, and "
                "each fold is predicted from earlier rows only."
            ),
        )


def _render_column_select(field: str, label: Message, kinds: tuple[ColumnKind, ...], help: Message) -> None:
    structure = session.get_analysis().structure
    value = getattr(structure, field)
    other_column = structure.time if field == "groups" else structure.groups
    columns = [name for name in formula_draft.list_columns_of_kind(*kinds) if name != other_column]
    # The label column may hold the units, and the declared column may have been removed.
    extra_columns = [results.get_table().label if field == "groups" else None, value]
    choices = {None: _("None")} | {name: name for name in [*columns, *extra_columns] if name is not None}

    def set_column(column: str | None) -> None:
        session.declare_structure(replace(session.get_analysis().structure, **{field: column}))

    binding = controls.Binding(f"structure-{field}", value, set_column)
    controls.render_select(label, choices, binding, help=help, width=260)


def _detect_undeclared_structure() -> Structure | None:
    declared = session.get_analysis().structure
    detected = results.get_or_compute(
        ("structure", declared), lambda: detect_structure(results.get_table(), declared)
    )
    return None if detected == declared else detected


def render_structure_offer() -> None:
    """Offer to declare the structure that the table suggests, until the user declines it."""
    if (detected := _detect_undeclared_structure()) is None:
        return
    source = session.get_analysis().source
    declined_columns = controls.bind_global_setting(f"no-structure-{source.digest or source.name}", ("", ""))
    columns = (detected.groups or "", detected.time or "")
    if declined_columns.value == columns:
        return
    with st.container(border=True, horizontal=True, vertical_alignment="center"):
        show.render_text(
            _(
                "{structure}, it seems. Until that is declared, intervals and held-out errors may look "
                "better than they are.",
                structure=detected.describe(),
            )
        )
        declare = partial(session.declare_structure, detected)
        with st.container(horizontal=True, width="content"):
            controls.render_button(_("Declare it"), "declare", declare, detected, type="primary")
            controls.render_button(
                _("Ignore"), "ignore-structure", partial(declined_columns.on_change, columns)
            )
