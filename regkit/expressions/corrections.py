"""Refuse text that would not mean what its author intends, and show the corrected text.

Each rule inspects the tokens from one index on, so that a correction keeps the rest of the text as typed.
"""

import re
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import pandas as pd

from regkit.expressions.parser import OPERATOR_ALIASES, Token, tokenize
from regkit.expressions.syntax import COMPARISONS, SIGNATURES, Text, format_expression
from regkit.messages import Message, RegkitError, _

MAX_CORRECTIONS = 20
_TIME = r"(?P<time>[ T]\d\d?:\d\d(?::\d\d)?)?"
_ISO_DATE = r"\d{4}(?P<first>[-/.])\d\d?(?P=first)\d\d?"
_LOCAL_DATE = r"\d\d?(?P<second>[-/.])\d\d?(?P=second)\d{4}"
DATE_PATTERN = re.compile(rf"(?P<day>{_ISO_DATE}|{_LOCAL_DATE}){_TIME}(?![\w.])")


class Correction(NamedTuple):
    """Replace the characters from `start` to `end` with `replacement`, because of `reason`."""

    start: int
    end: int
    replacement: str
    reason: Message


def quote_text(text: str) -> str:
    return format_expression(Text(text))


def get_operator(token: Token) -> str:
    return OPERATOR_ALIASES.get(token.value, token.value) if token.kind in ("symbol", "name") else ""


def format_iso_date(text: str) -> str | None:
    """Return the date `text` in ISO 8601, reading the day before the month where both are possible."""
    if not (match := DATE_PATTERN.fullmatch(text)):
        return None
    parts = re.split(r"\D", match["day"])
    candidates = [parts] if match["first"] else [parts[::-1], [parts[2], parts[0], parts[1]]]
    dates = (pd.to_datetime("-".join(parts), format="%Y-%m-%d", errors="coerce") for parts in candidates)
    return next((f"{date:%Y-%m-%d}{match['time'] or ''}" for date in dates if pd.notna(date)), None)


@dataclass(frozen=True)
class SyntaxChecker:
    """The rules that need only the names of the columns."""

    text: str
    columns: Collection[str]

    @cached_property
    def tokens(self) -> list[Token]:
        return tokenize(self.text)

    @cached_property
    def list_openings(self) -> dict[int, int]:
        """For each bracket and comma of a list of arguments or values, the index of the opening bracket."""
        openings: dict[int, int] = {}
        stack: list[int] = []
        for index, operator in enumerate(map(get_operator, self.tokens)):
            if operator in ("(", "["):
                stack.append(index)
                if self.get_list_owner(index) in ("in", "%in%", *SIGNATURES):
                    openings[index] = index
            elif stack and operator in (",", ")", "]"):
                opening = stack[-1] if operator == "," else stack.pop()
                if opening in openings:
                    openings[index] = opening
        return openings

    def get_list_owner(self, opening: int) -> str:
        """Return the function or operator before the bracket at the index `opening`."""
        owner = get_operator(self.tokens[opening - 1])
        return get_operator(self.tokens[opening - 2]) if owner == "c" else owner

    def list_rules(self) -> Iterable[Callable[[int], Correction | None]]:
        return self.correct_unquoted_date, self.correct_pi, self.correct_bare_value

    def find_correction(self) -> Correction | None:
        corrections = (rule(index) for rule in self.list_rules() for index in range(len(self.tokens) - 1))
        return next(filter(None, corrections), None)

    def is_boundary(self, index: int) -> bool:
        """Return whether a comparison cannot extend over the token at `index`."""
        is_outside = not 0 <= index < len(self.tokens) - 1
        return is_outside or index in self.list_openings or get_operator(self.tokens[index]) in (*"&|()!",)

    def correct_pi(self, index: int) -> Correction | None:
        """`2 * pi`, where no column has that name."""
        token = self.tokens[index]
        if token[:2] != ("name", "pi") or "pi" in self.columns or self.tokens[index + 1].value == "(":
            return None
        # Beside a comparison, it is more probably a label without its quotes.
        if get_operator(self.tokens[index - 1]) in ("==", "!="):
            return None
        return Correction(token.start, token.end, "pi()", _("There is no column named {name}.", name="pi"))

    def correct_unquoted_date(self, index: int) -> Correction | None:
        """`day >= 2024-02-01`, which is a subtraction."""
        token = self.tokens[index]
        match = DATE_PATTERN.match(self.text, token.start) if token.kind == "number" else None
        if not match:
            return None
        reason = _("Without quotes, {text} is arithmetic rather than a date.", text=match[0])
        return Correction(token.start, match.end(), quote_text(format_iso_date(match[0]) or match[0]), reason)

    def find_bare_value_end(self, index: int) -> int | None:
        """If the token at `index` is `and` or `or` before a lone constant, return the index after that."""
        if get_operator(self.tokens[index]) not in ("&", "|"):
            return None
        end = index + 2 + (get_operator(self.tokens[index + 1]) == "-")
        kind, value = self.tokens[end - 1][:2]
        is_constant = kind in ("number", "text") or (kind == "name" and value not in self.columns)
        return end if is_constant and self.is_boundary(end) and self.tokens[end].value != "(" else None

    def correct_bare_value(self, index: int) -> Correction | None:
        """`x == 339 or 107`, which is always true."""
        tokens = self.tokens
        if not (end := self.find_bare_value_end(index)):
            return None
        start, depth, operator_index = index, 0, None
        while start and (depth or tokens[start - 1].value == ")" or not self.is_boundary(start - 1)):
            start -= 1
            depth += {")": 1, "(": -1}.get(get_operator(tokens[start]), 0)
            if not depth and get_operator(tokens[start]) in COMPARISONS:
                operator_index = start
        if operator_index is None:
            return None
        operator, connective = get_operator(tokens[operator_index]), tokens[index].value
        if operator in ("==", "!="):
            connective = ("or", "and")[operator == "!="] if connective.isalpha() else "|&"[operator == "!="]
        subject = self.text[tokens[start].start : tokens[operator_index].end]
        reason = _(
            "{text} is a value, where a comparison is needed.",
            text=self.text[tokens[index + 1].start : tokens[end - 1].end],
        )
        while next_end := self.find_bare_value_end(end):
            end = next_end
        # The comparisons must stay together beside an operator that binds more tightly.
        if {get_operator(tokens[start - 1]), get_operator(tokens[end])} & {"&", "!"}:
            span = tokens[start].start, tokens[end - 1].end
            return Correction(*span, f"({self.text[slice(*span)]})", reason)
        return Correction(tokens[index].start, tokens[index + 1].start, f"{connective} {subject} ", reason)


def apply_corrections(
    text: str, create_checker: Callable[[str], SyntaxChecker]
) -> tuple[str, Message | None]:
    """Return `text` with its faults corrected, and the reason for the first correction, if any."""
    first_reason = None
    for _round in range(MAX_CORRECTIONS):
        if not (correction := create_checker(text).find_correction()):
            break
        text = text[: correction.start] + correction.replacement + text[correction.end :]
        first_reason = first_reason or correction.reason
    return text, first_reason


def build_correction_error(reason: Message, corrected_text: str) -> RegkitError:
    return RegkitError(_("{problem} Write: {text}", problem=reason, text=corrected_text), "expression")


def check_syntax(text: str, columns: Collection[str]) -> None:
    """Raise `RegkitError`, with the corrected text, if `text` has an unquoted date or a bare value."""
    corrected_text, reason = apply_corrections(text, lambda text: SyntaxChecker(text, columns))
    if reason:
        raise build_correction_error(reason, corrected_text)
