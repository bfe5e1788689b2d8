"""The R script reproduces the standard errors that follow groups and time."""

import shutil
import subprocess
from pathlib import Path

import pandas as pd
import pytest
from numpy.testing import assert_allclose

import regkit
from regkit.analysis.fitted_analysis import FittedAnalysis
from regkit.export.r_code import generate_r_code
from regkit.export.rows import ROWS_FILE, build_used_rows_table
from regkit.export.spreadsheets import to_csv_bytes
from tests.export.test_r_code import requires_r, run_r

PANEL = pd.read_csv(Path(__file__).parents[1] / "ols" / "panel.csv")
PANEL["day"] = pd.to_datetime(PANEL["year"].astype(str), format="%Y")


def has_r_package(name):
    return (
        subprocess.run([shutil.which("Rscript"), "-e", f"library({name})"], capture_output=True).returncode
        == 0
    )


@requires_r
@pytest.mark.parametrize(
    "options",
    [
        {"covariance": "hac", "weights": "w"},
        {"covariance": "hac", "groups": "firm", "time": "year"},
        {"covariance": "cr2", "groups": "firm"},
        {"groups": "firm", "weights": "w"},
    ],
    ids=str,
)
def test_r_code_reproduces_the_tests(options, tmp_path):
    fit = regkit.ols("y ~ x + treated", PANEL, **options)
    if fit.covariance.kind == "cr2" and not has_r_package("clubSandwich"):
        pytest.skip("needs R's clubSandwich")
    fitted_analysis = FittedAnalysis.from_result(fit)
    (tmp_path / ROWS_FILE).write_bytes(to_csv_bytes(build_used_rows_table(fitted_analysis)))
    columns = 'tests[c("SE", "p_Satt")]' if fit.covariance.kind == "cr2" else "tests[, c(2, 4)]"
    run_r(f'{generate_r_code(fitted_analysis)}write.csv({columns}, "table.csv")', tmp_path)
    r_table = pd.read_csv(tmp_path / "table.csv", index_col=0)
    assert_allclose(fit.coefficients[["std_error", "p_value"]], r_table, rtol=1e-7)
