"""The additive model in the command line, comparisons, saved files and tables read in blocks."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import regkit
from regkit.cli import main
from tests.additive.test_additive import simulate


@pytest.fixture
def frame():
    frame = simulate(300)[0]
    frame.loc[::7, "a"], frame.loc[::11, "city"] = np.nan, None
    return frame


def test_cli_keeps_incomplete_rows_and_saves_the_model(frame, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    frame.to_csv("rows.csv", index=False)
    flags = "--method additive --signs b=+ --json --report report.html --tables tables.xlsx --save model.json"
    assert main(["fit", "rows.csv", "y ~ .", *flags.split()]) == 0
    assert json.loads(capsys.readouterr().out)["statistics"]["n"] == 300
    assert "Importance of each term" in (tmp_path / "report.html").read_text()
    expected = regkit.fit_additive("y ~ .", frame, signs={"b": "+"}).predict(frame)
    assert_allclose(
        regkit.load("model.json").predict(frame)[["prediction", "pi_low"]], expected[["prediction", "pi_low"]]
    )


@pytest.mark.parametrize("field", ["column", "knots", "level_nodes"])
def test_saved_axis_outside_its_grid_is_refused(frame, tmp_path, field):
    regkit.save(regkit.fit_additive("y ~ city", frame), path := tmp_path / "model.json")
    document = json.loads(path.read_text())
    invalid_values = {"column": 1, "knots": [0.0, 1.0], "level_nodes": [0, 1, 99, 3, 4]}
    document["model"]["additive"]["terms"][0]["axes"][0][field] = invalid_values[field]
    path.write_text(json.dumps(document))
    with pytest.raises(regkit.RegkitError, match="axes"):
        regkit.load(path)


def test_wins_the_contest_and_the_comparison_on_curved_data(frame):
    assert regkit.contest("y ~ .", frame, folds=3, missing="impute_mean").recommended == "additive"
    models = {"lines": regkit.ols("y ~ .", frame), "curves": regkit.fit_additive("y ~ .", frame)}
    assert regkit.compare(models, folds=3).recommended == "curves"


def test_table_read_in_blocks_gives_the_same_model(frame, tmp_path):
    for index in range(3):
        frame[100 * index : 100 * (index + 1)].to_parquet(tmp_path / f"{index}.parquet")
    model, expected = (regkit.fit_additive("y ~ .", data) for data in (regkit.read_blocks(tmp_path), frame))
    pd.testing.assert_frame_equal(model.predict(frame), expected.predict(frame))


def test_spline_formula_has_the_main_terms():
    model = regkit.fit_additive("y ~ .", simulate(600)[0])
    assert set(model.build_spline_formula().removeprefix("y ~ ").split(" + ")) == {"b", "ns(a, 4)", "city"}


def test_contest_says_why_the_model_is_absent(frame):
    contest = regkit.contest("y ~ b + c", frame, folds=30)
    assert "additive" not in contest.table.index
    assert "fit it separately" in " ".join(map(str, contest.notes))
