"""An estimator and a transform defined outside regkit work everywhere once they are registered."""

import json
import subprocess
import sys
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import regkit
from regkit.cli import main
from regkit.design.transforms.registry import TRANSFORMS
from regkit.messages import _
from regkit.models.estimators.base import Estimator
from regkit.models.estimators.options import Number, declare_option
from regkit.models.estimators.registry import ESTIMATORS, register_estimator
from regkit.models.model import Model
from regkit.models.prediction.equation import LinearPredictor
from tests.design.test_transforms import Hinge
from tests.pages.page import PageDriver

FORMULA = "y ~ hinge(x) + z"
FOLD_LABELS = np.arange(80) // 20


@dataclass(frozen=True, kw_only=True)
class Shrunken(Estimator):
    """Least squares with every slope multiplied by `retained_share`."""

    name = "shrunken"
    label = _("Shrunken slopes")

    retained_share: float = declare_option(0.9, Number(0, 1), _("Retained share"), help=_("of each slope"))

    def fit(self, model_frame):
        x, y = model_frame.rows.x, model_frame.rows.y
        slopes = np.linalg.lstsq(x - x.mean(axis=0), y - y.mean())[0]
        return Model(
            self, model_frame, LinearPredictor(x.mean(axis=0), y.mean(), self.retained_share * slopes)
        )


@pytest.fixture(autouse=True)
def register_extensions(monkeypatch):
    monkeypatch.setitem(TRANSFORMS, Hinge.function, Hinge)
    register_estimator(Shrunken)
    yield
    del ESTIMATORS[Shrunken.name]


@pytest.fixture
def frame():
    """Return rows sorted by `x`, so that each of `FOLD_LABELS` moves the knot when it is held out."""
    rng = np.random.default_rng(0)
    x, z = np.sort(rng.normal(size=80)), rng.normal(size=80)
    return pd.DataFrame({"x": x, "z": z, "y": 3 * np.abs(x) + z + rng.normal(size=80)})


def predict_by_hand(training_rows, new_rows, retained_share):
    knot, response_mean = training_rows["x"].mean(), training_rows["y"].mean()
    x, new_x = (
        np.column_stack([np.minimum(rows["x"] - knot, 0), np.maximum(rows["x"] - knot, 0), rows["z"]])
        for rows in (training_rows, new_rows)
    )
    slopes = np.linalg.lstsq(x - x.mean(axis=0), training_rows["y"] - response_mean)[0]
    return response_mean + retained_share * (new_x - x.mean(axis=0)) @ slopes


def compute_held_out_residuals(frame, retained_share):
    predictions = [
        predict_by_hand(frame[fold != FOLD_LABELS], frame[fold == FOLD_LABELS], retained_share)
        for fold in range(4)
    ]
    return frame["y"].to_numpy() - np.concatenate(predictions)


def compute_held_out_rmse(frame, retained_share):
    return np.sqrt(np.mean(compute_held_out_residuals(frame, retained_share) ** 2))


def test_compare_refits_the_estimator_and_the_transform_in_each_fold(frame):
    models = {
        "toy": Shrunken(retained_share=0.5).fit_formula(FORMULA, frame),
        "ols": regkit.ols(FORMULA, frame),
    }
    statistics = regkit.compare(models, folds=FOLD_LABELS).statistics
    assert statistics["method"].tolist() == ["shrunken", "ols"]
    assert_allclose(statistics["rmse"], [compute_held_out_rmse(frame, share) for share in (0.5, 1)])


def test_contest_includes_the_estimator(frame):
    rmse = regkit.contest(FORMULA, frame, folds=FOLD_LABELS).table["rmse"]
    assert_allclose(rmse[["shrunken", "ols"]], [compute_held_out_rmse(frame, share) for share in (0.9, 1)])


def test_path_refits_the_transform_in_each_fold(frame):
    model = regkit.ridge(FORMULA, frame, penalties=0, folds=FOLD_LABELS).at(0)
    assert_allclose(model.compute_held_out_residuals(), compute_held_out_residuals(frame, 1), atol=1e-8)
    assert model.statistics["cv_mse"] == pytest.approx(compute_held_out_rmse(frame, 1) ** 2)


def test_select_refits_the_transform_in_each_fold(frame):
    table = regkit.select(FORMULA, frame, criterion="cv", folds=FOLD_LABELS).table
    assert table["cv_rmse"][3] == pytest.approx(compute_held_out_rmse(frame, 1))


def test_cli_fits_reports_saves_and_predicts(frame, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    frame.to_csv("rows.csv", index=False)
    flags = "--method shrunken --retained-share 0.5 --json --report report.html --save model.json"
    assert main(["fit", "rows.csv", FORMULA, *flags.split()]) == 0
    assert json.loads(capsys.readouterr().out)["method"] == "shrunken"
    report = (tmp_path / "report.html").read_text()
    assert "Shrunken slopes" in report and "hinge(x)[above]" in report
    saved = regkit.load("model.json")
    assert saved.analysis.model.estimator == Shrunken(retained_share=0.5)
    assert_allclose(saved.predict(frame[:9])["prediction"], predict_by_hand(frame, frame[:9], 0.5))


@pytest.mark.parametrize(
    ("flags", "expected_message"),
    [
        ("--method shrunken --retained-share 2", "retained_share must be a number from 0 to 1, not 2.0."),
        ("--retained-share 0.5", "--retained-share does not apply to --method ols."),
    ],
)
def test_cli_validates_the_option(flags, expected_message, capsys):
    assert main(["fit", "advertising", "Sales ~ TV", *flags.split()]) == 2
    assert expected_message in capsys.readouterr().err


def test_page_offers_the_estimator_and_its_option(frame):
    page = PageDriver("multiple_regression", frame, formula=FORMULA)
    page.set_widget("button_group", "Method", "shrunken").open_options().set_widget(
        "slider", "Retained share", 0.5
    )
    assert (page.spec.estimator, page.errors) == (Shrunken(retained_share=0.5), [])
    shifted_row = frame[:1].assign(z=frame["z"][0] + 1)
    expected_slope = (predict_by_hand(frame, shifted_row, 0.5) - predict_by_hand(frame, frame[:1], 0.5))[0]
    assert float(page.rows["z"][0]) == pytest.approx(expected_slope, abs=1e-3)


def test_registry_imports_no_numerical_library():
    code = "import sys, regkit.models.estimators.registry; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {"numpy", "pandas", "scipy", "numba", "statsmodels"}.isdisjoint(modules)
