"""Find where a second table starts below the first, at any distance from either end of a sheet."""

import re
from collections import Counter
from collections.abc import Collection
from itertools import compress

import numpy as np
import pyarrow as pa

from regkit.io.cells import RaggedRows
from regkit.tables.parsing.patterns import EMPTY, NUMERIC, PLACEHOLDER, TEXT, classify_cells
from regkit.tables.parsing.strings import Ints, Mask, match_pattern

# The number of title and empty lines that may lie between two tables.
MAX_TITLE_LINES = 8
# Past this many in a block, the gaps are the file's line spacing.
MAX_GAPS = 200
_PAGE_NUMBER = re.compile(r"\b(?:page|seite|p\.) ?[0-9]+|\b(?:continued|suite)\b", re.IGNORECASE)


def find_second_table(
    rows: RaggedRows,
    suspect_lines: Ints,
    header_cells: tuple[str, ...],
    numeric_mask: Mask,
    titles: Collection[str] = (),
) -> int | None:
    """Return the line in `rows` at which another table or its title starts, or None.

    Only the rows from each of `suspect_lines` on are examined. `numeric_mask` marks the numeric fields of the
    first table, and `titles` holds the lines above its `header_cells`.
    """
    suspect_rows = np.flatnonzero(np.isin(rows.lines, suspect_lines))
    suspect_rows = suspect_rows[np.diff(suspect_rows, prepend=-2) > 1][:MAX_GAPS]
    if not len(suspect_rows) or len(header_cells) < 2:
        return None
    grid, names = rows.to_grid(len(header_cells)), list(filter(None, header_cells))
    window_rows = suspect_rows[:, None] + np.arange(-1, MAX_TITLE_LINES + 2)
    window_mask = np.isin(np.arange(len(rows.lines)), window_rows)
    texts = grid.take_rows(window_mask).extract_texts()
    classes = np.zeros(grid.starts.shape, dtype=np.int8)
    classes[window_mask] = _classify_values(texts).reshape(-1, len(header_cells))
    has_numbers = (classes == NUMERIC).any(axis=1)
    word_mask = (classes == TEXT) & numeric_mask
    word_counts = Counter(grid.extract_texts(word_mask).to_pylist())
    # Where empty lines also divide the rows into groups, one word after such a line is weak evidence.
    has_groups = (~grid.nonempty_mask[:-1].any(axis=1) & has_numbers[1:]).any()
    for start_row in suspect_rows.tolist():
        # A title may stand directly below the last row of data.
        if start_row and word_mask[start_row - 1].any() and not has_numbers[start_row - 1]:
            start_row -= 1
        has_gap = has_new_title = False
        for row in range(start_row, min(start_row + MAX_TITLE_LINES + 1, len(rows.lines) - 1)):
            all_cells = grid.extract_row(row)
            cells, words = list(filter(None, all_cells)), list(compress(all_cells, word_mask[row]))
            if not cells or cells[0].startswith("# ") or cells[0] == "#" != header_cells[0]:
                has_gap = True
                continue
            # Concatenated exports may spell the same names in other capitals.
            if list(map(str.casefold, cells)) == list(map(str.casefold, names)):
                if has_new_title:
                    return int(rows.lines[start_row])
                break
            has_only_text = np.isin(classes[row], (EMPTY, TEXT)).all() and len(set(words)) == len(words) > 0
            # A word that recurs, such as "absent", stands for a missing value.
            has_other_names = has_only_text and (
                not set(cells).isdisjoint(names)
                or (has_gap and (len(words) > 1 or (word_counts[words[0]] == 1 and not has_groups)))
            )
            # The other names may be years.
            has_same_start = has_gap and all_cells[0] == header_cells[0] != ""
            if len(cells) > 1 and has_numbers[row + 1] and (has_other_names or has_same_start):
                return int(rows.lines[start_row])
            is_title = len(cells) == 1 and (has_gap or rows.widths[row] == 1)
            if not is_title and not (words and (has_gap or not has_numbers[row])):
                break
            has_gap = True
            has_new_title |= not set(cells) <= set(titles) and not _PAGE_NUMBER.search(" ".join(cells))
    return None


def _classify_values(texts: pa.Array) -> np.ndarray:
    """Return the result of `classify_cells`, with cells such as <8 and 9.2K as numbers."""
    return np.where(match_pattern(texts, PLACEHOLDER), NUMERIC, classify_cells(texts))
