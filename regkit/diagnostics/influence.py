"""Check for influential rows, with Cook's distance, DFFITS and an outlier test."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtr

from regkit.design import Block
from regkit.diagnostics import linearity
from regkit.diagnostics.check import Check, Remedy, Verdict, classify_departure, select_worst_verdict
from regkit.diagnostics.equal_variance import measure_heteroskedasticity
from regkit.diagnostics.masking import RobustScreen, screen_robustly
from regkit.diagnostics.residual_summary import ResidualSummary
from regkit.diagnostics.weights import find_weights
from regkit.messages import Message, _, ngettext
from regkit.models.estimators.least_squares.fit import Fit
from regkit.models.estimators.least_squares.residuals import BlockResiduals
from regkit.models.estimators.m_estimation.estimators import Robust
from regkit.solvers import Array

# Thresholds on |DFFITS|: the largest change, in standard errors, that a row causes in any estimate or
# prediction.
CAUTION_THRESHOLD, PROBLEM_THRESHOLD = 0.5, 1.5
# A row with at least this Cook's distance is flagged even if it is not an outlier, and may be the sole cause
# of the other checks' findings.
COOKS_DISTANCE_THRESHOLD = 1.0
MAX_EXCLUDED_ROWS = 20
# At this many robust standard deviations, a row has a third of the full weight in an MM fit.
MIN_DISCOUNTED_DISTANCE = 3.0

Positions = NDArray[np.intp]


def _find_influential_rows(fit: Fit) -> tuple[Verdict, Positions]:
    """Return the worst verdict on any row, and the rows that have it by decreasing Cook's distance."""
    leverage, t, distance, dffits = (
        fit.observations[name].to_numpy() for name in ("leverage", "studentized", "cooks_distance", "dffits")
    )
    row_indices = np.flatnonzero(
        (np.abs(dffits) >= CAUTION_THRESHOLD) | (distance >= COOKS_DISTANCE_THRESHOLD)
    )
    row_indices = row_indices[np.argsort(-distance[row_indices])]
    # Bonferroni's correction, shared among the rows in proportion to their leverage.
    p_values = (
        2 * stdtr(fit.df_residual - 1, -np.abs(t[row_indices])) * fit.solution.rank / leverage[row_indices]
    )
    verdicts: list[Verdict] = [
        select_worst_verdict(
            classify_departure(p, abs(dffits[row_index]), CAUTION_THRESHOLD, PROBLEM_THRESHOLD),
            "caution" if distance[row_index] >= COOKS_DISTANCE_THRESHOLD else "ok",
        )
        for row_index, p in zip(row_indices, p_values, strict=True)
    ]
    verdict = select_worst_verdict("ok", *verdicts)
    return verdict, row_indices[np.array(verdicts, str) == verdict]


def check_influence(residual_summary: ResidualSummary) -> Check:
    fit = residual_summary.fit
    leverage, distance = (fit.observations[name].to_numpy() for name in ("leverage", "cooks_distance"))
    max_distance = float(np.fmax.reduce(distance))
    evidence = _("Largest Cook's distance: {distance:2}.", distance=max_distance)
    make_check = partial(
        Check,
        "influence",
        statistic=max_distance,
        evidence=evidence,
        has_priority=max_distance >= COOKS_DISTANCE_THRESHOLD,
    )

    (verdict, row_indices), screen = _find_influential_rows(fit), screen_robustly(fit)
    group_indices = screen.find_separate_group() if screen and screen.changes_slopes else row_indices[:0]
    is_masked = not np.isin(group_indices, row_indices if verdict != "ok" else []).all()
    if is_masked and len(_select_removable_rows(fit, group_indices)) > 1:
        finding = _(
            "{count} rows lie far from the pattern of the others, and hide each other by pulling the fit "
            "together: {rows}.",
            count=len(group_indices),
            rows=_get_row_labels(fit, group_indices),
        )
        return make_check(
            "problem",
            finding,
            has_priority=True,
            consequence_source=partial(_describe_consequence, fit, group_indices),
            find_remedies=partial(_suggest_remedies, residual_summary, group_indices, screen),
        )
    if verdict != "ok":
        finding = ngettext(
            "{n} row pulls hard on the fit: {rows}.",
            "{n} rows pull hard on the fit: {rows}.",
            len(row_indices),
            rows=_get_row_labels(fit, row_indices),
        )
        row_indices = _select_removable_rows(fit, row_indices[:MAX_EXCLUDED_ROWS])
        return make_check(
            verdict,
            finding,
            consequence_source=partial(_describe_consequence, fit, row_indices),
            find_remedies=partial(_suggest_remedies, residual_summary, row_indices, screen),
        )
    if (unit_leverage_indices := np.flatnonzero(leverage == 1)).size:
        finding = ngettext(
            "{n} row sets a coefficient by itself: {rows}.",
            "{n} rows each set a coefficient by themselves: {rows}.",
            len(unit_leverage_indices),
            rows=_get_row_labels(fit, unit_leverage_indices),
        )
        consequence = _("No other row can confirm it. Look for a mistyped value or a level with one row.")
        return make_check("caution", finding, consequence_source=consequence)
    return make_check("ok", _("No single row sways the fit."))


def _get_row_labels(fit: Fit, row_indices: Positions) -> list[Message]:
    return fit.sample.table.build_row_labels(fit.sample.index[row_indices])


def _compute_residuals(fit: Fit, row_indices: Positions) -> BlockResiduals:
    all_rows = fit.sample.rows
    weights = None if all_rows.weights is None else all_rows.weights[row_indices]
    return BlockResiduals.from_solution(
        fit.solution, Block(all_rows.x[row_indices], all_rows.y[row_indices], weights, None)
    )


def _compute_remaining_gram(residuals: BlockResiduals) -> Array:
    """Return I − Q_I'Q_I, the cross-products of the coordinates of the rows other than `residuals`."""
    return np.eye(residuals.coordinates.shape[1]) - residuals.coordinates.T @ residuals.coordinates


def _select_removable_rows(fit: Fit, row_indices: Positions) -> Positions:
    """Return `row_indices`, or only the first if removing them all makes a coefficient inestimable."""
    is_estimable = (
        len(row_indices) < fit.df_residual
        and np.linalg.eigvalsh(_compute_remaining_gram(_compute_residuals(fit, row_indices)))[0] > 1e-10
    )
    return row_indices if is_estimable else row_indices[:1]


def _describe_consequence(fit: Fit, row_indices: Positions) -> Message:
    residuals, coefficients = _compute_residuals(fit, row_indices), fit.coefficients
    # Deleting rows I changes the coefficients by −(I − Q_I'Q_I)⁻¹ Q_I'e_I (Cook and Weisberg 1982).
    shift = -np.linalg.solve(_compute_remaining_gram(residuals), residuals.weighted @ residuals.coordinates)
    changes = fit.coefficient_combinations @ shift
    scaled_changes = np.nan_to_num(np.abs(changes) / np.linalg.norm(fit.coefficient_combinations, axis=1))
    first_slope_index = int(fit.solution.intercept and fit.solution.rank > 1)
    most_changed_index = first_slope_index + scaled_changes[first_slope_index:].argmax()
    estimate = coefficients["estimate"].iloc[most_changed_index]
    return ngettext(
        "Without that row, the coefficient of {name} goes from {before} to {after}.",
        "Without the {n} rows, the coefficient of {name} goes from {before} to {after}.",
        len(row_indices),
        name=coefficients.index[most_changed_index],
        before=estimate,
        after=estimate + changes[most_changed_index],
    )


def _suggest_remedies(
    residual_summary: ResidualSummary, row_indices: Positions, screen: RobustScreen | None
) -> Iterator[Remedy]:
    """Yield weights if they equalise the variance, then deletion and a robust fit unless they suffice."""
    fit = residual_summary.fit
    if weights_trial := find_weights(fit, measure_heteroskedasticity):
        yield weights_trial.remedy
        if (
            weights_trial.fit.sample.n == fit.sample.n
            # Weights can also hide a missed curve, and then explain nothing.
            and linearity.measure_nonlinearity(ResidualSummary(weights_trial.fit))
            < linearity.PROBLEM_THRESHOLD
            and _find_influential_rows(weights_trial.fit)[0] == "ok"
        ):
            return
    all_rows = fit.sample.rows
    if np.ptp(np.delete(all_rows.y, row_indices)) and (
        all_rows.clusters is None or np.ptp(np.delete(all_rows.clusters, row_indices))
    ):
        yield Remedy(
            ngettext("Refit without this row", "Refit without these {n} rows", len(row_indices)),
            excluded=tuple(fit.sample.index[row_indices].tolist()),
            reason=_("Check the values first: a row that is right should stay."),
        )
    # The screen is the trial: the robust fit must in fact discount these rows.
    if (
        screen
        and fit.sample.holds_all_rows
        and np.median(screen.distances[row_indices]) > MIN_DISCOUNTED_DISTANCE
    ):
        yield Remedy(
            _("Fit a robust regression"),
            {"method": Robust.name},
            reason=_("It follows the majority of the rows, and you need not choose which to leave out."),
        )
