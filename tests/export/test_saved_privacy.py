"""A saved analysis holds no level that occurs only in rows left out."""

import numpy as np
import pandas as pd
import pytest

import regkit
from regkit.models.prediction.scoring import score_file
from regkit.tables import Compute, Filter, MergeLevels

STEPS = [Filter("age > 17"), Compute("has_flu", 'diagnosis == "Flu"'), MergeLevels("diagnosis", ["Gout"])]


@pytest.fixture(scope="module")
def content():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"cost": rng.normal(size=60).round(2), "age": rng.integers(20, 80, 60).astype(object)}
    )
    frame["diagnosis"] = ["Flu", "Cold", "Gout"] * 20
    frame.loc[[3, 4], ["age", "diagnosis"]] = 9, "Secret filtered"
    frame.loc[[5, 6], ["cost", "diagnosis"]] = np.nan, "Secret incomplete"
    frame.loc[[7, 8], "diagnosis"] = "Secret excluded"
    frame.loc[9, "age"] = "Secret cell"
    return frame.to_csv(index=False).encode()


def prepare_table(table):
    return regkit.prepare(regkit.leave_out(table, [7, 8]), STEPS)


@pytest.mark.parametrize("fit", [regkit.ols, regkit.ridge])
@pytest.mark.parametrize(
    "terms", ["age + diagnosis", "has_flu", 'I(diagnosis == "Cold")', "C(diagnosis):age"]
)
def test_levels_of_rows_left_out_are_not_saved(content, fit, terms, tmp_path):
    regkit.save(fit(f"cost ~ {terms}", prepare_table(regkit.read_table(content))), tmp_path / "model.json")
    assert "Secret" not in (tmp_path / "model.json").read_text()
    new_rows = b"age,diagnosis\n30,Flu\n30,flu\n30,Cold\n30,COLD\n30,Gout\n30,gout\n"
    predictions = score_file(regkit.load(tmp_path / "model.json").predictor, new_rows).predictions[
        "prediction"
    ]
    assert predictions.notna().all() and predictions[::2].tolist() == pytest.approx(
        predictions[1::2].tolist()
    )


@pytest.mark.parametrize("terms", ["age + diagnosis", "has_flu", 'I(diagnosis == "Cold")'])
def test_levels_of_a_partitioned_table_are_not_saved(content, terms, tmp_path):
    pytest.importorskip("dask")
    (path := tmp_path / "rows.csv").write_bytes(content.replace(b"Secret cell", b""))
    regkit.save(
        regkit.ols(f"cost ~ {terms}", prepare_table(regkit.read_blocks(path))), tmp_path / "model.json"
    )
    assert "Secret" not in (tmp_path / "model.json").read_text()
