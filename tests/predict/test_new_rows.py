"""Test input coercion for new rows, extrapolation flags and file scoring."""

import dataclasses
import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import regkit
from regkit.messages import use_language
from regkit.models.prediction.scoring import score_file, score_table
from regkit.tables import Compute, Filter, MarkMissing, MergeLevels


@pytest.fixture(scope="module")
def frame():
    """Return rows where y = 2a + days + 10 × [code is 007] + 5 × flag exactly, and b is close to a."""
    rng = np.random.default_rng(0)
    a, days = rng.uniform(1, 10, 200), rng.integers(0, 100, 200)
    code, flag = rng.choice(["001", "007"], 200), rng.random(200) < 0.5
    columns = {"a": a, "b": a + rng.normal(0, 0.1, 200), "code": code, "flag": flag}
    columns["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D")
    return pd.DataFrame(columns).assign(y=2 * a + days + 10 * (code == "007") + 5 * flag)


@pytest.fixture(scope="module", params=["ols", "lasso", "pls"])
def model(request, frame):
    result = getattr(regkit, request.param)("y ~ log(a) + b + code + flag + day", frame)
    return result if request.param == "ols" else result.at()


ROW = {"a": 5.0, "b": 5.0, "code": "007", "flag": True, "day": pd.Timestamp("2024-01-11")}


def test_text_and_codes_are_read_as_the_training_columns(frame):
    fit = regkit.ols("y ~ a + code + flag + day", frame)
    text_row = {"a": " 5", "code": 7, "flag": "TRUE", "day": "2024-01-11", "extra": "x"}
    predictions = fit.predict(
        pd.DataFrame([ROW, text_row, ROW | {"code": "007 ", "flag": 1}], index=[3, 3, 1])
    )
    assert_allclose(predictions["prediction"], 35)
    assert predictions.index.tolist() == [3, 3, 1] and (predictions["remark"] == "").all()


@pytest.mark.parametrize(
    ("change", "expected_remark"),
    [
        ({"a": None}, "a is missing"),
        ({"a": ""}, "a is missing"),
        ({"a": -1.0}, "log(a) cannot be computed"),
        ({"b": np.inf}, "b is infinite"),
        ({"b": "1,234"}, "1,234, which is not a number"),
        ({"code": "009"}, "009, a level"),
        ({"code": None}, "code is missing"),
        ({"flag": "perhaps"}, "perhaps, a level"),
        ({"day": "01/02/2024"}, "not a date"),
        ({"day": 2024}, "not a date"),
    ],
)
def test_an_invalid_row_gets_a_remark_and_does_not_affect_other_rows(model, change, expected_remark):
    predictions = model.predict(pd.DataFrame([ROW, ROW | change]))
    assert predictions["prediction"][0] == pytest.approx(model.predict(pd.DataFrame([ROW]))["prediction"][0])
    is_rejected = model.method == "ols" or "a level" not in expected_remark
    assert (
        predictions.loc[1, "prediction":"pi_high"].isna().all() == is_rejected
        and expected_remark in predictions["remark"][1]
    )
    single_prediction = model.predict(pd.DataFrame([ROW | change])).iloc[0]
    assert (
        np.isnan(single_prediction["prediction"]) == is_rejected
        and expected_remark in single_prediction["remark"]
        and not single_prediction["extrapolates"]
    )


def test_no_rows_a_missing_column_and_a_bad_level(model):
    empty = model.predict(pd.DataFrame(columns=list(ROW)))
    assert list(empty) == ["prediction", "ci_low", "ci_high", "pi_low", "pi_high", "extrapolates", "remark"]
    assert empty.empty
    with pytest.raises(regkit.RegkitError, match="column code"):
        model.predict(pd.DataFrame([ROW]).drop(columns="code"))
    with pytest.raises(regkit.RegkitError, match="between 0 and 1"):
        model.predict(pd.DataFrame([ROW]), 95)


def test_extrapolation_is_flagged_even_when_each_value_is_in_range(model, frame):
    predictions = model.predict(pd.DataFrame([ROW, ROW | {"a": 11, "b": 11}, ROW | {"a": 2, "b": 9}]))
    assert (
        predictions["extrapolates"].tolist() == [False, True, True]
        and predictions["prediction"].notna().all()
    )
    assert "a is outside" in predictions["remark"][1] and "combination" in predictions["remark"][2]
    assert not model.predict(frame)["extrapolates"].any()


def test_a_level_with_one_row_does_not_hide_unusual_combinations(frame):
    rare = frame.assign(code=["rare", *frame["code"][1:]])
    assert regkit.ols("y ~ a + b + code", rare).predict(pd.DataFrame([ROW | {"a": 2}]))["extrapolates"][0]


def test_a_spectrum_of_an_unseen_shape_is_flagged():
    spectra = regkit.load_example("gasoline").frame
    model, columns = regkit.pls("octane ~ .", spectra).at(), spectra.columns.drop("octane")
    zigzag = np.where(np.arange(len(columns)) % 2, spectra[columns].min(), spectra[columns].max())
    assert "combination" in model.predict(pd.DataFrame([zigzag], columns=columns))["remark"][0]


def test_non_estimable_rows_have_no_prediction(frame):
    cells = frame[(frame["code"] == "001") | frame["flag"]]
    predictions = regkit.ols("y ~ a + day + code * flag", cells).predict(
        pd.DataFrame([ROW, ROW | {"flag": False}])
    )
    assert_allclose(predictions["prediction"], [35, np.nan])
    assert "no such combination" in predictions["remark"][1]
    aliased_fit = regkit.ols("y ~ a + b + total", frame.assign(total=frame["a"] + frame["b"]))
    predictions = aliased_fit.predict(pd.DataFrame([ROW | {"total": 10}, ROW | {"total": 10.01}]))
    assert predictions["prediction"].notna().tolist() == [True, False]


def test_steps_replay_without_the_response(frame):
    steps = [
        MarkMissing("a", ("-999",)),
        Compute("twice", "2 * a"),
        Compute("half", "y / 2"),
        MergeLevels("code", ("007",), "other"),
        Filter("b < 8"),
    ]
    fit = regkit.ols("y ~ twice + code + flag + day", regkit.prepare(frame, steps))
    predictions = fit.predict(pd.DataFrame([ROW | {"a": "5"}, ROW | {"a": -999}, ROW | {"b": 9}]))
    assert_allclose(predictions["prediction"], [35, np.nan, 35])
    assert predictions["extrapolates"].tolist() == [False, False, True]
    assert fit.predictor.inputs == ["code", "flag", "day", "a"]


def count_array_elements(value):
    if dataclasses.is_dataclass(value):
        return sum(count_array_elements(getattr(value, field.name)) for field in dataclasses.fields(value))
    return value.size if isinstance(value, np.ndarray) else 0


@pytest.mark.parametrize(("n", "p", "element_budget"), [(20_000, 3, 400), (60, 3000, 15 * 3000)])
def test_a_predictor_is_small(n, p, element_budget):
    data = pd.DataFrame(np.random.default_rng(0).lognormal(size=(n, p + 1))).add_prefix("x")
    assert count_array_elements(regkit.ridge("log(x0) ~ .", data).at().predictor) < 2 * element_budget


def test_a_scored_table_keeps_its_columns_even_when_scored_twice(model):
    new_rows = pd.DataFrame([ROW, ROW | {"a": None}], index=[9, 9])
    scored_once = score_table(model.predictor, new_rows)
    scored_twice = score_table(model.predictor, scored_once)
    pd.testing.assert_frame_equal(scored_twice[list(scored_once)], scored_once)
    pd.testing.assert_frame_equal(scored_once[list(new_rows)], new_rows)
    assert_allclose(scored_twice["prediction_2"], scored_once["prediction"])


def test_a_scored_file_uses_the_training_format_and_preserves_its_cells():
    lines = [
        f"{day}/02/2024;{x},5;{day + 2 * x + 1}"
        for day, x in zip(range(10, 20), [3, 1, 4, 1, 5, 9, 2, 6, 5, 3], strict=True)
    ]
    fit = regkit.ols("y ~ day + x", regkit.read_table(io.BytesIO("\n".join(["day;x;y", *lines]).encode())))
    scored = score_file(fit.predictor, io.BytesIO(b"id;x;day\n007;1,500;11/02/2024\n008;;12/02/2024\n"))
    assert_allclose(scored.predictions["prediction"], [14, np.nan])
    with use_language("fr"):
        assert scored.frame().iloc[0, :3].tolist() == ["007", "1,500", "11/02/2024"]
    assert scored.frame(workbook=True).iloc[0, :2].tolist() == ["007", 1.5]
    assert_allclose(fit.predict(pd.DataFrame({"x": ["1,5"], "day": ["11/02/2024"]}))["prediction"], 14)


def test_empty_rows_keep_their_position_in_a_scored_file(frame):
    predictor = regkit.ols("y ~ a", frame).predictor
    for content in (b"a\n2\n\n3\n4\n", b'a,note\n2,"two\nlines"\n,\n3,b\n4,c\n'):
        scored = score_file(predictor, io.BytesIO(content)).frame(workbook=True)
        assert_allclose(scored["a"], [2, np.nan, 3, 4])
        assert scored["remark"].tolist() == ["", "a is missing", "", ""]


def test_an_unparsable_cell_is_not_reported_as_missing():
    fit = regkit.ols("Sales ~ TV", regkit.load_example("advertising"))
    remarks = score_file(fit.predictor, io.BytesIO(b"id,TV\na,10\nb,lots\nc,\nd,30\n")).predictions["remark"]
    assert remarks.tolist() == ["", "TV cannot be read", "TV is missing", ""]
