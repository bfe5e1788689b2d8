"""Test preparation steps, their replay on new rows, and column profiles."""

import numpy as np
import pandas as pd
import pytest

from regkit import RegkitError, figures, load_example, prepare
from regkit.expressions import encode_labels
from regkit.tables import (
    Compute,
    Filter,
    MarkMissing,
    MergeLevels,
    SetKind,
    find_filtered_rows,
    replay_steps,
)
from regkit.tables.associations import associations, correlations
from regkit.tables.profiles import gaps, profiles
from tests.tables.files import list_values, read_content

TABLE = read_content(
    "y,x,zone,code,size\n1,10,a,01,2\n2,-999,a,02,10\n4,30,b,02,2\n8,40,c,01,10\n3,50,a,03,\n",
)
STEPS = (
    MarkMissing("x", ("-999",)),
    Compute("twice", "2 * x"),
    Filter("twice > 20 and y < 8"),
    MergeLevels("zone", ("b", "c")),
    SetKind("size", "category"),
    Compute("log y", "log(y)"),
)


def test_suited_takes_a_frame():
    assert SetKind.suited(pd.DataFrame({"n": ["1,5", "0,25"]}), "n", "number") == SetKind("n", "number", ",")


def test_steps_preserve_row_ids_and_do_not_mutate_the_input():
    table = prepare(TABLE, STEPS)
    assert table.steps == STEPS
    assert table.format_row_labels(table.frame.index) == ["line 4", "line 6"]
    assert table.frame.twice.tolist() == [60, 100]
    assert list_values(table.frame.zone) == ["Other", "a"]
    assert (TABLE.frame.shape, TABLE.frame.x[1]) == ((5, 5), -999)


def test_changing_a_kind():
    table = prepare(TABLE, [SetKind("size", "category"), SetKind("code", "number")])
    assert encode_labels(table.frame["size"])[1] == ["2", "10"]
    assert table.frame.code.tolist() == [1, 2, 2, 1, 3]
    text_table = prepare(
        pd.DataFrame({"n": ["1,5", "1.250", "x"], "d": ["01/02/2024", "13/02/2024", None]}), []
    )
    table = prepare(
        text_table, [SetKind.suited(text_table, "n", "number"), SetKind.suited(text_table, "d", "date")]
    )
    assert list_values(table.frame.n) == [1.5, 1250, None]
    assert table.frame.d[0] == pd.Timestamp("2024-02-01")
    assert table.notes[0].warning and "1 cell became missing" in str(table.notes[0])
    with pytest.raises(RegkitError, match="order of the dates"):
        prepare(text_table, [SetKind("d", "date")])


def test_rare_levels_are_stored():
    assert MergeLevels.rarer_than(TABLE, "zone", 2) == MergeLevels("zone", ("b", "c"))
    assert MergeLevels.rarer_than({"zone": list("aab")}, "zone", 2).levels == ("b",)


def test_undefined_computed_values_are_missing_with_a_warning():
    table = prepare(TABLE, [Compute("z", "log(x - 10)")])
    assert table.frame.z.isna().tolist() == [True, True, False, False, False]
    assert table.notes[-1].warning and "line 2" in str(table.notes[-1])


@pytest.mark.parametrize(
    ("step", "cause"),
    [
        (Filter("x > 1000"), "No row"),
        (Filter("x"), "not a condition"),
        (Filter("__import__('os')"), "no function"),
        (Compute("x", "y"), "already"),
        (Compute(" ", "y"), "name"),
        (Compute("z", "zone + 1"), "text"),
        (SetKind("zone", "number"), "Nothing"),
        (SetKind("zones", "number"), "Did you mean zone"),
        (MarkMissing("w", ("1",)), "no column"),
    ],
)
def test_a_bad_step_names_the_cause(step, cause):
    with pytest.raises(RegkitError, match=cause):
        prepare(TABLE, [step])


def test_replay_keeps_every_row_and_needs_only_the_inputs():
    new_rows = pd.DataFrame({"x": [5, -999, 70], "zone": ["c", "new", "a"]}, index=[9, 4, 4])
    rows = replay_steps(STEPS, new_rows, ["twice", "zone"])
    assert rows.index.tolist() == [9, 4, 4]
    assert list_values(rows.twice) == [10, None, 140]
    assert list_values(rows.zone) == ["Other", "new", "a"]
    assert replay_steps(STEPS, rows, ["twice", "zone"]).equals(rows)
    assert replay_steps(STEPS, pd.DataFrame({"twice": [3.0]}), ["twice"]).twice.tolist() == [3]
    assert find_filtered_rows(STEPS, new_rows.assign(y=1)).tolist() == [True, False, False]
    assert not find_filtered_rows(STEPS, new_rows[["zone"]]).any()
    with pytest.raises(RegkitError, match="no column named x"):
        replay_steps(STEPS, new_rows[["zone"]], ["twice"])


def test_profiles():
    column = pd.Series([4.0, 1, np.nan, 2, 2, 7, 3, -999])
    numeric_profile, category_profile = profiles(pd.DataFrame({"x": column, "g": [*"abababaa"]}))
    assert (
        numeric_profile.missing_count,
        numeric_profile.distinct_count,
        numeric_profile.sentinel,
        numeric_profile.bin_counts.sum(),
    ) == (1, 6, -999, 7)
    assert (numeric_profile.median, numeric_profile.mean) == (column.median(), column.mean())
    assert numeric_profile.std == pytest.approx(column.std())
    assert (category_profile.levels, category_profile.bin_counts.tolist()) == (("a", "b"), [5, 3])
    assert profiles(pd.DataFrame({"x": [10, 30, 50, 70, 80, 99]}))[0].sentinel is None


def test_missing_columns_are_ranked_by_recoverable_rows():
    nan = np.nan
    missing_summary = gaps(
        pd.DataFrame(
            {"a": [nan, nan, nan, 1, 1, 1], "b": [nan, nan, nan, 1, 1, 1], "c": [1, 1, 1, nan, nan, 1]}
        )
    )
    assert (
        missing_summary.complete_row_count,
        missing_summary.columns.index[0],
        missing_summary.columns.regained.tolist(),
    ) == (1, "c", [2, 0, 0])


def test_strength_is_the_root_of_adjusted_r2():
    import statsmodels.formula.api as smf

    frame = load_example("hitters").frame
    ranking = associations(frame, "Salary").ranking
    assert ranking.index[0] == "CRBI"
    for name in ("CRBI", "Division"):
        assert ranking.strength[name] ** 2 == pytest.approx(
            smf.ols(f"Salary ~ {name}", frame).fit().rsquared_adj
        )
    assert correlations(frame)[0].loc["Salary", "Hits"] == pytest.approx(frame.Salary.corr(frame.Hits))


def test_a_predictor_that_is_nearly_the_response_is_flagged():
    frame = load_example("hitters").frame
    assert not associations(frame, "Salary").notes
    (note,) = associations(
        frame.assign(logged=np.log(frame.Salary), taxed=0.7 * frame.Salary), "Salary"
    ).notes
    assert note.warning and "taxed and logged" in str(note)


def test_figures_of_degenerate_columns():
    frame = pd.DataFrame(
        {
            "y": [1.0, 2, 4, 3, 9],
            "<b>%{x}": [1.0, np.inf, np.nan, 2, 5],
            "constant": 1e300,
            "empty": np.nan,
            "day": pd.date_range("2024-01-01", periods=5),
            "g": ["01", "02", None, "01", "02"],
        }
    )
    bar_traces = [figures.distribution_chart(frame, name).data[0] for name in frame]
    assert [sum(bars.x if bars.orientation else bars.y) for bars in bar_traces] == [5, 3, 5, 0, 5, 4]
    assert len(figures.scatter_matrix(frame, ["g", "day", "<b>%{x}", "y"]).data) == 6
    assert figures.missing_map(frame, ["g"]).data[0].z.tolist() == [[0, 0, 1, 0, 0]]
    assert "<b>" not in figures.correlation_heatmap(correlations(frame)[0]).layout.xaxis.ticktext[1]
    assert figures.association_bars(associations(frame, "y")).data
