"""Align the rows of a table with the records of its file, including those that the reader skips."""

import numpy as np
import pandas as pd

from regkit.io.cells import RaggedRows
from regkit.tables.parsing.strings import Ints


def summarize_records(rows: RaggedRows) -> pd.DataFrame:
    """Return the `line`, the `width` in fields and the `is_empty` flag of each record."""
    cumulative_lengths = np.append(0, np.cumsum(rows.ends - rows.starts))[np.cumsum(rows.widths)]
    is_empty = np.diff(cumulative_lengths, prepend=0) == 0
    return pd.DataFrame({"line": rows.lines, "width": rows.widths, "is_empty": is_empty})


def index_input_rows(records: pd.DataFrame, data_lines: Ints, min_trailing_width: int) -> Ints:
    """Return, for each input row, its index in `data_lines`, or a unique negative number if it was skipped.

    The input rows are the `records` from the first of `data_lines` to the last, and the empty records next
    to them. An empty record at the end needs `min_trailing_width` fields, which tells `,,` from a blank line.
    """
    is_data, is_empty = np.isin(records["line"], data_lines), records["is_empty"].to_numpy()
    if not is_data.any():
        return -1 - np.arange(np.count_nonzero(is_empty & (records["width"] >= min_trailing_width)))
    start, stop = int(is_data.argmax()), len(is_data) - int(is_data[::-1].argmax())
    is_trailing_row = is_empty[stop:] & (records["width"].to_numpy()[stop:] >= min_trailing_width)
    start -= int(is_empty[:start][::-1].cumprod().sum())
    is_data = is_data[start : stop + int(is_trailing_row.cumprod().sum())]
    return np.where(is_data, is_data.cumsum() - 1, -(~is_data).cumsum())
