"""Search for weights that equalise the variance of the residuals."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import count

import numpy as np
import pandas as pd

from regkit.diagnostics.box_cox import MAX_REMAINING_SHARE, MIN_DEVIANCE_REDUCTION
from regkit.diagnostics.check import Remedy, join_messages
from regkit.diagnostics.residual_summary import ResidualSummary
from regkit.diagnostics.trials import TrialFitter
from regkit.expressions import (
    Binary,
    Text,
    evaluate_expression,
    find_columns,
    format_expression,
    infer_kind,
    parse_expression,
    quote_name,
    to_numbers,
)
from regkit.messages import Message, RegkitError, _
from regkit.models.estimators.least_squares.fit import Fit
from regkit.models.estimators.least_squares.residuals import BlockResiduals
from regkit.solvers import Array
from regkit.tables import Compute

# Of this many columns, those most correlated with the size of the residuals are tried.
MAX_SCREENED_COLUMNS, MAX_TRIED_COLUMNS = 60, 3
MAX_LEVELS, MIN_LEVEL_ROWS = 8, 5
# With a larger remaining departure, classical errors would still be wrong after weighting.
MAX_NEGLIGIBLE_DEPARTURE = 0.4
# Rows past either limit are ignored in the search, so that weights are not fitted to hide an outlier.
MAX_COOKS_DISTANCE, MAX_STUDENTIZED_RESIDUAL = 1.0, 5.0


@dataclass(frozen=True)
class WeightsTrial:
    """A remedy that sets weights, and the weighted fit on the trial rows."""

    remedy: Remedy
    fit: Fit


@dataclass(frozen=True)
class _Candidate:
    expression: str
    label: Message
    estimated_count: int = 0


def _format_number(value: float, digits: int = 2) -> str:
    return np.format_float_positional(value, digits, fractional=False, trim="-")


def _build_candidate(expression: str, estimated_count: int = 0) -> _Candidate:
    return _Candidate(expression, _("Weight the rows by {weights}", weights=expression), estimated_count)


def _generate_numeric_candidates(
    name: str, values: Array, squares: Array, minimum: float
) -> Iterator[_Candidate]:
    """Yield power and exponential weights in the predictor `name`, whose lowest value is `minimum`."""
    quoted_name = quote_name(name)
    if minimum > 0:
        yield from (_build_candidate(f"1/{quoted_name}{power}") for power in ("", "^2"))
    if minimum >= 0:
        yield _build_candidate(f"1/({quoted_name} + {_format_number(values.mean() / 10)})^2", 1)
    # Harvey's (1976) regression of the log squared residuals.
    centred = (values - values.mean()) / values.std()
    slope = centred @ np.log(squares + 0.01 * squares.mean()) / len(values) / values.std()
    digits = 2 + int(np.log10(max(abs(values.mean()) / values.std(), 1)))
    shift = f"{'-' if values.mean() > 0 else '+'} {_format_number(abs(values.mean()), digits)}"
    yield _build_candidate(f"exp({_format_number(-float(slope))} * ({quoted_name} {shift}))", 1)


def _generate_level_candidates(
    column: pd.Series, all_rows: pd.Series, squares: Array
) -> Iterator[_Candidate]:
    """Yield one weight for each level of the text `column`, if each has enough rows."""
    variances = pd.Series(squares / squares.mean()).groupby(column.to_numpy()).agg(["mean", "size"])
    if (
        all_rows.nunique() == len(variances) <= MAX_LEVELS
        and variances["size"].min() >= MIN_LEVEL_ROWS
        and variances["mean"].min() > 1e-6
        and all(isinstance(level, str) for level in variances.index)
    ):
        conditions = (Binary("==", str(column.name), Text(level)) for level in variances.index)
        expression = " + ".join(
            f"{_format_number(1 / variance)} * ({format_expression(condition)})"
            for condition, variance in zip(conditions, variances["mean"], strict=True)
        )
        label = _("Weight the rows by the precision of each {name}", name=str(column.name))
        yield _Candidate(expression, label, len(variances) - 1)


def _generate_candidates(
    fit: Fit, trial_fitter: TrialFitter, frame: pd.DataFrame, squares: Array
) -> Iterator[_Candidate]:
    formula, correlations = fit.design.formula, {}
    names = dict.fromkeys([*formula.predictors, *frame.columns[:MAX_SCREENED_COLUMNS]])
    for name in list(names)[:MAX_SCREENED_COLUMNS]:
        kind = infer_kind(frame[name])
        if kind == "category" and name in formula.predictors:
            yield from _generate_level_candidates(frame[name], trial_fitter.full_frame[name], squares)
        elif kind == "number" and name not in find_columns(formula.response):
            values = to_numbers(frame[name])
            if np.isfinite(values).all() and np.ptp(values):
                correlations[name] = np.corrcoef(values / np.ptp(values), np.sqrt(squares))[0, 1]
    for name in sorted(correlations, key=lambda name: -abs(correlations[name]))[:MAX_TRIED_COLUMNS]:
        minimum = trial_fitter.compute_minimum(name)
        if name in formula.predictors:
            yield from _generate_numeric_candidates(name, to_numbers(frame[name]), squares, minimum)
        # Such as the number of observations behind each row's mean.
        if minimum > 0 and correlations[name] < 0:
            yield _build_candidate(quote_name(name))


def _compute_deviance(q: Array, residuals: Array, weights: Array) -> float:
    """Return −2 log-likelihood, up to a constant, of the regression of `residuals` on `q` with `weights`."""
    if not (np.isfinite(weights).all() and weights.min() > 1e-12 * weights.max() > 0):
        return np.inf
    weights = weights / np.exp(np.log(weights).mean())
    weighted_q = q.T * weights
    errors = residuals - q @ np.linalg.lstsq(weighted_q @ q, weighted_q @ residuals)[0]
    return float(len(residuals) * np.log(weights @ errors**2))


def find_weights(fit: Fit, measure_departure: Callable[[ResidualSummary], float]) -> WeightsTrial | None:
    """Return the weights with the best BIC, if a trial fit reduces the departure `measure_departure`."""
    if fit.sample.weights is not None:
        return None
    trial_fitter = TrialFitter(fit)
    if (base_fit := trial_fitter.base_fit) is None or base_fit.is_exact:
        return None
    distance, t = (base_fit.observations[name].to_numpy() for name in ("cooks_distance", "studentized"))
    is_regular = (distance < MAX_COOKS_DISTANCE) & (np.abs(t) < MAX_STUDENTIZED_RESIDUAL)
    if is_regular.sum() < base_fit.solution.rank + 5:
        return None
    all_residuals = BlockResiduals.from_solution(base_fit.solution, base_fit.sample.rows)
    q, residuals = all_residuals.coordinates[is_regular], all_residuals.raw[is_regular]
    residuals = residuals / np.abs(all_residuals.raw).max()
    residuals -= q @ np.linalg.lstsq(q, residuals)[0]
    frame, n = trial_fitter.frame[is_regular], len(residuals)
    with np.errstate(all="ignore"):
        scores = {
            candidate: _compute_deviance(q, residuals, weights) + candidate.estimated_count * np.log(n)
            for candidate in _generate_candidates(fit, trial_fitter, frame, residuals**2)
            if (weights := _evaluate_weights(candidate, frame)) is not None
        }
        # A search needs more evidence than a single test: the margin is Bonferroni's, on this scale.
        max_score = _compute_deviance(q, residuals, np.ones(n)) - MIN_DEVIANCE_REDUCTION
        max_score -= 2 * np.log(len(scores) or 1)
    best = min((c for c in scores if scores[c] < max_score), key=scores.__getitem__, default=None)
    return _try_candidate(best, fit, trial_fitter, measure_departure) if best else None


def _evaluate_weights(candidate: _Candidate, frame: pd.DataFrame) -> Array | None:
    try:
        return evaluate_expression(parse_expression(candidate.expression, frame.columns), frame)
    except RegkitError:
        return None


def _try_candidate(
    candidate: _Candidate,
    fit: Fit,
    trial_fitter: TrialFitter,
    measure_departure: Callable[[ResidualSummary], float],
) -> WeightsTrial | None:
    base_fit, columns = trial_fitter.base_fit, trial_fitter.full_frame.columns
    assert base_fit is not None
    name = parse_expression(candidate.expression, columns)
    steps: tuple[Compute, ...] = ()
    if not isinstance(name, str):
        name = next(
            name for index in count(1) if (name := f"fit_weight_{index}".removesuffix("_1")) not in columns
        )
        steps = (Compute(name, candidate.expression),)
    trial_fit = trial_fitter.fit(base_fit.design.formula, name, steps)
    if trial_fit is None or trial_fit.is_exact:
        return None
    before, after = (measure_departure(ResidualSummary(model)) for model in (base_fit, trial_fit))
    if not after < MAX_REMAINING_SHARE * before:
        return None
    reason = _(
        "Precise rows count for more, and prediction intervals follow the spread. It removes {share:%} of "
        "the inequality.",
        share=1 - after / before,
    )
    changes = {"weights": name}
    if after >= MAX_NEGLIGIBLE_DEPARTURE and fit.covariance.kind == "classical":
        changes["covariance"] = "hc3"
        reason = join_messages(reason, _("Robust standard errors allow for the rest."))
    return WeightsTrial(Remedy(candidate.label, changes, reason=reason, steps=steps), trial_fit)
