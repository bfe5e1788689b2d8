"""Normalise text columns and merge spelling variants of a label."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from regkit.tables.parsing.patterns import SPACES
from regkit.tables.parsing.strings import Ints, Mask, get_buffers

_BLANKS = rf"[\s{SPACES}]"
_CASE_INSENSITIVE_CODES = ("m", "f", "h", "y", "n", "o", "no", "ok")


def normalize_texts(texts: pa.Array) -> pa.Array:
    """Apply NFC normalisation, collapse whitespace and remove invisible characters."""
    data = get_buffers(texts)[1]
    if ((data < 32) | (data > 126)).any() or b"  " in data.tobytes():
        invisible = r"\x1b\[[0-9;]*m|[\x00-\x08\x0e-\x1f\x{200b}\x{feff}]"
        texts = pc.replace_substring_regex(pc.utf8_normalize(texts, "NFC"), invisible, "")
        texts = pc.replace_substring_regex(texts, _BLANKS + "+", " ")
    if (data == ord("=")).any():
        # Exports write ="007" to stop spreadsheets from dropping leading zeros.
        texts = pc.replace_substring_regex(texts, '^="([0-9]+)"$', r"\1")
    return pc.utf8_trim(texts, " ")


def _compute_label_keys(texts: pa.Array) -> pa.Array:
    """Return comparison keys that ignore case, Unicode compatibility forms and trailing periods."""
    return pc.utf8_rtrim(pc.utf8_lower(pc.utf8_normalize(texts, "NFKC")), ".")


def is_identifier_like(level_count: int, row_count: int) -> bool:
    """Return whether `level_count` is high enough, relative to `row_count`, for a name or an ID."""
    return level_count > row_count / 2 and (level_count > 10 or level_count == row_count > 2)


def choose_canonical_labels(texts: pa.Array, counts: Ints) -> tuple[str, ...]:
    """Return the most frequent spelling of each label, and the variants that are distinct labels."""
    groups: dict[str, dict[str, int]] = {}
    for key, text, count in zip(
        _compute_label_keys(texts).to_pylist(), texts.to_pylist(), counts.tolist(), strict=True
    ):
        group = groups.setdefault(key, {})
        group[text] = group.get(text, 0) + count
    levels = []
    for key, group in groups.items():
        canonical, *variants = sorted(group, key=lambda text: (-group[text], text.isupper(), text))
        # Case is significant in AA, Aa and aa, or in mW and MW.
        is_case_sensitive = (len(key) <= 2 and key not in _CASE_INSENSITIVE_CODES) or len(groups) == 1
        levels += [
            canonical,
            *(text for text in variants if is_case_sensitive and group[text] > max(1, group[canonical] / 4)),
        ]
    return tuple(levels)


def canonicalize_labels(texts: pa.Array, levels: tuple[str, ...]) -> pa.Array:
    """Replace each text that is a variant of one of `levels` with that level."""
    if not levels:
        return texts
    level_array = pa.array(levels, texts.type)
    level_indices = pc.index_in(texts, level_array)
    if not level_indices.null_count:
        return texts
    return pc.coalesce(
        level_array.take(
            pc.coalesce(
                level_indices, pc.index_in(_compute_label_keys(texts), _compute_label_keys(level_array))
            )
        ),
        texts,
    )


def build_label_array(texts: pa.Array, codes: Ints, missing_mask: Mask) -> pd.api.extensions.ExtensionArray:
    """Return a categorical with sorted levels, or a string array for an identifier-like column."""
    texts = pc.if_else(missing_mask, None, texts)
    levels = texts.drop_null().unique()
    if len(levels) > 100 and is_identifier_like(len(levels), len(codes)):
        return pd.array(texts.take(codes), dtype="str")
    levels = levels.sort()
    level_codes = np.asarray(pc.index_in(texts, levels).fill_null(-1))
    return pd.Categorical.from_codes(level_codes[codes], pd.Index(levels, dtype="str"), validate=False)
