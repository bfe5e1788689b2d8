"""Compare the diagnostic statistics with R's lmtest, shapiro.test and car (see reference.R)."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import regkit
from regkit.design import model_frame
from regkit.diagnostics import rowwise

TEST_DIRECTORY = Path(__file__).parent
DATA = pd.read_csv(TEST_DIRECTORY / "reference.csv")
CASES = json.loads((TEST_DIRECTORY / "reference.json").read_text())
parametrize_cases = pytest.mark.parametrize(
    "case", CASES, ids=lambda c: f"{c['formula']}, {c['rows']}, {c['weights']}"
)


def fit_case(case, data=DATA):
    return regkit.ols(case["formula"], data.head(case["rows"]), weights=case["weights"])


def assert_checks_match_r(checks, case, tolerance):
    for name, expected in case["checks"].items():
        for field, value in expected.items():
            if value is None:
                assert checks[name].verdict == "not_applicable"
            else:
                assert getattr(checks[name], field) == pytest.approx(value, rel=tolerance, abs=1e-11), name


@parametrize_cases
def test_statistics_and_p_values(case):
    assert_checks_match_r(regkit.diagnose(fit_case(case)), case, 1e-6)


@parametrize_cases
def test_blockwise_statistics_match_r(case, monkeypatch):
    monkeypatch.setattr(model_frame, "BLOCK_CELLS", 56)
    assert_checks_match_r(regkit.diagnose(fit_case(case)), case, 1e-6)


@parametrize_cases
def test_charted_values(case):
    fit = fit_case(case)
    trace = regkit.figures.qq_plot(fit).data[-1]
    assert trace.y[:8] == pytest.approx(case["standardized"])
    assert trace.x[:8] == pytest.approx(case["quantiles"])
    assert rowwise.compute_dfbetas(fit, fit.coefficients.index[-1])[:8] == pytest.approx(case["dfbetas"])


@pytest.mark.parametrize("x_unit, y_unit", [(1e100, 1e-100), (1e-100, 1e100), (1e-30, 1e-30), (1e120, 1e120)])
@pytest.mark.parametrize("case", [CASES[1], CASES[8], CASES[12]], ids=["plain", "weighted", "no intercept"])
def test_checks_are_scale_invariant(case, x_unit, y_unit):
    data = DATA.assign(a=DATA.a * x_unit, y=DATA.y * y_unit, w=DATA.w * 1e9)
    checks = regkit.diagnose(fit_case(case, data))
    assert_checks_match_r(checks, case, 1e-6)
    assert [c.verdict for c in checks.values()] == [
        c.verdict for c in regkit.diagnose(fit_case(case)).values()
    ]
    assert "nan" not in repr(checks)


@pytest.mark.parametrize("case", [CASES[1], CASES[8]], ids=["plain", "weighted"])
def test_checks_are_shift_invariant(case):
    data = DATA.assign(a=np.round(DATA.a * 1000) + 1.7e12, y=np.round(DATA.y * 1000) + 1e11)
    assert_checks_match_r(regkit.diagnose(fit_case(case, data)), case, 1e-5)
