"""Learn the means that replace missing predictors, and add the indicator terms of `impute_mean`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from operator import add
from typing import Any

import numpy as np
import pandas as pd

from regkit.design.encoding import Design
from regkit.design.formula import Formula, get_variable_columns
from regkit.design.row_validation import RowRequirements, ScreenedRows
from regkit.design.transforms import CategoricalTransform, MissingIndicator
from regkit.design.values import Mask, find_numeric_columns, read_values
from regkit.expressions import infer_kind
from regkit.solvers import Array
from regkit.tables import Table


@dataclass(frozen=True, eq=False)
class ObservedTotals:
    """Sums over the observed cells of the columns `names`. `a + b` covers the rows of both operands."""

    names: tuple[str, ...]
    # Shape (3, columns): the total weight, the weighted sum and the number of missing cells.
    sums: Array

    @classmethod
    def from_rows(
        cls, names: Sequence[str], frame: pd.DataFrame, row_mask: Mask, weights: Array | None
    ) -> ObservedTotals:
        """Summarise the rows of `frame` in `row_mask`. `weights` has one entry for each of those rows."""
        values = read_values(names, frame, ())
        numbers = values.numeric_matrix
        if values.computed:
            numbers = np.column_stack([numbers, *values.computed.values()])
        row_weights = row_mask.astype(np.float64)
        if weights is not None:
            row_weights[row_mask] = weights
        names = (*values.numeric_names, *map(str, values.computed))
        with np.errstate(over="ignore", invalid="ignore"):
            totals = row_weights @ numbers
            # A finite total shows that no cell of its column is missing, without a mask of every cell.
            indices = np.flatnonzero(~np.isfinite(totals))
            suspect_numbers = numbers[:, indices]
            if (infinite_mask := np.isinf(suspect_numbers)).any():
                # A row with an infinite value is dropped, not imputed.
                row_weights[infinite_mask.any(axis=1)] = 0
                totals = row_weights @ numbers
            sums = np.array([np.full(len(names), row_weights.sum()), totals, np.zeros(len(names))])
            for index, column in zip(indices, suspect_numbers.T, strict=True):
                finite_mask = np.isfinite(column)
                sums[:, index] = (
                    row_weights @ finite_mask,
                    row_weights @ np.where(finite_mask, column, 0),
                    np.count_nonzero(row_weights[~finite_mask]),
                )
        return cls(names, sums)

    def __add__(self, other: ObservedTotals) -> ObservedTotals:
        indices = pd.Index(other.names).get_indexer(pd.Index(self.names))
        return ObservedTotals(self.names, self.sums + other.sums[:, indices])

    def compute_means(self, defaults: Mapping[str, float] = frozendict()) -> Mapping[str, float]:
        """Return the mean of each column that has an observed cell, and `defaults` for the others."""
        totals = zip(self.names, self.sums[0].tolist(), self.sums[1].tolist(), strict=True)
        return frozendict({**defaults, **{name: total / weight for name, weight, total in totals if weight}})

    @property
    def incomplete_columns(self) -> set[str]:
        """The columns that have both observed and missing cells."""
        return {self.names[index] for index in np.flatnonzero((self.sums[0] > 0) & (self.sums[2] > 0))}


def learn_imputation(requirements: RowRequirements, table: Table) -> RowRequirements:
    """Return `requirements` with the means of the numeric predictors of `table`, and any indicator terms.

    Finite numeric columns need no pass before they are screened: their means are left to `add_column_means`.
    """
    formula = requirements.formula
    if requirements.is_finite and find_numeric_columns(table.frame).keys() >= set(formula.variables):
        return requirements
    names = _list_numeric_columns(formula, table.frame)
    summarise = partial(_summarise_frame, replace(requirements, formula=replace(formula, terms=())), names)
    totals = table.reduce(summarise, add, requirements.columns)
    if formula.missing == "impute_mean" and (incomplete_columns := totals.incomplete_columns):
        indicators = [(MissingIndicator(name),) for name in names if name in incomplete_columns]
        terms = sorted(dict.fromkeys([*formula.terms, *indicators]), key=len)
        formula = replace(formula, terms=tuple(terms))
    return replace(requirements, formula=formula, means=totals.compute_means())


class _ColumnMeans(Mapping[str, float]):
    """The weighted means of complete columns. Only new rows need them, so they are computed on first use."""

    def __init__(self, used_rows: ScreenedRows) -> None:
        self._values, self._weights = used_rows.values, used_rows.weights
        # While the frame lives, copy-on-write protects the matrix from writes to the caller's frame.
        self._frame = used_rows.frame

    @cached_property
    def _means(self) -> Mapping[str, float]:
        matrix = self._values.numeric_matrix
        weights = np.ones(len(matrix)) if self._weights is None else self._weights
        with np.errstate(over="ignore", invalid="ignore"):
            means = weights @ matrix / weights.sum()
        return frozendict(zip(self._values.numeric_names, means.tolist(), strict=True))

    def __getitem__(self, name: str) -> float:
        return self._means[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values.numeric_names)

    def __len__(self) -> int:
        return len(self._values.numeric_names)

    def __reduce__(self) -> tuple[Any, ...]:
        # A pickled design must not carry the training rows.
        return frozendict, (dict(self._means),)


def add_column_means(design: Design, used_rows: ScreenedRows) -> Design:
    """Return `design` with the means that `learn_imputation` left out, if there are any."""
    if design.means or not used_rows.values.is_finite:
        return design
    return replace(design, means=_ColumnMeans(used_rows))


def _list_numeric_columns(formula: Formula, frame: pd.DataFrame) -> list[str]:
    """Return the number and date columns whose values `formula` computes with."""
    numeric_columns = find_numeric_columns(frame)
    names = dict.fromkeys(
        name
        for variable in formula.variables
        if not isinstance(variable, CategoricalTransform | MissingIndicator)
        for name in get_variable_columns(variable)
    )
    return [name for name in names if name in numeric_columns or infer_kind(frame[name]) != "category"]


def _summarise_frame(requirements: RowRequirements, names: list[str], frame: pd.DataFrame) -> ObservedTotals:
    screened = requirements.screen_rows(frame)
    return ObservedTotals.from_rows(names, frame, screened.used_mask, screened.used_rows.weights)


def summarise_training_cells(
    names: Sequence[str], frame: pd.DataFrame, used_mask: Mask, training_mask: Mask, weights: Array | None
) -> ObservedTotals:
    """Summarise the training rows of `frame`. `training_mask` and `weights` cover its used rows."""
    row_mask = used_mask.copy()
    row_mask[used_mask] = training_mask
    return ObservedTotals.from_rows(
        names, frame, row_mask, None if weights is None else weights[training_mask]
    )
