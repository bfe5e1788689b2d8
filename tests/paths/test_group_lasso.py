"""The group LASSO, against its KKT conditions recomputed from the rows, and against its special cases."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import regkit
from tests.paths.test_optimality import make_design

FORMULA = "y ~ city + poly(x0, 3) + x1 + noise + x2"


def make_grouped_design(kind, n, p):
    """Return `make_design` with a factor `city` that has an effect, and one `noise` factor that has none."""
    rng, frame = np.random.default_rng(1), make_design(kind, n, p)
    city_codes = rng.permutation(np.arange(n) % 4)
    return frame.assign(
        city=np.array(list("ABCD"))[city_codes],
        noise=rng.permutation(np.array(list("uvwxyz"))[np.arange(n) % 6]),
        y=frame["y"] + 2 * (city_codes == 2),
    )


def compute_kkt_violation(path, unpenalized=()):
    """Return the largest KKT violation of any term at any penalty, relative to λ, from an SVD of its rows."""
    rows = path.sample.rows
    w = rows.weights / rows.weights.sum()
    x, y = (
        np.sqrt(w) * (values - w @ values * path.design.formula.intercept).T for values in (rows.x, rows.y)
    )
    slopes, penalties = path.estimates[list(path.design.names)].to_numpy(), path.values.to_numpy()
    residuals, violations = y - slopes @ x, []
    for label, span in path.design.term_columns.items():
        block = x[span]
        _left, singular_values, basis = np.linalg.svd(
            block / np.linalg.norm(block, axis=1)[:, None].clip(1e-300), False
        )
        basis = basis[singular_values > 1e-7]
        coordinates, gradients = slopes[:, span] @ block @ basis.T, residuals @ basis.T
        norms = np.linalg.norm(coordinates, axis=1)
        thresholds = penalties * np.sqrt(len(basis)) * (label not in unpenalized)
        subgradients = (thresholds / np.where(norms > 0, norms, 1))[:, None] * coordinates
        violations.append(
            (np.linalg.norm(gradients - subgradients, axis=1) - thresholds * (norms == 0)) / penalties
        )
    return np.max(violations)


@pytest.mark.parametrize("kind", ["plain", "duplicate", "near", "units", "low rank", "smooth"])
@pytest.mark.parametrize("shape", [(200, 8), (50, 36), (25, 150)], ids=str)
def test_every_penalty_is_optimal(kind, shape):
    frame = make_grouped_design(kind, *shape).assign(city_copy=lambda frame: frame["city"])
    for formula, unpenalized in [("y ~ . + poly(x0, 3) + city:x1", []), ("y ~ 0 + .", ["city", "x1"])]:
        path = regkit.fit_group_lasso(formula, frame, weights="w", folds=3, unpenalized=unpenalized)
        assert compute_kkt_violation(path, unpenalized) < 1e-6
        assert path.optimality < 1e-6
        assert path.errors["kept"].iloc[0] == 5 * bool(unpenalized) < path.errors["kept"].iloc[1]


@pytest.mark.parametrize("correlation", [0.0, 0.99])
@pytest.mark.parametrize("shape", [(40, 150), (230, 40)], ids=str)
def test_many_groups_are_optimal(shape, correlation):
    """Cover sweeps on the columns and on a Gram matrix, and Newton steps on each, with widths 1 to 9."""
    (n, term_count), rng = shape, np.random.default_rng(0)
    x = correlation * rng.normal(size=(n, 1)) + (1 - correlation) * rng.normal(size=(n, term_count))
    frame = pd.DataFrame(x).add_prefix("x").assign(y=np.sin(x[:, :5]).sum(axis=1) + rng.normal(size=n), w=1.0)
    formula = "y ~ " + " + ".join(f"ns(x{j}, {9 - j % 9})" for j in range(term_count))
    path = regkit.fit_group_lasso(formula, frame, weights="w", folds=None, unpenalized="ns(x8, 1)")
    assert compute_kkt_violation(path, ["ns(x8, 1)"]) < 1e-6
    assert path.optimality < 1e-6


@pytest.mark.parametrize("penalty", [1e3, 1e-3, 1e-5])
def test_wide_data_at_one_extreme_penalty(penalty):
    frame = make_grouped_design("plain", 25, 250)
    path = regkit.fit_group_lasso("y ~ .", frame, weights="w", penalties=penalty, folds=None)
    assert compute_kkt_violation(path) < 1e-6


def test_single_column_terms_without_an_intercept_are_optimal():
    path = regkit.fit_group_lasso("y ~ 0 + .", make_design("units", 60, 8) + 1, weights="w", folds=None)
    assert compute_kkt_violation(path) < 1e-6


@pytest.mark.parametrize("shape", [(200, 8), (25, 150)], ids=str)
def test_single_column_terms_give_the_lasso(shape):
    frame = make_design("plain", *shape)
    path, expected = (
        fit("y ~ .", frame, weights="w", folds=3) for fit in (regkit.fit_group_lasso, regkit.lasso)
    )
    assert_allclose(path.estimates, expected.estimates, atol=1e-6)
    assert_allclose(path.cv, expected.cv, rtol=1e-6)
    assert_allclose(path.degrees_of_freedom, expected.degrees_of_freedom, atol=1e-6)


def test_terms_enter_whole_under_any_reference_level():
    frame = make_grouped_design("plain", 80, 4)
    path = regkit.fit_group_lasso(FORMULA, frame)
    releveled = regkit.fit_group_lasso(FORMULA.replace("city", 'C(city, reference="C")'), frame)
    assert_allclose(releveled.cv, path.cv, rtol=1e-7)
    assert_allclose(releveled.at().observations["fitted"], path.at().observations["fitted"], atol=1e-7)
    for span in path.design.term_columns.values():
        assert set(np.count_nonzero(path.standardized.iloc[:, span], axis=1)) == {0, len(span)}


def test_cross_validation_equals_refits():
    frame, labels = make_grouped_design("plain", 90, 4), np.arange(90) % 3
    errors = pd.concat(
        regkit.fit_group_lasso(FORMULA, frame[labels != fold], penalties=0.2, folds=None)
        .at()
        .predict(frame[labels == fold])["prediction"]
        for fold in range(3)
    ).sub(frame["y"])
    path = regkit.fit_group_lasso(FORMULA, frame, penalties=0.2, folds=labels)
    assert path.cv["mse"].item() == pytest.approx((errors**2).mean())


def test_zero_penalty_and_relaxed_refit_are_least_squares():
    frame = make_grouped_design("plain", 80, 4)
    path = regkit.fit_group_lasso(FORMULA, frame, penalties=[0.01, 0], folds=None)
    for model in (path.at(0), path.at(0.01, relaxed=True)):
        assert_allclose(model.coefficients["estimate"], regkit.ols(FORMULA, frame).coefficients["estimate"])
        assert model.statistics["df"] == pytest.approx(13)


def test_degrees_of_freedom_are_the_divergence_of_the_fit():
    frame = make_grouped_design("plain", 24, 4)

    def fit_model(y):
        return regkit.fit_group_lasso(FORMULA, frame.assign(y=y), penalties=0.15, folds=None).at()

    model = fit_model(frame["y"])
    divergence = sum(
        fit_model(frame["y"] + 1e-4 * (frame.index == row)).observations["fitted"][row]
        - model.observations["fitted"][row]
        for row in frame.index
    )
    assert model.statistics["df"] == pytest.approx(divergence / 1e-4 - 1, abs=1e-2)


def test_elastic_net_conversions_are_refused():
    path = regkit.fit_group_lasso(FORMULA, make_grouped_design("plain", 40, 4))
    for convert in (path.equivalents, path.compare_l1_ratios):
        with pytest.raises(regkit.RegkitError, match="does not apply to group_lasso"):
            convert()
