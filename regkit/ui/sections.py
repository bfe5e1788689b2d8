"""Render presentation sections on a page."""

from collections.abc import Iterable
from functools import partial
from itertools import batched, groupby
from typing import Any, assert_never

import streamlit as st

from regkit.analysis import ModelSpec
from regkit.messages import Message, _
from regkit.models.model import Model
from regkit.models.printing.elements import (
    BulletList,
    Chart,
    CheckList,
    CheckResult,
    Code,
    Element,
    NoteList,
    Paragraph,
    PropertyList,
    ResultTable,
    Section,
)
from regkit.presentation.model_sections import build_model_sections
from regkit.ui import show
from regkit.ui.effects import render_effects
from regkit.ui.runtime import results
from regkit.ui.text import to_markdown

# The sections between the findings and the tabs.
_LEADING_SECTION_KEYS = ("charts", "coefficients")
_PARAGRAPH_RENDERERS = {
    "body": show.render_text,
    "answer": show.render_answer,
    "caption": show.render_caption,
}
_VERDICT_STYLES = {
    "problem": ("red", "error"),
    "caution": ("orange", "warning"),
    "ok": ("green", "check"),
    "not_applicable": ("gray", "remove"),
}


def render_model(spec: ModelSpec, model: Model, result: Any) -> None:
    """Render the body of a page for any model. `result` is its path, or else `model`."""
    findings, *sections = build_model_sections(model, result, model.notes)
    for element in results.get_or_compute((findings.key, spec), lambda: findings.elements):
        _render_element(element, findings.key)
    tabs = {_("Effects"): partial(render_effects, spec, model)}
    for section in sections:
        if section.key in _LEADING_SECTION_KEYS:
            render_section(section)
        elif section.title not in tabs:
            tabs[section.title] = partial(render_section, section)
    show.render_tabs("details", tabs)


def render_section(section: Section) -> None:
    """Render the elements of `section`. Its title is left to the caller, which may use it for a tab."""
    for is_paired, elements in groupby(
        section.elements, lambda element: getattr(element, "is_half_width", False)
    ):
        if not is_paired:
            for element in elements:
                _render_element(element, section.key)
            continue
        for pair in batched(elements, 2, strict=False):
            for column, element in zip(st.columns(2), pair, strict=False):
                with column:
                    _render_element(element, section.key)


def format_badge(verdict: str, label: Message) -> str:
    colour, icon = _VERDICT_STYLES[verdict]
    return f":{colour}-badge[:material/{icon}: {to_markdown(label)}]"


def render_check(check: CheckResult) -> None:
    heading = f"{format_badge(check.verdict, check.verdict_label)} **{to_markdown(check.title)}**"
    evidence = f" :small[:gray[{to_markdown(check.evidence)}]]" if check.evidence else ""
    st.markdown(f"{heading}  \n{' '.join(map(to_markdown, check.messages))}{evidence}")


def _render_list(items: Iterable[str], marker: str = "-") -> None:
    if text := "\n".join(f"{marker} {item}" for item in items):
        st.markdown(text)


def _render_element(element: Element, section_key: str) -> None:
    match element:
        case Section():
            st.markdown(f"**{to_markdown(element.title)}**")
            render_section(element)
        case Paragraph(messages, style):
            _PARAGRAPH_RENDERERS[style](*messages)
        case BulletList(messages, is_numbered):
            _render_list(map(to_markdown, messages), "1." if is_numbered else "-")
        case NoteList(notes):
            show.render_notes(notes)
        case PropertyList(entries):
            _render_list(f"**{to_markdown(label)}** {to_markdown(value)}" for label, value in entries)
        case ResultTable(frame):
            show.render_table(frame)
        case CheckList(checks):
            for check in checks:
                render_check(check)
        case Chart():
            st.markdown(f"**{to_markdown(element.title)}**")
            show.render_chart(element.build_figure(), f"{section_key}-{element.key}")
            if element.caption:
                show.render_caption(element.caption)
        case Code(label, text):
            show.render_caption(label)
            st.code(text, language=None)
        case _:
            assert_never(element)
