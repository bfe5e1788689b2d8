"""The Data page: opening files, overriding inferred read options, preparation steps and exploration."""

import gzip
import json
from functools import partial

import numpy as np
import pandas as pd
import pytest

from regkit import figures
from regkit.tables import Compute, Filter, MarkMissing, MergeLevels, SetKind
from regkit.ui.runtime import session
from tests.pages.page import PageDriver
from tests.tables.files import HOUSES, build_xlsx, format_csv

TABS = ["Columns", "Correlations", "Explore a response", "Missing values", "Prepare"]


class DataPageDriver(PageDriver):
    def __init__(self, content=None):
        super().__init__("data", "advertising")
        if content is not None:
            self.upload_file(content)

    def upload_file(self, content):
        self.app.file_uploader[0].upload(
            "mine", content.encode() if isinstance(content, str) else content
        ).run()

    def click_control(self, label):
        next(button for button in self.app.main.button if label in button.label).click().run()

    def add_step(self, step_type, **fields):
        self.app.session_state["settings"]["data", "step"] = step_type
        self.open_tab("Prepare")
        for key, value in fields.items():
            self.app.session_state[f"data-step-{step_type}-{key}"] = value
        self.click_control("Apply")

    @property
    def preview(self):
        return self.app.dataframe[0].value

    @property
    def text(self):
        assert not self.app.exception
        text_elements = [*self.app.main.markdown, *self.app.main.error, *self.app.main.warning]
        return " ".join(" ".join(element.value for element in text_elements).replace("`", "").split())


def test_inferred_option_is_overridden_in_one_click():
    page = DataPageDriver(format_csv() + f"{HOUSES.price.sum()},{HOUSES.area.sum()},Total\n")
    assert "has 20 rows and 3 columns" in page.text and "See line 22" in page.text
    page.click_control("Keep totals")
    assert page.analysis.reading.keep_totals and len(page.preview) == 21


def test_ambiguous_file_prompts_and_preserves_current_analysis():
    page = DataPageDriver('y,x\n1,"1,234"\n2,"5,678"\n')
    assert "nothing in the file tells" in page.text and page.analysis.source.kind == "example"
    page.click_control("has three decimals")
    assert page.preview["1"].tolist() == [1.234, 5.678]
    assert "nothing in the file tells" not in page.text


def test_unreadable_file_preserves_current_analysis():
    page = DataPageDriver(gzip.compress(b"a,b\n1,2\n")[:-9])
    assert "damaged" in page.text and "Advertising has 200 rows" in page.text


def test_pasted_cells():
    page = DataPageDriver()
    page.app.text_area[0].set_value("prix\tville\n1,5\tLyon\n2,25\tLille")
    page.click_control("Read these cells")
    assert page.preview["0"].tolist() == [1.5, 2.25]


def test_changing_sheet_resets_steps():
    page = DataPageDriver(build_xlsx({"A": [["a", "b"], [1, 2], [3, 5]], "B": [["c"], [7], [9]]}))
    page.app.session_state["visitor"].pending_actions.append(
        partial(session.edit_analysis, steps=(Filter("a > 1"),))
    )
    next(selectbox for selectbox in page.app.run().selectbox if selectbox.label == "Sheet").select("B").run()
    assert (page.preview["0"].tolist(), page.analysis.steps) == ([7, 9], ())


def test_each_kind_of_step():
    page = DataPageDriver(
        format_csv(HOUSES.assign(rooms=[1, 2, 3, -999] * 5, city=["Lyon"] * 18 + ["Pau", "Gap"]))
    )
    page.click_control("Treat as missing")
    assert page.analysis.reading.codes == (("rooms", "missing"),)
    page.add_step("filter", condition="area > 20")
    page.add_step("compute", column="ratio", expression="price / area")
    page.add_step("set_kind", column="rooms", to="category")
    page.add_step("mark_missing", column="rooms", codes="3; 4")
    page.add_step("merge_levels", column="city", rows=2)
    expected_steps = (
        Filter("area > 20"),
        Compute("ratio", "price / area"),
        SetKind("rooms", "category"),
        MarkMissing("rooms", ("3", "4")),
        MergeLevels("city", ("Gap", "Pau")),
    )
    assert page.analysis.steps == expected_steps
    page.add_step("filter", condition="aera > 0")
    assert "Did you mean area" in page.text
    page.click_control("Remove")
    assert page.analysis.steps == expected_steps[1:]


EDGE_CASE_FILES = {
    "one row": "a,b\n1,2\n",
    "no numbers": "a,b\nx,y\nx,z\n",
    "odd": "_index,line,**b**,day,none,k\n"
    + "".join(f"{i},{1e300 * i},inf,{1000 + 300 * i}-01-01,,1\n" for i in range(6)),
    "wide": format_csv(pd.DataFrame(np.random.default_rng(0).normal(size=(5, 700))).add_prefix("x")),
}


@pytest.mark.parametrize("case_name", EDGE_CASE_FILES)
def test_every_tab_renders_edge_case_files(case_name):
    page = DataPageDriver(EDGE_CASE_FILES[case_name])
    page.app.session_state["data-receipt-0"] = True
    for name in TABS:
        page.open_tab(name)
        assert "mine has" in page.text and "fault of its own" not in page.text, name


def test_missing_date_is_serialised_as_missing():
    days = pd.to_datetime(["2020-01-01", None, "2020-01-03"]).as_unit("ns")
    chart = figures.scatter_matrix(pd.DataFrame({"day": days, "y": [1.0, 2.0, 4.0]}), ["day", "y"])
    assert json.loads(chart.to_json())["data"][0]["x"][1] in (None, "NaT")
