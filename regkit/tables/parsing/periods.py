"""Parse periods, such as 2018-Q1, T1 2018 or 2020-W41, as their first days."""

from typing import cast

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from regkit.tables.parsing.strings import Floats, Mask, extract_numbers, match_pattern

# Two-digit years map to 1940-2039: 13/01/55 is far more often a birth date than a future date.
PIVOT_YEAR = 1940
_YEAR, _GAP = "(?P<year>(?:1[89]|20)[0-9]{2})", "[-_/:.,' ]{0,2}"
_ORDINAL = "(?:er|re|ère|[eè]me|e|st|nd|rd|th|º|°)?"
_WEEK = r"w|wk|kw|week|sem\.?|semaine"
# For each length in months (0 for a week), the names and the valid numbers. S is a semester or, in French, a
# week: S03 and S41 are weeks.
_UNITS = (
    (3, r"q|qtr|quarter|quartal|t|trim\.?|trimestre", "0?[1-4]"),
    (1, "m", "0?[1-9]|1[0-2]"),
    (6, "h|s|semestre|semester", "[12]"),
    (0, _WEEK, "[0-5]?[0-9]"),
    (0, "s", "[0-5][0-9]|[3-9]"),
)
_SHORT_QUARTERS = ("q(?P<number>[1-4])[-/' ]{1,2}(?P<year>[0-9]{2})", "(?P<number>[1-4])q(?P<year>[0-9]{2})")
# Quick to compile, and rejects most other texts at their first characters.
_ANY_PERIOD = r"(?:[0-9]{4}[^a-z0-9]{0,2}|[0-9]{1,2}[^0-9]{0,5})?[qtmhswk][a-z. -]{0,12}[^a-z]{1,9}"


def _build_patterns(names: str, numbers: str) -> tuple[str, ...]:
    """Return the patterns of 2020-Q4, Q4 2020 and 4e trimestre 2020, for one unit."""
    name, number = f"(?:{names})", f"(?P<number>{numbers})"
    return (
        f"{_YEAR}{_GAP}{name}[- ]?{number}",
        f"{name} ?{number}{_GAP}{_YEAR}",
        rf"{number}{_ORDINAL}\.? ?{name}{_GAP}(?:de |of )?{_YEAR}",
    )


_PATTERNS = [
    *((months, pattern) for months, names, numbers in _UNITS for pattern in _build_patterns(names, numbers)),
    *((3, pattern) for pattern in _SHORT_QUARTERS),
]
_SEMESTER_OR_WEEK = _build_patterns("s", "[12]")


def parse_periods(texts: pa.Array, has_week_numbers: bool = False) -> NDArray[np.datetime64]:
    """Return the first day of each period in `texts`, and NaT for other texts. ISO weeks start on Monday.

    S1 and S2 are weeks if `has_week_numbers`, else semesters.
    """
    days = np.full(len(texts), np.datetime64("NaT", "us"))
    for months, pattern in [*_PATTERNS, *((0, pattern) for pattern in _SEMESTER_OR_WEEK * has_week_numbers)]:
        if (text_mask := match_pattern(texts, pattern)).any():
            parts = extract_numbers(texts.filter(text_mask), pattern)
            days[text_mask] = _compute_first_days(expand_years(parts["year"]), parts["number"], months)
    return days


def match_periods(texts: pa.Array) -> Mask:
    """Return the mask of the `texts` that are spelt as periods."""
    text_mask = match_pattern(texts, _ANY_PERIOD)
    if text_mask.any():
        any_pattern = "|".join(pattern for _months, pattern in _PATTERNS)
        unnamed_pattern = any_pattern.replace("?P<year>", "?:").replace("?P<number>", "?:")
        text_mask[text_mask] = match_pattern(texts.filter(text_mask), unnamed_pattern)
    return text_mask


def parse_compact_weeks(texts: pa.Array) -> NDArray[np.datetime64]:
    """Return the Monday of each ISO week in `texts`, all of which match `COMPACT_WEEK`."""
    parts = extract_numbers(texts, "(?P<year>[0-9]{4})(?P<number>[0-9]{2}).*")
    return _compute_first_days(parts["year"], parts["number"], 0)


def has_week_numbers(texts: pa.Array) -> bool:
    """Return whether any of `texts` is like 2020-S41, in which S cannot mean a semester."""
    return any(match_pattern(texts, pattern).any() for pattern in _build_patterns(*_UNITS[-1][1:]))


def expand_years(years: Floats) -> Floats:
    """Map the two-digit `years` to the century that starts at `PIVOT_YEAR`."""
    return np.where(years < 100, PIVOT_YEAR + (years - PIVOT_YEAR) % 100, years)


def _compute_first_days(years: Floats, numbers: Floats, months: int) -> NDArray[np.datetime64]:
    """Return the first day of period `numbers` of `years`, for periods of `months` months (0: a week)."""
    year_starts, offsets = (years - 1970).astype(np.int64).astype("M8[Y]"), numbers.astype(np.int64) - 1
    if months:
        return cast("NDArray[np.datetime64]", year_starts + (offsets * months).astype("m8[M]"))
    # ISO week 1 contains 4 January, and a week belongs to the year of its Thursday.
    first_mondays = np.busday_offset(year_starts + np.timedelta64(3, "D"), 0, "backward", weekmask="Mon")
    mondays = first_mondays + offsets.astype("m8[W]")
    is_valid = (mondays + np.timedelta64(3, "D")).astype("M8[Y]") == year_starts
    return np.where(is_valid, mondays, np.datetime64("NaT", "D"))
