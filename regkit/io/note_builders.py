"""Build the reading notes on converted columns and on skipped or irregular rows."""

import re
from typing import cast

import numpy as np
import pyarrow.compute as pc

from regkit.io.body import SheetBody
from regkit.io.structure.plan import ReadPlan
from regkit.messages import Note, _, ngettext
from regkit.tables.decisions import ColumnFormat
from regkit.tables.parsing.column import TextColumn
from regkit.tables.parsing.labels import canonicalize_labels
from regkit.tables.parsing.patterns import STATUS_FLAG
from regkit.tables.parsing.strings import Ints, Mask, is_in, to_mask
from regkit.tables.reading_notes import Alternative, make_alternative, make_note, truncate_texts
lazy from regkit.tables.censored import build_censored_note
lazy from regkit.tables.parsing.periods import PIVOT_YEAR


def _build_missing_note(
    name: str, texts: list[str], lines: Ints, *alternatives: Alternative, warning: bool = False
) -> Note:
    message = ngettext(
        "In {name}, {n} cell holding {texts:or} was read as missing.",
        "In {name}, {n} cells holding {texts:or} were read as missing.",
        len(lines),
        name=name,
        texts=truncate_texts(texts),
    )
    return make_note("missing", message, *alternatives, lines=lines, column=name, warning=warning)


def build_unparsed_cell_notes(body: SheetBody) -> list[Note]:
    """Return notes on the missing-value tokens in otherwise plain numeric columns."""
    order = np.argsort(body.unparsed_fields, kind="stable")
    field_indices, starts = np.unique(body.unparsed_fields[order], return_index=True)
    notes = []
    for field_index, cell_indices in zip(field_indices.tolist(), np.split(order, starts[1:]), strict=False):
        if field_index not in body.text_columns:
            texts = body.unparsed_cells.texts.take(
                np.unique(body.unparsed_cells.codes[cell_indices])[:20]
            ).to_pylist()
            notes.append(
                _build_missing_note(body.plan.names[field_index], texts, body.unparsed_lines[cell_indices])
            )
    return notes


def build_column_notes(
    column_format: ColumnFormat, column: TextColumn, missing_mask: Mask, lines: Ints
) -> list[Note]:
    """Return notes on the conversion of `column`. `missing_mask` selects the texts read as missing."""
    name, notes = column_format.name, []

    def select_lines(text_mask: Mask) -> Ints:
        return cast("Ints", lines[text_mask[column.codes]])

    if column_format.kind == "category":
        if missing_mask.any():
            keep_alternative = make_alternative(
                _("Keep as a label"), not_missing=column.list_texts(missing_mask)
            )
            notes.append(
                _build_missing_note(
                    name, column.list_examples(missing_mask), select_lines(missing_mask), keep_alternative
                )
            )
        variant_mask = (
            to_mask(pc.not_equal(canonicalize_labels(column.texts, column_format.levels), column.texts))
            & ~missing_mask
        )
        if variant_mask.any():
            message = _(
                "In {name}, these variants were merged into their label's usual spelling: {variants}.",
                name=name,
                variants=truncate_texts(column.list_examples(variant_mask)),
            )
            suggestion = make_alternative(_("Keep them apart"), exact_labels=True)
            notes.append(
                make_note("merged", message, suggestion, lines=select_lines(variant_mask), column=name)
            )
        return notes
    if column_format.kind == "number" and column_format.censored:
        bound_mask = column.notations.bound_mask & ~is_in(column.texts, column_format.missing)
        # A cell such as <LOD has no limit to substitute.
        unresolved_mask = bound_mask & missing_mask & (column_format.censored != "missing")
        for text_mask, is_resolved in ((unresolved_mask, False), (bound_mask & ~unresolved_mask, True)):
            if text_mask.any():
                texts = column.list_examples(text_mask)
                notes.append(build_censored_note(column_format, texts, select_lines(text_mask), is_resolved))
        missing_mask = missing_mask & ~bound_mask
    if (missing_mask | column.empty_mask).all():
        return [make_note("empty_column", _("{name} has no values.", name=name), column=name)]
    if missing_mask.any():
        token_mask = missing_mask & (column.missing_mask | is_in(column.texts, column_format.missing))
        if token_mask.any():
            notes.append(
                _build_missing_note(name, column.list_examples(token_mask), select_lines(token_mask))
            )
        if (invalid_mask := missing_mask & ~token_mask).any():
            notes.append(
                _build_missing_note(
                    name,
                    column.list_examples(invalid_mask),
                    select_lines(invalid_mask),
                    _suggest_categories(name),
                    warning=True,
                )
            )
    if column_format.kind == "date" and column.date_parser.has_two_digit_years:
        message = _(
            "In {name}, years of two digits were taken to run from {first:d} to {last:d}.",
            name=name,
            first=PIVOT_YEAR,
            last=PIVOT_YEAR + 99,
        )
        notes.append(make_note("date", message, column=name))
    if column_format.kind == "date" and (period_mask := column.date_parser.period_mask & ~missing_mask).any():
        message = _(
            "In {name}, each period was read as its first day: {text} is {value}.",
            name=name,
            text=column.list_examples(period_mask)[0],
            value=str(column.date_parser.parse_values("", column_format.notation)[period_mask][0])[:10],
        )
        notes.append(make_note("date", message, _suggest_categories(name), column=name))
    if column_format.kind == "date" and column.date_parser.has_utc_offset:
        notes.append(make_note("date", _("In {name}, times were converted to UTC.", name=name), column=name))
    return notes + (
        _build_number_notes(column_format, column, lines)
        + _build_notation_notes(column_format, column, missing_mask)
        if column_format.kind == "number"
        else []
    )


def _suggest_categories(name: str) -> Alternative:
    return make_alternative(_("Read as categories"), kinds=((name, "category"),))


def _build_notation_notes(column_format: ColumnFormat, column: TextColumn, missing_mask: Mask) -> list[Note]:
    """Return a note, with an example, on each notation of `column` that was converted to numbers."""
    name, notations, notes = column_format.name, column.notations, list[Note]()
    # Where both occur, 12:30 is the example that shows more.
    duration_mask = (
        notations.short_clock_mask if notations.short_clock_mask.any() else notations.duration_mask
    )
    for notation_mask in (notations.magnitude_mask, notations.flagged_mask, duration_mask):
        if not (text_mask := notation_mask & ~missing_mask).any():
            continue
        text, value = column.list_examples(text_mask)[0], column.parse_numbers(column_format)[text_mask][0]
        if notation_mask is duration_mask:
            message = _(
                "In {name}, durations were read in days: {text} is {minutes} minutes, or {value} days.",
                name=name,
                text=text,
                minutes=value * 1440,
                value=value,
            )
        else:
            message = _("In {name}, {text} was read as {value}.", name=name, text=text, value=round(value))
        notes.append(make_note("sign", message, _suggest_categories(name), column=name))
    return notes


def _build_number_notes(column_format: ColumnFormat, column: TextColumn, lines: Ints) -> list[Note]:
    """Return notes on the units, flags, brackets and separators found in a numeric column."""
    name, numbers = column_format.name, column.number_parser
    notes: list[Note] = []
    shapes = [shape for shape in numbers.shapes if shape.digits]
    if numbers.units == ["%"]:
        message = _("{name} is in percentage points: 12% was read as 12.", name=name)
        notes.append(
            make_note(
                "sign",
                message,
                column=name,
                warning=any(not s.unit for s in numbers.shapes if s.decimal_marks),
            )
        )
    elif numbers.units:
        notes.append(
            make_note(
                "sign", _("In {name}, {signs} was removed.", name=name, signs=numbers.units), column=name
            )
        )
    if status_flags := sorted({flag.strip() for s in shapes for flag in re.findall(STATUS_FLAG, s.affixes)}):
        notes.append(
            make_note(
                "sign", _("In {name}, {signs} was removed.", name=name, signs=status_flags), column=name
            )
        )
    if any("(" in shape.affixes and shape.is_negative for shape in shapes):
        notes.append(
            make_note("sign", _("In {name}, amounts in brackets are negative.", name=name), column=name)
        )
    if any(
        set(shape.digits) - set(f"09eE+-infl{column_format.decimal}")
        for shape in shapes
        if shape.decimal_marks
    ):
        notes.append(
            make_note("thousands", _("In {name}, the thousands marks were removed.", name=name), column=name)
        )
    if len(column_format.decimal) > 1:
        message = _("In {name}, both the point and the comma were read as decimal marks.", name=name)
        notes.append(make_note("decimal", message, column=name, warning=True))
    if shapes and any(s.is_native for s in numbers.shapes) and not column.notations.duration_mask.any():
        text_cell_lines = lines[
            numbers.expand_mask([bool(s.digits and s.decimal_marks) for s in numbers.shapes])[column.codes]
        ]
        message = _("In {name}, numbers stored as text were converted.", name=name)
        notes.append(make_note("converted", message, lines=text_cell_lines, column=name))
    return notes


def build_unnamed_column_notes(plan: ReadPlan, formats: list[ColumnFormat]) -> list[Note]:
    notes: list[Note] = []
    generated_names = [
        f.name for f in formats if not plan.header_cells[f.place] and f.place != plan.row_label_field
    ]
    if generated_names and plan.header_line:
        message = ngettext(
            "A column without a name was called {names}.",
            "Columns without a name were called {names}.",
            len(generated_names),
            names=generated_names,
        )
        notes.append(make_note("renamed", message))
    return notes


def build_line_notes(body: SheetBody) -> list[Note]:
    """Return notes on empty, skipped, short and overlong lines."""
    notes: list[Note] = []
    empty_lines = body.empty_lines[(body.empty_lines > body.lines[0]) & (body.empty_lines < body.lines[-1])]
    if len(empty_lines):
        message = ngettext("{n} empty line was skipped.", "{n} empty lines were skipped.", len(empty_lines))
        notes.append(make_note("empty_lines", message, lines=empty_lines))
    if len(body.skipped_lines):
        notes.append(
            make_note(
                "skipped", _("Comments and repeats of the header were skipped."), lines=body.skipped_lines
            )
        )
    if len(body.short_lines):
        message = _("Some rows have fewer fields than the others; their last cells are missing.")
        notes.append(make_note("short_rows", message, lines=body.short_lines, warning=True))
    if len(lines := np.setdiff1d(body.extra_lines, body.excluded_lines)):
        texts = truncate_texts(body.extra_cells.list_examples(~body.extra_cells.empty_mask))
        message = _("Cells beyond the last named column were left out: {texts}.", texts=texts)
        notes.append(make_note("ragged", message, lines=lines, warning=body.extra_cells.has_digits))
    return notes


def find_shifted_lines(body: SheetBody, last_format: ColumnFormat) -> list[int]:
    """Return the lines shifted by an extra separator, whose last label is beyond the last column."""
    if not len(body.extra_lines) or last_format.kind != "category":
        return []
    column = body.text_columns[last_format.place]
    repeated_labels = tuple(column.texts.filter((column.counts > 1) & ~column.empty_mask).to_pylist())
    overflow_lines = body.extra_lines[is_in(body.extra_cells.texts, repeated_labels)[body.extra_cells.codes]]
    irregular_lines = body.lines[~is_in(column.texts, repeated_labels)[column.codes]]
    return cast("list[int]", np.intersect1d(overflow_lines, irregular_lines).tolist())


def build_excluded_row_notes(summary_lines: Ints, shifted_lines: list[int]) -> list[Note]:
    notes: list[Note] = []
    if len(summary_lines):
        message = ngettext(
            "{n} row that totals or sums up the others was left out.",
            "{n} rows that total or sum up the others were left out.",
            len(summary_lines),
        )
        notes.append(
            make_note(
                "total", message, make_alternative(_("Keep totals"), keep_totals=True), lines=summary_lines
            )
        )
    if shifted_lines:
        message = _("Rows whose cells are shifted by a stray separator were left out.")
        notes.append(make_note("ragged", message, lines=shifted_lines, warning=True))
    return notes


def build_unverified_total_notes(lines: Ints) -> list[Note]:
    """Return a warning for each of `lines`, which has a summary label but matches no aggregate."""
    message = _("The last row is named like a total, but it does not add up, so it was kept.")
    return [
        make_note(
            "total",
            message,
            make_alternative(_("Leave it out"), last_line=line - 1),
            lines=[line],
            warning=True,
        )
        for line in lines.tolist()
    ]


def build_coincidental_total_notes(lines: Ints, last_line: int) -> list[Note]:
    """Return a warning for each of `lines`, which matches a total but was retained as data."""
    message = _("A row is named like a total and adds up, but is otherwise like the data, so it was kept.")
    suggestion = make_alternative(_("Leave it out"), last_line=int(last_line) - 1)
    return [
        make_note("total", message, *[suggestion] * (line == int(last_line)), lines=[line], warning=True)
        for line in lines.tolist()
    ]
