"""`C(column, reference="…")`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import pandas as pd

from regkit.design.transforms.arguments import Argument, ColumnArgument, LevelArgument
from regkit.design.transforms.base import CategoricalTransform
from regkit.expressions import Labels, encode_labels
from regkit.messages import Message, _, build_unknown_name_error


@dataclass(frozen=True)
class Factor(CategoricalTransform):
    """A column treated as categorical regardless of its dtype, with an optional `reference` level."""

    reference: str | None = None

    function = "C"
    arguments: ClassVar[Mapping[str, Argument[Any]]] = {
        "column": ColumnArgument(),
        "reference": LevelArgument(),
    }

    @classmethod
    def list_choices(cls, column: str) -> dict[Self, Message]:
        return {cls(column): _("Categories")}

    @property
    def label(self) -> str:
        return self.column

    def encode_labels(self, frame: pd.DataFrame) -> Labels:
        return encode_labels(frame[self.column])

    def order_levels(self, levels: list[str]) -> tuple[str, ...]:
        if self.reference is None:
            return tuple(levels)
        if self.reference not in levels:
            message = _("No row used has {name} equal to {level}.", name=self.column, level=self.reference)
            raise build_unknown_name_error(message, self.reference, levels)
        return (self.reference, *(level for level in levels if level != self.reference))

    def format_r(self, format_name: Callable[[str], str]) -> str:
        return format_name(self.column)
