"""Periods, numeric dates, durations, magnitudes and flags: in a file, in blocks and in new rows."""

import numpy as np
import pandas as pd
import pytest

import regkit
from tests.tables.files import list_values, read_column, read_content


def format_file(cells, name="x"):
    return f"{name};y\n" + "".join(f"{cell};{7 * row % 11}.5\n" for row, cell in enumerate(cells))


@pytest.mark.parametrize(
    ("texts", "first_day"),
    [
        ("2020-Q4|2020Q4|2020 q4|Q4 2020|Q4-2020|4Q20|Q4'20|2020-T4|T4 2020|4T2020", "2020-10-01"),
        ("1er trimestre 2021|2021 Trim. 1|2021M01|2021m1|2021-S1|H1 2021|1er semestre 2021", "2021-01-01"),
        ("2020-S2|2e semestre 2020|2020H2|2020-M07|3ème trimestre 2020", "2020-07-01"),
        ("2020-W41|2020W41|2020-S41|S41 2020|Semaine 41 2020|KW41/2020", "2020-10-05"),
        ("2020-W01|2020-S01|2020w1", "2019-12-30"),
        ("2020-W53", "2020-12-28"),
    ],
)
def test_period_is_its_first_day(texts, first_day):
    for text in texts.split("|"):
        assert list_values(read_column(text, "1999-Q1").frame.x)[0] == pd.Timestamp(first_day), text


def test_s_is_a_week_beside_higher_numbers():
    table = read_column("2021-S1", "2021-S2", "2021-S3")
    assert list_values(table.frame.x) == list(pd.date_range("2021-01-04", periods=3, freq="7D"))
    assert read_column("2021-S2", like=table.decisions).frame.x[0] == pd.Timestamp("2021-01-11")


@pytest.mark.parametrize(
    ("name", "cells", "first_date"),
    [
        ("Date", [20231231, 20240101], "2023-12-31"),
        ("DT", [20231229, 20231230, 20231231, 20240101, 20240102], "2023-12-29"),
        ("OrderDate", [20231231, 0, 99999999, 20240101], "2023-12-31"),
        ("date", [20231231153000, 20240101080000], "2023-12-31 15:30"),
        ("semaine", [202352, 202401], "2023-12-25"),
        ("date", [20231231.0, 20240101.0], "2023-12-31"),
        ("mois", [202312, 202401], "2023-12-01"),
        ("date", ["31122023", "01012024"], "2023-12-31"),
        ("date_vente", [45291, 45292], "2023-12-31"),
        ("Date", [45291.75, 45292.5], "2023-12-31 18:00"),
    ],
)
def test_numbers_that_are_dates(name, cells, first_date):
    assert read_content(format_file(cells, name)).frame[name][0] == pd.Timestamp(first_date)


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("salary", [45291, 45292, 52000]),
        ("sales_to_date", [45291, 45292, 52000]),
        ("candidate", [45291, 45292, 52000]),
        ("time", [45291, 45292, 52000]),
        ("day", [1, 2, 45292]),
        ("population", [20231229, 20231230, 20231231, 20240101, 20240102, 20241399]),
        ("invoice", list(range(20240101, 20240109))),
    ],
)
def test_numbers_that_are_not_dates(name, cells):
    assert list_values(read_content(format_file(cells, name)).frame[name]) == cells


@pytest.mark.parametrize(
    ("cells", "seconds"),
    [
        (["1:50:40", "0:00:01.5", "26:00:00", "-0:01:00"], [6640, 1.5, 93600, -60]),
        (["59:30", "1:02:03", "45:00"], [3570, 3723, 2700]),
        (["1:30", "12:45", "0:05"], [5400, 45900, 300]),
        (["1:23.5", "1:24,25", "0:59.0"], [83.5, 84.25, 59]),
        (["1h30", "2 h 05 min", "45 min", "2m30s", "PT1H0M5S", "3h"], [5400, 7500, 2700, 150, 3605, 10800]),
        (["1 days 02:00:00", "0 days 00:00:30", "2 days 00:00:00"], [93600, 30, 172800]),
    ],
)
def test_durations_are_days(cells, seconds):
    assert list_values(read_column(*cells).frame.x) == pytest.approx(np.array(seconds) / 86400)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["918", "46.6K", "1.1M", "2B", "-3k"], [918, 46600, 1_100_000, 2e9, -3000]),
        (["9,2 k", "1,3 M", "2 Md", "850"], [9200, 1_300_000, 2e9, 850]),
        (["950k", "1.3m", "80"], [950_000, 1_300_000, 80]),
        (["1.5", "2.5", "3.5", "1.75m", "2"], [1.5, 2.5, 3.5, None, 2]),
        (["141", "142 s", "143 f"], [141, 142, 143]),
        (["$950K", "$1.25M", "$80"], [950_000, 1_250_000, 80]),
        (["31", "45", "6M", "28", "52", "19"], [31, 45, None, 28, 52, 19]),
        (["156", "58 b", "7 ep", ":"], [156, 58, 7, None]),
    ],
)
def test_magnitudes_and_flags(cells, expected):
    assert list_values(read_column(*cells).frame.x) == expected


@pytest.mark.parametrize(
    "cells",
    [
        ["5K", "10K", "21K"] * 3,
        ["1A", "1B", "2B", "3B"],
        ["09:00", "14:00", "18:00"] * 3,
        ["1:10", "1:20", "1:40", "1:80"],
        ["<18", "18-65", ">65"],
        ["T2", "T3", "Q1"],
    ],
)
def test_levels_stay_labels(cells):
    assert list_values(read_column(*cells).frame.x) == cells


def test_formula_quotes_are_removed():
    table = read_content('x,code,label\n="6.73",="007",="a, b"\n"=""1.5""",="012",=""\n')
    assert [list_values(table.frame[name]) for name in table.frame] == [
        [6.73, 1.5],
        ["007", "012"],
        ["a, b", None],
    ]


def test_first_rows_with_magnitudes_are_data():
    text = "views,likes\n2.6M,9.2K\n46.6K,1.1K\n" + "".join(f"{900 - row},{row}\n" for row in range(9))
    assert list_values(read_content(text).frame.likes)[:3] == [9200, 1100, 0]


COLUMNS = {
    "quarter": ["2020-Q4", "2021-Q1", "2021-Q2", "2021-Q4", "2022-Q1"],
    "week": ["2021-S1", "2021-S2", "2021-S3", "2021-S9", "2021-S12"],
    "date": [20231231, 20240101, 20240105, 20240201, 20240301],
    "jour": [45291, 45292, 45296, 45300, 45400],
    "elapsed": ["59:30", "1:02:03", "45:00", "2:00:00", "0:10:00"],
    "views": ["9.2K", "918", "1.1M", "20", "46.6K"],
}


@pytest.mark.parametrize("name", COLUMNS)
def test_blocks_and_new_rows_agree_with_the_file(name, tmp_path):
    (path := tmp_path / "data.csv").write_text(format_file(COLUMNS[name], name))
    model = regkit.ols(f"y ~ {name}", regkit.read_table(path))
    assert model.statistics["df_model"] == 1
    assert regkit.ols(f"y ~ {name}", regkit.read_blocks(path)).statistics["r2"] == pytest.approx(
        model.statistics["r2"]
    )
    regkit.save(model, tmp_path / "model.json")
    for predictor in (model, regkit.load(tmp_path / "model.json")):
        prediction = predictor.predict(pd.DataFrame({name: COLUMNS[name][:1]})).prediction[0]
        assert prediction == pytest.approx(model.observations["fitted"].iloc[0])


def test_reader_version_1_keeps_its_reading():
    def read_cells(name):
        return list_values(read_content(format_file(COLUMNS[name], name), reader_version=1).frame[name])

    for name in ("quarter", "date", "jour", "elapsed"):
        assert read_cells(name) == COLUMNS[name]
    assert list_values(read_column(*"1234", "9.2K", reader_version=1).frame.x) == [1, 2, 3, 4, None]


def test_every_missing_label_can_be_kept():
    cells = [*("?" * length for length in range(1, 26)), "a", "a"]
    table = read_column(*cells)
    changes = next(note for note in table.notes if note.code == "missing").alternatives[0].changes
    assert list_values(read_column(*cells, **dict(changes)).frame.x) == cells
