"""discounts.json was saved by regkit 0.2.0, which read the percent cells of discounts.xlsx as fractions."""

import json
from io import StringIO
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import regkit
from regkit.cli import main
from regkit.ui.runtime.published import PublishedDatasets

DATA_PATH, SAVED_PATH = (
    Path(__file__).with_name("version1") / f"discounts.{end}" for end in ("xlsx", "json")
)
FRACTIONS, SALES = np.arange(1, 7) * 0.05, [111, 119, 131, 139, 151, 159]
SLOPE, INTERCEPT = np.polyfit(FRACTIONS, SALES, 1)


def assert_scores_its_own_rows(model_path, capsys):
    capsys.readouterr()
    assert main(["predict", str(model_path), str(DATA_PATH)]) == 0
    predictions = pd.read_csv(StringIO(capsys.readouterr().out))["prediction"]
    assert predictions.tolist() == pytest.approx(INTERCEPT + SLOPE * FRACTIONS)


def test_version_1_scores_in_fractions(capsys):
    assert_scores_its_own_rows(SAVED_PATH, capsys)


def test_version_1_refits_and_saves_again_in_fractions(capsys, tmp_path):
    model_path = tmp_path / "again.json"
    assert main(["fit", str(DATA_PATH), str(SAVED_PATH), "--json", "--save", str(model_path)]) == 0
    assert json.loads(capsys.readouterr().out)["coefficients"]["discount"]["estimate"] == pytest.approx(SLOPE)
    assert_scores_its_own_rows(model_path, capsys)


def test_a_new_model_fits_and_scores_in_points(capsys, tmp_path):
    fit = regkit.ols("sales ~ discount", regkit.read_table(DATA_PATH))
    assert fit.coefficients["estimate"]["discount"] == pytest.approx(SLOPE / 100)
    regkit.save(fit, model_path := tmp_path / "model.json")
    assert_scores_its_own_rows(model_path, capsys)


def test_json_records_are_published_beside_a_saved_analysis(tmp_path):
    (records_path := tmp_path / "shops.json").write_text('[{"x": 1, "y": 2}, {"x": 3, "y": 5}]')
    (datasets := PublishedDatasets()).add_paths([str(SAVED_PATH), str(records_path), str(DATA_PATH)])
    assert sorted(source.name for source in datasets.sources.values()) == ["discounts.xlsx", "shops.json"]
    assert list(datasets.analyses) == ["discounts"]
