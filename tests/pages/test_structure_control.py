"""The structure is declared once, and every model follows it."""

import numpy as np
import pandas as pd

from regkit.analysis import Analysis, ModelSpec, NamedModelSpec, Source
from regkit.analysis.suggest import suggest_formula
from regkit.storage.envelope import AnalysisDescription
from regkit.storage.links import decode_link, encode_link
from regkit.tables import Table
from regkit.tables.structure import Structure
from regkit.ui.runtime import session
from tests.pages.page import PageDriver


def simulate_repeats():
    rng, units = np.random.default_rng(0), np.arange(200) % 25
    x, effect = rng.normal(size=(2, 25))[:, units] + 0.3 * rng.normal(size=(2, 200))
    return pd.DataFrame({"patient": [f"p{unit}" for unit in units], "x": x, "y": x + effect})


def test_offer_declares_for_all_pages_and_kept_models():
    page = PageDriver("multiple_regression", simulate_repeats())
    page.run_action(session.save_named_model, "first", page.spec)
    assert "Rows repeat each patient" in page.text
    page.click_control("Declare it")
    assert page.analysis.groups == page.analysis.kept[0].model.estimator.groups == "patient"
    assert "it seems" not in page.text
    assert page.navigate_to("simple_regression").spec.structure == Structure("patient")
    page.navigate_to("data").set_widget("selectbox", "Unit that rows repeat", "None")
    assert not page.analysis.kept[0].model.structure
    assert "it seems" not in page.click_control("Ignore").text
    assert not page.navigate_to("multiple_regression").spec.structure


def test_a_numbered_unit_is_not_in_the_suggested_formula():
    table = Table(simulate_repeats().drop(columns="patient").assign(subject=np.arange(200) % 25))
    assert suggest_formula(Source("file"), table, "few") == "y ~ x"


def test_structure_without_a_model_travels_in_a_link():
    analysis = Analysis(groups="TV", time="Radio")
    assert decode_link(encode_link(AnalysisDescription(analysis))).analysis == analysis


def test_structure_of_the_model_is_adopted_without_changing_kept_models():
    kept = (NamedModelSpec("plain", ModelSpec("y ~ x")),)
    analysis = Analysis(model=ModelSpec.from_options("y ~ x", "lasso", groups="patient"), kept=kept)
    assert (analysis.structure, analysis.kept) == (Structure("patient"), kept)
