"""Tests of hypotheses such as `TV = Radio`. The text is parsed, never executed.

A nonlinear equation is replaced by its tangent at the estimates, which is the delta method.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import cast

import numpy as np
import pandas as pd

from regkit.design import INTERCEPT
from regkit.expressions import (
    UFUNCS,
    Binary,
    Call,
    Expression,
    ExpressionParser,
    Number,
    Unary,
    find_columns,
    format_expression,
    quote_name,
)
from regkit.messages import Message, RegkitError, _, build_unknown_name_error
from regkit.models.inference.linear_fit import LinearFit
from regkit.models.printing import Printable, Printout
from regkit.solvers import Array

MAX_HYPOTHESIS_LENGTH = 5000
_DERIVATIVES: dict[str, Callable[[float], float]] = {
    "I": lambda _x: 1.0,
    "log": lambda x: 1 / x,
    "log10": lambda x: 1 / (x * np.log(10)),
    "log1p": lambda x: 1 / (1 + x),
    "sqrt": lambda x: 0.5 / np.sqrt(x),
    "exp": np.exp,
    "abs": np.sign,
    "sin": np.cos,
    "cos": lambda x: -np.sin(x),
}


@dataclass(frozen=True, eq=False, repr=False)
class Hypothesis(Printable):
    """The result of a joint F test. `differences` has a t test of each equation's left minus right side."""

    equations: tuple[str, ...]
    differences: pd.DataFrame
    f: float
    df: int
    df_residual: float
    p_value: float
    level: float
    is_linear: bool

    def format_conclusion(self) -> Message:
        if np.isnan(self.p_value):
            return _("This cannot be tested: the fit is exact, or too few rows or clusters bear on it.")
        message_values = {"equations": self.equations, "p": self.p_value}
        if self.p_value < 1 - self.level:
            return _("The data contradict {equations} ({p:p}).", **message_values)
        return _(
            "The data are compatible with {equations} ({p:p}), which does not prove it.", **message_values
        )

    def format_statistic(self) -> Message:
        statistic = _(
            "F = {f:4} on {df} and {df_residual} degrees of freedom.",
            f=self.f,
            df=self.df,
            df_residual=self.df_residual,
        )
        if self.is_linear:
            return statistic
        return _(
            "{statistic} The delta method is approximate, and fails for a divisor that could be 0.",
            statistic=statistic,
        )

    def build_printout(self) -> Printout:
        return Printout(self.format_conclusion(), self.differences, [self.format_statistic()])


def evaluate_hypothesis(fit: LinearFit, text: str) -> Hypothesis:
    """Parse the equations in `text` and test them jointly with the covariance of `fit`."""
    estimates = fit.coefficients["estimate"]
    sides = list(_split_equations(_parse_hypothesis(text, list(estimates.index))))
    with np.errstate(all="ignore"):
        constraints = np.array(
            [_to_linear_form(left, estimates) - _to_linear_form(right, estimates) for left, right in sides]
        )
    equations = tuple(
        f"{format_expression(left, str)} = {format_expression(right, str)}" for left, right in sides
    )
    for constraint, equation in zip(constraints, equations, strict=True):
        if not constraint[:-1].any() or not np.abs(constraint).max() < 1e100:
            raise RegkitError(_("{equation} says nothing that can be tested.", equation=equation))
    estimated_differences = constraints @ np.append(estimates.fillna(0), 1)
    combinations = constraints[:, :-1] @ np.nan_to_num(fit.coefficient_combinations)
    labels = [
        format_expression(left if right == Number(0) else Binary("-", left, right), str)
        for left, right in sides
    ]
    differences = pd.DataFrame(
        fit.uncertainty.test_combinations(combinations, estimated_differences, fit.level), labels
    )
    independent_rows = _find_independent_rows(constraints)
    joint_test = fit.uncertainty.compute_f_test(
        combinations[independent_rows], estimated_differences[independent_rows]
    )
    return Hypothesis(
        equations,
        differences,
        *joint_test,
        fit.level,
        all(_is_linear(side) for pair in sides for side in pair),
    )


class _CoefficientParser(ExpressionParser):
    """An expression parser whose identifiers are coefficient names."""

    def parse_column(self) -> str:
        if self.token.kind not in ("name", "quoted"):
            raise self.build_syntax_error(_("a coefficient's name"))
        if (name := self.pop_token().value) not in self.columns:
            raise build_unknown_name_error(
                _("The model has no coefficient named {name}.", name=name), name, self.columns
            )
        return name

    def is_at_call(self) -> bool:
        return self.token.value in UFUNCS and super().is_at_call()

    def build_syntax_error(self, expected: str | Message) -> RegkitError:
        return _build_syntax_error()


def _build_syntax_error() -> RegkitError:
    return RegkitError(
        _(
            "Write equations between coefficients and numbers, separated by commas, as in {example}.",
            example="a = b, 2*c = 0.5",
        )
    )


def _parse_hypothesis(text: str, coefficient_names: list[str]) -> Expression:
    """Parse `text`, after backtick-quoting the `coefficient_names`, which users type unquoted."""
    if not isinstance(text, str) or len(text) > MAX_HYPOTHESIS_LENGTH:
        raise _build_syntax_error()
    intercept_label = str(_("Intercept"))
    if INTERCEPT in coefficient_names and not any(intercept_label in name for name in coefficient_names):
        text = text.replace(intercept_label, INTERCEPT)
    referenced_names = [
        name for name in coefficient_names if name and name in text and not re.fullmatch(r"[\d.]+", name)
    ]
    choices = "|".join(map(re.escape, sorted(referenced_names, key=len, reverse=True))) or "(?!)"
    token_pattern = (
        rf"(?<![\w.])(?P<name>{choices})(?![\w.])|`(?:\\.|[^`\\])*`|(?P<decimal>(?<=\d),\d)|(?P<comma>[,;\n])"
    )

    def rewrite_token(match: re.Match[str]) -> str:
        if match["decimal"]:
            raise RegkitError(
                _("Write decimals with a point, and put a space after a comma between equations.")
            )
        if match["name"]:
            # Parentheses prevent a coefficient named `and` or `or` from being parsed as an operator.
            return f"({quote_name(match['name'])})"
        return " & " if match["comma"] else match[0]

    parser = _CoefficientParser(re.sub(token_pattern, rewrite_token, text.strip()), coefficient_names)
    node = parser.parse_binary()
    parser.expect_end()
    return node


def _split_equations(node: Expression) -> Iterator[tuple[Expression, Expression]]:
    """Yield the (left, right) sides of each equation. `a = b = c` gives two, and a bare `a` means `a = 0`."""
    if isinstance(node, Binary) and node.operator == "&":
        yield from _split_equations(node.left)
        yield from _split_equations(node.right)
        return
    sides: list[Expression] = []
    while isinstance(node, Binary) and node.operator == "==":
        sides.insert(0, node.right)
        node = node.left
    yield from pairwise([node, *(sides or [Number(0.0)])])


def _to_linear_form(node: Expression, estimates: pd.Series) -> Array:
    """Return the multiplier of each coefficient in the tangent of `node`, followed by the constant term."""
    linear_form, point = np.zeros(len(estimates) + 1), np.append(np.nan_to_num(estimates.to_numpy()), 1)
    match node:
        case str():
            if np.isnan(estimates[node]):
                raise RegkitError(_("{name} was left out of the fit, so it cannot be tested.", name=node))
            linear_form[estimates.index.get_loc(node)] = 1
            return linear_form
        case Number(value):
            linear_form[-1] = value
            return linear_form
        case Unary("-", operand):
            return -_to_linear_form(operand, estimates)
        case Call(function, operand):
            form = _to_linear_form(operand, estimates)
            value = form @ point
            return _build_tangent(UFUNCS[function](value), _DERIVATIVES[function](value) * form, point)
        case Binary("+" | "-" | "*" | "/" | "^" as operator, left, right):
            left_form, right_form = _to_linear_form(left, estimates), _to_linear_form(right, estimates)
            if operator in "+-":
                return left_form + right_form if operator == "+" else left_form - right_form
            if operator != "^" and not right_form[:-1].any():
                return cast(
                    "Array", left_form * right_form[-1] if operator == "*" else left_form / right_form[-1]
                )
            if operator == "*" and not left_form[:-1].any():
                return cast("Array", left_form[-1] * right_form)
            a, b = left_form @ point, right_form @ point
            if operator == "*":
                return _build_tangent(a * b, b * left_form + a * right_form, point)
            if operator == "/":
                return _build_tangent(a / b, (left_form - a / b * right_form) / b, point)
            exponent_part = a**b * np.log(a) * right_form if right_form[:-1].any() else 0
            return _build_tangent(a**b, b * a ** (b - 1) * left_form + exponent_part, point)
    raise RegkitError(
        _(
            "{part} cannot be tested: use arithmetic on coefficients, and =.",
            part=format_expression(node, str),
        )
    )


def _build_tangent(value: float, derivatives: Array, point: Array) -> Array:
    """Return the linear form with the multipliers of `derivatives` that equals `value` at `point`."""
    return np.append(derivatives[:-1], value - derivatives[:-1] @ point[:-1])


def _is_linear(node: Expression) -> bool:
    match node:
        case Unary(operand=operand) | Call("I", operand):
            return _is_linear(operand)
        case Binary("+" | "-", left, right):
            return _is_linear(left) and _is_linear(right)
        case Binary("*" | "/", left, right) if not find_columns(right):
            return _is_linear(left)
        case Binary("*", left, right) if not find_columns(left):
            return _is_linear(right)
    return isinstance(node, str) or not find_columns(node)


def _find_independent_rows(constraints: Array) -> list[int]:
    """Return the indices of the `constraints` that are linearly independent of the preceding ones.

    Raise `RegkitError` if the constraints are inconsistent.
    """
    independent_rows: list[int] = []
    constraints = constraints / np.abs(constraints[:, :-1]).max(axis=1, keepdims=True)
    for row_index, constraint in enumerate(constraints):
        multipliers = np.linalg.lstsq(constraints[independent_rows, :-1].T, constraint[:-1])[0]
        residual = np.abs(constraint - multipliers @ constraints[independent_rows])
        if residual[:-1].max() > 1e-12:
            independent_rows.append(row_index)
        elif residual[-1] > 1e-12 * np.abs(constraints[[*independent_rows, row_index], -1]).max():
            raise RegkitError(_("These equations contradict one another."))
    return independent_rows
