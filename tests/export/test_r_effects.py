"""The R script's average slopes are those of `estimate_slopes`."""

import shutil
import subprocess

import numpy as np
import pytest
from numpy.testing import assert_allclose

import regkit
from regkit.analysis.fitted_analysis import FittedAnalysis
from regkit.export.r_code import generate_r_code
from regkit.export.rows import ROWS_FILE


@pytest.mark.skipif(not shutil.which("Rscript"), reason="R is not installed")
def test_marginaleffects_gives_the_same_slopes(tmp_path):
    frame = regkit.load_example("credit").frame
    fit = regkit.ols("Limit ~ poly(Age, 2) * Student + log(Income)", frame, covariance="hc3", weights="Cards")
    frame.to_csv(tmp_path / ROWS_FILE, index=False)
    *lines, call = generate_r_code(FittedAnalysis.from_result(fit)).splitlines()
    lines += [
        'if (!requireNamespace("marginaleffects", quietly = TRUE)) quit(status = 99)',
        f'with({call}, write(c(estimate, std.error), "slopes.txt", 1))',
    ]
    process = subprocess.run(
        ["Rscript", "-"], input="\n".join(lines), cwd=tmp_path, capture_output=True, text=True
    )
    if process.returncode == 99:
        pytest.skip("marginaleffects is not installed")
    assert process.returncode == 0, process.stderr
    slopes = fit.estimate_slopes()[["estimate", "std_error"]]
    assert_allclose(np.loadtxt(tmp_path / "slopes.txt"), slopes.to_numpy().T.ravel(), rtol=1e-3)
