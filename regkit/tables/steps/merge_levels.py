"""The `MergeLevels` step."""

import operator
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd

from regkit.expressions import encode_labels
from regkit.messages import Message, RegkitError, _
from regkit.tables.options import ReadOptions
from regkit.tables.steps.base import ColumnStep, TableLike, get_column, list_columns_of_kind, load_table
from regkit.tables.steps.forms import ChoiceField, FormField, IntegerField, TextField


@dataclass(frozen=True)
class MergeLevels(ColumnStep):
    """Merge several levels of a column into one.

    Unlisted levels are unchanged, so an unseen level is never silently predicted as the merged one.

    Parameters
    ----------
    column : str
        Name of the column.
    levels : sequence of str
        Levels to merge.
    into : str
        Name of the merged level, which is ordered last.
    """

    column: str
    levels: tuple[str, ...]
    into: str = "Other"

    kind = "merge_levels"
    title = _("Merge rare levels")

    def __post_init__(self) -> None:
        object.__setattr__(self, "levels", ReadOptions(missing=self.levels).missing)

    @classmethod
    def rarer_than(cls, table: Any, column: str, rows: int, into: str = "Other") -> Self:
        """Create a step that merges the infrequent levels of `column`.

        Parameters
        ----------
        table : Table or DataFrame
            Table in which the levels are counted.
        column : str
            Name of the column.
        rows : int
            Levels with fewer rows than this are merged.
        into : str
            Name of the merged level.

        Returns
        -------
        MergeLevels
        """
        table = load_table(table)
        get_column(table.frame, column)
        level_counts = table.reduce(partial(_count_levels, column), operator.add, [column])
        rare_levels = tuple(label for label, row_count in level_counts.items() if row_count < rows)
        if not rare_levels:
            raise RegkitError(_("No level of {name} has fewer than {rows} rows.", name=column, rows=rows))
        return cls(column, rare_levels, into)

    @classmethod
    def build_form(cls, table: TableLike) -> dict[str, FormField]:
        if not (columns := list_columns_of_kind(table, "category")):
            raise RegkitError(_("This table has no column of categories."))
        return {
            "column": ChoiceField(_("Column"), {name: name for name in columns}),
            "rows": IntegerField(_("Levels with fewer rows than"), default=10, minimum=2),
            "into": TextField(_("Merged level"), default=str(_("Other"))),
        }

    @classmethod
    def from_form(cls, table: TableLike, values: Mapping[str, Any]) -> Self:
        return cls.rarer_than(table, **values)

    def describe(self) -> Message:
        return _(
            "In {name}, merge {levels} into {into}", name=self.column, levels=self.levels, into=self.into
        )

    def compute_values(self, frame: pd.DataFrame) -> Any:
        if not self.into.strip():
            raise RegkitError(_("Give the merged level a name."))
        codes, labels = encode_labels(get_column(frame, self.column))
        merged_levels = set(self.levels)
        # Order the merged level last: a heterogeneous level is a poor reference level.
        levels = pd.Index(
            list(dict.fromkeys([*(name for name in labels if name not in merged_levels), self.into]))
        )
        new_codes = levels.get_indexer([self.into if name in merged_levels else name for name in labels])
        return pd.Categorical.from_codes(np.append(new_codes, -1)[codes], levels, ordered=True)


def _count_levels(name: str, frame: pd.DataFrame) -> Counter[str]:
    codes, labels = encode_labels(frame[name])
    return Counter(dict(zip(labels, np.bincount(codes[codes >= 0]).tolist(), strict=True)))
