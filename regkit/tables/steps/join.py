"""The `Join` step."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from regkit.expressions import infer_kind
from regkit.limits import check_cell_count
from regkit.messages import Message, Note, RegkitError, _, ngettext
from regkit.tables.steps.base import TableLike, append_notes, freeze_names, get_column, select_columns
from regkit.tables.steps.files import FileStep
from regkit.tables.steps.forms import BooleanField, ChoiceField, ColumnsField, FormField
from regkit.tables.steps.row_identity import MAX_EXAMPLES, format_keys, group_rows
from regkit.tables.steps.stacking import repeat_rows, stack_columns, to_label_column

DUPLICATE_POLICIES: dict[str, Message | str] = {
    "refuse": _("Stop and tell me"),
    "first": _("Take the first"),
    "repeat": _("Repeat the row for each"),
}


@dataclass(frozen=True)
class Join(FileStep):
    """Add the columns of a second table to the rows that have the same key. A missing key matches nothing.

    Parameters
    ----------
    file : Table, DataFrame, dict of columns or path
        The second table. A column whose name is taken gets the suffix `_2`.
    on : sequence of str
        The key columns.
    file_on : sequence of str
        Their names in `file`, if they differ.
    duplicates : {"refuse", "first", "repeat"}
        What to do with a row that matches several rows of `file`. Only "repeat" adds rows.
    drop_unmatched : bool
        Whether a row without a match is dropped, rather than given missing cells.
    """

    on: tuple[str, ...]
    file_on: tuple[str, ...] = field(default=(), kw_only=True)
    duplicates: Literal["refuse", "first", "repeat"] = field(default="refuse", kw_only=True)
    drop_unmatched: bool = field(default=False, kw_only=True)

    kind = "join"
    title = _("Join a file")

    def __post_init__(self) -> None:
        super().__post_init__()
        freeze_names(self, "on", "file_on")
        if not self.on or len(self.file_on) not in (0, len(self.on)):
            raise RegkitError(_("Choose the key columns, as many in each table."))
        if self.duplicates not in DUPLICATE_POLICIES:
            choices = list(DUPLICATE_POLICIES)
            raise RegkitError(
                _("duplicates must be {choices:or}, not {value}.", choices=choices, value=self.duplicates)
            )

    @property
    def replaces_rows(self) -> bool:
        return self.duplicates == "repeat"

    @classmethod
    def build_form(cls, table: TableLike, other: TableLike | None = None) -> dict[str, FormField]:
        other_names = list(other.frame.columns) if other else []
        return {
            "on": ColumnsField(_("Key columns"), list(table.frame.columns), _("The columns in both tables")),
            "file_on": ColumnsField(_("Their names in the second file"), other_names, _("The same names")),
            "duplicates": ChoiceField(_("If a row has several matches"), DUPLICATE_POLICIES),
            "drop_unmatched": BooleanField(_("Drop the rows without a match")),
        }

    @classmethod
    def from_form(cls, table: TableLike, values: Mapping[str, Any]) -> Self:
        other_names = values["file"].load().frame.columns
        shared_names = [name for name in table.frame.columns if name in other_names]
        return cls(**{**values, "on": values["on"] or values["file_on"] or shared_names})

    def describe(self) -> Message:
        return _("Join {name} on {keys}", name=self.file.name, keys=self.on)

    def list_consumed_columns(self, table: TableLike) -> list[str]:
        return list(self.on)

    def _encode_keys(self, table: TableLike, other: TableLike) -> tuple[np.ndarray, np.ndarray, pd.DataFrame]:
        """Return the key codes of both tables' rows (-1 for an incomplete key), and the distinct keys."""
        keys = {}
        for name, other_name in zip(self.on, self.file_on or self.on, strict=True):
            if other_name not in other.frame.columns:
                raise RegkitError(
                    _("{file} has no column named {name}.", file=self.file.name, name=other_name)
                )
            columns = [get_column(table.frame, name), other.frame[other_name]]
            # A code may be read as a number in one file and as text in the other.
            if {*map(infer_kind, columns)} == {"number", "category"}:
                columns = [*map(to_label_column, columns)]
            keys[name] = stack_columns([(name, columns[0]), (self.format_column(other_name), columns[1])])
        codes, distinct_keys = group_rows(pd.DataFrame(keys))
        codes = np.where(distinct_keys.isna().any(axis=1).to_numpy()[codes], -1, codes)
        return codes[: len(table.frame)], codes[len(table.frame) :], distinct_keys

    def combine[T: TableLike](self, table: T, other: T) -> T:
        codes, other_codes, keys = self._encode_keys(table, other)
        # The last count, which the code -1 selects, is zero.
        key_counts = np.bincount(other_codes[other_codes >= 0], minlength=len(keys) + 1)
        match_counts = key_counts[codes]
        notes = list(self._check_matches(codes, other_codes, match_counts, keys))
        repeat_counts = np.clip(match_counts, int(not self.drop_unmatched), None if self.replaces_rows else 1)
        added_names = [name for name in other.frame.columns if name not in (self.file_on or self.on)]
        check_cell_count(int(repeat_counts.sum()), table.frame.shape[1] + len(added_names))
        rows = np.repeat(np.arange(len(codes)), repeat_counts)
        match_numbers = np.arange(len(rows)) - (np.cumsum(repeat_counts) - repeat_counts)[rows]
        first_matches = np.cumsum(key_counts) - key_counts + np.count_nonzero(other_codes < 0)
        is_matched, other_rows = match_counts[rows] > 0, np.full(len(rows), -1)
        sorted_rows = np.argsort(other_codes, kind="stable")
        other_rows[is_matched] = sorted_rows[(first_matches[codes[rows]] + match_numbers)[is_matched]]
        if self.replaces_rows:
            table = repeat_rows(table, rows, match_numbers + 1, (self.kind, self.file.digest, self.on))
        elif self.drop_unmatched:
            table = table.replace_fields(frame=table.frame.iloc[rows])
        columns: dict[str, Any] = {}
        for name, column in select_columns(other.frame, added_names).items():
            new_name = str(name)
            while (
                new_name in table.frame
                or new_name in columns
                or (new_name != name and new_name in added_names)
            ):
                new_name += "_2"
            columns[new_name] = column.array.take(other_rows, allow_fill=True)
        frame = pd.concat([table.frame, pd.DataFrame(columns, table.frame.index)], axis=1)
        return append_notes(table, *notes).replace_fields(frame=frame)

    def _check_matches(
        self, codes: np.ndarray, other_codes: np.ndarray, match_counts: np.ndarray, keys: pd.DataFrame
    ) -> Iterator[Note]:
        """Yield the notes on unmatched and duplicated keys, or raise if they prevent the join."""

        def list_examples(key_codes: np.ndarray) -> list[str | Message]:
            return format_keys(keys.reindex(pd.unique(key_codes)[:MAX_EXAMPLES]))

        name, matched_count = self.file.name, int(np.count_nonzero(match_counts))
        if not matched_count:
            message = _(
                "No row has a match in {name}: the keys are like {keys} here, and like {other_keys} there.",
                name=name,
                keys=list_examples(codes),
                other_keys=list_examples(other_codes),
            )
            raise RegkitError(message)
        yield Note(
            _(
                "Rows with a match in {name}: {count} of {total}.",
                name=name,
                count=matched_count,
                total=len(codes),
            ),
            "join",
        )
        if len(duplicated_codes := pd.unique(codes[match_counts > 1])):
            problem = ngettext(
                "{n} key is on several rows of {name}: {keys}.",
                "{n} keys are on several rows of {name}, such as {keys}.",
                len(duplicated_codes),
                name=name,
                keys=list_examples(duplicated_codes),
            )
            outcome = {
                "refuse": _("Add a key column, or choose to take the first match or to repeat the row."),
                "first": _("The first match was taken."),
                "repeat": _("A row is repeated for each match, so the rows are not independent."),
            }[self.duplicates]
            message = _("{first} {second}", first=problem, second=outcome)
            if self.duplicates == "refuse":
                raise RegkitError(message, "duplicated_keys")
            yield Note(message, "duplicated_keys", warning=True)
        if matched_count < len(codes):
            problem = ngettext(
                "{n} row has no match in {name}: {keys}.",
                "{n} rows have no match in {name}, such as {keys}.",
                len(codes) - matched_count,
                name=name,
                keys=list_examples(codes[match_counts == 0]),
            )
            outcome = (
                _("Such rows were dropped.")
                if self.drop_unmatched
                else _("The added cells are missing there.")
            )
            yield Note(_("{first} {second}", first=problem, second=outcome), "unmatched_keys", warning=True)
        if len(unused_codes := other_codes[(other_codes < 0) | ~np.isin(other_codes, codes)]):
            message = ngettext(
                "{n} row of {name} was not used: {keys}.",
                "{n} rows of {name} were not used, such as {keys}.",
                len(unused_codes),
                name=name,
                keys=list_examples(unused_codes),
            )
            yield Note(message, "unused_keys")
