"""Test per-column inference of numbers, dates, labels and missing values."""

import pandas as pd
import pytest

from regkit.tables import Ambiguous, ReadOptions
from tests.tables.files import find_notes, list_values, read_column, read_content

INF = float("inf")


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,286", "0,435"], [1.286, 0.435]),
        (["1,234.5", "12,345,678", "9"], [1234.5, 12345678, 9]),
        (["1.234,5", "12.345.678", "9"], [1234.5, 12345678, 9]),
        (["1 234,5", "2\u00a0000", "3\u202f000,25"], [1234.5, 2000, 3000.25]),
        (["1'234.5", "2’000"], [1234.5, 2000]),
        (["1,23,456.5", "12.5"], [123456.5, 12.5]),
        (["1.250", "870"], [1250, 870]),
        (["1,250", "1870"], [1.25, 1870]),
        (["101,125", "250", "98,625"], [101.125, 250, 98.625]),
        (["12.125", "15", "13.375"], [12.125, 15, 13.375]),
        (["$1,234", "-$5", "$-6", "($7)"], [1234, -5, -6, -7]),
        (["12,5 €", "1 200 €", "−3 €", "- €"], [12.5, 1200, -3, 0]),
        (["EUR 12.5", "13 EUR"], [12.5, 13]),
        (["12,5 %", "7%", "-1 %"], [12.5, 7, -1]),
        (["(1,234.50)", "12.50-", "+3", "−4"], [-1234.5, -12.5, 3, -4]),
        (["1,5E-03", "2e5", "-1E+2"], [0.0015, 200000, -100]),
        ([".5", "5.", "-.25", "007.5"], [0.5, 5, -0.25, 7.5]),
        (["1", "inf", "-Inf", "NaN"], [1, INF, -INF, None]),
        (["１２．５", "3.5"], [12.5, 3.5]),
        (["12.5", "13.25", "14,5"], [12.5, 13.25, 14.5]),
        (["0", "10", "200", "0"], [0, 10, 200, 0]),
        (["5", "07", "123", "44"], [5, 7, 123, 44]),
        (["1.5", "2.5", "about 3", "4.5", "<0.1", "6.5"], [1.5, 2.5, None, 4.5, None, 6.5]),
        (["1700000000123456789", "2"], [1700000000123456789, 2]),
    ],
)
def test_numbers(cells, expected):
    assert list_values(read_column(*cells).frame.x) == expected


def test_numbers_are_correctly_rounded():
    cells = [
        "0.1",
        "2.2250738585072011e-308",
        "9007199254740993.0000001",
        "-6.860120914",
        "0.3" + "0" * 30 + "1",
    ]
    assert read_column(*cells).frame.x.tolist() == [float(cell) for cell in cells]
    assert read_column(*(c.replace(".", ",") for c in cells)).frame.x.tolist() == [
        float(cell) for cell in cells
    ]


MISSING_TOKENS = (
    "NA N/A n.a. n.d. ND nc NR s.o. - -- — ? . .. NULL None nan missing #N/A #DIV/0! #NOM? Err:502"
)


@pytest.mark.parametrize("cell", MISSING_TOKENS.split())
def test_missing_numbers(cell):
    table = read_column("1.5", cell, cell, cell, "2.5")
    assert list_values(table.frame.x) == [1.5, None, None, None, 2.5]
    assert [(note.lines, note.warning) for note in find_notes(table, "missing")] == [((3, 4, 5), False)]


@pytest.mark.parametrize(
    "cells",
    [
        ["FR", "NA", "MA"],
        ["None", "Mild", "Severe"],
        ["NC", "ND", "NY"],
        ["+", "-", "+"],
        ["01", "13", "75"],
        ["01000", "75001", "2A004"],
        ["01", "06", "13", "2A", "75", "69", "33", "59"],
        [*map(str, range(1, 20)), "2A", "2B"],
        ["0", "1", "2", "3+"] * 5,
        ["AA", "Aa", "aa"] * 3,
        ["1.2.3", "1.10.2", "2.1.1"],
        ["$5", "6 €", "£7"],
        ["10-20", "20-30", "30-40"],
        ["2009-10", "2010-11", "2011-12"],
        ["Jan", "Feb", "Mar"],
        ["12:30", "13:45"],
        ["1st", "2nd", "3rd"],
    ],
)
def test_labels_stay_labels(cells):
    assert list_values(read_column(*cells).frame.x) == cells


def test_missing_labels():
    assert list_values(read_column("a", "#N/A", "", "n.d.", "b", "?").frame.x) == [
        "a",
        None,
        None,
        None,
        "b",
        None,
    ]
    assert list_values(read_column("a", "?", "z", not_missing="?", missing="z").frame.x) == ["a", "?", None]


def test_bare_na_among_r_s_quoted_labels_is_missing():
    assert list_values(read_content('"y","sex"\n1,"male"\n2,NA\n3,"female"\n').frame.sex) == [
        "male",
        None,
        "female",
    ]


def test_variants_of_a_label():
    cells = [
        "Saint Étienne",
        "saint  étienne",
        "SAINT ÉTIENNE ",
        "Saint E\u0301tienne.",
        "Lyon",
        "Lyon\u00a0",
    ]
    table = read_column(*cells)
    assert list_values(table.frame.x) == ["Saint Étienne"] * 4 + ["Lyon"] * 2
    assert find_notes(table, "merged")[0].lines == (3, 4, 5)
    assert read_column(*cells, exact_labels=True).frame.x.nunique() == 5


@pytest.mark.parametrize(
    "cells",
    [
        ["2024-02-01", "2024-12-25"],
        ["2024/2/1", "2024/12/25"],
        ["01/02/2024", "25/12/2024"],
        ["2/1/2024", "12/25/2024"],
        ["01.02.24", "25.12.24"],
        ["1 février 2024", "25 déc. 2024"],
        ["jeudi 1er février 2024", "mercredi 25 décembre 2024"],
        ["Feb 1, 2024", "December 25th, 2024"],
        ["01-Feb-24", "25-DEC-24"],
        ["01feb2024", "25dec2024"],
        ["2024-02-01", "25/12/2024"],
        ["2024-02-01T01:00:00+01:00", "2024-12-25T00:00:00Z"],
        ["2/1/2024 12:00 AM", "12/25/2024 12:00:00 AM"],
    ],
)
def test_dates(cells):
    table = read_column(*cells, "n.d.", separator=",")
    assert list_values(table.frame.x) == [pd.Timestamp("2024-02-01"), pd.Timestamp("2024-12-25"), None]


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("mars 2024", "2024-03-01"),
        ("janv.-24", "2024-01-01"),
        ("2024-03", "2024-03-01"),
        ("03/2024", "2024-03-01"),
        ("13/03/2024 14h05", "2024-03-13 14:05"),
        ("3/13/2024 2:05:07 PM", "2024-03-13 14:05:07"),
        ("2024-03-13 14:05:07.25", "2024-03-13 14:05:07.25"),
    ],
)
def test_months_and_times(cell, expected):
    assert read_column(cell, cell).frame.x[0] == pd.Timestamp(expected)


def test_the_century_of_two_digit_years_is_reported():
    table = read_column("13/01/45", "25/06/68", "02/03/24")
    assert table.frame.x.dt.year.tolist() == [1945, 1968, 2024]
    assert "1940 to 2039" in str(find_notes(table, "date")[-1])
    assert len(find_notes(read_column("13/01/1945", "2024-03-02"), "date")) == 1


def test_an_impossible_date_is_missing_and_flagged():
    table = read_column("28/02/2023", "30/02/2023", "01/03/2023", "02/03/2023", "03/03/2023")
    assert table.frame.x.isna().tolist() == [False, True, False, False, False]
    assert find_notes(table, "missing")[0].warning


@pytest.mark.parametrize(
    ("cells", "other_cells", "expected", "expected_alternative"),
    [
        (["1,234", "5,678"], ["0.5", "1.25"], 1234, 1.234),
        (["1,234", "5,678"], ["0,5", "1,25"], 1.234, 1234),
        (["1.234", "5.678"], ["0,5", "1,25"], 1234, 1.234),
        (["01/02/2024"] * 2, ["12/25/2024"] * 2, pd.Timestamp("2024-01-02"), pd.Timestamp("2024-02-01")),
        (["01/02/2024"] * 2, ["0,5", "1,25"], pd.Timestamp("2024-02-01"), pd.Timestamp("2024-01-02")),
        (["01/02/2024", "01/01/2025"], (), pd.Timestamp("2024-02-01"), pd.Timestamp("2024-01-02")),
    ],
)
def test_ambiguity_is_resolved_from_other_columns_with_an_alternative(
    cells, other_cells, expected, expected_alternative
):
    table = read_column(*cells, other_cells=other_cells, separator="\t")
    assert table.frame.x[0] == expected
    alternative_options = ReadOptions().changed(find_notes(table, "settled")[0].alternatives[0].changes)
    alternative_table = read_column(
        *cells, other_cells=other_cells, **vars(alternative_options) | {"separator": "\t"}
    )
    assert alternative_table.frame.x[0] == expected_alternative
    assert alternative_table.frame.y.equals(table.frame.y)


@pytest.mark.parametrize(
    ("cells", "expected_values"),
    [
        (["1,234", "5,678"], {1.234, 1234}),
        (["01/02/2024", "03/04/2024"], {pd.Timestamp("2024-02-01"), pd.Timestamp("2024-01-02")}),
    ],
)
def test_unresolvable_format_raises_ambiguous(cells, expected_values):
    with pytest.raises(Ambiguous, match=cells[0]) as error:
        read_column(*cells, separator=",")
    option_sets = [dict(alternative.changes) for alternative in error.value.alternatives]
    assert {
        read_column(*cells, separator=",", **options).frame.x[0] for options in option_sets
    } == expected_values


def test_three_decimals_in_a_standard_csv_are_unambiguous():
    table = read_column("1.234", "5.678", separator=",")
    assert (table.frame.x.tolist(), table.notes) == ([1.234, 5.678], ())


def test_overrides_of_kind_and_missing_codes():
    assert read_column("01", "02", kinds={"x": "number"}).frame.x.tolist() == [1, 2]
    assert list_values(read_column("1.50", "2", kinds={"x": "category"}).frame.x) == ["1.50", "2"]
    assert (
        read_column("20240201", "45323", kinds={"x": "date"}).frame.x.tolist()
        == [pd.Timestamp("2024-02-01")] * 2
    )
    assert list_values(read_column("1.5", "-999", "-999.0", missing=[-999]).frame.x) == [1.5, None, None]


def test_long_identifiers_keep_their_digits():
    table = read_content("id,y\n12345678901234567891,1\n12345678901234567892,2\n12345678901234567893,4\n")
    assert (table.label, table.frame.id.nunique()) == ("id", 3)
