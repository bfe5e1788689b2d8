"""Parse and format the numbers of text inputs. A browser's number input drops a decimal comma."""

import math
import re

from regkit.messages import Message, RegkitError, _, get_language

_ENGLISH_GROUPING_PATTERN = r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?"


def parse_typed_number(text: str, label: Message | str) -> float | None:
    """Return the number in `text`, or None if it is blank. `label` names the input in an error.

    A point or a comma is the decimal mark, except that in English a comma may group thousands.
    """
    if not (compact_text := "".join(text.split()).replace("−", "-")):
        return None
    is_grouped = get_language() == "en" and re.fullmatch(_ENGLISH_GROUPING_PATTERN, compact_text)
    try:
        number = float(compact_text.replace(",", "" if is_grouped else "."))
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise RegkitError(_("{control} must be a number, not {text}.", control=label, text=text[:40]))
    return number


def format_typed_number(number: float | None, digits: int) -> str:
    """Return `number` with up to `digits` significant digits and the language's decimal mark."""
    text = "" if number is None else f"{number:.{digits}g}"
    return text if get_language() == "en" else text.replace(".", ",")
