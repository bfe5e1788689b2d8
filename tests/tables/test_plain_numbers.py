"""Test the scan of plain numbers against the full parser, which reads each column from its texts."""

import random

import numpy as np
import pandas as pd
import pytest

from regkit import RegkitError, read_table
from regkit.io import assemble, sources
from regkit.io import text as text_files
from tests.tables.files import HOUSES, assert_table_equal, format_csv, read_content

IRREGULAR_CELLS = [
    *("", "NA", "nan", "-nan", "inf", "-Infinity", "007", "0", "-0", "+5", ".5", "5.", "1e5", "1E-3", "1e"),
    *("1 234", "12345678901234567890", "9007199254740993", "0x1F", "1_0", "1-2", "12%", "<8", " 3 ", '"4"'),
]


def generate_numeric_file(seed):
    """Return a CSV file of numbers with a few irregular cells and lines, in one of two locales."""
    rng = random.Random(seed)
    separator, decimal_mark, line_end = rng.choice([(",", ".", "\n"), (";", ",", "\r\n"), ("\t", ".", "\r")])
    decimal_counts = rng.choices([0, 1, 2, 5, 15], k=3)
    rows = [[f"{rng.gauss(5, 30):.{count}f}" for count in [2, *decimal_counts]] for _row in range(120)]
    for _cell in range(rng.choice([0, 1, 4])):
        rng.choice(rows[20:])[rng.randrange(1, 4)] = rng.choice(IRREGULAR_CELLS)
    rows.insert(60, rng.choice([rows[0], [], ["1", "2"], ["1"] * 5, ["# comment"], list("abcd")]))
    lines = [separator.join(cell.replace(".", decimal_mark) for cell in row) for row in [list("abcd"), *rows]]
    return line_end.join(lines) + line_end


def read_outcome(content):
    try:
        table = read_content(content)
    except RegkitError as error:
        return pd.DataFrame(), str(error)
    notes = sorted((str(note), list(note.lines)) for note in table.notes)
    return table.frame, (notes, table.lines.tolist())


def find_no_plain_columns(grid, _decimal_marks):
    return ".", *np.zeros((2, grid.starts.shape[1]), dtype=bool)


@pytest.mark.parametrize("seed", range(60))
def test_scan_agrees_with_the_full_parser(seed, monkeypatch):
    content = generate_numeric_file(seed)
    monkeypatch.setattr(text_files, "BLOCK_BYTES", 1000)
    frame, details = read_outcome(content)
    monkeypatch.setattr(assemble, "sniff_numeric_columns", find_no_plain_columns)
    expected_frame, expected_details = read_outcome(content)
    pd.testing.assert_frame_equal(frame, expected_frame, check_exact=True)
    assert details == expected_details


def test_file_read_in_threads_has_the_same_bytes(tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "_PARALLEL_READ_BYTES", 0)
    (path := tmp_path / "houses.csv").write_bytes(content := format_csv().encode())
    assert sources.load_bytes(path) == content
    assert_table_equal(read_table(path), HOUSES)
