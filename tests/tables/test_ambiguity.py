"""Test files with two interpretations: the reader resolves them from the content or raises Ambiguous."""

import numpy as np
import pandas as pd
import pytest

import regkit
from regkit.io.read import read_raw_cells
from regkit.tables import Ambiguous
from tests.tables.files import find_notes, list_values, read_column, read_content


def expand_lines(cells):
    """Return `cells` as file content, with "|" replaced by line breaks."""
    return cells.replace("|", "\n") + "\n"


def get_alternative_options(table, code):
    """Return the read options of the first alternative of the first note with this `code`."""
    return vars(table.reading.changed(find_notes(table, code)[0].alternatives[0].changes))


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ("1,5|2,25|3,75", [1.5, 2.25, 3.75]),
        ("1,5|2|3,7", [1.5, 2, 3.7]),
        ("12,50|3,05", [12.5, 3.05]),
        ("-0,5|1,2", [-0.5, 1.2]),
        ("1,5|NA|2,3", [1.5, None, 2.3]),
        ("1 250,5|2,3", [1250.5, 2.3]),
        ("1,5 €|2,3 €", [1.5, 2.3]),
        ("1,234|870|2,500", [1234, 870, 2500]),
    ],
)
def test_a_column_of_numbers_with_commas_and_no_name(cells, expected):
    table = read_content(expand_lines(cells))
    assert (table.frame.columns.tolist(), list_values(table.frame.V1)) == (["V1"], expected)
    assert get_alternative_options(table, "settled")["separator"] == ","


@pytest.mark.parametrize(
    "cells",
    ["1,10|2,5|3,17", "1,5|2,-3", "1,5|2,3.5", "2019,5|2020,7", "1,5|2,3|3,8|4,1|5,9|6,2", "1,5|2,|3,4"],
)
def test_two_columns_of_numbers_with_no_names(cells):
    assert read_content(expand_lines(cells)).frame.shape == (cells.count("|") + 1, 2)


def test_ambiguous_column_count_raises_and_the_decision_is_replayed(tmp_path):
    (path := tmp_path / "doses.csv").write_text(content := expand_lines("1,5|7,3|4,8"))
    with pytest.raises(Ambiguous, match="one number or two columns") as error:
        read_content(content)
    one_column_table, two_column_table = (
        read_content(content, **dict(alternative.changes)) for alternative in error.value.alternatives
    )
    assert (one_column_table.frame.V1.tolist(), two_column_table.frame.V2.tolist()) == (
        [1.5, 7.3, 4.8],
        [5, 3, 8],
    )
    assert read_content(content, decimal=",").frame.equals(one_column_table.frame)
    for table in (one_column_table, two_column_table):
        assert read_content(content, like=table.decisions).frame.equals(table.frame)
    assert read_raw_cells(path, read_content(content, like=one_column_table.decisions)).V1[0] == "1,5"


@pytest.mark.parametrize(
    ("cells", "expected_first_date"),
    [
        ("24-01-15 24-01-16 24-02-17", "2024-01-15"),
        ("15/03/19 15/03/20 15/03/21", "2019-03-15"),
        ("24-01-15 24-03-27 24-02-03", "2024-01-15"),
        ("12-01-05 12-01-06 12-02-07", "2012-01-05"),
        ("24-01-01 24-02-01 24-03-01", "2024-01-01"),
        ("99-01-15 01-02-03", "1999-01-15"),
        ("24/01/15 24/01/29 24/02/03 24/02/11 24/03/01", "2024-01-15"),
        ("15-01-24 03-02-24 27-03-24", "2024-01-15"),
        ("01-15-24 01-16-24 02-03-24", "2024-01-15"),
        ("31/12/19 31/12/20 31/12/21", "2019-12-31"),
        ("27/02/23 28/02/23 30/02/23 01/03/23 02/03/23", "2023-02-27"),
    ],
)
def test_two_digit_year_position_is_inferred(cells, expected_first_date):
    assert read_column(*cells.split(), separator=",").frame.x[0] == pd.Timestamp(expected_first_date)


def test_an_inferred_year_position_offers_an_alternative():
    cells = "24-01-15", "24-01-16", "24-02-17"
    assert (
        read_column(*cells, **get_alternative_options(read_column(*cells), "settled") | {"separator": ";"})
        .frame.x[0]
        .year
        == 2015
    )


@pytest.mark.parametrize(
    "cells", ["24-01-15 23-06-20", "24-01-15 24-01-16 24-01-17", "24/01/15 24/01/16 24/02/17"]
)
def test_ambiguous_year_position_raises_unless_resolved_by_context(cells):
    cells = cells.split()
    with pytest.raises(Ambiguous, match="start or end with the year") as error:
        read_column(*cells)
    tables = [read_column(*cells, **dict(alternative.changes)) for alternative in error.value.alternatives]
    assert [table.frame.x[0].year for table in tables] == [2015, 2024]
    assert [read_column(cells[0], like=table.decisions).frame.x[0].year for table in tables] == [2015, 2024]
    assert [read_column(*cells, date_order=order).frame.x[0].year for order in ("dmy", "ymd")] == [2015, 2024]
    for other_date, year in (("25/12/2024", 2015), ("99-12-25", 2024)):
        assert read_column(*cells, other_cells=[other_date] * len(cells)).frame.x[0].year == year


@pytest.mark.parametrize("cells", ["Jan 15|Jan 16|Jan 17", "Jan-29|Jan-30|Jan-31|Feb-01"])
def test_days_without_a_year_are_not_parsed_as_years(cells):
    assert list_values(read_column(*cells.split("|")).frame.x) == cells.split("|")


def test_the_same_month_of_several_years():
    assert read_column("Dec-22", "Dec-23", "Dec-24").frame.x.dt.year.tolist() == [2022, 2023, 2024]


@pytest.mark.parametrize(
    ("preamble", "table", "footer"),
    [
        ("Nos agences||", "lieu|Paris|Lyon|Nice|Paris", ""),
        ("Liste des agences|", "Lieu|Paris|Lyon|Nice", ""),
        ("First wave, spring|", "City|Paris|Nice|Paris", ""),
        ("Survey of 2024, first wave|Exported: 2024-03-01||", "Town|Paris|Le Havre|Nice", "||Source: ours"),
        ("Nos clients||", "Nom complet|Jean Dupont|Léa Martin|Paul Durand", ""),
        ("Spring wave|", "colour" + "|red|blue" * 9, ""),
        ("", "Nom complet|Jean Dupont|Léa Martin|Paul Durand", ""),
        ("", "Nom du lot|Lot 1|Lot 2|Lot 3", ""),
        ("", "commentaire|Très bien|Note : 5 sur 5", ""),
        ("Clients de 2024||", "Nom complet|Jean Dupont|Léa Martin|Paul Durand|Ana Roy", ""),
        ("", "Ville de naissance|Brest" + "|Paris|Lyon" * 4, ""),
        ("", "Where were you in 2020?|home|Paris|Lyon|Paris", ""),
    ],
)
def test_a_single_column_of_text(preamble, table, footer):
    name, *cells = table.split("|")
    assert read_content(expand_lines(preamble + table + footer)).frame.astype(str).to_dict("list") == {
        name: cells
    }


@pytest.mark.parametrize("title", ["Annual weights", "Mesures, mars 2024"])
def test_a_single_column_of_numbers_right_below_a_title(title):
    assert read_content(expand_lines(f"{title}|poids|1,5|2,25|3,1")).frame.to_dict("list") == {
        "poids": [1.5, 2.25, 3.1]
    }


@pytest.mark.parametrize(
    ("content", "expected_values"),
    [
        ("n,v|Axa,10|BNP,20|Total,30|Engie,25|SNCF,12", [10, 20, 30, 25, 12]),
        ("n,v|Axa,10|BNP,20|Total,30|Engie,25|SNCF,12|Total,97", [10, 20, 30, 25, 12]),
        ("n,s,v|Axa,bank,10|BNP,bank,20|Engie,gas,25|Total,gas,55", [10, 20, 25, 55]),
    ],
)
def test_a_data_row_named_total_is_retained_with_a_warning(content, expected_values):
    table = read_content(expand_lines(content))
    assert table.frame.v.tolist() == expected_values
    assert any(note.warning for note in find_notes(table, "total"))


@pytest.mark.parametrize(
    ("content", "expected_values"),
    [
        ("n,v|Axa,10|BNP,20|Engie,25|Total,55", [10, 20, 25]),
        ("n,v|Axa,10|Total,21|Engie,25|Total,56", [10, 21, 25]),
        ("n,unit,v|Axa,kg,10|BNP,,20|Engie,kg,25|Total,kg,55", [10, 20, 25]),
        ("n,v|Axa,10.25|BNP,20.5|Total,30.75|Engie,25", [10.25, 20.5, 25]),
        ("n,v,w|Axa,10,4|BNP,20,8|Total,30,12|Engie,25,3", [10, 20, 25]),
        ("r,n,v|N,a,10|N,b,20|N,Total,30|S,c,5|S,Total,5", [10, 20, 5]),
        ("n,v,t|Ain,663,5.5|Somme,566,8.7|Var,1095,7.1|France métropolitaine,2324,7.3", [663, 566, 1095]),
        (
            "day,v,rate|2024-01-01,1234,45.2|2024-01-02,987,50|2024-01-03,1100,41|,3321,45.9",
            [1234, 987, 1100],
        ),
    ],
)
def test_total_rows_are_dropped(content, expected_values):
    assert read_content(expand_lines(content)).frame.v.tolist() == expected_values


def test_big_endian_columns_with_missing_rows():
    x, y = np.array([1, 2, 3, 4, 5], ">i4"), np.array([3, 5, np.nan, 9, 11], ">f8")
    frame = pd.DataFrame({"x": x, "y": y, "g": pd.Categorical(list("ababa"))})
    assert regkit.ols("y ~ x", frame).coefficients["estimate"].tolist() == pytest.approx([1, 2])
    assert frame.y.dtype == ">f8"


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ("1 250|870|2 300", [1250, 870, 2300]),
        ("12 €|13 €|15 €", [12, 13, 15]),
        ("1e-05|0.5|2", [1e-5, 0.5, 2]),
    ],
)
def test_a_differently_formatted_first_number_is_not_a_header(cells, expected):
    assert read_content(expand_lines(cells)).frame.to_dict("list") == {"V1": expected}


def test_utc_conversion_adds_a_note():
    table = read_column("2024-01-01T10:00:00+01:00", "2024-06-02T10:00:00+02:00")
    assert table.frame.x.dt.hour.tolist() == [9, 8]
    assert ["UTC" in str(note) for note in find_notes(table, "date")] == [True]
