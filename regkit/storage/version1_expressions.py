"""Rewrite the expressions of format version 1 so that they keep their values.

Version 1 read `a < x < b` as `(a < x) < b` and a date as its first instant. It also accepted an unquoted date
as arithmetic, and a number as an operand of `and` and `or`.
"""

import re
from contextlib import suppress
from dataclasses import replace

from regkit.expressions import (
    Binary,
    Call,
    Expression,
    ExpressionParser,
    Number,
    Text,
    Unary,
    check_syntax,
    format_expression,
)
from regkit.expressions.dates import parse_date_bounds
from regkit.expressions.parser import UniversalNameSet
from regkit.messages import RegkitError


class _Version1Parser(ExpressionParser):
    """A parser of version 1 text. `has_chain` records whether it met a chain of comparisons."""

    has_chain = False

    def extend_comparison(self, chain: Expression, comparison: Binary) -> Expression:
        self.has_chain = True
        return replace(comparison, left=chain)

    def migrate_next_expression(self) -> tuple[int, int, str]:
        """Parse one expression, and return its start, its end and the text that replaces it."""
        start, self.has_chain = self.token.start, False
        node = self.parse_binary()
        end = self.tokens[self.position - 1].end
        text, migrated_node = self.text[start:end], _migrate_node(node)
        is_unchanged = migrated_node == node and not self.has_chain and _passes_syntax_check(text)
        return start, end, text if is_unchanged else format_expression(migrated_node)


def _passes_syntax_check(text: str) -> bool:
    try:
        check_syntax(text, UniversalNameSet())
    except RegkitError:
        return False
    return True


def _migrate_node(node: Expression) -> Expression:
    match node:
        case Binary("==" | "!=" | "<=" | ">" as operator, str(name), Text(text)):
            return Binary(operator, name, Text(_format_first_instant(text, operator)))
        case Binary("==" | "!=" as operator, Text(text), str(name)):
            return Binary(operator, Text(_format_first_instant(text, operator)), name)
        case Binary("&" | "|" as operator, left, Number() | Unary("-", Number()) as right):
            return Binary(operator, _migrate_node(left), Binary("!=", right, Number(0.0)))
        case Binary(operator, left, right):
            return Binary(operator, _migrate_node(left), _migrate_node(right))
        case Unary() | Call():
            return replace(node, operand=_migrate_node(node.operand))
    return node


def _format_first_instant(text: str, operator: str) -> str:
    """Return the first instant of the date `text`, or `text` itself if it is not a date."""
    # With == and !=, a year is more probably the label of a level. Any other label ignores the suffix.
    if operator in ("==", "!=") and re.fullmatch(r"\d{4}", text):
        return text
    with suppress(RegkitError):
        start, end = parse_date_bounds(text)
        if start != end:
            return f"{text} 00:00:00"
    return text


def migrate_expression(text: str) -> str:
    """Return the expression `text` in version 2. Text that does not parse is returned unchanged."""
    with suppress(RegkitError):
        start, end, replacement = _Version1Parser(text, UniversalNameSet()).migrate_next_expression()
        return text[:start] + replacement + text[end:]
    return text


def migrate_formula(text: str) -> str:
    """Return the formula `text` with the first argument of each function in version 2."""
    fragments, copied_end = [], 0
    with suppress(RegkitError):
        parser = _Version1Parser(text, UniversalNameSet())
        while parser.token.kind != "end":
            is_call = parser.is_at_call()
            parser.position += 1 + is_call
            if is_call:
                start, end, replacement = parser.migrate_next_expression()
                fragments += [text[copied_end:start], replacement]
                copied_end = end
    return "".join([*fragments, text[copied_end:]])


def migrate_coefficient_name(name: str, variable_texts: list[str]) -> str:
    """Return the coefficient `name` with the label of each of `variable_texts` in version 2."""
    labels = {_unquote_names(text): _unquote_names(migrate_formula(text)) for text in variable_texts}
    pattern = "|".join(map(re.escape, sorted(labels, key=len, reverse=True)))
    return re.sub(pattern, lambda match: labels[match[0]], name) if labels else name


def _unquote_names(text: str) -> str:
    """Return `text` as a label, in which column names have no backticks."""
    return re.sub(
        r'"(?:\\.|[^"\\])*"|`((?:\\.|[^`\\])*)`',
        lambda match: match[0] if match[1] is None else re.sub(r"\\(.)", r"\1", match[1]),
        text,
    )
