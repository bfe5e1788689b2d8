"""Compare with the textbook's published results for the Advertising data."""

import re

import pytest

import regkit


def test_simple_regression_summary():
    fit = regkit.ols("Sales ~ TV", regkit.load_example("advertising"))
    assert fit.coefficients["estimate"].round(6).tolist() == [7.032594, 0.047537]
    summary = re.sub(" +", " ", fit.summary())
    for expected_line in [
        "Intercept 7.0326 0.458 15.360 0.000 6.130 7.935",
        "TV 0.0475 0.003 17.668 0.000 0.042 0.053",
        " R-squared: 0.612",
        "Adj. R-squared: 0.610",
        "F-statistic: 312.1",
        "Prob (F-statistic): 1.47e-42",
        "Log-Likelihood: -519.05",
        "AIC: 1042.",
        "BIC: 1049.",
        "Omnibus: 0.531",
        "Prob(Omnibus): 0.767",
        "Durbin-Watson: 1.935",
        "Jarque-Bera (JB): 0.669",
        "Prob(JB): 0.716",
        "Skew: -0.089",
        "Kurtosis: 2.779",
        "Cond. No. 338.",
    ]:
        assert expected_line in summary


def test_multiple_regression():
    table = regkit.ols("Sales ~ TV + Radio + Newspaper", regkit.load_example("advertising")).coefficients
    assert table["estimate"].round(4).tolist() == [2.9389, 0.0458, 0.1885, -0.0010]
    assert table["t"].round(3).tolist() == [9.422, 32.809, 21.893, -0.177]
    assert round(table.loc["Newspaper", "p_value"], 3) == 0.860


def test_plane():
    estimates = regkit.ols("Sales ~ Radio + TV", regkit.load_example("advertising")).coefficients["estimate"]
    assert estimates.tolist() == pytest.approx([2.9210999, 0.18799423, 0.04575482], abs=2e-8)


@pytest.mark.parametrize(
    ("formula", "options", "statsmodels_options"),
    [
        ("Sales ~ TV + Radio", {"weights": "Newspaper"}, {}),
        ("Sales ~ 0 + TV + Radio", {}, {}),
        ("Sales ~ TV + Radio", {"covariance": "hc3"}, {"cov_type": "HC3", "use_t": True}),
    ],
)
def test_summary_matches_statsmodels(formula, options, statsmodels_options):
    import statsmodels.formula.api as smf

    frame = regkit.load_example("advertising").frame
    expected_summary = (
        smf.wls(formula, frame, weights=frame.get(options.get("weights"), 1.0))
        .fit(**statsmodels_options)
        .summary()
    )

    def extract_numbers(summary):
        return re.findall(r"-?\d+\.\d*(?:e[-+]\d+)?", str(summary).split("Notes:")[0])

    assert extract_numbers(regkit.ols(formula, frame, **options).summary()) == extract_numbers(
        expected_summary
    )
