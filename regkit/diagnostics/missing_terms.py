"""Search for the nonlinear term and the interaction that most improve a model."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from regkit.design import Formula, NaturalSpline, Poly, TermTransform, Variable
from regkit.design.formula import format_variable_label, get_variable_columns
from regkit.diagnostics.check import Remedy
from regkit.diagnostics.interactions import Interaction, generate_absent_interactions, normalise_columns
from regkit.diagnostics.trials import TrialFitter
from regkit.expressions import Binary, Call, Expression, Number
from regkit.messages import Message, _, ngettext
from regkit.models.estimators.least_squares.fit import Fit
from regkit.models.estimators.least_squares.residuals import BlockResiduals
from regkit.solvers import Array

# Curves and interactions are each searched among this many top-ranked variables.
MAX_VARIABLES = 20
MAX_POWER, SPLINE_DF = 4, 4
# This many candidates of each kind, ranked by an approximate score, are refitted; only one for a wide model.
MAX_REFITS = 3
WIDE_MODEL_RANK = 100
MIN_RSS_REDUCTION = 0.01


class _TermCandidate(NamedTuple):
    label: Message
    formula: Formula
    # Together with the design matrix, these columns span the candidate's model, at least approximately.
    columns: Array


def suggest_missing_terms(fit: Fit, interactions: Sequence[Interaction] = ()) -> Iterator[Remedy]:
    """Yield remedies that add or transform a term of `fit` and lower its BIC, best first.

    `interactions` are also tried together.
    """
    trial_fitter = TrialFitter(fit)
    base_fit, formula = trial_fitter.base_fit, fit.design.formula
    if base_fit is None or base_fit.is_exact:
        return
    residuals = BlockResiduals.from_solution(base_fit.solution, base_fit.sample.rows)
    candidate_groups = [
        _generate_curve_candidates(base_fit, trial_fitter, residuals),
        _generate_interaction_candidates(base_fit),
    ]
    if len(interactions) > 1 and base_fit.design.names == fit.design.names:
        candidate_groups.append(iter([_build_interaction_candidate(base_fit, interactions)]))
    if not formula.intercept:
        ones = np.ones((base_fit.sample.n, 1))
        candidate_groups.append(
            iter([_TermCandidate(_("Add an intercept"), replace(formula, intercept=True), ones)])
        )
    best_candidates = [
        best
        for candidates in candidate_groups
        for best in _select_best_candidate(trial_fitter, base_fit, residuals, candidates)
    ]
    for bic_change, rss_reduction, label, new_formula in sorted(best_candidates, key=itemgetter(0)):
        if bic_change < 0 and rss_reduction >= MIN_RSS_REDUCTION:
            reason = _("It removes {share:%} of the unexplained variation.", share=rss_reduction)
            yield Remedy(label, {"formula": str(new_formula)}, reason=reason)


def _select_best_candidate(
    trial_fitter: TrialFitter, base_fit: Fit, residuals: BlockResiduals, candidates: Iterator[_TermCandidate]
) -> list[tuple[float, float, Message, Formula]]:
    """Return at most one (BIC change, relative RSS reduction, label, formula), for the best of
    `candidates`.
    """
    scored = [
        (_estimate_bic_change(base_fit, residuals, candidate.columns), candidate.label, candidate.formula)
        for candidate in candidates
    ]
    base_solution, refit_results = base_fit.solution, []
    for _approximate_score, label, new_formula in sorted(scored, key=itemgetter(0))[
        : MAX_REFITS if base_solution.rank < WIDE_MODEL_RANK else 1
    ]:
        fit = trial_fitter.fit(new_formula)
        if fit and fit.df_residual > 2 and len(fit.solution.dependencies) <= len(base_solution.dependencies):
            rss_ratio = fit.solution.rss / base_solution.rss
            refit_results.append(
                (
                    _compute_bic_change(fit.sample.n, rss_ratio, fit.solution.rank - base_solution.rank),
                    1 - rss_ratio,
                    label,
                    new_formula,
                )
            )
    return sorted(refit_results, key=itemgetter(0))[:1]


def _compute_bic_change(n: int, rss_ratio: float, added_count: int) -> float:
    """Return the change in BIC when `added_count` coefficients multiply the RSS by `rss_ratio`."""
    return float(n * np.log(max(rss_ratio, 1e-12)) + added_count * np.log(n))


def _estimate_bic_change(fit: Fit, residuals: BlockResiduals, columns: Array) -> float:
    """Estimate the change in BIC from adding `columns` to `fit`, by projection instead of refitting."""
    q, weights = residuals.coordinates, fit.sample.rows.weights
    columns = columns if weights is None else columns * np.sqrt(weights)[:, None]
    columns = columns / np.maximum(np.linalg.norm(columns, axis=0), 1e-300)
    projections, products = q.T @ columns, residuals.weighted @ columns
    eigenvalues, eigenvectors = np.linalg.eigh(columns.T @ columns - projections.T @ projections)
    if not (is_independent := eigenvalues > 1e-9).any():
        return np.inf
    rss_decrease = np.sum((products @ eigenvectors[:, is_independent]) ** 2 / eigenvalues[is_independent])
    return _compute_bic_change(fit.sample.n, 1 - rss_decrease / fit.solution.rss, len(eigenvalues))


def _replace_variable(formula: Formula, old: Variable, new: Variable) -> Formula:
    return replace(formula, terms=tuple(tuple(new if v == old else v for v in t) for t in formula.terms))


def _add_terms(formula: Formula, *terms: tuple[Variable, ...]) -> Formula:
    return replace(formula, terms=tuple(sorted(dict.fromkeys([*formula.terms, *terms]), key=len)))


def _build_power(operand: Expression, degree: int) -> Expression:
    return Call("I", Binary("^", operand, Number(degree)))


def _generate_curve_candidates(
    fit: Fit, trial_fitter: TrialFitter, residuals: BlockResiduals
) -> Iterator[_TermCandidate]:
    """Yield polynomial, spline and logarithmic alternatives for the numeric main effects of `fit`."""
    formula, design = fit.design.formula, fit.design
    values = design.read_values(fit.sample.frame)
    column_use_counts = Counter(
        name for term in formula.terms for v in term for name in get_variable_columns(v)
    )

    def score_curvature(variable: Variable) -> float:
        square = normalise_columns(normalise_columns(values.get_numbers(variable)) ** 2)
        return float(abs(square @ residuals.weighted) / (np.linalg.norm(square) or 1))

    numeric_variables = [
        variable
        for variable, *others in formula.terms
        if not others and variable not in design.levels
        if isinstance(variable, Poly) or not isinstance(variable, TermTransform)
    ]
    for variable in sorted(numeric_variables, key=score_curvature, reverse=True)[:MAX_VARIABLES]:
        operand = variable.operand if isinstance(variable, Poly) else variable
        if isinstance(operand, Call) and operand.function == "I":
            continue
        name, numbers = format_variable_label(operand), values.get_numbers(variable)[:, None]
        z, degree = normalise_columns(numbers), variable.degree if isinstance(variable, Poly) else 1
        is_used_once = all(column_use_counts[column] == 1 for column in get_variable_columns(variable))
        for new_degree in range(degree + 1, min(degree + 2, MAX_POWER) + 1):
            powers = range(degree + 1, new_degree + 1)
            new_formula = (
                _replace_variable(formula, variable, Poly(operand, new_degree))
                if is_used_once
                else _add_terms(formula, *((_build_power(operand, power),) for power in powers))
            )
            label = _("Fit a curve of degree {degree} in {name}", degree=new_degree, name=name)
            yield _TermCandidate(
                label, new_formula, np.hstack([np.prod([z] * power, axis=0) for power in powers])
            )
        if is_used_once and len(np.unique(z)) > 2 * SPLINE_DF:
            spline = NaturalSpline(operand, SPLINE_DF)
            yield _TermCandidate(
                _("Fit a smooth curve in {name}", name=name),
                _replace_variable(formula, variable, spline),
                spline.transform(z[:, 0], spline.fit(spline.summarize(z[:, 0]))),
            )
        is_numeric_column = isinstance(variable, str) and variable not in design.dates
        if is_numeric_column and numbers.min() > 0 and trial_fitter.compute_minimum(operand) > 0:
            label = _("Replace {name} by its logarithm", name=name)
            new_formula = _replace_variable(formula, variable, Call("log", operand))
            yield _TermCandidate(label, new_formula, normalise_columns(np.log(numbers)))


def _generate_interaction_candidates(fit: Fit) -> Iterator[_TermCandidate]:
    """Yield the absent pairwise interactions among the strongest main effects of `fit`."""
    for interaction in generate_absent_interactions(fit, MAX_VARIABLES):
        yield _build_interaction_candidate(fit, [interaction])


def _build_interaction_candidate(fit: Fit, interactions: Sequence[Interaction]) -> _TermCandidate:
    label = ngettext(
        "Add the interaction {names}",
        "Add the interactions {names}",
        len(interactions),
        names=[interaction.label for interaction in interactions],
    )
    formula = _add_terms(fit.design.formula, *(interaction.term for interaction in interactions))
    x, is_centred = fit.sample.rows.x, fit.solution.intercept
    return _TermCandidate(label, formula, np.hstack([i.build_columns(x, is_centred) for i in interactions]))
