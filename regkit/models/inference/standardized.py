"""Coefficients in standard deviations, so that predictors in different units can be compared."""

import numpy as np
import pandas as pd

from regkit.design import INTERCEPT
from regkit.models.inference.linear_fit import LinearFit


def standardize_coefficients(fit: LinearFit, coefficients: pd.DataFrame) -> pd.DataFrame:
    """Scale the slopes, errors and intervals in `coefficients` by sd(column) / sd(response)."""
    cross_products = fit.moments.cross_products
    sums_of_squares = np.diag(cross_products)[:-1]
    if fit.sample.centred and (basis_change := fit.design.compute_uncentring_matrix()) is not None:
        # The moments refer to centred powers, whereas the coefficients refer to raw powers.
        inverse_change = np.linalg.inv(basis_change[1:, 1:])
        sums_of_squares = np.einsum("ij,ij->j", cross_products[:-1, :-1] @ inverse_change, inverse_change)
    table = coefficients[["estimate", "std_error", "ci_low", "ci_high"]].drop(INTERCEPT, errors="ignore")
    return table.mul(np.sqrt(sums_of_squares[: len(table)]) / np.sqrt(cross_products[-1, -1]), axis=0)
