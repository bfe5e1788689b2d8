"""Controlled widgets: each displays a value stored elsewhere, so that undo and links update it too.

A change queues an action, which executes at the start of the next script run with the user session's
language and limits. A `RegkitError` that it raises is displayed beside the widget.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, cast
from zlib import crc32

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from regkit.messages import Message, get_language
from regkit.ui.runtime import session, streamlit_internals
from regkit.ui.runtime.actions import queue_action
from regkit.ui.runtime.control_errors import capture_errors, reserve_error_container
from regkit.ui.runtime.screen import build_dataset_key, get_setting, get_settings
from regkit.ui.runtime.user_session import get_user_session
from regkit.ui.text import to_markdown
from regkit.ui.typed_numbers import format_typed_number, parse_typed_number

type Label = Message | str
type Options[T] = Sequence[T] | Mapping[T, Label]
MAX_SUPERSEDED_VALUES = 4


@dataclass(frozen=True)
class Binding[T]:
    """A widget's key, its current value, and the callback that stores a new value."""

    key: str
    value: T
    on_change: Callable[[T], object]


def bind_model_field(name: str) -> Binding[Any]:
    """Return a binding to the formula, the method or the option `name` of the current page's model."""
    spec = session.get_model_spec()
    values = {"formula": spec.formula, "method": spec.method, **spec.options}
    return Binding(name, values[name], lambda value: session.edit_model(**{name: value}))


def bind_setting[T](key: str, default: T) -> Binding[T]:
    """Return a binding to a view setting, which persists across pages and is not part of the analysis."""
    return _bind_scoped_setting(get_user_session().page, key, default)


def bind_global_setting[T](key: str, default: T) -> Binding[T]:
    """Return a binding to a view setting that has one value on all pages."""
    return _bind_scoped_setting("", key, default)


def _bind_scoped_setting[T](page: str, key: str, default: T) -> Binding[T]:
    settings = get_settings()
    return Binding(
        key, get_setting((page, key), default), lambda value: settings.update({(page, key): value})
    )


def bind_dataset_setting[T](key: str, default: T) -> Binding[T]:
    """Return a binding to a view setting that is scoped to the current data set."""
    source = session.get_analysis().source
    return replace(bind_setting(build_dataset_key(key, source), default), key=key)


def _render_bound_widget(
    widget: Callable[..., Any], label: Label, binding: Binding[Any], value: Any, **options: Any
) -> Any:
    """Render `widget` with `value`, queue `binding.on_change` on each change, and return `value`."""
    # The browser identifies an option by its label, so each language needs a separate widget key.
    key = f"{get_user_session().page}-{binding.key}-{get_language()}"
    superseded_values, is_new = get_user_session().superseded_values, key not in st.session_state
    if is_new:
        superseded_values.pop(key, None)
    elif (widget_value := st.session_state[key]) != value:
        superseded_values[key] = [widget_value, *superseded_values.get(key, [])[:MAX_SUPERSEDED_VALUES]]
    # The browser re-renders a widget on each assignment, which is slow for a list. A widget with an `index`
    # or `default` is therefore not assigned until it diverges from `value`. After that it is assigned on
    # every run, because an earlier assignment may still be in flight.
    if is_new or key in superseded_values or options.keys().isdisjoint({"index", "default"}):
        st.session_state[key] = value

    def on_change() -> None:
        new_value, user_session = st.session_state[key], get_user_session()
        queue = (
            user_session.possibly_stale_actions
            if new_value in user_session.superseded_values.get(key, ())
            else user_session.pending_actions
        )
        new_value = tuple(new_value) if isinstance(new_value, list) else new_value
        queue.append(capture_errors(lambda: binding.on_change(new_value), key))

    widget(to_markdown(label), key=key, on_change=on_change, **_format_help_option(options))
    reserve_error_container(key)
    return value


def _format_help_option(options: dict[str, Any]) -> dict[str, Any]:
    return {**options, "help": to_markdown(options["help"])} if options.get("help") else options


def _build_unique_labels[T](choices: Options[T], format_label: Callable[[Label], str]) -> dict[T, str]:
    """Map each choice to a unique label, because the browser identifies an option by its label."""
    choices_by_label: dict[str, T] = {}
    for choice in choices:
        label = format_label(choices[choice] if isinstance(choices, Mapping) else str(choice))
        while label in choices_by_label:
            label += "\u2060"
        choices_by_label[label] = choice
    return {choice: label for label, choice in choices_by_label.items()}


def _build_choice_options(choices: Options[Any]) -> dict[str, Any]:
    """Return the `options` and `format_func` widget arguments for `choices`."""
    labels = _build_unique_labels(choices, to_markdown)
    return {"options": list(labels), "format_func": labels.get}


def _resolve_choice[T](binding: Binding[T], choices: Options[T]) -> T | None:
    """Return `binding.value` if it is in `choices`, else the first choice, or None if there is none."""
    return binding.value if binding.value in choices else next(iter(choices), None)


def render_select[T](label: Label, choices: Options[T], binding: Binding[T], **options: Any) -> T:
    """Render a select box; return the bound value, or the first choice if it is not in `choices`.

    `None` is a valid choice.
    """
    # Streamlit interprets None as no selection, so the widget stores labels instead of choices.
    labels, value = _build_unique_labels(choices, str), _resolve_choice(binding, choices)
    choices_by_label: dict[Any, Any] = {choice_label: choice for choice, choice_label in labels.items()}
    choice_label = next((text for text, choice in choices_by_label.items() if choice == value), None)
    label_binding: Binding[Any] = Binding(
        binding.key, choice_label, lambda text: binding.on_change(choices_by_label.get(text, binding.value))
    )
    selected_index = list(choices_by_label).index(choice_label) if choices_by_label else 0
    _render_bound_widget(
        st.selectbox,
        label,
        label_binding,
        choice_label,
        options=list(choices_by_label),
        index=selected_index,
        **options,
    )
    return value  # type: ignore[return-value]


def render_multiselect[T](
    label: Label, choices: Options[T], binding: Binding[tuple[T, ...]], **options: Any
) -> list[T]:
    """Render a multiselect, and return the bound values that are in `choices`."""
    # The widget stores labels, so that a changed label is detected as a changed value.
    labels = _build_unique_labels(choices, str)
    choices_by_label = {label_text: choice for choice, label_text in labels.items()}
    selected_choices = [choice for choice in binding.value if choice in labels]
    label_text = [labels[choice] for choice in selected_choices]
    label_binding: Binding[Any] = Binding(
        binding.key,
        label_text,
        lambda texts: binding.on_change(tuple(choices_by_label[t] for t in texts if t in choices_by_label)),
    )
    options = {"placeholder": "", **options}
    _render_bound_widget(
        st.multiselect,
        label,
        label_binding,
        label_text,
        options=list(choices_by_label),
        default=label_text,
        **options,
    )
    return selected_choices


def render_segmented_control[T](
    label: Label, choices: Mapping[T, Label], binding: Binding[T], **options: Any
) -> T:
    value = _resolve_choice(binding, choices)
    return cast(
        "T",
        _render_bound_widget(
            st.segmented_control,
            label,
            binding,
            value,
            default=value,
            required=True,
            wrap=True,
            **_build_choice_options(choices),
            **options,
        ),
    )


def render_select_slider[T](
    label: Label, choices: Mapping[T, Label], binding: Binding[T], **options: Any
) -> T:
    """Render a slider over the discrete values in `choices`."""
    return cast(
        "T",
        _render_bound_widget(
            st.select_slider,
            label,
            binding,
            _resolve_choice(binding, choices),
            **_build_choice_options(choices),
            **options,
        ),
    )


def render_slider[T](
    label: Label, low: T, high: T, binding: Binding[T], decimals: int = 1, **options: Any
) -> T:
    """Render a slider, and return the bound value clamped to [`low`, `high`]."""
    value = min(max(binding.value, low), high)  # type: ignore[call-overload]
    # Only the "localized" format supports decimal commas, and it displays at most three decimals.
    if isinstance(value, float):
        options["format"] = "localized" if 0 < decimals <= 3 else f"%.{decimals}f"
    return cast(
        "T", _render_bound_widget(st.slider, label, binding, value, min_value=low, max_value=high, **options)
    )


def render_number_input[T](label: Label, binding: Binding[T], **options: Any) -> T:
    """Render an input for an integer. Any other number needs `render_decimal_input`."""
    return cast("T", _render_bound_widget(st.number_input, label, binding, binding.value, **options))


def render_decimal_input(
    label: Label, binding: Binding[Any], digits: int = 12, unit: str = "", **options: Any
) -> Any:
    """Render an input that accepts either decimal mark and a trailing `unit`. A blank one stores None."""
    text_binding = Binding(
        binding.key,
        format_typed_number(binding.value, digits),
        lambda text: binding.on_change(parse_typed_number(text.strip().removesuffix(unit), label)),
    )
    render_text_input(label, text_binding, **options)
    return binding.value


def render_text_input(label: Label, binding: Binding[str], **options: Any) -> str:
    return cast("str", _render_bound_widget(st.text_input, label, binding, binding.value, **options))


def render_toggle(label: Label, binding: Binding[bool], **options: Any) -> bool:
    return cast("bool", _render_bound_widget(st.toggle, label, binding, binding.value, **options))


def build_item_key(key: str, identity: object) -> str:
    """Return the key of the current page's widget `key` for the list item `identity`."""
    return f"{get_user_session().page}-{key}-{crc32(repr(identity).encode()):08x}"


def render_button(
    label: Label,
    key: str,
    action: Callable[[], object],
    identity: object = None,
    colour: str = "",
    **options: Any,
) -> None:
    """Render a button that queues `action`.

    In a list, `identity` is the item that the button acts on, and must have a stable `repr`. A late click
    then cannot reach the item that has taken its position, and a repeated click has no effect.
    """
    widget_key = f"{get_user_session().page}-{key}" if identity is None else build_item_key(key, identity)
    st.button(
        f":{colour}[{to_markdown(label)}]" if colour else to_markdown(label),
        key=widget_key,
        on_click=lambda: queue_action(
            capture_errors(action, widget_key), None if identity is None else widget_key
        ),
        **_format_help_option(options),
    )
    reserve_error_container(widget_key)


def render_submit_button(
    label: Label, action: Callable[[], object], field_prefix: str, **options: Any
) -> None:
    """Render a form's submit button. Submitting the same values twice in a row has no further effect.

    The form's fields are the widgets whose keys start with `field_prefix`.
    """

    def on_click() -> None:
        field_keys = sorted(key for key in map(str, st.session_state) if key.startswith(field_prefix))
        identity = tuple((key, repr(st.session_state[key])) for key in field_keys)
        queue_action(capture_errors(action, field_prefix), identity)

    st.form_submit_button(to_markdown(label), on_click=on_click, **options)
    reserve_error_container(field_prefix)


def render_uploader(
    label: Label, key: str, on_upload: Callable[[str, bytes], object], **options: Any
) -> None:
    """Render a file uploader that passes a file's name and content to `on_upload` once.

    The widget is then reset, so that Streamlit does not retain a copy of the file.
    """
    upload_count = bind_setting(f"{key}-uploads", 0)
    widget_key = f"{get_user_session().page}-{key}-{upload_count.value}"

    def on_change() -> None:
        # A browser that is one run behind sends the released file again, which arrives as a placeholder.
        if isinstance(file := st.session_state[widget_key], UploadedFile):
            name, content = file.name, file.getvalue()
            streamlit_internals.release_uploaded_files()
            upload_count.on_change(upload_count.value + 1)
            queue_action(capture_errors(lambda: on_upload(name, content), key))

    st.file_uploader(to_markdown(label), key=widget_key, on_change=on_change, **_format_help_option(options))
    reserve_error_container(key)
