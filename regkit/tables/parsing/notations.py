"""Rewrite as plain numbers the notations that `NumberParser` does not know.

These are magnitude suffixes (9.2K), durations (1:50:40), censored values (<8) and flags on short numbers.
"""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from regkit.tables.parsing.numbers import NumberParser
from regkit.tables.parsing.patterns import BELOW_LIMIT, BOUND, BOUND_SIGN, CURRENCY, DIGITS, MAGNITUDE, SPACES
from regkit.tables.parsing.strings import Mask, add_native_prefix, extract_numbers, match_pattern

SECONDS_PER_DAY = 86_400
_EXPONENTS = {"[kK]": 3, "[Mm]|Mio|mn": 6, "B|bn|Bn|Mds?|Mrd": 9}
# Eurostat's flags, in the forms that could also be a unit or part of a code.
_FLAG_LETTERS = "bcdefnprsuz"
_FLAGGED = f"-?{DIGITS} (?-i:[bdepu]{{3}}|[{_FLAG_LETTERS}]{{1,2}})"
_SECONDS = r"(?P<seconds>[0-9]+(?:[.,][0-9]+)?)"
_SHORT_CLOCK = "-?[0-9]{1,4}:[0-5][0-9]"
_LONG_CLOCK = r"-?(?:[0-9]+ days?,? )?[0-9]{1,4}:[0-5][0-9]:[0-5][0-9](?:[.,][0-9]+)?"
_LAP_TIME = r"[0-9]{1,3}:[0-5][0-9][.,][0-9]+"
# 1h30, 1 h 30 min, 2m30s, 45 min and PT1H30M. Alone, 5m and 5s are more often metres or a model's name.
_WITH_UNITS = (
    r"(?:pt)?(?:[0-9]+ ?h(?: ?[0-9]{1,2}(?: ?(?:m|mi?n)(?: ?[0-9]{1,2} ?s)?)?)?|"
    r"[0-9]+ ?(?:mi?n|(?:m|mi?n) ?[0-9]{1,2} ?s))|pt[0-9]+[ms]"
)
_DURATION_PARTS = {
    f"{_SHORT_CLOCK}|{_LONG_CLOCK}": (
        rf"-?(?:(?P<days>[0-9]+) days?,? )?(?P<hours>[0-9]+):(?P<minutes>[0-9]+)(?::{_SECONDS})?"
    ),
    _LAP_TIME: rf"(?P<minutes>[0-9]+):{_SECONDS}",
    _WITH_UNITS: (
        rf"(?:pt)?(?:(?P<hours>[0-9]+) ?h ?)?(?:(?P<minutes>[0-9]+) ?(?:mi?n|m|$) ?)?(?:{_SECONDS} ?s)?"
    ),
}
_UNIT_SECONDS = {"days": SECONDS_PER_DAY, "hours": 3600, "minutes": 60, "seconds": 1}
_DURATION = "|".join(_DURATION_PARTS)
_ANY_NOTATION = f"{MAGNITUDE}|{_FLAGGED}|{_DURATION}|{BOUND}"
_ANY_SHAPE = _ANY_NOTATION.replace("[0-5]", "[0-9]")


@dataclass(frozen=True, eq=False)
class Notations:
    """A parser of the rewritten texts of a column, and the mask of the texts in each notation."""

    number_parser: NumberParser
    magnitude_mask: Mask
    flagged_mask: Mask
    duration_mask: Mask
    # Durations such as 12:30, parsed as hours and minutes, and those such as 1:12:30.
    short_clock_mask: Mask
    long_clock_mask: Mask
    # Censored values, parsed as their limit if they state one, and those of them that are below it.
    bound_mask: Mask
    below_limit_mask: Mask

    @property
    def any_mask(self) -> Mask:
        return self.magnitude_mask | self.flagged_mask | self.duration_mask | self.bound_mask


def parse_notations(plain_parser: NumberParser, counts: np.ndarray) -> Notations:
    """Find the notations among the texts that `plain_parser` rejects. `counts` gives their frequencies."""
    texts = plain_parser.texts
    rejected_mask = plain_parser.expand_mask([not shape.decimal_marks for shape in plain_parser.shapes])
    candidate_mask = (
        rejected_mask & plain_parser.match_shapes(_ANY_SHAPE) if rejected_mask.any() else rejected_mask
    )
    candidate_mask = _match_among(texts, candidate_mask, _ANY_NOTATION)
    if not candidate_mask.any():
        return Notations(plain_parser, *[candidate_mask] * 7)
    magnitude_mask, flagged_mask, duration_mask, bound_mask = (
        _match_among(texts, candidate_mask, pattern) for pattern in (MAGNITUDE, _FLAGGED, _DURATION, BOUND)
    )
    # Beside 12 a or 3 C, the letters of 12 b and 3B are part of a code. Beside £1.20, 50 p is pence.
    has_letter_codes = _match_among(texts, rejected_mask & ~candidate_mask, "[0-9]+ ?(?:[a-z]|bis|ter)").any()
    flagged_mask &= not (has_letter_codes or plain_parser.units or duration_mask.any())
    # An m is metres or minutes, unless it is money or stands beside thousands, as in 950k and 1.3m.
    has_thousands = match_pattern(texts.filter(magnitude_mask), ".*k").any()
    million_pattern = rf".*(?:{CURRENCY}).*" + "|[0-9]{1,2}(?:[.,][0-9]+)? ?m" * bool(has_thousands)
    lowercase_m_mask = _match_among(texts, magnitude_mask, "(?-i:.*m)")
    magnitude_mask &= ~lowercase_m_mask | _match_among(texts, lowercase_m_mask, million_pattern)
    # 45 mn is a duration, and $45mn an amount.
    magnitude_mask &= ~duration_mask
    magnitude_mask &= not has_letter_codes and _are_magnitudes(plain_parser, texts.filter(magnitude_mask))
    # Beside plain numbers the unit would be unknown, and beside 1:80 the cells are ratios.
    duration_mask &= (
        match_pattern(texts.filter(~rejected_mask), "0").all()
        and not _match_among(texts, rejected_mask & ~candidate_mask, "[0-9]+:[0-9]+").any()
    )
    rewritten_texts = {
        "magnitude": (magnitude_mask, _expand_magnitudes(texts.filter(magnitude_mask))),
        "flag": (flagged_mask, pc.utf8_rtrim(texts.filter(flagged_mask), f" {_FLAG_LETTERS}")),
        "duration": (duration_mask, _convert_durations(texts.filter(duration_mask))),
        "bound": (bound_mask, pc.replace_substring_regex(texts.filter(bound_mask), f"(?i)^{BOUND_SIGN}", "")),
    }
    plain_texts = texts
    for text_mask, replacements in rewritten_texts.values():
        plain_texts = pc.replace_with_mask(plain_texts, text_mask, replacements)
    return Notations(
        NumberParser(plain_texts, counts),
        magnitude_mask,
        flagged_mask,
        duration_mask,
        _match_among(texts, duration_mask, _SHORT_CLOCK),
        _match_among(texts, duration_mask, _LONG_CLOCK),
        bound_mask,
        _match_among(texts, bound_mask, BELOW_LIMIT),
    )


def _match_among(texts: pa.Array, text_mask: Mask, pattern: str) -> Mask:
    """Return the mask of the `texts` in `text_mask` that match `pattern`."""
    match_mask = text_mask.copy()
    if text_mask.any():
        match_mask[text_mask] = match_pattern(texts.filter(text_mask), pattern)
    return match_mask


def _are_magnitudes(plain_parser: NumberParser, texts: pa.Array) -> bool:
    """Return whether the suffixes of `texts` are multipliers: 6M among ages is months, and 3B a flat."""
    if match_pattern(texts, rf".*(?:k|[.,][0-9]|{CURRENCY}|n|d|io).*").any():
        return True
    digit_counts = [len(shape.digits) for shape in plain_parser.shapes if shape.decimal_marks]
    return bool(match_pattern(texts, ".*M").any()) and max(digit_counts, default=5) > 4


def _expand_magnitudes(texts: pa.Array) -> pa.Array:
    """Replace each suffix with an exponent, so that 46.6K is parsed exactly as 46.6e3."""
    for suffix, exponent in _EXPONENTS.items():
        texts = pc.replace_substring_regex(texts, rf"([0-9])[{SPACES}]?(?:{suffix})\b", rf"\1e{exponent}")
    return texts


def _convert_durations(texts: pa.Array) -> pa.Array:
    """Return the durations `texts` as native numbers of days."""
    seconds = np.zeros(len(texts))
    for pattern, parts_pattern in _DURATION_PARTS.items():
        if (text_mask := match_pattern(texts, pattern)).any():
            parts = extract_numbers(texts.filter(text_mask), parts_pattern)
            seconds[text_mask] = sum(_UNIT_SECONDS[unit] * np.nan_to_num(parts[unit]) for unit in parts)
    days = np.where(match_pattern(texts, "-.*"), -seconds, seconds) / SECONDS_PER_DAY
    return add_native_prefix(pa.array(days).cast(texts.type))
