"""`result.plot()` and `path.predict()`."""

import pandas as pd
import pytest

import regkit
from regkit import figures

TABLE = regkit.load_example("advertising")
FORMULA = "Sales ~ TV + Radio"


def analyze_mix():
    model = regkit.ols("sales ~ adstock(tv, 0.5) + search", regkit.load_example("weekly"), time="week")
    return regkit.analyze_marketing_mix(model, ["tv", "search"])


@pytest.mark.parametrize(
    ("fit_result", "figure_name"),
    [
        (lambda: regkit.ols("Sales ~ TV", TABLE), "line_plot"),
        (lambda: regkit.ols("Sales ~ .", TABLE), "coefficient_plot"),
        (lambda: regkit.ols("Sales ~ 1", TABLE), "actual_vs_fitted"),
        (lambda: regkit.fit_quantile(FORMULA, TABLE), "coefficient_plot"),
        (lambda: regkit.lasso(FORMULA, TABLE), "path_chart"),
        (lambda: regkit.lasso(FORMULA, TABLE).at("one_se"), "path_coefficients"),
        (lambda: regkit.pls(FORMULA, TABLE), "validation_curve"),
        (lambda: regkit.pls(FORMULA, TABLE, folds=None), "path_chart"),
        (lambda: regkit.fit_additive(FORMULA, TABLE, interactions=False), "importance_chart"),
        (lambda: regkit.select(FORMULA, TABLE), "selection_chart"),
        (lambda: regkit.compare([regkit.ols(f, TABLE) for f in (FORMULA, "Sales ~ TV")]), "standings_chart"),
        (lambda: analyze_mix(), "returns_chart"),
        (lambda: analyze_mix().plan_budget(), "plan_chart"),
        (lambda: regkit.backtest_marketing_mix(analyze_mix()), "backtest_chart"),
    ],
)
def test_plot_returns_the_main_chart(fit_result, figure_name):
    result = fit_result()
    assert result.plot().to_json() == getattr(figures, figure_name)(result).to_json()


def test_result_without_a_chart_points_to_the_figures():
    with pytest.raises(regkit.RegkitError, match="InversePrediction has no chart"):
        regkit.reach(regkit.ols(FORMULA, TABLE), "TV", 15).plot()


def test_backtest_prints_its_periods_and_findings():
    backtest = regkit.backtest_marketing_mix(analyze_mix())
    assert "\n2025-12-22  " in repr(backtest) and "misses the last 31" in backtest._repr_html_()


def test_printed_comparison_counts_the_coefficients_that_it_omits():
    spectra = regkit.load_example("gasoline")
    comparison = regkit.compare([regkit.pls("octane ~ .", spectra), regkit.ols("octane ~ nm1208", spectra)])
    row_count = len(comparison.to_display_table().columns) + 402
    assert f"The first 60 of {row_count} rows." in repr(comparison)


def test_path_predicts_with_its_best_model():
    path = regkit.lasso(FORMULA, TABLE)
    pd.testing.assert_frame_equal(path.predict(TABLE, 0.8), path.at("best").predict(TABLE, 0.8))
