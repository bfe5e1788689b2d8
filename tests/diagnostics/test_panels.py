"""Test the diagnostics panel and row selection on the multiple regression page."""

from functools import partial

import pytest
from streamlit.testing.v1 import AppTest

from regkit.analysis import Analysis, ModelSpec, Source
from regkit.locations import DATA_DIRECTORY
from regkit.ui.checks import selection
from regkit.ui.runtime import session


def run_action(app, action, *arguments):
    app.session_state["visitor"].pending_actions.append(partial(action, *arguments))
    app.run()


def click_button(app, label_text):
    next(
        button for button in app.main.button if label_text in button.label.replace("` ", "").replace(" `", "")
    ).click()
    app.run()
    assert not app.exception and not app.error


def get_analysis(app):
    return app.session_state["visitor"].state.analysis


@pytest.fixture
def app():
    app = AppTest.from_file(str(DATA_DIRECTORY.parent / "app.py"), default_timeout=120).run()
    app.switch_page("pages/multiple_regression.py")
    app.session_state["settings"] = {("multiple_regression", "details-tab"): ("Checks",)}
    return app.run()


def test_remedy_buttons_apply_and_undo(app):
    before = get_analysis(app)
    click_button(app, "Add the interaction TV × Radio")
    assert get_analysis(app).model.formula == "Sales ~ TV + Radio + Newspaper + TV:Radio"
    # R's sigma: 1.6855 without the interaction, and 0.9455 with it.
    assert "from 1.69 to 0.94" in app.info[0].value and "fits better" in app.info[0].value
    click_button(app, "Undo this remedy")
    click_button(app, "Weight the rows by")
    click_button(app, "Undo this remedy")
    assert get_analysis(app) == before
    click_button(app, "Use robust standard errors")
    assert get_analysis(app).model.options["covariance"] == "hc3"
    click_button(app, "Refit without this row")
    assert get_analysis(app).excluded == (130,)


def test_weights_remedy_adds_its_column_as_one_undoable_change(app):
    run_action(app, session.open_analysis, Analysis(model=ModelSpec("Sales ~ TV")))
    before = get_analysis(app)
    click_button(app, "Weight the rows by")
    assert get_analysis(app).steps[0].column == get_analysis(app).model.estimator.weights
    click_button(app, "Undo this remedy")
    assert get_analysis(app) == before


def test_ridge_remedy_sets_the_regularization_model(app):
    run_action(
        app,
        session.open_analysis,
        Analysis(Source("example", "credit"), model=ModelSpec("Balance ~ Limit + Rating")),
    )
    click_button(app, "Fit by ridge")
    assert app.session_state["visitor"].state.models["regularization"].method == "ridge"


def test_exclusion_is_rejected_if_too_few_rows_remain(app):
    run_action(app, selection.set_selected_rows, range(198))
    next(button for button in app.main.button if "these 198 rows" in button.label).click().run()
    assert "more rows than coefficients" in app.error[0].value
    assert get_analysis(app).excluded == ()


def test_row_selection_is_cleared_when_the_data_set_changes(app):
    run_action(app, selection.set_selected_rows, [3, 4])
    assert any("2 rows are selected" in element.value for element in app.markdown)
    run_action(app, session.open_analysis, Analysis(Source("example", "credit")))
    assert not any("are selected" in element.value for element in app.markdown)
