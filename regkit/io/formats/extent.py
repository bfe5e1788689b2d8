"""Check the in-memory size of a workbook before loading it.

calamine allocates the bounding rectangle of a sheet's cells, which can be huge even for a tiny file.
"""

import re
import zipfile
from itertools import pairwise
from typing import IO
from xml.parsers import expat

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from regkit.io.sources import check_unpacked_size
from regkit.limits import MB, check_cell_count
from regkit.tables.parsing.strings import Ints, is_digit

# Bytes that calamine allocates per cell of the bounding rectangle, empty or not.
_CELL_BYTES = 32
# Start tag of a non-empty cell; the fallback for addresses that the vectorised search misses.
_ANY_ADDRESS = re.compile(rb"""<(?:\w+:)?c\s(?:[^<>]*?\s)?r\s*=\s*["']([A-Za-z]+)([0-9]+)["'][^<>]*(?<!/)>""")


def check_ods_extent(archive: zipfile.ZipFile) -> None:
    """Raise `RegkitError` if loading the ods workbook `archive` would exceed the limits."""
    for entry in archive.infolist():
        # Reading to EOF also verifies the declared size, through the checksum.
        with archive.open(entry) as file:
            if entry.filename == "content.xml":
                _check_ods(file)
            while file.read(MB):
                pass


def measure_shared_strings(shared_strings_xml: bytes) -> Ints:
    """Return the length in bytes of each shared string's XML."""
    starts = [match.start() for match in re.finditer(rb"<(?:\w+:)?si[\s>/]", shared_strings_xml)]
    return np.diff([*starts, len(shared_strings_xml)])


def measure_referenced_strings(sheet_xml: bytes, string_lengths: Ints) -> int:
    """Return the size of the shared strings once copied into each cell of `sheet_xml`; 0 if all are short."""
    if string_lengths.max(initial=0) <= 200:
        return 0
    string_indices = re.findall(rb"""t=["']s["'][^<>]*>\s*<[\w:]*v>\s*([0-9]{1,9})""", sheet_xml)
    return int(string_lengths.take(np.array(string_indices, dtype="S9").astype(np.int64), mode="clip").sum())


def check_dimensions(row_count: int, column_count: int) -> None:
    check_cell_count(row_count, column_count)
    check_unpacked_size(row_count * column_count * _CELL_BYTES)


def measure_xlsx_extent(xml: bytes) -> tuple[int, int]:
    """Return the maximum row and column numbers of the non-empty cells in `xml`."""
    # Slices that end at a tag boundary bound the temporary arrays.
    bounds = [
        0,
        *(xml.find(b">", stop) + 1 or len(xml) for stop in range(4 * MB, len(xml), 4 * MB)),
        len(xml),
    ]
    extents = [_measure_slice_extent(xml[start:stop]) for start, stop in pairwise(bounds)]
    return max(rows for rows, _columns in extents), max(columns for _rows, columns in extents)


def _measure_slice_extent(xml: bytes) -> tuple[int, int]:
    raw = np.frombuffer(xml + bytes(20), np.uint8)
    tag_offsets = np.flatnonzero(raw == ord("<"))
    tag_indices = np.flatnonzero((raw[1:].take(tag_offsets) == ord("c")) & (raw[2:].take(tag_offsets) <= 32))
    # The 17 bytes after "<c ": the address attribute, if it comes first.
    attributes = sliding_window_view(raw[3:], 17)[tag_offsets[tag_indices]]
    has_standard_tags = attributes[:, :3].tobytes() == b'r="' * len(tag_indices)
    has_prefixes = (raw[np.flatnonzero(raw == ord(":")) + 1] == ord("c")).any() and b":c " in xml
    if has_standard_tags and (len(tag_indices) or b"row" not in xml) and not has_prefixes:
        # Count only non-empty cells, whose start tag is not self-closing.
        is_nonempty = raw[tag_offsets.take(tag_indices + 1, mode="clip") - 2] != ord("/")
        addresses = attributes.compress(is_nonempty, axis=0)[:, 3:]
    else:
        matched_addresses = [letters + digits for letters, digits in _ANY_ADDRESS.findall(xml)]
        addresses = np.array(matched_addresses, dtype="S14").view(np.uint8).reshape(-1, 14)
        if not matched_addresses:
            # Cells without an address are consecutive.
            row_numbers = re.findall(rb"""<[\w:]*row r=["']([0-9]{1,12})""", xml)
            widths = [len(re.findall(rb"<(?:\w+:)?c[\s>/]", row)) for row in xml.split(b"row>")]
            return max([len(widths), *map(int, row_numbers)]), max(widths)
    rows, columns = np.zeros((2, len(addresses)))
    in_address = np.ones(len(addresses), dtype=bool)
    for character in np.ascontiguousarray(addresses.T):
        in_address &= character > ord('"')
        if not in_address.any():
            break
        digit_mask = is_digit(character)
        rows = np.where(in_address & digit_mask, rows * 10 + (character & 15), rows)
        columns = np.where(in_address & ~digit_mask, columns * 26 + (character & 31), columns)
    return int(rows.max(initial=0)), int(columns.max(initial=0))


def _check_ods(file: IO[bytes]) -> None:
    """Check the size of an ods `content.xml`, expanding repeat counts. Empty cells are not counted."""
    row = column = height = width = text_size = 0
    row_repeat = column_repeat = 1

    def add_text_size(length: int) -> None:
        nonlocal text_size
        check_unpacked_size(text_size := text_size + length * row_repeat * column_repeat)

    def handle_start_tag(tag: str, attributes: dict[str, str]) -> None:
        nonlocal row, column, height, width, row_repeat, column_repeat
        if tag == "table:table":
            row = height = width = 0
        elif tag == "table:table-row":
            row_repeat = abs(int(attributes.get("table:number-rows-repeated", 1)))
            row, column = row + row_repeat, 0
        elif tag.endswith("table-cell"):
            column_repeat = abs(int(attributes.get("table:number-columns-repeated", 1)))
            column += column_repeat
            if (row > height or column > width) and any(
                "value" in key or "formula" in key for key in attributes
            ):
                height, width = row, max(width, column)
                check_dimensions(height, width)
        if attribute_text_size := len(attributes.get("office:string-value", "")) + abs(
            int(attributes.get("text:c", 0))
        ):
            add_text_size(attribute_text_size)

    parser = expat.ParserCreate()
    parser.StartElementHandler = handle_start_tag
    parser.CharacterDataHandler = lambda text: add_text_size(len(text.strip()))
    parser.ParseFile(file)
