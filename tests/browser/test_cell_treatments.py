from tests.tables.test_unresolved_cells import CODED


def test_buttons_under_the_error_treat_censored_cells_and_codes(open_session):
    session = open_session("data")
    rows = [line.split(",") for line in CODED.splitlines()[1:]]
    content = "x,y\n" + "".join(f"{x},{'<3' if y == '2' else y}\n" for x, y, _z in rows)
    session.upload_file("assay.csv", content.encode())
    assert "y holds censored values: <3" in session.text
    session.navigate_to("Simple regression")
    assert "y holds censored values: <3" in session.text
    session.click_control("Use half the limit")
    assert "In x, -999 lies far" in session.text
    session.click_control("Treat as missing")
    assert session.chart_count >= 1 and "lies far" not in session.text
