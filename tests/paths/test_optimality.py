"""Recompute the KKT conditions from the rows and the reported estimates, on ill-conditioned designs."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import regkit
from regkit.solvers.paths import methods

SHAPES = [(60, 8), (300, 45), (50, 50), (25, 150)]


def make_design(kind, n, p, seed=0):
    """Return an `n` by `p` design of the given `kind`, with response `y` and weights `w`."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, p)) + rng.normal(size=(n, 1))
    if kind == "binary":
        x = (rng.random((n, p)) < 0.1) * 1.0
    if kind == "low rank":
        x = x[:, :5] @ rng.normal(size=(5, p))
    if kind == "smooth":
        x = x.cumsum(axis=1).cumsum(axis=1)
    y = x[:, :4] @ [2, -1, 1, 0.5] + rng.normal(size=n) * (kind != "exact")
    if kind == "duplicate":
        x[:, 4], x[:, 5], x[:, 6] = x[:, 0], -3 * x[:, 1], x[:, 0] + x[:, 2]
    if kind == "constant":
        x[:, 4], x[:, 5] = 0.1, np.arange(n) == 3
    if kind == "near":
        x[:, 4:8] = x[:, :4] + rng.normal(size=(n, 4)) * [1e-3, 1e-5, 1e-7, 1e-9]
    if kind == "large mean":
        x, y = x + 1e9, y + 1e6
    if kind == "units":
        x *= 10.0 ** rng.uniform(-4, 4, p)
    return pd.DataFrame(x).add_prefix("x").assign(y=y, w=rng.uniform(0.2, 3, n))


def compute_kkt_violation(path, frame, standardize=True, unpenalized=(), signs=frozendict()):
    """Return the largest KKT violation relative to λ, computed in extended precision.

    The error attributable to rounding the slopes to float64 is subtracted.
    """
    x = frame.filter(like="x").to_numpy(np.longdouble)
    y, w = frame["y"].to_numpy(np.longdouble), frame["w"].to_numpy(np.longdouble) / frame["w"].sum()
    x, y = x - x[0], y - y[0]
    x, y = x - w @ x, y - w @ y
    column_std = np.sqrt(w @ x**2)
    scale = np.where(column_std > 0, column_std, 1) if standardize else np.ones(len(column_std))
    slopes, penalties = path.estimates.to_numpy()[:, 1:], path.values.to_numpy()[:, None]
    penalised = ~frame.filter(like="x").columns.isin(unpenalized)
    l1 = penalties * path.l1_ratio * penalised
    l2 = penalties * (1 - path.l1_ratio) / np.sqrt(w @ y**2) * penalised
    kkt_residual = (y - slopes @ x.T) * w @ x / scale - l2 * slopes * scale - l1 * np.sign(slopes)
    rounding_tolerance = (
        1e-14 * (np.abs(slopes) @ column_std + np.sqrt(w @ y**2))[:, None] * column_std / scale
    )
    required_signs = np.array([{"+": 1, "-": -1}.get(signs.get(name), 0) for name in frame.filter(like="x")])
    assert (slopes * required_signs >= 0).all()
    # At its bound, a coefficient may have any gradient that points outside the feasible set.
    kkt_residual[(slopes == 0) & (kkt_residual * required_signs < 0)] = 0
    return ((np.abs(kkt_residual) - l1 * (slopes == 0) - rounding_tolerance) / penalties).max()


DESIGN_KINDS = [
    "plain",
    "duplicate",
    "constant",
    "near",
    "large mean",
    "units",
    "binary",
    "low rank",
    "smooth",
    "exact",
]


@pytest.mark.parametrize("kind", DESIGN_KINDS)
@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize("l1_ratio", [1, 0.5, 0.02, 0])
def test_every_penalty_is_optimal(kind, shape, l1_ratio):
    frame = make_design(kind, *shape)
    for standardize, unpenalized in [(True, []), (False, ["x0", "x4"])]:
        options = {"l1_ratio": l1_ratio, "standardize": standardize, "unpenalized": unpenalized}
        path = regkit.elastic_net("y ~ .", frame, weights="w", folds=3, **options)
        assert compute_kkt_violation(path, frame, standardize, unpenalized) < 1e-6
        assert path.optimality < 1e-6


@pytest.mark.parametrize("kind", ["plain", "duplicate", "binary", "smooth"])
@pytest.mark.parametrize("shape", [(30, 35), (30, 400)], ids=str)
def test_active_set_size_reaches_the_rank(kind, shape):
    frame = make_design(kind, *shape)
    path = regkit.lasso("y ~ .", frame, weights="w", penalties=[1e-2, 1e-7])
    assert compute_kkt_violation(path, frame) < 1e-6
    assert path.errors["kept"].iloc[-1] == 29


@pytest.mark.parametrize("l1_ratio", [0.3, 0.01])
def test_elastic_net_keeps_many_more_columns_than_rows(l1_ratio):
    frame = make_design("plain", 20, 3000)
    path = regkit.elastic_net("y ~ .", frame, weights="w", l1_ratio=l1_ratio, folds=2, unpenalized="x7")
    assert compute_kkt_violation(path, frame, unpenalized=["x7"]) < 1e-6
    assert path.errors["kept"].max() > 20


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_first_duplicate_keeps_the_effect(shape):
    frame = make_design("plain", *shape).drop(columns="w")
    original_path, duplicated_path = (
        regkit.lasso("y ~ .", frame),
        regkit.lasso("y ~ .", frame.assign(copy=frame["x0"])),
    )
    assert not duplicated_path.estimates["copy"].any()
    assert_allclose(duplicated_path.cv, original_path.cv, rtol=1e-7)


@pytest.mark.parametrize("method", [regkit.lasso, regkit.ridge, regkit.elastic_net, regkit.pcr, regkit.pls])
@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_path_is_scale_and_shift_invariant(method, shape):
    frame = (make_design("plain", *shape).drop(columns="w") * 64).round()
    transformed_frame = frame.assign(
        x0=frame["x0"] + 1.7e12, x1=frame["x1"] * 1e-9, x2=frame["x2"] * 1e9, y=frame["y"] + 1e10
    )
    path, transformed_path = method("y ~ .", frame), method("y ~ .", transformed_frame)
    assert_allclose(transformed_path.standardized, path.standardized, atol=1e-6)
    assert_allclose(transformed_path.cv, path.cv, rtol=1e-7)


@pytest.mark.parametrize("method", [regkit.pcr, regkit.pls])
@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize(
    ("kind", "n", "p", "rank"),
    [
        ("low rank", 60, 12, 5),
        ("low rank", 25, 150, 5),
        ("duplicate", 60, 9, 6),
        ("units", 60, 8, 8),
        ("units", 12, 60, 11),
    ],
)
def test_components_end_at_the_rank_with_least_squares(method, standardize, kind, n, p, rank):
    frame = make_design(kind, n, p).drop(columns="w")
    path = method("y ~ .", frame, components=50, standardize=standardize)
    x = frame.drop(columns="y")
    x, y = ((x - x.mean()) / x.std()).to_numpy(), frame["y"] - frame["y"].mean()
    assert len(path.values) == rank
    assert "rank" in [note.code for note in path.notes]
    residuals = y - x @ np.linalg.lstsq(x, y, rcond=1e-10)[0]
    assert_allclose(path.at(rank).observations["residual"], residuals, atol=1e-7)


@pytest.mark.parametrize("method", [regkit.lasso, regkit.ridge])
def test_no_penalty_is_least_squares(method):
    frame = make_design("plain", 50, 45).drop(columns="w")
    expected = np.linalg.lstsq(np.c_[np.ones(50), frame.drop(columns="y")], frame["y"])[0]
    assert_allclose(method("y ~ .", frame, penalties=[1, 0], folds=2).estimates.loc[0], expected, rtol=1e-8)


def test_non_convergence_adds_a_warning(monkeypatch):
    monkeypatch.setattr(
        methods, "solve_gram_path", lambda g, c, f, s, l1, l2: (np.zeros((len(l1), len(c))), l1 * 0 + 0.5)
    )
    model = regkit.lasso("y ~ .", make_design("plain", 60, 8)).at()
    assert any(note.code == "not_converged" and note.warning for note in model.notes)
