"""Parse numbers with locale-specific separators, units and signs.

Replacing each digit with 9 reduces a column to a few shapes, such as "9 999,99 €". The shapes are
classified in Python, and the cells are then converted with vectorised operations.
"""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from regkit.tables.parsing.patterns import (
    ACCOUNTING_ZERO,
    DIGITS,
    INFINITE,
    PREFIX,
    SPACES,
    STATUS_FLAG,
    SUFFIX,
    UNIT_SYMBOL,
)
from regkit.tables.parsing.strings import (
    NATIVE_PREFIX,
    Floats,
    Ints,
    Mask,
    from_buffers,
    get_buffers,
    is_digit,
    match_pattern,
)

_NUMBER_PARTS = re.compile(f"({PREFIX})({DIGITS})({SUFFIX})", re.IGNORECASE)
_SPECIAL_VALUES = {"inf": np.inf, "nil": 0.0}
_GROUP_SEPARATORS = f"{SPACES}'’"
_PATTERNS_BY_MARK = {
    mark: re.compile(
        rf"(?:[09]*|9{{1,3}}(?:[{other}{_GROUP_SEPARATORS}][09]99)+|9{{1,2}}(?:,[09]9)+,[09]99)(?:[{mark}][09]*)?(?:e.+)?",
        re.IGNORECASE,
    )
    for mark, other in (".,", ",.")
}


@dataclass(frozen=True)
class NumberShape:
    """The parsed structure of a cell whose digits have been replaced with 9."""

    # The decimal marks with which the shape is a valid number.
    decimal_marks: str = ""
    digits: str = ""
    affixes: str = ""
    unit: str = ""
    is_negative: bool = False
    is_native: bool = False

    @property
    def ambiguous_mark(self) -> str:
        """The mark in 1,234 or 1.234, which may be a decimal or a thousands separator; else ""."""
        return "".join({".", ","} & set(self.digits)) if len(self.decimal_marks) == 2 else ""


@lru_cache(maxsize=4096)
def _parse_shape(text: str) -> NumberShape:
    """Parse the digit-normalised `text`. A non-number gives a shape with no `decimal_marks`."""
    if text.startswith(NATIVE_PREFIX):
        return NumberShape(".,", is_native=True)
    is_negative = any(character in "-−–(" for character in re.sub(f"(?i)e-|{STATUS_FLAG}", "", text))
    if re.fullmatch(INFINITE, text, re.IGNORECASE):
        return NumberShape(".,", "inf", is_negative=is_negative)
    if re.fullmatch(ACCOUNTING_ZERO, text, re.IGNORECASE):
        return NumberShape(".,", "nil")
    parts = _NUMBER_PARTS.fullmatch(text)
    if parts is None or text.count("(") != text.count(")"):
        return NumberShape()
    # 50 p, 6 e and 12 b denote pence, a school class and an address, not status flags.
    if len(parts[2]) < 3 and re.fullmatch(" [bdepu]+", parts[3]):
        return NumberShape()
    affixes = parts[1] + parts[3]
    decimal_marks = "".join(
        mark for mark, pattern in _PATTERNS_BY_MARK.items() if pattern.fullmatch(parts[2])
    )
    if parts[2].count(",") > 1:
        decimal_marks = decimal_marks.replace(",", "")
    unit_match = re.search(UNIT_SYMBOL, affixes, re.IGNORECASE)
    # "3+" and "3-" may be levels, but a trailing minus is accepted because ledgers use it for amounts.
    return NumberShape(decimal_marks, parts[2], affixes, unit_match[0] if unit_match else "", is_negative)


class NumberParser:
    """Parse the distinct `texts` of a column as numbers. `counts` gives the frequency of each text."""

    def __init__(self, texts: pa.Array, counts: Ints) -> None:
        offsets, data = get_buffers(texts)
        if (data == 0xEF).any():
            fullwidth_mask = match_pattern(texts, "[０-９．，－0-9.,-]+")
            texts = pc.if_else(fullwidth_mask, pc.utf8_normalize(texts, "NFKC"), texts)
            offsets, data = get_buffers(texts)
        digit_mask = is_digit(data)
        follows_digit = np.concatenate([[False], digit_mask])
        follows_digit[offsets] = False
        # Preserve a leading zero: 0,435 has no thousands separator, and 06 is a code.
        replace_mask = digit_mask & (follows_digit[:-1] | (data != ord("0")))
        encoded_shapes = from_buffers(
            offsets, np.where(replace_mask, np.uint8(ord("9")), data)
        ).dictionary_encode()
        candidate_mask = match_pattern(
            encoded_shapes.dictionary,
            f"{NATIVE_PREFIX}.*|{INFINITE}|{ACCOUNTING_ZERO}|{PREFIX}{DIGITS}{SUFFIX}",
        )
        candidate_mask &= pc.binary_length(encoded_shapes.dictionary).to_numpy() < 400
        self.texts, self.encoded_shapes = texts, encoded_shapes
        self.shapes = [
            NumberShape(),
            *map(_parse_shape, encoded_shapes.dictionary.filter(candidate_mask).to_pylist()),
        ]
        self.codes = (np.cumsum(candidate_mask) * candidate_mask)[encoded_shapes.indices.to_numpy()]
        self.counts = np.bincount(self.codes, counts, len(self.shapes)).astype(np.int64)

    def expand_mask(self, shape_mask: list[bool]) -> Mask:
        """Convert `shape_mask`, with one entry per shape, to a mask over the distinct texts."""
        return cast("Mask", np.array(shape_mask)[self.codes])

    def match_shapes(self, pattern: str) -> Mask:
        """Return the mask of the texts whose shape matches `pattern`, which is faster than matching each."""
        return cast(
            "Mask",
            match_pattern(self.encoded_shapes.dictionary, pattern)[self.encoded_shapes.indices.to_numpy()],
        )

    def count_cells(self, shape_mask: list[bool]) -> int:
        return int(self.counts[shape_mask].sum())

    def count_evidence(self, mark: str) -> int:
        """Count the cells that are valid numbers only if `mark` is the decimal mark."""
        return self.count_cells([shape.decimal_marks == mark for shape in self.shapes])

    @property
    def units(self) -> list[str]:
        return sorted({shape.unit for shape in self.shapes} - {""})

    @property
    def is_zero_padded(self) -> bool:
        """Whether the cells are zero-padded integer codes. A single 07 among 5 and 123 is a typo."""
        lengths = [len(shape.digits) for shape in self.shapes if shape.digits]
        padded_mask = [len(shape.digits) > 1 and shape.digits[0] == "0" for shape in self.shapes]
        if not any(padded_mask) or any(
            s.digits and (s.affixes or not s.digits.isdigit()) for s in self.shapes
        ):
            return False
        min_padded_length = min(
            len(shape.digits) for shape, is_padded in zip(self.shapes, padded_mask, strict=True) if is_padded
        )
        return min_padded_length <= min(lengths) or self.count_cells(padded_mask) >= max(
            2, self.counts.sum() / 10
        )

    def parse_values(self, decimal: str) -> Floats:
        """Return the value of each distinct text; NaN if it is invalid with every mark in `decimal`."""
        values = np.full(len(self.texts), np.nan)
        native_mask = self.expand_mask([shape.is_native for shape in self.shapes])
        values[native_mask] = pc.utf8_ltrim(self.texts.filter(native_mask), NATIVE_PREFIX).cast(pa.float64())
        for mark in decimal:
            shape_mask = [
                mark in s.decimal_marks and not s.is_native and s.digits not in _SPECIAL_VALUES
                for s in self.shapes
            ]
            selected_shapes = [
                shape for shape, is_selected in zip(self.shapes, shape_mask, strict=True) if is_selected
            ]
            text_mask = self.expand_mask(shape_mask)
            texts = self.texts.filter(text_mask)
            if affixes := "".join({character for shape in selected_shapes for character in shape.affixes}):
                texts = pc.utf8_trim(texts, affixes)
            for character in {c for shape in selected_shapes for c in shape.digits} & set(
                _GROUP_SEPARATORS + ".,"
            ) - {mark}:
                texts = pc.replace_substring(texts, character, "")
            values[text_mask] = (pc.replace_substring(texts, ",", ".") if mark == "," else texts).cast(
                pa.float64()
            )
        for token, value in _SPECIAL_VALUES.items():
            values[self.expand_mask([shape.digits == token for shape in self.shapes])] = value
        return np.where(self.expand_mask([shape.is_negative for shape in self.shapes]), -values, values)
