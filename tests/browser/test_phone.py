"""The dashboard at the width of a phone."""

from playwright.sync_api import expect

WIDTH = 390


def choose_page(session, title):
    session.page.get_by_test_id("stExpandSidebarButton").click()
    session.navigate_to(title)
    expect(session.sidebar).to_have_attribute("data-collapsed", "true")


def assert_no_overflow(locator):
    box = locator.bounding_box()
    assert box["x"] >= 0 and box["x"] + box["width"] <= WIDTH
    assert locator.evaluate("element => element.scrollWidth <= element.clientWidth + 1")


def test_pages_fit_a_phone(open_session):
    session = open_session("data", viewport={"width": WIDTH, "height": 800}, has_touch=True)
    session.main.get_by_test_id("stDataFrame").last.hover()
    toolbar, tabs = session.main.get_by_test_id("stElementToolbar").last, session.main.get_by_role("tablist")
    assert "Prepare" in session.text
    assert toolbar.bounding_box()["y"] >= tabs.bounding_box()["y"] + tabs.bounding_box()["height"] - 1
    session.click_control("Prepare", "tab")

    choose_page(session, "Lab")
    session.click_control("Many samples", "tab")
    session.main.get_by_text("The first 100 of the 200 intervals").wait_for()
    session.click_control("Break an assumption", "tab")
    session.main.get_by_role("heading", name="Serial correlation").last.wait_for()
    assert session.main.get_by_role("heading", name="Healthy").count() == 2
    session.main.locator(".results").scroll_into_view_if_needed()
    assert "Slope covered" in session.text
    assert_no_overflow(session.main.locator(".results"))
    session.click_control("Curvature", "radio")
    session.main.get_by_text("True curve").wait_for()

    session.page.get_by_test_id("stExpandSidebarButton").click()
    headers = session.sidebar.get_by_test_id("stNavSectionHeader").all_inner_texts()
    assert {"Explain", "Predict", "Learn"} <= {header.split()[0] for header in headers}
    session.click_control("Export")
    popover = session.page.get_by_test_id("stPopoverBody")
    popover.get_by_role("button", name="Report (HTML)").wait_for()
    assert "Curvature" in session.text
    assert_no_overflow(popover)
    assert_no_overflow(popover.get_by_role("tablist"))
