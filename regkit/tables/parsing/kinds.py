"""Infer the kind of a column (number, date or category) from all of its rows."""

import re
from itertools import groupby

import numpy as np

from regkit.expressions import ColumnKind
from regkit.messages import Note, _
from regkit.tables.parsing.column import TextColumn
from regkit.tables.parsing.integers import has_oversized_codes
from regkit.tables.parsing.numeric_dates import (
    COMPACT,
    COMPACT_MONTH,
    COMPACT_TIME,
    SERIAL,
    is_date_name,
    is_week_name,
)
from regkit.tables.parsing.patterns import MONTH
from regkit.tables.parsing.strings import Mask, is_in, match_pattern
from regkit.tables.reading_notes import make_alternative, make_note, truncate_texts

IDENTIFIER = re.compile(
    r"(?i:(?:.*[ _.-])?(?:id|identifi(?:er|ant)|matricule|sire[nt])|id[ _.].*)|.*[a-z]I[dD]"
)
DATE_ORDERS = ("dmy", "mdy", "ymd")


def infer_kind(
    name: str,
    column: TextColumn,
    missing_tokens: tuple[str, ...],
    notes: list[Note],
    allows_notations: bool = True,
) -> ColumnKind:
    """Return the kind of `column`; append to `notes` if a mostly numeric column is read as categories.

    Unless `allows_notations`, cells such as 2020-Q1, 9.2K, 1:30 and <8 count as words.
    """
    present_mask = ~column.missing_mask & ~is_in(column.texts, missing_tokens)
    if not column.has_digits or not present_mask.any():
        return "category" if present_mask.any() or _has_alphabetic_labels(column) else "number"
    numbers = column.number_parser
    numeric_mask = numbers.expand_mask([bool(shape.decimal_marks) for shape in numbers.shapes]) & present_mask
    notations = column.notations
    plain_mask = numeric_mask & ~notations.any_mask
    if not allows_notations or _are_levels(column, plain_mask, present_mask):
        numeric_mask = plain_mask
    else:
        numeric_mask |= notations.bound_mask & present_mask
    if column.count_cells(numeric_mask) * 2 < column.count_cells(present_mask):
        if _are_year_ranges(column.list_examples(present_mask)) or _are_month_days(
            column.list_examples(present_mask)
        ):
            return "category"
        date_mask = np.any(
            [~np.isnat(column.date_parser.parse_values(order)) for order in DATE_ORDERS], axis=0
        )
        if not allows_notations:
            date_mask &= ~column.date_parser.period_mask
        return (
            "date"
            if _has_few_invalid_cells(column, date_mask & present_mask, present_mask & ~date_mask)
            else "category"
        )
    if numbers.is_zero_padded:
        message = _("{name} was read as categories, because of its leading zeros.", name=name)
    elif any(len(s.digits) > 15 and s.digits.isdigit() for s in numbers.shapes) and (
        IDENTIFIER.fullmatch(name) or has_oversized_codes(column.texts)
    ):
        message = _("{name} was read as categories, because its codes are too long for numbers.", name=name)
    elif len(numbers.units) > 1:
        message = _(
            "{name} was read as categories, because it mixes {signs}.", name=name, signs=numbers.units
        )
    elif _has_corsican_codes(column) or not _has_few_invalid_cells(
        column, numeric_mask, present_mask & ~numeric_mask
    ):
        examples = truncate_texts(column.list_examples(present_mask & ~numeric_mask)[:3])
        message = _("{name} was read as categories, because it holds {words}.", name=name, words=examples)
    else:
        return "number"
    numeric_alternative = make_alternative(_("Read as numbers"), kinds=((name, "number"),))
    notes.append(
        make_note("kind", message, numeric_alternative, column=name, warning=not numbers.is_zero_padded)
    )
    return "category"


def _are_levels(column: TextColumn, plain_mask: Mask, present_mask: Mask) -> bool:
    """Return whether the notations in `column` name levels, such as 5K and 10K, or <18 and >65."""
    notations, distinct_count = column.notations, np.count_nonzero(present_mask)
    if notations.bound_mask.any():
        has_ranges = match_pattern(column.texts, "[0-9.,]+ ?(?:[-–]|to|[aà]) ?[0-9.,]+").any()
        return not plain_mask.any() or bool(has_ranges and distinct_count <= 12)
    if notations.flagged_mask.any() and plain_mask.any():
        return False
    if not plain_mask.any() and distinct_count <= 2:
        return True
    return bool(distinct_count <= 12 and 3 * distinct_count <= 2 * column.count_cells(present_mask))


def has_numeric_dates(name: str, column: TextColumn, missing_tokens: tuple[str, ...]) -> bool:
    """Return whether the numbers in `column` are dates, such as 20240131 or the serial number 45322.

    Any amount can be a serial number, so those need a `name` that announces dates. About one number in
    thirty near 20 million is a compact date, so a few distinct ones exclude chance.
    """
    if not match_pattern(column.raw_texts[:30], ".?[0-9]{5}[0-9t.,]*").any() or IDENTIFIER.fullmatch(name):
        return False
    present_mask = ~column.missing_mask & ~is_in(column.texts, missing_tokens)
    if is_date_name(name):
        number_mask = (
            match_pattern(column.texts, rf"{SERIAL}|[0-9]{{6,14}}(?:\.0)?|{COMPACT_TIME}") & present_mask
        )
        max_invalid_share = 0.2 if match_pattern(column.texts, COMPACT).any() else 0.02
        # 0 and 99999999 stand for an unknown date.
        present_mask &= ~match_pattern(column.texts, "0+|9+")
    else:
        number_mask = (
            match_pattern(column.texts, rf"(?:{COMPACT}|{COMPACT_TIME}|{COMPACT_MONTH})(?:\.0)?")
            & present_mask
        )
        max_invalid_share = 0
        # Serial codes such as 20240101 to 20240109 stay within one block of 100.
        if (
            np.count_nonzero(number_mask) < 5
            or len({text.removesuffix(".0")[:-2] for text in column.list_texts(number_mask)}) < 2
        ):
            return False
    if not number_mask.any() or 2 * column.count_cells(number_mask) < column.count_cells(present_mask):
        return False
    valid_counts = (
        column.count_cells(
            ~np.isnat(column.date_parser.parse_values(order, "weeks" * is_week_name(name))) & present_mask
        )
        for order in DATE_ORDERS[:2]
    )
    return max(valid_counts) >= (1 - max_invalid_share) * column.count_cells(present_mask)


def _has_corsican_codes(column: TextColumn) -> bool:
    """Return whether an integer column contains 2A or 2B.

    These are the only non-numeric codes of French departments, and prefix their commune codes.
    """
    all_integers = all(shape.digits.isdigit() for shape in column.number_parser.shapes if shape.digits)
    return all_integers and bool(match_pattern(column.texts, "2[ab](?:[0-9]{3})?").any())


def _are_year_ranges(texts: list[str]) -> bool:
    """Return whether `texts` are year ranges, such as 2010-11 and 2011-12, rather than months."""
    regex_matches = [re.fullmatch(r"[0-9]{2}([0-9]{2})[-/]([0-9]{2})", text) for text in texts]
    return len(regex_matches) > 1 and all(
        match and (int(match[1]) + 1) % 100 == int(match[2]) for match in regex_matches
    )


def _are_month_days(texts: list[str]) -> bool:
    """Return whether `texts` are month-day pairs without a year.

    Jan 30, Jan 31 and Feb 01 are; Dec-22, Dec-23 and Dec-24 are month-year pairs.
    """
    regex_matches = [
        re.fullmatch(rf"({MONTH})[- ](?:[0-2]?[0-9]|3[01])", text, re.IGNORECASE) for text in texts
    ]
    months = [match[1] for match in regex_matches if match]
    if len(months) < max(len(texts), 3):
        return False
    run_count = len(list(groupby(months)))
    return 2 * run_count <= len(months) and (run_count > 1 or len(months) == 20 or " " in texts[0])


def _has_alphabetic_labels(column: TextColumn) -> bool:
    """Return whether `column` has several alphabetic texts: NC and ND are also US states."""
    return int(match_pattern(column.texts, "[a-z ]+").sum()) > 1


def _has_few_invalid_cells(column: TextColumn, valid_mask: Mask, invalid_mask: Mask) -> bool:
    """Return whether the cells in `invalid_mask` are few enough to be read as missing values."""
    valid_count, invalid_count = column.count_cells(valid_mask), column.count_cells(invalid_mask)
    if not valid_count or not invalid_count:
        return bool(valid_count)
    distinct_count = np.count_nonzero(valid_mask)
    if distinct_count <= 12 and 2 * distinct_count <= valid_count:
        # In a column with few distinct numbers, a repeated "3+" or "2A" is another level.
        repeated_invalid_mask = invalid_mask & (column.counts > 1)
        return (
            invalid_count <= max(valid_count / 5, 1)
            and not match_pattern(column.texts.filter(repeated_invalid_mask), ".*[0-9].*").any()
        )
    return invalid_count <= valid_count / 4 or (invalid_count < valid_count and int(invalid_mask.sum()) <= 3)
