"""Detect numbers such as -999 that lie far from the rest of their column and probably mean "missing"."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from regkit.messages import _
from regkit.tables.column_extremes import ColumnExtremes, compute_column_extremes
from regkit.tables.parsing.strings import Floats
from regkit.tables.reading_notes import ReadingNote, make_alternative

# The code of the note on values that the option `codes` has not treated.
UNRESOLVED_CODE = "missing_code"
_NINES = [10.0**digit_count - 1 for digit_count in range(2, 10)]
# 999, the survey codes beside it (998, 997, 888, 777), and the forms of instruments (999.9, 99.99).
_MAGNITUDES = [
    *(value for nines in _NINES for value in (nines, nines - 1, nines - 2, nines // 9 * 8, nines // 9 * 7)),
    *(99.9, 99.99, 999.9, 999.99, 9999.9, 9999.99, 999.25),
]
_CODES = np.array([*_MAGNITUDES, *np.negative(_MAGNITUDES), -9, -8, -7, -32767, -32768])
_SORTED_CODES = np.sort(_CODES)
# One of these must occur: alone, 77 or -8 is more probably a measurement.
_MAIN_CODES = np.setdiff1d(
    _CODES, [sign * value for value in (77, 88, 97, 98, 997, 777, 7, 8) for sign in (1, -1)]
)
MIN_OTHER_VALUES = 5
# Up to this cell count, screening every column costs less than selecting some.
MAX_UNSELECTED_CELLS = 50_000


@dataclass(frozen=True, repr=False)
class MissingCodeNote(ReadingNote):
    """A note on the `values` of a column that probably mean "missing"."""

    values: tuple[float, ...] = ()


def find_missing_codes(values: Floats) -> tuple[float, ...]:
    """Return the usual missing-value codes that lie beyond, and far from, all other `values`."""
    if len(values) > 1000 and not _may_have_far_extreme(values):
        return ()
    values = values[np.isfinite(values)]
    code_mask = np.isin(values, _CODES)
    other_values, candidates = values[~code_mask], values[code_mask]
    if len(other_values) < MIN_OTHER_VALUES or (low := other_values.min()) == (high := other_values.max()):
        return ()
    low_codes, high_codes = candidates[candidates < min(low, 0)], candidates[candidates > max(high, 0)]
    # A candidate near the other values is one of them, and widens their range.
    for candidate in np.unique(low_codes)[::-1]:
        # Among values that are never negative, a recurring -99 is a code at any distance.
        has_wrong_sign = low >= 0 and candidate <= -99 and np.count_nonzero(low_codes == candidate) > 1
        if has_wrong_sign or low - candidate > max(_get_min_gap(low, high, candidate), 5):
            break
        low = candidate
    for candidate in np.unique(high_codes):
        if candidate - high > 3 * (high - low) and not _may_be_in_upper_tail(other_values, candidate):
            break
        high = candidate
    sides = np.unique(low_codes[low_codes < low]), np.unique(high_codes[high_codes > high])
    return tuple(code for side in sides if np.isin(side, _MAIN_CODES).any() for code in side.tolist())


def _may_have_far_extreme(values: Floats) -> bool:
    """Return False if a sample of `values` already spreads too close to both extremes for a code."""
    sample = values[:: len(values) // 200]
    sample = sample[np.isfinite(sample) & ~np.isin(sample, _CODES)]
    if not len(sample):
        return True
    low, high, minimum = sample.min(), sample.max(), np.fmin.reduce(values)
    is_far = np.fmax.reduce(values) - high > 3 * (high - low) or low - minimum > high - low
    return bool(is_far or (low >= 0 and minimum <= -99))


def _get_min_gap(low: float, high: float, code: float) -> float:
    """Return how far below the range [`low`, `high`] the negative `code` must lie."""
    return (high - low) * (3 if low < 0 and code > -99 else 1)


def _may_be_in_upper_tail(other_values: Floats, candidate: float) -> bool:
    """Return whether `candidate` is plausible as a price, or in the tail of a right-skewed distribution."""
    low, median, high = np.quantile(other_values, [0, 0.5, 1])
    if low < 0:
        return False
    if np.mean((other_values % 10 == 9) | np.isin(np.round(other_values % 1, 2), (0.95, 0.99))) > 0.8:
        return True
    logarithms = np.log(other_values + (low == 0))
    is_skewed = high - median > 2 * (median - low)
    return bool(is_skewed and np.log(candidate) < logarithms.mean() + 4.5 * logarithms.std())


def sample_for_codes(values: Floats) -> Floats:
    """Return what `find_missing_codes` needs of `values`: a sample, their range, and each code twice."""
    values = values[np.isfinite(values)]
    code_mask = np.isin(values, _CODES)
    other_values, (codes, counts) = values[~code_mask], np.unique(values[code_mask], return_counts=True)
    if len(other_values) > 400:
        sample = other_values[:: len(other_values) // 200]
        other_values = np.append(sample, [other_values.min(), other_values.max()])
    return np.append(other_values, np.repeat(codes, np.minimum(counts, 2)))


def find_coded_columns(frame: pd.DataFrame) -> dict[str, tuple[float, ...]]:
    """Return the result of `find_missing_codes` for each numeric column of `frame` that has any."""
    return _find_codes_at_extremes(frame, compute_column_extremes(frame))


def list_suspect_columns(extremes: Iterable[ColumnExtremes]) -> list[int]:
    """Return the sorted indices of the columns whose minimum or maximum is a usual code."""
    indices: list[int] = []
    for group in extremes:
        # A binary search is far quicker than `np.isin` on a few columns.
        values = np.array([group.minima, group.maxima])
        code_mask = _SORTED_CODES.take(_SORTED_CODES.searchsorted(values), mode="clip") == values
        indices += group.column_indices[code_mask[0] | code_mask[1]].tolist()
    return sorted(indices)


def _find_codes_at_extremes(
    frame: pd.DataFrame, extremes: Iterable[ColumnExtremes]
) -> dict[str, tuple[float, ...]]:
    codes = {
        frame.columns[index]: find_missing_codes(frame.iloc[:, index].to_numpy(float, na_value=np.nan))
        for index in list_suspect_columns(extremes)
    }
    return {name: values for name, values in codes.items() if values}


class CodeScreen:
    """Screens each column of `frame` for codes, once, when a model first reads it.

    The same pass shows whether the column is finite, which saves the model a pass of its own.
    """

    def __init__(self, frame: pd.DataFrame) -> None:
        self.frame = frame
        self._is_complete = False
        self._screened_columns: set[str] = set()
        self._codes: dict[str, tuple[float, ...]] = {}
        self._nonfinite_columns: set[str] = set()

    def build_notes(self, names: Collection[str]) -> list[MissingCodeNote]:
        """Return a note on each of the columns `names` that holds codes."""
        self._screen_columns(names)
        coded_names = [name for name in names if name in self._codes] if self._codes else []
        return [
            build_missing_code_note(name, self._codes[name], None)
            for name in sorted(coded_names, key=self.frame.columns.get_loc)
        ]

    def are_finite(self, names: Collection[str]) -> bool:
        """Return whether no numeric column among `names` has a missing or infinite value."""
        self._screen_columns(names)
        return self._nonfinite_columns.isdisjoint(names)

    def _screen_columns(self, names: Collection[str]) -> None:
        if self._is_complete or self._screened_columns.issuperset(names):
            return
        frame, columns, column_indices = self.frame, self.frame.columns, None
        if len(names) < len(columns) and len(frame) * len(columns) > MAX_UNSELECTED_CELLS:
            pending_names = set(names) - self._screened_columns
            column_indices = [index for index, name in enumerate(columns.tolist()) if name in pending_names]
        extremes = list(compute_column_extremes(frame, column_indices))
        self._codes.update(_find_codes_at_extremes(frame, extremes))
        nonfinite_indices = [
            i for group in extremes for i in group.column_indices[~group.finite_mask].tolist()
        ]
        self._nonfinite_columns.update([columns[index] for index in nonfinite_indices])
        # The columns are marked last, so a concurrent call at worst repeats the work.
        if column_indices is None:
            self._is_complete = True
        else:
            self._screened_columns.update(names)


def format_codes(values: tuple[float, ...]) -> tuple[str, ...]:
    return tuple(f"{value:.10g}" for value in values)


def build_missing_code_note(name: str, values: tuple[float, ...], treatment: str | None) -> MissingCodeNote:
    """Return the note on the codes `values` in the column `name`, given its entry in the option `codes`."""
    labels = {"missing": _("Treat as missing"), "keep": _("Keep as a real value")}
    alternatives = tuple(
        make_alternative(label, codes=((name, choice),))
        for choice, label in labels.items()
        if choice != treatment
    )
    texts = format_codes(values)
    messages = {
        None: _(
            "In {name}, {codes:or} lies far from the other values and may mean missing.",
            name=name,
            codes=texts,
        ),
        "missing": _("In {name}, {codes:or} was read as missing.", name=name, codes=texts),
        "keep": _("In {name}, {codes:or} was kept as a real value.", name=name, codes=texts),
    }
    code = "missing_code_treated" if treatment else UNRESOLVED_CODE
    return MissingCodeNote(messages[treatment], code, not treatment, (), name, alternatives, values)
