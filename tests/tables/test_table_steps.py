"""Test the steps that aggregate, reshape and drop duplicates, and the identity of their rows."""

import runpy
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import regkit
from regkit import RegkitError, prepare
from regkit.analysis import build_prepared_table
from regkit.analysis.fitted_analysis import FittedAnalysis
from regkit.export.rows import build_dropped_rows_table, build_used_rows_table
from regkit.export.script import generate_python_script
from regkit.limits import Limits, limited
from regkit.presentation.document import build_report_sections
from regkit.tables import Aggregate, Ambiguous, Compute, DropDuplicates, Filter, ReshapeLong, ReshapeWide

# 2024-01-03 is a Wednesday, and the last day, 2024-03-03, a Sunday.
DAILY = pd.DataFrame(
    {"day": pd.date_range("2024-01-03", periods=61), "x": np.arange(61), "y": np.arange(61) % 9}
)
WEEKLY = Aggregate(date="day", sum=["x", "y"], count="n")


def read_frame(frame):
    return regkit.read_table(frame.to_csv(index=False).encode())


def list_codes(table):
    return [note.code for note in table.notes]


def test_weeks_start_on_monday_and_a_partial_one_is_reported():
    table = prepare(DAILY, [WEEKLY])
    assert table.frame.n.tolist() == [5, *[7] * 8]
    assert table.frame.x.tolist()[:2] == [sum(range(5)), sum(range(5, 12))]
    assert table.format_row_labels(table.frame.index[:2]) == ["2024-01-01", "2024-01-08"]
    assert "starts on 2024-01-01 covers fewer days" in str(table.notes[-1])


def test_months_follow_the_time_zone_of_the_column():
    days = pd.to_datetime(["2024-01-31 23:30", "2024-02-01 00:30"]).tz_localize("Europe/Paris")
    table = prepare(pd.DataFrame({"d": days, "x": [1, 2]}), [Aggregate(date="d", period="month", sum="x")])
    assert table.frame.x.tolist() == [1, 2] and table.frame.d.dt.month.tolist() == [1, 2]


def test_a_missing_cell_is_not_summed_as_zero_and_a_missing_key_is_a_group():
    frame = pd.DataFrame({"g": ["a", "a", "b", None], "x": [1, np.nan, np.nan, 4]})
    table = prepare(frame, [Aggregate("g", sum="x", mean="x")])
    np.testing.assert_array_equal(table.frame.x_sum, [np.nan, np.nan, 4])
    np.testing.assert_array_equal(table.frame.x_mean, [1, np.nan, 4])
    assert list_codes(table).count("aggregate_missing") == 2
    np.testing.assert_array_equal(
        prepare(frame, [Aggregate("g", sum="x", skip_missing=True)]).frame.x, [1, np.nan, 4]
    )


@pytest.mark.parametrize("cell", ["<8", "-999"])
@pytest.mark.parametrize(
    "steps",
    [
        [Aggregate("g", mean="x")],
        [Compute("z", "2 * x"), Aggregate("g", mean="z")],
        [ReshapeLong("x")],
        [ReshapeWide("g", "x")],
    ],
)
def test_an_unresolved_cell_stops_the_step(cell, steps):
    values = [cell if row % 10 == 3 else 20 + row * 0.25 for row in range(40)]
    table = read_frame(pd.DataFrame({"id": np.arange(40) // 2, "g": ["a", "b"] * 20, "x": values}))
    with pytest.raises(Ambiguous):
        prepare(table, steps)


def test_reshaping_long_and_back_restores_the_table_and_its_lines():
    table = read_frame(DAILY)
    long_table = prepare(table, [ReshapeLong(["y", "x"])])
    assert long_table.frame.value.tolist()[18:22] == [0, 9, 1, 10]
    assert long_table.format_row_labels(long_table.frame.index[2:4]) == ["line 3, y", "line 3, x"]
    wide_table = prepare(long_table, [ReshapeWide("variable", "value")])
    pd.testing.assert_frame_equal(wide_table.frame.reset_index(drop=True), table.frame[["day", "y", "x"]])
    assert wide_table.lines.tolist() == table.lines.tolist()


def test_reshaping_refuses_what_would_lose_values_or_pass_a_limit():
    with pytest.raises(RegkitError, match="such as line 2 and line 11"):
        prepare(read_frame(DAILY.assign(g="a")), [ReshapeWide("g", "x", "y")])
    with pytest.raises(RegkitError, match="day holds dates, but x holds numbers"):
        prepare(DAILY, [ReshapeLong(["day", "x"])])
    with limited(Limits(cells=1000)), pytest.raises(RegkitError, match="limit of"):
        prepare(DAILY, [ReshapeWide("x", "y")])


def test_dropping_duplicates_keeps_lines_and_the_replay_of_earlier_steps():
    table = prepare(read_frame(DAILY), [Compute("z", "2 * y"), DropDuplicates("y")])
    assert table.frame.index.tolist() == list(range(9)) and "duplicates_differ" in list_codes(table)
    assert regkit.ols("x ~ z", table).predict(pd.DataFrame({"y": [4]}))["prediction"].item() == pytest.approx(
        4
    )


def test_an_excluded_row_keeps_its_identity_across_steps():
    week = prepare(DAILY, [WEEKLY]).frame.index[2]
    frame = build_prepared_table(read_frame(DAILY), [Filter("x > 4"), WEEKLY], [6, week]).frame
    assert frame.day.dt.day.tolist()[:2] == [8, 22] and frame.x.iloc[0] == sum(range(5, 12)) - 6
    assert len(build_prepared_table(read_frame(DAILY), [Aggregate("day", sum="x")], [week]).frame) == 61


def test_exports_follow_rows_excluded_before_and_after_an_aggregate(tmp_path):
    DAILY.to_csv(path := tmp_path / "days.csv", index=False)
    fit = regkit.ols("y ~ x", prepare(table := regkit.read_table(path), [WEEKLY]))
    analysis = replace(FittedAnalysis.from_result(fit).analysis, excluded=(6, int(fit.sample.index[2])))
    fitted = FittedAnalysis.from_analysis(analysis, table)
    dropped_rows = build_dropped_rows_table(fitted)
    assert dropped_rows.Line[0] == 8 and dropped_rows.Row[1] == "2024-01-15"
    assert build_used_rows_table(fitted).Row[0] == "2024-01-01"
    assert build_report_sections(fitted, True) and build_report_sections(
        FittedAnalysis.from_result(fit), True
    )
    (tmp_path / "script.py").write_text(generate_python_script(fitted, str(path)), encoding="utf-8")
    pd.testing.assert_frame_equal(
        runpy.run_path(str(tmp_path / "script.py"))["table"].frame, fitted.table.frame
    )
