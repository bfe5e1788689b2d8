"""The return on the spend of each channel: the response lost without it, for each unit spent."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from regkit.design.values import fill_missing
from regkit.expressions import infer_kind, to_numbers
from regkit.messages import RegkitError, _
from regkit.models.inference.marginal.averages import Averages, EffectCalculator
from regkit.models.inference.marginal.contract import EffectModel
from regkit.models.inference.marginal.tables import build_estimate_table
from regkit.solvers import Array

_QUANTITIES = ("contribution", "roi", "marginal_roi")
_INTERVAL_COLUMNS = ("std_error", "ci_low", "ci_high")


def estimate_returns(model: EffectModel, channels: str | Sequence[str]) -> pd.DataFrame:
    """See `Model.estimate_returns`."""
    calculator, channels = _build_calculator(model, channels)
    summing, records = np.ones((1, len(calculator.rows.x))), []
    for channel in channels:
        spend = _read_spend(calculator, channel)
        with np.errstate(all="ignore"):
            derivatives = calculator.differentiate_features(channel, is_relative=True)
            slope_sum = calculator.average_slopes(channel, derivatives, summing)
            table = _tabulate_sums(calculator, spend, _sum_contribution(calculator, channel), slope_sum)
        if calculator.inference:
            table = table.fillna({"ci_low": -np.inf, "ci_high": np.inf})
        total = float(spend.sum())
        estimates = table.iloc[0], table.iloc[0] / (total or np.nan), table.iloc[1] / (total or np.nan)
        record = {"spend": total, "p_value": table["p_value"].iloc[0]}
        for name, row in zip(_QUANTITIES, estimates, strict=True):
            record |= {name: row["estimate"]} | {f"{name}_{key}": row[key] for key in _INTERVAL_COLUMNS}
        records.append(record)
    interval_columns = [f"{name}_{key}" for name in _QUANTITIES for key in _INTERVAL_COLUMNS]
    return pd.DataFrame(
        records, pd.Index(channels, name="channel"), ["spend", *_QUANTITIES, *interval_columns, "p_value"]
    )


def compute_rois(model: EffectModel, channels: Sequence[str]) -> pd.Series:
    """Return the `roi` column of `estimate_returns`, without the cost of the other columns."""
    (calculator, channels), rois = _build_calculator(model, channels), {}
    for channel in channels:
        spend = _read_spend(calculator, channel)
        with np.errstate(all="ignore"):
            table = _tabulate_sums(calculator, spend, _sum_contribution(calculator, channel))
        rois[channel] = table["estimate"].iloc[0] / (spend.sum() or np.nan)
    return pd.Series(rois, dtype=float)


def compute_channel_contributions(model: EffectModel, channels: str | Sequence[str]) -> pd.DataFrame:
    """Return the response that each fitted row would lose without each channel, in its own units."""
    calculator, channels = _build_calculator(model, channels)
    with np.errstate(all="ignore"):
        columns = {channel: _sum_contribution(calculator, channel).row_values for channel in channels}
    return pd.DataFrame(columns, model.sample.index)


def _build_calculator(
    model: EffectModel, channels: str | Sequence[str]
) -> tuple[EffectCalculator, list[str]]:
    if not model.sample.holds_all_rows:
        raise RegkitError(_("{method} needs a table that fits in memory.", method="estimate_returns"))
    calculator, channels = (
        EffectCalculator(model, "response"),
        [channels] if isinstance(channels, str) else channels,
    )
    rows = calculator.rows
    for channel in channels:
        rows.require_predictor(channel)
        if infer_kind(rows.frame[channel]) != "number" or not rows.has_slope(channel):
            raise RegkitError(_("{name} is not used as an amount, so it has no return.", name=channel))
        if (_read_spend(calculator, channel) < 0).any():
            raise RegkitError(_("{name} has negative values, so it cannot be a spend.", name=channel))
    return calculator, list(dict.fromkeys(channels))


def _read_spend(calculator: EffectCalculator, channel: str) -> Array:
    rows = calculator.rows
    spend = to_numbers(fill_missing(rows.frame, [channel], rows.design.means)[channel])
    return np.nan_to_num(spend[rows.row_indices])


def _tabulate_sums(calculator: EffectCalculator, spend: Array, *sums: Averages) -> pd.DataFrame:
    """Return a table of estimates with a row for each of `sums`, which belong to the channel with `spend`."""
    table = pd.concat(build_estimate_table(calculator, *part[:3]) for part in sums)
    # Constant spend is told from the intercept only by the zero start of its carry-over.
    if np.ptp(spend) == 0 and calculator.rows.design.formula.spans_constant:
        table[:] = np.nan
    return table


def _sum_contribution(calculator: EffectCalculator, channel: str) -> Averages:
    """Return the sum of the predictions less their sum when `channel` is 0 in every row."""
    rows = calculator.rows
    actual, without = (
        calculator.average_predictions(channel, calculator.to_features(channel, x), np.ones((1, len(rows.x))))
        for x in (
            rows.x[:, rows.design_indices[channel]],
            rows.encode_numbers(channel, np.zeros(len(rows.frame))),
        )
    )
    return actual.subtract(without)
