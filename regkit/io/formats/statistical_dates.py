"""Convert the numbers that Stata, SPSS and SAS display as dates or times, given their display format."""

import re
from typing import Any, NamedTuple

import numpy as np

from regkit.tables.parsing.strings import Floats

_DAY = 86_400
_MIN_DATE, _MAX_DATE = np.datetime64("0001-01-01", "us"), np.datetime64("9999-12-31T23:59:59.999999", "us")


class _TimeScale(NamedTuple):
    """A pattern of display formats, and what their values count."""

    pattern: str
    # Empty for a duration or a time of day.
    origin: str
    seconds: float = 0
    # For calendar periods, which have no fixed length.
    periods_per_year: int = 0


_SPSS_SCALES = (
    _TimeScale(r"([AEJS]?DATE|DATETIME|YMDHMS|QYR|MOYR|WKYR)[0-9.]*", "1582-10-14", 1),
    _TimeScale(r"[DM]?TIME[0-9.]*", "", 1),
)
_SAS_SCALES = (
    _TimeScale(r"(TIME|TIMEAMPM|TOD|HHMM|MMSS|(IS|[BE])8601TM)[0-9.]*", "", 1),
    _TimeScale(
        r"(DATETIME|DATEAMPM|MDYAMPM|DT(DATE|MONYY|WKDATX|YYQC)|NLDATM|(IS|[BE])8601D[NTZ])[0-9.]*", "1960", 1
    ),
    _TimeScale(
        r"(DATE|(DDMMYY|MMDDYY|YYMMDD|YYMM|MMYY|YYQR?)[BCDNPS]?|MONYY|YYMON|JULIAN|(WEEK|WORD)DAT[EX]|NLDATE|"
        r"(IS|[BE])8601DA|(EUR|FRA)DF(DD|DE|MY|WDX|WKX))[0-9.]*",
        "1960",
        _DAY,
    ),
)
_SCALES = {
    "Stata": (
        _TimeScale(r"%-?t[cC](HH|Hh|hH|hh|MM|mm|SS|ss|am|AM|[:._s])+", "", 1e-3),
        _TimeScale(r"%-?t[cC].*", "1960", 1e-3),
        _TimeScale(r"%-?t?d.*", "1960", _DAY),
        *(
            _TimeScale(f"%-?t{letter}.*", "1960", periods_per_year=count)
            for letter, count in {"w": 52, "m": 12, "q": 4, "h": 2}.items()
        ),
    ),
    "SPSS": _SPSS_SCALES,
    "SPSS portable": _SPSS_SCALES,
    "SAS": _SAS_SCALES,
    "XPORT": _SAS_SCALES,
}


def convert_temporal_values(values: Floats, format_name: str, display_format: str) -> Any:
    """Return `values` as datetimes, or as days for a duration; None if `display_format` is neither.

    A period becomes its first day, and a date outside the years 1 to 9999 becomes NaT.
    """
    scale = next((s for s in _SCALES[format_name] if re.fullmatch(s.pattern, display_format)), None)
    if scale is None:
        return None
    if not scale.origin:
        return values / (_DAY / scale.seconds)
    origin = np.datetime64(scale.origin, "us")
    # A looser bound first, so that the conversion to microseconds cannot overflow.
    valid_mask = np.abs(values) < 20_000 * (scale.periods_per_year or 366 * _DAY / scale.seconds)
    values = np.where(valid_mask, values, 0)
    if scale.periods_per_year:
        years, periods = np.divmod(np.floor(values).astype(np.int64), scale.periods_per_year)
        months = origin.astype("M8[M]") + (12 * years + 12 // scale.periods_per_year * periods).astype(
            "m8[M]"
        )
        dates = months.astype("M8[us]") + (7 * periods * (scale.periods_per_year == 52)).astype("m8[D]")
    else:
        units, fractions = np.divmod(values, 1)
        microseconds = round(scale.seconds * 1e6)
        offsets = units.astype(np.int64) * microseconds + np.round(fractions * microseconds).astype(np.int64)
        dates = origin + offsets.astype("m8[us]")
    return np.where(
        valid_mask & (dates >= _MIN_DATE) & (dates <= _MAX_DATE), dates, np.datetime64("NaT", "us")
    )
