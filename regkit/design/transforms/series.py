"""`lag`, `diff`, `adstock` and `saturate`: functions of one series, which can be nested.

Values have shape (rows, 1 + m): the series, then its derivative by each of the m estimated parameters.
"""

import re
from abc import abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Self, cast
from zlib import crc32

import numpy as np
import pandas as pd

from regkit.design.timeline import History, Window
from regkit.design.transforms.arguments import (
    Argument,
    IntegerArgument,
    NumberArgument,
    TermParser,
)
from regkit.design.transforms.base import NumericTransform, State
from regkit.expressions import FUNCTIONS, Expression, evaluate_expression, format_expression, quote_name
from regkit.messages import Message, RegkitError, _
from regkit.solvers import Array

# A number, or a column with a value for each row.
type Parameter = float | Array

MAX_LAG = 10_000
# Placeholders for the estimates. The rows that have a value do not depend on them.
INITIAL_PARAMETERS = {"decay": 0.5, "half_saturation": 1.0}

SERIES_FUNCTIONS = ("lag", "diff", "adstock", "saturate")
# The functions that apply to a series, each with its derivative.
ELEMENTWISE_FUNCTIONS: dict[str, tuple[np.ufunc, Callable[[Array], Array]]] = {
    "log": (np.log, np.reciprocal),
    "log10": (np.log10, lambda x: 1 / (x * np.log(10))),
    "log1p": (np.log1p, lambda x: 1 / (1 + x)),
    "sqrt": (np.sqrt, lambda x: 0.5 / np.sqrt(x)),
    "exp": (np.exp, np.exp),
    "abs": (np.abs, np.sign),
}


class SeriesArgument(Argument[Any]):
    """An expression, or a call to a `SeriesTransform`."""

    def parse(self, parser: TermParser) -> Expression | SeriesTransform:
        if (nested := Elementwise.try_parse(parser)) is not None:
            return nested
        if not parser.is_at_call() or parser.token.value in FUNCTIONS:
            return parser.parse_binary()
        name = parser.token.value
        if not isinstance(transform := parser.parse_transform(), SeriesTransform):
            raise RegkitError(_("{name} cannot be used inside lag, diff, adstock or saturate.", name=name))
        return transform

    def format(self, value: Expression | SeriesTransform, format_name: Callable[[str], str]) -> str:
        if isinstance(value, SeriesTransform):
            return value.format(format_name)
        return format_expression(value, format_name)

    def get_operands(self, value: Expression | SeriesTransform) -> tuple[Expression, ...]:
        return value.operands if isinstance(value, SeriesTransform) else (value,)


@dataclass(frozen=True)
class SeriesTransform(NumericTransform):
    """A function with one output. The outermost call's state holds the estimates of its whole chain."""

    operand: Expression | SeriesTransform

    # The field that is estimated if it is None.
    parameter: ClassVar[str | None] = None

    def __post_init__(self) -> None:
        if len(set(self.free_parameters)) < len(self.free_parameters):
            raise RegkitError(
                _(
                    "Give {parameter} a value in one of the calls of {name}.",
                    parameter=self.parameter,
                    name=self.label,
                )
            )

    @cached_property
    def chain(self) -> tuple[SeriesTransform, ...]:
        """The nested calls, from the innermost to this one."""
        return (*self.operand.chain, self) if isinstance(self.operand, SeriesTransform) else (self,)

    @property
    def history_length(self) -> int:
        """The number of earlier periods that this call reads; 0 if each row depends on itself only."""
        return 0

    @cached_property
    def needs_time(self) -> bool:
        """Whether any call of the chain reads earlier periods."""
        return any(call.history_length for call in self.chain)

    @property
    def is_shifted(self) -> bool:
        """Whether the chain has a lag or a difference, so that the term is not read as its column."""
        return any(isinstance(call, Lag | Diff) for call in self.chain)

    @cached_property
    def free_parameters(self) -> tuple[str, ...]:
        """The names of the parameters to estimate, innermost first."""
        return tuple(c.parameter for c in self.chain if c.parameter and getattr(c, c.parameter) is None)

    @property
    def output_names(self) -> list[str]:
        return [self.label]

    @property
    def state_shapes(self) -> dict[str, tuple[int, ...]]:
        return dict.fromkeys(self.free_parameters, ())

    def summarize(self, values: Array) -> int:
        return 0

    def fit(self, summary: int) -> State:
        """Return placeholders: the estimates need the response, and `design.estimation` finds them."""
        return {name: INITIAL_PARAMETERS[name] for name in self.free_parameters}

    def evaluate(self, frame: pd.DataFrame) -> Array:
        """Return the innermost operand, the input of `compute_series`."""
        return evaluate_expression(self.operands[0], frame)

    def iter_stages(
        self, inputs: Array, state: State, window: Window | None, histories: Sequence[History | None] = ()
    ) -> Iterator[Array]:
        """Yield `inputs` as values, then the output of each call of the chain.

        Without a `window`, give the steady state: each row has had the same inputs in every period.
        """
        yield (values := inputs[:, None])
        for index, call in enumerate(self.chain):
            value: Parameter = 0.0
            if (name := call.parameter) and (value := getattr(call, name)) is None:
                value = cast(Parameter, state.get(name, INITIAL_PARAMETERS[name]))
            with np.errstate(all="ignore"):
                values = call.apply(values, value, window, histories[index] if histories else None)
            yield values

    def compute_series(
        self, inputs: Array, state: State, window: Window | None, histories: Sequence[History | None] = ()
    ) -> Array:
        """Return the last of `iter_stages`."""
        return [*self.iter_stages(inputs, state, window, histories)][-1]

    def record_histories(self, inputs: Array, state: State, window: Window) -> tuple[History | None, ...]:
        """Return what each call of the chain needs to continue the series in other rows."""
        stages = [*self.iter_stages(inputs, state, window)]
        return tuple(
            window.record(stages[index + isinstance(call, Adstock)]) if call.history_length else None
            for index, call in enumerate(self.chain)
        )

    @abstractmethod
    def apply(
        self, values: Array, parameter: Parameter, window: Window | None, history: History | None
    ) -> Array:
        """Apply this call alone to `values`, and append the derivative by `parameter` if it is estimated."""

    def transform(self, values: Array, state: State) -> Array:
        return values[:, :1]

    def format_r(self, format_operand: Callable[[Expression], str], state: State) -> str:
        return self.exported_name

    @property
    def exported_name(self) -> str:
        """The R identifier of the exported column of values: R gets only the rows used, not their history."""
        return re.sub("[^A-Za-z0-9]+", ".", self.label)[:60] + f"{crc32(self.format().encode()):08x}"


@dataclass(frozen=True)
class Lag(SeriesTransform):
    """The value `k` periods earlier in the same group; missing if that period is absent."""

    k: int = 1

    function = "lag"
    arguments: ClassVar[Mapping[str, Argument[Any]]] = {
        "operand": SeriesArgument(),
        "k": IntegerArgument(MAX_LAG),
    }
    omits_keywords = True

    @classmethod
    def list_choices(cls, column: str) -> dict[Self, Message]:
        return {cls(column): _("Previous period")}

    @property
    def history_length(self) -> int:
        return self.k

    def apply(
        self, values: Array, parameter: Parameter, window: Window | None, history: History | None
    ) -> Array:
        return window.shift(values, self.k, history) if window else values


@dataclass(frozen=True)
class Diff(SeriesTransform):
    """The change since the previous period in the same group; missing if that period is absent."""

    function = "diff"
    arguments: ClassVar[Mapping[str, Argument[Any]]] = {"operand": SeriesArgument()}

    @classmethod
    def list_choices(cls, column: str) -> dict[Self, Message]:
        return {cls(column): _("Change since the previous period")}

    @property
    def history_length(self) -> int:
        return 1

    def apply(
        self, values: Array, parameter: Parameter, window: Window | None, history: History | None
    ) -> Array:
        return values - (window.shift(values, 1, history) if window else values)


@dataclass(frozen=True)
class Adstock(SeriesTransform):
    """a[t] = x[t] + decay * a[t - 1] within each group, from a zero start."""

    decay: float | None = None

    function = "adstock"
    arguments: ClassVar[Mapping[str, Argument[Any]]] = {
        "operand": SeriesArgument(),
        "decay": NumberArgument(1.0, allows_zero=True),
    }
    omits_keywords = True
    parameter = "decay"

    @classmethod
    def list_choices(cls, column: str) -> dict[Self, Message]:
        return {cls(column): _("Carry-over")}

    @property
    def history_length(self) -> int:
        return 1

    def apply(
        self, values: Array, parameter: Parameter, window: Window | None, history: History | None
    ) -> Array:
        if window:
            return window.accumulate(values, parameter, self.decay is None, history)
        stocks = values / np.subtract(1, parameter)
        return np.hstack([stocks, stocks[:, :1] / (1 - parameter)]) if self.decay is None else stocks


@dataclass(frozen=True)
class Saturate(SeriesTransform):
    """x / (x + half_saturation). It is linear below zero, so that it has a slope at zero."""

    half_saturation: float | None = None

    function = "saturate"
    arguments: ClassVar[Mapping[str, Argument[Any]]] = {
        "operand": SeriesArgument(),
        "half_saturation": NumberArgument(),
    }
    omits_keywords = True
    parameter = "half_saturation"

    @classmethod
    def list_choices(cls, column: str) -> dict[Self, Message]:
        return {
            cls(column): _("Diminishing returns"),
            cls(Adstock(column)): _("Carry-over, diminishing returns"),
        }

    def apply(
        self, values: Array, parameter: Parameter, window: Window | None, history: History | None
    ) -> Array:
        x = values[:, :1]
        denominators = np.maximum(x, 0) + parameter
        columns = [x / denominators, values[:, 1:] * (parameter / denominators**2)]
        return np.hstack([*columns, -columns[0] / denominators] if self.half_saturation is None else columns)


@dataclass(frozen=True)
class Elementwise(SeriesTransform):
    """One of `ELEMENTWISE_FUNCTIONS` of a series, as in `log1p(adstock(x))`."""

    name: str

    arguments: ClassVar[Mapping[str, Argument[Any]]] = {"operand": SeriesArgument()}

    @classmethod
    def try_parse(cls, parser: TermParser) -> Self | None:
        """Consume such a call if it comes next."""
        index = parser.position
        while _is_call(parser, index, ELEMENTWISE_FUNCTIONS):
            index += 2
        if index == parser.position or not _is_call(parser, index, SERIES_FUNCTIONS):
            return None
        parser.call_depth += 1
        parser.check_depth(5 * parser.call_depth)
        name = parser.pop_token().value
        parser.expect_symbol("(")
        operand = SeriesArgument().parse(parser)
        parser.expect_symbol(")")
        parser.call_depth -= 1
        return cls(operand, name)

    @classmethod
    def list_choices(cls, column: str) -> dict[Self, Message]:
        return {}

    def format(self, format_name: Callable[[str], str] = quote_name) -> str:
        return f"{self.name}({SeriesArgument().format(self.operand, format_name)})"

    def apply(
        self, values: Array, parameter: Parameter, window: Window | None, history: History | None
    ) -> Array:
        function, derivative = ELEMENTWISE_FUNCTIONS[self.name]
        x, gradients = values[:, :1], values[:, 1:]
        return np.hstack([function(x), np.where(gradients == 0, 0, gradients * derivative(x))])


def _is_call(parser: TermParser, index: int, names: Collection[str]) -> bool:
    token = parser.tokens[index]
    return token.kind == "name" and token.value in names and parser.tokens[index + 1][:2] == ("symbol", "(")
