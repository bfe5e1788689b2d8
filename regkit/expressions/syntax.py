"""The expression syntax tree, and its conversion back to text."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

UFUNCS: dict[str, np.ufunc] = {
    "I": np.positive,
    "log": np.log,
    "log10": np.log10,
    "log1p": np.log1p,
    "sqrt": np.sqrt,
    "exp": np.exp,
    "abs": np.abs,
    "sin": np.sin,
    "cos": np.cos,
}
DATE_PARTS = ("year", "quarter", "month", "week", "day", "weekday", "yearday", "hour")
# For each other function, its minimum and maximum argument counts, and an example.
SIGNATURES: dict[str, tuple[int, float, str]] = {
    "ifelse": (3, 3, "ifelse(x > 0, x, 0)"),
    "min": (2, math.inf, "min(x, 100)"),
    "max": (2, math.inf, "max(x, 0)"),
    "round": (1, 2, "round(x, 2)"),
    "is_missing": (1, 1, "is_missing(x)"),
    "pi": (0, 0, "pi()"),
    **{name: (1, 1, f"{name}(date)") for name in DATE_PARTS},
}
# The functions that can be a formula's term. There, `month` and `weekday` are factors, not expressions.
FUNCTIONS = tuple(name for name in (*UFUNCS, *SIGNATURES) if name not in ("month", "weekday"))
COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")
# The operator that gives the same result when the operands are swapped.
MIRRORED_COMPARISONS = dict(zip(COMPARISONS, ("==", "!=", ">", ">=", "<", "<="), strict=True))
# Operator precedence, as in R. A higher value binds more tightly.
PRECEDENCE = {"|": 1, "&": 2, **dict.fromkeys(COMPARISONS, 4), "+": 5, "-": 5, "*": 6, "/": 6, "^": 8}
PREFIX_PRECEDENCE = {"!": 3, "-": 7}
IDENTIFIER_PATTERN = r"[^\W\d][\w.]*"


@dataclass(frozen=True)
class Number:
    value: float


@dataclass(frozen=True)
class Text:
    value: str


@dataclass(frozen=True)
class Unary:
    operator: str
    operand: Expression


@dataclass(frozen=True)
class Binary:
    operator: str
    left: Expression
    right: Expression


@dataclass(frozen=True)
class Call:
    function: str
    operand: Expression


@dataclass(frozen=True)
class Function:
    """A call of a function in `SIGNATURES`."""

    name: str
    arguments: tuple[Expression, ...]


@dataclass(frozen=True)
class Membership:
    """`operand in (values)`, where the values are constants."""

    operand: Expression
    values: tuple[Expression, ...]


# A bare `str` is a column's name, so that a model of 20,000 columns builds no objects.
Expression = str | Number | Text | Unary | Binary | Call | Function | Membership


def quote_name(name: str) -> str:
    """Return the column `name` in formula syntax, with backticks unless it is an identifier."""
    return name if re.fullmatch(IDENTIFIER_PATTERN, name) else _quote_text(name, "`")


def _quote_text(text: str, quote: str) -> str:
    return quote + text.replace("\\", "\\\\").replace(quote, "\\" + quote) + quote


def format_expression(
    node: Expression, format_name: Callable[[str], str] = quote_name, min_precedence: int = 0
) -> str:
    """Format `node` as text that parses back to it. With `format_name=str`, give a label without backticks.

    The text is parenthesised if the precedence of `node` is below `min_precedence`.
    """
    match node:
        case str():
            return format_name(node)
        case Number(value):
            return repr(value).removesuffix(".0")
        case Text(value):
            return _quote_text(value, '"')
        case Call(function, operand):
            return f"{function}({format_expression(operand, format_name)})"
        case Function(name, arguments):
            return f"{name}({', '.join(format_expression(argument, format_name) for argument in arguments)})"
        case Membership(operand, values):
            precedence, items = PRECEDENCE["=="], ", ".join(map(format_expression, values))
            text = f"{format_expression(operand, format_name, precedence + 1)} in ({items})"
        case Unary(operator, operand):
            precedence = PREFIX_PRECEDENCE[operator]
            text = operator + format_expression(operand, format_name, precedence)
        case Binary(operator, left, right):
            precedence, is_power = PRECEDENCE[operator], operator == "^"
            text = (operator if operator in "^/" else f" {operator} ").join(
                [
                    # Without parentheses, a comparison on the left would read as a range.
                    format_expression(left, format_name, precedence + (is_power or operator in COMPARISONS)),
                    format_expression(right, format_name, precedence + (not is_power)),
                ]
            )
    return f"({text})" if precedence < min_precedence else text


def list_operands(node: Expression) -> tuple[Expression, ...]:
    """Return the children of `node`."""
    match node:
        case Unary(operand=operand) | Call(operand=operand) | Membership(operand=operand):
            return (operand,)
        case Binary(left=left, right=right):
            return left, right
        case Function(arguments=arguments):
            return arguments
    return ()


def find_columns(node: Expression) -> tuple[str, ...]:
    """Return the distinct column names in `node`, in order of appearance."""
    if isinstance(node, str):
        return (node,)
    return tuple(dict.fromkeys(name for operand in list_operands(node) for name in find_columns(operand)))


def reads_as_number(node: Expression, name: str) -> bool:
    """Return whether `node` reads the column `name` otherwise than through a date part or `is_missing`."""
    if isinstance(node, Function) and node.name in (*DATE_PARTS, "is_missing"):
        return False
    return node == name or any(reads_as_number(operand, name) for operand in list_operands(node))


def detects_missing(node: Expression) -> bool:
    """Return whether `node` calls `is_missing`, so that it must see columns before any imputation."""
    is_call = isinstance(node, Function) and node.name == "is_missing"
    return is_call or any(map(detects_missing, list_operands(node)))


def is_condition(node: Expression) -> bool:
    """Return whether `node` is a comparison, a logical operation or another test."""
    if isinstance(node, Binary | Unary):
        return node.operator in (*COMPARISONS, "&", "|", "!")
    return isinstance(node, Membership) or (isinstance(node, Function) and node.name == "is_missing")
