"""Typed numbers, and the controls that resolve the errors of a scored file."""

import pytest

from regkit.messages import RegkitError, use_language
from regkit.ui.typed_numbers import parse_typed_number
from tests.pages.page import PageDriver
from tests.pages.test_predict_page import open_predict_page, upload_scoring_file


@pytest.mark.parametrize(
    ("language", "text", "expected"),
    [
        ("fr", "100,5", 100.5),
        ("fr", "1 000,5", 1000.5),
        ("fr", "1,000", 1),
        ("fr", "−2.5e-3", -0.0025),
        ("en", "100,5", 100.5),
        ("en", "0,950", 0.95),
        ("en", "286,471.5", 286471.5),
        ("en", " ", None),
    ],
)
def test_typed_numbers(language, text, expected):
    with use_language(language):
        assert parse_typed_number(text, "x") == expected


@pytest.mark.parametrize("text", ["abc", "1,2,3", "inf", "nan", "1.234,5"])
def test_other_text_is_refused(text):
    with pytest.raises(RegkitError, match="must be a number"):
        parse_typed_number(text, "x")


def test_a_penalty_is_typed_exactly():
    page = PageDriver("regularization", "advertising").set_widget("text_input", "Value of λ", "0,123")
    assert page.spec.options["tuning"] == 0.123 and not page.errors
    assert page.set_widget("text_input", "Value of λ", "-1").errors and page.spec.options["tuning"] == 0.123
    assert not page.rerun_app().errors


def test_an_ambiguous_file_to_score_can_be_resolved():
    page = upload_scoring_file(open_predict_page("Sales ~ TV"), b"shop;TV\na;1,234\nb;2,345\n")
    page.app.session_state["predict-receipt-0"] = True
    page.rerun_app().find_widget("selectbox", "Decimal mark").select_index(2)
    page.app.session_state["predict-receipt-0"] = True
    assert not page.rerun_app().errors
    # R: 7.0326 + 0.04754 × 1.234.
    assert "7.091" in page.rows


def test_changing_the_predictor_keeps_a_line_through_the_origin():
    page = PageDriver("simple_regression", "advertising", formula="Sales ~ 0 + TV")
    assert page.set_widget("selectbox", "Predictor", "Radio").spec.formula == "Sales ~ 0 + Radio"
