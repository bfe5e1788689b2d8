"""Run all diagnostic checks on a fit."""

from regkit.diagnostics import collinearity, equal_variance, independence, influence, linearity, normality
from regkit.diagnostics.check import TITLES, Check, Diagnosis
from regkit.diagnostics.dependence import RowDependence
from regkit.diagnostics.residual_summary import ResidualSummary
from regkit.diagnostics.rowwise import require_least_squares
from regkit.messages import _
from regkit.models.estimators.least_squares.fit import Fit
from regkit.models.estimators.narrowing import has_absorbed_effects
from regkit.progress_bar import show_progress_bar
from regkit.solvers.threads import limit_blas_threads
lazy from regkit.diagnostics.absorbed import generate_absorbed_checks

# With fewer residual degrees of freedom, the residuals' pattern is set by the design.
MIN_RESIDUAL_DF = 5

_RESIDUAL_CHECKS = [name for name in TITLES if name != "collinearity"]
# These read residuals multiplied by √weight, which have a common distribution under precision weights only.
_PRECISION_CHECKS = ("equal_variance", "normality")


@limit_blas_threads()
@show_progress_bar()
def diagnose(fit: Fit) -> Diagnosis:
    """Run the six diagnostic checks that docs/diagnostics.md defines.

    Parameters
    ----------
    fit : Fit
        A least-squares fit, as returned by `ols`.

    Returns
    -------
    Diagnosis
        A mapping of name to `Check`, worst verdict first.
    """
    if has_absorbed_effects(fit):
        return Diagnosis(generate_absorbed_checks(fit))
    require_least_squares(fit)
    if fit.is_exact:
        reason = _("The fit is exact, so its residuals are only rounding error.")
        checks = [Check(name, "not_applicable", reason) for name in _RESIDUAL_CHECKS]
    else:
        if fit.covariance.counts_rows:
            # The tests assume one observation in each row, so they judge the rows as a weighted sample.
            fit = fit.estimator.with_options(weight_type="sampling").fit(fit.sample)
        residual_summary = ResidualSummary(fit)
        dependence = RowDependence(residual_summary)
        checks = [
            linearity.check_linearity(dependence),
            equal_variance.check_equal_variance(dependence),
            independence.check_independence(dependence),
            influence.check_influence(residual_summary),
            normality.check_normality(residual_summary),
        ]
        if not fit.estimator.has_precision_weights:
            reason = _("This check is not made with frequency or sampling weights.")
            checks = [
                Check(check.name, "not_applicable", reason) if check.name in _PRECISION_CHECKS else check
                for check in checks
            ]
        if fit.df_residual < MIN_RESIDUAL_DF:
            reason = _("There are too few rows, for this many coefficients, to judge.")
            checks = [
                Check(check.name, "not_applicable", reason, check.statistic, check.p_value)
                for check in checks
            ]
    return Diagnosis([*checks, collinearity.check_collinearity(fit)])
