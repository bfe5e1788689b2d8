"""Find the quotation marks that enclose cells, among inch marks, ditto marks and unclosed quotes."""

import re

import numpy as np
from numpy.typing import NDArray

from regkit.tables.parsing.strings import Ints

_NEWLINE, _QUOTE = b'\n"'
_NUMBER = re.compile(rb"[^A-Za-z0-9]*[0-9][^A-Za-z]*")


def find_enclosing_quotes(data: bytes, raw: NDArray[np.uint8], separator: str) -> Ints:
    """Return the offsets of the quotes that delimit cells, alternately opening and closing."""
    quotes = np.flatnonzero(raw == _QUOTE)
    is_delimiter = np.zeros(256, dtype=bool)
    is_delimiter[[ord(separator), _NEWLINE, _QUOTE]] = True
    if (
        len(quotes) % 2 == 0
        and is_delimiter[raw[quotes[::2] - 1]].all()
        and is_delimiter[raw[quotes[1::2] + 1]].all()
    ):
        return quotes
    # Fallback for inch marks, unclosed quotes and R's backslash escapes: match only fully quoted cells.
    delimiters = re.escape(separator) + r"\n"
    padding = "" if separator == " " else " *+"
    cell_pattern = (
        rf'(?<![^{delimiters}]){padding}=?("(?:\\"(?![{delimiters}])|[^"]|"")*+"){padding}(?=[{delimiters}])'
    )
    spans = [(match.start(1), match.end(1) - 1) for match in re.finditer(cell_pattern.encode(), data)]
    return np.array(spans, dtype=np.int64).ravel()


def drop_stray_quotes(data: bytes, quotes: Ints, line_ends: Ints, separator: str) -> Ints:
    """Return `quotes` without the pairs that enclose lines which are complete rows on their own.

    Such lines have as many fields as the rows around them, and numbers in the same fields. `line_ends` holds
    the offset of every line feed in `data`.
    """
    pairs = quotes.reshape(-1, 2)
    first_lines, last_lines = np.searchsorted(line_ends, pairs).T
    is_enclosed = np.zeros(len(line_ends) + 1, dtype=np.int64)
    multiline_pairs = np.flatnonzero(first_lines < last_lines)
    np.add.at(is_enclosed, first_lines[multiline_pairs], 1)
    np.add.at(is_enclosed, last_lines[multiline_pairs] + 1, -1)
    free_lines = np.flatnonzero(is_enclosed.cumsum()[:-1] == 0)

    delimiter = separator.encode()

    def extract_line(line: int) -> bytes:
        return re.sub(rb'"[^"]*"', b"label", data[line_ends[line - 1] + 1 if line else 0 : line_ends[line]])

    def find_numbers(text: bytes) -> set[int]:
        return {index for index, cell in enumerate(text.split(delimiter)) if _NUMBER.fullmatch(cell[:40])}

    sample = list(map(extract_line, free_lines[:: len(free_lines) // 30 + 1].tolist()))
    separator_counts = {text.count(delimiter) for text in sample} - {0}
    numeric_fields = set[int]().union(*map(find_numbers, sample))
    # In running text a space follows each comma.
    is_padded = any(delimiter + b" " in text for text in sample)

    def is_row(line: int) -> bool:
        text = extract_line(line)
        if text.count(delimiter) not in separator_counts or (
            not is_padded and b", " in text and separator == ","
        ):
            return False
        # If the header is the only other line, any number must do.
        return bool(find_numbers(text) & numeric_fields if numeric_fields else find_numbers(text))

    def is_stray(first_line: int, last_line: int) -> bool:
        # Of many rows, some may be empty or have no number.
        inner_lines = range(first_line + 1, min(last_line, first_line + 30))
        return (
            is_row(last_line) and is_row(first_line) and 2 * sum(map(is_row, inner_lines)) >= len(inner_lines)
        )

    stray_pairs = [pair for pair in multiline_pairs.tolist() if is_stray(first_lines[pair], last_lines[pair])]
    return np.delete(pairs, stray_pairs, axis=0).ravel() if stray_pairs else quotes


def strip_formula_quotes(raw: NDArray[np.uint8], starts: Ints, ends: Ints) -> None:
    """Adjust `starts` and `ends` in place to unwrap ="6.73", which spreadsheets leave as text."""
    cells = np.flatnonzero((raw[starts] == ord("=")) & (ends - starts > 2))
    cells = cells[(raw[starts[cells] + 1] == _QUOTE) & (raw[ends[cells] - 1] == _QUOTE)]
    # Inside a quoted cell, the quotes are doubled.
    quote_counts = 1 + ((raw[starts[cells] - 1] == _QUOTE) & (ends[cells] - starts[cells] > 4))
    starts[cells] += 1 + quote_counts
    ends[cells] -= quote_counts
