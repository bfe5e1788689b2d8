"""Read JSON records: an array of objects, or one object on each line."""

import json
import re
from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from regkit.io.sources import FileContent, check_unpacked_size
from regkit.io.text import detect_encoding, transcode_to_utf8
from regkit.io.typed_formats import StoredColumns, describe_skipped_columns
from regkit.limits import check_cell_count
from regkit.messages import Note, RegkitError, _
from regkit.tables.parsing.column import TextColumn
from regkit.tables.parsing.formats import FormatDetector
from regkit.tables.parsing.integers import exceeds_float_precision
from regkit.tables.parsing.strings import NATIVE_PREFIX
from regkit.tables.reading_notes import make_note

type Record = dict[str, Any]

# The memory that a parsed value takes, with its entry in an object or an array.
_VALUE_BYTES = 64
_NEXT_VALUE = re.compile(r"[^\s\ufeff]")


def read_json(content: FileContent, detector: FormatDetector) -> StoredColumns:
    """Return one column for each key. A nested object gives columns such as `address.city`."""
    data = transcode_to_utf8(content.data, detector.options.encoding or detect_encoding(content.data))
    check_unpacked_size(len(data) + sum(map(data.count, (b",", b"{", b"["))) * _VALUE_BYTES)
    records = _select_records(list(_iter_values(data.decode())), detector.notes)
    columns, skipped_names = StoredColumns(), []
    for name, values in _iter_columns(records, "", 0):
        value_types = set(map(type, values)) - {type(None)}
        if value_types & {list, dict}:
            skipped_names.append(name)
        else:
            columns.append((name, _convert_values(values, value_types)))
            check_cell_count(len(records), len(columns))
    detector.notes += describe_skipped_columns(skipped_names)
    return columns


def _iter_values(text: str) -> Iterator[Any]:
    """Yield the consecutive JSON values in `text`. Unlike orjson and Arrow, `json` rounds no integer."""
    decoder, offset = json.JSONDecoder(), 0
    while start := _NEXT_VALUE.search(text, offset):
        try:
            value, offset = decoder.raw_decode(text, start.start())
        except json.JSONDecodeError as error:
            raise RegkitError(
                _("This JSON file is damaged or incomplete at line {line:d}.", line=error.lineno)
            ) from error
        yield value


def _is_record_list(value: Any) -> bool:
    return isinstance(value, list) and set(map(type, value)) == {dict}


def _select_records(values: list[Any], notes: list[Note]) -> list[Record]:
    """Return the records among the top-level `values`. A single object may wrap one array of records."""
    if len(values) == 1 and isinstance(document := values[0], list):
        values = document
    elif len(values) == 1 and any(isinstance(value, list | dict) for value in document.values()):
        keys = [key for key, value in document.items() if _is_record_list(value)]
        values = document[keys[0]] if len(keys) == 1 else []
        notes += [make_note("records", _("The records under {name} were read.", name=key)) for key in keys]
    if not _is_record_list(values):
        raise RegkitError(
            _("This JSON file is not a table: it needs an array of records, or one record on each line.")
        )
    return values


def _iter_columns(records: list[Record], prefix: str, outer_count: int) -> Iterator[tuple[str, list[Any]]]:
    """Yield each key after `prefix`, with its values. `outer_count` counts the enclosing objects' keys."""
    keys = dict.fromkeys(chain.from_iterable(records))
    check_cell_count(len(records), column_count := outer_count + len(keys))
    for key in keys:
        values = [record.get(key) for record in records]
        if set(map(type, values)) - {type(None)} == {dict}:
            yield from _iter_columns([value or {} for value in values], f"{prefix}{key}.", column_count - 1)
        else:
            yield prefix + key, values


def _convert_values(values: list[Any], value_types: set[type]) -> pd.Series | TextColumn:
    """Return numbers and booleans as such, and anything else as cells whose kind the reader detects."""
    if value_types == {bool} and None not in values:
        return pd.Series(values)
    if value_types <= {int, float}:
        numbers = np.array(values, np.float64)
        if int not in value_types or not exceeds_float_precision(numbers):
            return pd.Series(numbers)
    return TextColumn(pa.array(map(_format_value, values), pa.large_string()))


def _format_value(value: Any) -> str:
    # Without the prefix, a long code is recognised as in a text file.
    if isinstance(value, str | bool) or (isinstance(value, int) and abs(value) >= 2**63):
        return str(value).replace(NATIVE_PREFIX, "")
    return "" if value is None or value != value else NATIVE_PREFIX + str(value).removesuffix(".0")
