"""Test that every text layout parses to the same table as the clean file, and that no data row is lost."""

import csv

import numpy as np
import pandas as pd
import pytest

from regkit import RegkitError
from tests.tables.files import HOUSES, assert_table_equal, find_notes, format_csv, list_values, read_content

CLEAN_CSV = format_csv()
HEADER, *ROWS = CLEAN_CSV.splitlines()
BODY = "\n".join(ROWS) + "\n"
TOTALS = f"{HOUSES.price.sum():.2f},{HOUSES.area.sum():.1f}"


def map_lines(transform_line, content=CLEAN_CSV):
    return "".join(transform_line(line) + "\n" for line in content.splitlines())


EQUIVALENT_LAYOUTS = {
    "clean": CLEAN_CSV,
    "semicolons": format_csv(sep=";"),
    "tabs": format_csv(sep="\t"),
    "bars": format_csv(sep="|"),
    "spaces": format_csv(sep=" "),
    "french": format_csv(sep=";", decimal=","),
    "tabs and decimal commas": format_csv(sep="\t", decimal=","),
    "spaces and decimal commas": format_csv(sep=" ", decimal=","),
    "quoted decimal commas": format_csv(decimal=","),
    "aligned": HOUSES.to_string(index=False),
    "aligned with an index": HOUSES.to_string(),
    "aligned under a title": "Housing survey of 2024\n\n" + HOUSES.to_string(index=False),
    "uneven tabs": format_csv(sep="\t").replace("\tLyon", "\t\tLyon"),
    "numpy": "# " + format_csv(sep=" "),
    "many empty rows below notes": CLEAN_CSV + "\nSource: a survey\n" + ",,\n" * 500,
    "sep line": "sep=;\n" + format_csv(sep=";"),
    "unusual sep line": "sep=~\n" + format_csv(sep="~"),
    "crlf": CLEAN_CSV.replace("\n", "\r\n"),
    "cr": CLEAN_CSV.replace("\n", "\r"),
    "doubled cr": CLEAN_CSV.replace("\n", "\r\r\n"),
    "mixed line ends": CLEAN_CSV.replace("\n", "\r\n", 5).replace("Lyon\n", "Lyon\r"),
    "no last line end": CLEAN_CSV.rstrip(),
    "all quoted": format_csv(quoting=csv.QUOTE_ALL),
    "space after separator": CLEAN_CSV.replace(",", ", "),
    "space before quotes": format_csv(quoting=csv.QUOTE_NONNUMERIC).replace(",", ", "),
    "title": "Housing survey\nExported 2026-03-02\n\n" + CLEAN_CSV,
    "title with separators": "Housing survey,,\n,,\n" + CLEAN_CSV,
    "title with commas": "Prices, areas, cities\n\n" + CLEAN_CSV,
    "title with commas over semicolons": "Prix, surfaces et villes\n" + format_csv(sep=";", decimal=","),
    "export details": "Report,Housing\nYear,2024\nRows,20\n" + CLEAN_CSV,
    "comments": "# made by hand\n# a,b,c,d,e\n" + CLEAN_CSV.replace("Lyon\n", "Lyon\n# checked\n", 1),
    "long preamble": "".join(f"Setting {i}: on\n" for i in range(80)) + CLEAN_CSV,
    "group names": "Measures,,Place\n" + CLEAN_CSV,
    "units": f"{HEADER}\n€,m²,\n{BODY}",
    "units in brackets": f"{HEADER}\n[EUR],[m2],[-]\n{BODY}",
    "units in words": f"{HEADER}\neuros,square metres,name\n{BODY}",
    "unknown units": f"{HEADER}\nducats,perches,\n{BODY}",
    "dashes for units": f"{HEADER}\n-,-,\n{BODY}",
    "one unit": f"{HEADER}\n,m²,\n{BODY}",
    "title and units": f"Survey\n\n{HEADER}\nk€,m2,\n\n{BODY}",
    "notes": CLEAN_CSV + "\nSource: a survey\nProvisional\n",
    "notes with commas": CLEAN_CSV + "Source: INSEE, 2024, survey of housing\n",
    "notes with separators": CLEAN_CSV + ",,\nSource: a survey,,\n,,\n",
    "row count": CLEAN_CSV + "\n(20 rows)\n",
    "total": CLEAN_CSV + f"{TOTALS},Total\n",
    "unnamed total": CLEAN_CSV + f"{TOTALS},\n",
    "total named otherwise": CLEAN_CSV + f"{TOTALS},France\n",
    "total first": f"{HEADER}\n{TOTALS},Ensemble\n{BODY}",
    "total in a numeric column": CLEAN_CSV + f"TOTAL,{HOUSES.area.sum():.1f},\n",
    "total, mean and notes": CLEAN_CSV
    + f"\n{TOTALS},Total\n{HOUSES.price.mean():.1f},{HOUSES.area.mean():.1f},Moyenne\n\nSource: x\n",
    "subtotals": f"{HEADER}\n"
    + "".join(
        format_csv(part, header=False) + f"{part.price.sum()},{part.area.sum()},Sous-total\n"
        for part in (HOUSES[:10], HOUSES[10:])
    ),
    "second table": CLEAN_CSV + "\nlow,high\n1,2\n3,4\n",
    "empty rows": "\n\n" + CLEAN_CSV.replace("Lyon\n", "Lyon\n\n,,\n   \n"),
    "empty columns": map_lines(lambda line: "," + line.replace(",", ",,", 1) + ",,"),
    "trailing separators": f"{HEADER}\n" + map_lines(lambda line: line + ",", BODY),
    "separator after the header only": f"{HEADER},\n{BODY}",
    "remark beside a row": CLEAN_CSV.replace("Lyon\n", "Lyon,checked\n", 1),
    "repeated header": f"{HEADER}\n" + BODY.replace("Lyon\n", f"Lyon\n{HEADER}\n", 2),
    "pandas index": format_csv(index=True),
    "pandas index read back": "Unnamed: 0" + format_csv(index=True),
    "R row numbers": format_csv(HOUSES.set_axis(range(1, 21)), index=True, index_label=False, sep=" "),
    "padded names": CLEAN_CSV.replace(HEADER, " price ,area\u00a0, city"),
    "markdown": "```\n| price | area | city |\n|---|---:|:--|\n"
    + map_lines(lambda line: f"| {line.replace(',', ' | ')} |", BODY)
    + "```\n",
    "everything": "Enquête;;\r\n;;\r\nprice;area;city;\r\n€;m²;;\r\n"
    + map_lines(lambda line: line + ";\r", format_csv(sep=";", decimal=",", header=False) + "\n")
    + TOTALS.replace(",", ";").replace(".", ",")
    + ";Total;\r\nSource : INSEE;;;\r\n",
}


@pytest.mark.parametrize("layout", EQUIVALENT_LAYOUTS)
def test_gives_the_clean_table(layout):
    assert_table_equal(read_content(EQUIVALENT_LAYOUTS[layout]))


@pytest.mark.parametrize(
    "encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252", "mac_roman"]
)
def test_encodings(encoding):
    assert_table_equal(read_content(EQUIVALENT_LAYOUTS["french"].encode(encoding)))


def test_cp1252_is_detected_from_the_euro_sign():
    assert read_content("x;y\r\n1,5 €;2\r\n2,5 €;3\r\n".encode("cp1252")).frame.x.tolist() == [1.5, 2.5]


def test_a_clean_file_has_no_notes():
    assert read_content(CLEAN_CSV).notes == ()


def test_notes_list_every_skipped_line():
    table = read_content(EQUIVALENT_LAYOUTS["everything"])
    skipped = {note.code: note.lines for note in table.notes if note.lines}
    assert skipped == {"title": (1, 2), "units": (4,), "total": (26,), "footer": (27,)}
    assert table.lines.tolist() == list(range(5, 25))


def test_line_numbers_count_quoted_line_breaks():
    table = read_content('y,note\n1,"two\nlines"\n\n2,"say ""yes"", twice"\n3,5" disk\n4,"a \\"b\\" c"\n')
    assert table.lines.tolist() == [2, 5, 6, 7]
    assert list_values(table.frame.note) == ["two lines", 'say "yes", twice', '5" disk', 'a "b" c']


def test_an_unclosed_quote_loses_no_row():
    assert read_content('y,name\n1,"Ann\n2,Bob\n3,"Cy"\n').frame.y.tolist() == [1, 2, 3]


@pytest.mark.parametrize("frame", [HOUSES, HOUSES[["price", "area"]], HOUSES[["city", "area"]]])
@pytest.mark.parametrize("preamble", ["", "Survey of housing\n\n"])
def test_no_header(frame, preamble):
    table = read_content(preamble + format_csv(frame, header=False))
    assert_table_equal(
        table, frame.set_axis([f"V{column_index + 1}" for column_index in range(frame.shape[1])], axis=1)
    )


@pytest.mark.parametrize(
    "names",
    [["2019", "2020", "2021"], ["octane", "900", "902"], ["0", "1", "2"], ["2024-01", "2024-02", "2024-03"]],
)
def test_names_that_are_numbers(names):
    frame = pd.DataFrame(np.random.default_rng(0).uniform(0, 9, (12, 3)).round(2), columns=names)
    assert_table_equal(read_content(format_csv(frame)), frame)
    assert_table_equal(read_content("A title\n" + format_csv(frame)), frame)


def test_years_beside_row_names():
    frame = pd.DataFrame({"country": [*"ABCDEF"], "2020": np.arange(6) * 900.5, "2021": np.arange(6) * 700.5})
    assert_table_equal(read_content(format_csv(frame)), frame)


def test_aligned_labels_with_spaces_and_gaps():
    frame = HOUSES.replace({"Lille": "La Roche sur Yon"}).rename(columns={"area": "floor area"})
    frame.loc[3, "floor area"] = np.nan
    assert_table_equal(read_content(frame.to_string(index=False, na_rep="", col_space=12)), frame)


@pytest.mark.parametrize("cells", [["1,5", "2,25", "3,75"], ["1 000,5", "2,25", "3 000,75"]])
def test_one_column_of_decimal_commas(cells):
    expected = [float(cell.replace(" ", "").replace(",", ".")) for cell in cells]
    assert read_content("\n".join(["x", *cells])).frame.x.tolist() == expected


def test_separators_within_labels():
    frame = HOUSES.assign(city=["a;b;c", "d;e;f"] * 10)
    assert_table_equal(read_content(format_csv(frame)), frame)
    frame = HOUSES.assign(city=["Paris, Texas, USA", "Lyon, Rhône, France"] * 10)
    assert_table_equal(read_content(format_csv(frame, sep=";", decimal=",")), frame)


def test_row_names_become_the_label():
    names = [f"house {letter}" for letter in "abcdefghijklmnopqrst"]
    for header in (False, ""):
        table = read_content(format_csv(HOUSES.set_axis(names), index=True, index_label=header))
        assert_table_equal(table, HOUSES.assign(row=names)[["row", *HOUSES]])
        assert table.format_row_labels([1]) == ["house b (line 3)"]


def test_duplicate_and_missing_names():
    table = read_content("a,a,,a_2,a\n1,2,3,4,5\n9,8,7,5,3\n")
    assert table.frame.columns.tolist() == ["a", "a_3", "V3", "a_2", "a_4"]


def test_two_header_lines_are_merged():
    table = read_content("id,2023,,2024,\n,sales,cost,sales,cost\n" + "a,1,2,3,4\nb,5,6,7,9\nc,2,6,1,3\n")
    assert table.frame.columns.tolist() == ["id", "2023 sales", "2023 cost", "2024 sales", "2024 cost"]


def test_short_rows_are_padded():
    table = read_content(CLEAN_CSV.replace(",Lyon", ""))
    assert_table_equal(table, HOUSES.replace({"Lyon": None}))


def test_a_row_shifted_by_a_stray_separator_is_not_misread():
    table = read_content(CLEAN_CSV + "1,234.5,50,Lyon\n" + ROWS[0])
    assert len(table.frame) == 21
    assert find_notes(table, "ragged")[0].lines == (22,)


def test_unquoted_decimal_commas_in_a_comma_separated_file_raise():
    with pytest.raises(RegkitError, match="decimal mark"):
        read_content("price,area\n" + format_csv(HOUSES[["price", "area"]], header=False).replace(".", ","))


@pytest.mark.parametrize(
    "row", ["1500.5,60,Total", "1500.5,60,Mean", "90000,5000,Paris", ",,Lyon", "n.d.,n.d.,Brest", "1500.5,,"]
)
def test_a_last_data_row_is_retained(row):
    assert len(read_content(CLEAN_CSV + row + "\n").frame) == 21


@pytest.mark.parametrize(
    "row",
    [
        "NA,NA,Brest",
        "n/a,n/a,Brest",
        "--,--,Brest",
        "n.d.,?,",
        "pending,50,Brest",
        ",,Lyon",
        "sold,sold,Lyon",
    ],
)
def test_a_first_data_row_is_retained(row):
    table = read_content(f"{HEADER}\n{row}\n{BODY}")
    assert (table.frame.columns.tolist(), len(table.frame)) == (list(HOUSES), 21)


@pytest.mark.parametrize("row_index", [0, 1, 2])
def test_an_early_text_cell_is_not_a_header(row_index):
    rows = [f"pupil {i},{10 + i}.5" for i in range(12)]
    rows[row_index] = "Zoe,absent"
    table = read_content("\n".join(["name,mark", *rows]))
    assert (table.frame.columns.tolist(), len(table.frame)) == (["name", "mark"], 12)


def test_a_doubling_series_has_no_total():
    assert len(read_content("a,b\n1,3\n" + "".join(f"{2**i},{3 * 2**i}\n" for i in range(9))).frame) == 10


def test_a_level_named_total_is_retained():
    rows = [
        f"{sex},{year * multiplier}"
        for year in range(1, 9)
        for sex, multiplier in (("M", 1), ("F", 2), ("Total", 3))
    ]
    assert len(read_content("\n".join(["sex,count", *rows])).frame) == 24


@pytest.mark.parametrize("layout", ["total", "units", "notes"])
def test_each_alternative_restores_skipped_lines(layout):
    table = read_content(EQUIVALENT_LAYOUTS[layout])
    alternative_options = table.reading.changed(table.notes[0].alternatives[0].changes)
    assert len(read_content(EQUIVALENT_LAYOUTS[layout], **vars(alternative_options)).frame) > 20


def test_overrides():
    assert_table_equal(read_content(format_csv(sep="~"), separator="~"))
    assert_table_equal(read_content("1,2,3\n4,5,6\n" + CLEAN_CSV + "7,8,x\n", header=3, last_line=23))
    assert read_content(CLEAN_CSV, first_line=5).lines[0] == 5
    assert read_content(CLEAN_CSV, header=0).frame.shape == (21, 3)
    assert read_content("город,x\nКиев,1\n".encode("cp1251"), encoding="cp1251").frame.columns[0] == "город"
    assert read_content(CLEAN_CSV, label="city").format_row_labels([0]) == ["Lille (line 2)"]
