"""Browser-only behaviour: downloading a scored file, and saving a named model from the sidebar."""

import pandas as pd
import pytest


def test_scored_download_preserves_input_cells(open_session):
    session = open_session("simple_regression")
    session.navigate_to("Predict")
    assert session.chart_count == 1
    session.upload_file("shops.csv", b"shop,TV\n007,20\n=1+1,\n009,150\n")
    with session.page.expect_download() as download:
        session.click_control("Download as CSV")
    scored = pd.read_csv(download.value.path(), dtype={"shop": str})
    assert scored["shop"].tolist() == ["007", "'=1+1", "009"]
    # Expected values come from R's predict.lm.
    assert scored["prediction"][[0, 2]].tolist() == pytest.approx([7.98332635779, 14.1630896141])
    assert scored["remark"][1] == "TV is missing"


def test_named_model_is_compared_with_the_current_one(open_session):
    session = open_session("multiple_regression")
    session.click_control("Keep this model")
    session.fill_input("Name", "**all** media")
    session.navigate_to("Simple regression")
    session.navigate_to("Compare")
    assert "**all** media predicts best" in session.text and session.chart_count == 1
