"""Mouse clicks on path charts, which AppTest cannot simulate."""

import pytest

expect = pytest.importorskip("playwright.sync_api").expect


def click_chart(session, x_fraction, y_fraction):
    """Click the first chart at `x_fraction` of its width and `y_fraction` of its height; return its bounding
    box.
    """
    box = session.main.locator(".js-plotly-plot").first.bounding_box()
    x, y = box["x"] + x_fraction * box["width"], box["y"] + y_fraction * box["height"]
    session.page.mouse.move(x, y, steps=3)
    session.page.wait_for_timeout(150)
    session.page.mouse.click(x, y)
    session.wait_until_idle()
    return box


def test_path_chart_fits_the_viewport_and_a_click_moves_its_marker(open_session):
    session = open_session()
    session.click_control("Open Hitters")
    expect(session.main).to_contain_text("This is the least error")
    expect(session.main.locator(".textpoint", has_text="CRuns")).to_be_visible()
    # Click an empty area, far from any line.
    box = click_chart(session, 0.11, 0.1)
    assert box["y"] + box["height"] <= 900
    expect(session.main).to_contain_text("This model is too simple")
    session.click_control("Undo")
    expect(session.main).to_contain_text("This is the least error")


def test_a_click_chooses_the_number_of_components(open_session):
    session = open_session()
    session.click_control("Open gasoline")
    expect(session.main.locator(".js-plotly-plot:has(.trace)")).to_have_count(4)
    click_chart(session, 0.17, 0.6)
    expect(session.main).to_contain_text("With 1 component, partial least squares predicts")
