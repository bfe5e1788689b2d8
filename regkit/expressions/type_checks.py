"""Check an expression against the kinds and the levels of a table's columns, with corrections."""

import difflib
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from regkit.expressions.columns import encode_labels, infer_kind, to_numbers
from regkit.expressions.corrections import (
    DATE_PATTERN,
    Correction,
    SyntaxChecker,
    apply_corrections,
    build_correction_error,
    format_iso_date,
    get_operator,
    quote_text,
)
from regkit.expressions.parser import Token, parse_expression
from regkit.expressions.syntax import COMPARISONS
from regkit.messages import Message, RegkitError, _, build_unknown_name_error

# Levels beyond this many are not searched for a close match.
MAX_SUGGESTED_LEVELS = 10_000
_NUMBER = r"-?\d+(?:[.,]\d+)?"


class Comparison(NamedTuple):
    """A column compared with the tokens `value`."""

    column: str
    operator: str
    value: list[Token]


@dataclass(frozen=True)
class _TypeChecker(SyntaxChecker):
    """The rules that need the kinds and the levels of the columns, too."""

    frame: pd.DataFrame
    has_label: Callable[[str, str], bool]

    def list_rules(self) -> Iterable[Callable[[int], Correction | None]]:
        return (
            self.correct_unquoted_date,
            self.correct_pi,
            self.correct_comparison,
            self.correct_decimal_comma,
            self.correct_bare_value,
            self.correct_bare_column,
        )

    def is_column(self, token: Token) -> bool:
        return token.kind in ("name", "quoted") and token.value in self.columns

    def correct_decimal_comma(self, index: int) -> Correction | None:
        """`x > 10,5`."""
        token = self.tokens[index]
        match = re.match(r"\d+,\d+", self.text[token.start :]) if token.kind == "number" else None
        if not match or self.is_separator(index + 1):
            return None
        reason = _("A number takes a decimal point and no thousands separator, unlike {text}.", text=match[0])
        # 10,000 is a whole number more often than a decimal one.
        is_grouped = re.fullmatch(r"[1-9]\d*,\d00", match[0])
        return Correction(
            token.start, token.start + match.end(), match[0].replace(",", "" if is_grouped else "."), reason
        )

    def is_separator(self, index: int) -> bool:
        """Return whether the comma at `index` separates items. In `max(x, 0,5)` it does not."""
        if (opening := self.list_openings.get(index)) is None:
            return False
        is_between_constants = index - 2 in self.list_openings and index + 2 in self.list_openings
        return not (is_between_constants and self.get_list_owner(opening) in ("min", "max"))

    def find_listed_value(self, index: int) -> Comparison | None:
        """Return the item of `column in (…)` after the bracket or comma at `index`, as a comparison."""
        tokens, opening = self.tokens, self.list_openings[index]
        if self.get_list_owner(opening) not in ("in", "%in%") or tokens[index].value in ")]":
            return None
        column_index = opening - 2 - (tokens[opening - 1].value == "c")
        column_index -= tokens[column_index][:2] == ("name", "not")
        end = index + 1
        while not self.is_boundary(end):
            end += 1
        column, is_item = tokens[column_index], self.list_openings.get(end) == opening and end > index + 1
        if is_item and self.is_column(column) and self.is_boundary(column_index - 1):
            return Comparison(column.value, "==", tokens[index + 1 : end])
        return None

    def correct_bare_column(self, index: int) -> Correction | None:
        """`x and y > 0`, which does not compare `x`."""
        token = self.tokens[index]
        if not (self.is_column(token) and self.is_boundary(index - 1) and self.is_boundary(index + 1)):
            return None
        neighbours = {get_operator(self.tokens[index - 1]), get_operator(self.tokens[index + 1])}
        column = self.frame[token.value]
        if neighbours.isdisjoint("&|") or infer_kind(column) == "category":
            return None
        numbers = to_numbers(column)
        if np.isin(numbers[~np.isnan(numbers)], (0, 1)).all():
            return None
        following = self.tokens[index + 3 : index + 5]
        is_followed = (
            not self.is_boundary(index + 4)
            and get_operator(following[0]) in COMPARISONS
            and self.is_boundary(index + 5)
        )
        comparison = self.text[following[0].start : following[1].end] if is_followed else "!= 0"
        reason = _("{text} is a value, where a comparison is needed.", text=token.value)
        return Correction(token.end, token.end, f" {comparison}", reason)

    def find_comparison(self, index: int) -> Comparison | None:
        """Return the comparison of a column with a constant, if the token at `index` is its operator."""
        tokens, operator = self.tokens, get_operator(self.tokens[index])
        if operator not in COMPARISONS:
            return self.find_listed_value(index) if index in self.list_openings else None
        for step in (1, -1):
            end = index + step
            while not self.is_comparison_boundary(end):
                end += step
            value, column = tokens[min(index, end) + 1 : max(index, end)], tokens[index - step]
            if (
                self.is_column(column)
                and self.is_comparison_boundary(index - 2 * step)
                and value
                and not any(map(self.is_column, value))
                and get_operator(tokens[end]) != "()"[step < 0]
            ):
                return Comparison(column.value, operator, value)
        return None

    def is_comparison_boundary(self, index: int) -> bool:
        return self.is_boundary(index) or get_operator(self.tokens[index]) in COMPARISONS

    def correct_comparison(self, index: int) -> Correction | None:
        """A constant of another type than its column, or a level that the column lacks."""
        if not (comparison := self.find_comparison(index)):
            return None
        name, operator, value = comparison
        start, end = value[0].start, value[-1].end
        is_quoted = len(value) == 1 and value[0].kind == "text"
        text = value[0].value if is_quoted else self.text[start:end]
        if not is_quoted and any(token.kind in ("text", "quoted") for token in value):
            return None
        column, is_equality = self.frame[name], operator in ("==", "!=")
        match infer_kind(column):
            case "date":
                result = _correct_date(name, text, is_quoted)
            case "number":
                result = _correct_number(column, text, is_quoted, is_equality)
                if not result and is_quoted and is_equality and not self.has_label(name, text):
                    raise _build_unknown_level_error(name, text, [])
            case _:
                is_boolean = pd.api.types.infer_dtype(column) == "boolean"
                is_numeric_use = is_boolean and not is_quoted and all(token.kind != "name" for token in value)
                result = (
                    self.correct_label(name, text, is_quoted) if is_equality and not is_numeric_use else None
                )
        return Correction(start, end, *result) if result else None

    def correct_label(self, name: str, text: str, is_quoted: bool) -> tuple[str, Message] | None:
        """`region == Nord` and `region != "nord"`."""
        if self.has_label(name, text):
            reason = _("{name} holds labels, which go in quotes.", name=name)
            return None if is_quoted else (quote_text(text), reason)
        labels = encode_labels(self.frame[name])[1][:MAX_SUGGESTED_LEVELS]
        labels_by_key = {label.casefold(): label for label in labels}
        if not (matches := difflib.get_close_matches(text[:200].casefold(), labels_by_key, n=1)):
            raise _build_unknown_level_error(name, text, labels)
        return quote_text(labels_by_key[matches[0]]), _build_unknown_level_error(name, text, []).message


def _build_unknown_level_error(name: str, text: str, labels: list[str]) -> RegkitError:
    return build_unknown_name_error(
        _("No row has {name} equal to {level}.", name=name, level=text), text, labels
    )


def _correct_date(name: str, text: str, is_quoted: bool) -> tuple[str, Message] | None:
    """`day >= 2024` and `day >= "31/01/2024"`."""
    reason = _('{name} holds dates, which are written in quotes, as in "2024-12-31".', name=name)
    if is_quoted:
        is_local = (match := DATE_PATTERN.fullmatch(text)) and match["second"]
        return (quote_text(date), reason) if is_local and (date := format_iso_date(text)) else None
    if re.fullmatch(r"[12]\d{3}(-\d\d|\d{4})?", text):
        return quote_text(text), reason
    raise RegkitError(reason)


def _correct_number(
    column: pd.Series, text: str, is_quoted: bool, is_equality: bool
) -> tuple[str, Message] | None:
    """`x > "10"`, and an integer that float64 would round."""
    if not re.fullmatch(_NUMBER, text):
        return None
    is_long_integer = column.dtype.kind in "iu" and text.lstrip("-").isdigit() and abs(float(text)) >= 2**53
    if is_equality and is_long_integer:
        return (
            None
            if is_quoted
            else (quote_text(text), _("{text} has too many digits to compare as a number.", text=text))
        )
    if is_quoted and not (is_equality and re.fullmatch(r"-?(0|[1-9]\d*)(\.\d*[1-9])?", text)):
        return text.replace(",", "."), _("{name} holds numbers, which take no quotes.", name=str(column.name))
    return None


def check_expression(text: str, frame: pd.DataFrame, has_label: Callable[[str, str], bool]) -> None:
    """Type-check the expression `text` against the columns of `frame`; raise with the corrected text.

    `has_label(column, label)` tells whether any row of the table has that label.
    """
    corrected_text, reason = apply_corrections(
        text, lambda text: _TypeChecker(text, frame.columns, frame, has_label)
    )
    parse_expression(corrected_text, frame.columns)
    if reason:
        raise build_correction_error(reason, corrected_text)
