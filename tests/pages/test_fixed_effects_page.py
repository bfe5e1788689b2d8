"""Absorbed fixed effects on the regression pages."""

from pathlib import Path

import pandas as pd

from tests.pages.page import PageDriver

WORKERS = pd.read_csv(Path(__file__).parents[1] / "absorbed" / "workers.csv")


def test_declared_groups_are_absorbed_in_one_click():
    page = PageDriver(
        "multiple_regression", WORKERS, formula="y ~ x + treated + school", groups="worker", time="year"
    )
    page.click_control("Absorb ` worker ` and ` year `")
    assert page.spec.formula == "y ~ x + treated + school | worker + year"
    assert "The fixed effects absorb school" in page.text
    assert "no clear drift from the others before 2005" in page.text
    assert "Within R²" in page.metrics and len(page.app.tabs) == 6
    for tab, view in [
        ("Effects", "Average effect"),
        ("Effects", "Curves"),
        ("Checks", None),
        ("Residuals", None),
        ("Tests", "Terms and hypotheses"),
        ("Tests", "Full summary"),
        ("Fixed effects", None),
    ]:
        assert not page.open_tab(tab, view).errors
    assert page.rows["year"][0] == "8"
    assert not page.navigate_to("predict").errors
    assert "average fixed effect" in page.text


def test_second_cluster_column_and_staggered_warning():
    page = PageDriver(
        "multiple_regression", WORKERS, formula="y ~ x + staggered | worker + year", cluster="worker"
    )
    assert "staggered starts at different dates" in page.text
    page.set_widget("selectbox", "And by", "year")
    assert page.spec.options["cluster"] == ("worker", "year")
    assert "and by year (8 groups)" in page.text


def test_simple_regression_draws_no_line_through_absorbed_effects():
    page = PageDriver("simple_regression", WORKERS, formula="y ~ x | worker")
    assert "With fixed effects for worker" in page.text and not page.charts and not page.errors
