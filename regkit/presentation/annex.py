"""The annex: the data, the options, the preparation steps and the dropped rows of an analysis."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from regkit.analysis import compute_digest
from regkit.analysis.fitted_analysis import FittedAnalysis
from regkit.messages import Message, Note, _, ngettext
from regkit.models.printing import truncate_text
from regkit.models.printing.elements import BulletList, Element, Paragraph, PropertyList, Section
from regkit.presentation.dropped_rows import group_dropped_rows
from regkit.presentation.redaction import SafeText
from regkit.presentation.settings import Setting, generate_settings
from regkit.tables import Table
from regkit.version import __version__

# Above this many dropped rows for one cause, rows are listed by line number instead of by name.
MAX_NAMED_ROWS = 1_000
_EMPTY_PARAGRAPH = Paragraph((_("None."),), "caption")


def build_annex_section(fitted_analysis: FittedAnalysis) -> Section:
    raw_table = fitted_analysis.raw_table
    reading = (*_summarize_reading(raw_table), *(note.message for note in list_reading_notes(raw_table)))
    steps = tuple(step.describe() for step in fitted_analysis.analysis.steps)
    subsections = [
        Section("metadata", _("Data and model"), lambda: [_collect_metadata(fitted_analysis)]),
        Section("reading", _("How the file was read"), lambda: [BulletList(reading)]),
        Section(
            "steps",
            _("Preparation steps"),
            lambda: [BulletList(steps, is_numbered=True) if steps else _EMPTY_PARAGRAPH],
        ),
        Section(
            "left_out",
            _("Rows left out"),
            lambda: list(_describe_dropped_rows(fitted_analysis)) or [_EMPTY_PARAGRAPH],
        ),
    ]
    return Section("annex", _("Annex"), lambda: subsections)


def list_reading_notes(table: Table) -> list[Note]:
    """Return the notes of `table` that come from the reader, not from a step or an exclusion."""
    return [note for note in table.notes if note.code not in ("filter", "excluded", "step_missing")]


def _to_message(text: str) -> Message:
    return Message(("{text}",), (("text", text),))


def _summarize_reading(table: Table) -> list[Message]:
    """Describe the reader's routine decisions, which produce no notes."""
    if (decisions := table.decisions) is None or table.lines is None:
        return []
    messages = []
    if decisions.format == "text":
        separator = SafeText(repr(decisions.separator)[1:-1])
        messages.append(
            _(
                "Text in {encoding}, with the separator “{separator}”",
                encoding=decisions.encoding,
                separator=separator,
            )
        )
    elif decisions.sheet:
        messages.append(_("Sheet {name}", name=decisions.sheet))
    if decisions.header:
        messages.append(_("Column names on line {line:d}", line=decisions.header))
    line_range = {"first": table.lines.iloc[0], "last": table.lines.iloc[-1]}
    return [*messages, _("Data on lines {first:d} to {last:d}", **line_range)]


def _collect_metadata(fitted_analysis: FittedAnalysis) -> PropertyList:
    """Return the properties that identify the data and the model. None of them describes a row."""
    raw_table, model = fitted_analysis.raw_table, fitted_analysis.model
    fingerprint = (_("SHA-256 of the file"), raw_table.digest)
    if raw_table.is_large:
        fingerprint = (_("Fingerprint of the files"), raw_table.digest)
    elif not raw_table.digest:
        row_hashes = pd.util.hash_pandas_object(raw_table.frame).to_numpy().tobytes()
        fingerprint = (
            _("Fingerprint of the table"),
            compute_digest(repr(list(raw_table.frame)).encode() + row_hashes),
        )
    row_count = raw_table.row_count if raw_table.lines is None else len(raw_table.lines)
    entries: list[Setting] = [
        (_("Data"), raw_table.name),
        fingerprint,
        (_("Rows used"), _("{used} of {total}", used=model.sample.n, total=row_count)),
        (_("Method"), model.estimator.label),
        (_("Formula"), truncate_text(fitted_analysis.spec.formula, 5_000)),
        *generate_settings(model, fitted_analysis.result),
        (_("Software"), f"regkit {__version__}"),
    ]
    return PropertyList(tuple((label, _to_message(SafeText(value))) for label, value in entries if value))


def _format_ranges(numbers: ArrayLike) -> str:
    """Format integers as sorted ranges, such as "2, 5–9, 14"."""
    numbers = np.sort(numbers)
    range_ends = np.flatnonzero(np.diff(numbers) != 1)
    ranges = zip(
        numbers[np.append(0, range_ends + 1)].tolist(),
        numbers[np.append(range_ends, -1)].tolist(),
        strict=True,
    )
    return ", ".join(str(first) if first == last else f"{first}–{last}" for first, last in ranges)


def _describe_lines(line_numbers: Any) -> Message:
    return ngettext("Line {lines}", "Lines {lines}", len(line_numbers), lines=_format_ranges(line_numbers))


def _describe_rows(table: Table, rows: pd.Index) -> Message:
    """List `rows` by name up to `MAX_NAMED_ROWS`, otherwise by line number or index label."""
    if table.label in table.frame.columns and len(rows) <= MAX_NAMED_ROWS:
        return _to_message(", ".join(table.format_row_labels(rows)))
    if table.row_keys is not None:
        return _("{text}", text=table.format_row_labels(rows))
    if table.lines is not None:
        return _describe_lines(table.lines.loc[rows])
    row_list = _format_ranges(rows) if rows.dtype.kind in "iu" else ", ".join(map(str, rows))
    return ngettext("Row {rows}", "Rows {rows}", len(rows), rows=row_list)


def _describe_dropped_rows(fitted_analysis: FittedAnalysis) -> Iterator[Element]:
    """Yield the count, cause and list of each group of dropped rows, starting with skipped lines."""
    raw_table = fitted_analysis.raw_table
    for note in raw_table.notes:
        lines = getattr(note, "lines", ())
        if lines and raw_table.lines is not None and not raw_table.lines.isin(lines).any():
            yield _describe_cause(ngettext("{n} line", "{n} lines", len(lines)), note.message)
            yield Paragraph((_describe_lines(lines),), "caption", has_row_data=True)
    if raw_table.is_large and (dropped_count := raw_table.row_count - fitted_analysis.model.sample.n):
        yield _describe_cause(ngettext("{n} row", "{n} rows", dropped_count), _("see the notes"))
        yield Paragraph(
            (_("The rows left out of a table read in blocks are counted, but not listed."),), "caption"
        )
    for cause, table, rows in group_dropped_rows(fitted_analysis):
        yield _describe_cause(ngettext("{n} row", "{n} rows", len(rows)), cause)
        yield Paragraph((_describe_rows(table, rows),), "caption", has_row_data=True)


def _describe_cause(count: Message, cause: Message) -> Paragraph:
    return Paragraph((_("{title}: {finding}", title=count, finding=cause),))
