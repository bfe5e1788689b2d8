"""The Compare page. Expected numbers come from R's lm, anova and leaps."""

from regkit.analysis import ModelSpec, NamedModelSpec
from regkit.tables.structure import Structure
from regkit.ui.runtime import session
from tests.compare.test_structured_folds import simulate_panel
from tests.pages.page import PageDriver


def save_named_model(page, name):
    page.app.sidebar.text_input(key="keep-name").set_value(name)
    page.app.sidebar.button(key="keep-submit").click()
    return page.rerun_app()


def open_compare_view(page, name, tab=None):
    page.app.switch_page("pages/compare.py")
    page.app.session_state["settings"]["compare", "view"] = name
    page.app.session_state["settings"]["compare", "kept-tab"] = (tab,)
    return page.rerun_app()


def test_contest_opens_with_a_recommendation():
    page = PageDriver("compare", "advertising")
    # Sales depend on the product of TV and Radio, which only the additive model can find.
    assert "Additive" in page.text.partition("predicts best")[0] and "predicts best" in page.text
    assert {
        "Additive",
        "The mean alone",
        "Least squares",
        "Ridge",
        "LASSO",
        "Elastic net",
        "PCR",
        "PLS",
    } <= page.rows.keys()


def test_a_large_contest_waits_for_a_click():
    page = PageDriver("compare", "gasoline").run_action(
        lambda: session.edit_analysis(model=ModelSpec.from_options("octane ~ .", "pls"))
    )
    assert "PLS" not in page.rows
    assert "Least squares is left out" in page.click_control("Run the contest").text and "PLS" in page.rows


def test_named_models_are_compared():
    page = save_named_model(PageDriver("multiple_regression", "advertising", formula="Sales ~ TV"), "t")
    save_named_model(page.run_action(session.edit_model, formula="Sales ~ TV + Radio"), "t")
    assert "already named" in page.errors[0]
    save_named_model(page, "")
    assert (
        open_compare_view(page, "kept").rows["t"][:2] == ["1", "0.6119"]
        and "Least squares predicts best" in page.text
    )
    assert open_compare_view(page, "kept", "Coefficients").rows["Radio"] == ["", "0.1880 (0.00804)"]
    assert open_compare_view(page, "kept", "F tests").rows["t"][:5] == [
        "Least squares",
        "1",
        "197",
        "1,546",
        "546.7",
    ]
    assert [
        named_model.name
        for named_model in page.click_control("Remove").app.session_state["visitor"].state.analysis.kept
    ] == ["Least squares"]


def test_failed_models_and_other_responses_do_not_block_comparison():
    formulas = {"a": "Sales ~ TV", "b": "log(Sales) ~ TV", "other": "TV ~ Radio", "broken": "Sales ~ gone"}
    page = PageDriver("compare", "advertising")
    page.run_action(
        session.edit_analysis,
        kept=tuple(NamedModelSpec(name, ModelSpec(formula)) for name, formula in formulas.items()),
    )
    assert {"a", "b"} <= page.rows.keys() and "other" not in page.rows
    assert "broken is left out" in page.text and not page.errors


def test_a_selected_model_keeps_its_note_on_its_own_page():
    page = open_compare_view(PageDriver("regularization", "hitters", formula="Salary ~ ."), "subsets")
    assert "AtBat, Hits, Walks, CRBI, Division and PutOuts" in page.text
    page.click_control("Open this model")
    assert page.spec.options["selected"] and page.app.title[0].value == "Multiple regression"
    assert "p-values are optimistic" in page.text


def open_panel_data():
    frame = simulate_panel().assign(noise=lambda rows: rows.index % 7)[["firm", "year", "x", "noise", "y"]]
    page = PageDriver("regularization", frame)
    return page.run_action(session.declare_structure, Structure("firm", "year"))


def test_the_recommended_model_is_the_one_scored():
    page = open_panel_data().navigate_to("pcr_pls").navigate_to("compare")
    assert "160 rows predicted, in 10 folds, keeping each firm together" in page.text
    spec = page.click_control("Open the recommended model").analysis.model
    assert spec.structure == Structure("firm", "year") and spec.formula == "y ~ ." and not page.errors


def test_the_search_skips_the_structure_and_is_repeated_in_the_comparison():
    page = open_panel_data().run_action(session.edit_model, formula="y ~ x + noise + firm + year")
    assert "keeps 1 term of 2: x" in open_compare_view(page, "subsets").text
    spec = page.click_control("Open this model").analysis.model
    assert (spec.formula, spec.options["candidates"]) == ("y ~ x", "y ~ x + noise")
    assert "repeated inside each fold" in open_compare_view(page, "kept").text


def test_kept_models_show_their_tuning_value():
    kept = (NamedModelSpec("p", ModelSpec.from_options("Sales ~ TV + Radio", "pls", tuning=2)),)
    page = PageDriver("compare", "advertising").run_action(session.edit_analysis, kept=kept)
    assert "Partial least squares (2 components)" in open_compare_view(page, "kept").text
