"""The values of a formula's variables, extracted from a DataFrame once."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from regkit.design.formula import Variable, format_variable_label, get_variable_columns, is_window
from regkit.design.timeline import Timeline
from regkit.expressions import (
    LABEL_DTYPES,
    Expression,
    Labels,
    detects_missing,
    encode_labels,
    evaluate_expression,
    infer_kind,
    to_numbers,
)
from regkit.solvers import Array
from regkit.tables.pandas_internals import get_column_array, list_column_names, list_dtypes, select_blocks
lazy from regkit.design.transforms import (
    CategoricalTransform,
    MissingIndicator,
    NumericTransform,
    SeriesTransform,
    State,
    TermTransform,
)

Mask = NDArray[np.bool_]
# The level of the rows in which a factor is missing, under `impute_mean`.
MISSING_LEVEL = "(missing)"
# A copy of this size costs little, and isolates a fit from writes to the arrays behind a frame.
MAX_COPIED_CELLS = 60_000


@dataclass(frozen=True, eq=False)
class VariableValues:
    """Evaluated variables, by type.

    Untransformed numeric columns share `numeric_matrix`, which is a view of the frame where its memory
    layout allows.
    """

    numeric_names: list[str]
    numeric_matrix: Array
    # For a transform, this is the input of its `transform` method, which may have several columns.
    computed: dict[Variable, Array]
    categorical: dict[Variable, Labels]
    # Whether `numeric_matrix` is known to be finite.
    is_finite: bool = False

    @cached_property
    def column_indices(self) -> dict[Variable, int]:
        return {name: column_index for column_index, name in enumerate(self.numeric_names)}

    def get_numbers(self, variable: Variable) -> Array:
        return (
            self.computed[variable]
            if variable in self.computed
            else self.numeric_matrix[:, self.column_indices[variable]]
        )

    def compute_valid_mask(self, needs_labels: bool = True) -> Mask:
        """Return a mask of the rows in which every variable has a finite value or, if needed, a label."""
        if self.is_finite:
            valid_mask = np.ones(len(self.numeric_matrix), dtype=bool)
        else:
            with np.errstate(all="ignore"):
                valid_mask = np.isfinite(self.numeric_matrix @ np.ones(len(self.numeric_names)))
        for numbers in self.computed.values():
            valid_mask &= compute_finite_mask(numbers)
        for codes, _labels in self.categorical.values() if needs_labels else ():
            valid_mask &= codes >= 0
        return valid_mask

    def find_invalid_variables(self, row_mask: Mask, needs_labels: bool = True) -> list[Variable]:
        """Return the variables that lack a finite value or a label in any row of `row_mask`."""
        finite_mask = (
            [] if self.is_finite else np.isfinite(self.numeric_matrix[row_mask]).all(axis=0).tolist()
        )
        return [
            *(self.numeric_names[index] for index, is_finite in enumerate(finite_mask) if not is_finite),
            *(
                variable
                for variable, numbers in self.computed.items()
                if not np.isfinite(numbers[row_mask]).all()
            ),
            *(
                variable
                for variable, (codes, _labels) in self.categorical.items()
                if needs_labels and (codes[row_mask] < 0).any()
            ),
        ]

    def find_unavailable_rows(self) -> list[tuple[str, str, Mask]]:
        """Like `screening.find_invalid_rows`, for the variables that read earlier periods."""
        return [
            ("unavailable", format_variable_label(variable), ~compute_finite_mask(numbers))
            for variable, numbers in self.computed.items()
            if is_window(variable)
        ]

    def take_rows(self, row_mask: Mask) -> VariableValues:
        return VariableValues(
            self.numeric_names,
            self.numeric_matrix.T.compress(row_mask, axis=1).T
            if self.numeric_matrix.flags.f_contiguous
            else self.numeric_matrix[row_mask],
            {variable: numbers[row_mask] for variable, numbers in self.computed.items()},
            {variable: (codes[row_mask], labels) for variable, (codes, labels) in self.categorical.items()},
            self.is_finite,
        )


def compute_finite_mask(numbers: Array) -> Mask:
    """Return the mask of the rows of `numbers`, of shape (n,) or (n, m), whose entries are all finite."""
    return np.isfinite(numbers) if numbers.ndim == 1 else np.asarray(np.isfinite(numbers).all(axis=1))


def find_numeric_columns(frame: pd.DataFrame) -> dict[Variable, int]:
    """Return the index of each column of floats or integers, by name."""
    columns = enumerate(zip(list_column_names(frame), list_dtypes(frame), strict=True))
    return {name: column_index for column_index, (name, dtype) in columns if dtype.kind in "fiu"}


def read_values(
    variables: Sequence[Variable],
    frame: pd.DataFrame,
    factors: Collection[Variable] | None = None,
    means: Mapping[str, float] = frozendict(),
    timeline: Timeline | None = None,
    states: Mapping[NumericTransform, State] = frozendict(),
    is_finite: bool = False,
) -> VariableValues:
    """Evaluate `variables` on `frame`.

    `factors` lists the categorical variables. By default they are inferred from each column's kind.
    `means` replace the missing values of their columns, except in a factor or a `MissingIndicator`.
    Series variables take their estimates from `states`. Without a `timeline`, they are in steady state.
    `is_finite` asserts that the numeric columns among `variables` are finite.
    """
    numeric_indices = find_numeric_columns(frame)
    for variable in factors or ():
        numeric_indices.pop(variable, None)
    names = [variable for variable in variables if isinstance(variable, str) and variable in numeric_indices]
    matrix = _extract_matrix(frame, [numeric_indices[name] for name in names])
    if means and not is_finite and (missing_mask := np.isnan(matrix)).any():
        matrix = np.where(missing_mask, [means.get(name, np.nan) for name in names], matrix)
    values, raw_frame = VariableValues(names, matrix, {}, {}, is_finite), frame
    window = timeline.locate_rows(frame) if timeline and any(map(is_window, variables)) else None
    for variable in [variable for variable in variables if variable not in numeric_indices]:
        is_imputed = means and takes_imputed_values(variable)
        frame = fill_missing(raw_frame, get_variable_columns(variable), means) if is_imputed else raw_frame
        if isinstance(variable, CategoricalTransform):
            values.categorical[variable] = variable.encode_labels(frame)
        elif isinstance(variable, SeriesTransform):
            histories = timeline.histories.get(variable, ()) if timeline else ()
            values.computed[variable] = variable.compute_series(
                variable.evaluate(frame), states.get(variable, {}), window, histories
            )
        elif isinstance(variable, NumericTransform):
            values.computed[variable] = variable.evaluate(frame)
        elif not isinstance(variable, str):
            assert not isinstance(variable, TermTransform)
            values.computed[variable] = evaluate_expression(variable, frame)
        else:
            array = get_column_array(frame, variable)
            is_categorical = isinstance(array.dtype, LABEL_DTYPES) and (
                factors is None or variable in factors
            )
            column = array if is_categorical else frame[variable]
            if infer_kind(column) == "category" if factors is None else variable in factors:
                values.categorical[variable] = encode_labels(column)
            else:
                values.computed[variable] = to_numbers(column)
    return values


def takes_imputed_values(variable: Variable) -> bool:
    """Return False for a factor, and for a variable that itself tests for missing values."""
    if isinstance(variable, CategoricalTransform | MissingIndicator):
        return False
    return not any(
        map(detects_missing, variable.operands if isinstance(variable, TermTransform) else [variable])
    )


def fill_missing(frame: pd.DataFrame, names: Collection[str], means: Mapping[str, float]) -> pd.DataFrame:
    """Return `frame` with `means` in the missing cells of the columns `names`. A date's mean is in days."""
    filled_frame = frame
    for name in names:
        if name in means and (column := frame[name]).hasnans:
            numbers = to_numbers(column)
            filled = pd.Series(np.where(np.isnan(numbers), means[name], numbers), frame.index)
            if infer_kind(column) == "date":
                dates = pd.to_datetime((filled * 86_400e6).round(), unit="us", utc=True, errors="coerce")
                filled = dates.dt.tz_convert(getattr(column.dtype, "tz", None))
            filled_frame = filled_frame.copy(deep=False) if filled_frame is frame else filled_frame
            filled_frame[name] = filled.array
    return filled_frame


def _extract_matrix(frame: pd.DataFrame, column_indices: list[int]) -> Array:
    """Return the columns of `frame` at `column_indices` as a float64 matrix, without copying where
    possible.
    """
    if not column_indices:
        return np.empty((len(frame), 0))
    arrays = [block.to_numpy() for block in select_blocks(frame, column_indices)]
    if len(arrays) > 1:
        return np.concatenate(arrays, dtype=np.float64).T
    return _view_as_floats(arrays[0].T)


def _view_as_floats(array: NDArray[Any]) -> Array:
    """Return `array` as read-only float64, copied only if it is small or of another type."""
    is_small = array.size <= MAX_COPIED_CELLS
    view = array.astype(np.float64, order="F" if is_small else "K", copy=is_small).view()
    view.flags.writeable = False
    return view


def read_numbers(node: Expression, frame: pd.DataFrame) -> Array:
    """Like `evaluate_expression`, and faster for a numeric column."""
    if isinstance(node, str) and _holds_numpy_numbers(array := get_column_array(frame, node)):
        return _view_as_floats(array)
    return evaluate_expression(node, frame)


def _holds_numpy_numbers(array: object) -> bool:
    return type(array) is np.ndarray and array.dtype.kind in "fiu"
