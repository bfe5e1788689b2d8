"""Test estimated decays and half-saturation points against a direct nonlinear least-squares fit."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.optimize import curve_fit, minimize_scalar
from scipy.optimize._numdiff import approx_derivative
from scipy.signal import lfilter

import regkit
from regkit.messages import RegkitError

FORMULA = "sales ~ saturate(adstock(tv)) + price"
TRUE_PARAMETERS = [900, 400, -30, 0.55, 120]


def compute_sales(frame, intercept, effect, slope, decay, half_saturation):
    stock = lfilter([1], [1, -decay], frame.tv)
    return intercept + effect * stock / (stock + half_saturation) + slope * frame.price.to_numpy()


def simulate_weeks(seed=0, week_count=130):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"week": pd.date_range("2023-01-02", periods=week_count, freq="7D")})
    frame["tv"] = rng.gamma(3, 40, week_count) * (rng.random(week_count) < 0.5)
    frame["price"] = rng.normal(10, 0.5, week_count)
    return frame.assign(sales=compute_sales(frame, *TRUE_PARAMETERS) + rng.normal(0, 12, week_count))


ALL_WEEKS = simulate_weeks()
WEEKS = ALL_WEEKS[:120]


def fit_directly(frame):
    return curve_fit(lambda _x, *p: compute_sales(frame, *p), None, frame.sales, TRUE_PARAMETERS, xtol=1e-13)


ESTIMATES, COVARIANCE = fit_directly(WEEKS)


def apply_delta_method(function):
    gradients = np.atleast_2d(approx_derivative(function, ESTIMATES))
    return function(ESTIMATES), np.sqrt(np.diag(gradients @ COVARIANCE @ gradients.T))


@pytest.fixture(scope="module")
def fit():
    return regkit.ols(FORMULA, WEEKS.sample(frac=1, random_state=0), time="week", covariance="classical")


def test_standard_errors_count_the_estimated_parameters(fit):
    table = pd.concat([fit.coefficients, fit.transform_parameters])
    np.testing.assert_allclose(table["estimate"], ESTIMATES, rtol=1e-5)
    np.testing.assert_allclose(table["std_error"], np.sqrt(np.diag(COVARIANCE)), rtol=1e-4)
    assert fit.statistics["df_residual"] == 115
    assert not [note for note in fit.notes if note.code == "undetermined"]


def test_forecast_intervals_count_them_after_saving(fit, tmp_path):
    expected, errors = apply_delta_method(lambda p: compute_sales(ALL_WEEKS, *p)[120:])
    regkit.save(fit, tmp_path / "model.json")
    for model in (fit, regkit.load(tmp_path / "model.json")):
        predictions = model.predict(ALL_WEEKS[120:])
        np.testing.assert_allclose(predictions["prediction"], expected, rtol=1e-6)
        half_widths = predictions["ci_high"] - predictions["prediction"]
        np.testing.assert_allclose(half_widths, stats.t.ppf(0.975, 115) * errors, rtol=1e-4)


def test_returns_and_slopes_count_them(fit):
    def compute_effects(p):
        def sum_sales(tv):
            return compute_sales(WEEKS.assign(tv=tv), *p).sum()

        tv, total = WEEKS.tv, WEEKS.tv.sum()
        roi = (sum_sales(tv) - sum_sales(0 * tv)) / total
        marginal_roi = (sum_sales(1.001 * tv) - sum_sales(0.999 * tv)) / (0.002 * total)
        return np.array([roi, marginal_roi, (sum_sales(tv + 0.01) - sum_sales(tv - 0.01)) / (0.02 * 120)])

    returns, slopes = fit.estimate_returns(["tv"]).loc["tv"], fit.estimate_slopes("tv").loc["tv"]
    actual = [
        [returns["roi"], returns["marginal_roi"], slopes["estimate"]],
        [returns["roi_std_error"], returns["marginal_roi_std_error"], slopes["std_error"]],
    ]
    np.testing.assert_allclose(actual, apply_delta_method(compute_effects), rtol=1e-3)


def test_each_fold_estimates_them_from_its_own_rows(fit):
    relearned = fit.sample.relearn_design(lambda block: block.times < 70).design
    (state,) = relearned.states.values()
    np.testing.assert_allclose(list(state.values()), fit_directly(WEEKS[:70])[0][3:], rtol=1e-4)
    comparison = regkit.compare({"curve": fit, "line": regkit.ols("sales ~ tv + price", WEEKS, time="week")})
    assert comparison.statistics.loc["curve", "rmse"] < 15 < comparison.statistics.loc["line", "rmse"]


def test_absorbed_regions_equal_indicator_columns():
    frame = pd.concat(
        [simulate_weeks(seed, 60).assign(region=f"r{seed}") for seed in range(3)], ignore_index=True
    )
    options = {"time": "week", "groups": "region", "covariance": "classical"}
    absorbed, explicit = (
        regkit.ols(FORMULA + suffix, frame, **options) for suffix in (" | region", " + region")
    )
    pd.testing.assert_frame_equal(absorbed.transform_parameters, explicit.transform_parameters, rtol=1e-4)
    pd.testing.assert_frame_equal(absorbed.estimate_returns("tv"), explicit.estimate_returns("tv"), rtol=1e-4)
    assert absorbed.statistics["aic"] == pytest.approx(explicit.statistics["aic"])


def list_undetermined_notes(fit):
    return " ".join(str(note.message) for note in fit.notes if note.code == "undetermined")


def test_constant_spend_has_no_confident_return():
    fit = regkit.ols(FORMULA, WEEKS.assign(tv=50.0), time="week")
    assert "tv barely varies" in list_undetermined_notes(fit)
    assert fit.estimate_returns("tv").loc["tv", ["roi_ci_low", "roi_ci_high"]].tolist() == [-np.inf, np.inf]
    assert fit.transform_parameters[["ci_low", "ci_high"]].to_numpy().tolist() == [[0, 1], [0, np.inf]]


def test_on_off_spend_determines_the_return_but_not_the_curve():
    frame = WEEKS.assign(tv=100.0 * (WEEKS.tv > 0))
    fit = regkit.ols("sales ~ saturate(tv) + price", frame)
    expected = regkit.ols("sales ~ tv + price", frame).coefficients
    returns = fit.estimate_returns("tv").loc["tv"]
    np.testing.assert_allclose(returns[["roi", "roi_std_error"]], expected.iloc[1, :2], rtol=1e-6)
    assert returns["marginal_roi_ci_high"] == np.inf
    assert fit.coefficients["std_error"].isna().tolist() == [False, True, False]
    assert "cannot tell the half-saturation point" in list_undetermined_notes(fit)


def test_channels_that_move_together_get_a_note_and_wide_intervals(fit):
    frame = WEEKS.assign(radio=WEEKS.tv * np.random.default_rng(1).normal(0.5, 0.005, 120))
    joint_fit = regkit.ols(FORMULA + " + saturate(adstock(radio))", frame, time="week")
    assert "tv and radio move together" in list_undetermined_notes(joint_fit)
    errors = [model.estimate_returns("tv")["roi_std_error"].item() for model in (joint_fit, fit)]
    assert errors[0] > 5 * errors[1]


@pytest.mark.parametrize("function", [regkit.lasso, regkit.pls, regkit.fit_additive])
def test_other_estimators_refuse_a_parameter_left_out(function):
    with pytest.raises(RegkitError, match="Only a least-squares fit estimates the decay and half_saturation"):
        function(FORMULA, WEEKS, time="week")


def test_a_decay_is_estimated_inside_another_function():
    def compute_curve(_x, intercept, effect, decay):
        return intercept + effect * np.sqrt(lfilter([1], [1, -decay], WEEKS.tv))

    estimates, covariance = curve_fit(compute_curve, None, WEEKS.sales, [600, 10, 0.5], xtol=1e-13)
    fit = regkit.ols("sales ~ sqrt(adstock(tv))", WEEKS, time="week", covariance="classical")
    actual = fit.transform_parameters[["estimate", "std_error"]].iloc[0]
    np.testing.assert_allclose(actual, [estimates[2], covariance[2, 2] ** 0.5], rtol=1e-4)


@pytest.mark.parametrize("absorbed", ["", " | region"])
def test_the_search_avoids_a_decay_at_which_a_term_is_infinite(absorbed):
    frame = WEEKS.assign(tv=WEEKS.tv.mask(WEEKS.index == 0, 100), region=WEEKS.index % 2)

    def compute_log_stock(decay):
        return np.log(lfilter([1], [1, -decay], frame.tv))

    # The first steps reach the bound 0, where the weeks without spend give log(0).
    frame["sales"] = compute_log_stock(0.002) + np.random.default_rng(0).normal(0, 0.1, len(frame))
    constants = np.eye(2)[frame.region] if absorbed else np.ones(len(frame))
    expected = minimize_scalar(
        lambda decay: np.linalg.lstsq(np.column_stack([constants, compute_log_stock(decay)]), frame.sales)[1][
            0
        ],
        bounds=(1e-5, 0.95),
        options={"xatol": 1e-10},
    )
    fit = regkit.ols(f"sales ~ log(adstock(tv)){absorbed}", frame, time="week")
    assert fit.transform_parameters["estimate"].item() == pytest.approx(expected.x, rel=1e-4)
