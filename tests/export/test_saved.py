import json
from dataclasses import fields, replace

import pandas as pd
import pytest

import regkit
from regkit import RegkitError
from regkit.analysis import ModelSpec, NamedModelSpec, Source
from regkit.limits import Limits, limited
from regkit.models.prediction.scoring import score_file
from regkit.storage.replay import build_description, transfer_analysis
from regkit.storage.saved import deserialize_analysis, serialize_analysis
from regkit.tables import Filter
from tests.export import analyses
from tests.export.analyses import SPECS, encode_csv, fit_houses, make_houses


def make_edge_case_rows():
    new_rows = make_houses(30, seed=5)
    new_rows.loc[1, "city"], new_rows.loc[2, "area"], new_rows.loc[3, "area"] = "Brest", 900, 21
    return new_rows


@pytest.mark.parametrize("key", SPECS)
def test_a_saved_model_predicts_as_the_fitted_one(key):
    fitted_analysis = fit_houses(key)
    saved = deserialize_analysis(serialize_analysis(fitted_analysis))
    assert saved.analysis == fitted_analysis.analysis
    new_rows = regkit.read_table(encode_csv(make_edge_case_rows()))
    pd.testing.assert_frame_equal(saved.predict(new_rows, 0.8), fitted_analysis.model.predict(new_rows, 0.8))
    pd.testing.assert_series_equal(
        saved.coefficients["estimate"], fitted_analysis.model.coefficients["estimate"]
    )


@pytest.mark.parametrize("fitted_analysis", [analyses.fit_injection_data, lambda: fit_houses("crossed")])
def test_a_saved_model_reproduces_the_fitted_values(fitted_analysis):
    fitted_analysis = fitted_analysis()
    fitted = fitted_analysis.model.observations["fitted"]
    actual = deserialize_analysis(serialize_analysis(fitted_analysis)).predict(fitted_analysis.raw_table)[
        "prediction"
    ]
    assert actual[fitted.index].tolist() == pytest.approx(fitted.tolist())


def test_a_saved_file_contains_no_rows():
    fitted_analysis = analyses.fit_file(
        encode_csv(make_houses()), SPECS["ols"], (Filter('owner != "nobody"', strict=False),), (2, 30)
    )
    assert b"Owner" not in serialize_analysis(fitted_analysis)
    assert len(serialize_analysis(analyses.fit_file(encode_csv(make_houses(20_000)), SPECS["ols"]))) < 6_000


def test_a_saved_file_contains_every_field():
    fitted_analysis = fit_houses("ols")
    analysis, document = fitted_analysis.analysis, json.loads(serialize_analysis(fitted_analysis))
    # Counts are compared, since a stored name may differ from the runtime name.
    for stored, instance in [
        (document["analysis"], analysis),
        (document["analysis"]["reading"], analysis.reading),
        *zip(document["analysis"]["steps"], analysis.steps, strict=True),
    ]:
        assert len(stored.keys() - {"kind"}) == len(fields(instance))


@pytest.mark.parametrize(
    ("steps", "name", "error_pattern"),
    [([Filter("area > 0")] * 201, "a", "201 steps.*limit of 200"), ([], "a" * 1001, "name is not valid")],
    ids=["steps", "name"],
)
def test_save_refuses_what_load_would(steps, name, error_pattern, tmp_path):
    table = regkit.prepare(regkit.read_table(encode_csv(make_houses()), name=name), steps)
    with pytest.raises(RegkitError, match=f"cannot be saved.*{error_pattern}"):
        regkit.save(regkit.ols("price ~ area", table), tmp_path / "model.json")
    assert not list(tmp_path.iterdir())


def test_missing_codes_given_at_reading_apply_to_new_rows():
    fitted_analysis = analyses.fit_file(
        encode_csv(make_houses()), ModelSpec("price ~ age"), missing=("-999",)
    )
    scored = score_file(
        deserialize_analysis(serialize_analysis(fitted_analysis)).predictor, b"age\n10\n-999\n"
    )
    assert scored.predictions["prediction"].isna().tolist() == [False, True]


@pytest.mark.parametrize(
    "fit",
    [
        lambda data: regkit.ols("price ~ area * city", data, weights="rooms", covariance="hac", lags=2),
        lambda data: regkit.lasso("price ~ area + age + city", data, unpenalized="city", groups="code"),
        lambda data: regkit.ridge("price ~ area + age", data, penalties=[1, 5], folds=None).at(5),
        lambda data: regkit.elastic_net("price ~ area + age", data, l1_ratio=0.2).at(7.0, relaxed=True),
        lambda data: regkit.pls("price ~ area + age + rooms", data, time="sold", folds=3).at(2),
    ],
)
def test_a_library_result_is_saved_and_refitted(fit, tmp_path):
    result = fit(houses := make_houses().drop(index=4))
    model = result.at() if isinstance(result, regkit.Path) else result
    regkit.save(result, tmp_path / "model.json")
    saved = regkit.load(tmp_path / "model.json")
    pd.testing.assert_frame_equal(saved.predict(make_edge_case_rows()), model.predict(make_edge_case_rows()))
    pd.testing.assert_frame_equal(saved.refit(houses).coefficients, model.coefficients)
    assert "area" in repr(saved)


def test_save_and_load_errors_name_the_cause(tmp_path):
    with pytest.raises(RegkitError, match="needs a model"):
        regkit.save(make_houses(), tmp_path / "model.json")
    with pytest.raises(RegkitError, match="Cannot read"):
        regkit.load(tmp_path / "absent.json")
    with pytest.raises(RegkitError, match="Cannot write"):
        regkit.save(fit_houses("ols").model, tmp_path)


def transfer_to_frame(fitted_analysis, frame, **options):
    raw_table = regkit.read_table(encode_csv(frame), **options)
    source = Source("file", "newer.csv", raw_table.digest)
    analysis, notes = transfer_analysis(
        build_description(fitted_analysis.analysis, fitted_analysis.raw_table),
        source,
        raw_table,
        options and raw_table.reading,
    )
    return analysis, [note.code for note in notes]


def test_excluded_rows_stay_on_the_same_file():
    analysis, notes = transfer_to_frame(fit_houses("ols"), make_houses())
    assert (analysis.excluded, notes) == ((2, 30), [])


def test_excluded_rows_are_matched_by_name():
    analysis, notes = transfer_to_frame(fit_houses("ols"), make_houses()[::-1])
    assert (analysis.excluded, notes) == ((49, 77), ["exclusions_matched"])
    analysis, notes = transfer_to_frame(fit_houses("ols"), make_houses(), first_line=3)
    assert (analysis.excluded, notes) == ((1, 29), ["exclusions_matched"])


def test_a_missing_or_duplicate_name_excludes_nothing():
    newer_frame = make_houses().drop(index=2)
    newer_frame.loc[31, "owner"] = "Owner 030"
    analysis, notes = transfer_to_frame(fit_houses("ols"), newer_frame, label="owner")
    assert (analysis.excluded, notes) == ((), ["exclusions_dropped"])


def test_refit_reports_dropped_exclusions():
    fitted_analysis = analyses.fit_file(
        encode_csv(make_houses().drop(columns="owner")), SPECS["ols"], excluded=(2,)
    )
    model = deserialize_analysis(serialize_analysis(fitted_analysis)).refit(make_houses(100))
    assert model.statistics["n"] == 99 and "exclusions_dropped" in [note.code for note in model.notes]


def test_last_line_does_not_truncate_a_newer_file():
    analysis, notes = transfer_to_frame(
        analyses.fit_file(encode_csv(make_houses()), SPECS["ols"], last_line=50), make_houses(100)
    )
    assert (analysis.reading.last_line, notes) == (None, ["last_line_dropped"])


def test_named_models_are_saved():
    fitted_analysis = fit_houses("ols")
    analysis = replace(fitted_analysis.analysis, kept=(NamedModelSpec("penalised", SPECS["free"]),))
    assert (
        deserialize_analysis(serialize_analysis(replace(fitted_analysis, analysis=analysis))).analysis
        == analysis
    )


@pytest.mark.parametrize(
    ("content", "error_pattern"),
    [
        (b"", "not an analysis"),
        (b"\x80\x04\x95", "not an analysis"),
        (b"[" * 100_000, "not an analysis"),
        (b'{"format": "regkit", "version": 3, "new": 1}', "format 3.*Update regkit"),
        (b" " * 1_000_001, "limited to 1 MB"),
        (b"[" * 700_000, "limited to 600,000 values"),
    ],
    ids=range(6),
)
def test_invalid_files_are_rejected(content, error_pattern):
    with limited(Limits(file_mb=1, terms=100)), pytest.raises(RegkitError, match=error_pattern):
        deserialize_analysis(content)


@pytest.mark.parametrize(
    ("field_path", "value"),
    [
        ("analysis.model.options.level", 1.5),
        ("analysis.model.options.folds", 1),
        ("analysis.model.options.seed", "0"),
        ("analysis.model.options.tuning", float("nan")),
        ("analysis.model.method", "system"),
        ("analysis.model.surprise", 1),
        ("analysis.model.options.surprise", 1),
        ("analysis.model.options.formula", "price ~ age"),
        ("analysis.reading.header", "1"),
        ("analysis.reading.surprise", 1),
        ("analysis.steps", [{"kind": "surprise"}]),
        ("analysis.steps", [{"kind": "filter", "condition": 1}]),
        ("analysis.model", None),
        ("analysis.source", {"kind": "example", "name": "../../secret", "digest": ""}),
        ("analysis.excluded", [-1, 2]),
        ("row_keys", ["0" * 16]),
        ("model.slopes", [1.0]),
        ("model.height", float("inf")),
        ("model.design.terms", [[1], [0]]),
        ("model.intervals.factor.rows", 2**40),
        ("model.intervals.df", 0),
        ("model.ranges.names", ["age"]),
    ],
)
def test_an_invalid_value_is_rejected(field_path, value):
    document = node = json.loads(serialize_analysis(fit_houses("ols")))
    *parent_keys, leaf_key = field_path.split(".")
    for name in parent_keys:
        node = node[name]
    node[leaf_key] = value
    with pytest.raises(RegkitError, match="damaged"):
        deserialize_analysis(json.dumps(document).encode())
