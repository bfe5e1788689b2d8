"""The list of preparation steps, and a form for each kind of step."""

from functools import partial

import streamlit as st

from regkit.messages import RegkitError, _
from regkit.tables import Step, Table
from regkit.tables.steps import STEP_TYPES
from regkit.tables.steps.files import FileStep, TableFile
from regkit.tables.steps.forms import (
    BooleanField,
    ChoiceField,
    ColumnsField,
    FormField,
    IntegerField,
    TextField,
)
from regkit.ui import controls, show
from regkit.ui.data.second_file import bind_second_file, render_second_file
from regkit.ui.runtime import results, session
from regkit.ui.runtime.step_removal import add_step, remove_step
from regkit.ui.text import to_markdown

# In pixels. A row of fields wraps rather than squeezing a list of columns.
FIELD_WIDTH = 260


def render_steps(table: Table) -> None:
    steps = session.get_analysis().steps
    show.render_caption(
        _("Steps apply in order, on every page, and replay when the analysis is opened on a newer file.")
    )
    for step_index, step in enumerate(steps):
        with st.container(horizontal=True, vertical_alignment="center"):
            st.markdown(f"**{step_index + 1}.** {to_markdown(step.describe())}", width="content")
            identity = (step, steps[:step_index].count(step))
            controls.render_button(
                _("Remove"),
                "remove-step",
                partial(remove_step, *identity),
                identity,
                type="tertiary",
                icon=":material/close:",
            )
    show.render_notes(table.notes[len(results.get_raw_table().notes) :])
    titles = {kind: step_type.title for kind, step_type in STEP_TYPES.items()}
    kind = controls.render_segmented_control(_("Add a step"), titles, controls.bind_setting("step", "filter"))
    _render_form(STEP_TYPES[kind], table)


def _render_form(step_type: type[Step], table: Table) -> None:
    file_values: dict[str, TableFile] = {}
    try:
        if not issubclass(step_type, FileStep):
            fields = step_type.build_form(table)
        elif second_file := render_second_file():
            file_values, fields = {"file": second_file[0]}, step_type.build_form(table, second_file[1])
        else:
            return
    except RegkitError as error:
        show.render_caption(error.message)
        return
    # A form submits its fields together with the click, so the last input is never lost.
    with (
        st.form(f"data-form-{step_type.kind}", border=False),
        st.container(horizontal=True, vertical_alignment="bottom"),
    ):
        for name, field in fields.items():
            _render_field(field, _get_field_key(step_type, name))
        # The file is part of what makes two submissions equal.
        st.session_state[_get_field_key(step_type, "file")] = file_values
        submit = partial(_submit_form, step_type, fields, file_values)
        controls.render_submit_button(_("Apply"), submit, _get_field_key(step_type, ""), type="primary")


def _get_field_key(step_type: type[Step], name: str) -> str:
    return f"data-step-{step_type.kind}-{name}"


def _render_field(field: FormField, key: str) -> None:
    label = to_markdown(field.label)
    match field:
        case TextField():
            help_text = to_markdown(field.help) if field.help else None
            st.text_input(label, field.default, key=key, placeholder=field.placeholder, help=help_text)
        case ChoiceField():
            labels = {value: str(text) for value, text in field.choices.items()}
            st.selectbox(label, list(labels), format_func=labels.__getitem__, key=key)
        case ColumnsField():
            placeholder = str(field.placeholder or _("Choose…"))
            st.multiselect(label, field.columns, key=key, placeholder=placeholder, width=FIELD_WIDTH)
        case BooleanField():
            st.checkbox(label, key=key)
        case IntegerField():
            st.number_input(label, min_value=field.minimum, value=field.default, key=key)


def _submit_form(
    step_type: type[Step], fields: dict[str, FormField], file_values: dict[str, TableFile]
) -> None:
    """Add the step that the form describes. After an error, the form keeps its input."""
    values = {name: st.session_state[_get_field_key(step_type, name)] for name in fields}
    values |= {name: values[name].strip() for name, field in fields.items() if isinstance(field, TextField)}
    add_step(step_type.from_form(results.get_table(), values | file_values))
    if file_values:
        bind_second_file().on_change(None)
