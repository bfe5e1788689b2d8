"""Recognise columns of numbers that stand for dates: 20240131, 202401 and spreadsheet serial numbers."""

import re
from typing import cast

import numpy as np

from regkit.tables.parsing.strings import Floats, Mask

SERIAL = "[2-6][0-9]{4}(?:[.,][0-9]+)?"
COMPACT = "((?:19|20)[0-9]{2})(0[1-9]|1[0-2])([0-3][0-9])"
COMPACT_TIME = COMPACT + "t?([0-2][0-9])([0-5][0-9])([0-5][0-9])?"
COMPACT_MONTH = "((?:19|20)[0-9]{2})(0[1-9]|1[0-2])"
COMPACT_WEEK = "(?:19|20)[0-9]{2}[0-5][0-9]"
COMPACT_YEAR_LAST = "([0-3]?[0-9])([0-3][0-9])((?:19|20)[0-9]{2})"
_DATE_WORDS = re.compile(r"\b(?:date\w*|\w*datum|dob|birth(?:date|day)|timestamp|horodatage|y{4}m+d*)\b")
_PERIOD_NAME = re.compile(
    r"day|jour|week|semaine|month|mois|p[eé]riode?|(?:year|iso) ?(?:month|week)|ann[eé]e (?:mois|semaine)"
)
# Year to date and sales per date are amounts.
_AMOUNT_WORDS = re.compile(r"\b(?:to|[aà]|per|par|at|on) date|\b(?:id|key|count|amount|montant)\b")


def is_date_name(name: str) -> bool:
    """Return whether the column `name`, such as OrderDate, date_naissance or mois, announces dates."""
    words = " ".join(re.findall(r"[^\W\d_]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name))).lower()
    return bool(
        (_DATE_WORDS.search(words) or _PERIOD_NAME.fullmatch(words)) and not _AMOUNT_WORDS.search(words)
    )


def is_week_name(name: str) -> bool:
    """Return whether the column `name` announces weeks, so that 202011 is not November."""
    return re.search(r"week|semaine|woche|yyyyww", name, re.IGNORECASE) is not None


def screen_numeric_dates(sample: Floats) -> Mask:
    """Return the mask of the rows of `sample` (one for each column) in which most values could be dates.

    This spares most numeric columns the cost of being read as text.
    """
    with np.errstate(invalid="ignore"):
        candidate_mask = np.zeros(sample.shape, dtype=bool)
        for scale in (1, 1e2, 1e6, 1e8):
            years, months = np.divmod(sample // scale, 100)
            candidate_mask |= (years >= 1900) & (years < 2100) & (months >= 1) & (months <= 12)
        candidate_mask &= sample % 1 == 0
    return cast("Mask", 2 * candidate_mask.sum(axis=1) > np.count_nonzero(~np.isnan(sample), axis=1))
