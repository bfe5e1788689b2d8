"""A fit with absorbed effects in comparisons, saved files, exports and the command line."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import regkit
from regkit.analysis.fitted_analysis import FittedAnalysis
from regkit.cli import main
from regkit.export.r_code import generate_r_code
from regkit.export.rows import ROWS_FILE, build_used_rows_table
from regkit.export.spreadsheets import to_csv_bytes
from tests.absorbed.test_against_r import DIRECTORY, WORKERS
from tests.export.test_r_covariance import has_r_package, requires_r, run_r


def test_held_out_errors_equal_those_of_the_model_with_indicators():
    models = {
        "absorbed": regkit.ols("y ~ x + z | worker", WORKERS, cluster=["worker", "year"]),
        "indicators": regkit.ols("y ~ x + z + C(worker)", WORKERS),
    }
    assert (models["absorbed"].clusters["year"], models["indicators"].absorbed_factors) == (8, {})
    statistics = regkit.compare(models).statistics[["n", "r2", "adj_r2", "aic", "rmse"]]
    assert_allclose(statistics.loc["absorbed"], statistics.loc["indicators"], rtol=1e-3)


def test_nested_models_are_tested_if_they_absorb_the_same_factors():
    formulas = ["y ~ x | worker + year", "y ~ x + grade | year + worker", "y ~ 1 | worker", "y ~ x"]
    models = [regkit.ols(formula, WORKERS) for formula in formulas]
    (f,) = regkit.compare(models, folds=3).tests["f"]
    smaller_rss, larger_rss = (model.statistics["residual_sum_sq"] for model in models[:2])
    assert f == pytest.approx((smaller_rss - larger_rss) / 2 / models[1].statistics["sigma"] ** 2)


def test_comparison_drops_the_singletons_of_the_common_rows():
    frame = WORKERS.assign(z=WORKERS["z"].where(WORKERS["year"] < 2004))
    models = [regkit.ols(formula, frame) for formula in ("y ~ x | worker", "log(y + 9) ~ z | firm")]
    assert regkit.compare(models, folds=3).statistics["n"].nunique() == 1


def test_two_way_clusters_are_the_same_on_a_partitioned_table():
    dask_frame = pytest.importorskip("dask.dataframe").from_pandas(WORKERS, npartitions=3)
    actual, expected = (
        regkit.ols("y ~ x + z", data, cluster=["firm", "year"]) for data in (dask_frame, WORKERS)
    )
    assert_allclose(actual.coefficients, expected.coefficients)
    with pytest.raises(regkit.RegkitError, match="fits in memory"):
        regkit.ols("y ~ x | worker", dask_frame)


def test_command_line_saves_a_model_that_predicts(tmp_path, capsys):
    data, formula = str(DIRECTORY / "workers.csv"), "y ~ x + treated | worker + year + region:grade"
    outputs = {"save": "model.json", "report": "report.html", "script": "fit.py", "tables": "tables.xlsx"}
    flags = [text for flag, name in outputs.items() for text in (f"--{flag}", str(tmp_path / name))]
    assert not main(["fit", data, formula, "--cluster", "worker", "--cluster", "year", *flags])
    assert "and by year" in capsys.readouterr().out
    assert "cluster=('worker', 'year')" in (tmp_path / "fit.py").read_text().replace('"', "'")
    assert "Event study of" in (tmp_path / "report.html").read_text()
    assert not main(["predict", str(tmp_path / "model.json"), data, "--output", str(tmp_path / "new.csv")])
    expected = regkit.ols(formula, WORKERS).observations["fitted"].reindex(WORKERS.index)
    assert_allclose(pd.read_csv(tmp_path / "new.csv")["prediction"], expected, atol=1e-7)


@requires_r
@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ x + grade | worker + region:year", {"weights": "w", "cluster": ["worker", "year"]}),
        ("y ~ x | worker + year", {"covariance": "hc0"}),
        ("y ~ x | worker + year", {"covariance": "hac", "groups": "worker", "time": "year"}),
        ("y ~ x + grade", {"weights": "w", "cluster": ["worker", "year"]}),
    ],
    ids=str,
)
def test_r_code_reproduces_the_standard_errors(formula, options, tmp_path):
    if not has_r_package("fixest"):
        pytest.skip("needs R's fixest")
    fitted_analysis = FittedAnalysis.from_result(fit := regkit.ols(formula, WORKERS, **options))
    (tmp_path / ROWS_FILE).write_bytes(to_csv_bytes(build_used_rows_table(fitted_analysis)))
    table = 'if (exists("tests")) tests[, ] else fixest::coeftable(fit)'
    run_r(f'{generate_r_code(fitted_analysis)}write.csv({table}, "table.csv")', tmp_path)
    r_table = pd.read_csv(tmp_path / "table.csv", index_col=0).tail(len(fit.coefficients))
    assert_allclose(
        fit.coefficients[["estimate", "std_error", "p_value"]], np.array(r_table)[:, [0, 1, 3]], rtol=1e-5
    )
