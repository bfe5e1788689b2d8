"""Find the rows of a DataFrame that a model can use, and count them in a form that is additive over
frames.
"""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from regkit.design.formula import Formula, Variable, get_variable_columns
from regkit.design.keys import encode_key, find_singleton_rows
from regkit.design.screening import (
    DroppedCounts,
    build_advised_error,
    build_dropped_rows_note,
    build_imputation_advice,
    build_undefined_error,
    find_invalid_rows,
    find_unusable_rows,
)
from regkit.design.summaries import ValueSummary
from regkit.design.timeline import Timeline
from regkit.design.transforms import NumericTransform
from regkit.design.transforms.fitting import TransformSummaries
from regkit.design.values import (
    MISSING_LEVEL,
    Mask,
    VariableValues,
    compute_finite_mask,
    read_numbers,
    read_values,
)
from regkit.expressions import format_expression, infer_kind
from regkit.messages import Note, RegkitError, _
from regkit.solvers import Array
from regkit.tables import Table
from regkit.tables.pandas_internals import get_column_array

# Squares of larger values, summed over many rows, would overflow.
MAX_MAGNITUDE = 1e140
_CAUSES = ("negative", "undefined", "weightless", "missing", "infinite", "unavailable", "singleton")


@dataclass(frozen=True)
class RowRequirements:
    """The variables in which a row must have valid values. Weights and keys are column names."""

    formula: Formula
    weights: str | None = None
    groups: str | None = None
    time: str | None = None
    cluster: str | None = None
    second_cluster: str | None = None
    # The values that replace the missing cells of numeric predictors.
    means: Mapping[str, float] = frozendict()
    timeline: Timeline | None = None
    # If given, the only rows that may be used. Window variables still read the others.
    row_mask: Mask | None = field(default=None, compare=False)
    # Whether the numeric predictor columns are known to be finite.
    is_finite: bool = False

    @cached_property
    def key_columns(self) -> list[str]:
        """The distinct columns that identify a row's group, time, clusters or absorbed levels."""
        names = (self.groups, self.time, self.cluster, self.second_cluster, *self.formula.absorbed_columns)
        return list(dict.fromkeys(filter(None, names)))

    @cached_property
    def columns(self) -> list[str]:
        """The columns to read. Predictors come first, so that their matrix is a slice of the frame."""
        names = (
            *get_variable_columns(self.formula.response),
            *filter(None, [self.weights]),
            *self.key_columns,
        )
        return list(dict.fromkeys([*self.formula.predictors, *names]))

    def screen_rows(
        self, frame: pd.DataFrame, factors: Collection[Variable] | None = None, is_complete: bool = False
    ) -> ScreenedRows:
        """Evaluate the variables on `frame` and mark the usable rows.

        `factors` overrides which variables are categorical. `is_complete` skips the missing-value check
        on the response and predictors, for rows already known to pass it.
        """
        y = read_numbers(self.formula.response, frame)
        values = read_values(
            self.formula.variables, frame, factors, self.means, self.timeline, is_finite=self.is_finite
        )
        used_mask = np.ones(len(y), dtype=bool) if is_complete else np.isfinite(y)
        if not is_complete and not (valid_mask := values.compute_valid_mask(not self.formula.imputes)).all():
            if self.formula.is_compact:
                for *_cause, row_mask in find_unusable_rows(
                    frame, values.find_invalid_variables(~valid_mask)
                ):
                    used_mask &= ~row_mask
            else:
                used_mask &= valid_mask
        if self.row_mask is not None:
            used_mask &= self.row_mask
        weights, key_codes, key_labels = None, {}, {}
        if self.weights is not None:
            weights = read_numbers(self.weights, frame)
            used_mask &= np.isfinite(weights) & (weights > 0)
        for name in self.key_columns:
            key_codes[name], key_labels[name] = encode_key(frame[name])
            used_mask &= key_codes[name] >= 0
        absorbed = self.formula.absorbed
        singleton_rows = find_singleton_rows(absorbed, key_codes, used_mask) if absorbed else []
        for row_indices in singleton_rows:
            used_mask[row_indices] = False
        return ScreenedRows(self, frame, used_mask, values, y, weights, key_codes, key_labels, singleton_rows)

    def compute_used_mask(self, frame: pd.DataFrame) -> Mask:
        return self.screen_rows(frame).used_mask


def list_present_labels(codes: NDArray[np.intp], labels: list[str]) -> list[str]:
    """Return the `labels` that occur in `codes`, in which -1 is a missing value."""
    return [labels[code] for code in np.bincount(codes + 1)[1:].nonzero()[0].tolist()]


def _drop_missing_rows(numbers: Array) -> Array:
    return numbers[compute_finite_mask(numbers)]


@dataclass(frozen=True, eq=False)
class ScreenedRows:
    """Evaluated variables. The arrays cover all rows of `frame`; in `used_rows`, only those in
    `used_mask`.
    """

    requirements: RowRequirements
    frame: pd.DataFrame
    used_mask: Mask
    values: VariableValues
    y: Array
    weights: Array | None
    # For each key column, each row's index into its `key_labels`, which are sorted.
    key_codes: dict[str, NDArray[np.intp]]
    key_labels: dict[str, Any]
    # For each absorbed factor, the rows dropped for being alone in their level.
    singleton_rows: list[NDArray[np.intp]]

    @cached_property
    def _filtered_rows(self) -> ScreenedRows:
        weights = None if self.weights is None else self.weights[self.used_mask]
        return replace(
            self,
            values=self.values.take_rows(self.used_mask),
            y=self.y[self.used_mask],
            weights=weights,
            key_codes={name: codes[self.used_mask] for name, codes in self.key_codes.items()},
        )

    @cached_property
    def uses_all_rows(self) -> bool:
        return bool(self.used_mask.all())

    @property
    def used_rows(self) -> ScreenedRows:
        return self if self.uses_all_rows else self._filtered_rows

    @property
    def date_columns(self) -> tuple[str, ...]:
        column_names = dict.fromkeys(
            name for variable in self.values.computed for name in get_variable_columns(variable)
        )
        return tuple(
            name for name in column_names if infer_kind(get_column_array(self.frame, name)) == "date"
        )

    def count_rows(self) -> RowCounts:
        """Count the used rows, and the dropped rows by cause and column."""
        dropped_counts: DroppedCounts = Counter()
        first_dropped_rows, is_compact = {}, self.requirements.formula.is_compact
        candidate_mask = self.requirements.row_mask
        dropped_mask = ~self.used_mask if candidate_mask is None else candidate_mask & ~self.used_mask
        formula, imputable_mask = self.requirements.formula, dropped_mask.copy()
        if not self.uses_all_rows:
            requirements, invalid_rows = self.requirements, []
            if self.weights is not None and requirements.weights is not None:
                invalid_rows = [
                    ("negative", requirements.weights, self.weights < 0),
                    ("weightless", requirements.weights, self.weights == 0),
                ]
                dropped_mask &= self.weights != 0
            invalid_predictors = self.values.find_invalid_variables(dropped_mask, not formula.imputes)
            required_variables = [
                requirements.formula.response,
                *([] if is_compact else invalid_predictors),
                *filter(None, [requirements.weights]),
                *requirements.key_columns,
            ]
            faults = chain(
                find_invalid_rows(self.frame, required_variables),
                find_unusable_rows(self.frame, invalid_predictors if is_compact else []),
                [] if is_compact else self.values.find_unavailable_rows(),
            )
            invalid_rows += [(cause, name, row_mask & dropped_mask) for cause, name, row_mask in faults]
            invalid_rows += [
                ("singleton", ":".join(factor), np.bincount(row_indices, minlength=len(dropped_mask)) > 0)
                for factor, row_indices in zip(formula.absorbed, self.singleton_rows, strict=True)
            ]
            predictors = set(formula.predictors) - {requirements.weights, *requirements.key_columns}
            for cause, column_name, row_mask in invalid_rows:
                if cause != "missing" or column_name not in predictors:
                    imputable_mask &= ~row_mask
                if row_count := int(np.count_nonzero(row_mask)):
                    dropped_counts[cause, column_name], first_dropped_rows[cause, column_name] = (
                        row_count,
                        self.frame.index[row_mask.argmax()],
                    )
        return RowCounts(
            len(self.used_mask) if candidate_mask is None else int(np.count_nonzero(candidate_mask)),
            int(np.count_nonzero(self.used_mask)),
            dropped_counts,
            first_dropped_rows,
            ValueSummary.from_values(self.y[self.used_mask] if dropped_counts else self.y),
            self._count_missing_cells() if is_compact or formula.imputes else Counter(),
            int(np.count_nonzero(imputable_mask)),
            {variable: self._sum_level_weights(variable) for variable in self.values.categorical},
        )

    def _count_missing_cells(self) -> Counter[str]:
        complete_columns = self.values.column_indices if self.values.is_finite else ()
        return Counter(
            {
                name: int(np.count_nonzero(pd.isna(get_column_array(self.frame, name)) & self.used_mask))
                for name in self.requirements.formula.predictors
                if name not in complete_columns
            }
        )

    def _sum_level_weights(self, variable: Variable) -> Counter[str]:
        codes, labels = self.values.categorical[variable]
        weights = None if self.weights is None else self.weights[self.used_mask]
        sums: list[Any] = np.bincount(codes[self.used_mask] + 1, weights, len(labels) + 1).tolist()
        missing_weight, *totals = sums
        level_weights = Counter(dict(zip(labels, totals, strict=True)))
        level_weights[MISSING_LEVEL] += missing_weight
        return level_weights

    def summarize_transforms(self, training_mask: Mask | None = None) -> TransformSummaries:
        """Summarise the used rows. `training_mask`, with one entry for each used row, selects among them."""
        row_indexer: Any = slice(None) if self.uses_all_rows else self.used_mask
        if training_mask is not None:
            row_indexer = np.flatnonzero(self.used_mask)[training_mask]
        is_compact = self.requirements.formula.is_compact
        return TransformSummaries.from_values(
            {
                variable: _drop_missing_rows(numbers[row_indexer]) if is_compact else numbers[row_indexer]
                for variable, numbers in self.values.computed.items()
                if isinstance(variable, NumericTransform)
            }
        )


@dataclass(frozen=True, eq=False)
class RowCounts:
    """Counts of used and dropped rows. `a + b` covers the rows of both operands."""

    total_count: int
    used_count: int
    dropped_counts: DroppedCounts
    # The index label of the first row dropped for each (cause, column).
    first_dropped_rows: dict[tuple[str, str], Any]
    # The response over the used rows.
    response: ValueSummary
    # By predictor column, the number of used rows in which it is missing.
    missing_counts: Counter[str]
    # The number of rows dropped only for missing predictors.
    imputable_count: int
    # For each factor, the total weight of the used rows of each label.
    level_weights: dict[Variable, Counter[str]]

    def __add__(self, other: RowCounts) -> RowCounts:
        counts = self.total_count + other.total_count, self.used_count + other.used_count
        return RowCounts(
            *counts,
            self.dropped_counts + other.dropped_counts,
            other.first_dropped_rows | self.first_dropped_rows,
            self.response + other.response,
            self.missing_counts + other.missing_counts,
            self.imputable_count + other.imputable_count,
            {
                variable: self.level_weights.get(variable, Counter())
                + other.level_weights.get(variable, Counter())
                for variable in self.level_weights | other.level_weights
            },
        )

    def find_empty_columns(self, requirements: RowRequirements) -> list[str]:
        """Return the predictors missing in every used row or, if there is none, in every weighted row."""
        if self.used_count:
            return [name for name, count in self.missing_counts.items() if count == self.used_count]
        row_count = self.total_count - self.dropped_counts["weightless", requirements.weights or ""]
        names = requirements.formula.predictors if row_count else ()
        return [name for name in names if self.dropped_counts["missing", name] == row_count]

    def validate_rows(self, requirements: RowRequirements, table: Table) -> list[Note]:
        """Return the notes on dropped rows, or raise `RegkitError` if the rows or the response prevent a
        fit.
        """
        notes = []
        if self.used_count < self.total_count:
            names = dict.fromkeys(
                [*get_variable_columns(requirements.formula.response), *requirements.columns]
            )
            column_order = {name: column_index for column_index, name in enumerate(names)}
            causes = sorted(
                self.dropped_counts, key=lambda key: (_CAUSES.index(key[0]), column_order.get(key[1], 0))
            )
            if causes and causes[0][0] in ("negative", "undefined"):
                cause, name = causes[0]
                row_label = table.build_row_labels([self.first_dropped_rows[cause, name]])[0]
                if cause == "negative":
                    raise RegkitError(
                        _(
                            "Weights cannot be negative, but {name} is negative at {row}.",
                            name=name,
                            row=row_label,
                        )
                    )
                raise build_undefined_error(name, self.dropped_counts[cause, name], row_label)
            counts = Counter({key: self.dropped_counts[key] for key in causes})
            advice = build_imputation_advice(
                requirements.formula, counts, self.imputable_count, self.total_count
            )
            notes += [build_dropped_rows_note(counts, self.used_count, self.total_count, advice), *advice]
        name = format_expression(requirements.formula.response, str)
        low, high = self.response.minimum, self.response.maximum
        if low == high:
            raise build_advised_error(
                _("{name} has the same value in every row used, so there is nothing to explain.", name=name),
                notes,
            )
        if not 1 / MAX_MAGNITUDE < max(-low, high) < MAX_MAGNITUDE:
            raise build_out_of_range_error(name)
        return notes


def build_out_of_range_error(name: str) -> RegkitError:
    return RegkitError(
        _("The values of {name} are too large or too small to compute with. Change its unit.", name=name)
    )
