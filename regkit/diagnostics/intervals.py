"""Compare a fit's confidence intervals with those of a trial fit under another covariance estimator."""

import pandas as pd

from regkit.diagnostics.check import join_messages
from regkit.messages import Message, _, ngettext
from regkit.models.estimators.least_squares.fit import Fit

WIDTH_TOLERANCE = 0.03


def get_slope_errors(fit: Fit) -> pd.Series:
    """Return the standard errors of the estimated slopes, or of the intercept if there is no slope."""
    coefficients = fit.coefficients.iloc[int(fit.solution.intercept and fit.solution.rank > 1) :]
    return coefficients["std_error"][coefficients["estimate"].notna()]


def compute_error_ratios(fit: Fit, reference_fit: Fit) -> pd.Series:
    """Return each slope's standard error over that in `reference_fit`, where both are defined."""
    reference_errors = get_slope_errors(reference_fit)
    return (get_slope_errors(fit) / reference_errors[reference_errors > 0]).dropna()


def describe_interval_error(fit: Fit, reference_fit: Fit) -> Message:
    """Describe the slope whose interval is narrowest relative to `reference_fit`.

    If none is too narrow by more than `WIDTH_TOLERANCE`, describe the relatively widest.
    """
    relative_errors = compute_error_ratios(fit, reference_fit) - 1
    if relative_errors.empty:
        return _("Robust standard errors cannot measure the effect on the coefficients' intervals.")
    if relative_errors.min() < -WIDTH_TOLERANCE:
        return _(
            "{name}'s interval is {share:%} too narrow.",
            name=relative_errors.idxmin(),
            share=-relative_errors.min(),
        )
    if relative_errors.max() > WIDTH_TOLERANCE:
        return _(
            "{name}'s interval is {share:%} too wide.",
            name=relative_errors.idxmax(),
            share=relative_errors.max(),
        )
    return _("The coefficients' intervals are hardly affected.")


def qualify_covariance_reason(reason: Message, trial_fit: Fit) -> Message | None:
    """Return `reason`, followed by the slopes that have no test in `trial_fit`; None if no slope has one."""
    errors = get_slope_errors(trial_fit)
    untested_names = errors.index[errors.isna()].tolist()
    if len(untested_names) == len(errors):
        return None
    if not untested_names:
        return reason
    message = ngettext(
        "{names} will have no test: it rests on a single row or cluster.",
        "{names} will have no test: each rests on a single row or cluster.",
        len(untested_names),
        names=untested_names,
    )
    return join_messages(reason, message)
