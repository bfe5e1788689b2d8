"""A small upload, and the actions that the tests of saved work share."""

from tests.pages.page import simulate_data

FRAME = simulate_data(60, 3, 2)


def encode_csv(frame):
    return frame.to_csv(index=False).encode()


def add_filter(session, condition):
    session.click_control("Prepare", "tab")
    session.fill_input("Keep the rows where", condition)


def keep_model(session, formula, name):
    session.fill_input("Formula", formula)
    session.click_control("Keep this model")
    session.fill_input("Name", name)


def start_work(session):
    """From the Data page, upload mine.csv, add a filter and keep a model named "pair"."""
    session.upload_file("mine.csv", encode_csv(FRAME))
    add_filter(session, "x2 > -1")
    session.navigate_to("Multiple regression")
    keep_model(session, "y ~ x0 + x1", "pair")


def assert_work_is_shown(session):
    sidebar_text = session.sidebar.inner_text()
    assert all(text in sidebar_text for text in ("mine.csv", "x2 > -1", "pair"))
    assert f"{(FRAME.x2 > -1).sum()} " in sidebar_text
    assert session.page.get_by_role("textbox", name="Formul").first.input_value() == "y ~ x0 + x1"
