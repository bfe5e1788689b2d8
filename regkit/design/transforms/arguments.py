"""The types of the arguments of formula functions. Each parses and formats one argument."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

from regkit.expressions import Expression, ExpressionParser, Text, format_expression
from regkit.messages import _


class TermParser(ExpressionParser, ABC):
    """What an argument needs from the formula parser."""

    # The number of calls that enclose the current token.
    call_depth: int

    @abstractmethod
    def list_dot_columns(self) -> list[str]:
        """Return the columns that `.` expands to."""

    @abstractmethod
    def parse_transform(self) -> object:
        """Consume a call to a registered formula function, and return its `TermTransform`."""


class Argument[T](ABC):
    """The syntax of one argument, whose parsed value has type `T` and is hashable."""

    @abstractmethod
    def parse(self, parser: TermParser) -> T:
        """Consume the argument's tokens and return its value."""

    def format(self, value: T, format_name: Callable[[str], str]) -> str:
        """Return text that parses back to `value`. `format_name` formats a column name."""
        return str(value)

    def get_operands(self, value: T) -> tuple[Expression, ...]:
        """Return the expressions in `value` that are evaluated on each row."""
        return ()


class OperandArgument(Argument[Expression]):
    """An expression over columns, such as `log(x)`."""

    def parse(self, parser: TermParser) -> Expression:
        return parser.parse_binary()

    def format(self, value: Expression, format_name: Callable[[str], str]) -> str:
        return format_expression(value, format_name)

    def get_operands(self, value: Expression) -> tuple[Expression, ...]:
        return (value,)


class ColumnArgument(OperandArgument):
    """The name of one column."""

    def parse(self, parser: TermParser) -> str:
        return parser.parse_column()


@dataclass(frozen=True)
class IntegerArgument(Argument[int]):
    """An integer from `minimum` to `maximum`."""

    maximum: int
    minimum: int = 1

    def parse(self, parser: TermParser) -> int:
        low, high = self.minimum, self.maximum
        if parser.token.kind != "number" or float(parser.token.value) not in range(low, high + 1):
            raise parser.build_syntax_error(_("a whole number from {low} to {high}", low=low, high=high))
        return int(float(parser.pop_token().value))


@dataclass(frozen=True)
class NumberArgument(Argument[float]):
    """A number above 0, or from 0 if `allows_zero`, and below `limit`."""

    limit: float = float("inf")
    allows_zero: bool = False

    def parse(self, parser: TermParser) -> float:
        value = float(parser.token.value) if parser.token.kind == "number" else -1.0
        if not (0 < value < self.limit or (value == 0 and self.allows_zero)):
            raise parser.build_syntax_error(
                _("a number from 0 to below {limit}", limit=self.limit)
                if self.allows_zero
                else _("a positive number")
            )
        parser.pop_token()
        return value

    def format(self, value: float, format_name: Callable[[str], str]) -> str:
        return repr(float(value)).removesuffix(".0")


class LevelArgument(Argument[str]):
    """The label of a level: quoted text or a number."""

    def parse(self, parser: TermParser) -> str:
        sign = "-" * parser.try_symbol("-")
        if parser.token.kind not in ("text", "number"):
            raise parser.build_syntax_error(_("a level in quotes"))
        return sign + parser.pop_token().value

    def format(self, value: str, format_name: Callable[[str], str]) -> str:
        return format_expression(Text(value))
