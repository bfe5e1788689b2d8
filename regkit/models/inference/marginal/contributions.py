"""Each predictor's share of the distance between a row's prediction and the average prediction."""

from collections import defaultdict
from itertools import combinations
from math import comb
from typing import Protocol, runtime_checkable

import numpy as np
import pandas as pd

from regkit.design import Data
from regkit.design.encoding import ColumnComponent
from regkit.design.formula import get_variable_columns
from regkit.design.values import VariableValues
from regkit.messages import RegkitError, _
from regkit.models.inference.marginal.counterfactuals import FittedRows
from regkit.models.prediction.equation import Equation, LinearPredictor
from regkit.models.prediction.predictor import Predictor
from regkit.solvers import Array

# The fitted rows that stand for all of them, for an equation that is not linear.
MAX_REFERENCE_ROWS = 64
MAX_INTERACTION_ORDER = 8


@runtime_checkable
class SplitsByPredictor(Protocol):
    """An equation that knows its exact contributions."""

    def split_by_predictor(self, x: Array) -> dict[str, Array]: ...


def compute_contributions(predictor: Predictor, rows: FittedRows, new_rows: Data) -> pd.DataFrame:
    """See `Model.compute_contributions`."""
    index, values, valid_mask = predictor.read_rows(new_rows)
    names, equation = rows.design.formula.predictors, predictor.equation
    x = rows.design.build_matrix(values, predictor.centred)
    with np.errstate(all="ignore"):
        if predictor.aliases and not predictor.absorbed:
            valid_mask &= ~predictor.aliases.flag_violations(x, equation.centre).any(axis=1)
        if isinstance(equation, LinearPredictor):
            shares = _split_products(equation, rows, values, x)
        elif isinstance(equation, SplitsByPredictor):
            shares = equation.split_by_predictor(x)
        else:
            shares = _split_along_paths(equation, rows, x)
    table = np.array([shares[name] for name in names]).reshape(len(names), len(x)).T
    table[~valid_mask] = np.nan
    return pd.DataFrame(table, index, names)


def _split_products(
    equation: LinearPredictor, rows: FittedRows, values: VariableValues, x: Array
) -> dict[str, Array]:
    """Return exact Shapley values. Each design column is a product of components, which are its players."""
    design, model_frame = rows.design, rows.model_frame
    means = model_frame.compute_moments().mean
    shares: dict[str, Array] = defaultdict(lambda: np.zeros(len(x)))
    interactions = [columns for columns in design.columns if len(columns) > 1]
    if max(map(len, interactions), default=0) > MAX_INTERACTION_ORDER:
        raise RegkitError(
            _("Contributions take interactions of at most {limit} variables.", limit=MAX_INTERACTION_ORDER)
        )
    # The mean over the fitted rows, and the value in the new rows, of each partial product.
    partial_products = list(
        {
            part: None
            for columns in interactions
            for size in range(1, len(columns))
            for part in combinations(columns, size)
        }
    )
    fitted_means: dict[tuple[ColumnComponent, ...], float] = {(): 1.0}
    new_values: dict[tuple[ColumnComponent, ...], Array | float] = {(): 1.0}
    if partial_products:
        fitted_values = design.read_values(rows.frame)
        fitted_matrix, new_matrix = (
            design.build_matrix(source, model_frame.centred, partial_products)
            for source in (fitted_values, values)
        )
        product_means = rows.all_rows.averaging[0] @ fitted_matrix[rows.row_indices]
        fitted_means |= zip(partial_products, product_means, strict=True)
        new_values |= zip(partial_products, new_matrix.T, strict=True)

    for index in np.flatnonzero(equation.slopes):
        components = design.columns[index]
        fitted_means[components], new_values[components] = means[index], x[:, index]
        count = len(components)
        for size in range(count + 1):
            for known in combinations(components, size):
                unknown = tuple(component for component in components if component not in known)
                worth = equation.slopes[index] * new_values[known] * fitted_means[unknown]
                for component in components:
                    weight = (
                        1 / comb(count - 1, size - 1) if component in known else -1 / comb(count - 1, size)
                    )
                    for name in (names := get_variable_columns(component[0])):
                        shares[name] += worth * (weight / count / len(names))
    return shares


def _split_along_paths(equation: Equation, rows: FittedRows, x: Array) -> dict[str, Array]:
    """Return Shapley values against a sample of the fitted rows.

    The predictors take their new values in one order and then in its reverse, which is exact for
    interactions of two predictors.
    """
    names, fitted = rows.design.formula.predictors, equation(rows.x)
    # Quantiles of the fitted values do not depend on the order of the rows.
    order, count = np.argsort(fitted), min(len(fitted), MAX_REFERENCE_ROWS)
    ranks = np.searchsorted(rows.all_rows.averaging[0, order].cumsum(), (np.arange(count) + 0.5) / count)
    shares = {name: np.zeros(len(x)) for name in names}
    for reference_index in order[ranks]:
        for path in (names, names[::-1]):
            mixed, previous = np.tile(rows.x[reference_index], (len(x), 1)), fitted[reference_index]
            for name in path:
                mixed[:, rows.design_indices[name]] = x[:, rows.design_indices[name]]
                shares[name] += ((current := equation(mixed)) - previous) / (2 * count)
                previous = current
    sampling_error = fitted[order[ranks]].mean() - rows.all_rows.averaging[0] @ fitted
    return {name: share + sampling_error / len(names) for name, share in shares.items()}
