"""Formulas written as in R or patsy."""

import re

import numpy as np
import pandas as pd
import pytest

import regkit

FRAME = pd.DataFrame(np.random.default_rng(0).uniform(1, 2, (12, 4)), columns=["y", "x", "a b", "Q (m3)"])
FRAME["g"] = [1, 2, 3] * 4


@pytest.mark.parametrize(
    ("foreign", "native"),
    [
        ("y ~ factor(g) * x", "y ~ C(g) * x"),
        ("y ~ x | as.factor(g)", "y ~ x | g"),
        ("np.log(y) ~ np.sqrt(x)", "log(y) ~ sqrt(x)"),
        ("Q('a b') ~ np.log(Q(\"Q (m3)\")) + Q('x')", "`a b` ~ log(`Q (m3)`) + x"),
        ("y ~ np.where(g > 1, x, 0) + pmax(x, 1.5)", "y ~ ifelse(g > 1, x, 0) + max(x, 1.5)"),
    ],
)
def test_equivalent_spelling_gives_the_same_fit(foreign, native):
    pd.testing.assert_frame_equal(
        regkit.ols(foreign, FRAME).coefficients, regkit.ols(native, FRAME).coefficients
    )


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("y ~ g + offset(x)", "I(y - x) ~ z"),
        ("y ~ x %in% g", "b + a:b"),
        ("y ~ g %in% c(1, 2)", 'I(a in ("x", "y"))'),
        ("y ~ C(g, Treatment(reference=2))", 'C(x, reference="level")'),
        ("y ~ x + (1 | g)", "y ~ x | g"),
        ("y ~ poly(x, 2, raw = TRUE)", "Remove the argument raw"),
        ("y ~ bs(x, df=4)", "ns(x, 4)"),
        ("y ~ Q (m3)", "backticks round this name: `Q (m3)`"),
    ],
)
def test_error_shows_the_spelling(formula, expected):
    with pytest.raises(regkit.RegkitError, match=re.escape(expected)):
        regkit.ols(formula, FRAME)
