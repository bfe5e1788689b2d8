"""`poly(operand, degree)`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from math import comb
from typing import Any, ClassVar, Self

import numpy as np

from regkit.design.summaries import ValueSummary
from regkit.design.transforms.arguments import Argument, IntegerArgument, OperandArgument
from regkit.design.transforms.base import NumericTransform, State
from regkit.expressions import Binary, Expression, Number, format_expression
from regkit.messages import Message, _
from regkit.solvers import Array

MAX_DEGREE = 20


@dataclass(frozen=True)
class Poly(NumericTransform):
    """The powers 1 to `degree` of `operand`. The state is a centre, used only for conditioning."""

    operand: Expression
    degree: int

    function = "poly"
    arguments: ClassVar[Mapping[str, Argument[Any]]] = {
        "operand": OperandArgument(),
        "degree": IntegerArgument(MAX_DEGREE),
    }

    @classmethod
    def list_choices(cls, column: str) -> dict[Self, Message]:
        return {
            cls(column, degree): _("Polynomial of degree {degree}", degree=degree) for degree in range(2, 6)
        }

    @property
    def output_names(self) -> list[str]:
        higher_powers = (Binary("^", self.operand, Number(power)) for power in range(2, self.degree + 1))
        return [format_expression(node, str) for node in (self.operand, *higher_powers)]

    @property
    def state_shapes(self) -> dict[str, tuple[int, ...]]:
        return {"centre": ()}

    @property
    def learns_from_rows(self) -> bool:
        return False

    def summarize(self, values: Array) -> ValueSummary:
        return ValueSummary.from_values(values)

    def fit(self, summary: ValueSummary) -> State:
        # The mean is rounded to a multiple of a power of two, so that subtracting it from integers is exact.
        resolution = np.exp2(np.floor(np.log2(summary.maximum - summary.minimum or 1.0)) - 4)
        return {"centre": float(np.round(summary.total / summary.count / resolution) * resolution)}

    def transform(self, values: Array, state: State) -> Array:
        powers = np.empty((len(values), self.degree), order="F")
        for power, column in enumerate(powers.T, 1):
            column[:] = values if power == 1 else values**power
        return powers

    def transform_centred(self, values: Array, state: State) -> Array:
        return self.transform(values - state["centre"], state)

    def compute_uncentring_matrix(self, state: State) -> Array:
        matrix, shift = np.eye(self.degree + 1), -np.asarray(state["centre"])
        for power in range(1, self.degree + 1):
            matrix[:power, power] = [comb(power, lower) * shift ** (power - lower) for lower in range(power)]
        return matrix

    def format_r(self, format_operand: Callable[[Expression], str], state: State) -> str:
        return f"poly({format_operand(self.operand)}, {self.degree}, raw = TRUE)"
