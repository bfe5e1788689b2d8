"""Notes and warnings that qualify the results of a least-squares fit."""

from collections.abc import Collection, Iterator

import numpy as np

from regkit.design.formula import format_variable_label
from regkit.messages import Message, Note, _, format_linear_expression, ngettext
from regkit.models.inference.aliasing import find_absorbed_terms
from regkit.models.inference.linear_fit import LinearFit
from regkit.solvers import Array

# Above this variance inflation factor, a coefficient is determined by the last digits of the data.
ILL_CONDITIONED_VIF = 1e6
MAX_ABSORBED_NOTES = 10
MAX_RELATION_TERMS = 6


def generate_fit_notes(fit: LinearFit, absorbed_columns: Collection[int] = ()) -> Iterator[Note]:
    """Yield notes on aliasing, absorbed terms, conditioning, the intercept, an exact fit and leverage.

    The caller explains the aliasing of `absorbed_columns`.
    """
    solution = fit.solution
    for column_index, dependency_coefficients in solution.dependencies.items():
        if column_index not in absorbed_columns:
            message = _describe_aliased_column(fit, column_index, dependency_coefficients)
            yield Note(message, "aliased", warning=True)
    for term, absorbing_terms in find_absorbed_terms(fit.design, solution, MAX_ABSORBED_NOTES).items():
        message = _(
            "{name} is determined by {others}, so it has no effect of its own to estimate or test.",
            name=term,
            others=absorbing_terms,
        )
        yield Note(message, "absorbed", warning=True)
    vif = np.sum(solution.whitener[solution.independent_mask] ** 2, axis=1) * np.sum(
        solution.r_factor**2, axis=0
    )
    if (ill_conditioned_columns := np.flatnonzero(solution.independent_mask)[vif > ILL_CONDITIONED_VIF]).size:
        message = _(
            "{names} are almost collinear, so their separate coefficients mean little, though predictions "
            "are sound. Centre a variable before taking its powers, drop a term, or use ridge.",
            names=[fit.design.names[column_index] for column_index in ill_conditioned_columns],
        )
        yield Note(message, "ill_conditioned", warning=True)
    if not fit.design.formula.spans_constant:
        message = _(
            "There is no intercept, so R² is uncentred: it is measured from zero, and cannot be compared "
            "with that of a model with an intercept."
        )
        yield Note(message, "uncentred")
    if fit.is_exact:
        message = _(
            "The fit is exact: {response} is a formula of the predictors. Tests and residual checks "
            "would describe only rounding error, and are not given.",
            response=fit.design.response,
        )
        yield Note(message, "exact", warning=True)
    if (
        "leverage" in (rows := fit.observations)
        and (unit_leverage_rows := rows.index[rows["leverage"].to_numpy() == 1]).size
    ):
        message = ngettext(
            "{n} row has leverage 1: {rows}. It is fitted exactly whatever its value, so its influence "
            "measures, and the robust errors of the coefficients that rest on it, are undefined.",
            "{n} rows have leverage 1: {rows}. They are fitted exactly whatever their values, so their "
            "influence measures, and the robust errors of the coefficients that rest on them, "
            "are undefined.",
            len(unit_leverage_rows),
            rows=fit.sample.table.build_row_labels(unit_leverage_rows),
        )
        yield Note(message, "leverage_one", warning=True)


def _describe_aliased_column(fit: LinearFit, column_index: int, dependency_coefficients: Array) -> Message:
    """Explain why the column at `column_index` is aliased: an empty cell, a constant or a linear relation."""
    design, solution = fit.design, fit.solution
    name = design.names[column_index]
    if not dependency_coefficients.any():
        parts = design.columns[column_index]
        if (
            len(parts) > 1
            and not solution.centre[column_index]
            and all(isinstance(level, str) for _variable, level in parts)
        ):
            cell_conditions = [
                _("{name} = {level}", name=format_variable_label(variable), level=level)
                for variable, level in parts
            ]
            return _("No row has {cell}, so {name} was left out.", cell=cell_conditions, name=name)
        return _("{name} has the same value in every row and was left out.", name=name)
    contributions = np.abs(dependency_coefficients[solution.independent_mask]) * np.linalg.norm(
        solution.r_factor, axis=0
    )
    source_columns = np.flatnonzero(solution.independent_mask)[contributions > 1e-6 * contributions.max()]
    has_centered_powers = any(
        v in design.states for c in (column_index, *source_columns) for v, _level in design.columns[c]
    )
    if len(source_columns) > MAX_RELATION_TERMS or has_centered_powers or fit.absorbed_factors:
        source_names = [*(design.names[column] for column in source_columns), *fit.absorbed_factors]
        return _(
            "{name} was left out because it is a combination of {others}.", name=name, others=source_names
        )
    constant = (
        solution.centre[column_index]
        - dependency_coefficients[source_columns] @ solution.centre[source_columns]
    )
    tolerance = 1e-6 * contributions.max() / solution.total_weight**0.5 + 1e-12 * np.abs(
        dependency_coefficients
    ) @ np.abs(solution.centre)
    relation_terms = [(constant, "")] * int(abs(constant) > tolerance) + [
        (float(f"{dependency_coefficients[c]:.4g}"), design.names[c]) for c in source_columns
    ]
    return _(
        "{name} was left out because it adds nothing to the other terms: {name} = {relation}.",
        name=name,
        relation=format_linear_expression(relation_terms),
    )
