"""Lack of fit, against R 4.5's `anova`, and Lenth's test, against a published example."""

import json
from itertools import product

import numpy as np
import pandas as pd
import pytest

import regkit
from regkit.cli import main
from regkit.messages import use_language
from tests.pages.page import PageDriver

CALIBRATION = pd.DataFrame(
    {
        "x": np.repeat([1, 2, 4, 6, 8], [3, 2, 3, 1, 3]),
        "y": [2.1, 2.3, 1.9, 4.2, 4.0, 7.7, 8.1, 7.9, 11.2, 13.6, 14.3, 13.9],
    }
).assign(w=lambda frame: 1 / frame.x**2)
# Montgomery, Design and Analysis of Experiments, example 6.2: the filtration rate of an unreplicated 2⁴.
FILTRATION = pd.DataFrame(product([-1, 1], repeat=4), columns=list("DCBA")).assign(
    y=[45, 71, 48, 65, 68, 60, 80, 65, 43, 100, 45, 104, 75, 86, 70, 96]
)
ACTIVE_EFFECTS = {"A": 21.625, "C": 9.875, "D": 14.625, "A:C": -18.125, "A:D": 16.625}
FORMULA = "y ~ A * B * C * D"


@pytest.mark.parametrize(
    ("formula", "weights", "expected"),
    [
        ("y ~ x", None, (1.209613295, 3, 6.61507, 0.018812)),
        ("y ~ x", "w", (0.07228915612, 3, 1.7972, 0.2353)),
        ("y ~ 0 + x", None, (3.03155633, 4, 12.43412, 0.0026836)),
    ],
)
def test_lack_of_fit_matches_r(formula, weights, expected):
    frame = pd.concat([CALIBRATION, CALIBRATION.head(1).assign(y=np.nan)]).sample(frac=1, random_state=0)
    test = regkit.compute_lack_of_fit(regkit.ols(formula, frame, weights=weights))
    assert (test.sum_sq, test.df, test.f, test.p_value) == pytest.approx(expected, rel=2e-4)
    assert test.pure_error_df == 7


@pytest.mark.parametrize(
    ("formula", "frame", "options", "pattern"),
    [
        ("y ~ x", CALIBRATION.drop_duplicates("x"), {}, "needs replicates"),
        ("y ~ x", pd.concat([CALIBRATION.drop_duplicates("x")] * 3), {}, "needs replicates"),
        ("y ~ poly(x, 4)", CALIBRATION, {}, "cannot lack fit"),
        ("y ~ x", CALIBRATION, {"covariance": "hc3"}, "classical"),
    ],
)
def test_lack_of_fit_is_refused_where_undefined(formula, frame, options, pattern):
    fit = regkit.ols(formula, frame, **options)
    with pytest.raises(regkit.RegkitError, match=pattern):
        regkit.compute_lack_of_fit(fit)
    assert "Lack of fit" not in repr(regkit.report(fit))


def test_lack_of_fit_is_in_the_report_and_on_the_page():
    assert "Pure error" in repr(regkit.report(regkit.ols("y ~ x", CALIBRATION)))
    page = PageDriver("simple_regression", CALIBRATION[["x", "y"]], formula="y ~ x").open_tab("Tests")
    assert page.rows["Lack of fit"] == ["1.210", "3", "6.615", "0.019"]


@pytest.mark.parametrize("levels", [(-1, 1), (150, 200), ("low", "high"), ("-", "+"), (False, True)])
def test_effects_and_margins_match_montgomery(levels):
    frame = FILTRATION.assign(A=FILTRATION.A.map(dict(zip((-1, 1), levels, strict=True))))
    effects = regkit.estimate_factorial_effects(FORMULA, frame.sample(frac=1, random_state=0))
    assert effects.table.query("p_value < 0.05").estimate.to_dict() == pytest.approx(ACTIVE_EFFECTS)
    margins = effects.pseudo_standard_error, effects.margin_of_error, effects.simultaneous_margin_of_error
    assert margins == pytest.approx((2.625, 6.75, 13.70), abs=0.005)
    assert effects.table.p_value["C"] == pytest.approx(0.01313176295)
    assert effects.build_reduced_formula() == "y ~ A + C + D + A:C + A:D"


def test_half_fraction_reports_aliases():
    # Montgomery's example 8.1, with I = ABCD.
    effects = regkit.estimate_factorial_effects(FORMULA, FILTRATION.query("A * B * C * D == 1"))
    assert effects.table.estimate[["A", "B", "C", "D", "A:C"]].tolist() == [19, 1.5, 14, 16.5, -18.5]
    assert effects.aliases["A:B"] == ["C:D"]
    other_half = regkit.estimate_factorial_effects(FORMULA, FILTRATION.query("A * B * C * D == -1"))
    assert other_half.aliases["A"] == ["−B:C:D"]


def test_noiseless_response_has_no_test():
    effects = regkit.estimate_factorial_effects(FORMULA, FILTRATION.eval("y = 0.3 + 0.1 * A + 0.7 * B"))
    assert effects.table.p_value.isna().all() and "exactly zero" in repr(effects)
    assert len(regkit.figures.half_normal_plot(effects).data) == 2


@pytest.mark.parametrize(("formula", "frame"), [("y ~ A + B", FILTRATION), (FORMULA, FILTRATION.head(15))])
def test_other_designs_are_refused(formula, frame):
    with pytest.raises(regkit.RegkitError, match="orthogonal"):
        regkit.estimate_factorial_effects(formula, frame)


def test_least_squares_points_to_the_effects():
    with pytest.raises(regkit.RegkitError, match="estimate_factorial_effects") as raised:
        regkit.ols(FORMULA, FILTRATION)
    assert "ridge" not in str(raised.value)
    with use_language("fr"):
        assert "21,62" in repr(raised.value.effects)


def test_command_prints_the_effects(tmp_path, capsys):
    FILTRATION.to_csv(path := tmp_path / "runs.csv", index=False)
    assert main(["fit", str(path), FORMULA]) == 0
    assert "Clearly active: A, A:C, A:D and D" in capsys.readouterr().out
    assert main(["fit", str(path), FORMULA, "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["effects"]["A"]["estimate"] == 21.625
    assert main(["fit", str(path), FORMULA, "--save", str(tmp_path / "model.json")]) == 2


def test_page_shows_the_effects_and_refits_the_active_terms():
    page = PageDriver("multiple_regression", FILTRATION, formula=FORMULA)
    assert not page.errors and page.rows["A:D"][1] == "2.625"
    assert page.charts[0]["data"][1]["text"] == ["C", "D", "A:D", "A:C", "A"]
    page.click_control("Fit the active terms")
    assert page.spec.formula == "y ~ A + C + D + A:C + A:D" and page.spec.options["selected"]
