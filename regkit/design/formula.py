"""A parsed formula: a response and a list of terms, and their text in R's notation."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import cast

import numpy as np

lazy from regkit.design.transforms import (
    CategoricalTransform,
    MissingIndicator,
    NumericTransform,
    SeriesTransform,
    State,
    TermTransform,
)
lazy from regkit.expressions import (
    Expression,
    find_columns,
    format_expression,
)

Variable = Expression | TermTransform
# The variables multiplied together: one for a main effect, several for an interaction.
Term = tuple[Variable, ...]


def get_variable_columns(variable: Variable) -> tuple[str, ...]:
    if isinstance(variable, str):
        return (variable,)
    return variable.columns if isinstance(variable, TermTransform) else find_columns(variable)


def count_variable_columns(variable: Variable) -> int:
    """Return the number of matrix columns of the numeric `variable`."""
    return len(variable.output_names) if isinstance(variable, NumericTransform) else 1


def is_window(variable: Variable) -> bool:
    """Return whether `variable` reads earlier periods."""
    return isinstance(variable, TermTransform) and variable.needs_time


def format_variable(variable: Variable) -> str:
    """Format `variable` in formula syntax."""
    return variable.format() if isinstance(variable, TermTransform) else format_expression(variable)


def format_variable_label(variable: Variable) -> str:
    """Format `variable` for display, without backticks or `C()`."""
    return variable.label if isinstance(variable, TermTransform) else format_expression(variable, str)


def is_valid_coding(variable: Variable, levels: Sequence[str] | None, state: State) -> bool:
    """Return whether `levels` and `state`, read from a file, are of the form that `variable` learns."""
    expected_shapes = variable.state_shapes if isinstance(variable, NumericTransform) else {}
    if {name: np.shape(value) for name, value in state.items()} != expected_shapes:
        return False
    if isinstance(variable, SeriesTransform) and not (
        0 <= cast(float, state.get("decay", 0)) < 1 and cast(float, state.get("half_saturation", 1)) > 0
    ):
        return False
    if not levels:
        return not isinstance(variable, CategoricalTransform)
    return isinstance(variable, str | CategoricalTransform) and len(set(levels)) == len(levels)


def format_term(term: Term) -> str:
    return ":".join(map(format_variable, term))


def format_term_label(term: Term) -> str:
    return ":".join(map(format_variable_label, term))


@dataclass(frozen=True)
class Formula:
    """A response and its terms.

    `str(formula)` lists every stated term and parses back to the same model, although `a:b` may become `b:a`.
    """

    response: Expression
    terms: tuple[Term, ...]
    intercept: bool = True
    # The columns named in the formula text, as opposed to those included by `.`.
    explicit_columns: frozenset[str] = field(default=frozenset(), compare=False)
    # Whether the matrix is for an estimator that encodes the variables itself. A factor is then one column of
    # level indices (`UNSEEN_CODE` for an unseen level), an interaction has no column, and a row with a
    # missing predictor is kept, with NaN.
    is_compact: bool = False
    # The treatment of missing predictors: "drop", "impute_mean" or "impute_multiple".
    missing: str = "drop"
    # The factors after `|`, each given by its columns. They span the constant, so `intercept` is false.
    absorbed: tuple[tuple[str, ...], ...] = ()

    @property
    def spans_constant(self) -> bool:
        return self.intercept or bool(self.absorbed)

    @cached_property
    def absorbed_columns(self) -> list[str]:
        return list({name: None for factor in self.absorbed for name in factor})

    def format_absorbed(self) -> str:
        """Return the `|` part of the formula's text, or an empty string."""
        return f" | {' + '.join(map(format_term, self.absorbed))}" if self.absorbed else ""

    @property
    def imputes(self) -> bool:
        return self.missing != "drop"

    @cached_property
    def _variants(self) -> dict[str, Formula]:
        return {}

    def with_missing(self, missing: str) -> Formula:
        """Return the formula with the treatment `missing`. Repeated calls share its cached properties."""
        if missing == self.missing:
            return self
        return self._variants.get(missing) or self._variants.setdefault(
            missing, replace(self, missing=missing)
        )

    @cached_property
    def stated_terms(self) -> tuple[Term, ...]:
        """The terms without the indicators that `impute_mean` adds for their columns."""
        if self.missing != "impute_mean":
            return self.terms
        implied_terms = {
            (MissingIndicator(name),)
            for variable in self.variables
            if not isinstance(variable, MissingIndicator | CategoricalTransform)
            for name in get_variable_columns(variable)
        }
        return tuple(term for term in self.terms if term not in implied_terms)

    @cached_property
    def variables(self) -> list[Variable]:
        return list({variable: None for term in self.terms for variable in term})

    @cached_property
    def _derived_variables(self) -> list[Variable]:
        """The variables other than plain columns, of which a wide table has thousands."""
        return [variable for variable in self.variables if type(variable) is not str]

    @cached_property
    def series_variables(self) -> list[SeriesTransform]:
        return [variable for variable in self._derived_variables if isinstance(variable, SeriesTransform)]

    @cached_property
    def window_variables(self) -> list[SeriesTransform]:
        """The variables that read earlier periods."""
        return [variable for variable in self.series_variables if variable.needs_time]

    @cached_property
    def predictors(self) -> list[str]:
        """The columns that the terms read."""
        if not self._derived_variables:
            return cast("list[str]", self.variables.copy())
        return list({name: None for variable in self.variables for name in get_variable_columns(variable)})

    def to_compact(self) -> Formula:
        """Return the compact formula with an intercept, each variable's main effect and the interactions."""
        main_effects = [(variable,) for variable in self.variables]
        interactions = [term for term in self.terms if len(term) > 1]
        return replace(self, terms=(*main_effects, *interactions), intercept=True, is_compact=True)

    def __str__(self) -> str:
        terms = ["0"] * (not self.spans_constant) + [format_term(term) for term in self.stated_terms]
        return f"{format_expression(self.response)} ~ {' + '.join(terms) or '1'}{self.format_absorbed()}"
