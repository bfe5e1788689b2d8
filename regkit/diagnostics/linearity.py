"""Test for an omitted curve or interaction, with Ramsey's RESET and the predictors' squares and products."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial, reduce
from math import comb, nan
from typing import NamedTuple, cast

import numpy as np
from scipy.special import fdtrc

from regkit.diagnostics.box_cox import suggest_response_transform
from regkit.diagnostics.check import (
    Check,
    Remedy,
    Verdict,
    classify_departure,
    join_messages,
    select_worst_verdict,
)
from regkit.diagnostics.dependence import RowDependence
from regkit.diagnostics.interactions import Interaction, normalise_columns, search_interactions
from regkit.diagnostics.missing_terms import suggest_missing_terms
from regkit.diagnostics.residual_summary import ResidualSummary
from regkit.messages import _, ngettext
from regkit.models.estimators.least_squares.fit import Fit
from regkit.models.estimators.least_squares.residuals import BlockResiduals
from regkit.solvers import Array

# Shares of the residual variance.
CAUTION_THRESHOLD, PROBLEM_THRESHOLD = 0.02, 0.05
# An added column is linearly dependent if less than this share of its sum of squares is outside the design.
SPAN_TOLERANCE = 1e-9
# The design effect needs a copy of the design matrix, and is estimated up to this size.
MAX_ADJUSTED_CELLS = 2_000_000


class _CurvatureTest(NamedTuple):
    f: float = nan
    added_count: int = 0
    df: int = 0
    # The share of the residual variance explained, adjusted for the degrees of freedom used.
    variance_share: float = 0.0
    # The factor of Bonferroni's correction.
    test_count: int = 1
    design_effect: float = 1.0

    @property
    def p_value(self) -> float:
        return min(
            float(fdtrc(self.added_count, self.df, self.f / self.design_effect)) * self.test_count, 1.0
        )

    @property
    def verdict(self) -> Verdict:
        return classify_departure(self.p_value, self.variance_share, CAUTION_THRESHOLD, PROBLEM_THRESHOLD)


def _run_f_test(rss_share: float, added_count: int, df_residual: int, test_count: int = 1) -> _CurvatureTest:
    """Return the F test of `added_count` columns that explain `rss_share` of the residual sum of squares."""
    df = df_residual - added_count
    if not added_count or df < 1:
        return _CurvatureTest()
    rss_ratio = max(1 - rss_share, 1e-16)
    f = (1 - rss_ratio) / rss_ratio * df / added_count
    return _CurvatureTest(float(f), added_count, df, 1 - rss_ratio * df_residual / df, test_count)


def _run_reset_test(residual_summary: ResidualSummary) -> _CurvatureTest:
    """Test the square and the cube of the fitted values, skipping either if it is linearly dependent."""
    sums = residual_summary.sums
    squares, projections, products = (
        sums["added_squares"][:2],
        sums["added_q"][:2],
        sums["added_u"][:2].copy(),
    )
    cross = np.diag(squares) + sums["powers_product"] * (1 - np.eye(2)) - projections @ projections.T
    rss_decrease, added_count = 0.0, 0
    for power in range(2):
        if (pivot := cross[power, power]) > SPAN_TOLERANCE * squares[power]:
            rss_decrease, added_count = rss_decrease + products[power] ** 2 / pivot, added_count + 1
            products -= cross[power] * (products[power] / pivot)
            cross -= np.outer(cross[power], cross[power] / pivot)
    return _run_f_test(
        rss_decrease / residual_summary.fit.sample.n, added_count, residual_summary.fit.df_residual
    )


def _test_squared_predictors(residual_summary: ResidualSummary) -> tuple[_CurvatureTest, int]:
    """Return the test and the index of the column whose square reduces the RSS most.

    RESET cannot detect a U-shaped effect, whose slope is near zero.
    """
    squares, products = residual_summary.sums["added_squares"][2:], residual_summary.sums["added_u"][2:]
    orthogonal_squares = squares - np.square(residual_summary.sums["added_q"][2:]).sum(axis=1)
    if not (independent_indices := np.flatnonzero(orthogonal_squares > SPAN_TOLERANCE * squares)).size:
        return _CurvatureTest(), 0
    rss_decreases, fit = (
        products[independent_indices] ** 2 / orthogonal_squares[independent_indices],
        residual_summary.fit,
    )
    test = _run_f_test(rss_decreases.max() / fit.sample.n, 1, fit.df_residual, len(independent_indices))
    return test, residual_summary.squared_columns[independent_indices[rss_decreases.argmax()]]


def _test_interactions(fit: Fit) -> tuple[_CurvatureTest, tuple[Interaction, ...]]:
    """Return the most significant set of absent interactions, and its test."""
    best_test = _CurvatureTest()
    best_interactions: tuple[Interaction, ...] = ()
    for result in search_interactions(fit):
        size = len(result.interactions)
        # Bonferroni's factor for the sets of this size. The sizes share half of the level, as ¼, ⅛…
        test_count = comb(result.candidate_count, size) * 2 ** (size + 1)
        test = _run_f_test(result.rss_share, result.added_count, result.df, test_count)
        # The p-values of strong effects underflow, and the share of the variance then decides.
        is_tied = test.p_value == 0 and test.variance_share > best_test.variance_share + CAUTION_THRESHOLD / 2
        if not best_interactions or test.p_value < best_test.p_value or is_tied:
            best_test, best_interactions = test, result.interactions
    return best_test, best_interactions


def measure_nonlinearity(residual_summary: ResidualSummary) -> float:
    return max(
        _run_reset_test(residual_summary).variance_share,
        _test_squared_predictors(residual_summary)[0].variance_share,
        _test_interactions(residual_summary.fit)[0].variance_share,
    )


def _allow_for_dependence(
    test: _CurvatureTest, dependence: RowDependence, build_columns: Callable[[Array], Array]
) -> _CurvatureTest:
    """Return `test` with its F divided by the design effect of dependent or unequally spread errors.

    `build_columns(x)` gives the tested columns. Slowly drifting errors would otherwise pass for a curve.
    """
    fit, rows = dependence.fit, dependence.fit.sample.rows
    if test.verdict == "ok" or len(rows.y) * fit.solution.rank > MAX_ADJUSTED_CELLS:
        return test
    q, u = BlockResiduals.from_solution(fit.solution, rows).coordinates, dependence.residuals
    columns = rows.apply_weights(build_columns(rows.x).T).T
    columns = columns / np.maximum(np.linalg.norm(columns, axis=0), 1e-300)
    # The coordinates are orthonormal over all rows, but not over the sample of a partitioned table.
    columns -= q @ (q.T @ columns if len(u) == fit.sample.n else np.linalg.lstsq(q, columns)[0])
    basis, singular_values, _right = np.linalg.svd(columns, full_matrices=False)
    basis = basis[:, singular_values**2 > SPAN_TOLERANCE]
    curve = basis @ (basis.T @ u)
    errors, error_variance = u - curve, 1 - curve @ curve / fit.sample.n
    if not error_variance > 1e-12 or not curve.any():
        return test
    # The ratio of the HC2 variance of the curve's coefficient to the classical one.
    leverage = np.minimum(np.sum(q**2, axis=1) + np.sum(basis**2, axis=1), 1 - 1e-6)
    spread_effect = np.sum((curve * errors) ** 2 / (1 - leverage)) / (curve @ curve * error_variance)
    spread_effect *= test.df / (test.df + fit.solution.rank + test.added_count)
    design_effect = max(dependence.estimate_design_effect(curve, errors), spread_effect)
    return test._replace(design_effect=float(design_effect))


def _raise_to_powers(values: Array, is_centred: bool, powers: Sequence[int]) -> Array:
    return cast("Array", normalise_columns(values[:, None], is_centred) ** np.array(powers))


def check_linearity(dependence: RowDependence) -> Check:
    residual_summary, fit = dependence.residual_summary, dependence.fit
    reset_test = _run_reset_test(residual_summary)
    square_test, column = _test_squared_predictors(residual_summary)
    interaction_test, interactions = _test_interactions(fit)
    if np.isnan([reset_test.f, square_test.f, interaction_test.f]).all():
        reason = _("The model fits a separate mean to each group of rows, so it cannot miss a curve.")
        return Check("linearity", "not_applicable", reason)
    is_centred, raw_p_value = fit.solution.intercept, reset_test.p_value
    reset_test = _allow_for_dependence(
        reset_test,
        dependence,
        lambda _x: _raise_to_powers(fit.observations["fitted"].to_numpy(), is_centred, (2, 3)),
    )
    square_test = _allow_for_dependence(
        square_test, dependence, lambda x: _raise_to_powers(x[:, column], is_centred, (2,))
    )
    interaction_test = _allow_for_dependence(
        interaction_test,
        dependence,
        lambda x: np.hstack([i.build_columns(x, is_centred) for i in interactions]),
    )
    verdict = select_worst_verdict(reset_test.verdict, square_test.verdict, interaction_test.verdict)
    curve_tests = [
        test for test in (reset_test, square_test) if test.verdict == verdict and not np.isnan(test.f)
    ]
    evidence = [] if np.isnan(reset_test.f) else [_("RESET: F = {f}, {p:p}.", f=reset_test.f, p=raw_p_value)]
    is_interaction = not curve_tests or (
        interaction_test.verdict == verdict != "ok"
        and interaction_test.variance_share > max(test.variance_share for test in curve_tests)
    )
    test = interaction_test if is_interaction else curve_tests[0]
    if is_interaction:
        names = [interaction.label for interaction in interactions]
        evidence.append(_("{names}: F = {f}, {p:p}.", names=names, f=test.f, p=test.p_value))
        finding = ngettext(
            "The model lacks the interaction {names}, which holds {share:%} of the residual variance.",
            "The model lacks the interactions {names}, which hold {share:%} of the residual variance.",
            len(names),
            names=names,
            share=test.variance_share,
        )
    elif test is reset_test:
        finding = _(
            "The residuals follow a curve that holds {share:%} of their variance.", share=test.variance_share
        )
    else:
        name = fit.design.names[column]
        evidence.append(_("Square of {name}: F = {f}, {p:p}.", name=name, f=test.f, p=test.p_value))
        finding = _(
            "The residuals follow a curve in {name} that holds {share:%} of their variance.",
            name=name,
            share=test.variance_share,
        )
    make_check = partial(
        Check,
        "linearity",
        verdict,
        statistic=reset_test.f,
        p_value=raw_p_value,
        evidence=reduce(join_messages, evidence),
    )
    if verdict == "ok":
        if reset_test.p_value < 0.05:
            return make_check(_("The residuals bend, but too slightly to matter."))
        if raw_p_value < 0.05:
            return make_check(
                _("The residuals bend no more than dependent or unequal errors would by chance.")
            )
        return make_check(_("No curve shows in the residuals."))
    consequence = _(
        "Predictions are too high in some ranges and too low in others, and each coefficient "
        "averages over slopes that differ. A missed curve can also set off the other checks."
    )
    find_remedies = partial(_suggest_remedies, residual_summary, interactions if is_interaction else ())
    return make_check(finding, consequence_source=consequence, find_remedies=find_remedies)


def _suggest_remedies(
    residual_summary: ResidualSummary, interactions: Sequence[Interaction]
) -> Iterator[Remedy]:
    yield from suggest_missing_terms(residual_summary.fit, interactions)
    yield from suggest_response_transform(residual_summary, measure_nonlinearity)
