"""Dates in quotes. One without a time of day denotes the whole day, month or year."""

import re
from datetime import MAXYEAR, MINYEAR
from typing import Literal

import numpy as np
import pandas as pd

from regkit.expressions.columns import infer_kind, normalize_label, to_numbers
from regkit.expressions.syntax import Binary, Expression, Number
from regkit.messages import RegkitError, _

# The NumPy unit of the period that each form of date denotes.
_PERIOD_UNITS: dict[str, Literal["Y", "M", "D"]] = {
    r"\d{4}": "Y",
    r"\d{4}\D\d\d?": "M",
    r"\d{8}|\d{4}\D\d\d?\D\d\d?": "D",
}


def parse_date_bounds(text: str, timezone: object = None) -> tuple[float, float]:
    """Return the start and the exclusive end of the ISO 8601 date `text`, in days since 1970-01-01 UTC.

    They are equal if `text` has a time of day. `timezone` applies unless `text` has an offset.
    """
    start = pd.to_datetime(normalize_label(text), format="ISO8601", errors="coerce")
    if pd.isna(start):
        raise RegkitError(_("{text} is not a date of the form 2024-12-31.", text=text))
    units = [unit for pattern, unit in _PERIOD_UNITS.items() if re.fullmatch(pattern, text.strip())]
    end = (
        pd.Timestamp(np.datetime64(start.to_datetime64(), units[0]) + np.timedelta64(1, units[0]))
        if units
        else start
    )
    bounds = pd.DatetimeIndex([start, end])
    # Time zones are defined only for the years of `datetime`, and 9999-12-31 is a common open end.
    if bounds.tz is None and timezone is not None and MINYEAR < start.year < MAXYEAR - 1:
        bounds = bounds.tz_localize(timezone, ambiguous=True, nonexistent="shift_forward")
    start_days, end_days = to_numbers(bounds.to_series()).tolist()
    return start_days, end_days


def expand_date_comparison(operator: str, name: str, text: str, timezone: object = None) -> Expression:
    """Return `name operator "text"` as an expression over numbers of days."""
    start, end = map(Number, parse_date_bounds(text, timezone))
    if start == end:
        return Binary(operator, name, start)
    match operator:
        case "==":
            return Binary("&", Binary(">=", name, start), Binary("<", name, end))
        case "!=":
            return Binary("|", Binary("<", name, start), Binary(">=", name, end))
        case "<=":
            return Binary("<", name, end)
        case ">":
            return Binary(">=", name, end)
    return Binary(operator, name, start)


def to_local_dates(column: pd.Series) -> pd.Series:
    """Return the dates in `column` as the clock of their time zone shows them, without the time zone."""
    if infer_kind(column) != "date" and column.notna().any():
        raise RegkitError(_("{name} does not hold dates.", name=str(column.name)))
    if isinstance(column.dtype, pd.PeriodDtype):
        return column.dt.to_timestamp()
    dates: pd.Series = pd.to_datetime(column, utc=not hasattr(column.dtype, "tz")).dt.tz_localize(None)
    return dates
