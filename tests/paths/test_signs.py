"""Sign constraints, against glmnet's limits and the KKT conditions."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import lsq_linear

import regkit
from tests.paths.test_optimality import SHAPES, compute_kkt_violation, make_design

HITTERS_FORMULA = "Salary ~ AtBat + Hits + Walks + Years + CRuns + Errors"
HITTERS_SIGNS = {"AtBat": "+", "Walks": "-", "Years": "+", "Errors": "+"}


@pytest.fixture(scope="module")
def hitters():
    return regkit.load_example("hitters").frame.assign(w=lambda frame: frame["Runs"] + 1)


def make_signs(column_count):
    return {f"x{j}": "-+"[j % 3] for j in range(column_count) if j % 3 < 2}


# glmnet(x, y, alpha, lambda = 3, weights = Runs + 1, lower.limits, upper.limits, thresh = 1e-22)
@pytest.mark.parametrize(
    ("l1_ratio", "expected"),
    [
        (1, [-188.9771303107, 0, 3.868480691599, 0, 0, 0.8098825014028, 0]),
        (0.5, [-192.209413055, 0, 3.888953509667, 0, 0, 0.8114957910815, 0]),
        (0, [-195.4245079066, 0, 3.9093116085, 0, 0, 0.8131023675898, 0]),
    ],
)
def test_estimates_match_glmnet_limits(hitters, l1_ratio, expected):
    options = {"l1_ratio": l1_ratio, "penalties": 3, "weights": "w", "signs": HITTERS_SIGNS}
    model = regkit.elastic_net(HITTERS_FORMULA, hitters, **options).at(3)
    assert_allclose(model.coefficients["estimate"], expected, rtol=1e-7)
    assert 1.9 < model.statistics["df"] <= 2
    (note,) = [str(note) for note in model.notes if note.code == "sign_constraint"]
    assert "Walks" in note and "Hits" not in note


@pytest.mark.parametrize("kind", ["plain", "duplicate", "near", "units", "binary", "low rank", "smooth"])
@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize("l1_ratio", [1, 0.5, 0])
def test_every_penalty_is_optimal(kind, shape, l1_ratio):
    frame, signs = make_design(kind, *shape), make_signs(shape[1])
    for standardize, unpenalized in [(True, []), (False, ["x0", "x1", "x4"])]:
        options = {"l1_ratio": l1_ratio, "standardize": standardize, "unpenalized": unpenalized}
        path = regkit.elastic_net("y ~ .", frame, weights="w", folds=2, signs=signs, **options)
        assert compute_kkt_violation(path, frame, standardize, unpenalized, signs) < 1e-6
        assert path.optimality < 1e-6


@pytest.mark.parametrize("l1_ratio", [0.01, 0])
def test_dual_solver_constrains_unpenalized_columns(l1_ratio):
    frame, signs, unpenalized = make_design("plain", 20, 1500), make_signs(1500), ["x0", "x1", "x3", "x7"]
    options = {"l1_ratio": l1_ratio, "unpenalized": unpenalized, "signs": signs}
    path = regkit.elastic_net("y ~ .", frame, weights="w", folds=None, **options)
    assert compute_kkt_violation(path, frame, True, unpenalized, signs) < 1e-6


def test_relaxed_refit_is_constrained_least_squares():
    frame, signs = make_design("smooth", 60, 8).drop(columns="w"), make_signs(8)
    path = regkit.elastic_net("y ~ .", frame, l1_ratio=0.05, signs=signs, folds=None)
    centred = frame - frame.mean()
    for penalty in path.values[10::20]:
        kept = path.at(penalty).kept
        lower, upper = (
            [0 if signs.get(name) == sign else bound for name in kept]
            for sign, bound in (("+", -np.inf), ("-", np.inf))
        )
        expected = lsq_linear(centred[kept], centred["y"], (lower, upper), "bvls").x
        assert_allclose(path.relaxed.estimates.loc[penalty, kept], expected, atol=1e-7)


def test_ridge_leave_one_out_equals_constrained_refits():
    frame = make_design("plain", 15, 5).drop(columns="w")
    options = {"penalties": 0.5, "signs": {"x0": "-", "x1": "+"}}
    predictions = [
        regkit.ridge("y ~ .", frame.drop(index=row), folds=None, **options).at().predict(frame.loc[[row]])
        for row in frame.index
    ]
    expected = np.mean((frame["y"] - [table["prediction"].item() for table in predictions]) ** 2)
    assert regkit.ridge("y ~ .", frame, folds="loo", **options).cv["mse"].item() == pytest.approx(expected)


@pytest.mark.parametrize("label", ["Division", "Division[W]"])
def test_key_is_a_term_or_a_coefficient(hitters, label):
    path = regkit.lasso("Salary ~ Hits + Division", hitters, signs={label: "+"}, folds=None)
    assert not path.estimates["Division[W]"].any()
    assert path.estimator.signs == {label: "+"}


@pytest.mark.parametrize(
    ("signs", "expected_message"),
    [
        ({"hits": "+"}, "signs names hits.*Did you mean Hits"),
        ({"Hits": "up"}, "the sign of Hits must be.*'up'"),
        ("+", "signs must map terms to signs"),
        ({"Division": "+", "Division[W]": "-"}, r"Division\[W\] both"),
        ({"poly(Years, 2)": "+"}, "depends on several coefficients"),
    ],
)
def test_invalid_signs_are_named(hitters, signs, expected_message):
    with pytest.raises(regkit.RegkitError, match=expected_message):
        regkit.lasso("Salary ~ Hits + Division + poly(Years, 2)", hitters, signs=signs)
