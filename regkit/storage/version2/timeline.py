"""Schema for the periods of the training rows, and the end of their history."""

from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field

from regkit.design import Formula
from regkit.design.timeline import History, Timeline
from regkit.storage.validation import StrictSchema, require_valid
from regkit.storage.version2.arrays import FloatList, Positive, extract_attributes, to_vector

_SCALAR_FIELDS = ("time", "groups", "is_date", "unit", "origin", "step")


class StoredHistory(StrictSchema):
    keys: Annotated[list[Annotated[int, Field(ge=0, lt=2**63)]], Field(fail_fast=True)]
    # Row-major: for each key, the value and then its derivative by each parameter estimated so far.
    values: FloatList

    def to_history(self, width: int) -> History:
        keys = np.array(self.keys, dtype=np.int64)
        require_valid((np.diff(keys) > 0).all(), "timeline.histories.keys")
        values = to_vector(self.values, len(keys) * width, "timeline.histories.values")
        return History(keys, values.reshape(len(keys), width))


class StoredTimeline(StrictSchema):
    time: str
    groups: str | None
    is_date: bool
    unit: Literal["value", "month", "weekday"]
    origin: float
    step: Positive
    group_labels: list[str]
    # One for each call that reads earlier periods: by variable, then from the innermost call.
    histories: list[StoredHistory]

    @classmethod
    def from_timeline(cls, timeline: Timeline, formula: Formula) -> Self:
        ends = [
            history.truncate(call.history_length)
            for variable in formula.window_variables
            for call, history in zip(variable.chain, timeline.histories[variable], strict=True)
            if history is not None
        ]
        histories = [
            StoredHistory(keys=end.keys.tolist(), values=end.values.ravel().tolist()) for end in ends
        ]
        return cls(**extract_attributes(timeline, *_SCALAR_FIELDS, "group_labels"), histories=histories)

    def to_timeline(self, formula: Formula) -> Timeline:
        variables, stored = formula.window_variables, iter(self.histories)
        count = sum(call.history_length > 0 for variable in variables for call in variable.chain)
        require_valid(len(self.histories) == count, "timeline.histories")
        require_valid(self.is_date or self.unit == "value", "timeline.unit")
        histories = {
            variable: tuple(
                next(stored).to_history(1 + len(call.free_parameters)) if call.history_length else None
                for call in variable.chain
            )
            for variable in variables
        }
        scalars = extract_attributes(self, *_SCALAR_FIELDS)
        return Timeline(**scalars, group_labels=tuple(self.group_labels), histories=histories)
