"""Test the forms of the steps on the whole table, and the prompt for a second file."""

from regkit.tables.structure import Structure
from regkit.ui.runtime import session
from tests.pages.page import PageDriver
from tests.pages.test_data import DataPageDriver

SALES = b"shop,y\na,1\nb,4\na,3\nb,7\nc,2\n"
SHOPS = b"shop,area\na,10\nb,20\nc,35\n"


def test_a_file_is_joined_aggregated_and_asked_for_in_another_browser():
    page = DataPageDriver(SALES)
    page.app.session_state["settings"]["data", "step"] = "join"
    page.open_tab("Prepare")
    page.app.main.file_uploader[-1].upload("shops.csv", SHOPS)
    page.open_tab("Prepare")
    page.add_step("join")
    page.add_step("aggregate", by=["shop"], sum=["y"], mean=["area"])
    assert page.preview.iloc[:, -2:].to_numpy().tolist() == [[4, 10], [11, 20], [2, 35]]
    stranger = PageDriver("data", SALES).run_action(session.open_analysis, page.analysis)
    assert "needs the file" in stranger.app.main.warning[0].value and not stranger.app.dataframe
    stranger.app.main.file_uploader[0].upload("other.csv", SALES).run()
    assert "does not have the content" in stranger.app.main.error[0].value
    stranger.app.main.file_uploader[0].upload("renamed.csv", SHOPS).run()
    assert len(stranger.app.dataframe[0].value) == 3


def test_an_aggregate_releases_the_structure_whose_column_it_removes():
    page = DataPageDriver(SALES)
    page.run_action(session.declare_structure, Structure("shop", None))
    page.add_step("aggregate", by=["y"], count="n")
    assert len(page.analysis.steps) == 1 and not page.analysis.structure and "removes columns" in page.text


def test_an_aggregate_is_by_week_of_the_date_column_by_default():
    page = DataPageDriver(b"day,y\n2024-01-01,1\n2024-01-03,2\n2024-01-09,4\n")
    page.add_step("aggregate", sum=["y"])
    assert page.preview.iloc[:, -1].tolist() == [3, 4]
