"""Messages stored as an English template with values, and translated at render time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from string import Formatter
from typing import Any

lazy from babel.lists import format_list

from regkit.messages.language import get_language, get_locale, translate_template
from regkit.messages.numbers import format_number, format_p_value, format_percentage

MAX_LIST_ITEMS = 8

TextEscaper = Callable[[str], str]


@dataclass(frozen=True, repr=False)
class Message:
    """A lazily translated template with its values.

    Values are formatted by type: a `str` is user-supplied text, a `Message` is translated recursively,
    a number is localised, and a list is joined as "a, b and c".

    Format specs: `{x:%}` a percentage, `{x:p}` "p = 0.012" or "p < 0.001", `{x:5}` five significant digits,
    `{x:d}` an integer without grouping, `{x:or}` a list of alternatives.
    """

    forms: tuple[str, ...]
    values: tuple[tuple[str, Any], ...] = ()

    def render(self, quote: TextEscaper = str) -> str:
        """Return the text in the current language, applying `quote` to each user-supplied string."""
        values = dict(self.values)
        segments = Formatter().parse(translate_template(self.forms, values.get("n", 1)))
        return "".join(
            literal_text + (_format_value(values[field_name], format_spec or "", quote) if field_name else "")
            for literal_text, field_name, format_spec, _conversion in segments
        )

    def __str__(self) -> str:
        return self.render()

    def __repr__(self) -> str:
        return repr(self.render())


def _(template: str, /, **values: Any) -> Message:
    """Mark a literal template for translation."""
    return Message((template,), _freeze_values(values))


def ngettext(singular: str, plural: str, n: int, /, **values: Any) -> Message:
    """Like `_`, for a template that depends on the count `{n}`."""
    return Message((singular, plural), _freeze_values({"n": int(n), **values}))


def format_linear_expression(terms: Sequence[tuple[float, str]], digits: int = 4) -> Message:
    """Format (coefficient, name) `terms` as in "2 + 0.5 × a − b". The constant has an empty name."""
    template = ""
    values: dict[str, Any] = {}
    for term_index, (coefficient, name) in enumerate(terms):
        magnitude = abs(float(f"{coefficient:.12g}"))
        values |= {f"size{term_index}": magnitude, f"name{term_index}": name}
        factors = [f"{{size{term_index}:{digits}}}"] * (not name or abs(magnitude - 1) > 1e-9) + [
            f"{{name{term_index}}}"
        ] * bool(name)
        template += ((" + ", " − ") if term_index else ("", "−"))[int(coefficient < 0)] + " × ".join(factors)
    return Message((template or "0",), _freeze_values(values))


def _freeze_values(values: dict[str, Any]) -> tuple[tuple[str, Any], ...]:
    """Convert `values` to a hashable tuple of pairs, with lists converted to tuples."""
    return tuple([(name, tuple(v) if isinstance(v, list) else v) for name, v in values.items()])


def _format_value(value: Any, format_spec: str, quote: TextEscaper) -> str:
    if isinstance(value, Message):
        return value.render(quote)
    if isinstance(value, tuple):
        return _format_items(value, format_spec, quote)
    if not isinstance(value, Real):
        return quote(str(value))
    if format_spec == "%":
        return format_percentage(float(value))
    if format_spec == "p":
        formatted_value = format_p_value(float(value))
        return f"p {formatted_value}" if formatted_value.startswith("<") else f"p = {formatted_value}"
    if format_spec == "d":
        return f"{value:.0f}"
    return format_number(float(value), 16 if isinstance(value, Integral) else int(format_spec or 3))


def _format_items(items: Sequence[Any], format_spec: str, quote: TextEscaper) -> str:
    """Join `items` as a localised list, truncated after `MAX_LIST_ITEMS`."""
    formatted_items = [
        _format_value(item, "" if format_spec == "or" else format_spec, quote)
        for item in items[:MAX_LIST_ITEMS]
    ]
    if len(items) > MAX_LIST_ITEMS:
        formatted_items.append(str(ngettext("{n} other", "{n} others", len(items) - MAX_LIST_ITEMS)))
    # British English lists have no comma before "and".
    list_locale = get_locale("en_GB" if get_language() == "en" else get_language())
    return format_list(formatted_items, "or" if format_spec == "or" else "standard", locale=list_locale)
