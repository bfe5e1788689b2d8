"""Seeded fuzz tests: tables round-trip in any dialect, and corrupt files raise only RegkitError."""

import csv
import gzip
import io
import random
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest

from regkit import RegkitError
from regkit.io import text as text_files
from regkit.io.cells import split_cells
from tests.tables.files import HOUSES, assert_table_equal, build_ods, build_xlsx, format_csv, read_content

LABELS = ["Lyon", "Le Havre", "Orléans", "Côte-d'Or", 'the "old" port', "Paris, 15e", "a;b", "NA", "Isère"]


def generate_column(rng, row_count, decimal, date_format):
    """Return the formatted cells of a random column and their expected parsed values."""
    kind = rng.choice(["decimal", "decimal", "whole", "money", "date", "label"])
    if kind == "label":
        expected_values = rng.choices(rng.sample(LABELS, 3), k=row_count)
        return expected_values, expected_values
    if kind == "date":
        expected_values = [
            pd.Timestamp("2023-01-25") + pd.Timedelta(days=rng.randrange(900) * row)
            for row in range(row_count)
        ]
        return [day.strftime(date_format) for day in expected_values], expected_values
    decimal_digits = 0 if kind == "whole" else rng.choice([1, 2, 4])
    expected_values = [
        round(rng.gauss(0, 10 ** rng.randrange(6)), decimal_digits) + 0.0 for _row in range(row_count)
    ]
    thousands_separator = (
        rng.choice(["", " ", "\u00a0", {".": ",", ",": "."}[decimal]]) if decimal_digits else ""
    )
    cells = [
        f"{value:,.{decimal_digits}f}".translate({44: thousands_separator, 46: decimal})
        for value in expected_values
    ]
    if kind == "money":
        cells = [f"({cell[1:]} €)" if cell[0] == "-" else f"{cell} €" for cell in cells]
    for row in rng.sample(range(row_count), rng.choice([0, 0, 2])):
        cells[row], expected_values[row] = rng.choice(["", "NA", "n.d.", "#N/A", "-"]), np.nan
    return cells, expected_values


def generate_file(seed):
    """Return the bytes of a delimited file in a random dialect, and the expected frame."""
    rng = random.Random(seed)
    row_count, decimal = rng.randrange(8, 60), rng.choice(".,")
    date_format = rng.choice(["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d %b %Y"])
    columns = {"réponse": ([str(row % 7) for row in range(row_count)], [row % 7 for row in range(row_count)])}
    columns |= {
        f"col {k}": generate_column(rng, row_count, decimal, date_format) for k in range(rng.randrange(1, 7))
    }
    columns = dict(rng.sample(list(columns.items()), len(columns)))
    writer = csv.writer(
        file := io.StringIO(),
        delimiter=rng.choice(",;\t|"),
        lineterminator=rng.choice(["\n", "\r\n", "\r"]),
        quoting=rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    )
    trailing = [""] * rng.choice([0, 0, 1])
    writer.writerows(rng.choice([[], [["Enquête annuelle"], []], [["Export"], ["Date: 2024-01-01"]]]))
    writer.writerow(columns)
    writer.writerows(
        [*row, *trailing]
        for row in zip(*(cells for cells, _expected_values in columns.values()), strict=True)
    )
    writer.writerows(rng.choice([[], [[], []], [[], ["Source: made up"]]]))
    content = file.getvalue().encode(rng.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))
    return content, pd.DataFrame(
        {name: expected_values for name, (_cells, expected_values) in columns.items()}
    )


@pytest.mark.parametrize("seed", range(150))
def test_round_trip(seed, monkeypatch):
    if seed % 3 == 0:
        monkeypatch.setattr(text_files, "BLOCK_BYTES", 1)
    content, expected = generate_file(seed)
    assert_table_equal(read_content(content), expected)


def test_format_evidence_in_a_late_block_applies_to_all_rows(monkeypatch):
    monkeypatch.setattr(text_files, "BLOCK_BYTES", 2000)
    rows = [f'{row % 9};{row};1{row % 7};"é\n{row % 3}"' for row in range(3000)]
    rows[2500] = "0,5;1.250;06;x"
    table = read_content("\r\n".join(["a;b;code;label", *rows, "", "Source: none"]).encode("cp1252"))
    assert table.frame.iloc[2500].tolist() == [0.5, 1250, "06", "x"]
    assert table.frame.iloc[-1].tolist() == [2999 % 9, 2999, "13", "é 2"]
    assert table.lines[2501] == 2 + 2 * 2500 + 1


def test_split_inverts_csv_writer():
    rng = random.Random(0)
    for _file in range(200):
        rows = [
            ["".join(rng.choices('ab,"\n', k=rng.randrange(4))) for _cell in range(rng.randrange(1, 5))]
            for _row in range(5)
        ]
        csv.writer(file := io.StringIO(), lineterminator="\n").writerows(rows)
        grid = split_cells(file.getvalue().encode(), ",")
        assert grid.widths.tolist() == [len(row) for row in rows]
        assert grid.extract_texts().to_pylist() == [cell for row in rows for cell in row]


MUTATION_TOKENS = [
    *(bytes([c]) for c in b'\n\r\t ,;"#.-0\x00\x01\xe9\xff(%e'),
    b"\n\n",
    b"Total",
    b"NA",
    b"1e999",
    b"1/2/3",
]


def generate_corrupt_file(seed):
    """Return a randomly truncated and mutated file, and random read options."""
    rng = random.Random(seed)
    binary_files = [build_xlsx({"A": HOUSES.to_numpy().tolist()})] if seed % 25 == 0 else []
    binary_files += (
        [build_ods({"A": [["a"], [1]]}), HOUSES.to_parquet(), gzip.compress(b"a\n1")]
        if seed % 10 == 0
        else []
    )
    content = bytearray(
        rng.choice(binary_files or [generate_file(seed)[0], HOUSES.to_string().encode(), b""])
    )
    del content[rng.choice([9, 40, 200, 10**6, 10**6]) :]
    for _edit in range(rng.choice([1, 5, 40])):
        start = rng.randrange(len(content) + 1)
        content[start : start + rng.choice([0, 0, 1, 9])] = rng.choice(MUTATION_TOKENS)
    options = [{}, {}, {}, {"header": 0}, {"header": 2}, {"separator": "aligned"}, {"separator": " "}]
    options += [{"first_line": 3}, {"last_line": 2}, {"decimal": ","}, {"kinds": {"réponse": "date"}}]
    return bytes(content), rng.choice(options)


def test_corrupt_files_give_a_table_or_raise_regkit_error():
    parsed_count = 0
    for seed in range(500):
        content, options = generate_corrupt_file(seed)
        with suppress(RegkitError):
            table = read_content(content, **options)
            assert len(table.frame) == len(table.lines) > 0 and table.frame.columns.is_unique
            assert all(map(str, table.notes))
            parsed_count += 1
    assert parsed_count > 200
    assert_table_equal(read_content(format_csv()))
