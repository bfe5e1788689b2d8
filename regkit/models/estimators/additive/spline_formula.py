"""Approximate an additive model by a formula that least squares can fit and test."""

from collections.abc import Sequence

import numpy as np

from regkit.design import Formula, NaturalSpline, Term, TermTransform, Variable
from regkit.models.estimators.additive.curves import Shape
from regkit.models.estimators.additive.equation import AdditiveEquation
from regkit.solvers import Array

MAX_TERMS, MAX_LEVELS = 12, 50
# A main term has this share of the importance of the first, and the formula this many rows for each slope.
MIN_RELATIVE_IMPORTANCE, MIN_ROWS_PER_SLOPE = 0.05, 5
MONOTONE_DF, GENERAL_DF = 3, 4


def build_spline_formula(equation: AdditiveEquation, shapes: Sequence[Shape], x: Array) -> str:
    """Return the formula of the main one-column terms, given their `shapes` and the feature matrix `x`."""
    terms: dict[Term, None] = {}
    slope_count = 0
    for term, shape in zip(equation.terms, shapes, strict=True):
        if (
            len(terms) == MAX_TERMS
            or term.importance < MIN_RELATIVE_IMPORTANCE * equation.terms[0].importance
        ):
            break
        feature, *other_features = equation.get_features(term)
        if other_features or len(feature.levels) > MAX_LEVELS:
            continue
        variables: tuple[Variable, ...] = feature.variables
        df = max(len(feature.levels) - 1, 1)
        if (
            shape in ("rising", "falling", "curve")
            and len(variables) == 1
            and not isinstance(variables[0], TermTransform)
        ):
            df = _choose_df(x[:, term.axes[0].column], GENERAL_DF if shape == "curve" else MONOTONE_DF)
            variables = (NaturalSpline(variables[0], df),) if df > 1 else variables
        if not terms or (slope_count + df) * MIN_ROWS_PER_SLOPE <= len(x):
            terms[variables], slope_count = None, slope_count + df
    return str(Formula(equation.feature_map.design.formula.response, tuple(terms)))


def _choose_df(values: Array, max_df: int) -> int:
    """Return the largest degrees of freedom for which `values` has distinct knots at its quantiles."""
    max_df = min(max_df, len(np.unique(values[~np.isnan(values)])) - 1)
    for df in range(max_df, 1, -1):
        if (np.diff(np.nanquantile(values, np.linspace(0, 1, df + 1))) > 0).all():
            return df
    return 1
