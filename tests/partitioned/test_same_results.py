"""Results for any partitioning equal the in-memory results, which other tests compare with R."""

import numpy as np
import pandas as pd
import pytest

import regkit
from regkit import RegkitError
from regkit.models.validation.folds import build_frame_and_folds
from regkit.tables import Compute, Filter, MarkMissing, MergeLevels, SetKind
from tests.partitioned.tables import FORMULA, assert_close, format_notes, make_sales, partition_frame

FRAME = make_sales()
PARTITION_BOUNDS = [(), (0, 0, 1, 2, 450, 450, 888, 900), (5, 6, 300, 899)]
BLOCKS = partition_frame(FRAME, *PARTITION_BOUNDS[1])

pytestmark = pytest.mark.usefixtures("small_sample_limits")


@pytest.mark.parametrize("bounds", PARTITION_BOUNDS)
def test_least_squares(bounds):
    expected, fit = (
        regkit.ols(FORMULA, data, weights="w") for data in (FRAME, partition_frame(FRAME, *bounds))
    )
    for name in ("coefficients", "statistics", "terms", "standardized", "alone", "loo_r2"):
        assert_close(getattr(fit, name), getattr(expected, name))
    assert "city[Lyon]" in fit.coefficients.index
    assert format_notes(fit.notes) == format_notes(expected.notes)


@pytest.mark.parametrize(
    "options",
    [
        *({"covariance": kind} for kind in ("hc1", "hc3")),
        *({"covariance": kind, "lags": 5} for kind in ("hac", "hac_rows")),
        {"covariance": "hac", "groups": "city", "time": "shop"},
        {"groups": "shop", "cluster": "city"},
        *({"covariance": "cluster", "cluster": name} for name in ("shop", "city")),
    ],
    ids=str,
)
def test_robust_errors(options):
    expected, fit = (regkit.ols("y ~ x + z", data, **options) for data in (FRAME, BLOCKS))
    assert_close(fit.coefficients, expected.coefficients)
    assert_close(fit.terms, expected.terms)


@pytest.mark.parametrize(
    ("method", "options"),
    [
        ("lasso", {"weights": "w", "seed": 3}),
        ("ridge", {"groups": "shop"}),
        ("elastic_net", {"time": "when", "folds": 4}),
        ("pcr", {"folds": np.arange(len(FRAME)) % 7}),
        ("pls", {}),
    ],
)
def test_paths(method, options):
    expected, path = (
        getattr(regkit, method)("y ~ x + city + z", data, **options) for data in (FRAME, BLOCKS)
    )
    assert_close(path.estimates.to_numpy(), expected.estimates.to_numpy())
    assert_close(path.cv.to_numpy(), expected.cv.to_numpy())
    sampled_positions = expected.sample.index.get_indexer(path.sample.index)
    assert_close(
        path.at().compute_held_out_residuals(), expected.at().compute_held_out_residuals()[sampled_positions]
    )
    assert_close(path.at().predict(FRAME[:8]), expected.at().predict(FRAME[:8]))


def test_sampled_rows_and_folds_are_independent_of_partitioning():
    (expected, plan), *partitioned_results = (
        build_frame_and_folds(FORMULA, data)
        for data in (FRAME, *(partition_frame(FRAME, *bounds) for bounds in PARTITION_BOUNDS))
    )
    folds = pd.Series(plan.assign_rows(expected.rows), expected.index)
    for model_frame, plan in partitioned_results:
        assert model_frame.index[model_frame.typical].equals(
            partitioned_results[0][0].index[partitioned_results[0][0].typical]
        )
        assert plan.assign_rows(model_frame.rows).tolist() == folds[model_frame.index].tolist()


def test_observations_are_a_labelled_sample_with_the_most_influential_rows():
    expected, fit = (
        regkit.ols(FORMULA, data).observations
        for data in (FRAME.set_index(FRAME.index * 3), partition_frame(FRAME.set_index(FRAME.index * 3), 400))
    )
    assert 150 < len(fit) < 250
    assert_close(fit, expected.loc[fit.index])
    for measure in ("leverage", "studentized", "cooks_distance", "dffits"):
        assert expected[measure].abs().nlargest(5).index.isin(fit.index).all()
    assert "a random sample of 150" in str(regkit.ols(FORMULA, BLOCKS))


def test_checks():
    frame = make_sales(6000)
    frame.loc[4321, ["x", "y"]] = 9, -300
    expected, actual = (
        regkit.diagnose(regkit.ols(FORMULA, data)) for data in (frame, partition_frame(frame, 10, 3000))
    )
    for name, check in expected.items():
        assert (actual[name].verdict, str(actual[name].finding)) == (check.verdict, str(check.finding))
        assert_close(actual[name].statistic, check.statistic)
    assert actual["influence"].remedies[0].excluded == (4321,)


def test_predictions_use_every_row():
    in_memory_fit, fit = (regkit.ols("log(y) ~ x + z + city", data, weights="w") for data in (FRAME, BLOCKS))
    new_rows = FRAME.drop(columns="w").assign(x=FRAME.x * 1.2)
    expected = in_memory_fit.predict(new_rows)
    for actual in (fit.predict(new_rows), fit.predict(partition_frame(new_rows, 0, 77)).compute()):
        assert_close(actual, expected)
        assert actual["remark"].tolist() == expected["remark"].tolist()


def test_quantiles_approximate_a_large_set_of_residuals(monkeypatch):
    monkeypatch.setattr("regkit.design.partitioned.model_frame.QUANTILE_COUNT", 5000)
    frame = make_sales(20_000)
    expected, path = (
        regkit.ridge("log(y) ~ x + city", data).at() for data in (frame, partition_frame(frame, 7000))
    )
    assert_close(path.predict(frame[:3]), expected.predict(frame[:3]), 1e-4)


def test_comparison_on_common_rows():
    expected, actual = (
        regkit.compare(
            {
                "small": regkit.ols("y ~ z", data),
                "large": regkit.ols("y ~ x + poly(z, 2)", data),
                "log": regkit.ols("log(y) ~ x", data),
                "lasso": regkit.lasso("y ~ x + z + city", data),
            },
            folds=3,
        )
        for data in (FRAME, partition_frame(FRAME, 400))
    )
    assert_close(actual.statistics, expected.statistics)
    assert_close(actual.tests, expected.tests)
    assert len(actual.tests) == 1
    assert format_notes(actual.notes) == format_notes(expected.notes)


def test_contest_selection_and_stability():
    frame, formula = make_sales(6000), "y ~ x + z + city + w"
    blocks = partition_frame(frame, 2500)
    assert_close(*(regkit.contest(formula, data, folds=3).ranking.table for data in (blocks, frame)))
    assert_close(*(regkit.select(formula, data, criterion="cv").table for data in (blocks, frame)))
    assert_close(*(regkit.lasso(formula, data).stability(subsamples=10) for data in (blocks, frame)))


def test_timestamps_and_dependent_columns():
    start = 1.7e18 + np.arange(900) * 2.0**33
    frame = FRAME.assign(start=start, both=FRAME.x + FRAME.z, y=FRAME.y + np.arange(900) / 30)
    expected, fit = (
        regkit.ols("y ~ start + x + z + both", data) for data in (frame, partition_frame(frame, 1, 500))
    )
    assert_close(fit.coefficients, expected.coefficients)
    assert format_notes(fit.notes) == format_notes(expected.notes)
    assert fit.coefficients.loc["both"].isna().all()


def test_level_order_and_skipped_columns():
    frame = FRAME.assign(
        size=pd.Categorical.from_codes(2 - np.arange(900) // 300, ["small", "medium", "large"], ordered=True),
        name=[f"n{row}" for row in range(900)],
        nothing=np.nan,
    )
    formula = "y ~ . - shop + C(shop)"
    expected, fit = (regkit.ols(formula, data) for data in (frame, partition_frame(frame, 300, 600)))
    assert_close(fit.coefficients, expected.coefficients)
    assert format_notes(fit.notes) == format_notes(expected.notes)


def test_steps():
    steps = [
        MarkMissing("shop", ("7",)),
        Compute("ratio", "z / shop"),
        SetKind("shop", "category"),
        MergeLevels("city", ("Agen", "Lyon"), "Autre"),
        Filter("x > -1"),
    ]
    expected, table = (regkit.prepare(data, steps) for data in (FRAME, regkit.read_blocks(BLOCKS)))
    assert format_notes(table.notes) == format_notes(expected.notes)
    assert table.row_count == len(expected.frame)
    assert_close(*(regkit.ols("y ~ ratio + shop + city", data).coefficients for data in (table, expected)))
    assert MergeLevels.rarer_than(regkit.read_blocks(BLOCKS), "city", 20).levels == ("Agen",)


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ log(x)", {}),
        ("y ~ z", {"weights": "x"}),
        ("I(y * 0) ~ z", {}),
        ('y ~ C(city, reference="Pau")', {}),
    ],
)
def test_same_errors(formula, options):
    messages = []
    for data in (FRAME, BLOCKS):
        with pytest.raises(RegkitError) as error:
            regkit.ols(formula, data, **options)
        messages.append(str(error.value))
    assert messages[0] == messages[1]


def test_unsupported_operations_are_rejected(monkeypatch):
    fit = regkit.ols("y ~ x", BLOCKS)
    monkeypatch.setattr("regkit.design.partitioned.scan.MAX_GROUPS", 100)
    monkeypatch.setattr("regkit.models.validation.folds.MAX_FOLDS", 100)
    for action, error_pattern in [
        (lambda: regkit.ridge("y ~ x", BLOCKS, folds="loo"), "cannot leave out each row"),
        (lambda: regkit.ridge("y ~ x", BLOCKS, time="when"), "when has more than 100 different values"),
        (lambda: regkit.compare([fit, regkit.ols("y ~ x", FRAME)]), "that same table"),
        (lambda: regkit.ols("y ~ x", partition_frame(FRAME[:0], 0)), "no rows"),
        (lambda: fit.predict(regkit.read_blocks(BLOCKS)), "regkit predict"),
        (fit.summary, "all the rows in memory"),
    ]:
        with pytest.raises(RegkitError, match=error_pattern):
            action()


def test_a_frame_that_changes_between_passes_is_rejected():
    calls = iter(range(99))
    unstable_frame = partition_frame(FRAME).map_partitions(
        lambda partition: partition[next(calls) :], meta=FRAME[:0]
    )
    with pytest.raises(RegkitError, match="changed between two readings"):
        str(regkit.ols("y ~ x", unstable_frame, covariance="hc1"))


def test_changing_the_penalty_needs_no_data_pass(pass_log):
    table = regkit.read_blocks(BLOCKS)
    path = regkit.lasso("y ~ x + z + city", table)
    assert len(pass_log) == 2
    assert len(path.at().observations) > 150
    for candidate_path in (path, regkit.ridge("y ~ x + z + city", table), path.with_l1_ratio(0.3)):
        assert candidate_path.at(0.0123).statistics["cv_mse"] > 0
    assert len(path.at(0.0123).observations) > 150
    assert len(pass_log) == 3


def test_comparison_with_a_repeated_search():
    first, second = (
        regkit.compare([regkit.select("y ~ x + z + city", data).fit, regkit.ols("y ~ x", data)], folds=3)
        for data in (FRAME, BLOCKS)
    )
    assert_close(first.statistics["rmse"].to_numpy(), second.statistics["rmse"].to_numpy())


@pytest.mark.parametrize(("quantile_count", "tolerance"), [(10_000, 1e-9), (3000, 1e-3)])
def test_scaled_intervals_use_every_row_when_each_fold_has_its_own_design(
    monkeypatch, quantile_count, tolerance
):
    monkeypatch.setattr("regkit.design.partitioned.model_frame.QUANTILE_COUNT", quantile_count)
    frame = make_sales(4000)
    expected, model = (
        regkit.ridge("y ~ x + city", data, missing="impute_mean", folds=3).at(0.1)
        for data in (frame, partition_frame(frame, 0, 1500))
    )
    assert expected.predictor.intervals.error_scale is not None
    assert_close(model.predict(frame[:8]), expected.predict(frame[:8]), tolerance)


@pytest.mark.parametrize(("quantile_count", "tolerance"), [(10_000, 1e-9), (3000, 1e-4)])
def test_scaled_intervals_of_robust_least_squares_use_every_row(monkeypatch, quantile_count, tolerance):
    monkeypatch.setattr("regkit.design.partitioned.model_frame.QUANTILE_COUNT", quantile_count)
    frame = make_sales(4000)
    expected, fit = (
        regkit.ols("y ~ x + city", data, weights="w", covariance="hc3")
        for data in (frame, partition_frame(frame, 0, 1500))
    )
    assert expected.predictor.intervals.error_scale is not None
    assert_close(fit.predict(frame[:3]), expected.predict(frame[:3]), tolerance)
