import json
import re
from html import unescape
from html.parser import HTMLParser

import numpy as np
import pytest

import regkit
from regkit.analysis import ModelSpec, compute_digest
from regkit.export.report import render_report
from regkit.messages import use_language
from regkit.tables import Filter, MergeLevels
from tests.export import analyses
from tests.export.analyses import SPECS, encode_csv, fit_houses, make_houses


class ReportParser(HTMLParser):
    """Collect a report's visible text, embedded figures, tags and attribute names."""

    def __init__(self, html):
        super().__init__()
        self.text, self.figures, self.tags, self.attributes, self.current_element = "", [], [], set(), None
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.current_element = "json" if ("type", "application/json") in attributes else tag
        self.tags.append(tag)
        self.attributes.update(dict(attributes))

    def handle_endtag(self, tag):
        self.current_element = None

    def handle_data(self, data):
        if self.current_element == "json":
            self.figures.append(json.loads(data))
        elif self.current_element not in ("script", "style"):
            self.text += data


@pytest.mark.parametrize(
    "key", ["terms", "aliased", "mean", "cluster", "lasso", "one_term", "relaxed", "pcr"]
)
def test_every_kind_of_model_has_a_report(key):
    page = ReportParser(render_report(fit_houses(key)))
    heading_offsets = [
        page.text.index(heading) for heading in ("Findings", "Statistics", "Annex", "Rows left out")
    ]
    assert heading_offsets == sorted(heading_offsets) and page.figures
    assert compute_digest(encode_csv(make_houses())) in page.text
    assert "Compute density as area / rooms" in page.text and "separator “,”" in page.text
    assert page.attributes.isdisjoint({"src", "href"})


def test_every_dropped_row_is_listed_with_its_cause():
    frame = make_houses(400)
    frame.loc[100:120, "price"] = np.nan
    fitted_analysis = analyses.fit_file(encode_csv(frame), SPECS["ols"], (Filter("area > 25"),), (30,))
    annex = ReportParser(render_report(fitted_analysis)).text.split("Rows left out")[1]
    used_names = set(fitted_analysis.table.frame["owner"][fitted_analysis.model.observations.index])
    assert sorted(re.findall(r"Owner \d+", annex)) == sorted(set(frame["owner"]) - used_names)
    assert re.search(r"excluded by hand\s*Owner 030 \(line 32\)", annex)


def test_unnamed_rows_are_listed_as_line_ranges():
    content = b"x,y\n1,2\n2,\n3,\n4,\n5,7\n6,\n7,8\n8,11\n\n9,3\n"
    text = ReportParser(render_report(analyses.fit_file(content, ModelSpec("y ~ x")))).text
    assert "Lines 3–5, 7" in text and "Line 10" in text


@pytest.mark.parametrize("method", ["ols", "lasso", "pls"])
def test_rows_false_omits_all_row_level_data(method):
    frame = make_houses(400).astype({"age": object})
    frame.loc[4, "age"] = 30
    frame.loc[7, ["area", "price"]] = 987.654, 5
    frame.loc[12, "age"], frame.loc[[13, 30], "city"] = "Secret remark", ["Secretville", "Nice"]
    steps = (Filter('owner != "Owner 011" & city != "Pau"'), MergeLevels("city", ("Secretville", "Metz")))
    fitted_analysis = analyses.fit_file(
        encode_csv(frame), ModelSpec.from_options("price ~ area + age + city", method), steps, (30,)
    )
    full_report, redacted_report = (
        ReportParser(render_report(fitted_analysis, rows)) for rows in (True, False)
    )
    for secret in ("Owner 011", "Owner 030", "Secret remark", "Secretville"):
        assert secret in full_report.text
    redacted_content = redacted_report.text + json.dumps(redacted_report.figures)
    assert not re.search(r"Owner|Secret|987\.|\(line", redacted_content)
    assert 'city != "Pau"' in redacted_report.text and "excluded by hand" in redacted_report.text
    assert "Fitted value" in json.dumps(full_report.figures)
    for figure in redacted_report.figures:
        assert "Residual" not in json.dumps(figure)
        assert not any("customdata" in trace and "hovertext" in trace for trace in figure["data"])


@pytest.mark.parametrize("method", ["ols", "lasso"])
def test_injection_strings_are_escaped(method):
    page = ReportParser(render_report(analyses.fit_injection_data(method)))
    assert all(text in page.text for text in analyses.INJECTION_STRINGS)
    assert {"img", "r", "a"}.isdisjoint(page.tags) and page.tags.count("script") == len(page.figures) + 2
    # An annotation's `name` is an identifier, which is never rendered.
    for figure in page.figures:
        for annotation in figure["layout"].get("annotations", ()):
            annotation.pop("name", None)
    assert "<img" not in json.dumps(page.figures) and "<img" in unescape(json.dumps(page.figures))


def test_a_long_table_keeps_its_largest_terms():
    fitted_analysis = analyses.fit_example(
        "gasoline", ModelSpec.from_options("octane ~ .", "ridge", tuning=1.0)
    )
    text = ReportParser(render_report(fitted_analysis)).text
    assert "The 200 largest of 402" in text and fitted_analysis.model.standardized.abs().idxmax() in text


def test_a_library_fit_has_a_report_in_french(tmp_path):
    with use_language("fr"):
        regkit.report(regkit.ols("price ~ area", make_houses().set_index("owner")), tmp_path / "report.html")
    text = ReportParser((tmp_path / "report.html").read_text(encoding="utf-8")).text
    assert "Annexe" in text and "Ligne Owner 009" in text
