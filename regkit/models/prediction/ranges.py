"""The range, median and levels of each predictor column in the training rows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from regkit.design import ModelFrame
from regkit.design.formula import get_variable_columns
from regkit.design.transforms import CalendarFactor
from regkit.design.values import Mask, read_values
from regkit.expressions import encode_labels, infer_kind, order_for_display, to_numbers
from regkit.messages import Message, RegkitError, _
from regkit.solvers import Array

# Above this row count, medians are computed from evenly spaced rows.
MAX_MEDIAN_ROWS = 20_000
# Maximum labels stored for a column that is only compared with a string, and so has no levels in the design.
MAX_LABELS = 100


@dataclass(frozen=True, eq=False)
class PredictorRanges:
    """Summary statistics of the predictor columns.

    The arrays are aligned with `names`, the numeric and date columns. Dates are in days since 1970-01-01.
    `whole` marks the columns that contain only integers.
    """

    names: tuple[str, ...]
    dates: tuple[str, ...]
    low: Array
    median: Array
    high: Array
    whole: Mask
    # The fraction of a column's range by which a value may exceed it without being flagged.
    slack: float
    # The levels of each categorical column, and its most frequent level.
    levels: dict[str, tuple[str, ...]]
    modes: dict[str, str]

    @classmethod
    def from_model_frame(cls, model_frame: ModelFrame, joint_modes: bool = False) -> PredictorRanges:
        """Summarise the predictor columns of `model_frame`.

        With `joint_modes`, the modes are chosen to occur together in one row, for a model that cannot
        estimate every combination of levels.
        """
        design, frame = model_frame.design, model_frame.table.frame
        rows = slice(None) if model_frame.used_mask.all() else model_frame.used_mask
        label_variables = {v for v in design.levels if not isinstance(v, CalendarFactor)}
        factor_columns = {get_variable_columns(variable)[0] for variable in label_variables}
        non_factor_columns = {
            c for v in design.formula.variables if v not in label_variables for c in get_variable_columns(v)
        }
        values = read_values(
            [name for name in design.formula.predictors if name in non_factor_columns], frame
        )
        names = (*values.numeric_names, *map(str, values.computed))
        x = (
            np.column_stack([values.numeric_matrix, *values.computed.values()])
            if values.computed
            else values.numeric_matrix
        )
        x = x[rows]
        sorted_subsample = np.sort(x[:: -(-len(x) // MAX_MEDIAN_ROWS)], axis=0)
        # A condition such as I(a > 0 | b > 0) can have a value even if one of its columns is missing.
        finite_counts, integer_mask = (
            np.isfinite(sorted_subsample).sum(axis=0),
            ~(np.abs(sorted_subsample - np.round(sorted_subsample)) > 0).any(axis=0),
        )
        lower_median, upper_median = np.take_along_axis(
            sorted_subsample, np.array([finite_counts - 1, finite_counts]) // 2, axis=0
        )
        medians = np.where(
            integer_mask | np.isin(names, list(factor_columns)),
            lower_median,
            (lower_median + upper_median) / 2,
        )

        low = np.fmin.reduce(x)
        # A column that is nearly always missing can have no value in the subsample.
        medians = np.where(finite_counts, medians, low)

        levels, modes, mode_mask = {}, {}, np.ones(len(x), dtype=bool)
        for name in design.formula.predictors:
            if name in values.categorical or (name in factor_columns and name not in non_factor_columns):
                codes, labels = values.categorical.get(name) or encode_labels(frame[name])
                level_counts = np.bincount(codes[rows] + 1, minlength=len(labels) + 1)[1:]
                codes_by_frequency = np.argsort(-level_counts, kind="stable")[
                    : None if name in factor_columns else MAX_LABELS
                ]
                levels[name] = tuple(
                    order_for_display(
                        frame[name],
                        [labels[code] for code in np.sort(codes_by_frequency) if level_counts[code]],
                    )
                )
                mode = codes_by_frequency[0]
                if joint_modes and name in factor_columns and (mode_mask & (codes[rows] >= 0)).any():
                    mode = np.bincount(codes[rows][mode_mask] + 1)[1:].argmax()
                    mode_mask &= codes[rows] == mode
                modes[name] = labels[mode]
        return cls(
            names,
            tuple(str(name) for name in values.computed if infer_kind(frame[name]) == "date"),
            low,
            medians,
            np.fmax.reduce(x),
            integer_mask,
            _estimate_range_margin(x),
            levels,
            modes,
        )

    @cached_property
    def column_indices(self) -> dict[str, int]:
        return {name: column_index for column_index, name in enumerate(self.names)}

    def get_bounds(self, name: str) -> tuple[float, float]:
        return float(self.low[self.column_indices[name]]), float(self.high[self.column_indices[name]])

    def to_column_value(self, name: str, number: float) -> Any:
        """Convert `number` to the type of column `name`: a Timestamp for a date, otherwise a float."""
        return convert_days_to_dates(np.array([number]))[0] if name in self.dates else float(number)

    def parse_date(self, name: str, text: str) -> pd.Timestamp:
        """Parse `text` as an ISO 8601 date for column `name`, raising `RegkitError` if it is invalid."""
        if np.isnan(days := parse_iso_days(pd.Series([text.strip()]))[0]):
            raise RegkitError(_("{text} is not a date of the form 2024-12-31.", text=text))
        return self.to_column_value(name, days)

    def format_value(self, name: str, number: float) -> Any:
        """Format `number`, a value of column `name`, for use in a message."""
        value = self.to_column_value(name, number)
        if not isinstance(value, pd.Timestamp):
            return format_to_resolution(number, np.ptp(self.get_bounds(name)))
        return str(value.round("D" if self.whole[self.column_indices[name]] else "s")).removesuffix(
            " 00:00:00"
        )

    def get_typical_values(self) -> dict[str, Any]:
        """Return each column's median or most frequent level."""
        numbers = dict(zip(self.names, self.median.tolist(), strict=True))
        return numbers | {name: self.to_column_value(name, numbers[name]) for name in self.dates} | self.modes

    def flag_out_of_range(self, numbers: Array) -> Mask:
        """Return the mask of the out-of-range cells of `numbers`, whose columns are aligned with `names`."""
        margin = (self.slack + 1e-9) * (self.high - self.low)
        return (numbers < self.low - margin) | (numbers > self.high + margin)


def format_to_resolution(value: float, width: float) -> Message:
    """Format `value` with 4 to 12 significant digits, enough to resolve 1% of `width`."""
    ratio = abs(value) / width if width > 0 else 1.0
    digits = int(np.clip(np.log10(ratio) + 3, 4, 12)) if 0 < ratio < np.inf else 4
    return Message((f"{{value:{digits}}}",), (("value", float(value)),))


def convert_days_to_dates(days: Array) -> pd.DatetimeIndex:
    days = np.where(np.abs(days) < 1e6, days, np.nan)
    return pd.DatetimeIndex(np.round(days * 86_400e6).astype("datetime64[us]"))


def parse_iso_days(texts: pd.Series) -> Array:
    """Parse ISO 8601 dates to days since 1970-01-01.

    A bare number gives NaN, because it could be a year, a spreadsheet serial number or a day count.
    """
    iso_texts = texts.where(texts.str.match(r"\d{4}-\d\d?-\d"))
    return to_numbers(pd.to_datetime(iso_texts, format="ISO8601", errors="coerce", utc=True))


def _estimate_range_margin(x: Array) -> float:
    """Return the 95th percentile of the rows' leave-one-out excess over the column ranges of `x`.

    With many columns, nearly every new row is outside the range of at least one, so a margin is needed.
    """
    n, p = x.shape
    if p <= max(20, n / 4) or n < 4:
        return 0.0
    sorted_columns, excess = np.sort(x, axis=0), np.zeros(n)
    for row_indices, (extreme_index, neighbour_index, opposite_index) in (
        (x.argmin(axis=0), [0, 1, -1]),
        (x.argmax(axis=0), [-1, -2, 0]),
    ):
        width = np.abs(sorted_columns[neighbour_index] - sorted_columns[opposite_index])
        relative_excess = np.divide(
            np.abs(sorted_columns[extreme_index] - sorted_columns[neighbour_index]),
            width,
            np.zeros(p),
            where=width > 0,
        )
        np.fmax.at(excess, row_indices, relative_excess)
    return float(np.quantile(excess, 0.95))
