"""Render sections as plain text, for terminals."""

import textwrap
from collections.abc import Iterable, Iterator
from typing import assert_never

from regkit.messages import Message, _
from regkit.models.printing.cells import MAX_PRINTED_ROWS
from regkit.models.printing.elements import (
    BulletList,
    Chart,
    CheckList,
    Code,
    Element,
    NoteList,
    Paragraph,
    PropertyList,
    ResultTable,
    Section,
)

LINE_WIDTH = 100


def render_text(sections: Iterable[Section]) -> str:
    """Return `sections` as text, without their charts. A section that has only charts is omitted."""
    return "\n".join(line for section in sections for line in _render_element(section)).rstrip("\n")


def _wrap_messages(*messages: Message | str) -> str:
    return textwrap.fill(" ".join(map(str, messages)), LINE_WIDTH, subsequent_indent="  ")


def _render_element(element: Element) -> Iterator[str]:
    """Yield the lines of `element`."""
    match element:
        case Section():
            if lines := [line for child in element.elements for line in _render_element(child)]:
                yield from (str(element.title), "", "\n".join(lines).rstrip("\n"), "")
        case Paragraph(messages):
            yield _wrap_messages(*messages)
        case BulletList(messages, is_numbered):
            for number, message in enumerate(messages, 1):
                yield _wrap_messages(f"{number}." if is_numbered else "-", message)
        case NoteList(notes):
            yield from (_wrap_messages(_("Note: {note}", note=note.message)) for note in notes)
        case PropertyList(entries):
            for label, value in entries:
                yield _wrap_messages(_("{title}: {finding}", title=label, finding=value))
        case ResultTable():
            formatted_table, notice = element.format_rows(MAX_PRINTED_ROWS)
            yield from (formatted_table.rename_axis(None).to_string(), "")
            if notice:
                yield str(notice)
        case CheckList(checks):
            for check in checks:
                heading = _("{title}: {finding}", title=check.title, finding=check.verdict_label)
                yield _wrap_messages(f"{heading}.", *check.messages, *filter(None, [check.evidence]))
        case Chart():
            pass
        case Code(label, text):
            yield from (str(label), textwrap.indent(text, "    "))
        case _:
            assert_never(element)
