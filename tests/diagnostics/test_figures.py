"""Test the traces of the residual charts."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import regkit
from regkit import figures
from regkit.diagnostics import rowwise
from regkit.figures import style
from regkit.figures.residual_gallery import get_diagnostic_charts
from regkit.tables import as_table


@pytest.fixture(scope="module")
def large_fit():
    """Return a 60,000-row fit in which row 777 is influential but has a typical residual and fitted value."""
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(60_000, 3)), columns=["a", "b", "y"])
    data.loc[777] = 0, 40, 1.5
    data.loc[888, "y"] = 9
    return regkit.ols("y ~ a + b", data.assign(y=data.y + 5 * data.a))


def get_point_traces(figure):
    return [trace for trace in figure.data if trace.customdata is not None]


@pytest.mark.parametrize("name", ["fitted", "qq", "scale", "order", "actual", "leverage", "dfbetas"])
def test_downsampling_retains_extreme_and_selected_rows(large_fit, name):
    figure = get_diagnostic_charts(large_fit)[name].build_figure(large_fit, {12_345}).to_plotly()
    point_trace, selected_trace = get_point_traces(figure)
    assert len(point_trace.x) <= style.MAX_POINTS + 1
    assert {777, 888, 12_345} <= set(point_trace.customdata)
    assert list(selected_trace.customdata) == [12_345] and selected_trace.type == point_trace.type
    assert "of 60,000 rows drawn" in figure.layout.xaxis.title.text


def test_the_histogram_counts_every_row_under_a_curve_of_the_same_area(large_fit):
    bars, curve = figures.residual_histogram(large_fit).data
    assert bars.y.sum() == 60_000
    assert np.trapezoid(curve.y, curve.x) / (bars.x[1] - bars.x[0]) == pytest.approx(60_000, rel=1e-3)


def test_qq_band_has_95_percent_pointwise_coverage():
    samples = np.sort(np.random.default_rng(0).normal(size=(4000, 40)))
    quantiles, low, high = rowwise.compute_normal_band(40)
    order_statistics = samples[:, np.round(stats.norm.cdf(quantiles) * 40 - 0.5).astype(int)]
    assert ((low < order_statistics) & (order_statistics < high)).mean(axis=0) == pytest.approx(
        0.95, abs=0.015
    )


def test_the_trend_follows_the_local_mean():
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, 50_000)
    trend_x, trend_y = rowwise.compute_trend(1e12 + x, x**2 + rng.normal(size=len(x)), span=0.25)
    assert trend_y == pytest.approx((trend_x - 1e12) ** 2, abs=0.06)


def test_contours_lie_at_their_cooks_distance():
    data = pd.DataFrame({"x": [*range(10), 30.0], "y": [1, 3, 2, 5, 4, 7, 6, 9, 8, 9, 2.0]})
    contours = [trace for trace in figures.leverage_plot(regkit.ols("y ~ x", data)).data if trace.name]
    for trace, distance in zip(contours, [1, 0.5], strict=True):
        assert trace.y[:5] ** 2 * trace.x[:5] / (2 * (1 - trace.x[:5])) == pytest.approx(distance)


def test_points_carry_row_ids_and_escaped_labels():
    names = ["<a href=x>%{y}</a>", *"bcdefg"]
    data = pd.DataFrame({"x": [1, np.nan, 3, 4, 6, 7, 9], "<b>": [2, 1, 5, 3, 7, 9, 8], "name": names})
    fit = regkit.ols("`<b>` ~ x", replace(as_table(data), label="name"))
    (trace,) = get_point_traces(figures.actual_vs_fitted(fit))
    assert list(trace.customdata) == [0, 2, 3, 4, 5, 6]
    assert trace.hovertext[:2] == ("&lt;a href=x&gt;&#37;{y}&lt;/a&gt; (row 0)", "c (row 2)")
    assert "&lt;b&gt; = " in trace.hovertemplate


@pytest.mark.parametrize(
    "index",
    [
        list("abcdefgh"),
        [0] * 8,
        pd.date_range("2020", periods=8),
        pd.MultiIndex.from_product([["a", "b"], range(4)]),
    ],
)
def test_row_labels_support_any_index_type(index):
    data = pd.DataFrame({"x": range(8), "y": [1, 3, 2, 5, 4, 7, 6, 90]}).set_axis(index)
    fit = regkit.ols("y ~ x", data)
    assert str(data.index[-1]) in str(regkit.diagnose(fit)["influence"].finding)
    assert str(data.index[-1]) in get_point_traces(figures.qq_plot(fit, [data.index[-1]]))[1].hovertext[-1]


def test_a_penalised_model_has_all_but_the_influence_charts():
    model = regkit.ridge("Sales ~ .", regkit.load_example("advertising")).at()
    charts = get_diagnostic_charts(model)
    assert set(charts) == {"fitted", "qq", "histogram", "scale", "order", "actual"}
    for name in set(charts) - {"histogram"}:
        assert len(get_point_traces(charts[name].build_figure(model, ()).to_plotly())[0].x) == 200
    with pytest.raises(regkit.RegkitError, match="least-squares"):
        figures.leverage_plot(model)
