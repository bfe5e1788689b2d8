"""The structure of a table: the unit that its rows repeat, and the column that orders them in time."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from regkit.expressions import infer_kind, to_numbers
from regkit.messages import Message, _
from regkit.tables.pandas_internals import get_column_array, list_dtypes
from regkit.tables.table import Table

# Columns past this index are inspected only if they hold dates or their name suggests a unit or a time.
MAX_INSPECTED_COLUMNS = 60
# Above this row count, a numeric column is inspected only if its name suggests a unit or a time.
MAX_ROWS_FOR_UNNAMED_NUMBERS = 200_000
# The minimum level count of a unit column, by the evidence for it. Ordinary factors have fewer levels.
MIN_NAMED_UNITS, MIN_CODED_UNITS, MIN_ANONYMOUS_UNITS = 5, 10, 20
# A (unit, time) key is evidence if independent columns would give this many duplicate pairs.
MIN_EXPECTED_DUPLICATES = 8
MAX_DUPLICATE_SHARE = 0.02
MIN_REGULAR_STEP_SHARE = 0.6

_TIME_NAME = re.compile(
    r"\b(t|date|time|timestamp|year|yr|quarter|month|week|day|hour|period|wave|visit"
    r"|temps|an|ann[ée]e|trimestre|mois|semaine|jour|heure|p[ée]riode|vague|visite)\b"
)
_UNIT_NAME = re.compile(
    r"\b(id|identifiant|subject|subj|sujet|patient|participant|person|personne|individual|individu|respondent"
    r"|household|m[ée]nage|family|famille|firm|company|entreprise|soci[ée]t[ée]|customer|client|user|employee"
    r"|store|shop|magasin|school|[ée]cole|student|[ée]l[èe]ve|hospital|h[ôo]pital|clinic|site|country|pays"
    r"|state|county|city|ville|village|commune|d[ée]partement|cluster|unit|unit[ée]|batch|lot|plot|parcelle"
    r"|animal)$|^(id|nr)\b"
)
# Such a date is an attribute of the row, not the time of its observation.
_BIRTH_NAME = re.compile(r"birth|born|\bdob\b|naissance|built|construction")
_CODE_LABEL = re.compile(r"\D{0,12}\d+")


@dataclass(frozen=True)
class Structure:
    """The column of the unit that rows repeat, and the column of their time. False if both are None."""

    groups: str | None = None
    time: str | None = None

    def __bool__(self) -> bool:
        return self.groups is not None or self.time is not None

    def fill_from(self, other: Structure) -> Structure:
        """Return a copy whose None fields take the values of `other`."""
        return Structure(self.groups or other.groups, self.time or other.time)

    def describe(self) -> Message:
        if self.groups and self.time:
            return _("Rows repeat each {groups}, along {time}", groups=self.groups, time=self.time)
        if self.groups:
            return _("Rows repeat each {groups}", groups=self.groups)
        return _("Rows follow {time}", time=self.time) if self.time else _("Rows are independent")


class _Key(NamedTuple):
    """A factorised column. `codes` is -1 for a missing value; `counts` has the row count of each level."""

    name: str
    kind: str
    codes: NDArray[np.intp]
    levels: Any
    counts: NDArray[np.intp]

    @classmethod
    def from_array(cls, name: str, array: Any) -> _Key | None:
        try:
            codes, levels = pd.factorize(array)
        except TypeError:
            return None
        return cls(name, infer_kind(array), codes, levels, np.bincount(codes + 1, minlength=1)[1:])

    @property
    def pair_count(self) -> float:
        """The number of pairs of rows with the same level."""
        return float(self.counts @ (self.counts - 1.0)) / 2


@lru_cache(maxsize=1024)
def split_words(name: str) -> str:
    """Return `name` as lowercase words separated by spaces: "PatientID" gives "patient id"."""
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))).lower()


def has_time_name(name: str) -> bool:
    """Return whether `name` suggests a point in time. A plural, such as "years", is a duration."""
    words = split_words(name)
    return bool(_TIME_NAME.search(words)) and not _BIRTH_NAME.search(words)


def _has_unit_name(name: str) -> bool:
    return bool(_UNIT_NAME.search(split_words(name)))


def _read_keys(table: Table, excluded: Collection[str]) -> tuple[list[_Key], list[_Key]]:
    """Return the columns that may hold units, and those that may hold times."""
    frame, unit_keys, time_keys = table.frame, [], []
    for index, (name, dtype) in enumerate(zip(frame.columns.tolist(), list_dtypes(frame), strict=True)):
        is_time_name = has_time_name(name)
        is_named = is_time_name or _has_unit_name(name)
        if name in excluded or not (index < MAX_INSPECTED_COLUMNS or is_named or dtype.kind == "M"):
            continue
        array = get_column_array(frame, name)
        kind = infer_kind(array)
        if kind == "date" or (kind == "number" and is_time_name):
            key = None if _BIRTH_NAME.search(split_words(name)) else _Key.from_array(name, array)
            if key and len(key.levels) > 1 and (kind == "date" or _is_regular(key)):
                time_keys.append(key)
            continue
        if kind == "number":
            if not is_named and len(frame) > MAX_ROWS_FOR_UNNAMED_NUMBERS:
                continue
            is_float = isinstance(dtype, np.dtype) and dtype.kind == "f"
            leading_values = array[:100] if is_float else to_numbers(pd.Series(array[:100]))
            if (np.abs(np.modf(leading_values)[0]) > 0).any():
                continue
        key = None if is_time_name else _Key.from_array(name, array)
        if key and 2 * key.counts.sum() >= 3 * len(key.levels) > 3:
            unit_keys.append(key)
    return unit_keys, time_keys


def _is_regular(key: _Key) -> bool:
    """Return whether the levels of `key` are mostly evenly spaced, unlike measured durations."""
    values = to_numbers(pd.Series(key.levels))
    steps = np.diff(np.sort(values[np.isfinite(values)]))
    if not len(steps):
        return False
    return bool(np.isclose(steps, np.median(steps), rtol=0.05, atol=0).mean() >= MIN_REGULAR_STEP_SHARE)


def _is_unique(time: _Key, unit: _Key | None) -> bool:
    """Return whether `time`, within `unit` if there is one, identifies nearly every row."""
    if unit is None:
        return bool(len(time.levels) >= (1 - MAX_DUPLICATE_SHARE) * time.counts.sum())
    if len(time.levels) * len(unit.levels) < (1 - MAX_DUPLICATE_SHARE) * min(
        time.counts.sum(), unit.counts.sum()
    ):
        return False
    pairs = (unit.codes * len(time.levels) + time.codes)[(unit.codes >= 0) & (time.codes >= 0)]
    return len(pd.unique(pairs)) >= (1 - MAX_DUPLICATE_SHARE) * len(pairs) > 0


def _is_panel_key(unit: _Key, time: _Key) -> bool:
    """Return whether each level of `unit` has one row for each `time`, beyond what chance would give."""
    row_count = len(unit.codes)
    expected_duplicates = unit.pair_count * time.pair_count / (row_count * (row_count - 1) / 2)
    # The tolerance of `_is_unique` must not cover the duplicates that chance gives.
    threshold = max(MIN_EXPECTED_DUPLICATES, 5 * MAX_DUPLICATE_SHARE * row_count)
    return expected_duplicates >= threshold and _is_unique(time, unit)


def _score_unit(key: _Key, time_keys: list[_Key]) -> int:
    """Return the strength of the evidence that `key` holds units; 0 for an ordinary column."""
    level_count, is_text = len(key.levels), key.kind == "category"
    is_balanced = key.counts.min() == key.counts.max()
    if is_text:
        is_coded = level_count >= MIN_CODED_UNITS and all(
            _CODE_LABEL.fullmatch(str(label)) for label in key.levels[:50].tolist()
        )
        is_identifier = level_count >= (MIN_CODED_UNITS if is_coded or is_balanced else MIN_ANONYMOUS_UNITS)
        is_identifier &= is_coded or bool(key.counts.sum() >= 2 * level_count)
    else:
        is_identifier = is_balanced and level_count >= MIN_ANONYMOUS_UNITS
    is_named = level_count >= MIN_NAMED_UNITS and _has_unit_name(key.name)
    is_panel = (is_text or _has_unit_name(key.name) or level_count >= MIN_NAMED_UNITS) and any(
        _is_panel_key(key, time) for time in time_keys
    )
    return 4 * is_panel + 2 * is_named + int(is_identifier)


def _rank_units(unit_keys: list[_Key], time_keys: list[_Key]) -> list[_Key]:
    scores = {key.name: _score_unit(key, time_keys) for key in unit_keys}
    units = [key for key in unit_keys if scores[key.name]]
    return sorted(units, key=lambda key: (-scores[key.name], len(key.levels)))


def find_unit_columns(table: Table, excluded: Collection[str] = ()) -> list[str]:
    """Return the columns not in `excluded` that seem to hold a repeated unit, most likely first."""
    return [key.name for key in _rank_units(*_read_keys(table, excluded))]


def detect_structure(
    table: Table, declared: Structure | None = None, excluded: Collection[str] = ()
) -> Structure:
    """Return `declared`, with each None field filled by the column that `table` suggests, if any.

    The result does not depend on the order of the rows. `excluded` columns, such as the response, are never
    detected. For a partitioned table, only the rows in `table.frame` are inspected.
    """
    declared = declared or Structure()
    if declared.groups and declared.time:
        return declared
    unit_keys, time_keys = _read_keys(table, {*excluded, *filter(None, [declared.groups])})
    if declared.groups is not None and declared.groups in table.frame.columns:
        unit = _Key.from_array(declared.groups, get_column_array(table.frame, declared.groups))
    else:
        units = _rank_units([key for key in unit_keys if key.name != declared.time], time_keys)
        unit = next(iter(units), None)
    # A number such as a model year is a time only if it identifies the rows.
    times = [key for key in time_keys if _is_unique(key, unit)] or [
        key for key in time_keys if key.kind == "date"
    ]
    time = min(times, key=lambda key: (key.kind != "date", -len(key.levels)), default=None)
    return declared.fill_from(Structure(unit.name if unit else None, time.name if time else None))
