"""Test that the pages fit, explain and predict a model with time terms."""

import pytest

from tests.ols.test_transform_parameters import WEEKS
from tests.pages.page import PageDriver

FORMULA = "sales ~ saturate(adstock(tv)) + lag(price) + fourier(week, 1) + month(week)"


def list_options(page, name):
    page.app.session_state["multiple_regression-terms-popover-en"] = True
    widgets = page.rerun_app().app.selectbox
    return next(widget.options for widget in widgets if widget.label.strip("` ") == name)


def test_the_term_builder_offers_the_terms_that_suit_each_column():
    page = PageDriver("multiple_regression", WEEKS, formula="sales ~ tv + week")
    assert "Carry-over" not in list_options(page, "tv")
    page = PageDriver("multiple_regression", WEEKS, formula="sales ~ tv + week", time="week")
    tv_options, week_options = (list_options(page, name) for name in ("tv", "week"))
    assert "Carry-over" in tv_options and "Carry-over" not in week_options
    assert "Yearly season" in week_options and "Yearly season" not in tv_options


def test_every_tab_and_the_predict_page_accept_time_terms():
    page = PageDriver("multiple_regression", WEEKS, formula=FORMULA, time="week")
    assert "Carry" in page.text
    for label in [tab.label for tab in page.app.tabs]:
        assert not page.open_tab(label).errors
    page.navigate_to("predict")
    assert not page.errors and page.charts


@pytest.mark.parametrize("term", ["lag(tv)", "saturate(adstock(tv))", "fourier(week, 2)"])
def test_simple_regression_accepts_a_time_term(term):
    page = PageDriver("simple_regression", WEEKS, formula=f"sales ~ {term}", time="week")
    assert not page.errors and page.charts
