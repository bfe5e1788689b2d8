"""Render sections as HTML, for notebooks and the report."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from html import escape
from typing import assert_never

from regkit.messages import Message
from regkit.models.printing.cells import MAX_PRINTED_ROWS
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

# A section without charts and with at most this many table rows is not split across printed pages.
MAX_UNBROKEN_ROWS = 25
_PARAGRAPH_CLASSES = {"body": "", "answer": ' class="answer"', "caption": ' class="quiet"'}


def _render_messages(*messages: Message) -> str:
    """Return escaped HTML. User text is wrapped in <bdi>, which highlights it and isolates its direction."""
    text = " ".join(
        message.render(lambda name: "\x01" + re.sub("[\x01\x02]", "", name) + "\x02") for message in messages
    )
    return escape(text).replace("\x01", "<bdi>").replace("\x02", "</bdi>")


def _render_caption(message: Message | None) -> str:
    return f'<p class="quiet">{_render_messages(message)}</p>' if message else ""


def _render_check(check: CheckResult) -> str:
    verdict = f'<span class="verdict {escape(check.verdict)}">{_render_messages(check.verdict_label)}</span>'
    details = f"<p>{_render_messages(*check.messages)}</p>{_render_caption(check.evidence)}"
    return f"<tr><th>{_render_messages(check.title)}<br>{verdict}</th><td>{details}</td></tr>"


@dataclass(frozen=True)
class HtmlRenderer:
    """An HTML renderer. `embed_chart` returns the markup of a chart's figure; None omits the charts."""

    max_table_rows: int = MAX_PRINTED_ROWS
    embed_chart: Callable[[Chart], str] | None = None

    def render_sections(self, sections: Iterable[Section], heading_level: int) -> str:
        """Return `sections`, with headings of rank `heading_level`. An empty section is omitted."""
        return "".join(self._render_element(section, heading_level) for section in sections)

    def _render_element(self, element: Element, heading_level: int) -> str:
        match element:
            case Section():
                return self._render_section(element, heading_level)
            case Paragraph(messages, style):
                return f"<p{_PARAGRAPH_CLASSES[style]}>{_render_messages(*messages)}</p>\n"
            case BulletList(messages, is_numbered):
                tag = "ol" if is_numbered else "ul"
                items = "".join(f"<li>{_render_messages(message)}</li>\n" for message in messages)
                return items and f"<{tag}>{items}</{tag}>"
            case NoteList(notes):
                warnings = "".join(
                    f"<p>{_render_messages(note.message)}</p>" for note in notes if note.warning
                )
                captions = "".join(_render_caption(note.message) for note in notes if not note.warning)
                return (warnings and f'<div class="warning">{warnings}</div>') + captions
            case PropertyList(entries):
                rows = "".join(
                    f"<tr><th>{escape(str(label))}</th><td>{escape(str(value))}</td></tr>\n"
                    for label, value in entries
                )
                return f'<table class="words">{rows}</table>'
            case ResultTable():
                return self._render_table(element)
            case CheckList(checks):
                return f'<table class="words">{"\n".join(map(_render_check, checks))}</table>'
            case Chart():
                return self._render_chart(element)
            case Code(label, text):
                return f"{_render_caption(label)}<pre>{escape(text)}</pre>"
            case _:
                assert_never(element)

    def _render_section(self, section: Section, heading_level: int) -> str:
        body = "".join(self._render_element(element, heading_level + 1) for element in section.elements)
        is_short = "<figure" not in body and 0 < body.count("<tr>") <= MAX_UNBROKEN_ROWS
        heading = f"<h{heading_level}>{escape(str(section.title))}</h{heading_level}>"
        return body and f"<section{' class="short"' * is_short}>{heading}\n{body}</section>\n"

    def _render_table(self, table: ResultTable) -> str:
        frame, notice = table.format_rows(self.max_table_rows)
        header = "".join(f"<th>{escape(name or '')}</th>" for name in (frame.index.name, *frame.columns))
        rows = "".join(
            f"<tr><th>{escape(label)}</th>{''.join(f'<td>{escape(cell)}</td>' for cell in cells)}</tr>\n"
            for label, *cells in frame.itertuples(name=None)
        )
        return (
            f'<div class="scrolls"><table class="numbers"><thead><tr>{header}</tr></thead>\n'
            f"<tbody>{rows}</tbody></table></div>{_render_caption(notice)}"
        )

    def _render_chart(self, chart: Chart) -> str:
        if self.embed_chart is None:
            return ""
        caption = f"<figcaption><b>{_render_messages(chart.title)}</b>{_render_caption(chart.caption)}"
        return (
            f"<figure{' class="half"' * chart.is_half_width}>{caption}</figcaption>"
            f"{self.embed_chart(chart)}</figure>"
        )
