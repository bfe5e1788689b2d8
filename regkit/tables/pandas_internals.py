"""The uses of private pandas APIs. `tests/tables/test_pandas_internals.py` fails if one of them moves.

Public indexing takes about 10 microseconds for each block, and `read_csv` gives each column its own block.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas._libs.internals import BlockPlacement
from pandas.core.internals.blocks import new_block_2d
from pandas.core.internals.managers import BlockManager


class ColumnBlock(NamedTuple):
    """Columns stored together: a NumPy array with one row for each, or one extension array."""

    values: Any
    column_indices: NDArray[np.intp]

    def to_numpy(self) -> NDArray[Any]:
        """Return a numeric block with one row for each column, and NaN for missing values."""
        values = self.values
        return values if isinstance(values, np.ndarray) else values.to_numpy(float, na_value=np.nan)[None]


def list_blocks(frame: pd.DataFrame) -> list[ColumnBlock]:
    """Return the storage of `frame`, without copying. Callers must not modify it."""
    return [ColumnBlock(block.values, block.mgr_locs.as_array) for block in frame._mgr.blocks]


def list_column_names(frame: pd.DataFrame) -> list[Any]:
    """Return `frame.columns` as a list, from the Python strings that pandas keeps for look-ups."""
    columns = frame.columns
    names: list[Any] = (
        columns._engine.values if isinstance(columns.dtype, pd.StringDtype) else columns
    ).tolist()
    return names


def list_dtypes(frame: pd.DataFrame) -> list[Any]:
    """Return `frame.dtypes` as a list."""
    dtypes: list[Any] = frame._mgr.get_dtypes().tolist()
    return dtypes


def get_column_array(frame: pd.DataFrame, name: str) -> Any:
    """Return the NumPy or extension array of a column, without copying. Callers must not modify it."""
    return frame._get_column_array(frame.columns.get_loc(name))


def select_blocks(frame: pd.DataFrame, column_indices: Sequence[int]) -> list[ColumnBlock]:
    """Like `list_blocks`, for the columns at `column_indices`, in that order: one view for each run."""
    manager, indices = frame._mgr, np.array(column_indices, dtype=np.intp)
    block_numbers, offsets = manager.blknos[indices], manager.blklocs[indices]
    is_break = (block_numbers[1:] != block_numbers[:-1]) | (offsets[1:] != offsets[:-1] + 1)
    starts = [0, *(is_break.nonzero()[0] + 1).tolist()] if len(indices) else []
    blocks = []
    for start, stop in pairwise([*starts, len(offsets)]):
        values = manager.blocks[block_numbers[start]].values
        if values.ndim == 2:
            values = values[offsets[start] : offsets[start] + stop - start]
        blocks.append(ColumnBlock(values, indices[start:stop]))
    return blocks


def append_columns(frame: pd.DataFrame, arrays: list[NDArray[Any]], names: pd.Index) -> pd.DataFrame:
    """Return `frame` followed by the numeric `arrays`, with the column `names` and a default index.

    Nothing is copied, and pandas' copy-on-write protects the result from later writes to `frame`.
    """
    blocks = [block.copy(deep=False) for block in frame._mgr.blocks]
    for column_index, array in enumerate(arrays, frame.shape[1]):
        blocks.append(new_block_2d(array[None], BlockPlacement(column_index)))
    manager = BlockManager(tuple(blocks), [names, pd.RangeIndex(len(frame))], verify_integrity=False)
    return pd.DataFrame._from_mgr(manager, manager.axes)
