"""Build a design matrix without the indicator columns of its widest factor."""

from typing import cast

import numpy as np

from regkit.design.encoding import Design
from regkit.design.values import VariableValues
from regkit.solvers import Array
from regkit.solvers.indicators import IndicatorMatrix

# Below either figure, the dense matrix is as fast.
MIN_INDICATOR_COLUMNS, MIN_INDICATOR_CELLS = 100, 500_000


def build_compressed_matrix(design: Design, values: VariableValues, centred: bool) -> Array:
    """Return `design.build_matrix` for the training rows, as an `IndicatorMatrix` if a factor is wide."""
    spans = (
        {
            term[0]: span
            for term, span in zip(design.formula.terms, design.term_columns.values(), strict=True)
            if len(term) == 1 and term[0] in design.levels
        }
        if design.levels
        else {}
    )
    variable = max(spans, key=lambda variable: len(spans[variable]), default="")
    span, row_count = spans.get(variable, range(0)), len(values.numeric_matrix)
    if len(span) < max(MIN_INDICATOR_COLUMNS, MIN_INDICATOR_CELLS / row_count) or design.formula.imputes:
        return design.build_matrix(values, centred)
    indices = {design.columns[index][0][1]: offset for offset, index in enumerate(span)}
    codes, labels = values.categorical[variable]
    level_codes = np.array([indices.get(label, len(span)) for label in labels])[codes]
    other_columns = design.build_matrix(
        values, centred, design.columns[: span.start] + design.columns[span.stop :]
    )
    return cast(Array, IndicatorMatrix(other_columns, level_codes, span.start, len(span)))
