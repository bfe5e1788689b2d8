"""Pickle a task and its outcome, so that the outcome is that of a call in the server's own process.

The outcome refers to the caller's tables, models and arrays instead of copying them, and the cached
properties that the task computed on them are set on the originals. A task must not otherwise modify them.
"""

import io
import pickle
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
import pandas as pd

from regkit.limits import get_limits, limited
from regkit.messages import get_language, use_language


@dataclass(frozen=True)
class Outcome[T]:
    value: T | None = None
    error: Exception | None = None

    def get_value(self) -> T:
        """Return the task's value, or raise its error."""
        if self.error:
            raise self.error
        return cast("T", self.value)


class _InputCollector(pickle.Pickler):
    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.inputs: list[object] = []

    def reducer_override(self, value: object) -> Any:
        if isinstance(value, np.ndarray | pd.DataFrame) or type(value).__module__.startswith("regkit."):
            self.inputs.append(value)
        return NotImplemented


class EncodedTask[T]:
    """The server's side: `content` holds `compute`, with the current limits and language."""

    def __init__(self, compute: Callable[[], T]) -> None:
        pickler = _InputCollector(buffer := io.BytesIO())
        pickler.dump((compute, get_limits(), get_language()))
        # The pickler remembers the objects that it has written, so this list holds only references.
        pickler.dump(pickler.inputs)
        self.content, self._inputs = buffer.getvalue(), pickler.inputs

    def decode_outcome(self, content: bytes) -> Outcome[T]:
        unpickler = pickle.Unpickler(io.BytesIO(content))
        unpickler.persistent_load = self._inputs.__getitem__  # type: ignore[method-assign]
        outcome, new_attributes = unpickler.load()
        for original, attributes in new_attributes:
            for name, value in attributes.items():
                vars(original).setdefault(name, value)
        return cast("Outcome[T]", outcome)


def run_encoded_task(content: bytes) -> bytes:
    """The worker's side: run the task in `content`, and return its encoded outcome."""
    unpickler = pickle.Unpickler(io.BytesIO(content))
    (compute, limits, language), inputs = unpickler.load(), unpickler.load()
    old_names = [
        (value, set(vars(value)))
        for value in inputs
        if hasattr(value, "__dict__") and not isinstance(value, pd.DataFrame)
    ]
    try:
        with limited(limits), use_language(language):
            outcome = Outcome(compute())
    except Exception as error:
        error.add_note("".join(traceback.format_tb(error.__traceback__)))
        outcome = Outcome(error=error)
    new_attributes = [
        (value, {name: vars(value)[name] for name in vars(value).keys() - names})
        for value, names in old_names
    ]
    indices = {id(value): index for index, value in enumerate(inputs)}
    pickler = pickle.Pickler(buffer := io.BytesIO())
    pickler.persistent_id = lambda value: indices.get(id(value))  # type: ignore[method-assign]
    pickler.dump((outcome, [item for item in new_attributes if item[1]]))
    return buffer.getvalue()
