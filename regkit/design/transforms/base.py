"""The contract of a formula function."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import MISSING, dataclass, fields
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from regkit.design.transforms.arguments import Argument, TermParser
from regkit.expressions import (
    Expression,
    Labels,
    evaluate_expression,
    find_columns,
    quote_name,
)
from regkit.messages import Message
from regkit.solvers import Array

# What a transform learned from the training rows, as JSON data.
type State = dict[str, float | list[float]]


@dataclass(frozen=True)
class TermTransform(ABC):
    """A call to a formula function. Subclass `NumericTransform` or `CategoricalTransform`.

    The fields are the call's arguments, in order, and a field with a default is optional. An instance is
    hashable and holds nothing learned from rows: the `Design` holds that.
    """

    function: ClassVar[str]
    # The syntax of each field, by name.
    arguments: ClassVar[Mapping[str, Argument[Any]]]
    # Whether an optional argument is formatted without its name.
    omits_keywords: ClassVar[bool] = False

    @classmethod
    def parse_arguments(cls, parser: TermParser) -> Self:
        """Parse the text between the parentheses. An argument after the first may be `name=value`."""
        defaults = {field.name: field.default for field in fields(cls)}
        values: dict[str, Any] = {}
        while unset_names := [name for name in defaults if name not in values]:
            name = unset_names[0]
            if values:
                if any(defaults[name] is MISSING for name in unset_names):
                    parser.expect_symbol(",")
                elif not parser.try_symbol(","):
                    break
                name = parser.try_keyword(unset_names) or name
            values[name] = cls.arguments[name].parse(parser)
        return cls(**values)

    @classmethod
    @abstractmethod
    def list_choices(cls, column: str) -> dict[Self, Message]:
        """Return the calls that the term builder offers for the numeric or date `column`, with labels."""

    def format(self, format_name: Callable[[str], str] = quote_name) -> str:
        """Return the call in formula syntax. `format_name` formats a column name."""
        arguments = [
            f"{field.name}=" * (field.default is not MISSING and not self.omits_keywords)
            + self.arguments[field.name].format(getattr(self, field.name), format_name)
            for field in fields(self)
            if getattr(self, field.name) != field.default
        ]
        return f"{self.function}({', '.join(arguments)})"

    @property
    def label(self) -> str:
        """The name of the term in results."""
        return self.format(str)

    @property
    def needs_dates(self) -> bool:
        """Whether the call applies to a column of dates only."""
        return False

    @property
    def needs_time(self) -> bool:
        """Whether the call reads earlier periods, and so needs the option `time`."""
        return False

    @property
    def operands(self) -> tuple[Expression, ...]:
        """The expressions that the call evaluates on each row."""
        return tuple(
            operand
            for name, argument in self.arguments.items()
            for operand in argument.get_operands(getattr(self, name))
        )

    @property
    def columns(self) -> tuple[str, ...]:
        """The data columns that the call reads."""
        return tuple({name: None for operand in self.operands for name in find_columns(operand)})


@dataclass(frozen=True)
class CategoricalTransform(TermTransform):
    """A function that labels each row from one column. The design learns the levels and codes them."""

    column: str

    @abstractmethod
    def encode_labels(self, frame: pd.DataFrame) -> Labels:
        """Return each row's code (-1 for missing) and the labels, in order."""

    def order_levels(self, levels: list[str]) -> tuple[str, ...]:
        """Return the `levels` of the rows used, with the reference level first."""
        return tuple(levels)

    @abstractmethod
    def format_r(self, format_name: Callable[[str], str]) -> str:
        """Return an R expression for the labels. `format_name` translates a column name."""


@dataclass(frozen=True)
class NumericTransform(TermTransform):
    """A function that gives one or more numeric columns of the design matrix.

    `evaluate` runs on all rows, and a row with a non-finite result is dropped. `summarize` and `fit` then
    learn the state from the training rows, and `transform` applies it to any rows.
    """

    @property
    @abstractmethod
    def output_names(self) -> list[str]:
        """The names of the matrix columns. They depend on the arguments only."""

    @property
    def state_shapes(self) -> dict[str, tuple[int, ...]]:
        """The shape of each entry of the state: `()` for a float, `(n,)` for a list. Empty if stateless."""
        return {}

    @property
    def learns_from_rows(self) -> bool:
        """Whether the state changes predictions, so that cross-validation must refit it in each fold."""
        return bool(self.state_shapes)

    def evaluate(self, frame: pd.DataFrame) -> Array:
        """Return the input of `summarize` and `transform`: shape (n,) for one operand, else (n, m)."""
        operand_values = [evaluate_expression(operand, frame) for operand in self.operands]
        return operand_values[0] if len(operand_values) == 1 else np.column_stack(operand_values)

    def summarize(self, values: Array) -> Any:
        """Return a summary of at least one training row. `a + b` must merge the summaries of two blocks.

        A transform with state overrides this and `fit`.
        """
        raise NotImplementedError

    def fit(self, summary: Any) -> State:
        """Return the state, given the merged `summary` of all training rows."""
        raise NotImplementedError

    @abstractmethod
    def transform(self, values: Array, state: State) -> Array:
        """Return the matrix columns, of shape (n, len(output_names)). Each row depends on itself only."""

    def transform_centred(self, values: Array, state: State) -> Array:
        """Return better-conditioned columns that, with a constant, span those of `transform`."""
        return self.transform(values, state)

    def compute_uncentring_matrix(self, state: State) -> Array | None:
        """Return the unit upper-triangular U such that [1, centred columns] = [1, columns] @ U.

        Return None unless `transform_centred` is overridden.
        """
        return None

    @abstractmethod
    def format_r(self, format_operand: Callable[[Expression], str], state: State) -> str:
        """Return an R term that gives the columns of `transform`. `format_operand` translates an operand."""
