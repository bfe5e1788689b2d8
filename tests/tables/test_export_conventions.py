"""Test short files in the export formats of statistical offices, laboratories and spreadsheets."""

import pytest

from regkit import RegkitError
from tests.tables.files import build_xlsx, find_notes, list_values, read_column, read_content

REGION_ROWS = "Nord;10;1,5\nSud;25;2,5\nEst;32;4,1\n"


@pytest.mark.parametrize(
    "word", ["Qualité", "Août", "Région", "Größe", "Écart", "Sète", "n°", "Côte-d’Or", "d’achat", "prix €"]
)
@pytest.mark.parametrize(
    ("encoding", "line_ending"), [("mac_roman", "\n"), ("mac_roman", "\r"), ("cp1252", "\r\n")]
)
def test_one_accented_word(word, encoding, line_ending):
    content = f"{word};année{line_ending}1;2{line_ending}"
    assert read_content(content.encode(encoding)).frame.columns.tolist() == [word, "année"]


@pytest.mark.parametrize("word", ["Škoda", "taux ‰", "Brand™", "d´achat", "œuf", "m²", "García", "Åland"])
def test_rare_cp1252_characters(word):
    assert read_content(f"{word};y\r\n1;2\r\n".encode("cp1252")).frame.columns[0] == word


@pytest.mark.parametrize(
    ("content", "names", "row_count"),
    [
        (
            ";H;;F;\nnom;2019;2020;2019;2020\na;1;2;3;4\nb;5;7;6;9\nc;8;3;2;1\n",
            ["nom", "H 2019", "H 2020"],
            3,
        ),
        (
            "pays;2019;2020;2021\nFR;2010;1990;2050\nDE;3100;2900;3150\nIT;1790;1660;1780\n",
            ["pays", "2019"],
            3,
        ),
        ("400,410,420\n0.11,0.12,0.15\n0.21,0.19,0.17\n0.13,0.14,0.18\n", ["400", "410"], 3),
        ("0,1,2\n1.5,2.2,3.3\n2.5,4.1,1.1\n3.1,7.7,0.2\n", ["0", "1"], 3),
        (
            "Dataset:;Jobs;\nLast updated:;14/02/2024;\n;;\nTIME;2021;2022\n" + REGION_ROWS,
            ["TIME", "2021"],
            3,
        ),
        ("1990,2000\n1991,2150\n1992,2230\n1993,2410\n", ["V1", "V2"], 4),
        ("10,20,30\n11,22,34\n12,23,35\n", ["V1", "V2"], 3),
        ("a b\nx 2000 2050\ny 1500 1700\nz 2500 2800\n", ["row", "a"], 3),
        ("site;Pb;Cd\nOuest;<0,5;<0,1\n" + REGION_ROWS, ["site", "Pb"], 4),
        (
            "commune;revenu;taux\nOuest;s;s\n" + REGION_ROWS + "Centre;s;s\nCorse;7;3,3\n",
            ["commune", "revenu"],
            6,
        ),
    ],
)
def test_header_is_distinguished_from_data_rows(content, names, row_count):
    frame = read_content(content).frame
    assert (frame.columns.tolist()[: len(names)], len(frame)) == (names, row_count)


def test_years_under_a_group_name_in_a_workbook():
    rows = [["nom", "Ventes", None], [None, 2019, 2020], ["a", 10, 1.5], ["b", 25, 2.5], ["c", 32, 4.1]]
    assert read_content(build_xlsx({"A": rows})).frame["2019"].tolist() == [10, 25, 32]


def test_an_insee_series():
    metadata = "Libellé;Prix\nidBank;001759970\nDernière mise à jour;15/01/2024 08:45\nPériode;\n"
    table = read_content(metadata + "2023-T4;118.39\n2023-T3;118.23\n2023-T2;118.43\n2023-T1;118.26\n")
    assert table.frame.Prix.tolist() == [118.39, 118.23, 118.43, 118.26]
    assert find_notes(table, "units")[0].lines == (2, 3, 4)


def test_unnamed_years_stay_numbers():
    assert list_values(read_content(";a\n2019;10\n2020;25\n2021;32\n").frame.iloc[:, 0]) == [2019, 2020, 2021]


@pytest.mark.parametrize(
    ("last_line", "row_count"),
    [("France métropolitaine;67;8,1", 3), ("Summe;67;8,1", 3), ("Total;140;19,3", 4), ("Somme;22;2,7", 4)],
)
def test_last_rows_named_like_totals(last_line, row_count):
    assert len(read_content(f"nom;a;b\n{REGION_ROWS}{last_line}\n").frame) == row_count


def test_a_row_named_total_is_retained_when_only_a_flag_column_sums():
    assert (
        len(read_content("nom;ventes;cotée\nAxa;99,2;0\nTotal;72,4;1\nEngie;25;1\nSNCF;92,5;0\n").frame) == 4
    )


def test_a_narrower_table_below():
    assert len(read_content("nom;a;b\n" + REGION_ROWS * 4 + "\nx;y\n1;2\n3;4\n").frame) == 12


def test_sorted_numbers_before_a_decimal_comma_are_not_row_names():
    with pytest.raises(RegkitError, match="decimal mark"):
        read_content("x,y\n12,2,5\n27,4,5\n31,5,5\n")


DAILY_ROWS = "2024-01-15,25,1.5\n2024-01-16,31,2.5\n2024-01-17,44,4.1\n"


@pytest.mark.parametrize(
    "header",
    [
        "d,a,b\nStart Date,Your age?,Score\n" + ",".join(['"{""ImportId"":""QID1""}"'] * 3),
        "d,a,b\nCode série :,EXR.USD,EXR.JPY\nUnité :,Dollar (USD),Yen (JPY)\nSource :,BCE,BCE",
        "d,a,b\nCDID,D7G7,L55O\nPreUnit,,\nUnit,%,%\nRelease date,14-02-2024,14-02-2024\nImportant notes,,",
        "d,a,b\nTicker,AAPL,AAPL\nDate,,",
    ],
    ids=["Qualtrics", "Banque de France", "ONS", "yfinance"],
)
def test_metadata_between_header_and_data(header):
    frame = read_content(f"{header}\n{DAILY_ROWS}").frame
    assert (frame.columns.tolist(), frame.a.tolist()) == (["d", "a", "b"], [25, 31, 44])


def test_survey_monkey():
    header = "Respondent ID,Age,You use,,Mark\n,Open-Ended Response,Bus,Train,Response\n"
    frame = read_content(header + "101,25,Bus,,4\n102,31,,Train,5\n103,44,Bus,Train,3\n").frame
    assert frame.columns.tolist() == ["Respondent ID", "Age", "Bus", "Train", "Mark"]
    assert frame.Age.tolist() == [25, 31, 44]


def test_a_bank_s_balance_above_rows_without_names():
    account = "Compte de chèques;Compte;****1234;02/03/2024;;1 234,56\n"
    rows = "01/03/24;CB;CARTE;SNCF;-45,20\n28/02/24;VIR;RECU;PAIE;2 100,00\n27/02/24;PRLV;SEPA;EDF;-80,00\n"
    table = read_content(account + rows)
    assert (table.frame.shape, table.frame.V5.tolist()) == ((3, 5), [-45.2, 2100, -80])
    assert not find_notes(table, "short_rows")


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["2021", "2022 (r)", "2023 (p)"], [2021, 2022, 2023]),
        (["18,6 (p)", "–7,5 (e)", "(1,5)"], [18.6, -7.5, -1.5]),
        (["6.2 b", "-4.2 ep", ": c", "5.5"], [6.2, -4.2, None, 5.5]),
        (["12,5", "#VALEUR !", "#NOM ?"], [12.5, None, None]),
        (["6 e", "5 e", "6 e"], ["6 e", "5 e", "6 e"]),
    ],
)
def test_flags_and_errors_among_numbers(cells, expected):
    assert list_values(read_column(*cells).frame.x) == expected


def test_an_insee_series_in_a_workbook():
    rows = [["Libellé", "Prix"], ["idBank", "0017"], ["Période", None], [2021, 1.5], [2022, 2.5], [2023, 4]]
    assert read_content(build_xlsx({"A": rows})).frame.Prix.tolist() == [1.5, 2.5, 4]


@pytest.mark.parametrize("header", ["Respondent ID,x\n,1.5", "A title,\nCDID,x\n101,1.5"])
def test_a_header_name_alone_does_not_identify_an_export_format(header):
    assert read_content(header + "\n102,2.5\n103,4\n").frame.x.tolist() == [1.5, 2.5, 4]
