"""`missing(column)`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from regkit.design.transforms.arguments import Argument, ColumnArgument
from regkit.design.transforms.base import NumericTransform, State
from regkit.expressions import Expression
from regkit.messages import Message
from regkit.solvers import Array


@dataclass(frozen=True)
class MissingIndicator(NumericTransform):
    """1 where `column` is missing, else 0. It reads the column before any imputation."""

    column: str

    function = "missing"
    arguments: ClassVar[Mapping[str, Argument[Any]]] = {"column": ColumnArgument()}

    @classmethod
    def list_choices(cls, column: str) -> dict[Self, Message]:
        return {}

    @property
    def output_names(self) -> list[str]:
        return [self.label]

    def evaluate(self, frame: pd.DataFrame) -> Array:
        return np.asarray(pd.isna(frame[self.column].array), dtype=np.float64)

    def transform(self, values: Array, state: State) -> Array:
        return values[:, None]

    def format_r(self, format_operand: Callable[[Expression], str], state: State) -> str:
        return f"as.numeric(is.na({format_operand(self.column)}))"
