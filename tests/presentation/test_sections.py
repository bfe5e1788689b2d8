import io
from dataclasses import dataclass
from html import unescape

import numpy as np
import openpyxl
import pandas as pd
import pytest

import regkit
from regkit.analysis.fitted_analysis import FittedAnalysis
from regkit.cli import main
from regkit.export.report import render_report
from regkit.export.tables import build_workbook
from regkit.messages import _
from regkit.models.estimators.base import Estimator
from regkit.models.estimators.options import Column, declare_option
from regkit.models.estimators.registry import ESTIMATORS
from regkit.models.model import Model
from regkit.models.prediction.equation import LinearPredictor
from regkit.models.printing.terminal import render_text
from regkit.presentation.document import build_sections
from regkit.presentation.model_sections import build_model_sections
from tests.export.analyses import SPECS, fit_houses
from tests.pages.page import PageDriver

ADVERTISING = regkit.load_example("advertising")


class UnitSlopeModel(Model):
    def findings(self):
        return [_("Every slope is one.")]

    def build_tables(self):
        return {"anchors": (_("Anchors"), pd.DataFrame({"value": [123.5]}, pd.Index(["TV"], name="term")))}


@dataclass(frozen=True, kw_only=True)
class UnitSlopes(Estimator):
    name = "unit_slopes"
    label = _("Unit slopes")
    anchor: str = declare_option("TV", Column(("number",)), _("Anchor column"))

    def fit(self, model_frame):
        rows = model_frame.rows
        equation = LinearPredictor(rows.x.mean(axis=0), float(rows.y.mean()), np.ones(rows.x.shape[1]))
        return UnitSlopeModel(self, model_frame, equation)


@pytest.fixture
def new_model(monkeypatch):
    monkeypatch.setitem(ESTIMATORS, UnitSlopes.name, UnitSlopes)
    return UnitSlopes().fit_formula("Sales ~ TV + Radio", ADVERTISING)


def test_a_new_estimator_has_a_report_and_tables(new_model):
    fitted_analysis = FittedAnalysis.from_result(new_model)
    html = render_report(fitted_analysis)
    assert html.count("<figure") == 4 and "Prediction along <bdi>TV</bdi>" in html
    for text in (html, repr(regkit.report(new_model))):
        assert all(part in text for part in ("Unit slopes", "Every slope is one.", "Anchors", "123.5"))
    assert "Anchor column: TV" in repr(regkit.report(new_model))
    workbook = openpyxl.load_workbook(io.BytesIO(build_workbook(fitted_analysis)))
    assert list(workbook["Anchors"].values) == [("Term", "Value"), ("TV", 123.5)]
    assert list(workbook["Coefficients"].values)[2:] == [("TV", 1), ("Radio", 1)]


def test_a_new_estimator_has_a_page(new_model):
    page = PageDriver(
        "multiple_regression", "advertising", formula="Sales ~ TV + Radio", method="unit_slopes"
    )
    assert "Every slope is one." in page.text and page.rows["TV"] == ["1"]
    # One profile for each predictor, and the average effect.
    assert len(page.charts) == 3 and "100 more of TV goes with 100 more Sales" in page.text
    assert [tab.label for tab in page.app.tabs] == ["Effects", "Statistics", "Anchors", "Residuals"]
    assert page.open_tab("Anchors").rows["TV"] == ["123.5"]
    assert len(page.open_tab("Residuals").charts) == 4


def test_sections_compute_nothing_until_they_are_rendered():
    fit = regkit.ols("Sales ~ TV + Radio", ADVERTISING)
    computed_attributes = set(vars(fit))
    sections = {section.key: section for section in build_model_sections(fit, fit, ())}
    assert set(vars(fit)) == computed_attributes
    assert "Radio" in render_text([sections["coefficients"]])
    assert {"terms", "observations"}.isdisjoint(vars(fit))


@pytest.mark.parametrize("key", SPECS)
def test_redaction_leaves_findings_and_charts_of_estimates_whole(key):
    fitted_analysis = fit_houses(key)
    full, redacted = (build_sections(fitted_analysis, include_rows) for include_rows in (True, False))
    assert render_text(redacted[1:-1]).count("[…]") <= 1
    for index in (0, 2):
        assert list(map(str, redacted[0].elements[index].messages)) == list(
            map(str, full[0].elements[index].messages)
        )


def test_the_notebook_and_the_terminal_show_the_report(capsys):
    report = regkit.report(regkit.ols("Sales ~ TV", ADVERTISING), rows=False)
    assert render_report(report.fitted_analysis, include_rows=False) in unescape(report._repr_html_())
    main(["fit", "advertising", "Sales ~ TV", "--full", "--no-rows"])
    assert capsys.readouterr().out == f"{report}\n" and "Breusch-Pagan" in repr(report)
