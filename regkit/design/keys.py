"""Integer codes of the columns that identify rows: groups, times, clusters and absorbed factors."""

from collections.abc import Mapping, Sequence
from typing import Any, cast

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from regkit.design.values import Mask
from regkit.expressions import encode_labels

# Integers that span at most this many values for each row are ranked by counting, without hashing.
MAX_SPAN_PER_ROW = 4
# A sample with this stride often shows that every level has rows. A prime seldom matches a panel's period.
SAMPLE_STRIDE = 7

type Codes = NDArray[np.intp]


def is_ordinal(column: pd.Series | pd.Index) -> bool:
    return column.dtype.kind in "fiuM"


def rank_codes(codes: NDArray[np.integer]) -> tuple[Codes, NDArray[np.integer]]:
    """Return the rank of each of `codes` among their distinct values, and those values in order."""
    if not len(codes) or (span := int(codes.max()) - int(low := codes.min())) > MAX_SPAN_PER_ROW * len(codes):
        return cast("tuple[Codes, NDArray[np.integer]]", pd.factorize(codes, sort=True))
    offsets = np.subtract(codes, low, dtype=np.intp) if low else codes.astype(np.intp, copy=False)
    is_present = np.zeros(span + 1, bool)
    for rows in (offsets[::SAMPLE_STRIDE], offsets):
        is_present[rows] = True
        if is_present.all():
            return offsets, (np.arange(span + 1) + low).astype(codes.dtype)
    return (np.cumsum(is_present) - 1)[offsets], (np.flatnonzero(is_present) + low).astype(codes.dtype)


def encode_key(column: pd.Series) -> tuple[Codes, Any]:
    """Return each row's code (-1 if missing) and the sorted distinct values of `column`.

    Only mixed or ordered labels are formatted one by one, which is slow for millions of them.
    """
    dtype = column.dtype
    if isinstance(dtype, np.dtype) and dtype.kind in "if":
        # The reader gives identifiers as floats.
        with np.errstate(invalid="ignore"):
            integers = column.to_numpy().astype(np.intp, copy=False)
        if dtype.kind == "i" or np.array_equal(integers, column):
            codes, values = rank_codes(integers)
            return codes, pd.Index(values, dtype)
    if is_ordinal(column) or isinstance(dtype, pd.StringDtype):
        return cast("tuple[Codes, Any]", pd.factorize(column, sort=True))
    if isinstance(dtype, pd.CategoricalDtype) and not dtype.ordered and dtype.categories.dtype == "str":
        ranks, labels = pd.factorize(dtype.categories, sort=True)
        return np.append(ranks, -1)[column.cat.codes.to_numpy()], labels
    return encode_labels(column)


def combine_codes(codes: Sequence[Codes]) -> Codes:
    """Return the rank of each row's combination of the non-negative `codes`, in lexicographic order."""
    combined = codes[0]
    for other in codes[1:]:
        combined = rank_codes(combined * (other.max(initial=0) + 1) + other)[0]
    return combined


def find_singletons(factor_codes: Sequence[Codes]) -> list[Codes]:
    """Return, for each factor, the rows that are alone in its level, once such rows are removed in turn."""
    counts = [np.bincount(codes) for codes in factor_codes]
    singletons: list[list[Codes]] = [[np.empty(0, np.intp)] for _codes in factor_codes]
    pending_levels = [np.flatnonzero(level_counts == 1) for level_counts in counts]
    # Where a level has one row left, the sum of its rows' indices is that row, so no round scans all rows.
    index_sums = [
        np.bincount(codes, np.arange(len(codes), dtype=float))
        for codes in (factor_codes if any(map(len, pending_levels)) else ())
    ]
    while any(map(len, pending_levels)):
        for index, levels in enumerate(pending_levels):
            rows = index_sums[index][np.unique(levels[counts[index][levels] == 1])].astype(np.intp)
            singletons[index].append(rows)
            pending_levels[index] = rows[:0]
            for other_index, codes in enumerate(factor_codes):
                np.subtract.at(counts[other_index], codes[rows], 1)
                np.subtract.at(index_sums[other_index], codes[rows], rows)
                if other_index != index:
                    pending_levels[other_index] = np.append(pending_levels[other_index], codes[rows])
    return [np.concatenate(parts) for parts in singletons]


def find_singleton_rows(
    factors: Sequence[tuple[str, ...]], key_codes: Mapping[str, Codes], used_mask: Mask
) -> list[Codes]:
    """Like `find_singletons` among the rows in `used_mask`, for `factors` given by their columns."""
    rows: Any = slice(None) if used_mask.all() else np.flatnonzero(used_mask)
    singletons = find_singletons([combine_codes([key_codes[name][rows] for name in f]) for f in factors])
    return singletons if isinstance(rows, slice) else [rows[indices] for indices in singletons]


def encode_factors(
    factors: Sequence[tuple[str, ...]], key_codes: Mapping[str, Codes], key_labels: Mapping[str, pd.Index]
) -> tuple[Codes, tuple[pd.Index, ...]]:
    """Return the level codes of `factors`, shape (rows, factors), and the levels of each."""
    codes, levels = np.array([combine_codes([key_codes[name] for name in f]) for f in factors]).T, []
    for factor, factor_codes in zip(factors, codes.T, strict=True):
        if len(factor) == 1:
            levels.append(key_labels[factor[0]].rename(factor[0]))
            continue
        example_rows = np.empty(factor_codes.max() + 1, np.intp)
        example_rows[factor_codes] = np.arange(len(factor_codes))
        arrays = [key_labels[name][key_codes[name][example_rows]] for name in factor]
        levels.append(pd.MultiIndex.from_arrays(arrays, names=factor))
    return codes, tuple(levels)
