"""A double click performs one action, whether or not the page is redrawn between the clicks."""

import pytest

from tests.browser.work import add_filter, keep_model


def double_click(session, button, is_redrawn):
    """Double-click `button`. If `is_redrawn`, the second click lands on whatever has replaced it."""
    button.scroll_into_view_if_needed()
    if is_redrawn:
        button.click()
        session.wait_until_idle()
        session.page.mouse.down(click_count=2)
        session.page.mouse.up(click_count=2)
    else:
        # The browser does not filter a script's clicks, so both reach the server.
        button.evaluate("button => { button.click(); setTimeout(() => button.click(), 30); }")
    session.wait_until_idle()


@pytest.mark.parametrize("is_redrawn", [False, True])
def test_double_click_performs_one_action(open_session, is_redrawn):
    session = open_session("data")
    add_filter(session, "TV > 1")
    add_filter(session, "TV > 2")
    session.page.get_by_label("Keep the rows where", exact=True).fill("TV > 3")
    double_click(session, session.main.get_by_role("button", name="Apply"), is_redrawn)
    assert session.sidebar.get_by_role("button", name="Remove").count() == 3
    for container, remaining_count in ((session.sidebar, 2), (session.main, 1)):
        double_click(session, container.get_by_role("button", name="Remove").first, is_redrawn)
        assert session.sidebar.get_by_role("button", name="Remove").count() == remaining_count

    session.navigate_to("Multiple regression")
    keep_model(session, "Sales ~ TV", "first")
    keep_model(session, "Sales ~ TV + Radio", "second")
    session.click_control("Checks", "tab")
    double_click(session, session.main.locator("[class*='-remedy-'] button").first, is_redrawn)
    formula = session.page.get_by_label("Formula", exact=True).input_value()
    assert f"Undo reverts the change of model to {formula}." in session.sidebar.inner_text()
    session.click_control("Undo this remedy")
    assert session.page.get_by_label("Formula", exact=True).input_value() == "Sales ~ TV + Radio"

    session.navigate_to("Compare")
    double_click(session, session.main.get_by_role("button", name="Remove").first, is_redrawn)
    assert "Undo reverts removing the model first" in session.sidebar.inner_text()


def test_undoing_a_remedy_keeps_later_edits_on_other_pages(open_session):
    session = open_session("multiple_regression")
    session.fill_input("Formula", "Sales ~ TV + Radio")
    session.click_control("Checks", "tab")
    session.main.locator("[class*='-remedy-'] button").first.click()
    session.wait_until_idle()
    session.navigate_to("Data")
    add_filter(session, "TV > 1")
    session.navigate_to("Multiple regression")
    session.click_control("Undo this remedy")
    assert session.page.get_by_label("Formula", exact=True).input_value() == "Sales ~ TV + Radio"
    assert "TV > 1" in session.sidebar.inner_text()
