"""The natural order of labels: months, weekdays, common scales, and numbers inside text."""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np
import pandas as pd

from regkit.expressions.columns import Labels, encode_labels, infer_kind

# Each label of a calendar sequence may be abbreviated to three letters or more.
_CALENDAR_SEQUENCES = (
    "january february march april may june july august september october november december",
    "janvier fevrier mars avril mai juin juillet aout septembre octobre novembre decembre",
    "monday tuesday wednesday thursday friday saturday sunday",
    "lundi mardi mercredi jeudi vendredi samedi dimanche",
)
_SCALES = (
    "spring summer autumn fall winter",
    "printemps ete automne hiver",
    "none low medium moderate high",
    "aucun faible bas moyen modere eleve fort haut",
    "small medium large",
    "petit moyen grand",
)
# For each sequence, the rank of each spelling.
_SEQUENCE_RANKS = [
    {
        word[:length] + period: rank
        for rank, word in enumerate(sequence.split())
        for length in range(3 if sequence in _CALENDAR_SEQUENCES else len(word), len(word) + 1)
        for period in ("", ".")
    }
    for sequence in (*_CALENDAR_SEQUENCES, *_SCALES)
]
# A minus sign counts only where it cannot be a hyphen.
_NUMBER_PATTERN = re.compile(r"((?:(?<!\S)-)?[0-9]+(?:[.,][0-9]+)?)")


def sort_naturally(labels: Sequence[str]) -> list[str]:
    """Return `labels` in natural order, whatever their letter case and accents.

    If at least two labels, and all but one at most, belong to a known sequence, they follow it.
    """
    keys = {label: _fold_text(label) for label in labels}
    ordered = sorted(labels, key=lambda label: (_split_numbers(keys[label]), label))
    for sequence_ranks in _SEQUENCE_RANKS:
        ranks = {label: sequence_ranks[key] for label, key in keys.items() if key in sequence_ranks}
        if len(ranks) >= max(2, len(labels) - (len(labels) > 3)):
            return sorted(ordered, key=lambda label: ranks.get(label, len(sequence_ranks)))
    return ordered


def order_for_display(column: pd.Series, labels: Sequence[str]) -> list[str]:
    """Return the sorted `labels` of `column` in natural order, unless its type gives them an order."""
    has_own_order = getattr(column.dtype, "ordered", False) or infer_kind(column) != "category"
    return list(labels) if has_own_order else sort_naturally(labels)


def encode_display_labels(column: pd.Series) -> Labels:
    """Like `encode_labels`, with the labels in the order of `order_for_display`."""
    codes, labels = encode_labels(column)
    ordered = order_for_display(column, labels)
    return np.append(pd.Index(ordered).get_indexer(pd.Index(labels)), -1)[codes], ordered


def _fold_text(text: str) -> str:
    characters = unicodedata.normalize("NFKD", text.strip().casefold())
    return characters if text.isascii() else "".join(c for c in characters if not unicodedata.combining(c))


def _split_numbers(text: str) -> list[str | float]:
    """Return the parts of `text`, with text at the even indices and numbers at the odd ones."""
    parts = _NUMBER_PATTERN.split(text)
    return [float(part.replace(",", ".")) if index % 2 else part for index, part in enumerate(parts)]
