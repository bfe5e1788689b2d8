"""Formula edits, used by the controls next to the formula input."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from regkit.design.formula import Formula, Term, Variable, format_term, get_variable_columns
from regkit.design.transforms import Factor
from regkit.design.transforms.spectra import SpectralTransform
from regkit.expressions import Expression, find_columns, format_expression, quote_name


def uses_dot(formula: Formula) -> bool:
    """Return whether `formula` is best written with `.`: it was, or it has a spectrum."""
    has_spectrum = any(isinstance(variable, SpectralTransform) for variable in formula.variables)
    return has_spectrum or not formula.explicit_columns.issuperset(formula.predictors)


def format_formula(formula: Formula, dot_columns: Sequence[str] | None = None) -> str:
    """Format `formula`, using `. - a` notation where that is shorter. `.` expands to `dot_columns`."""
    response_columns = find_columns(formula.response)
    skipped_columns = {*response_columns, *formula.absorbed_columns}
    dot_terms = {(name,): None for name in dot_columns or () if name not in skipped_columns}
    terms = set(formula.terms)
    removed = [quote_name(name) for (name,) in dot_terms if (name,) not in terms]
    is_abbreviated = 2 * len(removed) < len(dot_terms)
    fragments = ["0"] * (not formula.spans_constant) + [" - ".join([".", *removed])] * is_abbreviated
    fragments += [
        term[0].format_with_dot([name for (name,) in dot_terms])
        if len(term) == 1 and isinstance(term[0], SpectralTransform)
        else format_term(term)
        for term in formula.terms
        if not (is_abbreviated and term in dot_terms)
    ]
    return (
        f"{format_expression(formula.response)} ~ {' + '.join(fragments) or '1'}{formula.format_absorbed()}"
    )


def with_terms(formula: Formula, terms: Iterable[Term]) -> Formula:
    """Return `formula` with `terms`, deduplicated. If there are none, restore the intercept."""
    distinct = tuple({frozenset(term): term for term in terms}.values())
    return replace(formula, terms=distinct, intercept=formula.intercept or not (distinct or formula.absorbed))


def with_absorbed(formula: Formula, factors: Iterable[tuple[str, ...]]) -> Formula:
    """Return `formula` absorbing `factors`, without the main effects that they replace."""
    absorbed = tuple(dict.fromkeys(factors))
    replaced_terms = {(variable,) for f in absorbed if len(f) == 1 for variable in (f[0], Factor(f[0]))}
    return replace(
        formula,
        terms=tuple(term for term in formula.terms if term not in replaced_terms),
        intercept=formula.spans_constant and not absorbed,
        absorbed=absorbed,
    )


def without_columns(formula: Formula, names: Collection[str]) -> Formula:
    """Return `formula` without the terms that read any column in `names`. A spectrum is shortened."""
    removed_columns = set(names)
    for variable in formula.variables:
        if isinstance(variable, SpectralTransform) and (
            columns := tuple(name for name in variable.columns if name not in removed_columns)
        ):
            formula = with_variable(formula, variable, variable.with_columns(columns))
    removed_variables = {
        variable
        for variable in formula.variables
        if not removed_columns.isdisjoint(get_variable_columns(variable))
    }
    return with_terms(formula, (term for term in formula.terms if removed_variables.isdisjoint(term)))


def with_predictors(formula: Formula, names: Sequence[str]) -> Formula:
    """Return `formula` with the predictors `names`. Retained ones keep their transforms and interactions."""
    current_predictors = set(formula.predictors)
    retained_terms = without_columns(formula, current_predictors - set(names)).terms
    return with_terms(
        formula, [*retained_terms, *((name,) for name in names if name not in current_predictors)]
    )


def with_response(formula: Formula, response: Expression) -> Formula:
    names = find_columns(response)
    if not set(names).isdisjoint(formula.absorbed_columns):
        formula = with_absorbed(formula, (f for f in formula.absorbed if set(names).isdisjoint(f)))
    return replace(without_columns(formula, names), response=response)


def with_variable(formula: Formula, old: Variable, new: Variable) -> Formula:
    """Replace the variable `old` with `new` in every term, including interactions."""
    terms = (tuple({new if v == old else v: None for v in term}) for term in formula.terms)
    return with_terms(formula, terms)
