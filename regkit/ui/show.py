"""Shared rendering of messages, tables, charts and tabs."""

import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from html import escape
from typing import Any

import pandas as pd
import streamlit as st
from streamlit.errors import StreamlitDuplicateElementKey

from regkit.figures.figure_spec import FigureSpec
from regkit.figures.style import build_chart_config
from regkit.messages import Message, Note, RegkitError, _, get_language, ngettext
from regkit.models.printing import HEADINGS, MAX_PRINTED_ROWS, format_columns
from regkit.tables import Ambiguous
from regkit.tables.options import OptionChanges
from regkit.ui import controls
from regkit.ui.drawing import PreparedFigure
from regkit.ui.runtime import session
from regkit.ui.runtime.actions import record_view_change
from regkit.ui.runtime.user_session import get_user_session
from regkit.ui.text import MessageLike, to_markdown

MAX_VISIBLE_NOTES = 6
# A column that contains text is left-aligned; numbers, formatted or not, are right-aligned.
_LETTER_PATTERN = re.compile(r"[^\W\d_e]")


def render_answer(*messages: MessageLike) -> None:
    """Render the main finding at the top of a page."""
    with st.container(key=f"answer-{get_user_session().page}"):
        render_text(*messages)


def render_text(*messages: MessageLike) -> None:
    st.markdown(" ".join(map(to_markdown, messages)))


def render_caption(*messages: MessageLike) -> None:
    st.caption(" ".join(map(to_markdown, messages)))


def render_heading(text: MessageLike, help: Message | None = None) -> None:
    st.subheader(to_markdown(text), anchor=False, help=to_markdown(help) if help else None)


def render_notes(all_notes: Iterable[Note]) -> None:
    """Render the warnings in one warning box, and the other notes as a caption."""
    all_notes = list(all_notes)
    for render_element, is_warning in ((st.warning, True), (st.caption, False)):
        lines = [to_markdown(note) for note in all_notes if note.warning == is_warning]
        if lines:
            render_element("  \n".join(lines[:MAX_VISIBLE_NOTES]))
        if overflow_lines := lines[MAX_VISIBLE_NOTES:]:
            with st.expander(to_markdown(ngettext("{n} more note", "{n} more notes", len(overflow_lines)))):
                st.caption("  \n".join(overflow_lines[:500]))


def render_error(exception: RegkitError) -> None:
    """Display `exception`, with a button for each treatment if it is about censored cells or a code."""
    choices = [
        choice
        for choice in (exception.alternatives if isinstance(exception, Ambiguous) else ())
        if dict(choice.changes).keys() <= {"censored", "codes"}
    ]
    message = exception.question if choices and isinstance(exception, Ambiguous) else exception
    st.error(to_markdown(message), icon=":material/error:")
    if choices:
        # If several models on a page meet the same cells, only the first gets the buttons.
        with st.container(horizontal=True), suppress(StreamlitDuplicateElementKey):
            for choice in choices:
                controls.render_button(
                    choice.label, "treat", partial(_apply_choice, choice.changes), choice.changes
                )


def _apply_choice(changes: OptionChanges) -> None:
    session.edit_analysis(reading=session.get_analysis().reading.changed(changes))


@contextmanager
def display_errors() -> Iterator[None]:
    """Display a `RegkitError` raised in the block inline, and continue rendering the page."""
    try:
        yield
    except RegkitError as exception:
        render_error(exception)


def render_metrics(metrics: Sequence[tuple[Message, str, Message | None]]) -> None:
    """Render `metrics` side by side; each is a (label, formatted value, help) tuple."""
    with st.container(horizontal=True, gap="medium"):
        for label, value, help in metrics:
            st.metric(to_markdown(label), value, help=to_markdown(help) if help else None, width="content")


def render_table(
    frame: pd.DataFrame, digits: int = 4, index: bool = True, max_rows: int = MAX_PRINTED_ROWS
) -> None:
    """Render `frame` as an HTML table, or as a scrolling grid if it has more than `max_rows` rows.

    Cells, index labels and column names may be messages.
    """
    if len(frame) > max_rows:
        _render_grid(frame, digits, index)
        return
    columns = format_columns(frame, digits)
    class_attributes = [
        " class=words" * any(map(_LETTER_PATTERN.search, column[1:])) for column in columns[1:]
    ]
    rows = []
    for row_index, (name, *cells) in enumerate(zip(*columns, strict=True)):
        tag = "td" if row_index else "th"
        cells_html = "".join(
            f"<{tag}{class_attribute}>{escape(cell)}</{tag}>"
            for class_attribute, cell in zip(class_attributes, cells, strict=True)
        )
        rows.append("<tr>" + f"<th class=words>{escape(name)}</th>" * index + f"{cells_html}</tr>")
    st.html(
        f"<div class=results><table><thead>{rows[0]}</thead><tbody>{''.join(rows[1:])}</tbody></table></div>"
    )


def _render_grid(frame: pd.DataFrame, digits: int, index: bool) -> None:
    """Render `frame` as a scrolling grid. Numeric columns keep their dtype, so that they sort correctly."""
    display_frame = (frame.reset_index(allow_duplicates=True) if index else frame).copy(deep=False)
    labels = [str(HEADINGS.get(name, name)) for name in display_frame.columns]
    display_frame.columns = keys = [str(column_index) for column_index in range(len(labels))]
    column_config = {}
    for key, label in zip(keys, labels, strict=True):
        if display_frame[key].dtype == object:
            display_frame[key] = display_frame[key].map(str, na_action="ignore")
        if display_frame[key].dtype.kind == "f":
            column_config[key] = st.column_config.NumberColumn(
                label, **infer_number_format(display_frame[key], digits)
            )
        else:
            column_config[key] = st.column_config.Column(label)
    st.dataframe(display_frame, column_config=column_config, hide_index=True, placeholder="–")


def infer_number_format(column: pd.Series, digits: int) -> dict[str, Any]:
    """Return `NumberColumn` options that show `digits` significant digits of the median magnitude.

    Named formats are used because only they support decimal commas.
    """
    magnitudes = column.abs()
    median_magnitude = magnitudes[magnitudes.between(0, math.inf, "neither")].median()
    decimals = digits - 1 - math.floor(math.log10(median_magnitude)) if median_magnitude > 0 else 0
    # With a step below 1e-6, a browser whose locale uses decimal commas drops all decimals.
    if decimals > 6 and median_magnitude < 0.001:
        return {"format": "scientific"}
    return {"format": "localized", "step": 10.0 ** -min(decimals, 6) if decimals > 0 else 1}


def render_chart(
    figure: FigureSpec, key: str, on_select: Callable[[list[dict[str, Any]]], object] | None = None
) -> None:
    """Render `figure`. `on_select` receives the points that the user clicks or lassoes."""
    key = f"{get_user_session().page}-{key}"

    def queue_selection() -> None:
        points = list(st.session_state[key]["selection"]["points"])
        if on_select is not None:
            get_user_session().pending_actions.append(lambda: on_select(points))

    config = build_chart_config() | {"toImageButtonOptions": {"scale": 2, "filename": key}}
    prepared_figure = PreparedFigure(figure, selectable=on_select is not None)
    st.plotly_chart(
        prepared_figure,
        theme=None,
        key=key,
        on_select=queue_selection if on_select else "ignore",
        config=config,
    )


def render_tabs(key: str, panels: Mapping[Message, Callable[[], object]]) -> None:
    """Render `panels` as tabs. Only the active tab is computed; it persists across pages and languages."""
    active_tab = controls.bind_setting(f"{key}-tab", next(iter(panels)).forms)
    messages_by_label = {to_markdown(label): label for label in panels}
    active_label = next(
        (text for text, label in messages_by_label.items() if label.forms == active_tab.value),
        next(iter(messages_by_label)),
    )
    widget_key = f"{get_user_session().page}-{key}-{get_language()}"
    st.session_state[widget_key] = active_label

    def on_change() -> None:
        active_tab.on_change(messages_by_label[st.session_state[widget_key]].forms)
        record_view_change()

    containers = st.tabs(list(messages_by_label), key=widget_key, on_change=on_change)
    with containers[list(messages_by_label).index(active_label)], display_errors():
        panels[messages_by_label[active_label]]()


def render_views(key: str, panels: Mapping[Message, Callable[[], object]]) -> None:
    """Render a choice among `panels` inside a tab, then the chosen panel."""
    labels = {label.forms[0]: label for label in panels}
    binding = controls.bind_setting(f"{key}-view", next(iter(labels)))
    panels[
        labels[controls.render_segmented_control(_("View"), labels, binding, label_visibility="collapsed")]
    ]()
