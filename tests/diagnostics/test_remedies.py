"""Test that each remedy gives a model that can be fitted and that addresses the failed check."""

import numpy as np
import pandas as pd
import pytest

import regkit
from benchmarks import calibration
from regkit.analysis import ModelSpec, fit_spec
from regkit.figures.residual_gallery import get_diagnostic_charts
from regkit.tables import as_table


def get_remedies(check_name, formula, data, **options):
    return regkit.diagnose(regkit.ols(formula, data, **options))[check_name].remedies


def make_well_specified_frame(n=300):
    return calibration.sound(np.random.default_rng(2), n)


def test_advertising_suggests_the_interaction():
    fit = regkit.ols("Sales ~ TV + Radio + Newspaper", regkit.load_example("advertising"))
    first_remedy = next(iter(regkit.diagnose(fit).values())).remedies[0]
    assert str(first_remedy.label) == "Add the interaction TV × Radio"
    assert first_remedy.changes == {"formula": "Sales ~ TV + Radio + Newspaper + TV:Radio"}


@pytest.mark.parametrize("n", [300, 30_000])
@pytest.mark.parametrize(
    "true_mean, formula, expected",
    [
        (lambda d: d.a + d.c**2, "y ~ a + c", "y ~ a + poly(c, 2)"),
        (lambda d: d.a + d.c**3, "y ~ a + c", "y ~ a + poly(c, 3)"),
        (lambda d: d.a + d.c**2, "y ~ a * c", "y ~ a + c + I(c^2) + a:c"),
        (lambda d: 3 * d.b, "y ~ `the size`", "y ~ log(`the size`)"),
        (lambda d: d.a * np.where(d.g == "p", 4, 1) + 3 * (d.g == "p"), "y ~ a + g", "y ~ a + g + a:g"),
        (lambda d: 5 + d.a, "y ~ 0 + a", "y ~ a"),
    ],
)
def test_the_missing_term_is_found(true_mean, formula, expected, n):
    data = make_well_specified_frame(n).assign(g=list("pq") * (n // 2), **{"the size": lambda d: np.exp(d.b)})
    data = data.assign(y=true_mean(data) + data.error)
    assert get_remedies("linearity", formula, data)[0].changes == {"formula": expected}


@pytest.mark.parametrize(
    "inverse_transform, response", [(np.exp, "log(y)"), (np.square, "sqrt(y)"), (np.reciprocal, "I(1/y)")]
)
def test_box_cox_finds_the_transform(inverse_transform, response):
    data = make_well_specified_frame().assign(y=lambda d: inverse_transform(5 + d.a + 0.2 * d.error))
    assert {"formula": f"{response} ~ a"} in [
        remedy.changes for remedy in get_remedies("linearity", "y ~ a", data)
    ]


def test_no_transform_is_offered_that_is_undefined_on_a_dropped_row():
    data = make_well_specified_frame().assign(y=lambda d: np.exp(d.a + 0.2 * d.error))
    data.loc[0, ["a", "y"]] = np.nan, -1
    offered_remedies = get_remedies("linearity", "y ~ a", data)
    assert offered_remedies and all(
        remedy.changes["formula"].startswith("y ~") for remedy in offered_remedies
    )


@pytest.mark.parametrize("weights", [None, "w"])
def test_the_effect_of_an_influential_row_is_that_of_a_refit(weights):
    data = (
        make_well_specified_frame()
        .assign(y=lambda d: d["mean"] + d.error, w=np.linspace(1, 3, 300))
        .set_axis(range(100, 400))
    )
    data.loc[150, "a"] = 15
    check = regkit.diagnose(regkit.ols("y ~ a + b", data, weights=weights))["influence"]
    assert check.remedies[0].excluded == (150,)
    remaining_rows = data.drop(150)
    sqrt_weights = np.sqrt(remaining_rows[["w"]].to_numpy()) if weights else 1
    slope = np.linalg.lstsq(
        remaining_rows[["a", "b"]].assign(one=1) * sqrt_weights, remaining_rows[["y"]] * sqrt_weights
    )[0][0, 0]
    assert str(check.consequence).endswith(f"to {slope:.2f}.")


def test_grouped_rows_suggest_clustered_errors():
    data = (
        make_well_specified_frame()
        .drop(columns="date")
        .assign(shop=np.repeat([f"s{i}" for i in range(30)], 10))
    )
    data["y"] = data["mean"] + data.error + np.repeat(data.c[:30].to_numpy(), 10) * 2
    (remedy,) = get_remedies("independence", "y ~ a + b", data)
    assert remedy.changes["groups"] == "shop"
    check_after_remedy = regkit.diagnose(calibration.apply_remedy(remedy, ModelSpec("y ~ a + b"), data))[
        "independence"
    ]
    assert "already allow" in str(check_after_remedy.consequence)


def test_collinearity_suggests_ridge_or_dropping_a_term():
    offered_remedies = get_remedies(
        "collinearity", "Balance ~ Income + Limit + Rating", regkit.load_example("credit")
    )
    # R's summary gives t = 1.89 for Limit and 4.05 for Rating.
    assert [remedy.changes for remedy in offered_remedies] == [
        {"method": "ridge"},
        {"formula": "Balance ~ Income + Rating"},
    ]


FORMULAS = [
    "y ~ a", "y ~ 1", "y ~ 0 + a", "y ~ a + b", "y ~ a * g", "y ~ 0 + g + a", "y ~ g * h", "y ~ one",
    "y ~ poly(a, 2) + b", "y ~ a + b + I(a + b)", "y ~ a:b", "y ~ C(k) + a", "y ~ 0 + one + a",
    "y ~ date + a + h",
]  # fmt: skip


def make_degenerate_frame(rng):
    n = int(rng.choice([2, 3, 4, 6, 9, 15, 40, 120]))
    generators = [
        lambda: rng.normal(size=n),
        lambda: rng.lognormal(0, 3, n),
        lambda: rng.integers(0, 2, n),
        lambda: np.arange(n),
        lambda: np.eye(n)[0],
        lambda: rng.standard_cauchy(n) ** 3,
        lambda: 1.7e12 + rng.integers(0, 10**6, n),
        lambda: np.where(rng.random(n) < 0.2, np.nan, rng.random(n)),
    ]
    columns = {name: generators[rng.integers(len(generators))]() * 1.0 for name in "aby"}
    labels = {"g": rng.choice(list("pqr"), n, p=[0.8, 0.15, 0.05]), "h": rng.random(n) < 0.5}
    others = {"k": np.arange(n) // 3, "one": 1.0, "w": rng.lognormal(0, 2, n) * (rng.random(n) < 0.9)}
    data = pd.DataFrame(columns | labels | others).assign(date=pd.date_range("2020-01-01", periods=n))
    return data.assign(y=data.y + rng.choice([0, 1]) * data.a ** rng.choice([1, 2]))


@pytest.mark.parametrize("seed", range(100))
def test_random_fits_support_checks_charts_and_remedies(seed):
    rng = np.random.default_rng(seed)
    while True:
        data, covariance = (
            make_degenerate_frame(rng),
            str(rng.choice(["classical", "classical", "hc3", "hac", "cluster"])),
        )
        weights = "w" if rng.random() < 0.3 else None
        spec = ModelSpec.from_options(
            str(rng.choice(FORMULAS)), weights=weights, covariance=covariance, cluster="k"
        )
        try:
            fit = fit_spec(spec, as_table(data))
            break
        except regkit.RegkitError:
            continue
    checks = regkit.diagnose(fit)
    assert len(checks) == 6
    for check in checks.values():
        assert "–" not in " ".join(map(str, check.sentences()))
        for remedy in check.remedies:
            assert calibration.apply_remedy(remedy, spec, data).sample.n >= fit.sample.n - len(
                remedy.excluded
            )
    charts = list(get_diagnostic_charts(fit).values())
    assert charts[seed % len(charts)].build_figure(fit, [0]).to_plotly().to_json()
