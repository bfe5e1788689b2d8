"""Options that override the reader's automatic detection."""

import codecs
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from numbers import Integral, Real
from typing import Any, Literal, get_args

from regkit.expressions import ColumnKind
from regkit.messages import RegkitError, _, build_unknown_name_error

DecimalMark = Literal[".", ","]
DateOrder = Literal["dmy", "mdy", "ymd"]
CensoredTreatment = Literal["limit", "half", "missing"]
CodeTreatment = Literal["missing", "keep"]
OptionChanges = tuple[tuple[str, Any], ...]

SEPARATOR_ALIASES = {"comma": ",", "semicolon": ";", "tab": "\t", "\\t": "\t", "pipe": "|", "space": " "}
# Pseudo-separators: space-aligned columns, and a single column.
ALIGNED, SINGLE = "aligned", "none"
# The rules by which cells become values. A saved analysis keeps the rules under which it was made.
READER_VERSION = 2


@dataclass(frozen=True)
class ReadOptions:
    """Keyword options of `read_table`. None selects automatic detection. Line numbers start at 1."""

    sheet: str | None = field(
        default=None, metadata={"help": _("The sheet of a workbook, or the file in a zip archive.")}
    )
    encoding: str | None = field(
        default=None, metadata={"help": _("The text encoding, such as utf-8, cp1252 or mac_roman.")}
    )
    separator: str | None = field(
        default=None, metadata={"help": _("A character, or one of tab, space, aligned and none.")}
    )
    header: int | None = field(
        default=None, metadata={"help": _("The line of the column names; 0 if there is none.")}
    )
    first_line: int | None = field(default=None, metadata={"help": _("The first line of data.")})
    last_line: int | None = field(default=None, metadata={"help": _("The last line of data.")})
    keep_totals: bool = field(default=False, metadata={"help": _("Keep the rows that add up the others.")})
    decimal: DecimalMark | None = field(
        default=None, metadata={"help": _("The decimal mark: a point or a comma.")}
    )
    date_order: DateOrder | None = field(
        default=None, metadata={"help": _("The order of day, month and year: dmy, mdy or ymd.")}
    )
    missing: tuple[str, ...] = field(default=(), metadata={"help": _("More spellings of a missing value.")})
    not_missing: tuple[str, ...] = field(
        default=(), metadata={"help": _("Labels that must not be read as missing.")}
    )
    exact_labels: bool = field(
        default=False, metadata={"help": _("Keep labels apart that differ only in capitals.")}
    )
    kinds: tuple[tuple[str, ColumnKind], ...] = field(
        default=(), metadata={"help": _("A column's kind: number, category or date.")}
    )
    formats: tuple[tuple[str, DecimalMark | DateOrder], ...] = field(
        default=(), metadata={"help": _("A column's decimal mark or date order.")}
    )
    label: str | None = field(
        default=None, metadata={"help": _("The column that names the rows; empty for none.")}
    )
    censored: CensoredTreatment | None = field(
        default=None, metadata={"help": _("What replaces a cell such as <8: limit, half or missing.")}
    )
    codes: tuple[tuple[str, CodeTreatment], ...] = field(
        default=(), metadata={"help": _("What a code such as -999 is in a column: missing or keep.")}
    )
    reader_version: int | None = field(
        default=None, metadata={"help": _("1 reads cells as regkit 0.2 did, for an analysis saved with it.")}
    )

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            try:
                object.__setattr__(self, name, _normalize_option(name, value))
            except (TypeError, ValueError, LookupError) as error:
                raise RegkitError(
                    _(
                        "The reading option {name} cannot be {value}. {help}",
                        name=name,
                        value=repr(value)[:80],
                        help=self.__dataclass_fields__[name].metadata["help"],
                    )
                ) from error

    @classmethod
    def from_mapping(cls, options: Mapping[str, Any]) -> ReadOptions:
        """Create the options from a mapping; raise `RegkitError` for an unknown key."""
        valid_names = [option.name for option in fields(cls)]
        for name in options.keys() - valid_names:
            raise build_unknown_name_error(
                _("There is no reading option named {name}.", name=name), name, valid_names
            )
        return cls(**options)

    def changed(self, changes: OptionChanges) -> ReadOptions:
        """Return a copy with `changes` applied.

        Parameters
        ----------
        changes : tuple of (str, value) pairs
            Typically `Alternative.changes`. Tuple values are appended to the option; others replace it.

        Returns
        -------
        ReadOptions
        """
        current_values = vars(self)
        updated_values = {
            name: current_values[name] + value if isinstance(value, tuple) else value
            for name, value in changes
        }
        return replace(self, **updated_values)


def _normalize_option(name: str, value: Any) -> Any:
    """Return the JSON-serialisable canonical form of `value` for the option `name`.

    Raise `TypeError`, `ValueError` or `LookupError` if `value` is invalid.
    """
    match name, value:
        case "missing" | "not_missing", _:
            items = [value] if isinstance(value, str | Real) else value or ()
            return tuple(dict.fromkeys(str(item).strip() for item in items))
        case "kinds", _:
            return _normalize_column_mapping(value, get_args(ColumnKind))
        case "codes", _:
            return _normalize_column_mapping(value, get_args(CodeTreatment))
        case "censored", str() if value in get_args(CensoredTreatment):
            return value
        case "formats", _:
            return _normalize_column_mapping(value, get_args(DecimalMark) + get_args(DateOrder))
        case "keep_totals" | "exact_labels", bool():
            return value
        case "keep_totals" | "exact_labels", None:
            return False
        case (_, None) | ("sheet" | "label", str()) | ("decimal", "." | ","):
            return value
        case "date_order", str() if value in get_args(DateOrder):
            return value
        case "header" | "first_line" | "last_line", Integral() if int(name != "header") <= int(value) < 2**62:
            return int(value)
        case "reader_version", int() if 1 <= value <= READER_VERSION:
            return value
        case "encoding", str():
            "".encode(value)
            return codecs.lookup(value).name
        case "separator", str():
            value = SEPARATOR_ALIASES.get(value, value)
            if value in (ALIGNED, SINGLE) or (len(value) == 1 and value.isascii() and value not in '"\r\n'):
                return value
    raise ValueError(name)


def _normalize_column_mapping(
    value: Mapping[str, str] | Iterable[Any] | None, allowed: tuple[str, ...]
) -> OptionChanges:
    """Return `value` as (column, choice) pairs; raise `ValueError` for a choice not in `allowed`."""
    pairs = {str(column): choice for column, choice in dict(value or ()).items()}
    if not set(pairs.values()) <= set(allowed):
        raise ValueError(pairs)
    return tuple(pairs.items())
