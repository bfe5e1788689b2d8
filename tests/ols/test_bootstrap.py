"""The wild bootstrap."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import regkit
from regkit.cli import main
from tests.ols.test_weight_types import PANEL


def test_bootstrap_agrees_with_refitted_replicates():
    x = np.column_stack([np.ones(len(PANEL)), PANEL["x"]])
    inverse, y = np.linalg.pinv(x), PANEL["y"].to_numpy()
    fitted, leverage = x @ inverse @ y, np.diag(x @ inverse)
    multipliers = np.random.default_rng(1).standard_normal((5000, len(y)))
    replicates = (fitted + multipliers * (y - fitted) / np.sqrt(1 - leverage)) @ inverse.T
    fit = regkit.ols("y ~ x", PANEL, covariance="bootstrap")
    assert_allclose(fit.coefficients["std_error"], replicates.std(axis=0), rtol=0.04)


@pytest.mark.parametrize(
    ("formula", "options"),
    [("y ~ x", {"groups": "firm"}), ("y ~ x", {"time": "year"}), ("y ~ x | year", {"cluster": "firm"})],
)
def test_bootstrap_is_seeded_and_follows_the_structure(formula, options):
    first, repeated, other = (
        regkit.ols(formula, PANEL, covariance="bootstrap", seed=seed, **options) for seed in (1, 1, 2)
    )
    assert first.coefficients.equals(repeated.coefficients)
    assert not first.coefficients.equals(other.coefficients) and "Wild bootstrap" in repr(first)
    expected = regkit.ols(formula, PANEL, **options).coefficients["std_error"]
    assert_allclose(first.coefficients["std_error"], expected, rtol=0.03)


def test_command_line_bootstrap_needs_no_clusters(capsys):
    flags = ["--weights", "1/TV", "--weight-type", "sampling", "--covariance", "bootstrap", "--seed", "3"]
    assert not main(["fit", "advertising", "Sales ~ TV", *flags])
    assert "Wild bootstrap" in capsys.readouterr().out
