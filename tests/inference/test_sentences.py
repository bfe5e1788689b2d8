"""Test the coefficient interpretations. Expected values are from R's lm and confint, rescaled in R."""

import pandas as pd
import pytest

import regkit
from regkit.models.estimators.least_squares.adjustment import describe_adjustment_effects
from regkit.models.inference import curves

INTERACTION, NESTED = "Balance ~ Income * Student", "Balance ~ 0 + Student + Student:Income"


@pytest.mark.parametrize(
    ("example_name", "formula", "name", "expected"),
    [
        (
            "advertising",
            "Sales ~ TV",
            "TV",
            "100 more of TV goes with 4.75 more Sales, 95% interval 4.22 to 5.28.",
        ),
        (
            "advertising",
            "Sales ~ .",
            "Newspaper",
            "no clear change in Sales, 95% interval −0.126 to 0.105, other",
        ),
        ("advertising", "Sales ~ log10(TV)", "log10(TV)", "10% more of TV goes with 0.372 more Sales"),
        ("advertising", "log(Sales) ~ log(TV)", "log(TV)", "3.44% more Sales, 95% interval 3.15% to 3.73%."),
        ("advertising", "log10(Sales) ~ log(TV)", "log(TV)", "3.44% more Sales"),
        (
            "credit",
            'Balance ~ Income * I(Student == "Yes")',
            'I(Student == "Yes")',
            "Student = Yes rather than No goes with 386",
        ),
        ("advertising", "Sales ~ TV + I(TV^2)", "TV", "cannot be read alone"),
        ("advertising", "Sales ~ poly(TV, 2)", "TV", "cannot be read alone"),
        ("advertising", "Sales ~ log(TV) * Radio", "Radio", "Where TV = 1: 10 more of Radio"),
        (
            "hitters",
            "log(Salary) ~ Years + Division",
            "Division[W]",
            "W rather than E goes with 21.9% less Salary, 95% interval 6.46% to 34.8%",
        ),
        (
            "credit",
            INTERACTION,
            "Income",
            "Where Student = No: 10 more of Income goes with 62.2 more Balance",
        ),
        (
            "credit",
            INTERACTION,
            "Student[Yes]",
            "On average, Student = Yes rather than No goes with 386 more Balance",
        ),
        ("credit", INTERACTION, "Income:Student[Yes]", "a change of −20.0 in the difference in Balance"),
        (
            "credit",
            INTERACTION,
            "Intercept",
            "Income = 0 and Student = No, the model estimates that Balance averages 201",
        ),
        (
            "credit",
            NESTED,
            "Student[Yes]",
            "Student = Yes and Income = 0, the model estimates that Balance averages 677",
        ),
        (
            "credit",
            NESTED,
            "Student[Yes]:Income",
            "Where Student = Yes: 10 more of Income goes with 42.2 more",
        ),
    ],
)
def test_sentence(example_name, formula, name, expected):
    assert expected in str(regkit.ols(formula, regkit.load_example(example_name)).sentences()[name])


def test_aliasing_is_reported_in_coefficient_sentences():
    frame = regkit.load_example().frame.assign(total=lambda rows: rows.TV + rows.Radio)
    sentences = regkit.ols("Sales ~ TV + Radio + total + Newspaper", frame).sentences()
    assert "cannot be told apart from total" in str(sentences["TV"])
    assert "left out" in str(sentences["total"]) and "10 more of Newspaper" in str(sentences["Newspaper"])


def test_newspaper_confounding_is_explained():
    (explanation,) = describe_adjustment_effects(regkit.ols("Sales ~ .", regkit.load_example()))
    assert "Alone, Newspaper is linked" in str(explanation) and "Radio (correlation 0.35)" in str(explanation)


def test_a_group_with_one_x_value_has_no_line():
    frame = pd.DataFrame({"g": list("aabbbb"), "x": [1, 1, 1, 2, 3, 4], "y": [5, 6, 3, 3, 5, 9]})
    lines = curves.build_group_table(regkit.ols("y ~ x * g", frame))
    assert pd.isna(lines.loc["a", "slope"]) and lines.loc["b", "slope"] == pytest.approx(2)


def test_equation_has_enough_digits_despite_cancellation():
    years = pd.Series(range(1990, 2021))
    frame = pd.DataFrame({"year": years, "y": (years - 2000) ** 3 / 700 + years % 2})
    equation_text = str(curves.format_equation(regkit.ols("y ~ poly(year, 3)", frame)))
    right_hand_side = equation_text.split(" = ")[1].translate(
        str.maketrans({"−": "-", "×": "*", ",": "", "^": "**"})
    )
    assert (frame.eval(right_hand_side) - frame.y).abs().max() < 0.7
