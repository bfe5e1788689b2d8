"""Test the derived results of a Path against scikit-learn and direct linear algebra."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import ElasticNet, Ridge, lars_path

import regkit
from regkit.progress import use_progress_callback

METHODS = [regkit.lasso, regkit.ridge, regkit.elastic_net, regkit.pcr, regkit.pls]


@pytest.fixture(params=[(80, 6), (25, 60)], ids=["tall", "wide"])
def frame(request):
    rng = np.random.default_rng(3)
    x = rng.normal(size=request.param) + 0.5 * rng.normal(size=(request.param[0], 1))
    y = 5 + x[:, :3] @ [3, -2, 1] + rng.normal(size=len(x))
    return pd.DataFrame(x * rng.uniform(1, 9, x.shape[1])).add_prefix("x").assign(y=y)


def standardize_predictors(frame):
    x = frame.filter(like="x")
    return ((x - x.mean()) / x.std(ddof=0)).to_numpy()


@pytest.mark.parametrize("l1_ratio", [0, 0.3, 1])
def test_other_conventions_reproduce_the_coefficients(frame, l1_ratio):
    path = regkit.elastic_net("y ~ .", frame, l1_ratio=l1_ratio)
    z, equivalents, b = (
        standardize_predictors(frame),
        path.equivalents(0.2),
        path.at(0.2).standardized.to_numpy(),
    )
    sklearn_estimator = (
        ElasticNet(equivalents.alpha, l1_ratio=equivalents.l1_ratio, tol=1e-14, max_iter=10**6)
        if l1_ratio
        else Ridge(equivalents.alpha)
    )
    assert_allclose(b, sklearn_estimator.fit(z, frame["y"]).coef_, atol=1e-7)
    # The derivative of RSS + r_l1 Σ|b| + r_l2 Σb² vanishes.
    gradient = -2 * z.T @ (frame["y"] - z @ b) + equivalents.r_l1 * np.sign(b) + 2 * equivalents.r_l2 * b
    assert_allclose(gradient[b != 0], 0, atol=1e-7)


@pytest.mark.parametrize("l1_ratio", [0, 0.05, 0.5, 1])
def test_degrees_of_freedom_are_the_trace_of_the_hat_matrix(frame, l1_ratio):
    path = regkit.elastic_net("y ~ .", frame, l1_ratio=l1_ratio, penalties=[1, 0.1], unpenalized="x4")
    for penalty, slopes in path.standardized.iterrows():
        z = standardize_predictors(frame)[:, slopes != 0]
        ridge = (
            len(z) * penalty * (1 - l1_ratio) / frame["y"].std(ddof=0) * (slopes.index != "x4")[slopes != 0]
        )
        trace = np.trace(z @ np.linalg.solve(z.T @ z + np.diag(ridge), z.T))
        assert path.degrees_of_freedom[penalty] == pytest.approx(trace)


def test_order_of_entry_is_that_of_lars(frame):
    knots, _active, slopes = lars_path(standardize_predictors(frame), frame["y"].to_numpy(), method="lasso")
    entry_indices = np.where(slopes.any(axis=1), (slopes != 0).argmax(axis=1), 10**6)
    order = regkit.lasso("y ~ .", frame).entry_order.head(6)
    assert list(order.index) == [f"x{j}" for j in np.argsort(entry_indices)[:6]]
    assert_allclose(order["penalty"], knots[np.sort(entry_indices)[:6] - 1], rtol=0.011)


def test_relaxed_is_least_squares_on_the_active_set(frame):
    path = regkit.lasso("y ~ .", frame)
    for value in (path.values[30], 0.4):
        model, active_terms = path.at(value, relaxed=True), path.at(value).kept
        expected = np.linalg.lstsq(np.c_[np.ones(len(frame)), frame[active_terms]], frame["y"])[0]
        assert_allclose(model.coefficients["estimate"][["Intercept", *active_terms]], expected)
        assert model.statistics["cv_mse"] == pytest.approx(np.mean(model.compute_held_out_residuals() ** 2))
    assert path.at(relaxed=True).value == path.relaxed.cv["mse"].round(10).idxmin()


@pytest.mark.parametrize("method", METHODS)
def test_selecting_a_solved_value_does_not_refit(frame, method, monkeypatch):
    path = method("y ~ .", frame)
    monkeypatch.setattr("regkit.models.validation.cross_validation.tune", None)
    for value in path.values[::9]:
        model = path.at(value)
        residuals = model.observations["residual"]
        assert model.statistics["r2"] == pytest.approx(1 - (residuals**2).mean() / frame["y"].var(ddof=0))
        assert_allclose(model.coefficients["estimate"], path.estimates.loc[value])
        assert model.coefficients[["std_error", "p_value"]].isna().all(axis=None)
    assert "held-out" in repr(path)
    assert "<table" in path.at("one_se")._repr_html_()


def test_l1_ratio_comparison_uses_the_same_folds(frame):
    table = regkit.lasso("y ~ .", frame, seed=4).compare_l1_ratios([1, 0.5])
    single_path = regkit.elastic_net("y ~ .", frame, seed=4)
    assert table.loc[0.5, ["penalty", "cv_mse"]].tolist() == pytest.approx(
        [single_path.best, single_path.cv["mse"].min()]
    )


@pytest.mark.parametrize("n", [200, 6_000])
def test_stability_accounts_for_correlated_substitutes(n):
    rng = np.random.default_rng(0)
    independent_signal, latent_signal, noise, noise_a, noise_b = rng.normal(size=(5, n))
    frame = pd.DataFrame(
        {
            "sure": independent_signal,
            "a": latent_signal + noise_a / 1000,
            "b": latent_signal + noise_b / 1000,
            "noise": noise,
        }
    )
    table = regkit.lasso(
        "y ~ .", frame.assign(y=independent_signal + latent_signal + rng.normal(size=n))
    ).stability(0.5)
    assert table["frequency"]["sure"] == 1
    assert "noise" not in table.index
    assert table["stand_ins"]["a"] == ("b",)
    assert min(table["frequency"][["a", "b"]]) < 0.6
    assert table["with_stand_ins"]["a"] == 1


def test_an_optimum_at_the_grid_edge_extends_the_grid_or_adds_a_note():
    hitters = regkit.load_example("hitters")
    path = regkit.ridge("Salary ~ .", hitters)
    # glmnet's grid ends at 25.5, with the error still falling.
    assert len(path.values) == 100
    assert path.values[-1] < path.best < 25
    # With little noise and many columns, the LASSO's best penalty is under a hundredth of its largest.
    x = np.random.default_rng(0).normal(size=(40, 60))
    low_noise_path = regkit.lasso("y ~ .", pd.DataFrame(x[:, 1:]).assign(y=x[:, 1] + x[:, 0] / 500))
    assert low_noise_path.values[-1] < low_noise_path.best < low_noise_path.values[0] / 100
    for penalties in ([1e4, 1e3], [0.01, 0.001]):
        assert "grid_edge" in [
            note.code for note in regkit.ridge("Salary ~ .", hitters, penalties=penalties).notes
        ]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("n", [3, 4, 9])
def test_one_predictor_and_few_rows(method, n):
    frame = pd.DataFrame({"x": np.arange(n), "flat": 2.0, "y": 1 + 3 * np.arange(n)})
    path = method("y ~ .", frame)
    assert_allclose(path.estimates.iloc[-1], [1, 3, 0], atol=0.05 * n)
    assert {"constant", "fewer_folds"} <= {note.code for note in path.notes}


def test_fits_report_progress_and_are_thread_safe(frame):
    progress_fractions = []
    with use_progress_callback(progress_fractions.append):
        expected = regkit.lasso("y ~ .", frame).cv
    # The folds of a few columns are solved in one step.
    assert len(progress_fractions) > (5 if frame.shape[1] > len(frame) else 0)
    with ThreadPoolExecutor(4) as pool:
        for cv in pool.map(lambda _task_index: regkit.lasso("y ~ .", frame).cv, range(8)):
            assert_allclose(cv, expected)


SMALL_FRAME = pd.DataFrame(
    {"a": [1.0, 4, 2, 8, 5, 7], "b": [3.0, 1, 4, 1, 5, 9], "t": list("uvuvuv"), "y": [1.0, 3, 2, 6, 4, 9]}
)


@pytest.mark.parametrize(
    ("message", "action"),
    [
        *[
            ("folds", lambda v=v: regkit.lasso("y ~ a", SMALL_FRAME, folds=v))
            for v in (1, 2.5, True, "ten", [1, 2], [1] * 6, [1, 2, 1, 2, 1, None])
        ],
        *[
            ("penalties", lambda v=v: regkit.ridge("y ~ a", SMALL_FRAME, penalties=v))
            for v in ([], [-1], [np.nan], "1", [[1]], object())
        ],
        *[
            ("l1_ratio", lambda v=v: regkit.elastic_net("y ~ a", SMALL_FRAME, l1_ratio=v))
            for v in (-0.1, 2, None, np.nan)
        ],
        *[("components", lambda v=v: regkit.pls("y ~ a", SMALL_FRAME, components=v)) for v in (0, 1.5, "2")],
        ("seed", lambda: regkit.lasso("y ~ a", SMALL_FRAME, seed=-1)),
        ("standardize", lambda: regkit.pcr("y ~ a", SMALL_FRAME, standardize="no")),
        ("no term named c", lambda: regkit.lasso("y ~ a + b", SMALL_FRAME, unpenalized="c")),
        ("Every term", lambda: regkit.lasso("y ~ a", SMALL_FRAME, unpenalized="a")),
        ("dates or numbers", lambda: regkit.lasso("y ~ a", SMALL_FRAME, time="t")),
        ("2 groups", lambda: regkit.lasso("y ~ a", SMALL_FRAME.assign(t="u"), groups="t")),
        ("3 rows", lambda: regkit.lasso("y ~ a", SMALL_FRAME[:2])),
        ("predictor", lambda: regkit.lasso("y ~ 1", SMALL_FRAME)),
        ("same value", lambda: regkit.lasso("y ~ a", SMALL_FRAME.assign(a=1))),
        ("too large", lambda: regkit.lasso("y ~ a + b", SMALL_FRAME.assign(a=SMALL_FRAME["a"] * 1e200))),
        ("too small", lambda: regkit.lasso("y ~ a + b", SMALL_FRAME.assign(a=SMALL_FRAME["a"] * 1e-200))),
        ("intercept", lambda: regkit.pls("y ~ 0 + a", SMALL_FRAME)),
        ("no best model", lambda: regkit.lasso("y ~ a", SMALL_FRAME, folds=None).at()),
        ("one_se", lambda: regkit.lasso("y ~ a", SMALL_FRAME).at("worst")),
        ("from 1 to 2", lambda: regkit.pcr("y ~ a + b", SMALL_FRAME).at(3)),
        ("relaxed", lambda: regkit.pcr("y ~ a + b", SMALL_FRAME).at(relaxed=True)),
        ("Ridge keeps", lambda: regkit.ridge("y ~ a", SMALL_FRAME).stability()),
    ],
)
def test_errors_report_their_cause(message, action):
    with pytest.raises(regkit.RegkitError, match=message):
        action()


def test_an_unpenalised_interaction_accepts_either_factor_order(frame):
    path = regkit.lasso("y ~ x0 * x1", frame, penalties=[1e6], folds=None, unpenalized="x1:x0")
    slope = np.polyfit(frame["x0"] * frame["x1"], frame["y"], 1)[0]
    assert_allclose(path.estimates.iloc[0, 1:], [0, 0, slope])
