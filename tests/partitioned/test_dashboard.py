"""`regkit app big/`: estimates use every row, and every sampled view is labelled as such."""

import pytest
import statsmodels.formula.api as smf

import regkit
from regkit.ui.checks import selection
from regkit.ui.runtime import hosting, published, session
from tests.pages.page import PageDriver
from tests.partitioned.tables import assert_close, make_sales, write_partitions

FRAME = make_sales()
FORMULA = "y ~ x + z + city"


@pytest.fixture
def open_page(tmp_path, monkeypatch, small_sample_limits):
    monkeypatch.setattr(hosting.launch_config, "data", [str(write_partitions(FRAME, tmp_path / "big"))])
    published._load_published_datasets.cache_clear()

    def open_named_page(name, **fields):
        page = PageDriver(name).run_action(
            session.open_analysis, published.get_published_datasets().default_analysis
        )
        return page.run_action(session.edit_model, **fields) if fields else page

    yield open_named_page
    published._load_published_datasets.cache_clear()


def test_the_data_page_counts_every_row(open_page):
    data_page = open_page("data")
    assert "900 rows" in data_page.app.sidebar.markdown[0].value
    assert f"{len(FRAME) - len(FRAME.dropna())} rows have a missing value" in data_page.text
    assert "150 rows drawn at random" in data_page.text
    assert data_page.app.dataframe[1].value["Missing"].tolist() == FRAME.isna().sum().tolist()
    for tab in ("Correlations", "Explore a response"):
        assert "Computed on 150 rows drawn at random" in data_page.open_tab(tab).text
    assert not data_page.open_tab("Missing values").errors


def test_changing_the_penalty_needs_no_data_pass(open_page, pass_log):
    lasso = open_page("regularization", formula=FORMULA, method="lasso")
    assert "a random sample of 150" in lasso.text
    initial_pass_count, expected_path = len(pass_log), regkit.lasso(FORMULA, FRAME, missing="impute_mean")
    for penalty in (0.05, 0.0123):
        lasso.run_action(session.edit_model, tuning=penalty)
        assert f"{expected_path.at(penalty).statistics['cv_r2']:.3f}" in lasso.metrics.values()
    assert not lasso.errors
    assert len(pass_log) == initial_pass_count


def test_a_row_outside_the_preview_can_be_excluded(open_page):
    regression = open_page("multiple_regression", formula=FORMULA)
    fit = regkit.ols(FORMULA, FRAME)
    preview = next(iter(published.get_published_datasets().tables.values())).frame
    row = int(fit.observations["cooks_distance"].drop(preview.index, errors="ignore").idxmax())
    regression.run_action(selection.set_selected_rows, [row]).find_widget(
        "button", "Refit without this row"
    ).click()
    assert regression.rerun_app().app.session_state["visitor"].state.analysis.excluded == (row,)
    fits = []
    regression.run_action(lambda: fits.append(selection.results.get_fit(regression.spec)))
    assert_close(fits[0].coefficients, regkit.ols(FORMULA, FRAME.drop(row)).coefficients)
    assert not regression.errors


def test_simple_regression_uses_every_row(open_page):
    page, expected = open_page("simple_regression", formula="y ~ x"), smf.ols("y ~ x", FRAME).fit()
    assert page.rows["x"][:2] == [f"{expected.params.x:.4g}", f"{expected.bse.x:.4g}"]
    assert f"The estimates use all {expected.nobs:.0f} rows" in page.text
    assert not page.errors


def test_pls_uses_every_row(open_page):
    page = open_page("pcr_pls", formula="y ~ x + z", method="pls", tuning=3)
    # With every component, PLS is least squares. The page imputes x, and adds a missing indicator.
    imputed_frame = FRAME.assign(x=FRAME.x.fillna(FRAME.x.mean()), x_missing=FRAME.x.isna())
    expected = smf.ols("y ~ x + z + x_missing", imputed_frame).fit()
    assert page.metrics["Training R²"] == f"{expected.rsquared:.3f}"
    assert "a random sample of 150" in page.text
    assert not page.errors


def test_compare_gives_the_errors_of_the_table_in_memory(open_page):
    page = open_page("compare", formula="y ~ x + z")
    expected_rmse = regkit.pls("y ~ x + z", FRAME, missing="impute_mean").at(3).statistics["cv_mse"] ** 0.5
    assert page.rows["Least squares"][0] == f"{expected_rmse:.4g}"
    assert f"{len(FRAME)} rows predicted, in 10 random folds" in page.text
    assert not page.errors


def test_predict_uses_every_row(open_page):
    page = open_page("predict", formula="y ~ x").set_widget("toggle", "Type the values", True)
    page.set_widget("text_input", "` x `", "1.5")
    expected = smf.ols("y ~ x", FRAME).fit().get_prediction(FRAME[:1].assign(x=1.5)).summary_frame().iloc[0]
    assert f"predicted at {expected['mean']:.2f}" in page.text
    assert f"between {expected.obs_ci_lower:.2f} and {expected.obs_ci_upper:.2f}" in page.text
    assert not page.errors
