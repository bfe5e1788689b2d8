"""Pairwise associations between columns, computed without fitting a model."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from regkit.expressions import build_unknown_column_error, encode_labels, infer_kind, to_numbers
from regkit.messages import Note, RegkitError, _
from regkit.tables.parsing.labels import is_identifier_like
from regkit.tables.parsing.strings import Floats
from regkit.tables.table import Table, as_table

# A correlation on this many rows is within about 0.005 of the full-data value.
MAX_ROWS = 100_000
MAX_CELLS = 5_000_000
# Strength above which a predictor is flagged as a near-duplicate of the response.
LEAKAGE_THRESHOLD = 0.99


def sample_rows(frame: pd.DataFrame, max_rows: int = MAX_ROWS) -> pd.DataFrame:
    """Return `frame`, or a seeded random sample of its rows if it exceeds `max_rows` or `MAX_CELLS`."""
    max_rows = min(max_rows, max(MAX_CELLS // max(frame.shape[1], 1), 500))
    if len(frame) <= max_rows:
        return frame
    return frame.take(np.sort(np.random.default_rng(0).choice(len(frame), max_rows, replace=False)))


def group_columns_by_kind(table: Table) -> dict[str, list[str]]:
    """Return the column names of `table` grouped by kind, excluding the label column."""
    frame = table.frame
    names_by_kind: dict[str, list[str]] = {"number": [], "category": [], "date": []}
    for name, dtype in zip(frame.columns.tolist(), frame.dtypes.tolist(), strict=True):
        if name != table.label:
            names_by_kind["number" if dtype.kind in "fiu" else infer_kind(frame[name])].append(name)
    return names_by_kind


def _to_finite_array(frame: pd.DataFrame) -> Floats:
    """Convert `frame` to a float64 array, with NaN for non-finite values."""
    if all(dtype == np.float64 for dtype in frame.dtypes.tolist()):
        values = frame.to_numpy(dtype=np.float64)
    else:
        values = np.column_stack([to_numbers(column) for _name, column in frame.items()])
    return np.where(np.isfinite(values), values, np.nan)


def correlations(data: Table | pd.DataFrame, max_columns: int = 60) -> tuple[pd.DataFrame, int]:
    """Compute pairwise-complete Pearson correlations of the numeric columns.

    Parameters
    ----------
    data : Table or DataFrame
        Input data. Long tables are subsampled with a fixed seed.
    max_columns : int
        If there are more numeric columns than this, an evenly spaced subset is used.

    Returns
    -------
    matrix : DataFrame
        The correlation matrix.
    row_count : int
        The number of rows used.
    """
    table = as_table(data).load_sample()
    names = group_columns_by_kind(table)["number"]
    if len(names) < 2:
        raise RegkitError(_("Correlations need two columns of numbers."))
    frame = sample_rows(table.frame[names[:: -(-len(names) // max_columns)]])
    return pd.DataFrame(_to_finite_array(frame), columns=frame.columns).corr(min_periods=3), len(frame)


@dataclass(frozen=True)
class Associations:
    """Predictors ranked by their univariate association with `response`."""

    response: str
    # One row per predictor, strongest first: `strength` in [0, 1], `correlation` (NaN for categories) and
    # `rows`.
    ranking: pd.DataFrame
    row_count: int
    notes: tuple[Note, ...]


def associations(data: Table | pd.DataFrame, response: str) -> Associations:
    """Rank the columns by the strength of their univariate association with `response`.

    Strength is the square root of the adjusted R² of the predictor alone. The adjustment removes the
    advantage of predictors with many levels.

    Parameters
    ----------
    data : Table or DataFrame
        Input data. Long tables are subsampled with a fixed seed.
    response : str
        Name of the response column.

    Returns
    -------
    Associations
        The ranking, with a warning note on predictors that nearly duplicate the response.
    """
    table = as_table(data).load_sample()
    if response not in table.frame.columns:
        raise build_unknown_column_error(response, table.frame.columns)
    frame, names_by_kind = sample_rows(table.frame), group_columns_by_kind(table)
    y = _to_finite_array(frame[[response]])[:, 0]
    numeric_names = [name for name in names_by_kind["number"] + names_by_kind["date"] if name != response]
    with np.errstate(all="ignore"):
        r, n = _compute_pearson(_to_finite_array(frame[numeric_names]), y)
        ranking = pd.DataFrame(
            {"strength": _compute_strength(r**2, n, 1), "correlation": r, "rows": n}, numeric_names
        )
        category_associations = {
            name: _compute_category_association(frame[name], y) for name in names_by_kind["category"]
        }
    if category_associations:
        ranking = pd.concat(
            [
                ranking,
                pd.DataFrame(category_associations.values(), list(category_associations), ranking.columns),
            ]
        )
    ranking = ranking.dropna(subset="strength").sort_values("strength", ascending=False, kind="stable")
    if ranking.empty:
        raise RegkitError(_("No other column varies together with {name}.", name=response))
    return Associations(response, ranking, len(frame), _detect_leakage(frame, y, response, ranking))


def _compute_pearson(x: Floats, y: Floats) -> tuple[Floats, Floats]:
    """Return the correlation of each column of `x` with `y`, and the number of complete pairs."""
    complete_mask = ~np.isnan(x) & ~np.isnan(y)[:, None]
    n = complete_mask.sum(axis=0)

    def center_columns(values: Floats) -> Floats:
        values = np.where(complete_mask, values, 0)
        scaled = values / np.abs(values).max(axis=0, initial=0)
        return np.where(complete_mask, scaled - scaled.sum(axis=0) / n, 0)

    x, y = center_columns(x), center_columns(y[:, None])
    norm_products_squared = np.einsum("ij,ij->j", x, x) * np.einsum("ij,ij->j", y, y)
    return np.clip(np.einsum("ij,ij->j", x, y) / np.sqrt(norm_products_squared), -1, 1), n.astype(float)


def _compute_strength(r2: Floats, n: Floats | int, model_df: int) -> Floats:
    """Return the square root of the adjusted R², clipped to [0, 1]; NaN without residual df."""
    adjusted_r2 = np.where(n > model_df + 1, 1 - (1 - r2) * (n - 1) / np.subtract(n, model_df + 1), np.nan)
    return np.sqrt(np.clip(adjusted_r2, 0, 1))


def _compute_category_association(column: pd.Series, y: Floats) -> tuple[float, float, int]:
    """Return (strength, NaN, row count) from a one-way ANOVA of `y` on `column`."""
    codes = encode_labels(column)[0]
    complete_mask = (codes >= 0) & ~np.isnan(y)
    counts, n = np.bincount(codes[complete_mask]), int(complete_mask.sum())
    level_count = int(np.count_nonzero(counts))
    if level_count < 2 or is_identifier_like(level_count, n):
        return np.nan, np.nan, n
    y = y[complete_mask] - y[complete_mask].mean()
    r2 = np.nansum(np.bincount(codes[complete_mask], y) ** 2 / counts) / (y @ y)
    return float(_compute_strength(r2, n, level_count - 1)), np.nan, n


def _detect_leakage(frame: pd.DataFrame, y: Floats, response: str, ranking: pd.DataFrame) -> tuple[Note, ...]:
    """Return a warning note on the predictors that nearly duplicate `response`, if any.

    Spearman correlation also detects monotone transforms of the response, such as its logarithm.
    """
    ranking = ranking[ranking["rows"] >= 10]
    top_names = ranking.dropna(subset="correlation").index[:20]
    rank_correlations = sample_rows(
        pd.DataFrame(np.column_stack([y, _to_finite_array(frame[top_names])])), 2000
    ).corr("spearman")
    monotone_names = top_names[np.abs(rank_correlations.to_numpy()[0, 1:]) > 0.999]
    leaking_names = [
        name
        for name, strength in ranking["strength"].items()
        if strength > LEAKAGE_THRESHOLD or name in monotone_names
    ]
    if not leaking_names:
        return ()
    message = _(
        "Nearly {response} itself: {names}. A column that is computed from the response, or known only after "
        "it, makes a model look excellent and predict nothing.",
        response=response,
        names=leaking_names,
    )
    return (Note(message, "leak", warning=True),)
