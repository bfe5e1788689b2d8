"""Robust and quantile regression on the dashboard."""

from tests.m_estimation.test_masking import simulate_masked_rows
from tests.pages.page import PageDriver


def test_influence_check_leads_to_the_robust_fit():
    page = PageDriver("multiple_regression", simulate_masked_rows(), formula="y ~ x").open_tab("Checks")
    page.click_control("Fit a robust regression")
    assert page.spec.method == "robust" and "It rejects 15 rows of 100" in page.text
    for label in ("In words", "Effects", "Residuals", "Tests", "Rejected rows"):
        assert not page.open_tab(label).errors
    assert not page.click_control("Select these 15 rows").open_options().errors


def test_quantile_is_typed_as_a_fraction_or_a_percentage():
    page = PageDriver("multiple_regression", "advertising", formula="Sales ~ TV + Radio", method="quantile")
    assert page.set_widget("text_input", "Quantile", "0,9").spec.options["quantile"] == 0.9
    assert page.set_widget("text_input", "Quantile", "25%").spec.options["quantile"] == 0.25
    assert "Sales at the 0.25 quantile" in page.text
    assert len(page.open_tab("Across quantiles").charts) == 3
    assert not page.navigate_to("predict").errors
    assert "average of such cases" not in page.text


def test_simple_regression_draws_quantile_lines():
    page = PageDriver("simple_regression", "advertising").set_widget("toggle", "Quantile lines", True)
    names = [trace.get("name") for trace in page.charts[0]["data"]]
    assert {"Quantile 0.1", "Quantile 0.5", "Quantile 0.9"} <= set(names)


def test_weights_are_typed_as_an_expression_and_given_a_type():
    page = PageDriver("multiple_regression", "advertising", formula="Sales ~ TV + Radio")
    page.app.session_state["multiple_regression-terms-popover-en"] = True
    page.rerun_app().set_widget("text_input", "Weights as an expression", "1/TV")
    page.app.session_state["multiple_regression-terms-popover-en"] = True
    assert "weighted by 1/TV" in page.rerun_app().text
    assert "Robust (HC1)" in page.set_widget("selectbox", "Type of weights", "Sampling").text
    assert "Wild bootstrap of" in page.set_widget("selectbox", "Standard errors", "Wild bootstrap").text
    assert not page.open_tab("Checks").errors and not page.navigate_to("predict").errors
