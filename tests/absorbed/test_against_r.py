"""Absorbed effects and two-way clusters against fixest and sandwich (see reference.R)."""

import json
from pathlib import Path

import pandas as pd
import pytest
from numpy.testing import assert_allclose

import regkit

DIRECTORY = Path(__file__).parent
REFERENCE = json.loads((DIRECTORY / "reference.json").read_text())
WORKERS = pd.read_csv(DIRECTORY / "workers.csv")
TWO_WAY = "y ~ x + rare | worker + year"


@pytest.mark.parametrize("case", REFERENCE["fixest"], ids=lambda case: f"{case['formula']} {case['options']}")
def test_fit_matches_fixest(case):
    fit = regkit.ols(case["formula"], WORKERS, **case["options"])
    for column in ("estimate", "std_error", "p_value"):
        assert_allclose(fit.coefficients[column], case[column], rtol=1e-6, atol=1e-14)
    assert {name: fit.statistics[name] for name in case["statistics"]} == pytest.approx(case["statistics"])


@pytest.mark.parametrize("kind", ["hc2", "hc3"])
def test_leverage_corrections_count_the_absorbed_effects(kind):
    assert_allclose(regkit.ols(TWO_WAY, WORKERS, covariance=kind).coefficients["std_error"], REFERENCE[kind])


def test_few_treated_groups_get_cr2_of_the_whole_model():
    fit = regkit.ols(TWO_WAY, WORKERS, groups="worker")
    assert fit.covariance.kind == "cr2"
    for column, expected in REFERENCE["cr2"].items():
        assert_allclose(fit.coefficients[column], expected, rtol=1e-6)


def test_recovered_effects_reproduce_the_fit_with_indicators():
    fit = regkit.ols(TWO_WAY, WORKERS)
    rows, effects = WORKERS.loc[fit.observations.index], fit.fixed_effects
    assert_allclose(effects["year"], REFERENCE["year_effects"], atol=1e-8)
    rebuilt = rows[["x", "rare"]] @ fit.coefficients["estimate"] + sum(
        rows[name].map(effects[name]) for name in effects
    )
    for fitted in (rebuilt, fit.observations["fitted"], fit.predict(rows)["prediction"]):
        assert_allclose(fitted, REFERENCE["fitted"], atol=1e-7)


def test_event_study_matches_fixest():
    fit = regkit.ols("y ~ x + treated | worker + year", WORKERS, covariance="cluster", cluster="worker")
    study = fit.estimate_event_study()
    assert (study.treatment, study.start, study.estimates.loc["2004", "estimate"]) == ("treated", "2005", 0)
    for column in ("estimate", "std_error"):
        assert_allclose(study.estimates[column].drop("2004"), REFERENCE["event"][column], rtol=1e-6)
    assert (study.earlier_trends.df, study.earlier_trends.f) == (3, pytest.approx(REFERENCE["event"]["f"]))
