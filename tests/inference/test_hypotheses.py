import numpy as np
import pandas as pd
import pytest

import regkit

RNG = np.random.default_rng(0)
FRAME = pd.DataFrame(RNG.uniform(1, 2, (60, 7)), columns=["y", "a", "ab", "prix (€)", "a, b", "and", "2020"])
FRAME["city"] = ["Lyon", "Nice", "Le Mans"] * 20
FIT = regkit.ols(
    "y ~ a * city + ab + `prix (€)` + `a, b` + `and` + `2020` + log(ab) + I(a^2) + I(2 * ab)", FRAME
)


@pytest.mark.parametrize("name", FIT.coefficients.dropna().index)
def test_every_coefficient_label_is_valid_in_a_hypothesis(name):
    identifier = "`2020`" if name == "2020" else name
    assert FIT.test(f"{identifier} = 0").f == pytest.approx(FIT.coefficients.loc[name, "t"] ** 2)


@pytest.mark.parametrize(
    "text", ["a = ab = 0", "a; ab", "a + ab = 0 & a == ab", "a/2 = 0, 3*(ab - a) = 0, ab"]
)
def test_equivalent_hypothesis_syntax(text):
    test = FIT.test(text)
    assert (test.df, test.f) == (2, pytest.approx(FIT.test("a = 0, ab = 0").f))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("abb = 0", "Did you mean ab"),
        ("log(-abs(a)) = 0", "says nothing"),
        ("a > 0", "cannot be tested"),
        ("a = 0, a = 1", "contradict"),
        ("a = a", "says nothing"),
        ("a / 0 = 1", "says nothing"),
        ("a = 0,5", "decimals with a point"),
        ("I(2 * ab) = 0", "left out"),
        ("", "Write equations"),
        ("a =", "Write equations"),
        ("print(1)", "no coefficient named print"),
    ],
)
def test_invalid_hypotheses_report_the_cause(text, message):
    with pytest.raises(regkit.RegkitError, match=message):
        FIT.test(text)


def test_an_exact_fit_is_not_tested():
    assert "cannot be tested" in str(regkit.ols("I(2 * a) ~ a + ab", FRAME).test("ab = 0"))
