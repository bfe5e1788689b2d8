"""What keeps every page quick to read and to repaint."""

from regkit.ui.navigation import PAGES

MAX_TAB_COUNT = 6
# Plotly draws a chart a second time if it has to widen a margin.
WIDENED_MARGINS_SCRIPT = """chart => ['l', 'r', 't', 'b'].filter(
    side => chart._fullLayout._size[side] > chart._fullLayout.margin[side])"""


def test_every_page_has_at_most_six_tabs(open_session):
    session, tab_counts = open_session(), {}
    for name, (title, _icon) in PAGES.items():
        session.navigate_to(str(title))
        tab_counts[name] = session.main.get_by_role("tab").count()
    assert max(tab_counts.values()) == MAX_TAB_COUNT, tab_counts


def test_a_run_is_rendered_in_batches_and_its_chart_drawn_once(open_session):
    session = open_session("simple_regression")
    session.page.evaluate("""() => {
        const queue = regkitTab.messageQueue;
        window.longestBatch = 0;
        queue.push = item => longestBatch = Math.max(longestBatch, Array.prototype.push.call(queue, item));
    }""")
    session.fill_input("Formula", "Sales ~ Radio")
    assert "9.312 + 0.2025 × Radio" in session.text and session.page.evaluate("longestBatch") > 1
    assert session.main.locator(".js-plotly-plot").first.evaluate(WIDENED_MARGINS_SCRIPT) == []


def test_a_long_run_shows_a_bar_even_if_it_reports_no_progress(open_session):
    session = open_session()
    app = session.page.get_by_test_id("stApp")
    assert app.evaluate("app => getComputedStyle(app, '::after').content") == "none"
    app.evaluate("app => app.dataset.testScriptState = 'running'")
    session.page.wait_for_function(
        "app => getComputedStyle(app, '::after').visibility === 'visible'", arg=app.element_handle()
    )
