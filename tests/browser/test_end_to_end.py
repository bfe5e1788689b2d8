"""End-to-end dashboard workflows, session isolation and escaping of user data on a shared server."""

import subprocess

import numpy as np
import pandas as pd
import pytest

import regkit
from regkit.cli import main
from regkit.ui.navigation import PAGES
from tests.browser.dashboard import PROJECT_ROOT, BrowserSession, run_server

expect = pytest.importorskip("playwright.sync_api").expect
ADVERTISING = regkit.load_example("advertising").frame


def test_a_french_csv_gives_the_right_numbers_on_every_page(open_session):
    frame = ADVERTISING.rename(columns={"TV": "Télé", "Sales": "Ventes"})
    session = open_session("data")
    session.upload_file("ventes.csv", frame.to_csv(sep=";", decimal=",", index=False).encode("cp1252"))
    expect(session.sidebar).to_contain_text("ventes.csv")
    session.navigate_to("Simple regression")
    assert "0.0475" in session.text and "0.612" in session.text and session.chart_count
    session.navigate_to("Multiple regression")
    assert "0.1885" in session.text and "0.860" in session.text and session.chart_count
    session.fill_input("Formula", "Ventes ~ Radio + Tele")
    assert "Did you mean Télé?" in session.text and "0.1885" in session.text
    session.fill_input("Formula", "Ventes ~ Radio + Télé")
    session.navigate_to("Regularization")
    assert "Télé" in session.text and session.chart_count
    session.navigate_to("Data")
    session.upload_file("empty.csv", b"\n\n")
    expect(session.main.get_by_test_id("stAlertContentError")).to_contain_text("empty")
    session.navigate_to("Multiple regression")
    assert "2.921" in session.text
    session.click_control("Français", "radio")
    assert "Régression multiple" in session.text and "2,921" in session.text


def test_the_language_follows_the_browser(open_session):
    assert "0,0475" in open_session("simple_regression", locale="fr-FR").text


def test_a_link_to_a_page_works_as_the_first_request_under_streamlit_run(browser):
    with run_server(script=PROJECT_ROOT / "app.py", log=subprocess.DEVNULL) as (address, _process):
        session = BrowserSession(browser, address, "regularization")
        expect(session.sidebar).to_contain_text("Simple regression")
        assert session.chart_count and "not found" not in session.page.inner_text("body")
        session.context.close()


def test_sessions_whose_uploads_differ_in_one_cell_get_separate_results(open_session):
    x = np.arange(60_000) % 100
    sessions_and_slopes = []
    for outlier in (0, 9_000_000):
        y = 2 * x + np.arange(60_000) % 7
        y[31_399] += outlier
        sessions_and_slopes.append((open_session("data"), np.polyfit(x, y, 1)[0]))
        sessions_and_slopes[-1][0].upload_file(
            "data.csv", pd.DataFrame({"x": x, "y": y}).to_csv(index=False).encode()
        )
    for session, slope in sessions_and_slopes:
        session.navigate_to("Multiple regression")
        assert f"{slope:#.4g}" in session.text


def test_published_files_open_on_their_analysis_and_changes_stay_private(browser, tmp_path):
    ADVERTISING.to_csv(data := tmp_path / "sales.csv", index=False)
    saved_path = tmp_path / "synergy.json"
    assert main(["fit", str(data), "Sales ~ TV * Radio", "--save", str(saved_path)]) == 0
    with run_server(data, saved_path, "--public", log=subprocess.DEVNULL) as (address, _process):
        first_session = BrowserSession(browser, address)
        expect(first_session.main).to_contain_text("0.001086")
        first_session.fill_input("Formula", "Sales ~ Newspaper")
        second_session = BrowserSession(browser, address)
        expect(second_session.main).to_contain_text("0.001086")
        assert "0.001086" not in first_session.text
        first_session.context.close()
        second_session.context.close()


def test_names_and_cells_are_escaped_and_cause_no_request(open_session, server_url):
    canary_url = f"{server_url}/trap.png"
    response, names = (
        "*y* $a^2$ :red[r]",
        [f"![i]({canary_url})", f"<img src={canary_url}>", "<b>b</b> %{y} `c`"],
    )
    levels = [f"<a href='{canary_url}'>a</a>", f"![l]({canary_url})", "**www.example.org** :smile:"]
    frame = ADVERTISING.set_axis([*names, response], axis=1)
    frame.insert(0, "_g_ [k](#)", np.resize(levels, 200))
    session = open_session("data")
    session.upload_file(f"![n]({canary_url.split('/')[-1]}).csv", frame.to_csv(index=False).encode())
    markup = session.page.locator(
        "[data-testid=stMain] :is(img, .katex, a[*|href]), [data-testid=stSidebarUserContent] img"
    )
    titles = [str(title) for name, (title, _icon) in PAGES.items() if name not in ("home", "lab")]
    # Compare goes first: after a page whose formula is `y ~ .`, it would name no predictor.
    for title in dict.fromkeys(["Compare", *titles]):
        session.navigate_to(title)
        rendered_text = session.text
        assert not markup.count(), title
        for tab in session.main.get_by_role("tab").all()[1:]:
            tab.click()
            session.wait_until_idle()
            rendered_text += session.text
            assert not markup.count(), title
        assert response in rendered_text and names[0] in rendered_text, title
    assert not [
        url
        for url in session.request_urls
        if "trap" in url.split("?")[0] or not url.startswith((server_url, "blob:", "data:"))
    ]
