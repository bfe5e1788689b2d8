import random

import numpy as np
import pandas as pd
import pytest

import regkit
from regkit.design import build_model_frame, parse_formula
from regkit.expressions import evaluate_expression, format_expression, parse_expression, quote_name
from regkit.limits import Limits, limited

COLUMNS = ["y", "a", "b", "c", "prix (€)"]


# The expansions are those of R's terms().
@pytest.mark.parametrize(
    ("text", "expanded"),
    [
        ("y ~ b * a", "y ~ b + a + b:a"),
        ("y ~ b + c:a:b + a", "y ~ b + a + b:c:a"),
        ("y ~ (a + b + c)^2 - b:a", "y ~ a + b + c + a:c + b:c"),
        ("log(y) ~ . - a - 1", "log(y) ~ 0 + b + c + `prix (€)`"),
        ("y ~ -1 + a + a + a:a", "y ~ 0 + a"),
        ("y/a ~ . - `prix (€)` + I(b**2)", "y/a ~ b + c + I(b^2)"),
        ("y ~ a:(b + c)", "y ~ a:b + a:c"),
        ("y ~ (a + b + c)^3", "y ~ a + b + c + a:b + a:c + b:c + a:b:c"),
        ("y ~ (a + b:c)^2", "y ~ a + b:c + a:b:c"),
        ("y ~ poly(a, degree=2) + C(b, 3)", 'y ~ poly(a, 2) + C(b, reference="3")'),
        ("y ~ a - a", "y ~ 1"),
        ("y ~ +a + -1", "y ~ 0 + a"),
        ("y ~ a + b - (1 + b)", "y ~ 0 + a"),
        ("y ~ 0 + a + b - (b - 1) + c", "y ~ a + c"),
    ],
)
def test_expansion(text, expanded):
    formula = parse_formula(text, COLUMNS)
    assert str(formula) == expanded
    assert list(map(set, parse_formula(expanded, COLUMNS).terms)) == list(map(set, formula.terms))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("y ~ A", "Did you mean a?"),
        ("y ~ lg(a)", "Did you mean log?"),
        ("y ~ ploy(a, 2)", "Did you mean poly?"),
        ("y ~ poly(a)", ", was expected"),
        ("y ~ poly(a, 21)", "from 1 to 20"),
        ("y ~ poly(a, 2, 3)", ") was expected"),
        ("y ~ C(a, ref='x')", "reference= was expected"),
        ("y ~ prix (€)", "Put backticks round this name: `prix (€)`."),
        ("y ~ a^2", "I(a^2)"),
        ("y ~ a / b", "I(a/b)"),
        ("y ~ a +", "The formula ends"),
        ("y ~ a b", "At character 7"),
        ("y ~ y + a", "y is the response"),
        ("y a", "response ~ predictors"),
        ("y ~ I(__import__('os').getcwd())", "no function named __import__"),
        ("y ~ " + "(" * 500 + "a" + ")" * 500, "chains more than"),
        ("y ~ I(a" + " + a" * 5000 + ")", "chains more than"),
    ],
    ids=lambda text: text[:30],
)
def test_parse_error_messages(text, message):
    with pytest.raises(regkit.RegkitError) as error:
        parse_formula(text, COLUMNS)
    assert message in str(error.value)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("-a^2", -4),
        ("2^-a", 0.25),
        ("a^a^3", 256),
        ("12/a/3 - 1 - 1", 0),
        ("12/(a/3) - (1 - 1)", 18),
        ("a > 1 & !(city == 'Lyon')", 0),
        ("gap > 1 | a == 2", 1),
        ("gap > 1 and a == 2", np.nan),
        ("day >= '2024-01-31'", 1),
    ],
)
def test_expressions_match_r_and_round_trip_through_text(text, value):
    frame = pd.DataFrame({"a": [2], "gap": np.nan, "city": "Lyon", "day": pd.Timestamp("2024-02-01")})
    node = parse_expression(text, frame.columns)
    np.testing.assert_array_equal(evaluate_expression(node, frame), [value])
    assert parse_expression(format_expression(node), frame.columns) == node


@pytest.mark.parametrize("name", ["a`b", "a\\", "2024", "x ~ y", "line\nbreak", "log", "and", "."])
def test_any_name_can_be_quoted(name):
    assert parse_formula(f"y ~ {quote_name(name)}", ["y", name]).terms == ((name,),)


@pytest.mark.parametrize("formula", ["y ~ .^9", "y ~ C(x0):C(x1):C(x2)", "y ~ x0" + " + x1" * 500])
def test_oversized_formulas_raise_a_limit_error(formula):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(50, 30))).add_prefix("x").assign(y=range(50))
    with limited(Limits(terms=1000, formula_length=1000)), pytest.raises(regkit.RegkitError, match="limit"):
        build_model_frame(formula, frame)


# The counts are binomial coefficients: 450 + 450 * 449 / 2 = 101,475.
@pytest.mark.parametrize(
    ("text", "count"),
    [("y ~ .^2", "101,475"), ("y ~ .*.", "101,475"), ("y ~ .:.", "101,475"), ("y ~ .^3", "15,187,875")],
)
def test_the_term_limit_reports_the_exact_count(text, count):
    columns = ["y", *(f"x{index}" for index in range(450))]
    with limited(Limits(terms=100_000)), pytest.raises(regkit.RegkitError, match=f"have {count} terms"):
        parse_formula(text, columns)


@pytest.mark.parametrize("text", ["y ~ .^2", "y ~ .*.", "y ~ .:."])
def test_a_formula_at_the_term_limit_is_accepted(text):
    with limited(Limits(terms=10)):
        assert len(parse_formula(text, COLUMNS).terms) == 10


def test_check_size_receives_the_column_count_before_the_matrix_is_built(monkeypatch):
    def reject_design(design, row_count, _notes):
        raise OverflowError(design.column_count, row_count)

    monkeypatch.delattr("regkit.design.Design.build_matrix")
    frame = pd.DataFrame({"y": range(12), "a": [*range(11), None], "g": list("uvwx") * 3})
    with pytest.raises(OverflowError, match=r"\(11, 11\)"):
        build_model_frame("y ~ poly(a, 2) * g", frame, check_size=reject_design)


def test_fuzzed_formulas_fit_or_raise_regkit_error():
    rng = random.Random(0)
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 3)), columns=["y", "a", "b"])
    frame = frame.assign(g=list("uvw") * 10, d=pd.date_range("2024", periods=30), t=frame["a"] > 0, k=1)
    frame.loc[0, "b"] = np.nan
    atoms = [
        "a",
        "b",
        "g",
        "d",
        "t",
        "k",
        ".",
        "0",
        "1",
        "C(g)",
        "C(k)",
        "C(d)",
        "poly(a,3)",
        "poly(d,20)",
        "poly(k,2)",
        "I(1)",
        "I(a>0)",
        "exp(d)",
        "I(g=='u')",
        "I(1e999)",
    ]
    noise_tokens = [*"+-*/:^(),`'\"~=\\!&\0é²٣", "log(", "I(", "C(", "poly(", "reference=", "2", "1e999"]
    fit_count = 0
    for _trial in range(600):
        tokens = [
            token for _term in range(rng.randint(1, 4)) for token in (rng.choice("+++-*:"), rng.choice(atoms))
        ][1:]
        mutation_count = rng.choice([0, 0, 1, 3])
        for _mutation in range(mutation_count):
            tokens.insert(rng.randrange(len(tokens) + 1), rng.choice(noise_tokens))
        text = "y ~ " + "".join(tokens)
        try:
            fit = regkit.ols(text, frame, covariance=rng.choice(["classical", "hc3"]))
        except regkit.RegkitError as error:
            is_plain_sum = set(tokens) <= {"+", "a", "b", "g", "d", "t", "C(g)", "poly(a,3)", "I(a>0)"}
            assert mutation_count or not is_plain_sum, (text, str(error))
            continue
        fit_count += 1
        formula = fit.design.formula
        reparsed = parse_formula(str(formula), frame.columns)
        assert set(map(frozenset, reparsed.terms)) == set(map(frozenset, formula.terms)), text
        assert 0 <= fit.statistics["r2"] <= 1, text
        assert fit.sample.n == 30 - ("b" in formula.predictors), text
        assert list(fit.terms.index) == list(fit.design.term_columns), text
        assert fit.design.response in repr(fit), text
        if "poly(d,20)" not in text:
            expected = solve_with_numpy(build_model_frame(formula, frame))
            np.testing.assert_allclose(
                fit.predict(fit.sample.frame)["prediction"], expected, atol=1e-5, err_msg=text
            )
    assert fit_count > 150


def solve_with_numpy(model_frame):
    """Return the fitted values of `model_frame` from NumPy's SVD solver."""
    x, y = model_frame.rows.x, model_frame.rows.y
    if model_frame.design.formula.intercept:
        x = np.column_stack([np.ones(len(y)), x - x.mean(axis=0)])
    norms = np.linalg.norm(x, axis=0)
    x = x / np.where(norms > 0, norms, 1)
    return x @ np.linalg.lstsq(x, y, rcond=1e-11)[0]
