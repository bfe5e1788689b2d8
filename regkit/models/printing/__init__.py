"""The elements that a result is presented with, and their renderers for terminals and HTML.

These are below `regkit.presentation` so that a result's `repr` can use them.
"""

from regkit.models.printing.cells import (
    HEADINGS,
    MAX_PRINTED_ROWS,
    format_cell,
    format_columns,
    format_table,
    truncate_text,
)
from regkit.models.printing.printable import Printable, Printout

__all__ = [
    "HEADINGS",
    "MAX_PRINTED_ROWS",
    "Printable",
    "Printout",
    "format_cell",
    "format_columns",
    "format_table",
    "truncate_text",
]
