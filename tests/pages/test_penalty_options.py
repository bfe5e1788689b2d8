"""Sign constraints and the group LASSO on the Regularization page."""

from regkit.ui.runtime import session
from tests.pages.page import PageDriver


def test_sign_constraints_are_set_and_follow_the_formula():
    page = PageDriver("regularization", formula="Salary ~ Hits + Walks + Years")
    page.open_options().set_widget("multiselect", "Effect must be positive", ["Hits", "Walks"])
    page.open_options().set_widget("multiselect", "Effect must be negative", ["Walks"])
    assert page.spec.options["signs"] == {"Hits": "+", "Walks": "-"}
    assert page.rows["Walks"][0] == "0"
    assert "Walks is held at 0 by its sign constraint" in page.text
    for tab in [tab.label for tab in page.app.tabs]:
        assert page.open_tab(tab).errors == [], tab
    page.run_action(session.edit_model, formula="Salary ~ Hits + Years", method="ridge")
    assert (page.spec.options["signs"], page.errors) == ({"Hits": "+"}, [])


def test_group_lasso_has_no_elastic_net_tabs():
    page = PageDriver(
        "regularization", formula="Salary ~ poly(Years, 2) + Hits + Division", method="group_lasso"
    )
    assert "the group LASSO keeps" in page.text
    labels = [tab.label for tab in page.app.tabs]
    assert labels == ["Coefficients", "Order of entry", "Which variables can I trust?", "Residuals"]
    for label in labels:
        assert page.open_tab(label).errors == [], label
    assert "the relaxed group LASSO" in page.set_widget("toggle", "Relaxed", True).text
