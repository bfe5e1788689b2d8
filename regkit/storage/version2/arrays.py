"""Schema types for numbers, vectors and matrices."""

import base64
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field

from regkit.solvers import Array
from regkit.storage.validation import StrictSchema, make_field_error, require_valid

# Bounded so that its square is a finite float.
Magnitude = Annotated[float, Field(ge=0, lt=1e150)]
Positive = Annotated[float, Field(gt=0)]
Count = Annotated[int, Field(ge=0, lt=2**53)]
FloatList = Annotated[list[float], Field(fail_fast=True)]
Levels = Annotated[list[str], Field(min_length=1, fail_fast=True)]


def to_vector(numbers: list[Any], length: int, field: str) -> Array:
    """Convert `numbers` to an array, reporting `field` as invalid unless it has `length` elements."""
    require_valid(len(numbers) == length, field)
    return np.array(numbers, dtype=float)


def extract_attributes(source: object, *names: str) -> dict[str, Any]:
    """Return the attributes `names` of `source`, with arrays and tuples converted to lists."""
    attributes = {name: getattr(source, name) for name in names}
    return {
        name: list(value)
        if isinstance(value, tuple)
        else value.tolist()
        if hasattr(value, "tolist")
        else value
        for name, value in attributes.items()
    }


class StoredMatrix(StrictSchema):
    """Row-major little-endian doubles in base64: half the size of decimal text, and faster to parse."""

    rows: Count
    columns: Count
    float64: str

    @classmethod
    def from_array(cls, array: Array) -> Self:
        text = base64.b64encode(array.astype("<f8").tobytes()).decode()
        return cls(rows=array.shape[0], columns=array.shape[1], float64=text)

    def to_array(self, row_count: int, field: str) -> Array:
        """Decode the matrix, requiring `row_count` rows, at most as many columns, and finite values."""
        require_valid(self.rows == row_count and self.columns <= row_count, field)
        try:
            array = np.frombuffer(base64.b64decode(self.float64, validate=True), "<f8").reshape(
                row_count, self.columns
            )
        except ValueError:
            raise make_field_error(field) from None
        require_valid(np.isfinite(array).all(), field)
        return array
