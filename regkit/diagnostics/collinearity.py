"""Check for collinearity, with a variance inflation factor for each predictor."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from scipy.linalg import solve_triangular

from regkit.design import Term
from regkit.design.formula import format_term_label, get_variable_columns
from regkit.diagnostics.check import Check, Remedy, Verdict, join_messages
from regkit.messages import Message, _
from regkit.models.estimators.least_squares.fit import Fit
from regkit.solvers import Array
from regkit.solvers.least_squares import solve_least_squares

CAUTION_THRESHOLD, PROBLEM_THRESHOLD = 5.0, 10.0
# A slope is precise below the first p-value (|t| of about 4). From the second, its sign is in doubt.
PRECISE_P_VALUE, UNSTEADY_P_VALUE = 1e-4, 0.05
# Ridge is offered if it leaves less than this share of the slope's variance.
MAX_RIDGE_VARIANCE_SHARE = 0.7
# Ridge chooses its penalty by 10-fold cross-validation.
MIN_RIDGE_ROWS = 10


def _get_term_columns(term: Term) -> frozenset[str]:
    return frozenset(name for variable in term for name in get_variable_columns(variable))


def _compute_inflation_factors(fit: Fit) -> dict[frozenset[str], tuple[float, str]]:
    """Return each predictor's GVIF^(1/df) (Fox and Monette 1992) and its most collinear predictor.

    A predictor's powers count as one predictor and its interactions are excluded: they are correlated
    with it by construction, to a degree that depends only on its origin.
    """
    design = fit.design
    solution = (
        fit.solution
        if design.formula.spans_constant
        else solve_least_squares(fit.moments, True, fit.sample.reduce)
    )
    retained_indices, columns_by_term = (
        np.cumsum(solution.independent_mask) - 1,
        [_get_term_columns(term) for term in design.formula.terms],
    )
    main_effect_columns = {name for names in columns_by_term if len(names) == 1 for name in names}
    groups: dict[frozenset[str], list[int]] = {}
    for names, column_range in zip(columns_by_term, design.term_columns.values(), strict=True):
        if len(names) == 1 or not names & main_effect_columns:
            for column in filter(solution.independent_mask.__getitem__, column_range):
                groups.setdefault(names, []).append(retained_indices[column])
    if len(groups) < 2:
        return {}
    # With each predictor's columns made orthonormal, its GVIF is the determinant of its block of the inverse.
    root = np.linalg.qr(
        np.hstack(
            [
                _orthogonalize_columns(solution.r_factor[:, column_indices])
                for column_indices in groups.values()
            ]
        ),
        "r",
    )
    inverse = solve_triangular(root, np.eye(len(root)))
    precision = inverse @ inverse.T
    ends = np.cumsum([len(column_indices) for column_indices in groups.values()])
    predictors, inflation_factors = list(groups), {}
    for names, end in zip(groups, ends, strict=True):
        predictor_slice = slice(end - len(groups[names]), end)
        cross_precisions = np.abs(precision[predictor_slice]).max(axis=0)
        cross_precisions[predictor_slice] = -1
        most_collinear = predictors[np.searchsorted(ends, cross_precisions.argmax(), side="right")]
        log_vif = np.linalg.slogdet(precision[predictor_slice, predictor_slice])[1] / len(groups[names])
        inflation_factors[names] = float(np.exp(log_vif)), _format_predictor(most_collinear)
    return inflation_factors


def _orthogonalize_columns(columns: Array) -> Array:
    """Return an orthonormal basis of `columns`."""
    return columns / np.linalg.norm(columns) if columns.shape[1] == 1 else np.linalg.qr(columns)[0]


def _format_predictor(names: frozenset[str]) -> str:
    return ":".join(sorted(names))


def check_collinearity(fit: Fit) -> Check:
    inflation = _compute_inflation_factors(fit)
    ranked = sorted(inflation, key=lambda names: -inflation[names][0])
    vif = inflation[ranked[0]][0] if ranked else np.nan
    if dependent := _find_dependent_columns(fit):
        finding = _("The other terms determine {names} exactly.", names=dependent)
        consequence = _("What cannot be told apart was left out; the terms it depends on carry its effect.")
        find_remedies = partial(_suggest_remedies, fit, [], [])
        return Check(
            "collinearity",
            "problem",
            finding,
            np.inf,
            consequence_source=consequence,
            find_remedies=find_remedies,
        )
    if not ranked:
        return Check("collinearity", "not_applicable", _("It takes two predictors or more."))
    evidence = _("Largest variance inflation factor: {vif}.", vif=vif)
    make_check = partial(Check, "collinearity", statistic=vif, evidence=evidence)
    if vif < CAUTION_THRESHOLD:
        return make_check("ok", _("Each predictor brings information of its own."))
    p_values = _compute_predictor_p_values(fit, [n for n in ranked if inflation[n][0] >= CAUTION_THRESHOLD])
    imprecise = {names: p_value for names, p_value in p_values.items() if not p_value < PRECISE_P_VALUE}
    worst = next(iter(imprecise), ranked[0])
    labels = [_format_predictor(worst), inflation[worst][1], *map(_format_predictor, p_values)]
    finding = _("{names} carry much the same information.", names=list(dict.fromkeys(labels)))
    if not imprecise:
        return make_check("ok", join_messages(finding, _("The rows still determine each slope precisely.")))
    verdict: Verdict = "problem" if inflation[worst][0] >= PROBLEM_THRESHOLD else "caution"
    unsteady = [names for names, p_value in imprecise.items() if p_value >= UNSTEADY_P_VALUE]
    described = next(iter(unsteady), worst)
    return make_check(
        verdict,
        finding,
        consequence_source=_describe_consequence(described, inflation[described][0], bool(unsteady)),
        find_remedies=partial(_suggest_remedies, fit, list(imprecise), unsteady),
    )


def _compute_predictor_p_values(fit: Fit, predictors: list[frozenset[str]]) -> dict[frozenset[str], float]:
    """Return the smallest p-value of the terms that read each of `predictors`; 0 for an exact fit."""
    if fit.is_exact:
        return dict.fromkeys(predictors, 0.0)
    p_values: dict[str, float] = {}
    for term, p_value in zip(fit.design.formula.terms, fit.terms["p_value"].tolist(), strict=True):
        for name in _get_term_columns(term):
            p_values[name] = np.fmin(p_values.get(name, np.nan), p_value)
    return {names: float(np.max([p_values[name] for name in names])) for names in predictors}


def build_term_table(fit: Fit) -> pd.DataFrame:
    """Return `fit.terms` with the variance inflation factors of this check, which ignore the origin."""
    inflation, terms = _compute_inflation_factors(fit), fit.terms
    vifs = [inflation.get(_get_term_columns(term), (np.nan,))[0] for term in fit.design.formula.terms]
    return terms.assign(vif=np.where(terms["vif"].isna(), np.nan, vifs if inflation else 1.0))


def _find_dependent_columns(fit: Fit) -> list[str]:
    """Return the names of the main-effect columns that other columns determine exactly.

    Constant columns and empty interaction cells are also dropped from the fit, but confound no coefficient.
    """
    design = fit.design
    return [
        design.names[column]
        for column, dependency_coefficients in fit.solution.dependencies.items()
        if dependency_coefficients.any() and len(design.columns[column]) == 1
    ]


def _describe_consequence(names: frozenset[str], vif: float, is_unsteady: bool) -> Message:
    values = {"name": _format_predictor(names), "times": vif**0.5}
    if is_unsteady:
        return _(
            "{name}'s interval is {times:2} times as wide as it would be with unrelated predictors, so its "
            "size and even its sign are unsteady. Predictions are not harmed.",
            **values,
        )
    return _(
        "{name}'s interval is {times:2} times as wide as it would be with unrelated predictors. Predictions "
        "are not harmed.",
        **values,
    )


def _is_steadied_by_ridge(fit: Fit, names: frozenset[str]) -> bool:
    """Return whether ridge, tuned by generalised cross-validation, steadies the predictor `names`."""
    solution = fit.solution
    root = solution.r_factor / np.linalg.norm(solution.r_factor, axis=0)
    left, singular_values, right = np.linalg.svd(root)
    squared_effects = (left.T @ fit.effects[1:] / np.sqrt(solution.rss)) ** 2
    shrinkage = singular_values**2 / (singular_values**2 + np.geomspace(1e-9, 1e2, 100)[:, None])
    scores = (1 + (1 - shrinkage) ** 2 @ squared_effects) / (fit.sample.n - 1 - shrinkage.sum(axis=1)) ** 2
    is_own_column = np.repeat(
        [_get_term_columns(term) == names for term in fit.design.formula.terms], fit.design.term_widths
    )
    variances = np.sum(right[:, is_own_column[solution.independent_mask]] ** 2, axis=1) / singular_values**2
    return bool(variances @ shrinkage[scores.argmin()] ** 2 < MAX_RIDGE_VARIANCE_SHARE * variances.sum())


def _suggest_remedies(
    fit: Fit, imprecise: list[frozenset[str]], unsteady: list[frozenset[str]]
) -> Iterator[Remedy]:
    """Yield ridge, and dropping one of the `unsteady` predictors. `imprecise` is empty for aliasing."""
    formula = fit.design.formula
    if (
        formula.intercept
        and fit.sample.n >= MIN_RIDGE_ROWS
        and (not imprecise or _is_steadied_by_ridge(fit, (unsteady or imprecise)[0]))
    ):
        yield Remedy(
            _("Fit by ridge"),
            {"method": "ridge"},
            reason=_("It keeps every predictor and steadies the coefficients, but gives no p-values."),
        )
    # Only a predictor that enters through one term can be dropped cleanly.
    columns_by_term = [_get_term_columns(term) for term in formula.terms]
    droppable_indices = [
        columns_by_term.index(names)
        for names in unsteady[:50]
        if sum(bool(names & other) for other in columns_by_term) == 1
    ]
    if droppable_indices:
        term_sum_sq = fit.terms["sum_sq"].to_numpy()
        term_index = min(droppable_indices, key=term_sum_sq.__getitem__)
        reduced_formula = replace(formula, terms=formula.terms[:term_index] + formula.terms[term_index + 1 :])
        yield Remedy(
            _("Drop {name}", name=format_term_label(formula.terms[term_index])),
            {"formula": str(reduced_formula)},
            reason=_(
                "R² falls by {loss:2}, and the other coefficients take in its effect.",
                loss=term_sum_sq[term_index] / fit.statistics["total_sum_sq"],
            ),
        )
