"""Notes on the predictors that absorbed factors determine."""

from collections.abc import Iterator

import numpy as np

from regkit.messages import Note, _
from regkit.models.estimators.least_squares.absorbed.within import WithinRegression, is_nested
from regkit.models.inference.linear_fit import LinearFit


def find_absorbed_columns(within: WithinRegression) -> list[int]:
    """Return the design columns that vary, but of which the factors leave nothing."""
    return [
        index
        for index, coefficients in within.solution.dependencies.items()
        if not coefficients.any() and within.moments.cross_products[index, index] > 0
    ]


def generate_absorption_notes(fit: LinearFit, within: WithinRegression) -> Iterator[Note]:
    """Yield a note for each term with absorbed columns, naming the factors that absorb them."""
    absorbed_columns, factor_names = set(find_absorbed_columns(within)), list(fit.absorbed_factors)
    for label, span in fit.design.term_columns.items():
        if not (indices := [index for index in span if index in absorbed_columns]):
            continue
        values = [np.unique(fit.sample.rows.x[:, index], return_inverse=True)[1] for index in indices[:5]]
        sole_factors = [
            name
            for name, codes in zip(factor_names, within.codes, strict=True)
            if all(is_nested(codes, column) for column in values)
        ]
        names = [label] if len(indices) == len(span) else [fit.design.names[index] for index in indices]
        if sole_factors:
            message = _(
                "The fixed effects absorb {names}: it is constant within each {factor}, so it has no slope "
                "to estimate.",
                names=names,
                factor=sole_factors[0],
            )
        else:
            message = _(
                "The fixed effects absorb {names}: {factors} together determine it, so it has no slope to "
                "estimate.",
                names=names,
                factors=factor_names,
            )
        yield Note(message, "absorbed", warning=True)
