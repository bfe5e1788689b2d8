"""Keep every digit of integers that float64 would round, such as account numbers."""

from contextlib import suppress
from typing import cast

import numpy as np
import pandas as pd
import pyarrow as pa

from regkit.tables.parsing.strings import Floats, Mask, match_pattern

# From this magnitude on, float64 cannot represent every integer.
FLOAT_INTEGER_LIMIT = 2**53


def exceeds_float_precision(values: Floats) -> Mask:
    """Return whether a magnitude reaches `FLOAT_INTEGER_LIMIT`, along the last axis of `values`."""
    return cast(
        "Mask",
        (np.fmax.reduce(values, axis=-1, initial=0) >= FLOAT_INTEGER_LIMIT)
        | (np.fmin.reduce(values, axis=-1, initial=0) <= -FLOAT_INTEGER_LIMIT),
    )


def parse_long_integers(texts: pa.Array, values: Floats) -> pd.arrays.IntegerArray | None:
    """Return `texts` as nullable 64-bit integers if float64 is too short for them, else None.

    `values` holds the same cells as floats, with NaN for the missing ones.
    """
    if not exceeds_float_precision(values):
        return None
    long_mask, missing_mask = np.abs(values) >= FLOAT_INTEGER_LIMIT, np.isnan(values)
    long_texts, short_values = texts.filter(long_mask), np.where(long_mask | missing_mask, 0, values)
    if (short_values % 1).any() or not match_pattern(long_texts, "-?[0-9]+").all():
        return None
    for integer_type in (pa.int64(), pa.uint64()):
        with suppress(pa.ArrowInvalid):
            integers = np.array(pa.array(short_values).cast(integer_type))
            integers[long_mask] = long_texts.cast(integer_type)
            return pd.arrays.IntegerArray(integers, missing_mask)
    return None


def has_oversized_codes(texts: pa.Array) -> bool:
    """Return whether `texts` include an integer that neither 64 bits nor a float64 can hold.

    A float written out in full, such as 1e23 as 1 and 23 zeros or as 99999999999999991611392, does not count.
    """
    long_texts = texts.filter(match_pattern(texts, "-?[0-9]{19,300}"))
    integers = map(int, long_texts.to_pylist())
    return any(
        not -(2**63) <= integer < 2**64 and float(integer) != integer and len(str(integer).strip("-0")) > 15
        for integer in integers
    )
