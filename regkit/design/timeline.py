"""Locate rows by group and period, and shift or accumulate their values along time."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
lazy from scipy.linalg import lapack

from regkit.expressions import encode_labels, infer_kind, to_numbers
from regkit.messages import Message, RegkitError, _
from regkit.solvers import Array

# A row's key is `group code * GROUP_STRIDE + ORIGIN_KEY + period`, or -1 if it has no group or period.
type Keys = NDArray[np.int64]
GROUP_STRIDE, ORIGIN_KEY, MAX_PERIOD = 2**42, 2**41, 2**40
# "value" is the column's own unit, which is the day for dates. "weekday" skips Saturdays and Sundays.
type TimeUnit = Literal["value", "month", "weekday"]
# A time may differ from that of its period by this fraction of the step, as when a holiday moves a date.
MAX_JITTER = 0.2
MIN_MONTH_DAYS = 25


class History(NamedTuple):
    """The `values`, of shape (rows, columns), that one window transform met at the sorted `keys`."""

    keys: Keys
    values: Array

    def look_up(self, keys: Keys) -> Array:
        """Return the values at `keys`; NaN where there is none."""
        values = np.full((len(keys), self.values.shape[1]), np.nan)
        if len(self.keys):
            indices = np.searchsorted(self.keys, keys).clip(max=len(self.keys) - 1)
            found_mask = self.keys[indices] == keys
            values[found_mask] = self.values[indices[found_mask]]
        return values

    def flag_started(self, keys: Keys) -> NDArray[np.bool_]:
        """Return the mask of the `keys` whose group has an earlier entry."""
        return np.searchsorted(self.keys, keys) > np.searchsorted(self.keys, keys - keys % GROUP_STRIDE)

    def truncate(self, period_count: int) -> History:
        """Return each group's first entry, which marks its start, and its last `period_count` periods."""
        groups = self.keys // GROUP_STRIDE
        last_keys = self.keys[np.searchsorted(groups, groups, "right") - 1]
        mask = ~self.flag_started(self.keys) | (self.keys > last_keys - period_count)
        return History(self.keys[mask], self.values[mask])


class _Runs(NamedTuple):
    """The `rows` that have a value, in time order, divided into runs of consecutive periods."""

    rows: NDArray[np.intp]
    # In LAPACK's band storage: -1 below the diagonal where the next row continues the run.
    links: Array
    # For the first row of a run, the history of the period before; otherwise zero.
    initial: Array
    # The rows of the runs that follow a gap.
    unknown_rows: NDArray[np.intp]


@dataclass(frozen=True, eq=False)
class Window:
    """The rows of one frame in time order. `order` lists those that have a key, by increasing key."""

    keys: Keys
    order: NDArray[np.intp]

    def record(self, values: Array) -> History:
        """Return the history of the rows whose `values` are finite."""
        rows = self.order[np.isfinite(values[self.order, 0])]
        return History(self.keys[rows], values[rows])

    def shift(self, values: Array, period_count: int, history: History | None) -> Array:
        """Return each row's `values` from `period_count` periods earlier, in the frame or in `history`."""
        keys = self.keys[self.order]
        earlier = History(keys, values[self.order]).look_up(keys - period_count)
        if history is not None:
            absent_mask = ~np.isin(keys - period_count, keys)
            earlier[absent_mask] = history.look_up(keys[absent_mask] - period_count)
        shifted = np.full(values.shape, np.nan)
        shifted[self.order] = earlier
        return shifted

    def accumulate(
        self, values: Array, decay: float | Array, differentiate: bool, history: History | None
    ) -> Array:
        """Return a[t] = values[t] + decay * a[t - 1], from a zero start or from `history`; NaN after a gap.

        `decay` is a number, or a column that is constant within each group. With `differentiate`, a last
        column holds the derivative of the first with respect to `decay`.
        """
        width, is_finite = values.shape[1], np.isfinite(values[self.order, 0])
        stocks = np.full((len(values), width + differentiate), np.nan)
        if not is_finite.any():
            return stocks
        is_complete = history is None and is_finite.all()
        runs = self._complete_runs if is_complete else self._find_runs(self.order[is_finite], history)
        # The recurrence is a unit lower bidiagonal system.
        decays = np.full((len(values), 1), decay).take(runs.rows, axis=0)
        bands, sources = (
            decays.T * runs.links,
            values.take(runs.rows, axis=0) + decays * runs.initial[:, :width],
        )
        solved = lapack.dtbtrs(bands, sources, uplo="L", diag="U")[0]
        stocks[runs.rows, :width] = solved
        if differentiate:
            sources = runs.initial[:, 0] + decays[:, 0] * runs.initial[:, -1]
            sources[1:] += np.where(runs.links[1, :-1], solved[:-1, 0], 0)
            stocks[runs.rows, width] = lapack.dtbtrs(bands, sources, uplo="L", diag="U")[0]
        stocks[runs.unknown_rows] = np.nan
        return stocks

    def tile(self, count: int) -> Window:
        """Return the window of `count` copies of the rows, one after another, each with groups of its own."""
        indices, stride = np.arange(count)[:, None], (self.keys.max() // GROUP_STRIDE + 1) * GROUP_STRIDE
        keys = np.where(self.keys < 0, self.keys, self.keys + indices * stride)
        return Window(keys.ravel(), (self.order + indices * len(self.keys)).ravel())

    @cached_property
    def _complete_runs(self) -> _Runs:
        return self._find_runs(self.order, None)

    def _find_runs(self, rows: NDArray[np.intp], history: History | None) -> _Runs:
        keys = self.keys[rows]
        previous_keys = np.append(-GROUP_STRIDE, keys[:-1])
        start_mask = keys - previous_keys != 1
        first_mask = keys // GROUP_STRIDE != previous_keys // GROUP_STRIDE
        initial = np.full((len(rows), 1), np.nan)
        if history is not None:
            initial, first_mask = history.look_up(keys - 1), first_mask & ~history.flag_started(keys)
        initial[first_mask] = 0
        has_initial = np.isfinite(initial[:, 0])
        if not (known_mask := has_initial[start_mask][start_mask.cumsum() - 1]).all():
            # A run of periods with an unknown start restarts where the history has a value.
            start_mask |= ~known_mask & has_initial
            known_mask = has_initial[start_mask][start_mask.cumsum() - 1]
        initial[~(start_mask & has_initial)] = 0
        links = np.zeros((2, len(rows)), order="F")
        links[1, :-1] = -1.0 * ~start_mask[1:]
        return _Runs(rows, links, initial, rows[~known_mask])


@dataclass(frozen=True, eq=False)
class Timeline:
    """The periods of the training rows: period p is at `origin + p * step`, in `unit`."""

    time: str
    groups: str | None
    is_date: bool
    unit: TimeUnit
    origin: float
    step: float
    group_labels: tuple[str, ...] = ()
    # By series variable, one entry for each call of its chain; None for a call that is not a window.
    histories: Mapping[Any, tuple[History | None, ...]] = frozendict()
    # If given, the rows of every frame have these positions, whatever its columns hold.
    fixed_window: Window | None = None

    @classmethod
    def from_frame(cls, frame: pd.DataFrame, time: str, groups: str | None) -> Timeline:
        """Infer the length of a period from the distinct values of the column `time`."""
        is_date = infer_kind(frame[time]) == "date"
        labels = tuple(encode_labels(frame[groups])[1]) if groups else ()
        times = np.unique((times := _read_times(frame[time]))[np.isfinite(times)])
        unit = _infer_unit(times) if is_date and len(times) > 1 else "value"
        times = _convert_times(times, unit)
        if (step := _infer_step(times)) is None:
            raise RegkitError(
                _("The values of {name} are not evenly spaced. Aggregate the rows by period.", name=time),
                "uneven_time",
            )
        return cls(time, groups, is_date, unit, float(times[0]) if len(times) else 0.0, step, labels)

    @property
    def columns(self) -> list[str]:
        return [self.time, *filter(None, [self.groups])]

    @cached_property
    def without_history(self) -> Timeline:
        return replace(self, histories=frozendict())

    def locate_rows(self, frame: pd.DataFrame) -> Window:
        """Return the window of `frame`, or raise `RegkitError` if two rows share a group and a period."""
        if self.fixed_window:
            return self.fixed_window
        with np.errstate(all="ignore"):
            positions = (_convert_times(_read_times(frame[self.time]), self.unit) - self.origin) / self.step
            periods = np.rint(positions)
            valid_mask = (np.abs(periods) < MAX_PERIOD) & (np.abs(positions - periods) <= 2 * MAX_JITTER)
        keys = np.where(valid_mask, periods, 0).astype(np.int64) + ORIGIN_KEY
        if self.groups:
            codes, labels = encode_labels(frame[self.groups])
            known_codes = {label: code for code, label in enumerate(self.group_labels)}
            recoding = [known_codes.get(label, len(known_codes) + code) for code, label in enumerate(labels)]
            keys += np.array([*recoding, 0], np.int64)[codes] * GROUP_STRIDE
            valid_mask &= codes >= 0
        keys[~valid_mask] = -1
        order = np.argsort(keys, kind="stable")[len(keys) - np.count_nonzero(valid_mask) :]
        if len(repeated_rows := order[1:][np.diff(keys[order]) == 0]):
            message = _(
                "Several rows have {period}, and time terms need one row for each period. Declare as groups "
                "the column that tells them apart, or aggregate them.",
                period=self.describe_period(frame, repeated_rows[0]),
            )
            raise RegkitError(message, "repeated_time")
        return Window(keys, order)

    def describe_period(self, frame: pd.DataFrame, row_index: int, offset: int = 0) -> Message:
        """Name the group of one row of `frame`, and the time `offset` periods after that row's."""
        row = frame.iloc[[row_index]]
        label, start = encode_labels(row[self.time])[1][0], _read_times(row[self.time])
        if offset:
            value = (_convert_times(start, self.unit) + offset * self.step)[0]
            if not self.is_date:
                label = f"{value:.10g}"
            elif self.unit == "month":
                label = str(np.datetime64(round(value), "M"))
            elif self.unit == "weekday":
                label = str(np.busday_offset(np.datetime64("1970-01-01"), round(value)))
            else:
                label = str(pd.Timestamp(value, unit="D").round("D" if self.step >= 1 else "s"))
        period = _("{name} = {level}", name=self.time, level=label.removesuffix(" 00:00:00"))
        if not self.groups:
            return period
        group = _("{name} = {level}", name=self.groups, level=encode_labels(row[self.groups])[1][0])
        return _("{period} for {group}", period=period, group=group)


def read_local_days(column: pd.Series) -> Array:
    """Return the dates in `column` as days since 1970-01-01, by the calendar of their own time zone."""
    return to_numbers(column.dt.tz_localize(None) if isinstance(column.dtype, pd.DatetimeTZDtype) else column)


def to_month_numbers(days: Array) -> Array:
    """Return the number of months since January 1970."""
    valid_mask = np.isfinite(days)
    dates = np.floor(np.where(valid_mask, days, 0)).astype("datetime64[D]")
    return np.where(valid_mask, dates.astype("datetime64[M]").astype(float), np.nan)


def _read_times(column: pd.Series) -> Array:
    days = read_local_days(column)
    # Within a day, local times repeat or skip an hour when the clocks change.
    return to_numbers(column) if (days % 1 > 0).any() else days


def _convert_times(times: Array, unit: TimeUnit) -> Array:
    if unit == "month":
        return to_month_numbers(times)
    if unit == "weekday":
        # 1970-01-01 was a Thursday.
        weeks, weekdays = np.divmod(np.floor(times) + 3, 7)
        return np.where(weekdays < 5, 5 * weeks + weekdays - 3, np.nan)
    return times


def _infer_unit(days: Array) -> TimeUnit:
    gaps = np.diff(days)
    if gaps.min() >= MIN_MONTH_DAYS and (gaps != 28).any() and np.diff(to_month_numbers(days)).all():
        return "month"
    is_daily = np.median(gaps) == gaps.min() == 1 and np.ptp(days) >= 14
    return "weekday" if is_daily and np.isfinite(_convert_times(days, "weekday")).all() else "value"


def _infer_step(times: Array) -> float | None:
    """Return the spacing of a regular grid that holds the sorted distinct `times`, or None."""
    if not len(gaps := np.diff(times)):
        return 1.0
    candidates = [np.sort(gaps)[(len(gaps) - 1) // 2], gaps.min()]
    if (gaps % 1 == 0).all() and gaps.max() < MAX_PERIOD:
        candidates.append(np.gcd.reduce(gaps.astype(np.int64)))
    for candidate in candidates:
        counts = np.rint(gaps / candidate)
        step = np.ptp(times) / counts.sum()
        errors = (times[1:] - times[0]) / step - counts.cumsum()
        is_regular = np.abs(errors).max() <= MAX_JITTER and abs(step / candidate - 1) < 0.01
        if counts.all() and counts.sum() < MAX_PERIOD and is_regular:
            return float(step)
    return None
