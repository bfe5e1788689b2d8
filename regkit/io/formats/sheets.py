"""What workbooks and web pages share: a grid of cells as rows, and the note on the choice of a sheet."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from regkit.io.cells import RaggedRows
from regkit.messages import Message, Note, _
from regkit.tables.parsing.strings import Ints, get_buffers
from regkit.tables.reading_notes import make_alternative, make_note


def build_rows(cells: pa.Array, lines: Ints, terminator: str = "\n") -> RaggedRows:
    """Return `cells`, in row-major order, as one row of equal width for each of `lines`."""
    offsets, data = get_buffers(cells)
    widths = np.full(len(lines), len(cells) // len(lines))
    return RaggedRows(data.tobytes() + terminator.encode(), offsets[:-1], offsets[1:], widths, lines)


def describe_sheet_choice(message: Message, selected_name: str | None, names: Sequence[str]) -> list[Note]:
    """Return a note with `message` that offers up to three of the other `names`."""
    other_names = [name for name in names if name != selected_name][:3]
    alternatives = [make_alternative(_("Read {name}", name=name), sheet=name) for name in other_names]
    return [make_note("sheet", message, *alternatives)]
