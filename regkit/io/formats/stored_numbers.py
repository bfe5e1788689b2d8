"""Convert stored numeric types for which a plain cast to float64 would change the value."""

from contextlib import suppress
from typing import Any, cast

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from regkit.tables.parsing.integers import FLOAT_INTEGER_LIMIT
from regkit.tables.parsing.strings import Floats

_INTEGER_DTYPES = {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}
_NANOSECONDS_PER_DAY = 86_400e9


def can_hold_long_integers(arrow_type: pa.DataType) -> bool:
    return arrow_type in _INTEGER_DTYPES or (pa.types.is_decimal(arrow_type) and arrow_type.scale == 0)


def convert_long_integers(cells: Any) -> pd.Series | None:
    """Return Arrow `cells` exactly if they are integers that float64 would round, else None.

    Decimals that exceed 64 bits become text.
    """
    if not can_hold_long_integers(cells.type):
        return None
    if all(abs(bound or 0) < FLOAT_INTEGER_LIMIT for bound in pc.min_max(cells).as_py().values()):
        return None
    for integer_type in _INTEGER_DTYPES:
        with suppress(pa.ArrowInvalid):
            return cells.cast(integer_type).to_pandas(types_mapper=_INTEGER_DTYPES.get)
    return cells.cast(pa.string()).to_pandas()


def widen_floats(values: NDArray[np.float32]) -> Floats:
    """Return the shortest decimal that rounds to each of `values`: 0.1, not 0.10000000149."""
    decimals = np.asarray(pa.array(values).cast(pa.string()).cast(pa.float64()))
    return np.where(values == np.trunc(values), values, decimals)


def has_typed_decimals(values: NDArray[np.float32]) -> bool:
    """Return whether most of the first fractional `values` have six digits at most, unlike computed ones.

    `widen_floats` is slow beside the reading of a Parquet file, and computed values gain nothing from it.
    """
    sample = values[:2000][np.isfinite(values[:2000])]
    sample = sample[sample != np.trunc(sample)][:50]
    return 2 * sum(np.float32(f"{value:.6g}") == value for value in sample) > len(sample)


def convert_times_to_days(cells: Any) -> Floats:
    """Return Arrow times of day as fractions of a day."""
    nanoseconds = cells.cast(pa.time64("ns")).cast(pa.int64())
    return cast("Floats", nanoseconds.to_numpy(zero_copy_only=False) / _NANOSECONDS_PER_DAY)
