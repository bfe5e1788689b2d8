"""Notes and ambiguity errors of the reader, each with the options that select another interpretation."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from regkit.messages import Message, Note, RegkitError, _, ngettext
from regkit.tables.options import OptionChanges


@dataclass(frozen=True)
class Alternative:
    """Another interpretation of the file, selected by `options.changed(alternative.changes)`."""

    label: Message
    changes: OptionChanges


def make_alternative(label: Message, /, **changes: Any) -> Alternative:
    return Alternative(label, tuple(changes.items()))


@dataclass(frozen=True, repr=False)
class ReadingNote(Note):
    """A note on a reading decision. `lines` is complete; the message lists only the first few."""

    lines: tuple[int, ...] = ()
    column: str | None = None
    alternatives: tuple[Alternative, ...] = ()


class Ambiguous(RegkitError):
    """Raised when the file has several valid interpretations and no evidence selects one.

    `assumed` holds the option changes that an earlier release applied silently. Saved analyses depend on
    them.
    """

    def __init__(
        self, question: Message, alternatives: tuple[Alternative, ...], assumed: OptionChanges = ()
    ) -> None:
        settings = [
            f"{name}={value!r}" for alternative in alternatives for name, value in alternative.changes
        ]
        message = _("{question} Set the option {settings:or}.", question=question, settings=settings)
        super().__init__(message, "ambiguous")
        self.args = (question, alternatives)
        self.question = question
        self.alternatives = alternatives
        self.assumed = assumed


def make_note(
    code: str,
    message: Message,
    *alternatives: Alternative,
    lines: ArrayLike = (),
    column: str | None = None,
    warning: bool = False,
) -> ReadingNote:
    """Build a `ReadingNote`, appending the line numbers in `lines`, if any, to `message`."""
    line_numbers = tuple(np.asarray(lines).tolist())
    if line_numbers:
        location = ngettext("line {lines:d}", "lines {lines:d}", len(line_numbers), lines=line_numbers)
        message = _("{sentence} See {where}.", sentence=message, where=location)
    return ReadingNote(message, code, warning, line_numbers, column, alternatives)


def truncate_texts(texts: Iterable[str]) -> list[str]:
    """Truncate each of `texts` to 40 characters, for quotation in a message."""
    return [text if len(text) <= 40 else text[:39] + "…" for text in texts]
