"""Test fold assignment, and that no fold's model depends on its held-out rows."""

import pickle
from functools import reduce
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import regkit
from regkit.models.validation.folds import build_frame_and_folds, merge_fold_moments
from regkit.solvers.paths.methods import ComponentMethod, PenalizedMethod
from regkit.solvers.paths.tuning import tune

PENALTY_OPTIONS = {"penalties": [0.5, 0.05]}
METHODS = [
    (regkit.lasso, PENALTY_OPTIONS),
    (regkit.ridge, PENALTY_OPTIONS),
    (regkit.elastic_net, PENALTY_OPTIONS),
    (regkit.pcr, {"components": 2}),
    (regkit.pls, {"components": 2}),
]
# One shape for each solver input: cross-products, rows with a Gram matrix, and wide rows.
SHAPES = [(60, 5), (60, 45), (24, 70)]


def simulate_frame(n, p, seed=0, signal=1):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, p))
    y = signal * (x[:, 0] - x[:, 1]) + rng.normal(size=n)
    # The last column is constant when row 2 is held out.
    x[:, -1] = 0.1 + 7 * (np.arange(n) == 2)
    return pd.DataFrame(x).add_prefix("x").assign(y=y, w=rng.uniform(0.5, 2, n))


def compute_refit_residuals(method, frame, splits, value, **options):
    """Return held-out residuals at tuning `value` by refitting on each (training, test) mask pair."""
    residuals = pd.Series(np.nan, frame.index)
    for training_mask, test_mask in splits:
        model = method("y ~ .", frame[training_mask], folds=None, **options).at(value)
        residuals[test_mask] = frame["y"][test_mask] - model.predict(frame[test_mask])["prediction"]
    return residuals


@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize(("method", "options"), METHODS)
def test_each_fold_matches_a_refit_on_its_training_rows(method, options, shape):
    frame, fold_labels = simulate_frame(*shape), np.arange(shape[0]) % 3
    path = method("y ~ .", frame, weights="w", folds=fold_labels, **options)
    value, splits = path.values[-1], [(fold_labels != k, fold_labels == k) for k in range(3)]
    expected = compute_refit_residuals(method, frame, splits, value, weights="w", **options)
    assert_allclose(path.at(value).compute_held_out_residuals(), expected, atol=1e-8)
    assert path.cv["mse"][value] == pytest.approx(np.average(expected**2, weights=frame["w"]))


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_time_folds_train_on_earlier_rows_only(shape):
    frame = simulate_frame(*shape).drop(columns="w")
    rank = np.random.default_rng(1).permutation(len(frame))
    dated = frame.assign(day=pd.Timestamp("2020-01-01") + pd.to_timedelta(rank // 2, "D"))
    path, time_block = (
        regkit.lasso("y ~ .", dated, time="day", folds=2, **PENALTY_OPTIONS),
        rank * 3 // len(frame),
    )
    splits = [(time_block < k, time_block == k) for k in (1, 2)]
    expected = compute_refit_residuals(regkit.lasso, frame, splits, 0.05, **PENALTY_OPTIONS)
    assert_allclose(path.at(0.05).compute_held_out_residuals(), expected, atol=1e-8)
    held_out_r2 = 1 - (expected**2).mean() / frame["y"][time_block > 0].var(ddof=0)
    assert path.errors["cv_r2"][0.05] == pytest.approx(held_out_r2)


@pytest.mark.parametrize("shape", [(20, 5), (12, 60)], ids=str)
@pytest.mark.parametrize("options", [{}, {"standardize": False}, {"unpenalized": ["x0", "x2"]}], ids=str)
def test_ridge_leave_one_out_equals_refitting(shape, options):
    frame, options = simulate_frame(*shape), {"weights": "w", **PENALTY_OPTIONS, **options}
    path = regkit.ridge("y ~ .", frame, folds="loo", **options)
    splits = [(frame.index != row, frame.index == row) for row in frame.index]
    expected = compute_refit_residuals(regkit.ridge, frame, splits, 0.5, **options)
    assert_allclose(path.at(0.5).compute_held_out_residuals(), expected, atol=1e-9)
    assert path.cv["mse"][0.5] == pytest.approx(np.average(expected**2, weights=frame["w"]))


def test_only_ridge_supports_leave_one_out_on_many_rows():
    frame = simulate_frame(6_000, 4).drop(columns=["w", "x3"])
    x = np.c_[np.ones(len(frame)), frame.drop(columns="y")]
    press = (frame["y"] - x @ np.linalg.lstsq(x, frame["y"])[0]) / (1 - (np.linalg.qr(x)[0] ** 2).sum(axis=1))
    assert regkit.ridge("y ~ .", frame, folds="loo", penalties=1e-10).cv["mse"].item() == pytest.approx(
        (press**2).mean()
    )
    with pytest.raises(regkit.RegkitError, match="limit"):
        regkit.lasso("y ~ .", frame, folds="loo")


@pytest.mark.parametrize("n", [11, 263, 5_000])
def test_random_folds_are_balanced_seeded_and_unrelated_to_position(n):
    frame = simulate_frame(n, 3)
    codes = [
        folds.assign_rows(model_frame.rows)
        for model_frame, folds in (build_frame_and_folds("y ~ .", frame, seed=s) for s in (0, 0, 1))
    ]
    assert np.ptp(np.bincount(codes[0], minlength=10)) <= 1
    assert (codes[0] == codes[1]).all()
    # Adjacent rows, and the same row under two seeds, share a fold with probability 0.1.
    for first, second in [
        (codes[0], codes[2]),
        (codes[0][1:], codes[0][:-1]),
        (codes[2][16:], codes[2][:-16]),
    ]:
        assert abs((first == second).sum() - len(first) / 10) <= 4 * np.sqrt(n * 0.09)


def test_each_group_is_in_one_fold():
    frame = simulate_frame(90, 3).assign(site=lambda frame: [f"s{row % 13}" for row in frame.index])
    model_frame, folds = build_frame_and_folds("y ~ .", frame, groups="site", folds=5)
    by_site = pd.Series(folds.assign_rows(model_frame.rows)).groupby(frame["site"])
    assert (by_site.nunique() == 1).all()
    assert sorted(by_site.first().value_counts()) == [2, 2, 3, 3, 3]
    assert "fewer_folds" in [
        note.code for note in regkit.lasso("y ~ .", frame, groups="site", folds=20).notes
    ]


def test_fold_moments_are_invariant_to_block_boundaries():
    frame = simulate_frame(60_000, 4).assign(x0=lambda frame: frame.index + 1.7e12)
    model_frame, folds = build_frame_and_folds("y ~ .", frame, weights="w", folds=4)
    summarise, rows, boundaries = (
        pickle.loads(pickle.dumps(folds.compute_fold_moments)),
        model_frame.rows,
        [0, 0, 1, 3, 777, 60_000],
    )
    merged_moments = reduce(
        merge_fold_moments, (summarise(rows.slice_rows(*bounds)) for bounds in pairwise(boundaries))
    )
    for fold, direct_moments in enumerate(folds.build_split(model_frame).folds):
        test_mask = folds.assign_rows(rows) == fold
        z = np.c_[rows.x, rows.y][test_mask]
        expected = np.cov(z - z[0], rowvar=False, aweights=rows.weights[test_mask], ddof=0)
        for moments in (direct_moments, merged_moments[fold]):
            assert moments.n == test_mask.sum()
            assert_allclose(moments.cross_products / moments.total_weight, expected, rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize(
    ("method", "fit_path"), [(PenalizedMethod(1.0), regkit.lasso), (ComponentMethod("pls"), regkit.pls)]
)
def test_tuning_without_a_fold_is_a_path_on_the_other_rows(shape, method, fit_path):
    frame, fold_labels = simulate_frame(*shape), np.arange(shape[0]) % 4
    model_frame, folds = build_frame_and_folds("y ~ .", frame, folds=fold_labels)
    inner_path = tune(method, folds.build_split(model_frame).without(1))
    expected = fit_path("y ~ .", frame[fold_labels != 1], folds=fold_labels[fold_labels != 1])
    assert_allclose(inner_path.validation.mse, expected.cv["mse"], rtol=1e-6)


@pytest.mark.parametrize("method", [method for method, _options in METHODS])
@pytest.mark.parametrize("shape", [(200, 20), (60, 300)], ids=str)
def test_noise_is_not_predictable(method, shape):
    paths = [method("y ~ .", simulate_frame(*shape, seed, signal=0)) for seed in range(8)]
    assert np.mean([path.at().statistics["cv_r2"] for path in paths]) < 0.04
    assert sum("no_signal" in [note.code for note in path.notes] for path in paths) >= 7
