"""Encode terms as matrix columns with R's treatment coding. Nothing is learned from new rows."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from math import prod
from typing import Any

import numpy as np
import pandas as pd

from regkit.design.formula import (
    Formula,
    Term,
    Variable,
    count_variable_columns,
    format_term_label,
    format_variable_label,
    get_variable_columns,
)
from regkit.design.timeline import Timeline, Window
from regkit.design.values import MISSING_LEVEL, VariableValues, read_values
from regkit.expressions import format_expression
from regkit.solvers import Array
lazy from regkit.design.transforms import MissingIndicator, NumericTransform, SeriesTransform, State

INTERCEPT = "Intercept"
UNSEEN_CODE = -1

# One multiplicand of a matrix column: a variable with its level (str) or the
# number of its output column (int, from 1). For `poly`, that is the power.
ColumnComponent = tuple[Variable, str | int]


@dataclass(frozen=True, eq=False)
class Design:
    """The learned encoding of a formula. Its matrix has no intercept column."""

    formula: Formula
    # Each factor's levels, the reference first.
    levels: dict[Variable, tuple[str, ...]]
    # The state of each transform that has one.
    states: dict[NumericTransform, State]
    # The predictor columns that held dates.
    dates: tuple[str, ...] = ()
    # The predictor columns that were missing in some of the rows used.
    incomplete_columns: tuple[str, ...] = ()
    # If the formula imputes, the weighted training mean of each numeric predictor column.
    means: Mapping[str, float] = frozendict()
    # Each level's share of the training weight. These encode the average level.
    level_shares: Mapping[Variable, Mapping[str, float]] = frozendict()
    # The periods and the history of the training rows, if a variable reads earlier periods.
    timeline: Timeline | None = None

    @cached_property
    def response(self) -> str:
        return format_expression(self.formula.response, str)

    @property
    def learns_from_rows(self) -> bool:
        """Whether a state changes predictions. If so, call `ModelFrame.relearn_design` for each fold."""
        # Drawn values depend on the response, so no fold may share them.
        has_imputations = bool(self.imputed_columns) or self.needs_draws
        return has_imputations or any(transform.learns_from_rows for transform in self.states)

    @property
    def needs_draws(self) -> bool:
        """Whether the estimator must replace the imputed cells with draws, by multiple imputation."""
        return self.formula.missing == "impute_multiple" and bool(self.incomplete_columns)

    @cached_property
    def imputed_columns(self) -> list[str]:
        """The numeric columns in which some training rows took the mean."""
        return [name for name in self.incomplete_columns if name in self.means]

    @cached_property
    def indicator_pairs(self) -> dict[str, tuple[int, int]] | None:
        """For each imputed column, the index of its matrix column and that of its indicator.

        Another mean then adds a multiple of the second to the first. None if anything else depends on rows.
        """
        names = self.imputed_columns
        if self.formula.missing != "impute_mean" or any(t.learns_from_rows for t in self.states):
            return None
        indices = {
            term: span.start
            for term, span in zip(self.formula.terms, self.term_columns.values(), strict=True)
        }
        for term in indices:
            read_columns = {
                name for v in term if not isinstance(v, MissingIndicator) for name in get_variable_columns(v)
            }
            if not read_columns.isdisjoint(names) and (len(term) > 1 or not isinstance(term[0], str)):
                return None
        return {name: (indices[name,], indices[MissingIndicator(name),]) for name in names}

    @property
    def key_columns(self) -> list[str]:
        """The columns that new rows need beside the predictors: absorbed factors, the time and the groups."""
        return [*self.formula.absorbed_columns, *(self.timeline.columns if self.timeline else ())]

    @cached_property
    def free_parameters(self) -> list[tuple[SeriesTransform, str]]:
        """The variable and the name of each estimated transform parameter."""
        return [(v, name) for v in self.formula.series_variables for name in v.free_parameters]

    def read_values(
        self,
        frame: pd.DataFrame,
        variables: Sequence[Variable] | None = None,
        is_steady: bool = False,
        window: Window | None = None,
    ) -> VariableValues:
        """Evaluate `variables`, by default all, on `frame`, imputing as in training.

        With `is_steady`, each row stands alone, and has had the same inputs in every earlier period.
        `window` places the rows in time, in place of their own time and groups.
        """
        variables = self.formula.variables if variables is None else variables
        timeline = replace(self.timeline, fixed_window=window) if self.timeline and not is_steady else None
        return read_values(variables, frame, self.levels, self.means, timeline, self.states)

    def compute_sensitivities(self, values: VariableValues, equation: Any, centred: bool = False) -> Array:
        """Return the derivative of the linear `equation` by each of `free_parameters`, for each row."""
        ones = np.ones((len(values.numeric_matrix), 1))
        derivatives = [ones[:, :0]]
        for variable in dict.fromkeys(variable for variable, _name in self.free_parameters):
            indices = [index for index, column in enumerate(self.columns) if variable in dict(column)]
            multipliers = self.build_matrix(
                replace(values, computed=values.computed | {variable: ones}),
                centred,
                [self.columns[index] for index in indices],
            )
            with np.errstate(all="ignore"):
                loadings = multipliers @ equation.slopes[indices]
                derivatives.append(values.computed[variable][:, 1:] * loadings[:, None])
        return np.hstack(derivatives)

    @cached_property
    def is_passthrough(self) -> bool:
        """Whether every term is one untransformed numeric column, so that no encoding is needed."""
        terms = self.formula.terms
        has_only_numeric_main_effects = not self.levels and (not terms or len(terms[-1]) == 1)
        return has_only_numeric_main_effects and all(type(term[0]) is str for term in terms)

    @cached_property
    def _term_components(self) -> list[list[list[ColumnComponent]]]:
        """For each variable of each term, the components that it contributes."""
        terms = self.formula.terms
        # Without an intercept, the first factor keeps all its levels, so that it spans the constant.
        needs_full_coding = not self.formula.spans_constant
        earlier_terms: dict[Variable, list[Term]] = {}
        term_components: list[list[list[ColumnComponent]]] = []
        for term in terms:
            if len(term) == 1 and type(term[0]) is str and term[0] not in self.levels:
                earlier_terms.setdefault(term[0], []).append(term)
                term_components.append([[(term[0], 1)]])
                continue
            components: list[list[ColumnComponent]] = []
            for variable in term:
                if self.formula.is_compact and len(term) > 1:
                    components.append([])
                elif variable in self.levels and not self.formula.is_compact:
                    other_variables = set(term) - {variable}
                    has_marginal_term = not other_variables or any(
                        other_variables <= set(earlier_term)
                        for earlier_term in earlier_terms.get(next(iter(other_variables)), ())
                    )
                    levels = self.levels[variable]
                    drops_reference = has_marginal_term and not needs_full_coding and len(levels) > 1
                    components.append([(variable, level) for level in levels[drops_reference:]])
                    needs_full_coding = False
                else:
                    output_numbers = range(1, count_variable_columns(variable) + 1)
                    components.append([(variable, number) for number in output_numbers])
            for variable in term:
                earlier_terms.setdefault(variable, []).append(term)
            term_components.append(components)
        return term_components

    @cached_property
    def term_widths(self) -> list[int]:
        """The number of matrix columns of each term."""
        if self.is_passthrough:
            return [1] * len(self.formula.terms)
        return [prod(map(len, components)) for components in self._term_components]

    @cached_property
    def column_count(self) -> int:
        """The number of matrix columns, computed without listing them."""
        return sum(self.term_widths)

    @cached_property
    def columns(self) -> list[tuple[ColumnComponent, ...]]:
        """The components whose product is each matrix column. As in R, the first variable varies fastest."""
        return [column[::-1] for components in self._term_components for column in product(*components[::-1])]

    @cached_property
    def names(self) -> list[str]:
        if self.is_passthrough:
            return _deduplicate_names([str(term[0]) for term in self.formula.terms])
        return _deduplicate_names([":".join(map(format_component, column)) for column in self.columns])

    @cached_property
    def term_columns(self) -> dict[str, range]:
        """Each term's label and its matrix columns, in the order of `formula.terms`."""
        labels = _deduplicate_names([format_term_label(term) for term in self.formula.terms])
        ends = np.cumsum(self.term_widths).tolist()
        return {
            label: range(end - width, end)
            for label, width, end in zip(labels, self.term_widths, ends, strict=True)
        }

    def build_matrix(
        self,
        values: VariableValues,
        centred: bool = False,
        columns: Sequence[tuple[ColumnComponent, ...]] | None = None,
    ) -> Array:
        """Return the design matrix of `values`, in either memory order. Callers must not modify it.

        If `centred` is true, transforms give their centred columns where that leaves the model unchanged.
        A row whose label is not a level is encoded as the average level.
        `columns` gives the products to evaluate in place of the design's own.
        """
        if columns is None:
            if self.is_passthrough and not values.computed:
                return values.numeric_matrix
            columns = self.columns
        matrix = np.empty((len(values.numeric_matrix), len(columns)), order="F")
        codes = {
            variable: self._match_levels(variable, *encoded_labels)
            for variable, encoded_labels in values.categorical.items()
        }
        outputs: dict[Variable, Array] = {}

        def evaluate_component(variable: Variable, level_or_number: str | int) -> Array:
            if isinstance(level_or_number, str):
                row_codes, level_codes, unseen_mask = codes[variable]
                indicator: Array = row_codes == level_codes.get(level_or_number, -2)
                if unseen_mask is None:
                    return indicator
                return np.where(unseen_mask, self.level_shares[variable][level_or_number], indicator)
            if variable in codes:
                return self._encode_level_indices(variable, *values.categorical[variable])
            if variable in outputs:
                return outputs[variable][:, level_or_number - 1]
            return values.get_numbers(variable)

        with np.errstate(over="ignore", invalid="ignore"):
            for variable, numbers in values.computed.items():
                if isinstance(variable, NumericTransform):
                    is_centred = centred and variable in self._uncentring_matrices
                    transform = variable.transform_centred if is_centred else variable.transform
                    outputs[variable] = transform(numbers, self.states.get(variable, {}))
            for column, components in zip(matrix.T, columns, strict=True):
                column[...] = evaluate_component(*components[0])
                for component in components[1:]:
                    column *= evaluate_component(*component)
        return matrix

    def _match_levels(
        self, variable: Variable, codes: np.ndarray, labels: list[str]
    ) -> tuple[np.ndarray, dict[str, int], np.ndarray | None]:
        """Return the rows' codes, each label's code, and the mask of the rows that take the average level."""
        label_codes = {label: code for code, label in enumerate(labels)}
        if not (shares := self.level_shares.get(variable)):
            return codes, label_codes, None
        is_seen = np.array([*map(shares.__contains__, labels), MISSING_LEVEL in shares])
        if MISSING_LEVEL in shares:
            codes = np.where(codes < 0, label_codes.setdefault(MISSING_LEVEL, -1), codes)
        if is_seen[:-1].all() and codes.min(initial=0) >= 0:
            return codes, label_codes, None
        return codes, label_codes, unseen_mask if (unseen_mask := ~is_seen[codes]).any() else None

    def _encode_level_indices(self, variable: Variable, codes: np.ndarray, labels: list[str]) -> Array:
        """Return the compact column of the factor `variable`, given its `codes` into `labels`."""
        level_indices = {level: index for index, level in enumerate(self.levels[variable])}
        indices: Array = np.array([*(level_indices.get(label, UNSEEN_CODE) for label in labels), np.nan])[
            codes
        ]
        return indices

    @cached_property
    def _coefficient_indices(self) -> dict[frozenset[ColumnComponent], int]:
        """Each column's index among the coefficients, where the intercept has index 0."""
        indices = {
            frozenset(column): coefficient_index for coefficient_index, column in enumerate(self.columns, 1)
        }
        return indices | ({frozenset(): 0} if self.formula.spans_constant else {})

    def _find_substituted_index(
        self, column: tuple[ColumnComponent, ...], variable: Variable, output_number: int
    ) -> int | None:
        """Return the coefficient index of `column` with another output of `variable`, or None if absent.

        `output_number` 0 is the constant.
        """
        other_components = {component for component in column if component[0] != variable}
        return self._coefficient_indices.get(
            frozenset(other_components | {(variable, output_number)} if output_number else other_components)
        )

    @cached_property
    def _uncentring_matrices(self) -> dict[Variable, Array]:
        """The uncentring matrix of each transform whose centring leaves the model unchanged.

        That holds if every product in the expansion of its centred columns is also a column.
        """
        with np.errstate(over="ignore"):
            return {
                transform: matrix
                for transform, state in self.states.items()
                if (matrix := transform.compute_uncentring_matrix(state)) is not None
                and all(
                    self._find_substituted_index(column, transform, 0) is not None
                    for column in self.columns
                    if transform in dict(column)
                )
            }

    def compute_uncentring_matrix(self) -> Array | None:
        """Return the matrix that maps coefficients of centred columns to those of the reported columns.

        The intercept comes first. Return None if no variable is centred.
        """
        if not self.states:
            return None
        combined_matrix = None
        for variable, variable_matrix in self._uncentring_matrices.items():
            matrix = np.eye(len(self.columns) + 1)
            for coefficient_index, column in enumerate(self.columns, 1):
                output_number = int(dict(column).get(variable, 0))
                for lower_number in range(output_number):
                    lower_index = self._find_substituted_index(column, variable, lower_number)
                    matrix[lower_index, coefficient_index] = variable_matrix[lower_number, output_number]
            combined_matrix = matrix if combined_matrix is None else matrix @ combined_matrix
        return combined_matrix


def format_component(component: ColumnComponent) -> str:
    variable, level_or_number = component
    if isinstance(level_or_number, str):
        return f"{format_variable_label(variable)}[{level_or_number}]"
    if isinstance(variable, NumericTransform):
        return variable.output_names[level_or_number - 1]
    return format_variable_label(variable)


def _deduplicate_names(names: list[str]) -> list[str]:
    """Append a counter to each name that repeats an earlier one or equals `INTERCEPT`."""
    if len({INTERCEPT, *names}) > len(names):
        return names
    counts = Counter([INTERCEPT])
    distinct = []
    for name in names:
        counts[name] += 1
        distinct.append(name if counts[name] == 1 else f"{name} ({counts[name]})")
    return _deduplicate_names(distinct)
