"""Number formatting in the current language."""

import math
from decimal import Decimal
from functools import cache

from babel.numbers import format_percent, get_decimal_symbol, get_group_symbol

from regkit.messages.language import get_language, get_locale


def format_number(value: float, digits: int = 3) -> str:
    """Format `value` with at least `digits` significant digits, without rounding the integer part.

    Very large and very small magnitudes use scientific notation.
    """
    if not math.isfinite(value):
        return "–" if math.isnan(value) else "∞" if value > 0 else "−∞"
    magnitude = math.floor(math.log10(abs(value))) if value else 0
    if not -5 < magnitude < max(12, digits):
        mantissa, exponent = f"{value:.{digits - 1}e}".split("e")
        return f"{format_number(float(mantissa), digits)}e{int(exponent)}"
    decimals = max(0, digits - 1 - magnitude)
    return _format_fixed(value, decimals, strips_zeros=round(value, decimals) == value)


def _format_fixed(value: float, decimals: int, strips_zeros: bool = False) -> str:
    """Format `value` as Babel's `format_decimal` does, which takes twenty times as long."""
    text = f"{Decimal(str(value + 0.0)):,.{decimals}f}"
    if strips_zeros and decimals:
        text = text.rstrip("0").removesuffix(".")
    return text.translate(_get_symbols(get_language()))


@cache
def _get_symbols(language: str) -> dict[int, str]:
    locale = get_locale(language)
    return str.maketrans({",": get_group_symbol(locale), ".": get_decimal_symbol(locale), "-": "−"})


def format_percentage(fraction: float) -> str:
    """Format `fraction` as a percentage, such as 61% for 0.6123.

    One decimal is shown below 1%, above 99%, and where it is exact, as in 97.5%.
    """
    if not math.isfinite(fraction):
        return "–"
    if 0 < abs(fraction) < 0.0005:
        return "< " + format_percentage(0.001)
    if 0.9995 <= fraction < 1:
        return "> " + format_percentage(0.999)
    needs_decimal = abs(fraction) < 0.01 or 0.99 < fraction < 1 or round(fraction, 3) == fraction
    current_locale = get_locale(get_language())
    pattern = current_locale.percent_formats[None].pattern.replace("0", "0.#" if needs_decimal else "0")
    return format_percent(fraction, pattern, locale=current_locale).replace("-", "−")


def format_p_value(value: float) -> str:
    """Format `value` with three decimals, or as "< 0.001"."""
    if value < 0.001:
        return "< " + format_number(0.001)
    return "–" if math.isnan(value) else _format_fixed(value, 3)
