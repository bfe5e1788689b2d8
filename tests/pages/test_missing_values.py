"""Test the controls for missing values, smooth curves and spectra."""

import pytest

from tests.design.test_imputation import FRAME
from tests.pages.page import PageDriver


def get_spec(page):
    return page.app.session_state["visitor"].state.models[page.name]


@pytest.mark.parametrize("page_name", ["simple_regression", "multiple_regression"])
@pytest.mark.parametrize(
    ("label", "missing"),
    [("Impute (multiple imputation)", "impute_multiple"), ("Impute by the mean", "impute_mean")],
)
def test_one_click_imputes(page_name, label, missing):
    page = PageDriver(page_name, FRAME, formula="y ~ x * g")
    next(button for button in page.app.button if button.label.replace("\\", "") == label).click()
    page.rerun_app()
    assert get_spec(page).options["missing"] == missing
    assert not page.app.error and page.app.get("plotly_chart")


def test_a_predictive_page_starts_with_imputation():
    page = PageDriver("regularization", FRAME)
    assert get_spec(page).options["missing"] == "impute_mean" and not page.app.error


def test_simple_regression_draws_a_smooth_curve():
    page = PageDriver("simple_regression", FRAME, formula="y ~ z").set_widget(
        "selectbox", "Curve", "Smooth curve"
    )
    assert get_spec(page).formula == "y ~ ns(z, 4)" and not page.app.error


def test_spectral_controls_rewrite_the_formula():
    page = PageDriver("pcr_pls", "gasoline")

    def set_control(widget_type, label, value):
        page.app.session_state["pcr_pls-spectra-popover-en"] = True
        page.rerun_app()
        next(w for w in page.app.get(widget_type) if w.label.replace("\\", "") == label).set_value(value)
        return get_spec(page.rerun_app()).formula.split(" ~ ")[1]

    assert set_control("toggle", "Standardise each spectrum (SNV)", True) == "snv(.)"
    assert (
        set_control("selectbox", "Savitzky-Golay filter", "First derivative")
        == "savgol(snv(.), 11, derivative=1)"
    )
    assert not page.app.error
    assert set_control("selectbox", "Savitzky-Golay filter", "No filter") == "snv(.)"
    assert set_control("toggle", "Standardise each spectrum (SNV)", False) == "."


def test_a_table_with_too_few_complete_rows_offers_imputation():
    frame = FRAME.assign(z=FRAME.z.where(FRAME.x.isna() | (FRAME.x.notna().cumsum() <= 3)))
    page = PageDriver("multiple_regression", frame, formula="y ~ x + z")
    assert "Only 3 rows remain" in page.app.error[0].value
    assert not page.click_control("Impute by the mean").app.error
