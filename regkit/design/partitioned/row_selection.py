"""Select the rows of a partitioned table for row-level output: a random sample, plus the extreme rows."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from regkit.design.model_frame import Block
from regkit.design.partitioned.encoder import ChunkEncoder
from regkit.design.values import read_values
from regkit.partitioned.passes import Chunk, IntArray, concatenate_frames
from regkit.partitioned.table import slice_positions
from regkit.solvers import Array


class RawRows(NamedTuple):
    """Rows before any preparation step, with their positions among the used rows."""

    raw: pd.DataFrame
    positions: IntArray


class SelectionCriteria(NamedTuple):
    """The columns by which extreme rows are selected.

    Selected are the highest rows of each `scores` column, the minimum and maximum of each `numbers`
    column, and the first row with each value of each `codes` column.
    """

    scores: list[np.ndarray]
    numbers: list[np.ndarray]
    codes: list[np.ndarray]

    def find_extreme_rows(self, top_count: int) -> IntArray:
        """Return the sorted indices of the selected rows, with `top_count` for each `scores` column."""
        index_arrays = []
        for scores in self.scores:
            index_arrays.append(np.argpartition(-scores, min(top_count, len(scores)) - 1)[:top_count])
        for numbers in self.numbers:
            extreme_indices = [numbers.argmin(), numbers.argmax()]
            if np.isnan(numbers[extreme_indices[0]]) and not np.isnan(numbers).all():
                extreme_indices = [np.nanargmin(numbers), np.nanargmax(numbers)]
            index_arrays.append(np.array(extreme_indices))
        for codes in self.codes:
            index_arrays.append(np.flatnonzero(~pd.Series(codes).duplicated()))
        return np.unique(np.concatenate(index_arrays))

    def take_rows(self, row_indices: IntArray) -> SelectionCriteria:
        return SelectionCriteria(*([column[row_indices] for column in columns] for columns in self))


class RowSelection(NamedTuple):
    """The requested and extreme rows found so far, with the criteria of the extreme ones."""

    requested: list[RawRows]
    extreme: RawRows
    criteria: SelectionCriteria


@dataclass(frozen=True, eq=False)
class RowSelector:
    """The map and merge functions of the pass that selects rows."""

    encoder: ChunkEncoder
    # The sorted positions of the rows that are always returned.
    requested_positions: IntArray
    # The columns whose minimum and maximum rows are selected.
    numeric_columns: tuple[str, ...]
    scores: Callable[[Block], Array] | None
    top_count: int

    def select_rows(self, partition_index: int, chunks: Iterator[Chunk]) -> Iterator[RowSelection]:
        for chunk, used_rows, block in self.encoder.iter_blocks(partition_index, chunks):
            n, used_indices = len(block.y), np.flatnonzero(used_rows.used_mask)
            scores: Any = (
                np.hstack([self.scores(subblock).T for subblock in block.iter_subblocks()])
                if self.scores
                else []
            )
            values = read_values(self.numeric_columns, chunk.frame, ())
            values = values if n == len(chunk.frame) else values.take_rows(used_rows.used_mask)
            codes = [
                pd.Index(self.encoder.design.levels[variable]).get_indexer(labels)[level_codes]
                for variable, (level_codes, labels) in used_rows.values.categorical.items()
            ]
            criteria = SelectionCriteria(
                list(scores), [block.y, *map(values.get_numbers, self.numeric_columns)], codes
            )
            requested_indices, extreme_indices = (
                slice_positions(self.requested_positions, block.start, n),
                criteria.find_extreme_rows(self.top_count),
            )
            requested_rows, extreme_rows = (
                RawRows(chunk.take_raw_rows(used_indices[indices]), block.start + indices)
                for indices in (requested_indices, extreme_indices)
            )
            yield RowSelection(
                [requested_rows] * bool(len(requested_indices)),
                extreme_rows,
                criteria.take_rows(extreme_indices),
            )

    def merge_selections(self, first: RowSelection, second: RowSelection) -> RowSelection:
        criteria = SelectionCriteria(
            *map(_concatenate_columns, first.criteria, second.criteria, strict=False)
        )
        raw, positions = concatenate_rows([first.extreme, second.extreme])
        extreme_indices = criteria.find_extreme_rows(self.top_count)
        return RowSelection(
            first.requested + second.requested,
            RawRows(raw.take(extreme_indices), positions[extreme_indices]),
            criteria.take_rows(extreme_indices),
        )


def _concatenate_columns(first: Any, second: Any) -> list[Any]:
    return list(map(np.append, first, second, strict=False))


def concatenate_rows(parts: list[RawRows]) -> RawRows:
    return RawRows(
        concatenate_frames([part.raw for part in parts]), np.concatenate([part.positions for part in parts])
    )
