"""The two least-squares pages. Expected numbers come from R's lm, car and sandwich."""

import re

import pytest

from regkit.ui.runtime import session
from tests.pages.page import PageDriver, simulate_data

MULTIPLE_TABS = [
    *[("In words",), ("Checks",), ("Importance",)],
    *(("Effects", view) for view in ("Average effect", "Curves", "3D plane")),
    *(("Residuals", view) for view in ("Residual plots", "Partial plots")),
    *(("Tests", view) for view in ("Terms and hypotheses", "Full summary")),
]


def open_simple_page(data="advertising", **fields):
    return PageDriver("simple_regression", data, **fields)


def open_multiple_page(data="advertising", **fields):
    return PageDriver("multiple_regression", data, **fields)


def list_button_labels(page):
    return [button.label for button in page.app.main.button]


def open_term_builder(page):
    page.app.session_state[f"{page.name}-terms-popover-en"] = True
    return page.rerun_app()


def set_builder_widget(page, widget_type, label, value):
    """Set a widget in the term builder, reopening the popover, which AppTest does not keep open as a browser
    does.
    """
    open_term_builder(page).find_widget(widget_type, label).set_value(value)
    return open_term_builder(page)


def read_summary_text(page):
    tab = ("Full summary",) if page.name == "simple_regression" else ("Tests", "Full summary")
    return re.sub(r"\s+", " ", page.open_tab(*tab).app.code[0].value)


def test_sales_on_tv():
    page = open_simple_page()
    assert "100 more of TV goes with 4.75 more Sales, 95% interval 4.22 to 5.28." in page.text
    assert "Sales = 7.033 + 0.04754 × TV" in page.text
    assert page.metrics == {"R²": "0.612", "Residual SD": "3.26"}
    assert page.rows["Intercept"] == ["7.033", "0.4578", "15.36", "&lt; 0.001", "6.130", "7.935"]
    assert [page.rows[part][0] for part in ("Explained", "Residual", "Total")] == ["3,315", "2,103", "5,417"]
    assert "Fit the line through the origin" not in list_button_labels(page)
    text = read_summary_text(page)
    for expected_text in (
        "Intercept 7.0326 0.458 15.360 0.000 6.130 7.935",
        "TV 0.0475 0.003 17.668 0.000 0.042 0.053",
        *("R-squared: 0.612", "Adj. R-squared: 0.610", "F-statistic: 312.1", "1.47e-42", "-519.05"),
        *("AIC: 1042", "BIC: 1049", "Omnibus: 0.531", "Prob(Omnibus): 0.767", "Durbin-Watson: 1.935"),
        *("(JB): 0.669", "Prob(JB): 0.716", "Skew: -0.089", "Kurtosis: 2.779", "Cond. No. 338"),
    ):
        assert expected_text in text
    assert (page.rows["Intercept"][0], page.rows["TV"][0]) == ("7.0325935", "0.047536640")


def test_sales_on_three_then_two_media():
    page = open_multiple_page()
    assert "Newspaper adds nothing clear" in page.text
    assert "Alone, Newspaper is linked to Sales (p = 0.001)" in page.text
    assert page.rows["Newspaper"][3] == "0.860"
    matches = re.findall(r"(?:Intercept|TV|Radio|Newspaper) (\S+) \S+ (\S+)", read_summary_text(page))
    assert matches == [("2.9389", "9.422"), ("0.0458", "32.809"), ("0.1885", "21.893"), ("-0.0010", "-0.177")]
    page.set_widget("multiselect", "Predictors", ["TV", "Radio"])
    assert page.find_widget("text_input", "Formula").value == "Sales ~ TV + Radio"
    assert [page.rows[name][0] for name in ("Intercept", "Radio", "TV")] == [
        *("2.9210999", "0.18799423", "0.045754815")
    ]
    assert {"surface", "scatter3d"} == {
        trace["type"] for trace in page.open_tab("Effects", "3D plane").charts[-1]["data"]
    }


def test_prediction_and_level():
    page = open_simple_page().set_widget("text_input", "Predict at ` TV `", "100.0")
    assert all(part in page.text for part in ("Sales = 11.79", "11.27 to 12.30", "5.339 to 18.23"))
    assert "outside the data" not in page.text
    assert "outside the data" in page.set_widget("text_input", "Predict at ` TV `", "400.0").text
    page.set_widget("text_input", "Level (%)", "99")
    assert "99% interval 4.05 to 5.45" in page.text and "significant at the 1% level" in page.text


def test_dropping_the_intercept_is_suggested_but_not_automatic():
    page = open_simple_page("hitters", formula="Runs ~ Hits")
    assert "Intercept" in page.rows
    page.click_control("Fit the line through the origin")
    assert page.spec.formula == "Runs ~ 0 + Hits" and page.metrics["Uncentred R²"] == "0.969"
    assert page.click_control("Put the intercept back").spec.formula == "Runs ~ Hits"


def test_a_slope_that_is_not_significant_warns_against_predicting():
    assert (
        "(p = 0.971), so this model should not be used to predict"
        in open_simple_page("credit", formula="Balance ~ Age").text
    )


def test_curves_and_groups_are_stored_in_the_formula():
    page = open_simple_page("auto").set_widget("selectbox", "One line for each", "origin")
    assert page.spec.formula == "mpg ~ horsepower + C(origin) + horsepower:C(origin)"
    assert "F = 12.8 on 2 and 386 degrees of freedom" in page.text
    assert "F = 12.8" in page.set_widget("toggle", "Same slope in every group", True).text
    page.set_widget("selectbox", "Curve", "Logarithm").set_widget(
        "selectbox", "Response scale", "Square root"
    )
    assert page.spec.formula == "sqrt(mpg) ~ log(horsepower) + C(origin)"
    layout = page.charts[0]["layout"]
    assert (layout["xaxis"]["title"]["text"], layout["yaxis"]["title"]["text"]) == ("horsepower", "mpg")
    assert (
        page.run_action(session.undo_last_change).find_widget("selectbox", "Response scale").value
        == "As it is"
    )


def test_a_formula_that_the_simple_page_cannot_draw():
    page = open_simple_page(formula="Sales ~ Radio + TV")
    assert not page.errors and page.rows["Radio"][0] == "0.1880"
    assert "Open in Multiple regression" in list_button_labels(page)
    assert page.set_widget("selectbox", "Predictor", "TV").spec.formula == "Sales ~ TV"


def test_covariance_applies_to_table_and_hypothesis_test():
    page = open_multiple_page().open_tab("Tests").set_widget("text_input", "Hypothesis", "TV = Radio")
    assert "F = 264.7 on 1 and 196" in page.text
    assert "F = 264.7" not in page.set_widget("selectbox", "Standard errors", "Robust (HC3)").text
    assert page.open_tab("In words").rows["TV"][1] == "0.001957"


def test_clustering_applies_once_a_column_is_selected():
    page = open_multiple_page("auto").set_widget("selectbox", "Standard errors", "Clustered")
    assert not page.errors and page.spec.options["covariance"] is None
    assert "the errors are: Classical" in page.text
    assert (
        "Clustered by cylinders (5 groups)" in page.set_widget("selectbox", "Clustered by", "cylinders").text
    )


def test_the_builder_writes_the_formula():
    page = open_multiple_page("credit", formula="Balance ~ Income + Student")
    set_builder_widget(page, "multiselect", "Interactions", ["Income × Student"])
    set_builder_widget(page, "selectbox", "` Income `", "Logarithm")
    set_builder_widget(page, "selectbox", "Reference level of ` Student `", "Yes")
    student = 'C(Student, reference="Yes")'
    assert page.spec.formula == f"Balance ~ log(Income) + {student} + log(Income):{student}"
    assert "log(Income):Student[No]" in page.rows
    assert page.set_widget("multiselect", "Predictors", ["Income"]).spec.formula == "Balance ~ log(Income)"


def test_a_mistyped_name_keeps_the_last_model():
    page = open_multiple_page().set_widget("text_input", "Formula", "Sales ~ TV + Raido")
    assert "Did you mean ` Radio `" in page.errors[0] and page.metrics["R²"] == "0.897"
    assert page.find_widget("multiselect", "Predictors").value == ["TV", "Radio", "Newspaper"]


def test_wide_table_keeps_dot_formula_and_suggests_other_methods():
    page = open_multiple_page("gasoline", formula="octane ~ .")
    assert len(page.find_widget("multiselect", "Predictors").value) == 1
    assert page.set_widget("multiselect", "Except", ["nm900"]).spec.formula == "octane ~ . - nm900"
    assert {"Fit by ridge", "Fit by PLS", "Fit by PCR"} <= set(list_button_labels(page))


def test_dependent_column_offers_ridge_in_one_click():
    frame = simulate_data(40, 2, 2)
    page = open_multiple_page(frame.assign(total=frame.x0 + frame.x1), formula="y ~ x0 + x1 + total")
    assert "total = x0 + x1" in page.text
    page.set_widget("text_input", "Formula", "y ~ C(x0)")
    assert len(page.errors) == 1 and list_button_labels(page).count("Fit by ridge") == 1
    spec = page.click_control("Go back to it").click_control("Fit by ridge").spec
    assert (spec.method, spec.formula) == ("ridge", "y ~ x0 + x1 + total")


@pytest.mark.parametrize(
    "formula",
    ["log(Limit) ~ poly(Income, 2) + Student * Age", "Balance ~ 0 + Ethnicity + Age + I(2 * Age) + Cards"],
)
def test_every_tab_renders(formula):
    page = open_multiple_page("credit", formula=formula, covariance="hc3")
    for tab in MULTIPLE_TABS:
        assert not page.open_tab(*tab).errors, tab
        assert page.charts and len(page.app.tabs) == 6


def test_the_effects_tab_says_for_whom():
    page = open_multiple_page("credit", formula="Balance ~ Income * Student").open_tab("Effects")
    # The slopes of lm(Balance ~ 0 + Student + Student:Income).
    assert (page.rows["No"][0], page.rows["Yes"][0]) == ("6.218", "4.219")
    assert "On average, 10 more of Income goes with 60.2 more Balance" in page.text
    page.set_widget("selectbox", "Effect of", "Student").set_widget(
        "selectbox", "For whom", "All rows together"
    )
    assert page.rows["Yes - No"][0] == "386.3"


def test_a_long_name_is_shortened_within_an_axis_title():
    name = "Household income from every source over the last twelve months"
    frame = simulate_data(40, 2, 2).rename(columns={"y": name})
    page = PageDriver("multiple_regression", frame, formula=f"`{name}` ~ x0 + x1").open_tab(
        "Residuals", "Partial plots"
    )
    titles = [chart["layout"]["yaxis"]["title"].get("text") for chart in page.charts]
    assert "Household income from…, net of the other terms" in titles


def test_a_weighted_fit_shows_one_size_of_error():
    page = open_multiple_page("credit", formula="Balance ~ Income + Age", weights="Limit")
    assert f"errors of about {page.metrics['Residual SD']}. The rows are weighted by Limit" in page.text
