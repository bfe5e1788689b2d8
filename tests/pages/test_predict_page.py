"""The Predict page. Expected numbers come from R's predict.lm, or from exact equations."""

import datetime

import numpy as np
import pandas as pd
import pytest

from regkit.analysis import Analysis, ModelSpec, NamedModelSpec, Source
from regkit.ui.runtime import session
from tests.pages.page import PageDriver


def open_predict_page(formula, data="advertising", **fields):
    page = PageDriver("predict", data)
    return page.run_action(lambda: session.edit_analysis(model=ModelSpec.from_options(formula, **fields)))


def upload_scoring_file(page, content):
    page.app.main.file_uploader[0].upload("new.csv", content)
    return page.rerun_app()


def test_sliders_and_typed_values_move_the_prediction():
    page = (
        open_predict_page("Sales ~ TV + Radio")
        .set_widget("slider", "` TV `", 100.0)
        .set_widget("slider", "` Radio `", 20.0)
    )
    assert "Sales is predicted at 11.26. A single case lies between 7.930 and 14.58" in page.text
    assert len(page.app.get("plotly_chart")) == 2
    page.set_widget("toggle", "Type the values", True).set_widget("text_input", "` TV `", "1000.0")
    assert "TV is outside the data's range, 0.7 to 296.4" in page.text
    page.find_widget("button", "Back to typical values").click()
    assert "outside" not in page.rerun_app().text


def test_reachable_and_unreachable_targets():
    page = open_predict_page("Sales ~ TV").open_tab("Reach a target")
    assert (
        "Sales reaches 20 at TV = 272.8" in page.set_widget("text_input", "Target for ` Sales `", "20.0").text
    )
    assert "out of reach" in page.set_widget("text_input", "Target for ` Sales `", "40.0").text


def test_file_is_rescored_when_the_model_changes():
    page = upload_scoring_file(open_predict_page("Sales ~ TV"), b"shop,TV\n<b>a,20\nb,\nc,900\n")
    assert "2 rows of 3 are predicted" in page.text
    assert page.rows["7.983"] == ["1.506", "14.46", "", "&lt;b&gt;a", "20"]
    page.run_action(lambda: session.edit_analysis(model=ModelSpec("Sales ~ Radio")))
    assert "needs the column ` Radio `" in page.errors[0]


def test_named_model_can_be_selected():
    named_models = (NamedModelSpec("logged", ModelSpec.from_options("log(Salary) ~ .", "lasso")),)
    page = PageDriver("predict").run_action(
        session.open_analysis, Analysis(Source("example", "hitters"), kept=named_models)
    )
    page.set_widget("selectbox", "Model", "logged").open_tab("About the intervals")
    assert "Salary has a median of" in page.text and "263 errors" in page.text and not page.errors


def test_dates_levels_and_aliased_columns():
    x = np.arange(40.0)
    frame = pd.DataFrame(
        {"day": pd.date_range("2024-01-01", periods=40), "a": x**2 % 7, "g": list("uv") * 20}
    )
    frame = frame.assign(twice=2 * frame["a"], y=x + 100 * (frame["g"] == "v") + (-1) ** (x // 2) * 1e-3)
    page = open_predict_page("y ~ day + a + twice + g", frame)
    page.set_widget("slider", "` day `", datetime.date(2024, 1, 11)).set_widget("selectbox", "` g `", "v")
    assert "predicted at 110.0" in page.text or "predicted at 109.99" in page.text
    assert "twice follows from the other predictors" in page.text
    page.set_widget("toggle", "Type the values", True).set_widget("text_input", "` day `", "soon")
    assert "not a date" in page.errors[0]


@pytest.mark.parametrize(
    ("formula", "data", "method"), [("octane ~ .", "gasoline", "pls"), ("Sales ~ 1", "advertising", "ols")]
)
def test_every_tab_with_many_predictors_or_none(formula, data, method):
    page = open_predict_page(formula, data, method=method)
    for tab in ("Score a file", "Reach a target", "About the intervals"):
        assert not page.open_tab(tab).errors and "is predicted at" in page.text


def test_several_targets_give_a_table():
    page = open_predict_page("Sales ~ TV").open_tab("Reach a target")
    label = "Several targets, such as the readings of unknown samples"
    assert page.set_widget("text_input", label, "20; 12.5").rows["20"][0] == "272.8"
    assert "abc" in page.set_widget("text_input", label, "20 abc").errors[0]
