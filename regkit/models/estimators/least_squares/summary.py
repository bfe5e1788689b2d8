"""statsmodels' summary table, populated from regkit's factorisation.

Neither statsmodels solver is reliable on ill-scaled or dependent columns, so a subclass of its results
overrides the public attributes that hold the estimates and their tests, and inherits the other statistics.
"""

import warnings
from typing import cast

import numpy as np
from statsmodels.regression.linear_model import OLS, WLS, RegressionResults

from regkit.messages import RegkitError, _, use_language
from regkit.models.estimators.least_squares.covariance import Covariance
from regkit.models.inference.linear_fit import LinearFit
from regkit.solvers import Array


class _FitResults(RegressionResults):  # type: ignore[misc]
    """The statsmodels results of `fit`."""

    # These hide the read-only properties of the base class, so that instances can assign them.
    bse = tvalues = pvalues = wresid = fvalue = f_pvalue = llf = eigenvals = condition_number = None

    def __init__(self, fit: LinearFit) -> None:
        rows, statistics = fit.sample.rows, fit.statistics
        self.table = fit.coefficients.dropna(subset="estimate")
        # The residuals are supplied, so the model needs its matrix for the names and the shape alone.
        placeholder_matrix = np.broadcast_to(1.0, (len(rows.y), len(self.table)))
        options = {"hasconst": False, "missing": "none"}
        model = (
            OLS(rows.y, placeholder_matrix, **options)
            if rows.weights is None
            else WLS(rows.y, placeholder_matrix, rows.weights, **options)
        )
        model.k_constant = int(fit.solution.intercept)
        model.df_model, model.df_resid = statistics["df_model"], fit.df_residual
        super().__init__(model, self.table["estimate"].to_numpy(), use_t=True)
        self.bse, self.tvalues, self.pvalues = self.table[["std_error", "t", "p_value"]].to_numpy().T
        self.wresid = rows.apply_weights(fit.observations["residual"].to_numpy())
        self.fvalue, self.f_pvalue = statistics["f"], statistics["f_p_value"]
        self.llf = statistics["log_likelihood"]
        singular_values = _compute_singular_values(fit)
        self.eigenvals, self.condition_number = singular_values**2, singular_values[0] / singular_values[-1]

    def conf_int(self, alpha: float = 0.05) -> Array:
        """Return the intervals of the fit, whose level is the one that the summary requests."""
        return cast("Array", self.table[["ci_low", "ci_high"]].to_numpy())


def format_statsmodels_summary(fit: LinearFit, covariance: Covariance) -> str:
    """Return statsmodels' summary of `fit` as text. Requires all rows to be in memory."""
    if len(fit.sample.rows.y) < fit.sample.n:
        raise RegkitError(_("The statsmodels summary needs all the rows in memory."))
    if covariance.counts_rows:
        raise RegkitError(
            _("{option} does not apply to {other}.", option="summary", other=_("frequency weights"))
        )
    results = _FitResults(fit)
    with use_language("en"), warnings.catch_warnings(action="ignore"):
        if covariance.kind != "classical":
            results.cov_type = covariance.kind.upper() if covariance.bootstrap_seed is None else "bootstrap"
            results.cov_kwds = {"description": f"Standard errors: {covariance.format_label(fit.sample)}."}
        return str(
            results.summary(fit.design.response, list(results.table.index), alpha=round(1 - fit.level, 12))
        )


def _compute_singular_values(fit: LinearFit) -> Array:
    """Return the singular values of the weighted design matrix, in descending order.

    `fit.coefficient_combinations` is an inverse factor of that matrix.
    """
    inverse_factor = fit.coefficient_combinations[~np.isnan(fit.coefficient_combinations[:, 0])]
    return cast("Array", 1 / np.linalg.svd(inverse_factor, compute_uv=False)[::-1].clip(1e-150))
