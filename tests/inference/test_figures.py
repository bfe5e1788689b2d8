import ast
import inspect
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import regkit
from regkit import figures

ADVERTISING = regkit.load_example()


def test_a_log_model_is_drawn_in_the_datas_units():
    prediction_band, _confidence_band, points, line = figures.line_plot(
        regkit.ols("log(Sales) ~ TV", ADVERTISING)
    ).data
    assert_allclose(points.y, ADVERTISING.frame["Sales"])
    # R: exp(predict(lm(log(Sales) ~ TV), data.frame(TV = 0.7), interval = "prediction"))
    assert_allclose(
        [line.y[0], prediction_band.y[0], prediction_band.y[-1]], [7.462145, 4.468286, 12.46196], rtol=1e-6
    )


def test_stems_join_each_point_to_the_plane():
    frame = ADVERTISING.frame
    stems = figures.plane_plot(regkit.ols("Sales ~ Radio + TV", frame)).data[1]
    assert_allclose(stems.z[0::3], 2.9210999 + 0.18799423 * frame.Radio + 0.04575482 * frame.TV, rtol=1e-6)
    assert_allclose(stems.z[1::3], frame.Sales)


def test_plane_axis_titles_preserve_names_and_neutralize_tags():
    frame = ADVERTISING.frame.rename(columns={"TV": "R&D (% of $)", "Radio": "<b>a</b>"})
    scene = figures.plane_plot(regkit.ols("Sales ~ `R&D (% of $)` + `<b>a</b>`", frame)).layout.scene
    assert scene.xaxis.title.text == "R&D (% of $)"
    assert scene.yaxis.title.text == "<\u200bb>a<\u200b/b>"


def test_an_interaction_shows_as_several_lines():
    figure = figures.effect_plot(
        regkit.ols("Balance ~ Income * Student", regkit.load_example("credit")), "Income"
    )
    slopes = {line.name: np.ptp(line.y) / np.ptp(line.x) for line in figure.data if line.showlegend}
    assert slopes == pytest.approx({"No": 6.218169, "Yes": 4.219018})


def test_large_plots_are_downsampled_and_names_are_escaped():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(20_000, 3)), columns=["y", "<b>a</b>", "z"])
    simple_fit, multiple_fit = regkit.ols("y ~ . - z", frame), regkit.ols("y ~ .", frame)
    plots = [figures.line_plot(simple_fit, residuals=True), figures.plane_plot(multiple_fit)]
    plots += [
        plot_function(multiple_fit, "<b>a</b>")
        for plot_function in (figures.added_variable_plot, figures.partial_residual_plot)
    ]
    for figure in plots:
        assert "Estimates use all rows" in str(figure.layout)
        assert sum(len(trace.x) for trace in figure.data if trace["customdata"] is not None) <= 4000
    plots += [
        plot_function(multiple_fit) for plot_function in (figures.coefficient_plot, figures.r2_shares_plot)
    ]
    for figure in [
        *plots,
        figures.effect_plot(multiple_fit, "<b>a</b>"),
        figures.alone_and_adjusted_plot(multiple_fit),
    ]:
        assert "<b>a" not in str(figure.to_dict())


def test_unsupported_plots_raise():
    fit = regkit.ols("Sales ~ TV * Radio", ADVERTISING)
    with pytest.raises(regkit.RegkitError, match="one numeric predictor"):
        figures.line_plot(fit)
    with pytest.raises(regkit.RegkitError, match="depends on Radio"):
        figures.partial_residual_plot(fit, "TV")
    with pytest.raises(regkit.RegkitError, match="Did you mean Radio"):
        figures.effect_plot(fit, "radio")


def test_documented_signatures_match_the_functions():
    documentation = "".join(
        path.read_text("utf-8") for path in (Path(__file__).parents[2] / "docs").glob("*.md")
    )
    calls = re.findall(rf"`((?:{'|'.join(figures.__all__)})\(.*?\))`", documentation)
    assert len(calls) >= 10
    for call in (ast.parse(text, mode="eval").body for text in calls):
        parameters = inspect.signature(getattr(figures, call.func.id)).parameters
        defaults = {keyword.arg: ast.literal_eval(keyword.value) for keyword in call.keywords}
        names = [*(argument.id for argument in call.args), *defaults]
        assert list(parameters)[: len(names)] == names
        assert {name: parameters[name].default for name in defaults} == defaults


def test_figures_accept_the_documented_arguments():
    fit = regkit.ols("Sales ~ TV", ADVERTISING)
    assert figures.line_plot(fit, True, False) == figures.line_plot(fit, residuals=True, bands=False)
    assert figures.line_plot(fit, residuals=True) != figures.line_plot(fit)
    line = figures.added_variable_plot(fit, coefficient="TV").data[-1]
    assert line.y[-1] / line.x[-1] == pytest.approx(0.047537, rel=1e-4)


@pytest.mark.parametrize("name", figures.__all__)
def test_public_figures_have_named_parameters_and_a_docstring(name):
    function = getattr(figures, name)
    first_parameter = next(iter(inspect.signature(function).parameters.values()))
    assert function.__name__ == name and function.__doc__
    assert first_parameter.kind == first_parameter.POSITIONAL_OR_KEYWORD
