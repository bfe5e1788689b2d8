"""Build a `Table` and its reading notes from the cells of a sheet."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from regkit.expressions import build_unknown_column_error
from regkit.io import note_builders
from regkit.io.body import SheetBody
from regkit.io.cells import RaggedRows
from regkit.io.frame import build_frame, choose_label_column, record_integer_dtype
from regkit.io.scan import sniff_numeric_columns
from regkit.io.structure.plan import make_plan
from regkit.io.structure.totals import classify_summary_rows
from regkit.io.text import Sheet
from regkit.messages import Note, RegkitError, _
from regkit.progress import report_progress
from regkit.tables.decisions import ColumnFormat, Decisions
from regkit.tables.options import ReadOptions
from regkit.tables.parsing.column import parse_numeric_sentinels
from regkit.tables.parsing.formats import FormatDetector
from regkit.tables.parsing.integers import exceeds_float_precision
from regkit.tables.parsing.numeric_dates import is_date_name, screen_numeric_dates
from regkit.tables.parsing.strings import Mask, is_in
from regkit.tables.reading_notes import make_alternative, make_note
from regkit.tables.table import Table

# The result of `sniff_numeric_columns`.
type _Scan = tuple[str, Mask, Mask]


def read_sheet(sheet: Sheet, options: ReadOptions, like: Decisions) -> Table:
    """Detect the layout of `sheet` and read its data rows into a `Table`."""
    first_block = sheet.blocks[0]()
    last_block = sheet.blocks[-1]() if len(sheet.blocks) > 1 else first_block
    sheet = replace(sheet, blocks=[lambda: first_block, *sheet.blocks[1:]])
    notes = list(sheet.notes)
    plan = make_plan(
        sheet, first_block, last_block, options, {column_format.name for column_format in like.columns}, notes
    )
    for name, _choice in options.kinds + options.formats + options.codes:
        if name not in plan.names and not like.columns:
            raise build_unknown_column_error(name, plan.names)
    if plan.last_line < plan.first_line:
        raise _make_no_rows_error()
    body = SheetBody(sheet, plan, ())
    scan = _scan_rows(body, options, like)
    is_open_ended = options.last_line is None and options.reader_version != 1
    if is_open_ended and len(body.lines) and (line := body.find_second_table()):
        return _read_first_table(body, line, options, like)
    return _read_rows(body, scan, options, like, notes)


def _read_first_table(body: SheetBody, end_line: int, options: ReadOptions, like: Decisions) -> Table:
    """Read the sheet of `body` again as if it ended above `end_line`, where a second table starts."""
    sheet = body.sheet
    blocks = [
        partial(_truncate_block, block, end_line - 1)
        for block, (first_line, _last_line) in zip(sheet.blocks, body.block_line_ranges, strict=True)
        if 0 < first_line < end_line
    ]
    table = read_sheet(replace(sheet, blocks=blocks, line_count=end_line - 1), options, like)
    message = _(
        "Another table starts at line {line:d}. It was skipped, with all that follows.", line=end_line
    )
    suggestion = make_alternative(_("Read to the end"), last_line=sheet.line_count)
    return replace(table, notes=(*table.notes, make_note("second_table", message, suggestion, warning=True)))


def _truncate_block(block: Callable[[], RaggedRows], last_line: int) -> RaggedRows:
    return block().slice_lines(1, last_line)


def _make_no_rows_error() -> RegkitError:
    return RegkitError(_("The file has a header but no rows of data."))


def _read_rows(
    body: SheetBody, scan: _Scan, options: ReadOptions, like: Decisions, prior_notes: list[Note]
) -> Table:
    """Convert the scanned `body`, repeating once if summary rows or shifted rows must be excluded."""
    sheet, plan, notes = body.sheet, body.plan, list(prior_notes)
    detector = FormatDetector(options, like, sheet.decisions.separator, sheet.unquoted_na_is_missing, notes)
    decimal_mark = _collect_columns(body, scan, detector)
    if not len(body.lines):
        raise _make_no_rows_error()
    formats, non_numeric_columns = _convert_columns(body, detector, decimal_mark)
    if not formats:
        raise _make_no_rows_error()
    numbers = body.compact_matrix(
        [column_format.place for column_format in formats if column_format.name not in non_numeric_columns]
    )

    if not body.excluded_lines:
        is_categorical = {
            body.text_columns[f.place]: f.kind == "category" for f in formats if f.place in body.text_columns
        }
        summary_rows, unverified_rows, coincidental_rows = (
            ([], [], []) if options.keep_totals else classify_summary_rows(numbers, is_categorical)
        )
        shifted_lines = note_builders.find_shifted_lines(body, formats[-1])
        retained_row_notes = note_builders.build_coincidental_total_notes(
            body.lines[coincidental_rows], body.lines[-1]
        )
        if excluded_lines := (*body.lines[summary_rows].tolist(), *shifted_lines):
            # These rows may have affected a column's kind or format, so repeat detection without them.
            exclusion_notes = note_builders.build_excluded_row_notes(body.lines[summary_rows], shifted_lines)
            return _read_rows(
                body := SheetBody(sheet, plan, excluded_lines),
                _scan_rows(body, options, like),
                options,
                like,
                prior_notes + exclusion_notes + retained_row_notes,
            )
        notes += note_builders.build_unverified_total_notes(body.lines[unverified_rows]) + retained_row_notes
    notes += note_builders.build_line_notes(body)
    decimal_comma_names = [
        column_format.name
        for column_format in formats
        if column_format.kind == "number" and column_format.decimal == ","
    ]
    if decimal_comma_names and sheet.decisions.format == "text" and detector.decimal == ",":
        notes.append(make_note("decimal", _("Numbers have a decimal comma.")))

    frame = build_frame([column_format.name for column_format in formats], numbers, non_numeric_columns)
    row_label_name = None if plan.row_label_field is None else plan.names[plan.row_label_field]
    label = choose_label_column(frame, options.label, row_label_name, notes)
    decisions = replace(
        sheet.decisions,
        header=plan.header_line,
        header_cells=plan.header_cells,
        first_line=plan.first_line,
        last_line=plan.last_line,
        decimal=detector.decimal,
        date_order=detector.date_order,
        columns=tuple(formats),
    )
    return Table(frame, tuple(notes), label=label, lines=pd.Series(body.lines), decisions=decisions)


def _scan_rows(body: SheetBody, options: ReadOptions, like: Decisions) -> _Scan:
    """Read the cells of `body`: as numbers in the columns that look plain, and as text in the others."""
    plan, separator = body.plan, body.sheet.decisions.separator
    detector = FormatDetector(options, like, separator, False, [])
    rows = body.sheet.blocks[0]().slice_lines(plan.first_line, plan.last_line)
    sample_grid = rows[: int(np.clip(4_000 // len(plan.names), 8, 100))].to_grid(len(plan.names))
    allows_decimal_comma = b"," in rows.data and (separator != "," or b'"' in rows.data)
    decimal_mark, plain_mask, confirmed_mask = sniff_numeric_columns(
        sample_grid, options.decimal or ".,"[: 1 + allows_decimal_comma]
    )
    plain_mask &= [
        detector.kinds.get(name, "number") == "number" and name not in detector.format_overrides
        for name in plan.names
    ]
    if plan.row_label_field is not None:
        plain_mask[plan.row_label_field] = False
    body.read_blocks(plain_mask, decimal_mark, confirmed_mask)
    return decimal_mark, plain_mask, confirmed_mask


def _collect_columns(body: SheetBody, scan: _Scan, detector: FormatDetector) -> str:
    """Add each column of `body` that is not plain numbers to `detector`.

    Return the decimal mark used to parse the plain numeric columns.
    """
    plan, options, (decimal_mark, plain_mask, confirmed_mask) = body.plan, detector.options, scan
    values = body.matrix[:, : len(body.lines)]
    reread_mask = np.zeros_like(plain_mask)
    reread_mask[
        body.unparsed_fields[
            ~(body.unparsed_cells.missing_mask | is_in(body.unparsed_cells.texts, options.missing))[
                body.unparsed_cells.codes
            ]
        ]
    ] = True
    # Integers above 2^53 lose precision in float64, which corrupts identifiers.
    unconfirmed_values = values[plain_mask & ~confirmed_mask]
    reread_mask[plain_mask & ~confirmed_mask] |= exceeds_float_precision(unconfirmed_values) | (
        np.abs(unconfirmed_values[:, :1]) > 1e15
    ).any(axis=1)
    for field_index in np.flatnonzero(plain_mask & ~confirmed_mask).tolist():
        reread_mask[field_index] |= (
            np.isnan(values[field_index, :1]).all() and np.isnan(values[field_index]).all()
        )
    for field_index in np.flatnonzero(plain_mask).tolist():
        if missing_tokens := detector.get_missing_tokens(plan.names[field_index]):
            reread_mask[field_index] |= np.isin(
                values[field_index], parse_numeric_sentinels(missing_tokens)
            ).any()
    if detector.allows_numeric_dates:
        # Dates are far from zero, which excludes most columns before their names are examined.
        sample = values[:, :: max(len(body.lines) // 64, 1)][plain_mask]
        large_mask = np.fmax.reduce(sample, axis=1, initial=0) >= 20_000
        large_fields = np.flatnonzero(plain_mask)[large_mask]
        reread_mask[large_fields] |= screen_numeric_dates(sample[large_mask]) | np.array(
            [is_date_name(plan.names[field_index]) for field_index in large_fields.tolist()], dtype=bool
        )
    body.reread_as_text(np.flatnonzero(reread_mask).tolist())
    detector.votes[decimal_mark] += int(np.count_nonzero(confirmed_mask & plain_mask & ~reread_mask))
    for field_index, column in sorted(body.text_columns.items()):
        report_progress(field_index, len(plain_mask))
        detector.add_column(plan.names[field_index], column)
    if decimal_mark != "." or (detector.decimal or "." * (detector.separator == ",")) != ".":
        ambiguous_fields = np.flatnonzero(body.ambiguous_mask & ~reread_mask).tolist()
        body.reread_as_text(ambiguous_fields)
        for field_index in ambiguous_fields:
            detector.add_column(plan.names[field_index], body.text_columns[field_index])
    return decimal_mark


def _convert_columns(
    body: SheetBody, detector: FormatDetector, decimal_mark: str
) -> tuple[list[ColumnFormat], dict[str, Any]]:
    """Fill in `body.matrix`; return the formats of the retained columns and the non-numeric values."""
    plan, n, notes = body.plan, len(body.lines), detector.notes
    formats, non_numeric_columns = [], {}
    for field_index, name in enumerate(plan.names):
        column = body.text_columns.get(field_index)
        if column is None:
            formats.append(
                ColumnFormat(
                    name,
                    field_index,
                    "number",
                    decimal_mark,
                    missing=detector.get_missing_tokens(name),
                    censored=detector.get_censored_treatment(name),
                )
            )
        elif not plan.header_cells[field_index] and name not in detector.kinds and column.empty_mask.all():
            continue
        elif (
            field_index == plan.row_label_field
            and _is_row_counter(column.texts, n)
            and detector.options.label != name
        ):
            notes.append(
                make_note("row_names", _("The unnamed first column only numbers the rows, and was left out."))
            )
        else:
            has_dates = detector.allows_notations and detector.column_evidence[name][0] == "date"
            if field_index == plan.row_label_field and name not in detector.kinds and not has_dates:
                detector.column_evidence[name] = "category", ""
            column_format = replace(
                detector.resolve_format(name, field_index, column),
                date_system=body.sheet.decisions.date_system,
            )
            values, missing_mask = column.convert_values(column_format)
            formats.append(record_integer_dtype(column_format, values))
            notes += note_builders.build_column_notes(column_format, column, missing_mask, body.lines)
            if values.dtype == np.float64:
                body.matrix[field_index, :n] = values
            else:
                non_numeric_columns[name] = values
    notes += note_builders.build_unparsed_cell_notes(body)
    notes += note_builders.build_unnamed_column_notes(plan, formats)
    return formats, non_numeric_columns


def _is_row_counter(texts: pa.Array, n: int) -> bool:
    """Return whether `texts` are `n` consecutive integers starting at 0 or 1."""
    start = int(texts[0].as_py() == "1")
    return len(texts) == n and texts.equals(pa.array(np.arange(start, start + n)).cast(texts.type))
