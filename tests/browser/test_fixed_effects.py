"""Absorbed fixed effects in a real browser."""

from pathlib import Path

WORKERS = (Path(__file__).parents[1] / "absorbed" / "workers.csv").read_bytes()


def test_absorbed_model_draws_its_event_study(open_session):
    session = open_session("data")
    session.upload_file("workers.csv", WORKERS)
    session.navigate_to("Multiple regression")
    session.fill_input("Formula", "y ~ x + treated + school")
    session.click_control("Declare it")
    session.click_control("Absorb worker and year")
    assert "no clear drift" in session.text and session.chart_count == 2
    session.click_control("Fixed effects", "tab")
    session.reload_page()
    assert "Within R²" in session.text
