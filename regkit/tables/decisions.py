"""Serialisable reading decisions, which can be reapplied to other files or blocks."""

from dataclasses import dataclass
from typing import Literal

from regkit.expressions import ColumnKind
from regkit.tables.options import READER_VERSION, CensoredTreatment

type Notation = Literal["", "weeks", "serial", "hours", "minutes"]


@dataclass(frozen=True)
class ColumnFormat:
    """The kind and the parsing parameters of one column."""

    name: str
    # Zero-based field index within a line.
    place: int
    kind: ColumnKind
    # The decimal mark, or both marks where a column mixes them.
    decimal: str = "."
    date_order: str = ""
    # Tokens read as missing, in addition to cells that do not parse as the column's kind.
    missing: tuple[str, ...] = ()
    # Canonical spellings to which label variants are mapped.
    levels: tuple[str, ...] = ()
    # The year from which serial dates count: 1900, or 1904 in some workbooks.
    date_system: int = 1900
    # "Int64" or "UInt64" for whole numbers that float64 would round.
    integer_dtype: str = ""
    # What an ambiguous short form counts: "weeks" for the S of 2021-S1, which is otherwise a semester;
    # "serial" for a number among dates; "hours" or "minutes" for the 12 of 12:30.
    notation: Notation = ""
    # The treatment of cells such as <8. With "ask" they are missing, and a model refuses the column.
    censored: CensoredTreatment | Literal["", "ask"] = ""


@dataclass(frozen=True)
class Decisions:
    """The format, layout and column formats used to read a file.

    All fields are JSON-compatible: `dataclasses.asdict` serialises them and pydantic deserialises them.
    """

    format: str = "text"
    sheet: str | None = None
    sheets: tuple[str, ...] = ()
    encoding: str | None = None
    separator: str | None = None
    # Start offset of each column in a fixed-width file.
    cuts: tuple[int, ...] = ()
    # Line number of the header (0 for none), and its raw cells.
    header: int = 0
    header_cells: tuple[str, ...] = ()
    first_line: int = 1
    last_line: int = 0
    # Empty if the file contains no evidence.
    decimal: str = ""
    date_order: str = ""
    columns: tuple[ColumnFormat, ...] = ()
    # The workbook's setting; see `ColumnFormat.date_system`.
    date_system: int = 1900
    # The `ReadOptions.reader_version` that gave the values of a format other than text their units.
    reader_version: int = READER_VERSION
