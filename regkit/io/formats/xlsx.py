"""Load an xlsx worksheet in chunks of rows, each of which calamine parses as a workbook of its own.

calamine parses a sheet on one thread and holds 72 bytes for each cell. Chunks use all cores and bound that
memory. fastexcel wraps the same parser, and drops error cells, mixed types and merged ranges.
"""

import posixpath
import zipfile
from collections.abc import Iterator
from io import BytesIO
from typing import NamedTuple
from xml.etree import ElementTree

import numpy as np
from python_calamine import CalamineWorkbook

from regkit.io.formats import cell_details
from regkit.io.formats.cell_details import CellDetails, Position
from regkit.io.formats.extent import (
    check_dimensions,
    measure_referenced_strings,
    measure_shared_strings,
    measure_xlsx_extent,
)
from regkit.io.formats.sheet_cells import CellRange, SheetCells
from regkit.io.parallel import map_in_threads
from regkit.io.sources import check_unpacked_size
from regkit.tables.parsing.strings import Ints

CHUNK_BYTES = 1_000_000
# A chunk starts at a row that states its number.
_ROW_TAG = b'<row r="'


class _ParsedChunk(NamedTuple):
    cells: SheetCells | None
    merged_ranges: list[CellRange]
    percent_cells: Ints
    formula_results: dict[Position, str]
    long_integers: dict[Position, str]


def open_parts(parts: dict[str, bytes]) -> CalamineWorkbook:
    """Open the workbook whose archive consists of `parts`, by path."""
    with zipfile.ZipFile(buffer := BytesIO(), "w") as archive:
        for path, data in parts.items():
            archive.writestr(path, data)
    buffer.seek(0)
    return CalamineWorkbook.from_filelike(buffer)


class XlsxWorkbook:
    """The parts of an xlsx `archive` that its sheets have in common, and the path of each sheet."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self.archive, self.common_parts = archive, dict[str, bytes]()
        # Paths ignore case and the direction of slashes.
        self.entry_names = {name.lower().replace("\\", "/"): name for name in archive.namelist()}
        workbook_path = self._read_relationships("").get("officeDocument", "xl/workbook.xml")
        workbook = ElementTree.fromstring(self._read_common_part(workbook_path))
        paths, directory = self._read_relationships(workbook_path), posixpath.dirname(workbook_path)
        self.sheet_paths = {
            sheet.get("name"): paths.get(value, "")
            for sheet in workbook.iterfind("{*}sheets/{*}sheet")
            for key, value in sheet.items()
            if key.endswith("}id")
        }
        self.enabled_settings = {
            key for element in workbook for key, value in element.items() if value in ("1", "true")
        }
        self._read_common_part("[Content_Types].xml")
        styles_xml, shared_strings_xml = (
            self._read_common_part(paths.get(name, posixpath.join(directory, f"{name}.xml")))
            for name in ("styles", "sharedStrings")
        )
        self.percent_styles = cell_details.find_percent_styles(styles_xml)
        self.string_lengths = measure_shared_strings(shared_strings_xml)

    def _read_common_part(self, path: str) -> bytes:
        """Add the part at `path` to `common_parts` and return it; return an empty element if it is absent."""
        if (name := self.entry_names.get(path.lower())) is None:
            return b"<absent/>"
        return self.common_parts.setdefault(name, self.archive.read(name))

    def _read_relationships(self, part_path: str) -> dict[str, str]:
        """Return the paths of the parts that `part_path` refers to, by relationship id and by type."""
        directory, name = posixpath.split(part_path)
        relationships = self._read_common_part(posixpath.join(directory, "_rels", f"{name}.rels"))
        return {
            key: posixpath.normpath(posixpath.join("/", directory, element.get("Target", ""))).lstrip("/")
            for element in ElementTree.fromstring(relationships)
            for key in (element.get("Id", ""), posixpath.basename(element.get("Type", "")))
        }

    def open_with_parts(self, sheet_parts: dict[str, bytes]) -> CalamineWorkbook:
        """Open the workbook with no other sheet data than `sheet_parts`."""
        return open_parts(self.common_parts | sheet_parts)

    def load_cells(self, sheet_name: str) -> SheetCells | None:
        """Return the cells of the sheet `sheet_name` with their details, or None if it is empty."""
        entry_name = self.entry_names[self.sheet_paths[sheet_name].lower()]
        string_sizes, cell_counts = list[int](), list[int]()

        def parse_chunk(xml: bytes) -> _ParsedChunk:
            check_dimensions(*measure_xlsx_extent(xml))
            string_sizes.append(measure_referenced_strings(xml, self.string_lengths))
            check_unpacked_size(sum(string_sizes))
            # The search for one byte is many times faster.
            has_merged_cells = b"g" in xml and b"mergeCell" in xml
            sheet = self.open_with_parts({entry_name: xml}).get_sheet_by_name(
                sheet_name, load_merged_cells=has_merged_cells
            )
            # Chunks overlap only if the rows are out of order.
            cell_counts.append(sheet.height * sheet.width)
            check_dimensions(sum(cell_counts), 1)
            cells = SheetCells.from_calamine(sheet)
            has_long_numbers = cells is not None and (np.abs(cells.numbers) >= 1e15).any()
            return _ParsedChunk(
                cells,
                sheet.merged_cell_ranges if has_merged_cells else [],
                cell_details.find_percent_cells(xml, self.percent_styles),
                cell_details.find_formula_results(xml),
                cell_details.find_long_integers(xml) if has_long_numbers else {},
            )

        chunks = list(map_in_threads(parse_chunk, self._iter_chunks(entry_name)))
        if not (parts := [chunk.cells for chunk in chunks if chunk.cells]):
            return None
        cells = SheetCells.concatenate(parts)
        cells.merged_ranges = [cell_range for chunk in chunks for cell_range in chunk.merged_ranges]
        cells.details = CellDetails(
            np.concatenate([chunk.percent_cells for chunk in chunks]),
            cell_details.select_uncalculated_cells(
                dict(item for chunk in chunks for item in chunk.formula_results.items()),
                "fullCalcOnLoad" in self.enabled_settings,
            ),
            dict(item for chunk in chunks for item in chunk.long_integers.items()),
            1904 if "date1904" in self.enabled_settings else 1900,
        )
        return cells

    def _iter_chunks(self, entry_name: str) -> Iterator[bytes]:
        """Yield the sheet at `entry_name` as XML documents of consecutive rows."""
        # `common_parts` is parsed again with each chunk.
        chunk_size = max(CHUNK_BYTES, 3 * sum(map(len, self.common_parts.values())))
        with self.archive.open(entry_name) as file:
            xml = file.read(chunk_size)
            while following_xml := file.read(chunk_size):
                offset = xml.rfind(_ROW_TAG)
                # A comment or a CDATA section may contain a tag.
                if offset <= xml.find(_ROW_TAG) or (b"!" in xml and b"<!" in xml):
                    xml += following_xml + file.read(len(xml))
                    continue
                yield xml[:offset] + b"</sheetData></worksheet>"
                xml = b"<worksheet><sheetData>" + xml[offset:] + following_xml
        yield xml
