"""Convert a sheet's percent cells from stored fractions to points, as a CSV export of the sheet has them."""

from decimal import Decimal

import numpy as np

from regkit.tables.parsing.strings import Floats, Mask


def select_cells_to_scale(numbers: Floats, percent_mask: Mask) -> Mask:
    """Return the mask of the cells of the grid `numbers` (NaN for other cells) to multiply by 100.

    A column must keep one unit where only some of its cells have a percent format. If the others are
    fractions too, the majority decides for all; if they are larger, they are in points already. A row
    without numbers separates two tables.
    """
    numeric_mask = ~np.isnan(numbers)
    scale_mask = percent_mask & numeric_mask
    bounds = np.flatnonzero(np.diff(numeric_mask.any(axis=1), prepend=False, append=False))
    for start, stop in bounds.reshape(-1, 2):
        table_mask, plain_mask = scale_mask[start:stop], numeric_mask[start:stop] & ~scale_mask[start:stop]
        for column in np.flatnonzero(table_mask.any(axis=0) & plain_mask.any(axis=0)):
            magnitudes, is_percent = np.abs(numbers[start:stop, column]), table_mask[:, column]
            is_plain = plain_mask[:, column] & (magnitudes > 0)
            is_fraction = is_plain & (magnitudes <= max(1, magnitudes[is_percent].max()))
            if 2 * is_fraction.sum() >= is_plain.sum():
                table_mask[:, column] = (is_percent | is_fraction) & (is_percent.sum() >= is_fraction.sum())
    return scale_mask


def convert_to_points(fractions: Floats) -> Floats:
    """Move the decimal point of `fractions`: 0.07 becomes 7, whereas 0.07 × 100 is 7.000000000000001."""
    distinct_values, codes = np.unique(fractions, return_inverse=True)
    return np.array([float(Decimal(repr(value)).scaleb(2)) for value in distinct_values.tolist()])[codes]
