"""Determine the line range and the column names of the table within a sheet."""

import re
from collections import Counter
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from regkit.io.cells import RaggedRows
from regkit.io.structure.classified_rows import ClassifiedRows
from regkit.io.structure.footer import find_last_data_row
from regkit.io.structure.header_patterns import RESPONSE_PLACEHOLDERS
from regkit.io.structure.layout import find_first_data_row, find_header_row
from regkit.io.text import Sheet
from regkit.messages import Note, RegkitError, _, ngettext
from regkit.tables.options import ALIGNED, ReadOptions
from regkit.tables.parsing.kinds import IDENTIFIER
from regkit.tables.parsing.labels import normalize_texts
from regkit.tables.parsing.patterns import EMPTY, NUMERIC
from regkit.tables.parsing.strings import Mask
from regkit.tables.reading_notes import make_alternative, make_note, truncate_texts

ROW_LABEL_NAME = "row"
MAX_COLUMNS = 250_000


@dataclass(frozen=True, eq=False)
class ReadPlan:
    """The header line (0 for none), the range of data lines and the column names of a sheet."""

    header_line: int
    first_line: int
    last_line: int
    # For each field: the raw header cell (empty if none), and the final column name.
    header_cells: tuple[str, ...]
    names: tuple[str, ...]
    # Index of an unnamed first column that identifies the rows.
    row_label_field: int | None
    # The mask of the fields that hold numbers or dates in the first rows, and the cells above the header.
    numeric_mask: Mask
    titles: frozenset[str]


def make_plan(
    sheet: Sheet,
    first_block: RaggedRows,
    last_block: RaggedRows,
    options: ReadOptions,
    expected_names: set[str],
    notes: list[Note],
) -> ReadPlan:
    """Locate the header and the data lines from `first_block` and `last_block` of `sheet`.

    `options` override detection. Decisions are appended to `notes`.
    """
    first_nonempty_line = first_block.nonempty_line_range[0]
    if not first_nonempty_line:
        raise RegkitError(_("The file is empty."))
    window_size = int(np.clip(20_000 // first_block.widths.max(), 16, 200))
    start_line = options.header or options.first_line if options.header is not None else None
    rows = first_block.slice_lines(start_line or first_nonempty_line, options.last_line or sheet.line_count)[
        :window_size
    ]
    width = int(rows.widths.max(initial=1))
    if width > MAX_COLUMNS:
        raise RegkitError(
            _("The table has {count} columns, past the limit of {limit}.", count=width, limit=MAX_COLUMNS)
        )
    head = ClassifiedRows.from_grid(rows.to_grid(width))
    if not head.nonempty_counts.any() or (options.header and not head.nonempty_counts[0]):
        raise RegkitError(_("There is no table at line {line:d}.", line=start_line or first_nonempty_line))
    header_row = (
        find_header_row(head, expected_names) if options.header is None else 0 if options.header else None
    )
    if options.header is None and sheet.decisions.separator in (" ", ALIGNED):
        header_row = _skip_comment_rows(head, header_row)
    first_data_row = (
        find_first_data_row(head, header_row) if header_row is not None or options.header is None else 0
    )
    lines = np.append(rows.lines, rows.lines[-1] + 1).tolist()
    header_line = 0 if header_row is None else lines[header_row]
    first_line = max(options.first_line or lines[first_data_row], header_line + 1)

    tail_rows = last_block.slice_lines(first_line, last_block.nonempty_line_range[1] + 1)[-window_size:]
    tail = ClassifiedRows.from_grid(tail_rows.to_grid(width), head)
    last_line = min(options.last_line or sheet.line_count, sheet.line_count)
    if options.last_line is None and len(tail_rows.lines):
        last_data_row = find_last_data_row(
            tail, tail_rows.widths, [] if header_row is None else head.list_nonempty_cells(header_row)
        )
        if last_data_row + 1 < len(tail_rows.lines):
            last_line = int(tail_rows.lines[last_data_row + 1]) - 1

    header_cells = (
        [""] * int(rows.widths[first_data_row:].max(initial=1))
        if header_row is None
        else _build_header_cells(head, header_row, sheet.decisions.separator == " ", notes)
    )
    _report_skipped_lines(head, tail, first_nonempty_line, header_line, first_line, last_line, notes)
    data_mask = head.grid.lines >= first_line
    data_mask &= head.grid.lines <= last_line
    is_header_short = (
        header_row is not None
        and data_mask.any()
        and head.classes[header_row, rows.widths[header_row] - 1] != EMPTY
        and rows.widths[header_row] < np.median(rows.widths[data_mask])
    )
    header_cells, row_label_field = _align_header(
        header_cells, head, data_mask, bool(is_header_short), sheet, notes
    )
    return ReadPlan(
        header_line,
        first_line,
        last_line,
        tuple(header_cells),
        make_unique_names(header_cells, row_label_field, notes),
        row_label_field,
        np.append(head.numeric_columns, False)[: len(header_cells)],
        frozenset(cell for row in range(header_row or 0) for cell in head.list_nonempty_cells(row)),
    )


def _skip_comment_rows(head: ClassifiedRows, header_row: int | None) -> int | None:
    """Return `header_row`, unless it is a comment: then the row of names above it, or None.

    In a space-separated file, "# x y" names two columns. It names three only if the first counts the rows.
    """
    if header_row is None or head.grid.extract_row(header_row)[0] != "#":
        return header_row
    first_cells = head.grid.take_rows(head.data_mask).extract_columns([0])[0].to_pylist()
    is_counter = first_cells in (list(map(str, range(k, k + len(first_cells)))) for k in (0, 1))
    plain_rows = [
        row
        for row in range(header_row)
        if head.nonempty_counts[row] == head.typical_width
        and not head.numeric_counts[row]
        and not head.list_nonempty_cells(row)[0].startswith("#")
    ]
    if plain_rows:
        return plain_rows[-1]
    word_count = head.nonempty_counts[header_row] - 1
    return (
        header_row
        if word_count == head.typical_width or (is_counter and word_count + 1 == head.typical_width)
        else None
    )


def _build_header_cells(
    head: ClassifiedRows, row: int, is_space_separated: bool, notes: list[Note]
) -> list[str]:
    """Return the normalised cells of the header `row`, merged with group names from the row above."""
    cells = normalize_texts(pa.array(head.grid.extract_row(row), pa.large_string())).to_pylist()
    cells = ["" if re.fullmatch(r"Unnamed: \d+", cell) else cell for cell in cells]
    # NumPy prefixes its header with a comment marker.
    if cells[0] == "#" and is_space_separated and head.nonempty_counts[row] == head.typical_width + 1:
        cells = [*cells[1:], ""]
    cells[0] = re.sub(r"^# (\S+)$", r"\1", cells[0])
    if not row or head.nonempty_counts[row - 1] < 2 or head.list_nonempty_cells(row - 1)[0].startswith("#"):
        return cells
    if head.known_header == (row, row + 1):
        cells = ["" if cell in RESPONSE_PLACEHOLDERS else cell for cell in cells]
    # Complete empty or duplicate names with the merged group names of the row above.
    cell_counts, group_name, original_cells = Counter(cells), "", list(cells)
    for field_index, cell_above in enumerate(head.grid.extract_row(row - 1)):
        group_name = cell_above or group_name
        if (not cells[field_index] or cell_counts[cells[field_index]] > 1) and head.classes[
            row + 1 :, field_index
        ].any():
            cells[field_index] = (
                f"{group_name} {cells[field_index]}".strip() if cells[field_index] else cell_above
            )
    if cells != original_cells:
        notes.append(make_note("header", _("The names were put together from two lines.")))
    return cells


def _report_skipped_lines(
    head: ClassifiedRows,
    tail: ClassifiedRows,
    first_nonempty_line: int,
    header_line: int,
    first_line: int,
    last_line: int,
    notes: list[Note],
) -> None:
    """Append notes on the header choice and on skipped title, unit and footer lines."""
    lines = head.grid.lines
    if first_nonempty_line < (header_line or first_line):
        title_lines = np.arange(1, header_line or first_line)
        message = ngettext(
            "{n} line above the table was skipped.",
            "{n} lines above the table were skipped.",
            len(title_lines),
        )
        suggestion = make_alternative(
            _("Take the names from line {line:d}", line=first_nonempty_line), header=first_nonempty_line
        )
        notes.append(
            make_note(
                "title",
                message,
                suggestion,
                lines=title_lines,
                warning=bool(head.data_mask[lines < header_line].sum() > 2),
            )
        )
    if not header_line:
        suggestion = make_alternative(
            _("Take the names from line {line:d}", line=first_line), header=first_line
        )
        notes.append(
            make_note(
                "header", _("No line holds names, so the columns are called V1, V2 and so on."), suggestion
            )
        )
    elif (head.data_mask[lines == header_line]).any():
        message = _("Line {line:d} was taken for the names, although it holds numbers.", line=header_line)
        notes.append(make_note("header", message, make_alternative(_("Read it as data"), header=0)))
    if (
        header_line
        and (
            unit_rows := np.flatnonzero(
                (lines > header_line) & (lines < first_line) & (head.nonempty_counts > 0)
            )
        ).size
    ):
        message = _(
            "Below the names, {cells} were skipped.",
            cells=truncate_texts(head.list_nonempty_cells(unit_rows[0])[:20]),
        )
        notes.append(
            make_note(
                "units",
                message,
                make_alternative(_("Read it as data"), first_line=header_line + 1),
                lines=lines[unit_rows],
            )
        )
    if (footer_mask := (tail.grid.lines > last_line) & (tail.nonempty_counts > 0)).any():
        lines = tail.grid.lines[footer_mask]
        message = ngettext(
            "{n} line below the table was skipped.", "{n} lines below the table were skipped.", len(lines)
        )
        suggestion = make_alternative(_("Read to the end"), last_line=int(lines[-1]))
        notes.append(
            make_note(
                "footer", message, suggestion, lines=lines, warning=bool(tail.data_mask[footer_mask].any())
            )
        )


def _align_header(
    header_cells: list[str],
    head: ClassifiedRows,
    data_mask: Mask,
    is_header_short: bool,
    sheet: Sheet,
    notes: list[Note],
) -> tuple[list[str], int | None]:
    """Return `header_cells` aligned to the row width, and the index of R's or pandas' row-label field.

    `is_header_short` means that the header line has fewer fields than the rows, and no separator at its end.
    Only then can the unnamed column be the first.
    """
    classes = head.classes[data_mask & (head.nonempty_counts > 0)]
    if not any(header_cells) or not len(classes):
        return header_cells, None
    named_count = max(field_index for field_index, cell in enumerate(header_cells) if cell) + 1
    populated_fields = np.flatnonzero(np.count_nonzero(classes, axis=0) * 2 > len(classes))
    width = max(named_count, int(populated_fields.max(initial=0)) + 1)
    field_index = int(np.count_nonzero(classes, axis=0).astype(bool).argmax())
    cells = (
        head.grid.take_rows(data_mask & (head.nonempty_counts > 0))
        .extract_columns([field_index])[0]
        .to_pylist()
    )
    integers = [int(cell) for cell in (c.lstrip("\x01") for c in cells) if re.fullmatch("[0-9]{1,15}", cell)]
    has_text = not (classes[:, field_index] == NUMERIC).all()
    is_quoted = head.grid.data[head.grid.starts[data_mask][0, field_index] - 1] == ord('"')
    is_unique = len(set(cells)) == len(cells) and all(cells)
    if not header_cells[field_index]:
        is_row_number = len(integers) == len(cells) and not all(1900 <= year <= 2100 for year in integers)
        return header_cells[:width], field_index if is_unique and (has_text or is_row_number) else None
    if width > named_count and is_header_short and sheet.decisions.format == "text":
        # Under the header x,y the line 1,2,5 may be the values 1 and 2.5 rather than a numbered row.
        may_have_decimal_commas = sheet.decisions.separator == "," and b"." not in head.grid.data
        is_increasing = (
            len(integers) == len(cells) and integers == sorted(integers) and not may_have_decimal_commas
        )
        if width == named_count + 1 and is_unique and (is_increasing or is_quoted or has_text):
            if not is_quoted and sheet.decisions.separator in (",", ";"):
                # R quotes its row names by default, so the name may as well be missing at the end.
                message = _(
                    "The rows have more fields than the header has names. Check that the columns line up."
                )
                notes.append(make_note("ragged", message, warning=True))
                if IDENTIFIER.fullmatch(header_cells[0]):
                    return header_cells[:width], None
            return ["", *header_cells[:named_count]], 0
        if may_have_decimal_commas and (classes[:, named_count] == NUMERIC).any():
            raise RegkitError(
                _(
                    "The header has {names} names but the rows have {fields} fields: commas seem to serve "
                    "both as separator and as decimal mark. Export the file again with semicolons.",
                    names=named_count,
                    fields=width,
                )
            )
        message = _("The rows have more fields than the header has names. Check that the columns line up.")
        notes.append(make_note("ragged", message, warning=True))
    return header_cells[:width], None


def make_unique_names(
    header_cells: list[str], row_label_field: int | None, notes: list[Note]
) -> tuple[str, ...]:
    """Return unique column names: empty cells become V1, V2…, and duplicates get a numeric suffix."""
    names, used_names, suffix_counts = [], set(header_cells), Counter[str]()
    for field_index, cell in enumerate(header_cells):
        name = stem = cell or (ROW_LABEL_NAME if field_index == row_label_field else f"V{field_index + 1}")
        if suffix_counts[stem] or not cell:
            while name in used_names:
                suffix_counts[stem] = max(suffix_counts[stem], 1) + 1
                name = f"{stem}_{suffix_counts[stem]}"
            if cell:
                message = _(
                    "Another column is also called {name}; it was renamed {new}.", name=cell, new=name
                )
                notes.append(make_note("renamed", message, column=name))
        suffix_counts[stem] = max(suffix_counts[stem], 1)
        used_names.add(name)
        names.append(name)
    return tuple(names)
