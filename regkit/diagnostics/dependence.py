"""Tests of dependence among residuals: between neighbours in time, and within repeated units.

Both statistics are ratios |Be|² / |e|² of the weighted residuals e, for a sparse matrix B. B takes
differences of neighbours for Durbin-Watson's d, and scaled sums by unit for the unit test.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, cast

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.special import betaincc, ndtr

from regkit.diagnostics.residual_summary import MAX_SMALL_SAMPLE_ROWS, ResidualSummary
from regkit.diagnostics.row_order import RowOrder, infer_row_orders
from regkit.expressions import find_columns, to_numbers
from regkit.models.estimators.least_squares.covariance import MAX_LAGS
from regkit.models.estimators.least_squares.fit import Fit
from regkit.models.estimators.least_squares.residuals import BlockResiduals
from regkit.solvers import Array
from regkit.tables.structure import Structure, detect_structure, find_unit_columns

type Codes = NDArray[np.intp]

# Below this many rows the Durbin-Watson p-value is exact, as in R's dwtest.
EXACT_TEST_ROW_LIMIT = 100
MAX_UNIT_COLUMNS = 3
# A column that forms runs of rows is a unit from this many levels.
MIN_RUN_LEVELS = 10
# In a large sample with more rows for each coefficient, the design hardly shifts the null distribution.
MIN_ROWS_PER_COEFFICIENT = 200
# The lags are chosen from a matrix of scores, up to this size.
MAX_SCORE_CELLS = 20_000_000


class SerialTest(NamedTuple):
    d: float
    # One-sided, against positive correlation.
    p_value: float
    # 1 − d / E(d), which is 0 under independence even if the model has a term for each unit.
    correlation: float


class UnitTest(NamedTuple):
    column: str
    f: float
    p_value: float
    # The intraclass correlation of the residuals.
    correlation: float
    mean_size: float


def _pair_neighbours(order: Codes, units: Codes | None) -> Codes:
    """Return the consecutive entries of `order` that are in the same unit, shape (2, pair_count)."""
    pairs = np.array([order[:-1], order[1:]])
    return pairs if units is None else pairs[:, (units[pairs[0]] == units[pairs[1]]) & (units[pairs[0]] >= 0)]


@dataclass(frozen=True, eq=False)
class RowDependence:
    """The declared or detected structure of the rows of a fit, and the tests that follow from it.

    Row indices refer to `fit.sample.rows`. For a partitioned table that is a sample of the rows.
    """

    residual_summary: ResidualSummary

    @property
    def fit(self) -> Fit:
        return self.residual_summary.fit

    @cached_property
    def structure(self) -> Structure:
        model_frame = self.fit.sample
        declared = Structure(model_frame.groups, model_frame.time)
        return detect_structure(model_frame.table, declared, find_columns(self.fit.design.formula.response))

    @cached_property
    def row_orders(self) -> list[RowOrder]:
        return infer_row_orders(self.fit)

    def _read_column(self, name: str) -> pd.Series:
        column, used_mask = self.fit.sample.table.frame[name], self.fit.sample.used_mask
        return column if used_mask.all() else column[used_mask]

    def _encode_units(self, name: str) -> Codes:
        """Return each row's unit code; -1 if it is missing, or if the row is sampled for being extreme."""
        all_codes = pd.factorize(self._read_column(name))[0]
        codes = np.full(len(all_codes), -1)
        codes[self.fit.sample.typical] = all_codes[self.fit.sample.typical]
        return codes

    @cached_property
    def units(self) -> dict[str, Codes]:
        """The codes of each column that may hold a repeated unit, the declared one first."""
        model_frame, names = self.fit.sample, [self.structure.groups, self.fit.sample.cluster]
        if self.structure.groups:
            names += find_unit_columns(model_frame.table, find_columns(self.fit.design.formula.response))
        if self.row_orders[0].kind != "response":
            names += [
                name
                for kind, name in self.row_orders
                if kind == "groups" and self.row_orders[0].kind != "time"
                if self._read_column(name).nunique() >= MIN_RUN_LEVELS
            ]
        unique_names = [name for name in dict.fromkeys(names) if name and name != self.structure.time]
        return {name: self._encode_units(name) for name in unique_names[:MAX_UNIT_COLUMNS]}

    @cached_property
    def time_pairs(self) -> Codes | None:
        """The neighbours in time within each unit; None if they are the neighbours in the table's order."""
        groups, time = self.structure.groups, self.structure.time
        if time is None:
            return None
        times, units = to_numbers(self._read_column(time)), self.units.get(groups or "")
        is_single_series = self.fit.sample.groups is None or units is None
        with np.errstate(invalid="ignore"):
            steps = np.diff(times)
        if is_single_series and ((steps > 0).all() or (steps < 0).all()):
            return None
        indices = np.arange(len(times))[self.fit.sample.typical]
        indices = indices[np.isfinite(times[indices])]
        keys, periods = pd.factorize(times[indices], sort=True)
        # Undeclared units that never share a time are parts of one series.
        if is_single_series and len(periods) == len(indices):
            units = None
        if units is not None:
            keys = keys + units[indices] * len(periods)
        order = np.argsort(keys)
        if not np.diff(keys[order]).all():
            # The fitted value breaks ties: unlike the row order, it is independent of the residual.
            order = np.lexsort([self.fit.observations["fitted"].to_numpy()[indices], keys])
        return _pair_neighbours(indices[order], units)

    @property
    def _neighbour_pairs(self) -> Codes:
        pairs = self.time_pairs
        return _pair_neighbours(np.arange(len(self.residuals)), None) if pairs is None else pairs

    @cached_property
    def residuals(self) -> Array:
        """The weighted residuals, scaled to a mean square of 1."""
        residuals = self.fit.sample.rows.apply_weights(self.fit.observations["residual"].to_numpy())
        return cast("Array", residuals / np.sqrt(self.fit.solution.rss / self.fit.sample.n))

    @cached_property
    def _coordinates(self) -> Array | None:
        """The design's orthonormal coordinates; None if they are unavailable or have a negligible effect."""
        n, rows, solution = self.fit.sample.n, self.fit.sample.rows, self.fit.solution
        if len(rows.y) < n or n > max(MAX_SMALL_SAMPLE_ROWS, MIN_ROWS_PER_COEFFICIENT * solution.rank):
            return None
        return BlockResiduals.from_solution(solution, rows).coordinates

    def _compute_ratio_moments(self, matrix: csr_array) -> tuple[float, float, float, int]:
        """Return |Be|² / |e|² for B = `matrix`, its mean and variance under independence, and the df of e.

        The moments are Durbin and Watson's (1950).
        """
        residuals, q = self.residuals, self._coordinates
        trace, trace_of_square = np.sum(matrix.data**2), np.sum((matrix @ matrix.T).data ** 2)
        if q is None:
            sampled_residuals = residuals[self.fit.sample.typical]
            df, total = len(sampled_residuals), sampled_residuals @ sampled_residuals
        else:
            df, total, image = self.fit.df_residual, residuals @ residuals, matrix @ q
            trace -= np.sum(image**2)
            trace_of_square += np.sum((image.T @ image) ** 2) - 2 * np.sum((matrix.T @ image) ** 2)
        variance = 2 * (trace_of_square - trace**2 / df) / (df * (df + 2))
        return float(np.sum((matrix @ residuals) ** 2) / (total or 1)), float(trace / df), float(variance), df

    @cached_property
    def serial_test(self) -> SerialTest:
        """The Durbin-Watson test along the time column, or else in the table's order."""
        n, pairs, q = self.fit.sample.n, self.time_pairs, self._coordinates
        if pairs is None and q is None:
            sums = self.residual_summary.sums
            d = float(sums["steps"] / sums["powers"][1])
            return SerialTest(d, float(ndtr((d - 2) * n**0.5 / 2)), 1 - d / 2)
        pairs = self._neighbour_pairs
        pair_count = pairs.shape[1]
        differences = csr_array(
            (np.tile([-1.0, 1.0], pair_count), pairs.T.ravel(), 2 * np.arange(pair_count + 1)),
            shape=(pair_count, len(self.residuals)),
        )
        d, mean, variance, df = self._compute_ratio_moments(differences)
        # With two periods and a term for each unit, d is a constant.
        if df < 2 or variance <= 1e-12 * mean**2 or mean < 1e-12:
            return SerialTest(d, np.nan, 0.0)
        p_value = float(ndtr((d - mean) / variance**0.5))
        if q is not None and n < EXACT_TEST_ROW_LIMIT:
            image = differences @ np.linalg.qr(q, mode="complete")[0][:, -df:]
            p_value = _compute_imhof_probability(np.linalg.eigvalsh(image.T @ image) - d)
        return SerialTest(d, p_value, max(1 - d / mean, -1.0))

    @cached_property
    def unit_tests(self) -> list[UnitTest]:
        """The test of each of `units` that the model does not absorb, with Bonferroni's correction."""
        tests = [test for name, codes in self.units.items() if (test := self._test_unit(name, codes))]
        return [test._replace(p_value=min(test.p_value * len(tests), 1.0)) for test in tests]

    def _test_unit(self, name: str, codes: Codes) -> UnitTest | None:
        """Test the share of the residual variance between units, by a beta law with its first two moments."""
        indices = np.flatnonzero(codes >= 0)
        counts = np.bincount(codes[indices])
        if np.count_nonzero(counts) < 2 or counts.max() < 2:
            return None
        sums = csr_array(
            (counts[codes[indices]] ** -0.5, (codes[indices], indices)), (len(counts), len(codes))
        )
        share, mean, variance, _df = self._compute_ratio_moments(sums)
        if not (1e-9 < mean < 1 - 1e-9 and 1e-9 * mean**2 < variance < mean * (1 - mean)) or share < 1e-12:
            return None
        concentration, share = mean * (1 - mean) / variance - 1, min(share, 1 - 1e-12)
        p_value = float(betaincc(mean * concentration, (1 - mean) * concentration, share))
        f, mean_size = share / (1 - share) * (1 - mean) / mean, len(indices) / np.count_nonzero(counts)
        return UnitTest(name, f, p_value, (f - 1) / (f - 1 + mean_size), mean_size)

    @cached_property
    def required_lag_count(self) -> int:
        """The Newey-West lags for the most persistent score, by Andrews's (1991) AR(1) rule; 0 if unknown."""
        rows, solution, (first, second) = self.fit.sample.rows, self.fit.solution, self._neighbour_pairs
        if not len(rows.y) == self.fit.sample.n <= MAX_SCORE_CELLS // solution.rank:
            return 0
        scores = BlockResiduals.from_solution(solution, rows).coordinates * self.residuals[:, None]
        scores = scores[:, int(solution.intercept and solution.rank > 1) :]
        correlations = np.sum(scores[first] * scores[second], axis=0) / (np.sum(scores**2, axis=0) + 1e-12)
        correlation = float(np.clip(correlations.max(), 0, 0.99))
        period_count = len(rows.y) / (len(rows.y) - len(first))
        lag_count = 1.1447 * (period_count * (2 * correlation / (1 - correlation**2)) ** 2) ** (1 / 3)
        return int(min(lag_count, period_count / 4, MAX_LAGS))

    def pair_unit_rows(self, name: str) -> Codes:
        """Return pairs of rows that chain the rows of each unit of the column `name`."""
        return _pair_neighbours(np.argsort(self.units[name], kind="stable"), self.units[name])

    def estimate_design_effect(self, regressor: Array, errors: Array) -> float:
        """Return the factor, 1 or more, by which dependence inflates the variance of `regressor @ errors`.

        It is the larger of the factor for two AR(1) series and Moulton's (1986) for units.
        """
        regressor, errors = (values / (np.linalg.norm(values) or 1) for values in (regressor, errors))
        n, factors = len(errors), [1.0]
        if self.structure.time and n == self.fit.sample.n:
            first, second = self._neighbour_pairs
            error_correlation = errors[first] @ errors[second]
            # The first-order bias from fitting smooth regressors, which absorb part of the errors' drift.
            error_correlation += (1 + error_correlation) * (self.fit.solution.rank + 2) / n
            product = regressor[first] @ regressor[second] * min(error_correlation, 1)
            factors.append(float((1 + product) / max(1 - product, 1 / n)))
        for codes in self.units.values():
            counts = np.bincount(codes + 1)[1:]
            if pair_count := counts @ (counts - 1.0):
                # The sums, over the ordered pairs of rows in one unit, of the products of their values.
                regressor_sum, error_sum = (
                    np.sum(np.bincount(codes + 1, values)[1:] ** 2) - np.sum(values[codes >= 0] ** 2)
                    for values in (regressor, errors)
                )
                factors.append(float(1 + max(regressor_sum, 0) * error_sum * n / pair_count))
        return float(max(factors))


def _compute_imhof_probability(weights: Array) -> float:
    """Return P(Σ `weights` × χ²₁ < 0), by Imhof's (1961) integral on a logarithmic grid."""
    grid_spacing = 0.1
    scaled = np.exp(np.arange(-30, 25, grid_spacing))[:, None] * weights
    angle, damping = np.arctan(scaled).sum(axis=1) / 2, np.log1p(scaled**2).sum(axis=1) / 4
    return float(np.clip(0.5 - grid_spacing / np.pi * np.sin(angle) @ np.exp(-damping), 0, 1))
