"""Check the routes that only larger inputs take against NumPy."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import regkit
from regkit.solvers.paths import partition
from regkit.solvers.paths.krylov import compute_leading_eigenpairs
from regkit.solvers.paths.row_space import compute_eigenpairs
from tests.paths.test_optimality import compute_kkt_violation, make_design


@pytest.mark.parametrize("fold_count", [1, 3])
def test_fold_moments_are_independent_of_the_thread_count(monkeypatch, fold_count):
    rng = np.random.default_rng(0)
    z, weights, codes = rng.normal(5, 1, (1500, 203)), rng.uniform(1, 2, 1500), np.arange(1500) % fold_count
    results = []
    for thread_count in (1, 3):
        monkeypatch.setattr(partition, "count_available_threads", lambda count=thread_count: count)
        results.append(partition.compute_fold_moments(z[:, :-1], z[:, -1], weights, codes))
    for fold in range(fold_count):
        expected = np.cov(z[codes == fold].T, aweights=weights[codes == fold], ddof=0)
        serial, parallel = (result[fold] for result in results)
        assert_allclose(parallel.cross_products / parallel.total_weight, expected, atol=1e-13)
        assert_array_equal(parallel.cross_products, serial.cross_products)


@pytest.mark.parametrize("repeated_rank", [None, 0, 3])
def test_leading_eigenpairs_include_repeated_eigenvalues(repeated_rank):
    eigenvalues = 10 * 0.98 ** np.arange(260)
    if repeated_rank is not None:
        eigenvalues[repeated_rank + 1] = eigenvalues[repeated_rank]
    basis = np.linalg.qr(np.random.default_rng(0).normal(size=(260, 260)))[0]
    gram = basis * eigenvalues @ basis.T
    values, vectors = compute_eigenpairs(gram, 6, badly_scaled=False)
    assert_allclose(values, eigenvalues[:6], rtol=1e-12)
    assert_allclose(vectors @ gram, values[:, None] * vectors, atol=1e-10)
    if repeated_rank is None:
        assert compute_leading_eigenpairs(gram, 6) is not None


@pytest.mark.parametrize("l1_ratio", [1, 0.5])
@pytest.mark.parametrize(
    ("kind", "n", "p"),
    [
        ("plain", 160, 150),
        ("duplicate", 150, 160),
        ("near", 300, 140),
        ("binary", 80, 1500),
        ("smooth", 60, 1500),
    ],
)
def test_screened_gradients_miss_no_column(kind, n, p, l1_ratio):
    frame = make_design(kind, n, p)
    path = regkit.elastic_net("y ~ .", frame, weights="w", l1_ratio=l1_ratio, folds=None)
    assert compute_kkt_violation(path, frame) < 1e-6


@pytest.mark.parametrize("method", [regkit.lasso, regkit.ridge, regkit.pcr, regkit.pls])
@pytest.mark.parametrize(("n", "p"), [(90, 14), (36, 120)], ids=["stacked folds", "row products"])
def test_held_out_errors_equal_those_of_separate_fits(method, n, p):
    frame, labels = make_design("constant", n, p), np.arange(n) % 3
    options = {"components": 5} if method in (regkit.pcr, regkit.pls) else {"penalties": [1, 0.3, 0.1]}
    path, squared_errors = method("y ~ .", frame, weights="w", folds=labels, **options), []
    for fold in range(3):
        estimates = method("y ~ .", frame[labels != fold], weights="w", folds=None, **options).estimates
        test_rows = frame[labels == fold]
        predictions = np.c_[np.ones(len(test_rows)), test_rows.filter(like="x")] @ estimates.to_numpy().T
        squared_errors.append(pd.DataFrame(predictions, test_rows.index).sub(test_rows["y"], axis=0) ** 2)
    expected = np.average(pd.concat(squared_errors).sort_index(), axis=0, weights=frame["w"])
    assert_allclose(path.cv["mse"], expected, rtol=1e-8)
