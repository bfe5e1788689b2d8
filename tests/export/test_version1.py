"""Files and a link written by regkit 0.1.0. Every release must load them fully: never regenerate them."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from sklearn.linear_model import Lasso

import regkit
from regkit.analysis import Analysis, ModelSpec, NamedModelSpec, Source, compute_digest
from regkit.analysis.fitted_analysis import FittedAnalysis
from regkit.models.estimators.registry import ESTIMATORS
from regkit.storage.links import decode_link
from regkit.tables import Compute, Filter, MarkMissing, MergeLevels, ReadOptions, SetKind

FIXTURE_DIRECTORY = Path(__file__).with_name("version1")
# Explicit, so that a changed default fails the tests.
VERSION1_DEFAULTS = {
    **{
        "method": "ols",
        "weights": None,
        "level": 0.95,
        "covariance": "classical",
        "cluster": None,
        "lags": None,
    },
    **{"selected": False, "folds": 10, "groups": None, "time": None, "seed": 0, "standardize": True},
    **{"l1_ratio": 0.5, "unpenalized": (), "components": None, "tuning": "best", "relaxed": False},
}


def make_spec(formula, **changes):
    options = VERSION1_DEFAULTS | changes
    estimator_type = ESTIMATORS[options["method"]]
    return ModelSpec(formula, estimator_type(**estimator_type.filter_options(options)))


def make_houses_analysis(model):
    steps = (
        SetKind("rooms", "category", "."),
        MarkMissing("age", ("-999",)),
        MergeLevels("city", ("Metz", "Pau"), "Other"),
        Compute("size", "area / 10"),
        Filter("area > 25"),
    )
    source = Source("file", "houses.csv", compute_digest((FIXTURE_DIRECTORY / "houses.csv").read_bytes()))
    reading = ReadOptions(
        separator=",", decimal=".", missing=("?",), kinds=(("sold", "date"),), label="owner", reader_version=1
    )
    return Analysis(
        source,
        reading,
        steps,
        (5, 30),
        model,
        (NamedModelSpec("simple", make_spec("price ~ area"), steps, (5, 30)),),
    )


SAVED_SPECS = {
    "ols": make_spec(
        "log(price) ~ poly(size, 2) + city * age + rooms + sold + I(2 * age)", covariance="hc1", level=0.9
    ),
    "lasso": make_spec("price ~ size + age", method="lasso", tuning=4.0, folds=5, seed=2),
}
LINKED_ANALYSIS = Analysis(
    Source("example", "auto", ""),
    steps=(Filter("year > 71"),),
    excluded=(100,),
    model=make_spec("mpg ~ weight + C(origin)", covariance="hc3"),
    kept=(
        NamedModelSpec(
            "PLS",
            make_spec("mpg ~ weight + year", method="pls", components=2, tuning="one_se"),
            (Filter("year > 71"),),
            (100,),
        ),
    ),
)


@pytest.fixture
def prepared_frame():
    frame = pd.read_csv(FIXTURE_DIRECTORY / "houses.csv", parse_dates=["sold"]).drop(index=[5, 30])
    frame = frame.query("area > 25 and age != -999").dropna().replace({"Metz": "Other", "Pau": "Other"})
    return frame.assign(size=frame["area"] / 10, days=(frame["sold"] - pd.Timestamp("2023")).dt.days)


def predict_from_saved(name, rows):
    return (
        regkit.load(FIXTURE_DIRECTORY / f"{name}.json")
        .predict(regkit.read_table(FIXTURE_DIRECTORY / "houses.csv"))
        .loc[rows.index]
    )


@pytest.mark.parametrize("name", SAVED_SPECS)
def test_the_description_loads_completely(name):
    assert regkit.load(FIXTURE_DIRECTORY / f"{name}.json").analysis == make_houses_analysis(SAVED_SPECS[name])


def test_least_squares_predicts_as_statsmodels(prepared_frame):
    formula = "np.log(price) ~ size + I(size**2) + city * age + C(rooms) + days"
    reference = (
        smf.ols(formula, prepared_frame)
        .fit(cov_type="HC1", use_t=True)
        .get_prediction(prepared_frame)
        .summary_frame()
    )
    actual = predict_from_saved("ols", prepared_frame)
    expected = reference[["mean", "mean_ci_lower", "mean_ci_upper", "obs_ci_lower", "obs_ci_upper"]]
    np.testing.assert_allclose(
        actual[["prediction", "ci_low", "ci_high", "pi_low", "pi_high"]], expected, rtol=1e-8
    )
    smearing = np.mean(prepared_frame["price"] / np.exp(reference["mean"].to_numpy()))
    np.testing.assert_allclose(actual["mean"], np.exp(reference["mean"]) * smearing, rtol=1e-8)
    assert not actual["extrapolates"].any()


def test_the_lasso_predicts_as_scikit_learn(prepared_frame):
    x = prepared_frame[["size", "age"]]
    x = (x - x.mean()) / x.std(ddof=0)
    actual = predict_from_saved("lasso", prepared_frame)
    np.testing.assert_allclose(
        actual["prediction"], Lasso(4.0, tol=1e-14).fit(x, prepared_frame["price"]).predict(x)
    )
    assert prepared_frame["price"].between(actual["pi_low"], actual["pi_high"]).mean() > 0.9


def test_excluded_rows_are_found_by_their_keys(prepared_frame):
    lines = (FIXTURE_DIRECTORY / "houses.csv").read_bytes().splitlines()
    reversed_table = regkit.read_table(b"\n".join([lines[0], *lines[:0:-1]]))
    model = regkit.load(FIXTURE_DIRECTORY / "ols.json").refit(reversed_table)
    assert set(reversed_table.frame["owner"][model.observations.index]) == set(prepared_frame["owner"])


def test_the_link_decodes_and_refits():
    analysis = decode_link((FIXTURE_DIRECTORY / "link.txt").read_text().strip()).analysis
    assert analysis == LINKED_ANALYSIS
    auto = regkit.load_example("auto")
    reference = smf.ols("mpg ~ weight + C(origin)", auto.frame.drop(index=100).query("year > 71")).fit(
        cov_type="HC3"
    )
    actual = FittedAnalysis.from_analysis(analysis, auto).model.coefficients.loc["weight"]
    assert (actual["estimate"], actual["std_error"]) == pytest.approx(
        (reference.params["weight"], reference.bse["weight"])
    )
