import pytest

from regkit.design import Poly, editing, parse_formula

COLUMNS = ["y", "a", "b", "c", "d", "e f"]


def parse_test_formula(text):
    return parse_formula(text, COLUMNS)


@pytest.mark.parametrize("text", ["y ~ .", "log(y) ~ . - `e f`", "y ~ 0 + . - a + log(a) + b:c", "y ~ a + b"])
def test_a_dot_is_written_back_unexpanded(text):
    assert editing.format_formula(parse_test_formula(text), COLUMNS) == text


def test_removing_a_predictor_removes_its_interactions():
    assert str(editing.with_predictors(parse_test_formula("y ~ log(a) * b"), ["a", "c"])) == "y ~ log(a) + c"
    assert str(editing.with_predictors(parse_test_formula("y ~ 0 + a"), [])) == "y ~ 1"


def test_a_new_response_stops_being_a_predictor():
    assert str(editing.with_response(parse_test_formula("y ~ a * b"), "a")) == "a ~ b"


def test_a_new_transform_propagates_to_interactions():
    changed = editing.with_variable(parse_test_formula("y ~ a * b"), "a", Poly("a", 2))
    assert changed == parse_test_formula("y ~ poly(a, 2) * b")
