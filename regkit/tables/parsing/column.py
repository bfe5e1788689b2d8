"""A dictionary-encoded column of text cells, and its conversion to a given format."""

from contextlib import suppress
from functools import cached_property
from typing import Any, cast

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from regkit.expressions import encode_labels, infer_kind
from regkit.tables.decisions import ColumnFormat
from regkit.tables.parsing.integers import parse_long_integers
from regkit.tables.parsing.labels import build_label_array, canonicalize_labels, normalize_texts
from regkit.tables.parsing.numeric_dates import COMPACT, COMPACT_MONTH, COMPACT_TIME
from regkit.tables.parsing.patterns import MISSING_VALUE
from regkit.tables.parsing.strings import (
    NATIVE_PREFIX,
    Floats,
    Mask,
    add_native_prefix,
    get_buffers,
    is_digit,
    is_in,
    match_pattern,
)
lazy from regkit.tables.parsing.dates import DateParser
lazy from regkit.tables.parsing.notations import Notations, parse_notations
lazy from regkit.tables.parsing.numbers import NumberParser

# The difference between the two dates that one serial number denotes in the 1904 and 1900 systems.
_DATE_SYSTEM_OFFSET = np.timedelta64(1462, "D")


class TextColumn:
    """A dictionary-encoded column. Masks refer to the distinct texts; `codes` maps rows to them."""

    def __init__(self, cells: pa.Array | pa.ChunkedArray) -> None:
        encoded = cells.dictionary_encode()
        if isinstance(encoded, pa.ChunkedArray):
            encoded = encoded.combine_chunks()
        self.raw_texts = encoded.dictionary
        self.codes = encoded.indices.to_numpy()
        self.counts = np.bincount(self.codes, minlength=len(self.raw_texts))

    @classmethod
    def from_series(cls, series: pd.Series) -> TextColumn:
        """Encode `series`, of any dtype, as workbook cells: numbers get `NATIVE_PREFIX`."""
        codes, labels = encode_labels(series)
        texts = pc.replace_substring(pa.array(labels, pa.large_string()), NATIVE_PREFIX, "")
        if infer_kind(series) == "number" and series.dtype.kind != "m":
            texts = add_native_prefix(texts)
        return cls(texts.take(pa.array(codes, mask=codes < 0)).fill_null(""))

    @cached_property
    def texts(self) -> pa.Array:
        return normalize_texts(self.raw_texts)

    @cached_property
    def empty_mask(self) -> Mask:
        return cast("Mask", np.diff(get_buffers(self.texts)[0]) == 0)

    @cached_property
    def missing_mask(self) -> Mask:
        """Mask of the texts that are empty or match `MISSING_VALUE`."""
        return self.empty_mask | match_pattern(self.texts, MISSING_VALUE)

    @cached_property
    def has_digits(self) -> bool:
        data = get_buffers(self.raw_texts)[1]
        return bool((is_digit(data) | (data == 0xEF)).any())

    @cached_property
    def notations(self) -> Notations:
        return parse_notations(
            NumberParser(pc.utf8_trim_whitespace(self.raw_texts), self.counts), self.counts
        )

    @property
    def number_parser(self) -> NumberParser:
        return self.notations.number_parser

    @cached_property
    def date_parser(self) -> DateParser:
        return DateParser(self.texts)

    def count_cells(self, text_mask: Mask) -> int:
        return int(self.counts[text_mask].sum())

    def list_examples(self, text_mask: Mask) -> list[str]:
        """Return the first 20 distinct texts selected by `text_mask`, for quotation in a message."""
        return cast("list[str]", self.texts.filter(text_mask)[:20].to_pylist())

    def list_texts(self, text_mask: Mask) -> tuple[str, ...]:
        """Return every distinct text selected by `text_mask`."""
        return tuple(self.texts.filter(text_mask).to_pylist())

    def parse_numbers(self, column_format: ColumnFormat) -> Floats:
        """Return the number that each distinct text stands for, or NaN."""
        values, notations = self.number_parser.parse_values(column_format.decimal), self.notations
        if column_format.notation == "minutes":
            values[notations.short_clock_mask] /= 60
        elif column_format.notation == "hours":
            # These would contradict the reading of the column's other cells.
            values[notations.long_clock_mask] = np.nan
        if column_format.censored == "half":
            values[notations.below_limit_mask & (values > 0)] /= 2
        elif column_format.censored != "limit":
            values[notations.bound_mask] = np.nan
        return values

    def match_notations(self, column_format: ColumnFormat) -> Mask:
        """Return the mask of the texts, such as 9.2K or 2020-Q1, whose notation is not ambiguous."""
        if column_format.kind == "number":
            return self.notations.any_mask
        dates = self.date_parser
        compact_mask = match_pattern(self.texts, f"{COMPACT}|{COMPACT_TIME}|{COMPACT_MONTH}")
        compact_mask |= dates.compact_week_mask & (column_format.notation == "weeks")
        return dates.period_mask | compact_mask | (dates.serial_mask & (column_format.notation == "serial"))

    def convert_values(self, column_format: ColumnFormat) -> tuple[Any, Mask]:
        """Return the value of each row, and the mask of the distinct texts converted to missing."""
        missing_mask = is_in(self.texts, column_format.missing)
        if column_format.kind == "category":
            return build_label_array(
                canonicalize_labels(self.texts, column_format.levels),
                self.codes,
                missing_mask | self.empty_mask,
            ), missing_mask
        if column_format.kind == "number":
            values: Any = self.parse_numbers(column_format)
            missing_mask |= np.isnan(values) | np.isin(values, parse_numeric_sentinels(column_format.missing))
            values[missing_mask] = np.nan
            if (integers := parse_long_integers(self.texts, values)) is not None:
                values = integers
        else:
            values = self.date_parser.parse_values(column_format.date_order, column_format.notation)
            if column_format.date_system == 1904:
                values[match_pattern(self.texts, "[0-9]{5}(?:[.,][0-9]+)?")] += _DATE_SYSTEM_OFFSET
            missing_mask |= np.isnat(values)
            values[missing_mask] = np.datetime64("NaT", "us")
        return values[self.codes], missing_mask & ~self.empty_mask


def parse_numeric_sentinels(missing_tokens: tuple[str, ...]) -> Floats:
    """Return the values of the numeric `missing_tokens`, such as -999."""
    sentinels = []
    for text in missing_tokens:
        with suppress(ValueError):
            sentinels.append(float(text.replace("−", "-").replace(",", ".")))
    return np.array(sentinels)
