"""Vectorised operations on Arrow string arrays."""

import re
from typing import cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Mask = NDArray[np.bool_]
Bytes = NDArray[np.uint8]
Ints = NDArray[np.int64]
Floats = NDArray[np.float64]

# Marks a cell that a workbook stores as a number, to which no decimal mark or date order applies.
NATIVE_PREFIX = "\x01"


def to_mask(booleans: pa.Array) -> Mask:
    return cast("Mask", booleans.to_numpy(zero_copy_only=False))


def match_pattern(texts: pa.Array, pattern: str) -> Mask:
    """Return the mask of `texts` that fully match `pattern`, ignoring case."""
    # Arrow compiles the pattern on every call, which dominates the cost for small arrays.
    if len(texts) < 100 and texts.nbytes < 3000:
        fullmatch = re.compile(pattern, re.IGNORECASE).fullmatch
        return np.array([fullmatch(text) is not None for text in texts.to_pylist()], dtype=bool)
    return to_mask(pc.match_substring_regex(texts, f"^(?:{pattern})$", ignore_case=True))


def extract_numbers(texts: pa.Array, pattern: str) -> dict[str, Floats]:
    """Return the number in each named group of `pattern`, which all `texts` match; NaN for an empty group."""
    groups = pc.extract_regex(texts, f"(?i)^(?:{pattern})$")
    return {
        field.name: to_floats(pc.replace_substring(groups.field(field.name), ",", "."))
        for field in groups.type
    }


def to_floats(texts: pa.Array, default: float = np.nan) -> Floats:
    """Cast `texts` to numbers, with `default` for the empty ones."""
    return cast(
        "Floats",
        pc.if_else(pc.equal(texts, ""), None, texts).cast(pa.float64()).fill_null(default).to_numpy(),
    )


def is_in(texts: pa.Array, choices: tuple[str, ...]) -> Mask:
    """Return the mask of `texts` that are in `choices`."""
    if not choices:
        return np.zeros(len(texts), dtype=bool)
    return to_mask(pc.is_in(texts, pa.array(choices, texts.type)))


def get_buffers(texts: pa.Array) -> tuple[Ints, Bytes]:
    """Return the offsets (starting at 0) and the data bytes of a `large_string` array."""
    _validity, offsets, data = texts.buffers()
    bounds = np.frombuffer(offsets, np.int64)[texts.offset : texts.offset + len(texts) + 1]
    return bounds - bounds[0], np.frombuffer(data or b"", np.uint8)[bounds[0] : bounds[-1]]


def from_buffers(offsets: Ints, data: bytes | Bytes, valid: Mask | None = None) -> pa.Array:
    """Build a `large_string` array without copying `data`. Entries outside `valid` are null."""
    validity = None if valid is None else pa.py_buffer(np.packbits(valid, bitorder="little"))
    parts = [validity, pa.py_buffer(offsets), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.large_string(), len(offsets) - 1, parts)


def is_digit(data: Bytes) -> Mask:
    return data - np.uint8(ord("0")) < 10


def add_native_prefix(numbers: pa.Array) -> pa.Array:
    return pc.binary_replace_slice(numbers, 0, 0, NATIVE_PREFIX)
