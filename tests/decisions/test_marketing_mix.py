"""The marketing mix, against exact simulated curves and SciPy's non-negative least squares."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import nnls
from scipy.signal import lfilter

import regkit
from regkit.models.decisions.mix_formula import suggest_mix_formula
from regkit.tables import as_table
from regkit.tables.structure import Structure

RNG = np.random.default_rng(1)
SPEND = pd.DataFrame(RNG.uniform(0, 100, (80, 3)), columns=["tv", "search", "print"])
WEEKS = pd.date_range("2024-01-01", periods=80, freq="7D")
TV_STOCK = lfilter([1], [1, -0.5], SPEND["tv"])
TV_CONTRIBUTION = 900 * TV_STOCK / (TV_STOCK + 100)
FRAME = SPEND.assign(week=WEEKS, sales=500 + TV_CONTRIBUTION + 2 * SPEND["search"])
NOISE = RNG.normal(0, 10, 80)


def analyze_frame(frame, terms="saturate(adstock(tv)) + search", channels=("tv", "search"), **options):
    shuffled = frame.sample(frac=1, random_state=0)
    return regkit.analyze_marketing_mix(
        regkit.ols(f"sales ~ {terms}", shuffled, time="week", **options), channels
    )


def test_curves_and_decomposition_recover_the_truth():
    mix = analyze_frame(FRAME)
    parts, curve = mix.decompose_outcome(), mix.compute_response_curves()["tv"]["estimate"]
    assert parts.contributions["tv"].to_numpy() == pytest.approx(TV_CONTRIBUTION, rel=1e-4)
    assert parts.base.to_numpy() == pytest.approx(500, rel=1e-4)
    assert curve.to_numpy() == pytest.approx(900 * curve.index / (curve.index + 50), rel=1e-4)
    assert mix.compute_carry_over()["tv"].iloc[:3].tolist() == pytest.approx([1, 0.5, 0.25], rel=1e-4)
    assert str(mix.findings()[0]).startswith("tv returns the most")


def test_a_steady_plan_equalises_the_marginal_returns():
    # The steady response to tv is 900 x / (x + 50), whose slope is 2 at x = 100.
    mix, bounds = analyze_frame(FRAME), {"tv": (0, 200), "search": (0, 200)}
    for plan in (
        mix.plan_budget(160, bounds),
        regkit.optimize_inputs(mix.model, ["tv", "search"], 160, bounds),
    ):
        assert plan.inputs["value"].tolist() == pytest.approx([100, 60], rel=1e-3)
        assert plan.prediction == pytest.approx(500 + 600 + 120, rel=1e-4)


def test_the_gain_counts_the_estimated_curve():
    frame = FRAME.assign(sales=FRAME["sales"] + NOISE)
    mix = analyze_frame(frame, covariance="classical")
    plan = regkit.optimize_inputs(mix.model, ["tv"], bounds={"tv": (30, 30)}, at={"tv": 10})

    def compute_sales(parameters):
        stock = lfilter([1], [1, -parameters[3]], frame["tv"])
        return (
            parameters[0] + parameters[1] * stock / (stock + parameters[4]) + parameters[2] * frame["search"]
        )

    def compute_gain(parameters):
        stock = np.array([10, 30]) / (1 - parameters[3])
        return parameters[1] * np.diff(stock / (stock + parameters[4]))

    estimates = np.append(mix.model.coefficients["estimate"], mix.model.transform_parameters["estimate"])
    jacobian, gradient = (
        np.column_stack(
            [function(estimates + step) - function(estimates - step) for step in 1e-5 * np.eye(5)]
        )
        / 2e-5
        for function in (compute_sales, compute_gain)
    )
    variance = np.sum((frame["sales"] - compute_sales(estimates)) ** 2) / 75
    expected = np.sqrt(variance * gradient @ np.linalg.solve(jacobian.T @ jacobian, gradient.T)).item()
    assert plan.gain["std_error"] == pytest.approx(expected, rel=1e-3)


def test_a_negative_channel_is_held_at_zero_and_gets_its_lower_bound():
    frame = FRAME.assign(sales=SPEND @ [3, 2, -1] + NOISE)
    mix = analyze_frame(frame, "tv + search + print", list(SPEND))
    expected = nnls(SPEND - SPEND.mean(), frame["sales"] - frame["sales"].mean())[0]
    assert mix.held_at_zero == ("print",) and mix.returns["roi"].tolist() == pytest.approx(expected)
    assert mix.plan_budget(100, {"print": (5, 50)}).inputs.loc["print", "value"] == 5
    assert (
        regkit.analyze_marketing_mix(mix.full_model, list(SPEND), False).returns.loc["print", "roi_ci_high"]
        < 0
    )


def test_only_negative_channels_keep_the_current_plan():
    mix = analyze_frame(FRAME.assign(sales=500 - SPEND["tv"] - SPEND["search"] + NOISE), "tv + search")
    assert "No channel goes with" in repr(mix) and mix.decompose_outcome().contributions.empty
    assert mix.plan_budget().inputs["change"].abs().max() < 1e-9


def test_channels_that_move_together_keep_their_spend():
    frame = FRAME.assign(radio=2 * FRAME["tv"], sales=FRAME["sales"] + NOISE)
    mix = analyze_frame(frame, "tv + radio + search", ["tv", "radio", "search"])
    assert mix.plan_budget(220).inputs["change"].iloc[:2].tolist() == pytest.approx([0, 0], abs=1e-9)
    assert list(mix.decompose_outcome().contributions) == ["search"] and "cannot isolate" in repr(mix)


def test_the_backtest_sees_no_later_outcome():
    later_shift = 100 * (np.arange(80) >= 64)
    backtest = regkit.backtest_marketing_mix(analyze_frame(FRAME.assign(sales=FRAME["sales"] + later_shift)))
    assert list(backtest.predictions.index) == list(WEEKS[64:])
    assert backtest.predictions["prediction"].to_numpy() == pytest.approx(FRAME["sales"][64:], rel=1e-4)


def test_regions_are_summed():
    regions = [
        FRAME.assign(region=f"r{index}", sales=FRAME["sales"] + 100 * index + np.roll(NOISE, index) / 1e3)
        for index in range(3)
    ]
    mix = analyze_frame(
        pd.concat(regions, ignore_index=True), "saturate(adstock(tv)) + search | region", groups="region"
    )
    assert mix.decompose_outcome().base.to_numpy() == pytest.approx(1800, rel=1e-3)
    assert regkit.backtest_marketing_mix(mix).compute_error() < 1e-3
    assert mix.plan_budget(160, {"tv": (0, 200)}).inputs["value"].tolist() == pytest.approx(
        [100, 60], rel=1e-2
    )


def test_french_names_give_the_outcome_channels_and_controls():
    names = {
        "sales": "Ventes",
        "tv": "Budget télé",
        "search": "Affichage",
        "print": "Prix",
        "week": "Semaine",
    }
    table = as_table(FRAME.rename(columns=names).assign(Clics=NOISE + 100))
    assert str(suggest_mix_formula(table, Structure(time="Semaine"))) == (
        "Ventes ~ saturate(adstock(`Budget télé`)) + saturate(adstock(Affichage)) + Prix "
        "+ Semaine + fourier(Semaine, 2)"
    )


def test_web_is_a_channel_only_as_the_whole_column_name():
    frame = SPEND.set_axis(["Radio", "Web", "Ventes web"], axis="columns")
    formula = suggest_mix_formula(as_table(frame), Structure())
    assert str(formula) == "`Ventes web` ~ saturate(Radio) + saturate(Web)"


def test_a_strong_channel_that_never_stops_is_not_called_ineffective():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"region": np.repeat(list("abc"), 53), "week": np.tile(WEEKS[:53], 3)})
    frame["radio"] = rng.uniform(20, 40, len(frame))
    frame["sales"] = 300 + 15 * np.sqrt(frame["radio"]) + rng.normal(0, 10, len(frame))
    fit = regkit.ols("sales ~ saturate(radio)", frame, groups="region", time="week", covariance="hc1")
    mix = regkit.analyze_marketing_mix(fit)
    assert mix.returns.loc["radio", "roi_ci_low"] == 0
    assert mix.established_channels == ["radio"]
    assert "do not establish" not in " ".join(map(str, mix.findings()))


def test_editing_a_returned_table_leaves_the_mix_unchanged():
    mix = analyze_frame(FRAME)
    curve, contributions = mix.compute_response_curves()["tv"], mix.decompose_outcome().contributions
    curve["estimate"] = contributions["tv"] = 0.0
    curve = mix.compute_response_curves()["tv"]["estimate"]
    assert curve.to_numpy() == pytest.approx(900 * curve.index / (curve.index + 50), rel=1e-4)
    assert mix.decompose_outcome().contributions["tv"].to_numpy() == pytest.approx(TV_CONTRIBUTION, rel=1e-4)
