"""Selecting rows on a chart, refitting without them, and restoring them."""

from tests.browser.dashboard import BrowserSession


def locate_chart(session: BrowserSession, chart_index):
    return session.main.locator("[class*='-residuals-'] .js-plotly-plot").nth(chart_index)


def click_lowest_point(session):
    locate_chart(session, 0).scroll_into_view_if_needed()
    x, y = locate_chart(session, 0).evaluate(
        """chart => [...chart.querySelectorAll('.point')].map(point => point.getBoundingClientRect())
            .map(box => [box.x + box.width / 2, box.y + box.height / 2]).sort((a, b) => b[1] - a[1])[0]"""
    )
    session.page.mouse.move(x, y)
    session.page.wait_for_timeout(200)
    hover_text = locate_chart(session, 0).locator(".hovertext").text_content()
    session.page.mouse.click(x, y)
    session.wait_until_idle()
    return hover_text


def select_bottom_points(session):
    locate_chart(session, 0).scroll_into_view_if_needed()
    locate_chart(session, 0).hover()
    locate_chart(session, 0).locator("[data-val='lasso']").click()
    box, mouse = locate_chart(session, 0).locator(".nsewdrag").bounding_box(), session.page.mouse
    corners = [(0.01, 0.6), (0.99, 0.6), (0.99, 0.99), (0.01, 0.99), (0.01, 0.62)]
    for corner_index, (x_fraction, y_fraction) in enumerate(corners):
        mouse.move(box["x"] + x_fraction * box["width"], box["y"] + y_fraction * box["height"], steps=4)
        if not corner_index:
            mouse.down()
    mouse.up()
    session.wait_until_idle()


def count_selected_points(session, chart_index):
    return locate_chart(session, chart_index).evaluate(
        "chart => chart._fullData.find(t => t.name === 'Selected')?.x.length ?? 0"
    )


def test_rows_are_selected_excluded_and_restored(open_session):
    session = open_session("multiple_regression")
    session.click_control("Residuals", role="tab")
    assert "line 132" in click_lowest_point(session)
    assert "1 row is selected" in session.text
    assert count_selected_points(session, 1) == 1
    # R: TV's coefficient is 0.04576 with market 131, and 0.04485 without it.
    assert "0.04576" in session.text and "0.04485" in session.text

    session.click_control("Clear the selection")
    assert count_selected_points(session, 1) == 0
    click_lowest_point(session)
    session.click_control("Refit without this row")
    assert "1 row excluded by hand" in session.sidebar.inner_text()

    select_bottom_points(session)
    selected_count = count_selected_points(session, 1)
    assert selected_count > 1
    session.click_control(f"Refit without these {selected_count} rows")
    assert f"{199 - selected_count} rows" in session.sidebar.inner_text()

    session.click_control("Remove line 132")
    assert f"{200 - selected_count} rows" in session.sidebar.inner_text()
    session.click_control("Put them all back")
    assert "200 rows" in session.sidebar.inner_text()
