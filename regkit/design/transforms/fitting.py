"""Learn the states of a formula's transforms from one or more blocks of rows."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from regkit.design.transforms.base import NumericTransform, State
from regkit.solvers import Array


@dataclass(frozen=True, eq=False)
class TransformSummaries:
    """The summary of each transform that has state. `a + b` covers the rows of both operands."""

    summaries: dict[NumericTransform, Any]

    @classmethod
    def from_values(cls, values: Mapping[Any, Array]) -> TransformSummaries:
        """Summarise `values`, which maps variables to their evaluated training rows."""
        return cls(
            {
                variable: variable.summarize(numbers)
                for variable, numbers in values.items()
                if isinstance(variable, NumericTransform) and variable.state_shapes and len(numbers)
            }
        )

    def __add__(self, other: TransformSummaries) -> TransformSummaries:
        merged = {
            transform: self.summaries[transform] + summary if transform in self.summaries else summary
            for transform, summary in other.summaries.items()
        }
        return TransformSummaries(self.summaries | merged)

    def fit_states(self) -> dict[NumericTransform, State]:
        return {transform: transform.fit(summary) for transform, summary in self.summaries.items()}
