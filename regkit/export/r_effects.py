"""The R statement for the average slopes of an `lm` fit named `fit`."""

from collections.abc import Callable

from regkit.expressions import infer_kind
from regkit.messages import _
from regkit.models.inference.marginal.counterfactuals import FittedRows
from regkit.models.inference.marginal.summary import list_summary_columns
lazy from regkit.models.estimators.least_squares.fit import Fit


def generate_effect_code(fit: Fit, quote_column: Callable[[str], str]) -> list[str]:
    """Return the call for the columns in a curve or an interaction. `quote_column` gives an R string."""
    # R gets the values of a series variable, and so cannot differentiate through it.
    if fit.design.formula.series_variables:
        return []
    rows = FittedRows(fit.sample)
    names = [
        quote_column(name)
        for name in list_summary_columns(rows)
        if infer_kind(rows.frame[name]) == "number" and rows.has_slope(name) and not rows.is_plain(name)
    ]
    if not names:
        return []
    options = f"variables = c({', '.join(names)}), df = {fit.uncertainty.df}, conf_level = {fit.level}"
    options += ", vcov = unname(as.matrix(covariance))" * (fit.covariance.kind != "classical")
    options += ", wts = weights(fit)" * bool(fit.sample.weights)
    comment = _("Average slopes. This needs the package marginaleffects.")
    return [f"# {comment}", f"try(marginaleffects::avg_slopes(fit, newdata = data, {options}))"]
