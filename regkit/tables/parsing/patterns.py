"""Regular expressions for missing values, numbers and dates, valid in both Python's `re` and Arrow's RE2."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from regkit.tables.parsing.strings import NATIVE_PREFIX, match_pattern

_SPREADSHEET_ERRORS = r"#[a-zé/_0]{2,14} ?[!?]|#n[/.]?[abdv]|#{3,}|err ?:[0-9]{3}"
# Tokens read as missing in a column of any kind.
MISSING_LABEL = (
    rf"{_SPREADSHEET_ERRORS}|n/[ad]|n\. ?[acdr]\.?|<na>|(?-i:NaN|nan|NaT|NULL|null)|\\n"
    r"|\?+|\.{1,3}|…|[-–—]{1,3}"
)
# Tokens read as missing in numeric and date columns, where they cannot be a state, country or level.
MISSING_VALUE = (
    rf"{MISSING_LABEL}|n[./]? ?[acdrs]\.?|-?nan|nat|null|none|nil|nsp|missing|unknown|not available|refused|"
    r"\(?(?:blank|empty|vide)\)?|manquante?|inconnue?|non (?:disponible|renseignée?|communiquée?)|néant|"
    r"s\.? ?o\.?|\.[a-z]|:(?: [bcdenpuz]{1,3})?|/+|\*+|_+|−"
)

SPACES = " \u00a0\u202f\u2009"
CURRENCY = r"[kKM]?€|(?:US|CA|AU|[ACR])?\$(?: ?(?:US|CA))?|[£¥₹₩₽]|EUR|USD|GBP|CHF|CAD|F?CFA|MAD|euros?"
UNIT_SYMBOL = rf"{CURRENCY}|%|‰|°C?|m²|kg|km|cm|mm"
_OPTIONAL_SPACES = f"[{SPACES}]*"
PREFIX = rf"'?[-+−–(]?{_OPTIONAL_SPACES}(?:(?:{CURRENCY}){_OPTIONAL_SPACES}[-+−–(]?{_OPTIONAL_SPACES})?"
# INSEE and Eurostat flags: provisional, revised, estimated, or break in series.
STATUS_FLAG = rf"{_OPTIONAL_SPACES}\((?:[pre]|sd)\)| (?-i:[bdepu]{{1,3}})"
SUFFIX = rf"[-)]?(?:{_OPTIONAL_SPACES}(?:{UNIT_SYMBOL})[-)]?)?(?:{STATUS_FLAG})?"
# Digit groups of three, or Indian grouping (groups of two before the last).
_INTEGER_PART = rf"[0-9]+(?:[{SPACES}'’.,][0-9]{{3}})*|[0-9]{{1,2}}(?:,[0-9]{{2}})+,[0-9]{{3}}"
DIGITS = rf"(?:(?:{_INTEGER_PART})(?:[.,][0-9]*)?|[.,][0-9]+)(?:e[-+]?[0-9]+)?"
# Zero in the accounting number format.
ACCOUNTING_ZERO = rf"(?:{CURRENCY}){_OPTIONAL_SPACES}-|-{_OPTIONAL_SPACES}(?:{CURRENCY})"
INFINITE = r"[-+−]?(?:inf|infinity|∞)"
# 9.2K or $1.3M. In 9.2 k€ the prefix is part of the unit.
MAGNITUDE = (
    rf"{PREFIX}{DIGITS}[{SPACES}]?(?-i:[kKmMB]|Mio|[mbB]n|Mds?|Mrd)(?:[{SPACES}](?:{CURRENCY})|\$)?\)?"
)
# Censored values: <8, ≥ 23, inf. à 0,5, or <LOD without the limit.
_BELOW_SIGN = r"<=?|=<|[≤＜]|inf(?:\.|[eé]rieure?)? [aà]|less than"
BOUND_SIGN = rf"(?:{_BELOW_SIGN}|>=?|[≥＞]|sup(?:\.|[eé]rieure?)? [aà]|greater than){_OPTIONAL_SPACES}"
BELOW_LIMIT = rf"(?:{_BELOW_SIGN}).*"
BOUND = rf"{BOUND_SIGN}(?:{PREFIX}{DIGITS}{SUFFIX}|[lu]?lo[dq]|l[dq]|m?[dqr]l)|b[dq]l|blo?[dq]"
# Cells that stand for a number although `classify_cells` gives them TEXT, since names can look the same.
PLACEHOLDER = rf"[<>≤≥].*|{BOUND}|{MAGNITUDE}|[0-9]+ [bdepu]{{1,3}}"

_WORD = r"[a-zéûä]{3,10}\.?"
_TIME = r"[0-9]{1,2} ?[:h] ?[0-9]{2}[-+0-9:., apmzutc]*"
_DAY = r"[0-9]{1,2}(?:er|st|nd|rd|th)?"
MONTH = r"(?:jan|f[eé][bv]|m[aä]r|a[pv]r|ma[iy]|ju[ilny]|aug|ao[uû]|sep|o[ck]t|nov|d[eé][cz])[a-z]{0,6}\.?"
DATE = (
    rf"(?:{_WORD},? )?(?:[0-9]{{1,4}}[-/.][0-9]{{1,2}}[-/.][0-9]{{1,4}}|[0-9]{{4}}[-/][0-9]{{2}}|"
    rf"[0-9]{{2}}/[0-9]{{4}}|(?:{_DAY}[-/. ]*)?{MONTH}[-/ ]*(?:{_DAY},?[- ])?[0-9]{{2,4}}|"
    rf"[0-9]{{4}}[-/ ]{MONTH}(?:[-/ ][0-9]{{1,2}})?)(?:(?:t|,? (?:à |at )?){_TIME})?"
)
VALUE = rf"{NATIVE_PREFIX}.*|{PREFIX}{DIGITS}{SUFFIX}|{ACCOUNTING_ZERO}|{DATE}"

EMPTY, MISSING, TEXT, NUMERIC = range(4)


def classify_cells(texts: pa.Array) -> NDArray[np.int8]:
    """Return the class of each cell: EMPTY, MISSING, NUMERIC (a number or a date) or TEXT."""
    classes = np.full(len(texts), NUMERIC, dtype=np.int8)
    remaining_indices = np.flatnonzero(~match_pattern(texts, r"-?[0-9]+(?:[.,][0-9]+)?"))
    encoded = texts.take(remaining_indices).dictionary_encode()
    class_masks = [
        match_pattern(encoded.dictionary, pattern) for pattern in (_OPTIONAL_SPACES, MISSING_VALUE, VALUE)
    ]
    classes[remaining_indices] = np.select(class_masks, [EMPTY, MISSING, NUMERIC], TEXT)[
        encoded.indices.to_numpy()
    ]
    return classes
