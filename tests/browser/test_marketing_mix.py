"""The Marketing mix page in a real browser."""

from playwright.sync_api import expect

from tests.browser.dashboard import BrowserSession
from tests.browser.test_export import download_export, open_export_tab

# While `window.delayed` is an array, the server's messages are kept in it, as on a slow network.
DELAY_SCRIPT = """window.WebSocket = class extends WebSocket {
    constructor(...parameters) {
        super(...parameters);
        this.addEventListener('message', event => {
            if (!window.delayed) return;
            event.stopImmediatePropagation();
            delayed.push(() => this.dispatchEvent(new MessageEvent('message', {data: event.data})));
            window.delayedText += new TextDecoder().decode(event.data);
        });
    }
};"""


def test_reopened_budget_survives_a_click_made_before_it_is_displayed(browser, server_url):
    context = browser.new_context(locale="en-US")
    context.add_init_script(DELAY_SCRIPT)
    session = BrowserSession(browser, server_url, "marketing_mix", context=context)
    budget = session.page.get_by_role("textbox", name="Budget for each")
    budget.fill("123.5")
    budget.press("Enter")
    session.wait_until_idle()
    content = download_export(session, "Save and open", "Save the analysis").read_bytes()
    session.page.keyboard.press("Escape")
    budget.fill("")
    budget.press("Enter")
    session.wait_until_idle()

    popover = open_export_tab(session, "Save and open")
    with session.page.expect_response(lambda response: "upload_file" in response.url):
        session.page.route("**/upload_file/**", lambda route: delay_messages(session, route))
        popover.locator("input[type=file]").set_input_files(
            {"name": "saved.json", "mimeType": "text/plain", "buffer": content}
        )
    session.page.wait_for_function("delayedText.includes('Download the plan')")
    # Closing the menu sends every widget's value, the blank budget included.
    session.page.keyboard.press("Escape")
    session.page.wait_for_function("delayedText.split('Download the plan').length > 2")
    session.page.evaluate("const queue = delayed; delayed = null; queue.forEach(deliver => deliver())")
    session.wait_until_idle()
    expect(budget).to_have_value("123.5", timeout=1)
    context.close()


def delay_messages(session, route):
    session.page.evaluate("window.delayed = []; window.delayedText = ''")
    route.continue_()
