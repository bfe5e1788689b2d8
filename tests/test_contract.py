"""The contract that every estimation method must satisfy."""

import inspect
import pickle
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import fields

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import regkit
from regkit.models.estimators.registry import ESTIMATORS
from regkit.models.model import to_model
from regkit.models.validation.cross_validation import CrossValidation
from regkit.models.validation.folds import plan_folds

FORMULA = "y ~ x * city - x + count + flag + day"
pytestmark = pytest.mark.parametrize("method", ESTIMATORS)


@pytest.fixture
def frame():
    """Return 60 rows with a duplicated index; `x` is missing in row 3 and `city` in row 5."""
    rng = np.random.default_rng(0)
    columns = {
        "x": rng.normal(size=60),
        "count": rng.integers(0, 9, 60),
        "city": rng.choice(["Lyon", "Metz", "Nice"], 60),
        "flag": rng.random(60) > 0.5,
        "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 300, 60), "D"),
        "w": rng.uniform(0.5, 2, 60),
    }
    frame = pd.DataFrame(columns).assign(y=lambda d: 2 * d["x"] + d["count"] + rng.normal(size=60))
    frame.loc[3, "x"], frame.loc[5, "city"] = np.nan, None
    return frame.set_axis([f"r{row // 2}" for row in range(60)])


def get_function(method):
    return getattr(regkit, ESTIMATORS[method].function_name)


def fit_model(method, frame, **options):
    options = {"missing": "drop"} | options
    return to_model(get_function(method)(FORMULA, frame, weights="w", **options))


def test_public_function_matches_the_declared_options(method):
    estimator_type, function = ESTIMATORS[method], get_function(method)
    parameters = inspect.signature(function).parameters
    keywords = {name: p.default for name, p in parameters.items() if p.kind is p.KEYWORD_ONLY}
    options = estimator_type.get_options()
    assert list(parameters) == ["formula", "data", *keywords]
    assert keywords == {
        field.name: field.default
        for field in fields(estimator_type)
        if field.name not in options or options[field.name].is_keyword
    }
    parameter_section = inspect.getdoc(function).split("Parameters")[1].split("Returns\n")[0]
    assert re.findall(r"^(\w+) : ", parameter_section, re.MULTILINE) == list(parameters)


def test_public_function_passes_on_every_keyword(method, monkeypatch):
    monkeypatch.setattr(ESTIMATORS[method], "fit_formula", lambda estimator, *_arguments: estimator)
    function = get_function(method)
    keywords = list(inspect.signature(function).parameters)[2:]
    estimator = function("y ~ x", None, **{name: (name,) for name in keywords})
    assert type(estimator) is ESTIMATORS[method]
    assert [name for name in keywords if getattr(estimator, name) not in ((name,), True)] == []


def test_invalid_option_is_named(method):
    for name in ESTIMATORS[method].get_options():
        with pytest.raises(regkit.RegkitError, match=rf"\b{name}\b.*-1\.5"):
            ESTIMATORS[method]().with_options(**{name: -1.5}).validate()


def test_model_estimator_reproduces_the_model(method, frame):
    model = fit_model(method, frame)
    estimator = model.estimator.validate()
    reproduced = estimator.select_model(estimator.fit_formula(FORMULA, frame))
    assert model.method == method
    pd.testing.assert_frame_equal(reproduced.coefficients, model.coefficients)


def test_fit_fold_equals_a_fit_on_the_training_rows(method, frame):
    model = fit_model(method, frame)
    folds, rows = plan_folds(model.sample, 4), model.sample.rows
    equation = model.estimator.fit_fold(CrossValidation(model.sample, folds).build_training_set(0))
    estimator = model.estimator
    training_frame = frame.dropna()[folds.assign_rows(rows) != 0]
    expected = estimator.select_model(estimator.fit_formula(FORMULA, training_frame))
    assert_allclose(equation(rows.x), expected.predict(frame.dropna())["prediction"], atol=1e-6)


def compute_linear_fit(coefficients, complete_rows):
    b, days = coefficients["estimate"], (complete_rows["day"] - pd.Timestamp(0)).dt.days
    expected_fitted = (
        b["Intercept"]
        + b["count"] * complete_rows["count"]
        + b["flag[True]"] * complete_rows["flag"]
        + b["day"] * days
    )
    expected_fitted += [
        b.get(f"city[{city}]", 0) + b[f"x:city[{city}]"] * x
        for city, x in complete_rows[["city", "x"]].to_numpy()
    ]
    return expected_fitted


def test_tables_agree_with_the_data(method, frame):
    model, complete_rows = fit_model(method, frame), frame.dropna()
    coefficients, observations = model.coefficients, model.observations
    assert list(coefficients) == ["estimate", "std_error", "t", "p_value", "ci_low", "ci_high"]
    assert coefficients["p_value"].notna().any() == model.estimator.capabilities.standard_errors
    if model.estimator.capabilities.linear:
        expected_fitted = compute_linear_fit(coefficients, complete_rows)
    else:
        contributions = model.compute_contributions(complete_rows).to_numpy()
        expected_fitted = coefficients.at["Intercept", "estimate"] + contributions.sum(axis=1)
    assert observations.index.equals(complete_rows.index) and model.statistics["n"] == 58
    assert_allclose(observations["fitted"], expected_fitted, atol=1e-9)
    assert_allclose(observations["residual"], complete_rows["y"] - expected_fitted, atol=1e-9)
    total_sum_of_squares = (
        complete_rows["w"]
        @ (complete_rows["y"] - np.average(complete_rows["y"], weights=complete_rows["w"])) ** 2
    )
    assert model.statistics["r2"] == pytest.approx(
        1 - complete_rows["w"] @ observations["residual"] ** 2 / total_sum_of_squares
    )
    assert str(model.notes[0]).startswith("2 rows of 60 were left out")


def test_every_new_row_gets_a_prediction_or_a_reason(method, frame):
    model = fit_model(method, frame)
    predictions = model.predict(frame.drop(columns="y"))
    assert list(predictions) == [
        "prediction",
        "ci_low",
        "ci_high",
        "pi_low",
        "pi_high",
        "extrapolates",
        "remark",
    ]
    assert predictions.index.equals(frame.index)
    assert predictions["remark"].iloc[[3, 5]].tolist() == ["x is missing", "city is missing"]
    valid_predictions = predictions.dropna(subset="prediction")
    assert_allclose(valid_predictions["prediction"], model.observations["fitted"])
    assert (valid_predictions["pi_low"] < valid_predictions["prediction"]).all() and not valid_predictions[
        "extrapolates"
    ].any()
    unseen_level_row, extrapolated_row = model.predict(
        frame[:2].assign(city=["Brest", "Lyon"], x=50)
    ).to_dict("records")
    assert (
        np.isnan(unseen_level_row["prediction"]) == model.estimator.capabilities.standard_errors
        and "Brest" in unseen_level_row["remark"]
        and extrapolated_row["extrapolates"]
    )


@pytest.mark.parametrize("backend", ["numpy_nullable", "pyarrow"])
def test_results_are_invariant_to_dtype_backend(method, frame, backend):
    converted_frame = frame.convert_dtypes(dtype_backend=backend)
    model, expected = fit_model(method, converted_frame), fit_model(method, frame)
    pd.testing.assert_frame_equal(model.coefficients, expected.coefficients)
    pd.testing.assert_frame_equal(model.predict(converted_frame), expected.predict(frame))


def test_results_print_and_pickle(method, frame):
    result = get_function(method)(FORMULA, frame)
    derived_results = [to_model(result), regkit.compare([result])]
    if result.estimator.capabilities.least_squares:
        derived_results.append(regkit.diagnose(result))
    for original in (result, *derived_results):
        assert repr(pickle.loads(pickle.dumps(original))) == repr(original)
        assert "<table" in original._repr_html_()


def test_concurrent_fits_are_identical(method, frame):
    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(lambda _: repr(fit_model(method, frame)), range(4)))) == 1


def test_compare_refits_models_on_common_rows(method, frame):
    frame, fold_labels = frame.reset_index(drop=True), np.arange(60) // 15
    parameters = inspect.signature(get_function(method)).parameters
    options = {"folds": fold_labels, "penalties": np.geomspace(1, 0.001, 40)}
    options = {name: value for name, value in options.items() if name in parameters}
    models = {"all": fit_model(method, frame, **options), "later": regkit.ols("y ~ x", frame[8:])}
    refitted = regkit.compare(models).models["all"]
    expected = fit_model(method, frame.assign(y=frame["y"].where(frame.index >= 8)), **options)
    pd.testing.assert_frame_equal(refitted.coefficients, expected.coefficients)
    assert refitted.statistics == pytest.approx(expected.statistics)


@pytest.mark.parametrize(
    ("formula", "expected_message"),
    [
        ("y ~ X", r"no column named X\. Did you mean x\?"),
        ("city ~ x", "city holds text or categories, where numbers are needed"),
        ("y ~ log(x)", r"log\(x\) cannot be computed.*needs positive values"),
        ("y x", "A formula reads response ~ predictors"),
    ],
)
def test_invalid_formula_error_names_its_cause(method, frame, formula, expected_message):
    with pytest.raises(regkit.RegkitError, match=expected_message):
        get_function(method)(formula, frame)
