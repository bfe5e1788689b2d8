"""The two least-squares pages in a real browser. Expected numbers come from R's lm and car."""


def test_simple_page_shows_result_in_the_initial_viewport(open_session):
    session = open_session("simple_regression")
    assert "100 more of TV goes with 4.75 more Sales, 95% interval 4.22 to 5.28" in session.text
    chart = session.main.locator(".js-plotly-plot").first
    box = chart.bounding_box()
    assert chart.locator(".point").count() == 200 and box["y"] + box["height"] <= 900
    session.select_option("Predictor", "Radio")
    assert "Sales = 9.312 + 0.2025 × Radio" in session.text
    chart.locator(".point").nth(130).click(force=True)
    session.wait_until_idle()
    session.click_control("Refit without this row")
    assert "Rows excluded by hand" in session.text and "9.312 + 0.2025" not in session.text
    session.click_control("Residuals", "tab")
    assert session.chart_count == 4


def test_term_builder_and_formula_stay_synchronised(open_session):
    session = open_session("multiple_regression")
    assert "Newspaper adds nothing clear" in session.text
    session.fill_input("Formula", "Sales ~ TV + Radio")
    assert "Newspaper" not in session.text
    session.click_control("Terms")
    session.select_option("Interactions", "TV × Radio")
    assert session.page.get_by_label("Formula", exact=True).input_value() == "Sales ~ TV + Radio + TV:Radio"
    assert "0.001086" in session.text and "explains 97%" in session.text
    session.page.get_by_role("heading", level=1).click()
    session.click_control("Effects", "tab")
    session.click_control("3D plane", "radio")
    assert session.main.locator(".gl-container canvas").count()


def test_mobile_swipe_scrolls_and_tap_selects_a_row(open_session):
    session = open_session(
        "simple_regression", viewport={"width": 390, "height": 800}, has_touch=True, is_mobile=True
    )
    chart, cdp_session = (
        session.main.locator(".js-plotly-plot").first,
        session.context.new_cdp_session(session.page),
    )
    chart.scroll_into_view_if_needed()
    initial_top = chart.bounding_box()["y"]
    for event_index, event_type in enumerate(["touchStart", *["touchMove"] * 6, "touchEnd"]):
        touches = [] if event_type == "touchEnd" else [{"x": 220, "y": initial_top + 250 - 15 * event_index}]
        cdp_session.send("Input.dispatchTouchEvent", {"type": event_type, "touchPoints": touches})
        session.page.wait_for_timeout(150 if event_index == 6 else 20)
    session.wait_until_idle()
    assert chart.bounding_box()["y"] < initial_top - 30 and not chart.locator(".modebar").is_visible()
    chart.locator(".point").nth(130).tap(force=True)
    session.wait_until_idle()
    assert "1 row is selected" in session.text


def test_mobile_plane_plot_is_wider_than_tall(open_session):
    session = open_session("multiple_regression", viewport={"width": 390, "height": 800})
    session.click_control("Effects", "tab")
    session.click_control("3D plane", "radio")
    box = session.main.locator(".gl-container canvas").first.bounding_box()
    assert 200 < box["height"] < 0.8 * box["width"]
