"""Parse dates in any component order, with optional month names and times."""

from typing import cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from regkit.tables.parsing.numeric_dates import (
    COMPACT,
    COMPACT_MONTH,
    COMPACT_TIME,
    COMPACT_WEEK,
    COMPACT_YEAR_LAST,
    SERIAL,
)
from regkit.tables.parsing.patterns import DATE, MONTH
from regkit.tables.parsing.periods import (
    expand_years,
    has_week_numbers,
    match_periods,
    parse_compact_weeks,
    parse_periods,
)
from regkit.tables.parsing.strings import Floats, Mask, match_pattern, to_floats, to_mask

Datetimes = NDArray[np.datetime64]

# English, French and German month names, full or abbreviated.
_MONTHS = [
    "jan(?:uary?|v|vier)?",
    "feb(?:ruary?)?|f[eé]v(?:r|rier)?",
    "mar(?:ch|s)?|märz?",
    "apr(?:il)?|avr(?:il)?",
    "ma[iy]",
    "jun[ei]?|juin",
    "jul[iy]?|juil(?:l|let)?",
    "aug(?:ust)?|ao[uû]t?",
    "sep(?:t|tember|tembre)?",
    "o[ck]t(?:ober|obre)?",
    "nov(?:ember|embre)?",
    "d[eé][cz](?:ember|embre)?",
]
_ISO = r"[0-9]{4}-[0-9]{2}-[0-9]{2}(?:[t ][0-9]{2}:[0-9]{2}(?::[0-9]{2}(?:\.[0-9]{1,6})?)?)?"
_COMPACT_EXPANSIONS = {
    COMPACT: r"\1-\2-\3",
    COMPACT_TIME: r"\1-\2-\3 \4:\5:0\6",
    COMPACT_MONTH: r"\1-\2",
    COMPACT_YEAR_LAST: r"\1/\2/\3",
}
_WEEKDAY = r"^(?:(?:mon|tue|wed|thu|fri|sat|sun|lun|mer|jeu|ven|sam|dim)[a-z]*|mardi)\.?,? "
_DATE_PARTS = (
    rf"^(?P<opening>{MONTH})?[-/ ]*(?P<a>[0-9]+)(?:er|st|nd|rd|th)?(?P<mark>[-/., ]*)(?P<name>{MONTH})?[-/ ]*"
    r"(?P<b>[0-9]+)?(?:[-/.](?P<c>[0-9]+))?"
    r"(?:(?:t|,? (?:à |at )?)(?P<hour>[0-9]+) ?[:h] ?(?P<minute>[0-9]+)(?::(?P<second>[0-9]+(?:\.[0-9]+)?))?"
    r" ?(?P<half>[ap])?\.?m?\.? ?(?:z|utc)?(?:(?P<zone>[-+][0-9]{2}):?(?P<zone_minute>[0-9]{2})?)?)?$"
)


class DateParser:
    """Parse the distinct texts of a column as dates. Times with a UTC offset are converted to UTC."""

    def __init__(self, texts: pa.Array) -> None:
        self.unambiguous_values = np.full(len(texts), np.datetime64("NaT", "us"))
        self.pattern_mask = ~match_pattern(texts, _ISO)
        try:
            self.unambiguous_values[~self.pattern_mask] = texts.filter(~self.pattern_mask).cast(
                pa.timestamp("us")
            )
        except pa.ArrowInvalid:
            self.pattern_mask[:] = True
        # In a date column, 45292 is a spreadsheet serial day number and 20240101 is a compact ISO date.
        self.serial_mask = serial_mask = match_pattern(texts, SERIAL)
        serials = to_floats(pc.replace_substring(texts.filter(serial_mask), ",", "."))
        seconds = np.round(serials * 86_400).astype("m8[s]")
        self.unambiguous_values[serial_mask] = np.datetime64("1899-12-30") + seconds
        self.compact_week_mask = match_pattern(texts, r"[0-9]{6,8}(?:t?[0-9]{4,6})?(?:\.0)?")
        self.compact_week_texts = texts[:0]
        if self.compact_week_mask.any():
            # pandas writes whole numbers as floats in a column with missing values.
            texts = pc.replace_substring_regex(texts, r"^([0-9]{6,14})\.0$", r"\1")
            self.compact_week_mask = match_pattern(texts, COMPACT_WEEK)
            self.compact_week_texts = texts.filter(self.compact_week_mask)
            for pattern, expansion in _COMPACT_EXPANSIONS.items():
                texts = pc.replace_substring_regex(texts, f"(?i)^{pattern}$", expansion)
        self.period_mask = self.pattern_mask.copy()
        self.pattern_mask[self.pattern_mask] = match_pattern(texts.filter(self.pattern_mask), DATE)
        self.period_mask &= ~self.pattern_mask
        self.period_mask[self.period_mask] = match_periods(texts.filter(self.period_mask))
        self.period_texts = texts.filter(self.period_mask)
        self.parts = None
        if self.pattern_mask.any():
            lowercase_texts = pc.replace_substring_regex(
                pc.utf8_lower(texts.filter(self.pattern_mask)), _WEEKDAY, ""
            )
            parts = pc.extract_regex(lowercase_texts, _DATE_PARTS)
            self.pattern_mask[self.pattern_mask] = to_mask(parts.is_valid())
            self.parts = parts.drop_null()

    def _match_part(self, part: str, pattern: str) -> Mask:
        assert self.parts is not None
        return match_pattern(self.parts.field(part), pattern)

    def _parse_part(self, part: str, default: float = np.nan) -> Floats:
        assert self.parts is not None
        return to_floats(self.parts.field(part), default)

    def _parse_month_names(self) -> Floats:
        """Return the month number of each text: 0 without a month name, NaN for an unknown name."""
        assert self.parts is not None
        leading_name, name = self.parts.field("opening"), self.parts.field("name")
        names = pc.if_else(pc.equal(name, ""), leading_name, name).dictionary_encode()
        month_masks = [match_pattern(names.dictionary, rf"(?:{pattern})\.?") for pattern in ("", *_MONTHS)]
        return cast("Floats", np.select(month_masks, range(13), np.nan)[names.indices.to_numpy()])

    @property
    def has_week_numbers(self) -> bool:
        return len(self.period_texts) > 0 and has_week_numbers(self.period_texts)

    @property
    def has_dot_separator(self) -> bool:
        """Whether any date uses dots, as in 31.12.2024, a format that is never month-first."""
        return self.parts is not None and bool(self._match_part("mark", r"\.").any())

    @property
    def has_dash_separator(self) -> bool:
        """Whether any date is like 24-01-15, which is often year-first, unlike 24/01/15."""
        return self.parts is not None and bool(
            (self._match_part("mark", "-") & self._match_part("a", "[0-9]{2}")).any()
        )

    @property
    def has_two_digit_years(self) -> bool:
        if self.parts is None:
            return False
        return not np.any([self._match_part(part, "[0-9]{4}") for part in "abc"], axis=0).all()

    @property
    def has_utc_offset(self) -> bool:
        return self.parts is not None and bool(self._match_part("zone", ".+").any())

    @property
    def has_am_pm(self) -> bool:
        return self.parts is not None and bool(self._match_part("half", "[ap]").any())

    @property
    def is_order_dependent(self) -> bool:
        return not np.array_equal(self.parse_values("dmy"), self.parse_values("mdy"), equal_nan=True)

    def parse_values(self, order: str, notation: str = "") -> Datetimes:
        """Return the datetime of each distinct text; NaT if it is invalid in `order`.

        A leading four-digit year or a month name overrides `order`. `notation` is that of `ColumnFormat`.
        """
        values = self.unambiguous_values.copy()
        if len(self.period_texts):
            values[self.period_mask] = parse_periods(self.period_texts, notation == "weeks")
        if self.parts is not None:
            values[self.pattern_mask] = self._combine_parts(order)
        if notation == "weeks" and len(self.compact_week_texts):
            values[self.compact_week_mask] = parse_compact_weeks(self.compact_week_texts)
        return values

    def _combine_parts(self, order: str) -> Datetimes:
        """Return the datetimes of the texts in `pattern_mask`."""
        a, b, c = map(self._parse_part, "abc")
        named_month, year_first, ones = (
            self._parse_month_names(),
            self._match_part("a", "[0-9]{4}"),
            np.ones(len(a)),
        )
        default_ymd = {"dmy": (c, b, a), "mdy": (c, a, b), "ymd": (a, b, c)}[order or "dmy"]
        cases = [
            ((named_month != 0) & np.isnan(b), (a, named_month, ones)),
            ((named_month != 0) & year_first, (a, named_month, b)),
            (named_month != 0, (b, named_month, a)),
            (year_first, (a, b, np.where(np.isnan(c), 1, c))),
            (np.isnan(c), (b, a, ones)),
        ]
        year, month, day = np.select(
            [condition for condition, _ymd in cases], [ymd for _condition, ymd in cases], default_ymd
        )
        # Reject version numbers such as 1.2.3: a short year has two digits.
        valid = ~self._match_part("c", "[0-9]|[0-9]{3}") | year_first
        year = expand_years(year)
        valid &= (year >= 1000) & (year < 3000) & (month >= 1) & (month <= 12) & (day >= 1)
        months = np.where(valid, (year - 1970) * 12 + month - 1, 0).astype(np.int64).astype("M8[M]")
        days = months.astype("M8[D]") + np.where(valid, day - 1, 0).astype(np.int64)
        hour, minute = self._parse_part("hour", 0), self._parse_part("minute", 0)
        valid &= (days.astype("M8[M]") == months) & (hour <= 24) & (minute < 60)
        hour = np.where(
            self._match_part("half", "[ap]"), hour % 12 + 12 * self._match_part("half", "p"), hour
        )
        zone = self._parse_part("zone", 0)
        minutes = 60 * (hour - zone) + minute - np.copysign(self._parse_part("zone_minute", 0), zone)
        time_of_day = np.round((60 * minutes + np.minimum(self._parse_part("second", 0), 61)) * 1e6).astype(
            "m8[us]"
        )
        return np.where(valid, days + time_of_day, np.datetime64("NaT", "us"))


def is_monthly(datetimes: Datetimes) -> bool:
    """Return whether all `datetimes` are first days of a month and span several calendar years.

    Read in the wrong order, such dates are the first days of each January.
    """
    days = datetimes[~np.isnat(datetimes)].astype("M8[D]")
    years = days.astype("M8[Y]")
    return bool((days == days.astype("M8[M]")).all() and years.min() < years.max())


def compare_plausibility(first: Datetimes, second: Datetimes) -> int:
    """Return the plausibility score of `first` minus that of `second`.

    Both are interpretations of the same distinct texts, in file order. Each scores one point for a much
    narrower range, one for monotonicity, and one for month boundaries or annual recurrence.
    """
    valid_mask = ~np.isnat(first) & ~np.isnat(second)
    first, second = first[valid_mask].astype("M8[D]"), second[valid_mask].astype("M8[D]")
    distinct_count = len(np.unique(first))
    if distinct_count < 3:
        return 0

    def score_plausibility(days: Datetimes, other_days: Datetimes) -> int:
        differences = np.diff(days).astype(np.int64)
        is_narrower = (4 if distinct_count < 12 else 2) * np.ptp(days.astype(np.int64)) < np.ptp(
            other_days.astype(np.int64)
        )
        is_monotonic = distinct_count > 4 and ((differences >= 0).all() or (differences <= 0).all())
        # Every date is the first day of a month, or every date is the last.
        on_month_boundaries = any(
            (dates.astype("M8[M]") == dates).all() for dates in (days, days + np.timedelta64(1, "D"))
        )
        months = days.astype("M8[M]")
        is_annual = not np.ptp((days - months).astype(np.int64)) and not np.ptp(months.astype(np.int64) % 12)
        return int(is_narrower) + int(is_monotonic) + int(on_month_boundaries or is_annual)

    return score_plausibility(first, second) - score_plausibility(second, first)
