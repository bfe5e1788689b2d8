"""Quantile and robust fits in saved files, reports and the R script."""

from functools import partial

import pandas as pd
import pytest
from numpy.testing import assert_allclose

import regkit
from regkit.analysis.fitted_analysis import FittedAnalysis
from regkit.export.r_code import generate_r_code
from regkit.export.rows import ROWS_FILE, build_used_rows_table
from regkit.export.spreadsheets import to_csv_bytes
from regkit.models.prediction.scoring import score_table
from tests.export.test_r_code import requires_r, run_r
from tests.export.test_r_covariance import has_r_package
from tests.m_estimation.test_against_r import PANEL

each_estimator = pytest.mark.parametrize(
    "fit_model", [regkit.fit_robust, partial(regkit.fit_quantile, quantile=0.7)], ids=["robust", "quantile"]
)


@each_estimator
def test_saved_model_predicts_alike_and_exports(fit_model, tmp_path):
    fit = fit_model("log(y + 20) ~ x + grade", PANEL, groups="firm")
    regkit.save(fit, tmp_path / "model.json")
    pd.testing.assert_frame_equal(regkit.load(tmp_path / "model.json").predict(PANEL), fit.predict(PANEL))
    regkit.report(fit, tmp_path / "report.html")
    regkit.write_tables(fit, tmp_path / "tables.xlsx")
    assert "Clustered by firm" in (tmp_path / "report.html").read_text()
    assert score_table(fit.predictor, PANEL).columns[PANEL.shape[1]] in ("median", "quantile")


@requires_r
@each_estimator
@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ x + z + I(x + z)", {}),
        ("y ~ x + z", {"groups": "firm", "weights": "w"}),
        ("y ~ x + z", {"time": "year"}),
    ],
    ids=str,
)
def test_r_code_reproduces_the_tests(fit_model, formula, options, tmp_path):
    if "groups" in options and not has_r_package("clubSandwich"):
        pytest.skip("needs R's clubSandwich")
    fit = fit_model(formula, PANEL, **options)
    if not has_r_package("robustbase" if fit.method == "robust" else "quantreg"):
        pytest.skip("needs R's quantreg and robustbase")
    fitted_analysis = FittedAnalysis.from_result(fit)
    (tmp_path / ROWS_FILE).write_bytes(to_csv_bytes(build_used_rows_table(fitted_analysis)))
    run_r(f'{generate_r_code(fitted_analysis)}write.csv(tests[, -3], "table.csv")', tmp_path)
    expected = pd.read_csv(tmp_path / "table.csv", index_col=0)
    table = fit.coefficients[["estimate", "std_error", "p_value"]].dropna()
    assert_allclose(table, expected, rtol=2e-3, atol=1e-6)
