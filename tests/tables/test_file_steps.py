"""Test the steps that join and append a second file."""

import json
import runpy

import numpy as np
import pandas as pd
import polars as pl
import pytest

import regkit
from regkit import RegkitError, prepare
from regkit.analysis import build_prepared_table
from regkit.cli import main
from regkit.limits import Limits, limited
from regkit.tables import Append, Compute, Join, SetKind

SALES = pd.DataFrame({"shop": ["a", "b", "c", None, "a", "b"], "y": [1.0, 4, 2, 8, 3, 7]})
SHOPS = pd.DataFrame({"shop": ["b", "a", "unused-shop", None], "area": [20.5, 10.25, 30, 40], "y": 0})


def read_frame(frame, name, **options):
    return regkit.read_table(frame.to_csv(index=False).encode(), name=name, **options)


def test_the_second_table_may_be_a_path_or_any_frame(tmp_path):
    SHOPS.to_csv(path := tmp_path / "shops.csv", index=False)
    for shops in (path, str(path), pl.from_pandas(SHOPS).lazy(), SHOPS.to_dict("list")):
        areas = prepare(SALES, [Join(shops, "shop")]).frame.area
        np.testing.assert_array_equal(areas, [10.25, 20.5, np.nan, np.nan, 10.25, 20.5])


def test_a_saved_analysis_cannot_give_a_path_as_its_second_file(tmp_path):
    SHOPS.to_csv(path := tmp_path / "shops.csv", index=False)
    regkit.save(
        regkit.ols("y ~ area", prepare(SALES, [Join(path, "shop")])), saved_path := tmp_path / "a.json"
    )
    document = json.loads(saved_path.read_text())
    document["analysis"]["steps"][0]["file"] = str(path)
    saved_path.write_text(json.dumps(document))
    with pytest.raises(RegkitError, match=r"steps\.file"):
        regkit.load(saved_path)


def test_a_join_keeps_rows_and_reports_unmatched_keys():
    table = prepare(read_frame(SALES, "sales.csv"), [Join(read_frame(SHOPS, "shops.csv"), "shop")])
    np.testing.assert_array_equal(table.frame.area, [10.25, 20.5, np.nan, np.nan, 10.25, 20.5])
    assert list(table.frame) == ["shop", "y", "area", "y_2"] and list(table.frame.index) == list(range(6))
    notes = " ".join(map(str, table.notes))
    assert "2 rows have no match in shops.csv, such as c and (missing)" in notes and "unused-shop" in notes
    assert list(prepare(SALES, [Join(SHOPS, "shop", drop_unmatched=True)]).frame.index) == [0, 1, 4, 5]


def test_rows_are_repeated_only_on_request_and_within_the_limit():
    shops = pd.DataFrame({"id": ["a", "b", "a"], "area": [1, 2, 3]})
    with pytest.raises(RegkitError, match="1 key is on several rows"):
        prepare(SALES, [Join(shops, "shop", file_on="id")])
    first, repeat = (Join(shops, "shop", file_on="id", duplicates=name) for name in ("first", "repeat"))
    assert prepare(SALES, [first]).frame.area.dropna().tolist() == [1, 2, 1, 2]
    table = build_prepared_table(read_frame(SALES, "sales.csv"), [repeat], [4])
    assert table.frame.area.dropna().tolist() == [1, 3, 2, 2] and table.lines.tolist() == [2, 2, 3, 4, 5, 7]
    with limited(Limits(cells=20)), pytest.raises(RegkitError, match="limit of"):
        prepare(SALES, [repeat])


def test_keys_match_across_numbers_and_labels_but_not_dates():
    left, right = pd.DataFrame({"k": [2.0, 1.0]}), pd.DataFrame({"k": [1, 2], "v": [5, 6]})
    assert prepare(left, [SetKind("k", "category"), Join(right, "k")]).frame.v.tolist() == [6, 5]
    with pytest.raises(RegkitError, match="holds dates"):
        prepare(left, [Join(right.assign(k=pd.date_range("2024", periods=2)), "k")])
    with pytest.raises(RegkitError, match="No row has a match"):
        prepare(left, [Join(right + 10, "k")])


def test_a_censored_cell_of_the_second_file_stops_the_step():
    shops = pd.DataFrame({"shop": list("abcdefghij"), "area": ["<8", *np.arange(9) + 10.5]})
    with pytest.raises(RegkitError, match=r"shops\.csv: area holds censored"):
        prepare(SALES, [Join(read_frame(shops, "shops.csv"), "shop")])
    table = prepare(SALES, [Join(read_frame(shops, "shops.csv", censored="half"), "shop")])
    assert table.frame.area[0] == 4


def test_appended_rows_get_earlier_columns_and_keep_their_lines():
    step = Append(read_frame(pd.DataFrame({"y": [5, 6], "shop": ["z", "a"], "x": [1, 2]}), "more.csv"))
    table = prepare(read_frame(SALES, "sales.csv"), [Compute("z", "2 * y"), step])
    assert table.frame.z.tolist()[-3:] == [14, 10, 12] and table.frame.shop.tolist()[-3:] == ["b", "z", "a"]
    assert list(map(str, table.format_row_locations(table.frame.index[5:7]))) == [
        "line 7, sales.csv",
        "line 2, more.csv",
    ]
    assert table.notes[-1].code == "unshared_columns"
    with pytest.raises(RegkitError, match="already in the table"):
        prepare(table, [step])
    with pytest.raises(RegkitError, match="y holds numbers, but y in"):
        prepare(SALES, [Append(SALES.assign(y="text"))])


def test_a_saved_join_holds_no_rows_and_replays_with_its_file(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    SALES.to_csv("sales.csv", index=False)
    SHOPS.to_csv("shops.csv", index=False)
    table = prepare(regkit.read_table("sales.csv"), [Join(regkit.read_table("shops.csv"), "shop")])
    regkit.save(fit := regkit.ols("y ~ area", table), "model.json")
    assert "unused-shop" not in (tmp_path / "model.json").read_text()
    assert regkit.load("model.json").analysis.steps == table.steps
    with pytest.raises(RegkitError):
        regkit.save(fit, "shops.csv")
    assert main(["fit", "sales.csv", "model.json", "--with", "sales.csv"])
    assert "needs the file shops.csv" in capsys.readouterr().err
    assert not main(
        ["fit", "sales.csv", "model.json", "--with", "shops.csv", "--json", "--script", "script.py"]
    )
    assert json.loads(capsys.readouterr().out)["coefficients"]["area"]["estimate"] == pytest.approx(
        3.5 / 10.25
    )
    pd.testing.assert_frame_equal(runpy.run_path("script.py")["table"].frame, table.frame)
