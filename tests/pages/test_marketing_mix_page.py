"""The Marketing mix page. The weekly example's true returns are in data/README.md."""

import pandas as pd
import pytest

from regkit.tables.structure import Structure
from regkit.ui.runtime import session
from tests.decisions.test_marketing_mix import FRAME, NOISE
from tests.pages.page import PageDriver


def test_an_untouched_tab_opens_the_simulated_example_and_plans_a_budget():
    page = PageDriver("marketing_mix", "advertising")
    assert page.analysis.source.name == "weekly" and page.analysis.time == "week" and page.errors == []
    assert "Simulated data" in page.text and "search returns the most" in page.text
    assert "do not establish an effect of print" in page.text and len(page.charts) == 6
    page.set_widget("text_input", "Budget for each period", "200")
    assert sum(float(page.rows[name][1]) for name in ("tv", "search", "social", "print")) == pytest.approx(
        200, abs=2
    )
    page.set_widget("text_input", "Budget for each period", "1e6")
    assert "must lie between" in page.errors[0] and "returns the most" in page.text


def test_advertising_has_no_carry_over():
    page = PageDriver("simple_regression", "advertising").navigate_to("marketing_mix")
    assert page.spec.formula == "Sales ~ saturate(TV) + saturate(Radio) + saturate(Newspaper)"
    assert page.errors == [] and "Radio returns the most" in page.text and "Without a date" in page.text
    assert "Choose the channels" in page.set_widget("multiselect", "Channels", []).text


def test_the_date_sets_the_carry_over_and_exports_follow_the_constraint():
    page = PageDriver("marketing_mix", FRAME.assign(sales=FRAME["sales"] - FRAME["print"] + NOISE))
    displayed_formula = page.app.session_state["visitor"].displayed_analysis.model.formula
    assert "adstock(print)" in page.spec.formula and "print" not in displayed_formula
    assert "week" not in page.set_widget("selectbox", "Date", "None").spec.formula
    assert "adstock(tv)" in page.set_widget("selectbox", "Date", "week").spec.formula
    assert "adstock" not in page.run_action(session.declare_structure, Structure()).spec.formula
    assert page.errors == []


def test_a_missing_outcome_in_one_region_explains_the_dip_of_the_chart():
    frame = FRAME.assign(sales=FRAME["sales"] + NOISE).merge(
        pd.Series(["north", "south"], name="region"), how="cross"
    )
    frame.loc[60, "sales"] = None
    page = PageDriver("marketing_mix", frame)
    assert page.errors == [] and "a dip may be a missing row" in page.text
