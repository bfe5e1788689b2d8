"""Parse text into an expression tree. The formula parser extends this parser."""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from regkit.expressions.columns import build_unknown_column_error
from regkit.expressions.syntax import (
    COMPARISONS,
    DATE_PARTS,
    IDENTIFIER_PATTERN,
    PRECEDENCE,
    PREFIX_PRECEDENCE,
    SIGNATURES,
    UFUNCS,
    Binary,
    Call,
    Expression,
    Function,
    Membership,
    Number,
    Text,
    Unary,
    find_columns,
    is_condition,
    list_operands,
    quote_name,
)
from regkit.limits import get_limits
from regkit.messages import Message, RegkitError, _, build_unknown_name_error
lazy from regkit.expressions.foreign_syntax import explain_function, explain_syntax, translate_function

# Trees are walked by recursion, so their depth is bounded.
MAX_DEPTH = 100

_TOKEN = re.compile(
    rf"""(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)
    |(?P<name>{IDENTIFIER_PATTERN})
    |`(?P<quoted>(?:\\.|[^`\\])*)`
    |(?P<text>"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')
    |(?P<symbol>%in%|\*\*|[=!<>]=|&&|\|\||\S)""",
    re.VERBOSE | re.DOTALL,
)
_SYNONYMS = {"**": "^", "&&": "&", "||": "|", "−": "-", "×": "*"}
OPERATOR_ALIASES = {"and": "&", "or": "|", "=": "=="}


class Token(NamedTuple):
    kind: str
    value: str
    start: int
    end: int


def _build_token(match: re.Match[str]) -> Token:
    kind = str(match.lastgroup)
    value = match[kind][1:-1] if kind == "text" else match[kind]
    if kind in ("quoted", "text"):
        return Token(kind, re.sub(r"""\\([\\`"'])""", r"\1", value), *match.span())
    return Token(kind, _SYNONYMS.get(value, value), *match.span())


def tokenize(text: str) -> list[Token]:
    """Return the tokens of `text`, followed by one of kind "end"."""
    if len(text) > get_limits().formula_length:
        raise RegkitError(
            _(
                "The formula is longer than the limit of {limit} characters.",
                limit=get_limits().formula_length,
            )
        )
    return [*map(_build_token, _TOKEN.finditer(text)), Token("end", "", len(text), len(text))]


class ExpressionParser:
    """A precedence-climbing parser for expressions over `columns`."""

    def __init__(self, text: str, columns: Collection[str]) -> None:
        self.text = text
        self.columns = columns
        self.tokens = tokenize(text)
        self.position = 0
        if "(" in text:
            self.translate_foreign_calls()

    def translate_foreign_calls(self) -> None:
        """Replace the calls of R and patsy in `tokens` with their equivalents, or raise with the spelling."""
        tokens = self.tokens
        for index in reversed(range(len(tokens) - 2)):
            token, following = tokens[index], tokens[index + 1 : index + 4]
            if token.kind != "name" or following[0][:2] != ("symbol", "("):
                continue
            if token.value == "Q" and following[1].kind == "text" and following[2].value == ")":
                tokens[index : index + 4] = [
                    Token("quoted", following[1].value, token.start, following[2].end)
                ]
                continue
            name, explanation = translate_function(token.value), explain_function(token.value)
            # A column such as `Q (m3/s)` lacks its backticks, which `reject_unquoted_name` reports.
            if (name == token.value and not explanation) or any(
                "(" in column and self.text.startswith(column, token.start) for column in self.columns
            ):
                continue
            if explanation:
                raise RegkitError(explanation)
            tokens[index] = token._replace(value=name)

    @property
    def token(self) -> Token:
        return self.tokens[self.position]

    def pop_token(self) -> Token:
        self.position += 1
        return self.tokens[self.position - 1]

    def try_symbol(self, symbol: str) -> bool:
        """Consume the current token if it is `symbol`, and return whether it was."""
        is_match = self.token[:2] == ("symbol", symbol)
        self.position += is_match
        return is_match

    def try_keyword(self, names: list[str]) -> str | None:
        """Consume `name =` and return the name, which must be in `names`. Return None for other tokens."""
        if self.token.kind != "name" or self.tokens[self.position + 1][:2] != ("symbol", "="):
            return None
        if self.token.value not in names:
            raise self.build_syntax_error(f"{names[0]}=")
        self.position += 2
        return self.tokens[self.position - 2].value

    def expect_symbol(self, symbol: str) -> None:
        if not self.try_symbol(symbol):
            raise self.build_syntax_error(symbol)

    def expect_end(self) -> None:
        if self.token.kind != "end":
            raise self.build_syntax_error(_("an operator"))

    def build_syntax_error(self, expected: str | Message) -> RegkitError:
        start = self.token.start
        if ("symbol", "%in%") in (self.token[:2], self.tokens[self.position - 1][:2]):
            return RegkitError(
                _('For a nested within b, write b + a:b. For a condition, write I(a in ("x", "y")).')
            )
        if explanation := explain_syntax(self.text, start):
            return RegkitError(explanation)
        if self.token.kind == "end":
            return RegkitError(_("The formula ends where {expected} was expected.", expected=expected))
        return RegkitError(
            _(
                "At character {position} of the formula, {expected} was expected instead of {found}.",
                position=start + 1,
                expected=expected,
                found=self.text[start : start + 20],
            )
        )

    def check_depth(self, depth: int) -> None:
        if depth > MAX_DEPTH:
            raise RegkitError(
                _("The formula chains more than {limit} operations in one term.", limit=MAX_DEPTH)
            )

    def is_at_call(self) -> bool:
        """Return whether a name and `(` come next. Only then is it a function, so `log` can name a column."""
        return self.token.kind == "name" and self.tokens[self.position + 1][:2] == ("symbol", "(")

    def parse_binary(self, min_precedence: int = 0, depth: int = 0) -> Expression:
        """Parse operands joined by binary operators whose precedence is at least `min_precedence`."""
        node = self.parse_operand(depth)
        # The right operand of the preceding comparison, with which a range continues.
        compared_operand = None
        while self.token.kind in ("symbol", "name"):
            if min_precedence <= PRECEDENCE["=="] and (membership := self.try_membership(node, depth + 1)):
                node, compared_operand, depth = membership, None, depth + 2
                continue
            operator = OPERATOR_ALIASES.get(self.token.value, self.token.value)
            if PRECEDENCE.get(operator, -1) < min_precedence:
                break
            self.pop_token()
            depth += 1
            right = self.parse_binary(PRECEDENCE[operator] + (operator != "^"), depth)
            if operator in COMPARISONS and compared_operand is not None:
                node = self.extend_comparison(node, Binary(operator, compared_operand, right))
            else:
                node = Binary(operator, node, right)
            compared_operand = right if operator in COMPARISONS else None
        return node

    def try_membership(self, operand: Expression, depth: int) -> Expression | None:
        """Consume `in (1, 2)`, `not in [1, 2]` or `%in% c(1, 2)`, if it comes next."""
        is_negated = self.token.value == "not" and self.tokens[self.position + 1][:2] == ("name", "in")
        if not is_negated and self.token.value not in ("in", "%in%"):
            return None
        self.position += 1 + is_negated
        self.position += self.token.value == "c" and self.is_at_call()
        values = self.parse_list(depth, "[]" if self.token[:2] == ("symbol", "[") else "()")
        if not values or any(map(find_columns, values)):
            raise RegkitError(_('After in, list numbers or quoted texts, as in city in ("Lyon", "Nice").'))
        return Unary("!", Membership(operand, values)) if is_negated else Membership(operand, values)

    def parse_list(self, depth: int, brackets: str = "()") -> tuple[Expression, ...]:
        """Parse expressions separated by commas, between `brackets`."""
        self.expect_symbol(brackets[0])
        items: list[Expression] = []
        while not self.try_symbol(brackets[1]):
            if items and not self.try_symbol(","):
                raise self.build_syntax_error(brackets[1])
            items.append(self.parse_binary(0, depth + 5))
        return tuple(items)

    def parse_call(self, depth: int) -> Expression:
        name = self.pop_token().value
        if name in UFUNCS:
            return Call(name, self.parse_operand(depth))
        if name not in SIGNATURES:
            message = _("There is no function named {name}.", name=name)
            raise build_unknown_name_error(message, name, [*UFUNCS, *SIGNATURES])
        arguments, (min_count, max_count, example) = self.parse_list(depth), SIGNATURES[name]
        if not min_count <= len(arguments) <= max_count or (
            name in DATE_PARTS and not isinstance(arguments[0], str)
        ):
            raise RegkitError(
                _(
                    "{name} works on one row at a time, and is written as in {example}.",
                    name=name,
                    example=example,
                )
            )
        return Function(name, arguments)

    def extend_comparison(self, chain: Expression, comparison: Binary) -> Expression:
        """Append `comparison` to `chain`: `a < x < b` is `a < x & x < b`."""
        # The shared operand is repeated, so nested ranges would double the tree at each level.
        if _contains_condition(comparison.left):
            raise RegkitError(_("The middle of a range must be a value, as in 100 < x < 200."))
        return Binary("&", chain, comparison)

    def parse_operand(self, depth: int = 0) -> Expression:
        self.check_depth(depth)
        self.reject_unquoted_name()
        for operator, precedence in PREFIX_PRECEDENCE.items():
            if self.try_symbol(operator):
                return Unary(operator, self.parse_binary(precedence, depth + 5))
        if self.is_at_call():
            return self.parse_call(depth)
        if self.try_symbol("("):
            node = self.parse_binary(0, depth + 5)
            self.expect_symbol(")")
            return node
        if self.token.kind == "number":
            return Number(float(self.pop_token().value))
        if self.token.kind == "text":
            return Text(self.pop_token().value)
        return self.parse_column()

    def parse_column(self) -> str:
        self.reject_unquoted_name()
        if self.token.kind not in ("name", "quoted"):
            raise self.build_syntax_error(_("a column's name"))
        name = self.pop_token().value
        if name not in self.columns:
            raise build_unknown_column_error(name, self.columns)
        return name

    def reject_unquoted_name(self) -> None:
        """Raise for a name such as `prix (€)` without backticks, instead of reporting `prix` as unknown."""
        kind, value, start, _end = self.token
        if (
            kind != "name"
            or value in self.columns
            or ((value in UFUNCS or value in SIGNATURES) and self.is_at_call())
        ):
            return
        if matching_columns := [name for name in self.columns if name and self.text.startswith(name, start)]:
            name = max(matching_columns, key=len)
            if len(name) > len(value):
                raise RegkitError(_("Put backticks round this name: {name}.", name=quote_name(name)))


def parse_expression(text: str, columns: Collection[str]) -> Expression:
    parser = ExpressionParser(text, columns)
    node = parser.parse_binary()
    parser.expect_end()
    return node


def _contains_condition(node: Expression) -> bool:
    return is_condition(node) or any(map(_contains_condition, list_operands(node)))


class UniversalNameSet(Collection[str]):
    """A collection that contains every name, for parsing an expression without a table."""

    def __contains__(self, name: object) -> bool:
        return True

    def __iter__(self) -> Iterator[str]:
        return iter(())

    def __len__(self) -> int:
        return 0


def list_expression_columns(text: str) -> tuple[str, ...]:
    """Return the names of the columns that the expression `text` reads."""
    return find_columns(parse_expression(text, UniversalNameSet()))
