"""Test time terms in the command line and in the R call."""

import json
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest

import regkit
from regkit.analysis.fitted_analysis import FittedAnalysis
from regkit.cli import main
from regkit.export.r_code import generate_r_code
from regkit.export.rows import ROWS_FILE, build_dropped_rows_table, build_used_rows_table
from regkit.export.spreadsheets import to_csv_bytes
from tests.ols.test_transform_parameters import ESTIMATES, FORMULA, WEEKS


def test_the_command_line_gives_parameters_and_returns(tmp_path, capsys):
    WEEKS.to_csv(tmp_path / "weeks.csv", index=False)
    arguments = ["fit", str(tmp_path / "weeks.csv"), FORMULA, "--time", "week", "--returns", "price", "tv"]
    assert main([*arguments, "--json"]) == 0
    document = json.loads(capsys.readouterr().out)
    estimates = [row["estimate"] for row in document["transform_parameters"].values()]
    np.testing.assert_allclose(estimates, ESTIMATES[3:], rtol=1e-4)
    assert document["returns"]["price"]["roi"] == pytest.approx(ESTIMATES[2], rel=1e-4)
    assert (
        main([*arguments, "--report", str(tmp_path / "report.html"), "--script", str(tmp_path / "fit.py")])
        == 0
    )
    assert "The return for each unit spent" in capsys.readouterr().out
    assert "saturate(adstock(tv)): decay" in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.skipif(not shutil.which("Rscript"), reason="R is not installed")
def test_the_r_call_gives_the_same_coefficients(tmp_path):
    formula = "sales ~ saturate(adstock(tv, 0.5), 90) + lag(price, 2) + month(week) + fourier(week, 2)"
    fit = regkit.ols(formula, WEEKS.sample(frac=1, random_state=0), time="week", covariance="classical")
    analysis = FittedAnalysis.from_result(fit)
    assert build_dropped_rows_table(analysis)["Reason"].str.contains("lag(price, 2)", regex=False).sum() == 2
    (tmp_path / ROWS_FILE).write_bytes(to_csv_bytes(build_used_rows_table(analysis)))
    code = f'{generate_r_code(analysis)}\nwrite.csv(coef(summary(fit)), "table.csv")\n'
    subprocess.run(["Rscript", "-"], input=code, text=True, cwd=tmp_path, capture_output=True, check=True)
    expected = pd.read_csv(tmp_path / "table.csv", index_col=0).iloc[:, :2]
    np.testing.assert_allclose(fit.coefficients.iloc[:, :2], expected, rtol=1e-6)
