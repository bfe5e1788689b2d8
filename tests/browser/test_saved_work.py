"""Work survives a reload, a restart and a change of data, and stays private to its browser."""

import io
from urllib.parse import urlsplit

import pandas as pd

from tests.browser.dashboard import BrowserSession, run_server
from tests.browser.work import FRAME, add_filter, assert_work_is_shown, encode_csv, start_work


def test_reload_back_and_forward_restore_the_screen(open_session):
    session = open_session("data")
    start_work(session)
    session.click_control("Checks", "tab")
    session.click_control("Français", "radio")
    expected_text = session.text
    session.reload_page()
    assert_work_is_shown(session)
    assert session.text == expected_text and "Régression multiple" in expected_text
    session.page.goto("about:blank")
    session.page.go_back()
    session.wait_for_page()
    session.page.go_back()
    session.main.get_by_text("mine.csv").first.wait_for()
    session.page.go_forward()
    session.page.get_by_role("heading", name="Régression multiple").wait_for()
    session.wait_until_idle()
    assert session.text == expected_text
    session.click_control("Annuler")
    assert "Rétablir refait l’ajout du modèle pair" in session.sidebar.inner_text()


def test_reload_keeps_the_models_of_other_pages(open_session):
    session = open_session("multiple_regression")
    session.select_option("Standard errors", "Robust (HC3)")
    session.fill_input("Level (%)", "90")
    expected_text = session.text
    session.navigate_to("Simple regression")
    session.reload_page()
    session.navigate_to("Multiple regression")
    assert session.text == expected_text and "90% interval" in expected_text


def test_work_is_private_to_its_browser_and_its_tab_until_forgotten(browser, open_session):
    session = open_session("data")
    start_work(session)
    other_browser = open_session(session.page.url.removeprefix(f"{session.address}/"))
    other_browser.navigate_to("Home")
    assert "mine.csv" not in other_browser.page.inner_text("body")

    second_tab = BrowserSession(browser, session.address, "data", context=session.context)
    second_tab.upload_file("other.csv", b"a,b\n1,2\n3,5\n4,4\n")
    # A window opened by a script inherits the session storage, as a duplicated tab does.
    with session.page.expect_popup() as popup_info:
        session.page.evaluate("void open(location.href)")
    popup_info.value.get_by_test_id("stSidebar").get_by_role("button", name="Remove").click()
    popup_info.value.get_by_text("60 rows, 4 columns").wait_for()
    for tab in (session, second_tab):
        tab.reload_page()
    assert_work_is_shown(session)
    assert "other.csv has 3 rows" in second_tab.text

    session.click_control("Forget my data")
    session.reload_page()
    assert "mine.csv" not in session.page.inner_text("body")
    second_tab.reload_page()
    assert "other.csv is no longer on the server" in second_tab.text


def test_work_survives_examples_and_a_corrected_file(open_session):
    session = open_session("data")
    start_work(session)
    for title in ("Hitters", "Auto"):
        session.navigate_to("Home")
        session.click_control(f"Open {title}")
    session.navigate_to("Home")
    session.click_control("Resume")
    assert_work_is_shown(session)

    session.navigate_to("Data")
    add_filter(session, "x0 < 9")
    session.upload_file("mine.csv", encode_csv(FRAME.drop(columns="x2")))
    assert "x2 > -1” was left out" in session.text and "mine.csv has 60 rows" in session.text
    assert "x0 < 9" in session.sidebar.inner_text()
    session.upload_file("copy.csv", encode_csv(FRAME))
    assert "x2 > -1" in session.sidebar.inner_text()


def test_switching_sheet_and_back_keeps_the_steps(open_session):
    workbook = io.BytesIO()
    with pd.ExcelWriter(workbook) as writer:
        FRAME.to_excel(writer, sheet_name="First", index=False)
        FRAME.drop(columns="x2").head(30).to_excel(writer, sheet_name="Second", index=False)
    session = open_session("data")
    session.upload_file("book.xlsx", workbook.getvalue())
    add_filter(session, "x2 > -1")
    add_filter(session, "x0 < 9")
    session.select_option("Sheet", "Second")
    assert "x2 > -1” was left out" in session.text and "x0 < 9" in session.sidebar.inner_text()
    session.select_option("Sheet", "First")
    assert f"has {(FRAME.x2 > -1).sum()} rows" in session.text and "left out" not in session.text


def test_undo_and_redo_name_their_change_and_return_to_its_page(open_session):
    session = open_session("data")
    add_filter(session, "TV > 100")
    session.navigate_to("Lab")
    assert "Undo reverts adding the step" in session.sidebar.inner_text()
    session.click_control("Undo")
    assert "has 200 rows" in session.text and "Redo repeats adding the step" in session.sidebar.inner_text()
    session.navigate_to("Home")
    session.click_control("Redo")
    assert session.page.inner_text("h1") == "Data" and "TV > 100" in session.text


def test_own_machine_keeps_work_across_a_restart_until_it_is_deleted(browser, tmp_path):
    environment = {"REGKIT_STATE_DIRECTORY": str(tmp_path)}
    with run_server(environment=environment) as (address, _process):
        session = BrowserSession(browser, address, "data")
        start_work(session)
    with run_server(environment=environment, port=urlsplit(address).port):
        session.reload_page()
        assert_work_is_shown(session)
        session.context.close()
        session = BrowserSession(browser, address)
        session.click_control("Resume")
        assert_work_is_shown(session)
        session.navigate_to("Home")
        session.click_control("Delete")
        assert "mine.csv" not in session.page.inner_text("body")
        session.context.close()
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]
