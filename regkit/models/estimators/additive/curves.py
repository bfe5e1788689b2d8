"""The terms of an additive model as tables: curves with bands, effects by level, and surfaces."""

from typing import Literal

import numpy as np
import pandas as pd
from scipy.optimize import isotonic_regression
from scipy.special import ndtri

from regkit.design import Design
from regkit.design.values import MISSING_LEVEL
from regkit.messages import _
from regkit.models.estimators.additive.features import Feature
from regkit.models.prediction.ranges import convert_days_to_dates
from regkit.solvers import Array
from regkit.solvers.additive.grid import Axis, GridFunction, LocatedRows

type Shape = Literal["rising_line", "falling_line", "rising", "falling", "curve", "levels", "interaction"]

SHAPE_LABELS = {
    "rising_line": _("rising line"),
    "falling_line": _("falling line"),
    "rising": _("rising curve"),
    "falling": _("falling curve"),
    "curve": _("rises and falls"),
    "levels": _("categories"),
    "interaction": _("interaction"),
}
# The shares of a curve's variance over the rows that a line, or a monotone curve, may miss.
MAX_LINE_ERROR, MAX_MONOTONE_ERROR = 0.02, 0.02
SURFACE_POINTS = 16


def classify_shape(term: GridFunction, x: Array) -> Shape:
    """Return the shape of `term` over the rows of the feature matrix `x`."""
    if len(term.axes) > 1:
        return "interaction"
    (axis,) = term.axes
    if axis.is_factor:
        return "levels"
    values = np.sort(x[:, axis.column][~np.isnan(x[:, axis.column])])
    effects = np.interp(values, axis.knots, term.values[:-1])
    # A constant column acts only through its missing values.
    if not len(values) or np.ptp(effects) <= 1e-9 * term.importance:
        return "levels"
    effects = (effects - effects.mean()) / effects.std()
    correlation = np.corrcoef((values - values[0]) / np.ptp(values), effects)[0, 1]
    if 1 - correlation**2 <= MAX_LINE_ERROR:
        return "rising_line" if correlation > 0 else "falling_line"
    if (
        np.mean((effects - isotonic_regression(effects, increasing=correlation > 0).x) ** 2)
        > MAX_MONOTONE_ERROR
    ):
        return "curve"
    return "rising" if correlation > 0 else "falling"


def build_index(feature: Feature, design: Design, values: Array) -> pd.Index:
    """Return the `values` of `feature` as levels, dates or numbers."""
    if feature.levels:
        labels = [MISSING_LEVEL if np.isnan(value) else feature.levels[int(value)] for value in values]
        return pd.Index(labels, name=feature.label)
    is_date = feature.variables[0] in design.dates and len(feature.variables) == 1
    return pd.Index(convert_days_to_dates(values) if is_date else values, name=feature.label)


def _list_values(axis: Axis, feature: Feature, column: Array) -> Array:
    """Return the levels, or the knots within the range of `column`, then NaN if it has missing values."""
    known_values = column[~np.isnan(column)]
    values = np.arange(len(feature.levels), dtype=float)
    if not axis.is_factor:
        values = np.unique(
            axis.knots.clip(known_values.min(initial=np.inf), known_values.max(initial=-np.inf))
        )
    return np.append(values, np.nan) if len(known_values) < len(column) else values


def tabulate_curve(
    term: GridFunction, feature: Feature, design: Design, x: Array, level: float
) -> pd.DataFrame:
    """Return the effect of the one-column `term`, its band, and each level's share of the rows of `x`."""
    (axis,) = term.axes
    values = _list_values(axis, feature, x[:, axis.column])
    positions, nodes = axis.locate(values), np.arange(axis.size)
    effects = np.interp(positions, nodes, term.values)
    half_widths = ndtri((1 + level) / 2) * np.interp(positions, nodes, term.standard_errors)
    columns = {"effect": effects, "ci_low": effects - half_widths, "ci_high": effects + half_widths}
    if axis.is_factor:
        columns["share"] = (LocatedRows(x).sum_by_node(term.axes, np.ones(len(x))) / len(x))[
            positions.astype(np.intp)
        ]
    return pd.DataFrame(columns, build_index(feature, design, values))


def _build_grid(axis: Axis, x: Array) -> Array:
    """Return the distinct values of a column, or its quantiles if it is numeric and has many. NaN is last."""
    column = x[:, axis.column]
    values = np.unique(column)
    if axis.is_factor or len(values) <= SURFACE_POINTS:
        return values
    quantiles = np.nanquantile(column, (np.arange(SURFACE_POINTS) + 0.5) / SURFACE_POINTS, method="nearest")
    return np.append(np.unique(quantiles), values[np.isnan(values)])


def count_surface_rows(term: GridFunction, x: Array) -> Array:
    """Return the number of rows of `x` that are nearest to each cell of `tabulate_surface`."""
    grids, indices = [_build_grid(axis, x) for axis in term.axes], []
    for axis, grid in zip(term.axes, grids, strict=True):
        # NaN sorts last, so a missing value falls beyond the midpoint that involves one.
        indices.append(np.searchsorted(grid[:-1] / 2 + grid[1:] / 2, x[:, axis.column], side="right"))
    counts = np.zeros([len(grid) for grid in grids])
    np.add.at(counts, tuple(indices), 1)
    return counts


def tabulate_surface(term: GridFunction, features: list[Feature], design: Design, x: Array) -> pd.DataFrame:
    """Return the effect of the interaction `term`, with its first column's values as the index."""
    grids = [_build_grid(axis, x) for axis in term.axes]
    points = np.zeros((len(grids[0]) * len(grids[1]), x.shape[1]))
    for axis, coordinates in zip(term.axes, np.meshgrid(*grids, indexing="ij"), strict=True):
        points[:, axis.column] = coordinates.ravel()
    effects = LocatedRows(points).interpolate(term.axes, term.values).reshape(len(grids[0]), -1)
    index, columns = (
        build_index(feature, design, grid) for feature, grid in zip(features, grids, strict=True)
    )
    return pd.DataFrame(effects, index, columns)
