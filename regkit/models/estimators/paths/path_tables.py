"""Coefficient tables that compare a path's model with least squares."""

import numpy as np
import pandas as pd

from regkit.design import INTERCEPT
from regkit.messages import RegkitError
from regkit.models.estimators.least_squares.estimator import LeastSquares
from regkit.models.estimators.least_squares.fit import Fit
from regkit.models.estimators.paths.path import Path
from regkit.models.estimators.paths.path_model import PathModel
from regkit.models.printing import MAX_PRINTED_ROWS

# Above this term count, the least-squares fit would cost more than the path.
MAX_LEAST_SQUARES_TERMS = 2_000


def fit_least_squares_baseline(path: Path) -> Fit | None:
    """Fit least squares on the rows, columns and weights of `path`.

    Return None if there are too few rows or too many terms.
    """
    if len(path.design.names) > min(path.sample.n - 2, MAX_LEAST_SQUARES_TERMS):
        return None
    try:
        return LeastSquares(weights=path.sample.weights).fit(path.sample)
    except RegkitError:
        return None


def build_coefficient_table(model: PathModel, least_squares: Fit | None = None) -> pd.DataFrame:
    """Return the columns `estimate`, `least_squares` (if given) and `standardized`.

    The intercept comes first, then the terms by decreasing standardised magnitude. A table too long to
    print omits the terms whose estimate is zero.
    """
    table = model.coefficients[["estimate"]]
    if least_squares is not None:
        table = table.assign(least_squares=least_squares.coefficients["estimate"])
    table = table.assign(standardized=model.standardized)
    if len(table) > MAX_PRINTED_ROWS:
        table = table[(table["estimate"] != 0) | (table.index == INTERCEPT)]
    magnitudes = table["standardized"].abs().fillna(np.inf)
    return table.iloc[np.argsort(-magnitudes.to_numpy(), kind="stable")]
