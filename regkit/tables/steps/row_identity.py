"""The identity of the rows that a step creates.

Exclusions refer to rows by index. A created row's index is a hash of what identifies it, so it does not
change when other rows come and go, and it is never that of a row of the file or of another step.
"""

import zlib

import numpy as np
import pandas as pd

from regkit.expressions import encode_labels, infer_kind, to_numbers
from regkit.messages import Message, _

# Created indices lie in [2**52, 2**53), which a browser's float64 represents exactly.
MIN_CREATED_INDEX = 2**52
MAX_EXAMPLES = 3


def build_row_index(keys: pd.DataFrame, salt: object) -> pd.Index:
    """Return a unique index that depends on each row of `keys`, and on the `repr` of `salt`."""
    parts = pd.DataFrame({"salt": np.full(len(keys), zlib.crc32(repr(salt).encode()))})
    for column_index, (_name, column) in enumerate(keys.items()):
        parts[column_index] = column.array if infer_kind(column) == "category" else to_numbers(column)
    while True:
        hashes = pd.util.hash_pandas_object(parts, index=False).to_numpy()
        index = pd.Index((hashes >> np.uint64(12)).astype(np.int64) + MIN_CREATED_INDEX)
        if index.is_unique:
            return index
        # Only the rows that collide get another hash.
        parts["salt"] += parts.groupby(index.to_numpy()).cumcount()


def format_keys(keys: pd.DataFrame) -> list[str | Message]:
    """Return the non-missing values of each row of `keys`, separated by commas."""
    texts: list[list[str]] = [[] for _row in range(len(keys))]
    for _name, column in keys.items():
        codes, labels = encode_labels(column)
        for row_index in np.flatnonzero(codes >= 0):
            texts[row_index].append(labels[codes[row_index]])
    return [", ".join(row) if row else _("(missing)") for row in texts]


def group_rows(keys: pd.DataFrame) -> tuple[np.ndarray, pd.DataFrame]:
    """Return each row's group number, and the sorted distinct rows of `keys`. A missing value is a value."""
    if keys.columns.empty:
        return np.zeros(len(keys), dtype=np.intp), keys.iloc[:1].reset_index(drop=True)
    series = [column.reset_index(drop=True) for _name, column in keys.items()]
    codes = series[0].groupby(series, dropna=False, observed=True).ngroup().to_numpy()
    return codes, keys.iloc[np.unique(codes, return_index=True)[1]].reset_index(drop=True)
