"""Transfer a saved analysis to a data file, which may be a newer version of the original."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from regkit.analysis import Analysis, Source, build_prepared_table, compute_digest
from regkit.expressions import encode_labels
from regkit.io.read import read_table
from regkit.io.sources import load_bytes
from regkit.messages import Note, _, ngettext
from regkit.storage.envelope import AnalysisDescription
from regkit.tables import Ambiguous, ReadOptions, Step, Table
from regkit.tables.table import TableLike, as_table
lazy from regkit.tables.steps.files import FileStep, TableFile


def _hash_row_name(name: str) -> str:
    """Return the first 16 hexadecimal digits of the SHA-256 of `name`."""
    return hashlib.sha256(name.encode()).hexdigest()[:16]


def _find_unique_row_names(raw_table: Table) -> pd.Series:
    """Return the row names that occur exactly once in the label column, indexed by row."""
    if raw_table.is_large or raw_table.label not in raw_table.frame.columns:
        return pd.Series([], dtype=object)
    codes, labels = encode_labels(raw_table.frame[raw_table.label])
    unique_codes = pd.Series(codes, raw_table.frame.index).drop_duplicates(keep=False)
    return unique_codes[unique_codes >= 0].map(labels.__getitem__)


def get_unique_row_names(raw_table: Table, rows: Sequence[int]) -> list[str]:
    """Return the names of `rows`, or an empty list unless every one has a unique name."""
    names = _find_unique_row_names(raw_table).reindex(rows) if rows else pd.Series([])
    return [] if names.isna().any() else names.tolist()


def build_description(analysis: Analysis, raw_table: Table) -> AnalysisDescription:
    """Pair `analysis` with the hashed names of its excluded rows in the unprepared `raw_table`."""
    names = get_unique_row_names(raw_table, analysis.all_excluded) or get_unique_row_names(
        raw_table, analysis.excluded
    )
    return AnalysisDescription(analysis, tuple(map(_hash_row_name, names)))


def is_same_file(first: Source, second: Source) -> bool:
    """Return whether two sources are identical: examples by name, other files by digest."""
    if first.kind == second.kind == "example":
        return first.name == second.name
    return first.digest == second.digest != ""


def adapt_read_options(description: AnalysisDescription, source: Source) -> ReadOptions:
    """Return the saved read options, adapted to `source`.

    `last_line` is dropped for a different file, because it would truncate a longer one.
    """
    original_analysis = description.analysis
    return (
        original_analysis.reading
        if is_same_file(original_analysis.source, source)
        else replace(original_analysis.reading, last_line=None)
    )


def resolve_ambiguities(
    description: AnalysisDescription, read: Callable[[ReadOptions], object]
) -> AnalysisDescription:
    """Return `description` with the read options that the saving release assumed.

    Call `read` until it stops raising `Ambiguous`, applying the assumed answer each time. Use this only
    for the analysis's original file.
    """
    read_options = description.analysis.reading
    while True:
        try:
            read(read_options)
        except Ambiguous as ambiguity:
            if (resolved_options := read_options.changed(ambiguity.assumed)) == read_options:
                raise
            read_options = resolved_options
        else:
            return AnalysisDescription(
                replace(description.analysis, reading=read_options), description.row_keys, description.view
            )


def transfer_analysis(
    description: AnalysisDescription,
    source: Source,
    raw_table: Table,
    read_options: ReadOptions | None = None,
) -> tuple[Analysis, tuple[Note, ...]]:
    """Return the analysis applied to `source`, and notes on any settings that had to change.

    `raw_table` is `source` read with `read_options`, which defaults to the result of `adapt_read_options`.
    """
    original_analysis = description.analysis
    analysis = replace(
        original_analysis, source=source, reading=read_options or adapt_read_options(description, source)
    )
    notes: tuple[Note, ...] = ()
    if original_analysis.reading.last_line and not analysis.reading.last_line:
        message = _(
            "The analysis read its own file up to line {line:d}. That limit does not apply to this one.",
            line=original_analysis.reading.last_line,
        )
        notes = (Note(message, "last_line_dropped", warning=True),)
    # A different header line or sheet renumbers the rows, as a different file does.
    is_same_input = (
        is_same_file(original_analysis.source, source) and analysis.reading == original_analysis.reading
    )
    if not (excluded_rows := original_analysis.all_excluded) or (
        is_same_input and description.row_keys in ((), build_description(analysis, raw_table).row_keys)
    ):
        return analysis, notes
    rows_by_key, exclusion_notes = _match_excluded_rows(
        raw_table, description.row_keys, len(set(excluded_rows))
    )
    # A later release may also renumber them, e.g. by keeping a row previously classified as a total.
    if is_same_input and len(rows_by_key) == len(set(excluded_rows)):
        exclusion_notes = ()
    row_keys = zip(excluded_rows, description.row_keys, strict=False)
    new_rows = {row: rows_by_key[key] for row, key in row_keys if key in rows_by_key}
    return analysis.renumber_excluded(new_rows), notes + exclusion_notes


def attach_files(steps: Sequence[Step], paths: Sequence[str | Path]) -> tuple[Step, ...]:
    """Return saved `steps` with the second files that they join or append, found by content in `paths`."""
    paths_by_digest = {compute_digest(load_bytes(path)): path for path in paths}

    def attach_file(step: FileStep) -> Step:
        if (path := paths_by_digest.get(step.file.digest)) is None:
            raise step.file.build_missing_error()
        return replace(step, file=TableFile.from_table(read_table(path, **vars(step.file.reading))))

    return tuple(attach_file(step) if isinstance(step, FileStep) else step for step in steps)


def leave_out(
    table: TableLike,
    rows: Sequence[int],
    *,
    digest: str = "",
    names: Sequence[str] = (),
    raw_table: Table | None = None,
) -> Table:
    """Exclude rows from a table, and record the exclusion in its notes.

    Parameters
    ----------
    table : Table or DataFrame
        The table as read, or prepared.
    rows : sequence of int
        Index labels of the rows to exclude.
    digest : str, optional
        Digest of the file in which `rows` were selected. If it differs from `table.digest`, `rows` is
        ignored and only the rows that match `names` are excluded.
    names : sequence of str, optional
        Names of the excluded rows in the table's label column.
    raw_table : Table, optional
        If `table` is prepared, the table as read. `names` are matched in it, since a step may remove a row
        or change its name. It is needed to exclude a row before a step that aggregates or reshapes it.

    Returns
    -------
    Table
        The table without the excluded rows.
    """
    table = as_table(table)
    notes: tuple[Note, ...] = ()
    if digest and digest != table.digest:
        rows_by_key, notes = _match_excluded_rows(
            raw_table or table, [_hash_row_name(name) for name in names], len(set(rows))
        )
        rows = list(rows_by_key.values())
    steps = table.steps[len(raw_table.steps) :] if raw_table else ()
    if raw_table and any(step.replaces_rows for step in steps):
        return build_prepared_table(replace(raw_table, notes=(*raw_table.notes, *notes)), steps, rows)
    return build_prepared_table(replace(table, notes=(*table.notes, *notes)), (), rows)


def _match_excluded_rows(
    table: Table, row_keys: Sequence[str], excluded_count: int
) -> tuple[dict[str, int], tuple[Note, ...]]:
    """Return the row of each of `row_keys` found in `table`, and notes on matched and dropped exclusions."""
    names = _find_unique_row_names(table) if row_keys else pd.Series([])
    keys = names.map(_hash_row_name).loc[lambda hashes: hashes.isin(row_keys)]
    matched_rows = dict(zip(keys, keys.index.tolist(), strict=True))
    changed_message = _("These are not the data that the analysis was made on.")
    notes = []
    if matched_rows:
        message = ngettext(
            "{changed} {n} excluded row was found again by its name, and stays out.",
            "{changed} {n} excluded rows were found again by their names, and stay out.",
            len(matched_rows),
            changed=changed_message,
        )
        notes.append(Note(message, "exclusions_matched"))
    if unmatched_count := excluded_count - len(matched_rows):
        message = ngettext(
            "{changed} {n} row excluded by hand cannot be identified, so that exclusion was dropped.",
            "{changed} {n} rows excluded by hand cannot be identified, so those exclusions were dropped.",
            unmatched_count,
            changed=changed_message,
        )
        notes.append(Note(message, "exclusions_dropped", warning=True))
    return matched_rows, tuple(notes)
