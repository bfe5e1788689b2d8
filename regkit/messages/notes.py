"""User-facing notes and errors."""

import difflib
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass

from regkit.messages.message import Message, _


@dataclass(frozen=True, repr=False)
class Note:
    """A message attached to a result. `code` is machine-readable; `warning` marks a caveat on the results."""

    message: Message
    code: str = ""
    warning: bool = False

    def __str__(self) -> str:
        return str(self.message)

    def __repr__(self) -> str:
        return f"Note({str(self)!r})"


class RegkitError(Exception):
    """An error in the data, the formula or the options, which the user can correct."""

    def __init__(self, message: Message, code: str = "") -> None:
        super().__init__(message, code)
        self.message = message
        self.code = code

    def __str__(self) -> str:
        return str(self.message)


def _normalize_name(name: str) -> str:
    """Return `name` case-folded and without diacritics."""
    return "".join(c for c in unicodedata.normalize("NFKD", name.casefold()) if not unicodedata.combining(c))


def build_unknown_name_error(message: Message, name: str, choices: Iterable[str]) -> RegkitError:
    """Return an error with `message`, followed by the closest match to `name`, or else by all `choices`."""
    choices_by_key = {_normalize_name(choice): choice for choice in choices}
    normalized_name = _normalize_name(name[:200])
    close_matches = difflib.get_close_matches(normalized_name, choices_by_key, n=1) or [
        c for c in choices_by_key if c.startswith(normalized_name)
    ]
    if close_matches:
        return RegkitError(
            _("{problem} Did you mean {name}?", problem=message, name=choices_by_key[close_matches[0]])
        )
    if not choices_by_key:
        return RegkitError(message)
    return RegkitError(
        _("{problem} Choose from {names}.", problem=message, names=list(choices_by_key.values()))
    )
