"""Treat the missing-value codes of a table, and stop a model that uses cells which await a treatment."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from operator import or_

import numpy as np
import pandas as pd

from regkit.expressions import infer_kind, to_numbers
from regkit.messages import RegkitError, _
from regkit.tables.decisions import Decisions
from regkit.tables.missing_codes import (
    UNRESOLVED_CODE,
    MissingCodeNote,
    build_missing_code_note,
    find_coded_columns,
    find_missing_codes,
    format_codes,
    sample_for_codes,
)
from regkit.tables.options import ReadOptions
from regkit.tables.parsing.strings import Floats
from regkit.tables.reading_notes import Ambiguous, ReadingNote
from regkit.tables.table import Table
lazy from regkit.tables.censored import UNRESOLVED_CENSORED
lazy from regkit.tables.steps import Compute, Filter, MarkMissing

# The code of the note on a column with formula cells that were never calculated. No option resolves it.
UNCALCULATED = "uncalculated"


def treat_missing_codes(table: Table) -> Table:
    """Return the `table` just read with a note on each column of codes, after applying the option `codes`."""
    return _apply_code_treatments(table, find_coded_columns(table.frame)) if _is_screened(table) else table


def screen_columns_for_codes[T: Table](table: T, names: Sequence[str]) -> T:
    """Like `treat_missing_codes`, on every row of the numeric columns `names`, which the reader has not seen.

    A partitioned table takes one pass over these columns.
    """
    if not names or not _is_screened(table):
        return table
    columns = table.reduce(partial(_extract_values, names, table.is_large), _concatenate_values, names)
    codes_by_name = zip(names, map(find_missing_codes, columns), strict=True)
    return _apply_code_treatments(table, {name: codes for name, codes in codes_by_name if codes})


def _is_screened(table: Table) -> bool:
    """Return False for a file read under version 1, and for a Dask DataFrame, which has no option `codes`."""
    return table.reading.reader_version != 1 if table.reading else not table.is_large


def _extract_values(names: Sequence[str], needs_sample: bool, frame: pd.DataFrame) -> list[Floats]:
    columns = (to_numbers(frame[name]) for name in names)
    return list(map(sample_for_codes, columns) if needs_sample else columns)


def _concatenate_values(first: list[Floats], second: list[Floats]) -> list[Floats]:
    return list(map(np.append, first, second, strict=True))


def _apply_code_treatments[T: Table](table: T, coded_columns: dict[str, tuple[float, ...]]) -> T:
    """Add a note on each of `coded_columns`, and make its codes missing if the option `codes` says so."""
    options, notes = table.reading or ReadOptions(), list(table.notes)
    for name, values in coded_columns.items():
        tokens = format_codes(values)
        treatment = dict(options.codes).get(name, "keep" if set(tokens) <= set(options.not_missing) else None)
        notes.append(build_missing_code_note(name, values, treatment))
        if treatment == "missing":
            table = table.apply_row_step(MarkMissing(name, tokens))
            table = table.replace_fields(decisions=_add_missing_tokens(table.decisions, name, tokens))
    return table.replace_fields(notes=tuple(notes)) if coded_columns else table


def _add_missing_tokens(decisions: Decisions | None, name: str, tokens: tuple[str, ...]) -> Decisions:
    """Return `decisions` with `tokens` among the missing values of the column `name`, for new rows."""
    assert decisions is not None
    columns = list(decisions.columns)
    for index, column_format in enumerate(columns):
        if column_format.name == name:
            if column_format.kind == "category":
                # Labels are compared as text.
                tokens += tuple(token.replace(".", ",") for token in tokens if "." in token)
            columns[index] = replace(column_format, missing=column_format.missing + tokens)
    return replace(decisions, columns=tuple(columns))


def require_resolved_cells(table: Table, columns: Iterable[str], factor_columns: Iterable[str] = ()) -> None:
    """Raise if `columns`, or those they are computed from, hold censored cells or codes with no treatment.

    In `factor_columns` a code is one more level, so only censored cells count. They also count in a column
    that a filter reads, since it drops their rows whatever their limits.
    The error is `Ambiguous`, with the reading options that resolve it, unless `table` wraps a DataFrame.
    """
    notes = [
        note for note in table.notes if note.code in (UNRESOLVED_CENSORED, UNRESOLVED_CODE, UNCALCULATED)
    ]
    if not notes:
        return
    used_columns, filtered_columns, factor_names = set(columns), set[str](), set(factor_columns)
    for step in reversed(table.steps):
        if isinstance(step, Filter):
            filtered_columns.update(step.input_columns)
        elif isinstance(step, Compute):
            for names in (used_columns, factor_names, filtered_columns):
                if step.column in names:
                    names.update(step.input_columns)
    for note in notes:
        assert isinstance(note, ReadingNote)
        is_used = note.column in used_columns or (
            note.column in factor_names | filtered_columns and note.code != UNRESOLVED_CODE
        )
        if not is_used or note.column not in table.frame.columns:
            continue
        if isinstance(note, MissingCodeNote):
            is_unresolved = table.reduce(partial(_holds_codes, note), or_, [str(note.column)])
        else:
            is_unresolved = note.column in filtered_columns or _holds_censored_rows(note, table)
        if is_unresolved and table.reading is None:
            message = _(
                "{problem} Replace it with NaN, or pass regkit.tables.Table(frame) to keep it.",
                problem=note.message,
            )
            raise RegkitError(message, note.code)
        if is_unresolved and note.code == UNCALCULATED:
            raise RegkitError(note.message, note.code)
        if is_unresolved:
            raise Ambiguous(note.message, note.alternatives)


def _holds_codes(note: MissingCodeNote, frame: pd.DataFrame) -> bool:
    column = frame[note.column]
    return infer_kind(column) == "number" and bool(np.isin(to_numbers(column), note.values).any())


def _holds_censored_rows(note: ReadingNote, table: Table) -> bool:
    """Return whether a row of `note` is still in `table`; True if that cannot be told."""
    if table.is_large or table.lines is None:
        return True
    rows = table.lines.index[table.lines.isin(note.lines)]
    return bool(table.frame.index.isin(rows).any())
