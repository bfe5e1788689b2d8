"""Test mean imputation and unseen levels against tables that are filled by hand."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import regkit
import regkit.figures
from regkit.cli import main
from regkit.models.inference import curves

RNG = np.random.default_rng(1)
ROW_COUNT = 120
COMPLETE = pd.DataFrame(
    {
        "x": RNG.uniform(1, 9, ROW_COUNT),
        "z": RNG.normal(size=ROW_COUNT),
        "g": RNG.choice(list("abc"), ROW_COUNT),
        "h": RNG.choice(list("uvw"), ROW_COUNT),
        "w": RNG.integers(1, 4, ROW_COUNT).astype(float),
        "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(RNG.integers(0, 99, ROW_COUNT), "D"),
    }
)
COMPLETE["y"] = (
    COMPLETE.x + COMPLETE.z + (COMPLETE.g == "b") + (COMPLETE.h == "v") + RNG.normal(size=ROW_COUNT)
)
FRAME = COMPLETE.assign(
    **{name: COMPLETE[name].mask(RNG.random(ROW_COUNT) < 0.2) for name in ("x", "g", "day")}
)
FOLDS = np.arange(ROW_COUNT) % 4


def fill_by_hand(frame, training_rows, weights=None):
    observed = training_rows.dropna(subset="x")
    mean = np.average(observed.x, weights=weights and observed[weights])
    return frame.assign(x=frame.x.fillna(mean), m=frame.x.isna() * 1.0, g=frame.g.fillna("unknown"))


@pytest.mark.parametrize("terms", ["x + z + g", "log(x) + g", "x * z", "poly(x, 2) + x:g", "ns(x, 3)"])
@pytest.mark.parametrize("partition_count", [0, 3])
def test_a_fit_equals_that_of_the_filled_table(terms, partition_count):
    frame = FRAME.assign(y=FRAME.y.mask(FRAME.index < 5))
    data = dd.from_pandas(frame, partition_count) if partition_count else frame
    fit = regkit.ols(f"y ~ {terms}", data, missing="impute_mean")
    expected = regkit.ols(f"y ~ {terms} + m", fill_by_hand(frame, frame[5:]))
    np.testing.assert_allclose(fit.observations["fitted"], expected.observations["fitted"])
    assert "missing(x)" in fit.coefficients.index and "missing" not in str(fit.design.formula)


@pytest.mark.parametrize(("terms", "weights"), [("x + z + g", None), ("x + z", "w"), ("log(x) * z", None)])
@pytest.mark.parametrize("partition_count", [0, 3])
def test_each_fold_learns_its_own_means(terms, weights, partition_count):
    options, errors = {"penalties": [0.1], "weights": weights}, np.zeros(ROW_COUNT)
    for fold in range(4):
        filled = fill_by_hand(FRAME, FRAME[fold != FOLDS], weights)
        model = regkit.ridge(f"y ~ {terms} + m", filled[fold != FOLDS], folds=None, **options).at(0.1)
        errors[fold == FOLDS] = (filled.y - model.predict(filled)["prediction"])[fold == FOLDS]
    data = dd.from_pandas(FRAME, partition_count) if partition_count else FRAME
    path = regkit.ridge(f"y ~ {terms}", data, missing="impute_mean", folds=FOLDS, **options)
    assert path.cv["mse"].iloc[0] == pytest.approx(np.average(errors**2, weights=weights and FRAME[weights]))


def test_a_saved_model_replays_the_means(tmp_path):
    fit = regkit.ols("y ~ x + z + g + day", FRAME, missing="impute_mean")
    regkit.save(fit, tmp_path / "model.json")
    model = regkit.load(tmp_path / "model.json")
    np.testing.assert_allclose(model.predict(FRAME)["prediction"], fit.observations["fitted"])
    predictions = model.predict(COMPLETE[:1].assign(z=np.nan))
    assert "z is missing, and was imputed" in predictions["remark"][0]
    expected = fit.predict(COMPLETE[:1].assign(z=FRAME.z.mean()))
    assert predictions["prediction"][0] == pytest.approx(expected["prediction"][0])


@pytest.mark.parametrize("function", [regkit.ridge, regkit.pls])
def test_an_unseen_level_is_the_average_level(function, tmp_path):
    regkit.save(function("y ~ z * h", COMPLETE, weights="w").at("best"), tmp_path / "model.json")
    rows = pd.DataFrame({"z": 2.0, "h": ["u", "v", "w", "new"]})
    predictions = regkit.load(tmp_path / "model.json").predict(rows)
    expected = np.average(predictions["prediction"][:3], weights=COMPLETE.groupby("h").w.sum())
    assert predictions["prediction"][3] == pytest.approx(expected)
    assert "average level" in predictions["remark"][3]
    assert np.isnan(regkit.ols("y ~ z * h", COMPLETE).predict(rows)["prediction"][3])


def test_costly_columns_and_the_option_are_named():
    (note,) = [note for note in regkit.lasso("y ~ x + z", FRAME).notes if note.code == "imputable"]
    assert "in x cost" in str(note) and 'missing="impute_mean"' in str(note)
    assert all(note.code != "imputable" for note in regkit.ols("x ~ z", FRAME).notes)
    disjoint = COMPLETE.assign(x=COMPLETE.x.mask(FOLDS < 2), z=COMPLETE.z.mask(FOLDS >= 2))
    with pytest.raises(regkit.RegkitError, match=r"in x and z cost 100%.*impute_mean"):
        regkit.lasso("y ~ x + z", disjoint)


def test_empty_columns_and_infinite_values_are_not_imputed():
    frame = FRAME[["y", "x", "z"]].assign(empty=np.nan, blank=pd.Series(dtype="str"))
    frame.loc[0, "z"] = np.inf
    fit = regkit.ols("y ~ .", frame, missing="impute_mean")
    assert list(fit.coefficients.index) == ["Intercept", "x", "z", "missing(x)"]
    assert fit.design.means["x"] == pytest.approx(frame.x[1:].mean())


def test_the_contest_and_the_command_line_keep_every_row(tmp_path, capsys):
    assert regkit.contest("y ~ x + g", FRAME, missing="impute_mean", folds=3).sample.n == ROW_COUNT
    FRAME.to_csv(tmp_path / "rows.csv", index=False)
    outputs = ["--report", tmp_path / "report.html", "--script", tmp_path / "script.py"]
    for missing in ("impute-mean", "impute_multiple"):
        assert (
            main(
                [
                    "fit",
                    *map(
                        str, [tmp_path / "rows.csv", "y ~ x + g", "--missing-predictors", missing, *outputs]
                    ),
                ]
            )
            == 0
        )
        assert f"{ROW_COUNT} rows" in capsys.readouterr().out
        assert missing.replace("-", "_") in (tmp_path / "script.py").read_text(encoding="utf-8")


def test_the_line_of_one_imputed_predictor_is_that_of_its_observed_rows():
    imputed, observed = (regkit.ols("y ~ x", FRAME, missing=missing) for missing in ("impute_mean", "drop"))
    assert str(curves.format_equation(imputed)) == str(curves.format_equation(observed))
    assert len(curves.describe_slopes(imputed)) == 1


@pytest.mark.parametrize("complete_count", [1, 3])
def test_an_error_on_too_few_complete_rows_names_the_option(complete_count):
    frame = COMPLETE.assign(x=COMPLETE.x[:complete_count])
    with pytest.raises(regkit.RegkitError, match=r"values in x cost .*impute_mean"):
        regkit.ols("y ~ x + z", frame)


def test_the_chart_of_an_imputed_predictor_has_its_line():
    fit = regkit.ols("y ~ x", FRAME, missing="impute_mean")
    line = regkit.figures.line_plot(fit).data[-1]
    intercept, slope = np.polynomial.polynomial.polyfit(FRAME.x.dropna(), FRAME.y[FRAME.x.notna()], 1)
    assert len(line.x) > 1
    np.testing.assert_allclose(line.y, intercept + slope * np.asarray(line.x), rtol=1e-5, equal_nan=False)


@pytest.mark.parametrize("seed", range(6))
def test_a_column_that_is_constant_in_a_fold_once_imputed_has_no_slope_there(seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"y": rng.normal(size=200), "b": np.where(rng.random(200) < 0.3, np.nan, 0.7)})
    frame.loc[0, "b"] = 5.1
    fold_labels, is_missing = np.arange(200) % 2, frame["b"].isna()
    path = regkit.ridge("y ~ b", frame, missing="impute_mean", folds=fold_labels, penalties=[1e-12])

    squared_errors = []
    for fold in (0, 1):
        is_training = fold_labels != fold
        filled = frame["b"].fillna(frame["b"][is_training].mean())
        x = np.column_stack([np.ones(200), is_missing, *([filled] if is_training[0] else [])])
        estimates = np.linalg.lstsq(x[is_training], frame["y"][is_training])[0]
        squared_errors.extend((frame["y"] - x @ estimates)[~is_training] ** 2)
    assert path.cv["mse"].iloc[0] == pytest.approx(np.mean(squared_errors))
