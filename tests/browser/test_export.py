import runpy
from dataclasses import replace
from urllib.parse import urlsplit

import pytest

from regkit.export.report import render_report
from regkit.messages import format_number
from regkit.storage.links import decode_link, encode_link
from regkit.storage.replay import build_description
from regkit.storage.saved import deserialize_analysis, serialize_analysis
from tests.browser.dashboard import BrowserSession, run_server
from tests.export.analyses import encode_csv, fit_houses, fit_injection_data, make_houses


def open_export_tab(session, tab_label):
    if not (popover := session.page.get_by_test_id("stPopoverBody")).count():
        session.click_control("Export")
    popover.get_by_role("tab", name=tab_label).click()
    session.wait_until_idle()
    return popover


def download_export(session, tab_label, button_label):
    popover = open_export_tab(session, tab_label)
    with session.page.expect_download() as download_info:
        popover.get_by_role("button", name=button_label).click()
    return download_info.value.path()


def upload_to_container(session, container, name, content):
    with session.page.expect_response(lambda response: "upload_file" in response.url):
        container.locator("input[type=file]").set_input_files(
            {"name": name, "mimeType": "text/plain", "buffer": content}
        )
    session.wait_until_idle()


def test_url_and_downloads_contain_the_current_model(open_session):
    session = open_session("multiple_regression")
    session.fill_input("Formula", "log(Sales) ~ TV * Radio")
    other_session = open_session("?".join(urlsplit(session.page.url)[2:4]).lstrip("/"))
    assert other_session.page.get_by_label("Formula", exact=True).input_value() == "log(Sales) ~ TV * Radio"

    script_estimates = runpy.run_path(str(download_export(session, "Code", "Script")))["model"].coefficients[
        "estimate"
    ]
    assert len(script_estimates) == 4 and all(
        format_number(estimate, 4) in session.text for estimate in script_estimates
    )
    saved = deserialize_analysis(download_export(session, "Save and open", "Save the analysis").read_bytes())
    assert saved.coefficients["estimate"].tolist() == pytest.approx(script_estimates.tolist())
    assert "TV:Radio" in download_export(session, "Report", "Report (HTML)").read_text(encoding="utf-8")
    assert download_export(session, "Tables", "Excel workbook").read_bytes().startswith(b"PK")

    damaged_path = session.page.url.removeprefix(f"{session.address}/")[:-20]
    other_session.open_path(damaged_path)
    assert "This link is damaged" in other_session.text and "TV:Radio" in other_session.text
    new_session = open_session(damaged_path)
    assert "This link is damaged" in new_session.text and "Newspaper" in new_session.text


def test_saved_analysis_prompts_for_its_file_and_omits_it_from_the_url(open_session):
    session = open_session("multiple_regression")
    popover = open_export_tab(session, "Save and open")
    upload_to_container(session, popover, "saved.json", serialize_analysis(fit_houses("lasso")))
    popover.get_by_text("houses.csv").wait_for()
    upload_to_container(session, popover, "wrong.csv", b"a,b\n1,2\n3,5\n")
    popover.get_by_text("It cannot open on").wait_for()
    assert "Advertising" in session.sidebar.inner_text()
    upload_to_container(session, popover, "newer.csv", encode_csv(make_houses(100)[::-1]))
    session.sidebar.get_by_text("2 excluded rows were found again").wait_for()
    session.wait_until_idle()
    assert session.page.url == f"{session.address}/regularization" and "log(price)" in session.text


def test_link_to_published_file_works_after_file_update(browser, tmp_path):
    fitted_analysis = fit_houses("robust")
    analysis = replace(
        fitted_analysis.analysis, source=replace(fitted_analysis.analysis.source, kind="published")
    )
    (tmp_path / "houses.csv").write_bytes(encode_csv(make_houses(100)[::-1]))
    with run_server(tmp_path / "houses.csv", "--public") as (address, _process):
        session = BrowserSession(
            browser,
            address,
            "multiple_regression?analysis="
            + encode_link(build_description(analysis, fitted_analysis.raw_table)),
        )
        assert "no data here have the same content" in session.text
        session.click_control("Refit on the published")
        session.sidebar.get_by_text("2 excluded rows were found again").wait_for()
        session.wait_until_idle()
        updated_link = decode_link(session.page.url.split("=")[1])
        session.context.close()
    assert (updated_link.analysis.excluded, updated_link.analysis.model) == ((69, 97), analysis.model)
    assert len(updated_link.row_keys) == 2


def test_report_renders_offline_and_escapes_column_names(browser, tmp_path):
    (tmp_path / "report.html").write_text(render_report(fit_injection_data()), encoding="utf-8")
    with browser.new_context(offline=True) as context:
        page, errors_and_requests = context.new_page(), []
        page.on("pageerror", lambda error: errors_and_requests.append(error))
        page.on(
            "request",
            lambda request: request.url.startswith("file:") or errors_and_requests.append(request.url),
        )
        page.goto((tmp_path / "report.html").as_uri())
        assert page.locator(".js-plotly-plot:has(.trace)").count() == 5
        assert (page.evaluate("window.hit"), page.locator("img").count(), errors_and_requests) == (
            None,
            0,
            [],
        )
