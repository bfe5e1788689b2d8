"""Default formulas for any table, so that every page opens with a fitted model."""

from typing import Literal

import numpy as np
import pandas as pd

from regkit.analysis.description import Source
from regkit.design import Formula, parse_formula
from regkit.expressions import infer_kind, quote_name, to_numbers
from regkit.io import EXAMPLES
from regkit.messages import RegkitError, _
from regkit.tables import Compute, Table
from regkit.tables.lineage import find_linked_columns
from regkit.tables.pandas_internals import list_column_names
from regkit.tables.parsing.labels import is_identifier_like
from regkit.tables.structure import detect_structure

# One predictor, up to `MAX_SUGGESTED_PREDICTORS`, or all columns (for methods that support wide data).
FormulaSize = Literal["one", "few", "all"]

TARGET_SAMPLE_ROWS = 2000
MAX_SUGGESTED_PREDICTORS = 8
MAX_LEVELS = 12


def suggest_formula(
    source: Source, table: Table, size: FormulaSize, response: str | None = None, groups: str | None = None
) -> str:
    """Return the example's predefined formula, or a formula of the given `size` for `response`.

    `response` defaults to the last non-constant numeric column that no step computes. Numeric predictors
    are ranked by their absolute correlation with it, followed by the factors with few levels. The column
    `groups` and those linked to the response are skipped.
    """
    if source.kind == "example":
        example = EXAMPLES[source.name]
        example_formula = {
            "one": example.simple_formula,
            "few": example.formula,
            "all": example.full_formula,
        }[size]
        if response in (None, example.simple_formula.split()[0]):
            return example_formula
    frame = table.frame.iloc[:: max(1, len(table.frame) // TARGET_SAMPLE_ROWS)]
    # A unit's number is neither a response nor a slope, even undeclared, if other numbers remain.
    if groups is None and sum(dtype.kind in "fiu" for dtype in frame.dtypes) > 2:
        groups = detect_structure(table, excluded=[response or ""]).groups
    columns = {name: column for name, column in frame.items() if name not in (table.label, groups)}
    numeric_frame = pd.DataFrame(
        {name: to_numbers(c) for name, c in columns.items() if infer_kind(c) != "category"}
    )
    numeric_frame = numeric_frame.where(np.isfinite(numeric_frame))
    numeric_frame = numeric_frame.loc[:, numeric_frame.max() > numeric_frame.min()]
    response_candidates = [name for name in numeric_frame.columns if infer_kind(columns[name]) == "number"]
    if response not in response_candidates:
        if not response_candidates:
            raise RegkitError(
                _("A regression explains a column of numbers, and this table has none that varies.")
            )
        computed_columns = {step.column for step in table.steps if isinstance(step, Compute)}
        response = (
            [name for name in response_candidates if name not in computed_columns] or response_candidates
        )[-1]
    assert response is not None
    # Exclude columns with over 30% missing values, since incomplete rows are dropped from the fit.
    has_response = numeric_frame[response].notna().to_numpy()
    incomplete_columns = set(frame.columns[frame[has_response].isna().mean() > 0.3])
    if size == "all" and len(columns) > 1:
        return " - ".join(
            [
                f"{quote_name(response)} ~ .",
                *(quote_name(name) for name in columns if name in incomplete_columns),
            ]
        )
    with np.errstate(all="ignore"):
        absolute_correlations = numeric_frame.drop(columns=response).corrwith(numeric_frame[response]).abs()
    skipped_columns = incomplete_columns | find_linked_columns(table.steps, [response])
    ranked_columns = [
        name
        for name in absolute_correlations.sort_values(ascending=False).index
        if name not in skipped_columns
    ]
    if size == "one":
        predictors = ranked_columns[:1]
    else:
        ranked_columns += [
            name
            for name, column in columns.items()
            if name not in skipped_columns and _is_low_cardinality_factor(column)
        ]
        top_columns = set(
            ranked_columns[: min(MAX_SUGGESTED_PREDICTORS, max(1, int(has_response.sum()) // 4))]
        )
        predictors = [name for name in columns if name in top_columns]
    if not predictors:
        raise RegkitError(_("This table has no other column that could explain {name} here.", name=response))
    return f"{quote_name(response)} ~ {' + '.join(map(quote_name, predictors))}"


def _is_low_cardinality_factor(column: pd.Series) -> bool:
    if infer_kind(column) != "category":
        return False
    level_count = column.nunique()
    return 1 < level_count <= MAX_LEVELS and not is_identifier_like(level_count, column.count())


def try_parse_formula(formula: str, table: Table, *reserved: str | None) -> Formula | None:
    """Parse `formula` against the columns of `table`; return None if it is invalid."""
    try:
        return parse_formula(formula, list_column_names(table.frame), (table.label, *reserved), table.steps)
    except RegkitError:
        return None
