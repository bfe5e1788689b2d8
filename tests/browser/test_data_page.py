from tests.tables.files import HOUSES, format_csv


def test_a_french_export_is_read_explained_and_filtered(open_session):
    session = open_session("data")
    frame = HOUSES.rename(columns={"city": "**ville**"})
    session.upload_file(
        "ventes.csv",
        ("Enquête\n\n" + format_csv(frame, sep=";", decimal=",") + "Source : x\n").encode("cp1252"),
    )
    assert "ventes.csv has 20 rows and 3 columns" in session.text
    assert "2 lines above the table were skipped" in session.text
    assert session.chart_count == 1
    session.click_control("Correlations", "tab")
    assert f"r = {HOUSES.price.corr(HOUSES.area):.2f}".replace("-", "−")[:-1] in session.text
    assert session.chart_count == 1
    session.click_control("Prepare", "tab")
    session.fill_input("Keep the rows where", '`**ville**` == "Orléans"')
    assert "ventes.csv has 5 rows" in session.text
    assert '`**ville**` == "Orléans"' in session.sidebar.inner_text()


def test_dark_theme_heatmap_has_light_ticks_and_dark_text_on_pale_cells(open_session):
    session = open_session("data", color_scheme="dark")
    session.click_control("Correlations", "tab")
    red_channel_script = "text => +getComputedStyle(text).fill.match(/\\d+/)[0]"
    # R: cor(TV, Radio) is 0.0548.
    assert (
        session.main.locator(".heatmap-label text", has_text="0.05").first.evaluate(red_channel_script) < 100
    )
    assert session.main.locator(".ytick text").first.evaluate(red_channel_script) > 200


def test_home_page_is_also_served_at_home_path(open_session):
    session = open_session("home")
    assert "Open Hitters" in session.text and not session.page.get_by_role("dialog").count()


def test_a_french_browser_shows_the_decimals_of_long_numbers(open_session):
    session = open_session("data", locale="fr-FR")
    session.upload_file("long.csv", b"x,y\n0.73481512,0.000012341\n0.51234567,0.000045672\n0.2,0.000078903\n")
    cells = session.main.locator("[role=gridcell]")
    # The grid updates its accessible cells after a delay, so they can still hold the previous table.
    cells.nth(1).filter(has_text="0.7348").wait_for(state="attached")
    assert [float(cell) for cell in cells.all_text_contents()[1:3]] == [0.734815, 0.000012341]
