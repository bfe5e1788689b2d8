"""Profile intervals for the returns of saturating channels in a single series.

The delta method is too narrow here on two counts: a return is far from linear in the half-saturation point,
and Newey-West errors are biased down with many coefficients for few periods.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import stdtrit
lazy from scipy.linalg import orth, solveh_banded

from regkit.design.transforms import Adstock, Saturate
from regkit.models.model import Model
from regkit.solvers import Array

DECAY_GRID = np.linspace(0, 0.9, 13)
# Half-saturation points, as multiples of the mean stock.
HALF_SATURATION_GRID = np.geomspace(0.03, 100, 25)
CORRELATION_GRID = np.linspace(0, 0.95, 20)
# With more rows, the delta method is adequate and the grid is slow.
MAX_PROFILE_ROWS = 5000


@dataclass(frozen=True)
class ErrorModel:
    """AR(1) errors. `threshold` is their variance times the squared quantile of Student's t."""

    correlation: float
    threshold: float

    @classmethod
    def from_residuals(cls, residuals: Array, basis: Array, is_serial: bool, level: float) -> ErrorModel:
        """Match the moments of `residuals` to those of errors projected off the orthonormal `basis`."""
        row_count, rank = basis.shape
        padded = np.pad(basis, ((1, 1), (0, 0)))
        neighbours = (padded[2:] + padded[:-2]) / 2
        candidates = CORRELATION_GRID[: None if is_serial else 1]
        square_sums, lag_sums = np.empty((2, len(candidates)))
        for index, candidate in enumerate(candidates):
            correlated = _multiply_by_correlations(basis, candidate)
            gram = basis.T @ correlated
            square_sums[index] = row_count - np.trace(gram)
            lag_sums[index] = (row_count - 1) * candidate - 2 * np.sum(neighbours * correlated)
            lag_sums[index] += np.sum(gram * (basis.T @ neighbours))
        observed = residuals[1:] @ residuals[:-1] / (residuals @ residuals)
        correlation = float(np.interp(observed, lag_sums / square_sums, candidates))
        variance = residuals @ residuals / np.interp(correlation, candidates, square_sums)
        # The variance of a slow contrast is estimated from fewer effective rows.
        df = max((row_count - rank) * (1 - correlation) / (1 + correlation), 2)
        return cls(correlation, float(variance * stdtrit(df, (1 + level) / 2) ** 2))


def _multiply_by_correlations(columns: Array, correlation: float) -> Array:
    """Return R @ `columns`, where R[i, j] = `correlation` ** |i − j|."""
    # The inverse of R is tridiagonal.
    bands = np.tile([[-correlation], [1 + correlation**2]], len(columns))
    bands[1, [0, -1]] = 1
    return np.asarray(solveh_banded(bands / (1 - correlation**2), columns, check_finite=False))


def _build_basis(columns: Array) -> Array:
    norms = np.linalg.norm(columns, axis=0)
    return np.asarray(orth(columns[:, norms > 0] / norms[norms > 0], 1e-9))


def _find_channel_variable(model: Model, channel: str) -> Saturate | None:
    """Return `saturate(channel)` or `saturate(adstock(channel))` if it is the channel's only term."""
    indices = [index for index, names in enumerate(model.predictor.source_columns) if channel in names]
    if len(indices) != 1 or len(components := model.design.columns[indices[0]]) != 1:
        return None
    if not isinstance(variable := components[0][0], Saturate) or not variable.free_parameters:
        return None
    operand = variable.operand.operand if isinstance(variable.operand, Adstock) else variable.operand
    return variable if operand == channel else None


def _build_grid_features(model: Model, variable: Saturate, row_indices: np.ndarray) -> tuple[Array, Array]:
    """Return the term at each grid point, of shape (rows, points), and its derivative by log spend."""
    design, frame = model.design, model.sample.table.frame
    state, spend = design.states[variable], variable.evaluate(frame)
    stocks = spend[:, None]
    if isinstance(adstock := variable.operand, Adstock) and design.timeline:
        window = design.timeline.locate_rows(frame)
        decays = np.append(DECAY_GRID, state["decay"]) if adstock.decay is None else [adstock.decay]
        stocks = np.hstack([Adstock(adstock.operand, d).compute_series(spend, {}, window) for d in decays])
    stocks = stocks[row_indices, :, None]
    half_saturations = np.full((stocks.shape[1], 1), variable.half_saturation or state["half_saturation"])
    if variable.half_saturation is None:
        half_saturations = np.hstack([half_saturations, stocks.mean(axis=0) * HALF_SATURATION_GRID])
    features = (stocks / (stocks + half_saturations)).reshape(len(stocks), -1)
    return features, features * (1 - features)


def widen_returns(model: Model, returns: pd.DataFrame, level: float) -> pd.DataFrame:
    """Return rows of `model.estimate_returns`, with each interval extended to include the profile interval.

    That holds every return, over a grid of the channel's parameters, whose residual sum of squares is
    within a threshold of the least. The other channels are linearised, and the threshold allows for AR(1)
    errors. It needs an unweighted fit of an untransformed response, without groups.
    """
    returns, sample, design = returns.copy(), model.sample, model.design
    if (
        returns.empty
        or not design.free_parameters
        or sample.n > MAX_PROFILE_ROWS
        or any(
            (sample.groups, sample.cluster, sample.weights, design.formula.absorbed, design.imputed_columns)
        )
        or model.predictor.scale.inverse_steps
    ):
        return returns
    order = np.argsort(sample.rows.times) if sample.rows.times is not None else np.arange(sample.n)
    row_indices, x, y = np.flatnonzero(sample.used_mask)[order], sample.rows.x[order], sample.rows.y[order]
    values = design.read_values(sample.table.frame).take_rows(sample.used_mask)
    sensitivities = design.compute_sensitivities(values, model.equation, sample.centred)[order]
    jacobian = np.hstack([x, sensitivities, np.ones((len(x), int(design.formula.intercept)))])
    if not (residuals := y - model.equation(x)).any() or jacobian.shape[1] >= len(x):
        return returns
    errors = ErrorModel.from_residuals(residuals, _build_basis(jacobian), sample.time is not None, level)
    owners = [column[0][0] for column in design.columns] + [owner for owner, _name in design.free_parameters]
    for channel in returns.index:
        if np.isnan(returns.loc[channel, "roi"]) or not (variable := _find_channel_variable(model, channel)):
            continue
        features, derivatives = _build_grid_features(model, variable, row_indices)
        basis = _build_basis(
            np.delete(jacobian, [j for j, owner in enumerate(owners) if owner == variable], 1)
        )
        lows, highs, mask = _profile_coefficient(features, y, basis, errors)
        contributions, spend = features.sum(axis=0)[mask], returns.loc[channel, "spend"]
        multipliers = {
            "contribution": contributions,
            "roi": contributions / spend,
            "marginal_roi": derivatives.sum(axis=0)[mask] / spend,
        }
        for name, multiplier in multipliers.items():
            low, high = f"{name}_ci_low", f"{name}_ci_high"
            returns.loc[channel, low] = np.min(lows * multiplier, initial=returns.loc[channel, low])
            returns.loc[channel, high] = np.max(highs * multiplier, initial=returns.loc[channel, high])
    return returns


def _profile_coefficient(
    features: Array, y: Array, basis: Array, errors: ErrorModel
) -> tuple[Array, Array, np.ndarray]:
    """Return the coefficient's bounds for each column of `features` that fits well enough, and their mask."""
    features = features - basis @ (basis.T @ features)
    square_sums = np.maximum(np.sum(features**2, axis=0), np.finfo(float).tiny)
    coefficients = y @ features / square_sums
    explained = coefficients**2 * square_sums
    inflations = (
        np.sum(features * _multiply_by_correlations(features, errors.correlation), axis=0) / square_sums
    )
    slack = errors.threshold * inflations - (explained.max() - explained)
    mask = slack >= 0
    half_widths = np.sqrt(slack[mask] / square_sums[mask])
    return coefficients[mask] - half_widths, coefficients[mask] + half_widths, mask
