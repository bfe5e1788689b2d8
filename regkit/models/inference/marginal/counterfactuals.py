"""The fitted rows, encoded again with one column changed."""

from collections import defaultdict
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from regkit.design import ModelFrame, Variable
from regkit.design.formula import get_variable_columns
from regkit.design.timeline import Window
from regkit.design.transforms import MissingIndicator
from regkit.design.values import VariableValues
from regkit.expressions import (
    Call,
    build_unknown_column_error,
    encode_labels,
    evaluate_expression,
    infer_kind,
    is_condition,
    to_numbers,
)
from regkit.messages import RegkitError, _, build_unknown_name_error, format_number
from regkit.models.prediction.ranges import convert_days_to_dates
from regkit.solvers import Array

# A numeric column with at most this many distinct values has them as its levels.
MAX_NUMERIC_LEVELS = 12
MAX_LEVELS = 1000
LEVEL_QUANTILES = (0.1, 0.25, 0.5, 0.75, 0.9)


class ColumnLevels(NamedTuple):
    """The `labels` of a column's levels. `encode(i)` gives its design columns with every row at level i."""

    labels: list[str]
    encode: Callable[[int], Array]


class RowGroups(NamedTuple):
    """`averaging` has shape (groups, rows), and each of its rows sums to 1. It may be sparse."""

    labels: list[str]
    averaging: Any


class FittedRows:
    """The rows over which effects are averaged: all the fitted ones, or the sample of a partitioned table.

    Only the design columns that depend on the changed column are encoded. Where they are equal in all
    rows, the result has a single row.
    """

    def __init__(self, model_frame: ModelFrame) -> None:
        self.model_frame, self.design, self.frame = model_frame, model_frame.design, model_frame.table.frame
        rows, typical = model_frame.rows, model_frame.typical
        self.x = rows.x[typical]
        self.weights = np.ones(len(self.x)) if rows.weights is None else rows.weights[typical]
        self.row_indices = np.flatnonzero(model_frame.used_mask)[typical]
        # For each predictor column: the indices of the design columns, and the variables, that read it.
        self.design_indices: dict[str, list[int]] = defaultdict(list)
        self.variables: dict[str, list[Variable]] = defaultdict(list)
        for index, components in enumerate(self.design.columns):
            for name in {name for variable, _level in components for name in get_variable_columns(variable)}:
                self.design_indices[name].append(index)
        for variable in self.design.formula.variables:
            for name in () if isinstance(variable, MissingIndicator) else get_variable_columns(variable):
                self.variables[name].append(variable)

    def require_predictor(self, column: str) -> None:
        if not isinstance(column, str) or column not in self.variables:
            message = _("The model has no predictor named {name}.", name=str(column))
            raise build_unknown_name_error(message, str(column), self.design.formula.predictors)

    def read_numbers(self, column: str) -> Array:
        return to_numbers(self.frame[column])[self.row_indices]

    def has_slope(self, column: str) -> bool:
        """Return whether predictions vary smoothly with `column`, rather than by levels or thresholds."""
        kind, variables = infer_kind(self.frame[column]), self.variables[column]
        numeric_variables = [variable for variable in variables if variable not in self.design.levels]
        # A date can have a trend beside factors such as its month.
        is_numeric = kind == "date" or (kind == "number" and len(numeric_variables) == len(variables))
        return is_numeric and not all(map(is_indicator, numeric_variables))

    def is_binary(self, column: str) -> bool:
        numbers = self.read_numbers(column)
        return bool(((numbers == 0) | (numbers == 1) | np.isnan(numbers)).all())

    def count_levels(self, column: str) -> int:
        """Return the number of levels in `list_levels`, however many they are."""
        variable, *other_variables = self.variables[column]
        is_factor = variable in self.design.levels and not other_variables
        return len(self.design.levels[variable] if is_factor else self._find_level_examples(column)[0])

    def is_plain(self, column: str) -> bool:
        """Return whether `column` enters the model only as an untransformed numeric main effect."""
        return [self.design.columns[index] for index in self.design_indices[column]] == [((column, 1),)]

    def list_partners(self, column: str) -> list[str]:
        """Return the other predictor columns that share a design column with `column`."""
        components = (part for index in self.design_indices[column] for part in self.design.columns[index])
        names = {name: None for variable, _level in components for name in get_variable_columns(variable)}
        return [name for name in names if name != column]

    @cached_property
    def _window(self) -> Window | None:
        """The rows' positions in time, which a change to the time or the groups must not move."""
        return self.design.timeline.locate_rows(self.frame) if self.design.timeline else None

    def _read_values(self, column: str, cells: Any = None, is_uniform: bool = False) -> VariableValues:
        """Evaluate the variables that share a term with `column`, whose cells are replaced by `cells`."""
        components = (part for index in self.design_indices[column] for part in self.design.columns[index])
        variables = list({variable: None for variable, _level in components})
        has_series = bool(self.design.formula.series_variables)
        frame = (
            self.frame.copy(deep=False) if has_series else self.frame[[column, *self.list_partners(column)]]
        )
        if cells is not None:
            frame[column] = cells
        values = self.design.read_values(frame, variables, window=self._window)
        # Rows are selected last, because a transform may read the rows that were dropped.
        row_indices = self.row_indices[: 1 if is_uniform else None]
        if len(row_indices) == len(frame):
            return values
        row_mask = np.zeros(len(frame), dtype=bool)
        row_mask[row_indices] = True
        return values.take_rows(row_mask)

    def _build_columns(self, column: str, values: VariableValues) -> Array:
        columns = [self.design.columns[index] for index in self.design_indices[column]]
        return self.design.build_matrix(values, self.model_frame.centred, columns)

    def encode_numbers(self, column: str, numbers: Array) -> Array:
        """Return the design columns of `column` at `numbers`, one for each row of `frame`. Factors stay."""
        is_date = infer_kind(self.frame[column]) == "date"
        values = self._read_values(column, convert_days_to_dates(numbers) if is_date else numbers)
        if any(variable in self.design.levels for variable in self.variables[column]):
            values.categorical.update(self._read_values(column).categorical)
        return self._build_columns(column, values)

    def list_levels(self, column: str) -> ColumnLevels:
        """Return the levels of `column`: its categories, the ranges between its thresholds, or quantiles."""
        variable, *other_variables = self.variables[column]
        is_uniform = not self.list_partners(column) and not self.design.timeline
        if variable in self.design.levels and not other_variables:
            labels = list(self.design.levels[variable])
            values = self._read_values(column, is_uniform=is_uniform)

            def encode_level(level_index: int) -> Array:
                values.categorical[variable] = np.full(len(values.numeric_matrix), level_index), labels
                return self._build_columns(column, values)

        else:
            labels, example_indices = self._find_level_examples(column)

            def encode_level(level_index: int) -> Array:
                row_indices = np.full(len(self.frame), self.row_indices[example_indices[level_index]])
                cells = self.frame[column].array.take(row_indices)
                return self._build_columns(column, self._read_values(column, cells, is_uniform))

        require_level_count(column, len(labels), MAX_LEVELS)
        return ColumnLevels(labels, encode_level)

    def _find_level_examples(self, column: str) -> tuple[list[str], np.ndarray]:
        """Return the labels of the levels of `column`, and the index of one fitted row at each."""
        variables = self.variables[column]
        codes, labels = self._encode_distinct_values(column)
        if infer_kind(self.frame[column]) != "category":
            numbers = self.read_numbers(column)
            if all(is_indicator(v) and get_variable_columns(v) == (column,) for v in variables):
                patterns = np.array([evaluate_expression(v, self.frame) for v in variables])  # type: ignore[arg-type]
                order = np.argsort(numbers)[: np.isfinite(numbers).sum()]
                changes = np.diff(patterns[:, self.row_indices[order]]).any(axis=0)
                codes[order] = np.append(0, changes.cumsum())
                labels = self._format_ranges(column, numbers, codes)
            elif len(labels) > MAX_NUMERIC_LEVELS and not any(v in self.design.levels for v in variables):
                quantiles = np.nanquantile(numbers, LEVEL_QUANTILES, method="nearest")
                indices = np.array([np.argmax(numbers == value) for value in np.unique(quantiles)])
                return [self._format_number(column, value) for value in numbers[indices]], indices
        present_codes, indices = np.unique(codes, return_index=True)
        return labels, indices[present_codes >= 0]

    def _encode_distinct_values(self, column: str) -> tuple[np.ndarray, list[str]]:
        cells = self.frame[column].iloc[self.row_indices]
        if infer_kind(cells) == "category" or cells.nunique() <= MAX_LEVELS:
            return encode_labels(cells)
        # Formatting every value would be slow, and the caller uses quantiles or refuses.
        return np.full(len(cells), -1), [""] * cells.nunique()

    def _format_number(self, column: str, value: float) -> str:
        if infer_kind(self.frame[column]) == "date":
            return str(convert_days_to_dates(np.array([value]))[0].round("s")).removesuffix(" 00:00:00")
        # A year must not have a thousands separator.
        return f"{value:.0f}" if value == round(value) and abs(value) < 1e4 else format_number(value, 4)

    def _format_ranges(self, column: str, numbers: Array, codes: np.ndarray) -> list[str]:
        """Return the range of `numbers` for each of the non-negative `codes`."""
        extremes = pd.Series(numbers[codes >= 0]).groupby(codes[codes >= 0]).agg(["min", "max"])
        return [
            " – ".join(dict.fromkeys(self._format_number(column, value) for value in bounds))
            for bounds in extremes.to_numpy().tolist()
        ]

    @cached_property
    def all_rows(self) -> RowGroups:
        return RowGroups([""], self.weights[None] / self.weights.sum())

    def group_rows(self, by: str | None, row_mask: np.ndarray | None = None) -> RowGroups:
        """Group the rows of `row_mask` by the levels of the column `by`, or by its quartiles."""
        if by is None and row_mask is None:
            return self.all_rows
        codes, labels = np.zeros(len(self.x), np.intp), [""]
        if by is not None:
            if not isinstance(by, str) or by not in self.frame.columns:
                raise build_unknown_column_error(str(by), self.frame.columns)
            codes, labels = self._encode_distinct_values(by)
            is_factor = any(variable in self.design.levels for variable in self.variables.get(by, ()))
            if (
                len(labels) > MAX_NUMERIC_LEVELS
                and infer_kind(self.frame[by]) != "category"
                and not is_factor
            ):
                numbers = self.read_numbers(by)
                quartiles = np.nanquantile(numbers, [0.25, 0.5, 0.75], method="nearest")
                bins = np.where(np.isnan(numbers), np.nan, np.searchsorted(quartiles, numbers))
                codes = pd.factorize(bins, sort=True)[0]
                labels = self._format_ranges(by, numbers, codes)
            require_level_count(by, len(labels), MAX_LEVELS)
        indices = np.flatnonzero((codes >= 0) & (True if row_mask is None else row_mask))
        present_codes, codes = np.unique(codes[indices], return_inverse=True)
        shares = self.weights[indices] / np.bincount(codes, self.weights[indices])[codes]
        averaging = csr_array((shares, (codes, indices)), shape=(len(present_codes), len(self.x)))
        return RowGroups([labels[code] for code in present_codes], averaging)


def require_level_count(column: str, level_count: int, limit: int) -> None:
    if level_count > limit:
        raise RegkitError(
            _(
                "{name} has {count} levels, and this table takes at most {limit}.",
                name=column,
                count=level_count,
                limit=limit,
            )
        )


def is_indicator(variable: Variable) -> bool:
    return isinstance(variable, Call) and variable.function == "I" and is_condition(variable.operand)
