"""Test the dates, value labels, precision and encodings of Stata, SPSS and SAS files."""

import io

import numpy as np
import pandas as pd
import pyreadstat
import pytest

from regkit import read_table
from regkit.io.formats.statistical_dates import convert_temporal_values
from regkit.tables import Filter, prepare
from tests.tables.files import find_notes, list_values, read_content


@pytest.mark.parametrize(
    ("format_name", "display_format", "value", "expected"),
    [
        ("Stata", "%tdDD/NN/CCYY", 21915, "2020-01-01"),
        ("Stata", "%-td", -1, "1959-12-31"),
        ("Stata", "%dN/D/Y", 366, "1961-01-01"),
        ("Stata", "%tcCCYY.NN.DD_HH:MM", 86_400_001, "1960-01-02T00:00:00.001"),
        ("Stata", "%tw", 53, "1961-01-08"),
        ("Stata", "%tmMon_CCYY", 722, "2020-03-01"),
        ("Stata", "%tq", -1, "1959-10-01"),
        ("Stata", "%th", 121, "2020-07-01"),
        ("Stata", "%tm", 1e300, "NaT"),
        ("SPSS", "MOYR8", 86_400, "1582-10-15"),
        ("SAS", "MONYY7.", 31, "1960-02-01"),
        ("XPORT", "DATETIME20", 60, "1960-01-01T00:01"),
    ],
)
def test_display_formats_give_dates(format_name, display_format, value, expected):
    dates = convert_temporal_values(np.array([value, np.nan]), format_name, display_format)
    np.testing.assert_array_equal(dates, np.array([expected, "NaT"], "M8[us]"))


def test_times_count_days_and_other_formats_stay_numbers():
    assert convert_temporal_values(np.array([129_600.0]), "SPSS", "DTIME11").tolist() == [1.5]
    assert convert_temporal_values(np.array([43_200_000.0]), "Stata", "%tcHH:MM").tolist() == [0.5]
    for display_format in ("%ty", "%9.0g", "%tg"):
        assert convert_temporal_values(np.array([2020.0]), "Stata", display_format) is None


def test_stata_months_and_shared_labels_under_each_reader_version(tmp_path):
    pyreadstat.write_dta(
        pd.DataFrame({"month": [720.0, 721, 722, 723], "q": [1, 2, 3, 4]}),
        path := tmp_path / "survey.dta",
        variable_format={"month": "%tm"},
        variable_value_labels={"q": {1: "never", 2: "..", 3: "..", 4: "always"}},
    )
    frame, earlier_frame = read_table(path).frame, read_table(path, reader_version=1).frame
    assert frame.month.tolist() == pd.date_range("2020-01", periods=4, freq="MS").tolist()
    assert frame.q.tolist() == ["never", ".. (2)", ".. (3)", "always"]
    assert earlier_frame.to_dict("list") == {
        "month": [720, 721, 722, 723],
        "q": ["never", "..", "..", "always"],
    }


def test_stata_floats_equal_their_decimals_and_mac_roman_is_decoded():
    frame = pd.DataFrame({"dose": np.float32([0.1, 1 / 3, 123456792]), "town": ["Or_ans", "b", "c"]})
    frame.to_stata(file := io.BytesIO(), write_index=False, version=114)
    table = read_content(
        file.getvalue().replace(b"Or_ans", "Oréans".encode("mac_roman")), encoding="mac_roman"
    )
    assert prepare(table, [Filter("dose == 0.1")]).frame.town.tolist() == ["Oréans"]
    assert table.frame.dose[2] == 123456792


def test_spss_numeric_labels_and_an_impossible_date(tmp_path):
    pyreadstat.write_sav(
        pd.DataFrame({"years": [8.0, 12, 12], "seen": [86_400, 6.3e12, np.nan]}),
        path := tmp_path / "survey.sav",
        variable_format={"seen": "DATETIME20"},
        variable_value_labels={"years": {8: "8", 12: "12,0", 99: "refused"}},
    )
    table = read_table(path)
    assert table.frame.years.tolist() == [8, 12, 12]
    assert list_values(table.frame.seen) == [pd.Timestamp("1582-10-15"), None, None]
    assert [note.lines for note in find_notes(table, "missing")] == [(2,)]


def test_spss_portable(tmp_path):
    pyreadstat.write_por(pd.DataFrame({"X": [1.5, 2], "G": ["a", "b"]}), path := tmp_path / "survey.por")
    assert read_table(path, encoding="utf-8").frame.to_dict("list") == {"X": [1.5, 2], "G": ["a", "b"]}
