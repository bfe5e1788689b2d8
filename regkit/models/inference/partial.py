"""Added-variable and partial-residual data: one predictor's per-row contribution, adjusted for the others."""

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from regkit.design import Block
from regkit.design.formula import get_variable_columns
from regkit.messages import RegkitError, _, build_unknown_name_error
from regkit.models.inference.linear_fit import LinearFit
from regkit.models.prediction.profiles import validate_adjustable_column
from regkit.solvers import Array


def compute_added_variable(fit: LinearFit, name: str) -> pd.DataFrame:
    """Return the column of coefficient `name` (`x`) and the response (`y`), residualised on the other
    columns.

    The slope of y on x equals the coefficient (Frisch-Waugh-Lovell theorem).
    """
    if fit.absorbed_factors:
        raise RegkitError(
            _("{name} does not apply to a model with absorbed fixed effects.", name="added_variable_plot")
        )
    estimates = fit.coefficients["estimate"].dropna()
    if name not in estimates.index:
        raise build_unknown_name_error(
            _("The model has no coefficient named {name}.", name=name), name, estimates.index
        )
    solution, rows = fit.solution, fit.sample.rows
    combination = fit.coefficient_combinations[fit.coefficients.index.get_loc(name)]
    direction = solution.whitener @ combination
    intercept_offset = combination[0] * solution.total_weight**-0.5 * solution.intercept
    block_values = rows.reduce(
        lambda block: [(block.x - solution.centre) @ direction + intercept_offset], list.__add__
    )
    x = np.concatenate(block_values) / (combination @ combination)
    y = fit.observations["residual"].to_numpy() + estimates[name] * x
    return pd.DataFrame({"x": x, "y": y}, fit.sample.index)


def find_interacting_columns(fit: LinearFit, column: str) -> list[str]:
    """Return the other data columns that share a term with `column`."""
    columns_by_term = (
        [name for v in term for name in get_variable_columns(v)] for term in fit.design.formula.terms
    )
    return list(
        {
            name: None
            for term_columns in columns_by_term
            if column in term_columns
            for name in term_columns
            if name != column
        }
    )


def compute_partial_residuals(fit: LinearFit, column: str) -> pd.DataFrame:
    """Return the partial residuals of `column`, with a confidence band.

    `component` is the column's mean-centred contribution to the fitted value; `partial` adds the residual.
    """
    validate_adjustable_column(fit.predictor, column)
    if interacting_columns := find_interacting_columns(fit, column):
        raise RegkitError(
            _(
                "The part of {name} depends on {others}, so it has no single curve: see the effect plot.",
                name=column,
                others=interacting_columns,
            )
        )
    column_indices = [
        column_index
        for column_index, source_columns in enumerate(fit.predictor.source_columns)
        if column in source_columns
    ]
    solution, uncertainty = fit.solution, fit.uncertainty

    def compute_block_components(block: Block) -> list[Array]:
        centered_x = block.x[:, column_indices] - fit.moments.mean[column_indices]
        std_errors = uncertainty.compute_std_errors(centered_x @ solution.whitener[column_indices])
        return [np.column_stack([centered_x @ solution.slopes[column_indices], std_errors])]

    component, std_errors = np.concatenate(fit.sample.rows.reduce(compute_block_components, list.__add__)).T
    df = uncertainty.compute_df(solution.whitener[column_indices]).min(initial=uncertainty.df)
    margin = stdtrit(df, (1 + fit.level) / 2) * std_errors
    columns = {
        "partial": component + fit.observations["residual"].to_numpy(),
        "component": component,
        "ci_low": component - margin,
        "ci_high": component + margin,
    }
    return pd.DataFrame(columns, fit.sample.index)
