"""Detect each column's format from its own cells, falling back on evidence from the rest of the file."""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, cast

import numpy as np

from regkit.expressions import ColumnKind
from regkit.messages import Message, Note, _
from regkit.tables.decisions import ColumnFormat, Decisions, Notation
from regkit.tables.options import ReadOptions
from regkit.tables.parsing.column import TextColumn
from regkit.tables.parsing.kinds import DATE_ORDERS, has_numeric_dates, infer_kind
from regkit.tables.parsing.labels import choose_canonical_labels, is_identifier_like
from regkit.tables.parsing.numeric_dates import is_week_name
from regkit.tables.parsing.patterns import MISSING_LABEL
from regkit.tables.parsing.strings import is_in, match_pattern
from regkit.tables.reading_notes import Alternative, Ambiguous, make_alternative, make_note
lazy from regkit.tables.parsing.dates import compare_plausibility, is_monthly

_ALTERNATE_FORMAT = {".": ",", ",": ".", "dmy": "mdy", "mdy": "dmy", "ymd": "dmy"}
ORDER_NAMES = {"dmy": _("day/month/year"), "mdy": _("month/day/year"), "ymd": _("year/month/day")}
MARK_NAMES = {".": _("Decimal point"), ",": _("Decimal comma")}


@dataclass
class FormatDetector:
    """Detect column formats in two passes: `add_column` for every column, then `resolve_format` for each."""

    options: ReadOptions
    like: Decisions
    separator: str | None
    unquoted_na_is_missing: bool
    notes: list[Note]
    # The number of columns that confirm each decimal mark and each date order.
    votes: Counter[str] = field(default_factory=Counter)
    column_evidence: dict[str, tuple[ColumnKind, str]] = field(default_factory=dict)
    # For columns such as 24-01-15, where the year may be first or last: the order if it is last, and the
    # plausibility score in favour of year-first.
    ambiguous_year_columns: dict[str, tuple[str, int]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.reference_formats = {column_format.name: column_format for column_format in self.like.columns}
        self.kinds = {
            name: column_format.kind for name, column_format in self.reference_formats.items()
        } | dict(self.options.kinds)
        self.format_overrides = dict(self.options.formats)
        self.allows_notations = self.options.reader_version != 1
        # A model's `like` omits its plain numeric columns, which must stay numbers in new rows.
        self.allows_numeric_dates = self.allows_notations and self.like == Decisions()

    def _infer_kind(self, name: str, column: TextColumn) -> ColumnKind:
        if self.allows_numeric_dates and has_numeric_dates(name, column, self.options.missing):
            message = _(
                "{name} was read as dates, written like {text}.",
                name=name,
                text=column.list_examples(~column.missing_mask)[0],
            )
            suggestion = make_alternative(_("Read as numbers"), kinds=((name, "number"),))
            self.notes.append(make_note("date", message, suggestion, column=name))
            return "date"
        return infer_kind(name, column, self.options.missing, self.notes, self.allows_notations)

    def add_column(self, name: str, column: TextColumn) -> None:
        """Record the kind of `column`, and the decimal mark or date order that its cells confirm."""
        kind = self.kinds.get(name) or self._infer_kind(name, column)
        confirmed_format = ""
        if kind == "number":
            point_count, comma_count = map(column.number_parser.count_evidence, ".,")
            confirmed_format = (
                "" if not point_count + comma_count else "." if point_count >= comma_count else ","
            )
        elif kind == "date":
            confirmed_format = self._infer_date_order(name, column)
        self.column_evidence[name] = kind, confirmed_format
        self.votes[confirmed_format] += 1

    def _infer_date_order(self, name: str, column: TextColumn) -> str:
        """Return the date order that the cells of `column` confirm, or ""."""
        values = {order: column.date_parser.parse_values(order) for order in DATE_ORDERS}
        dmy, mdy, ymd = (column.count_cells(~np.isnat(values[order])) for order in DATE_ORDERS)
        year_last_order, max_count = "" if dmy == mdy else "dmy" if dmy > mdy else "mdy", max(dmy, mdy)
        year_last_values = [
            values[order] for order, valid_count in (("dmy", dmy), ("mdy", mdy)) if valid_count == max_count
        ]
        if (
            min(ymd, max_count) < 0.8 * max(ymd, max_count)
            or not _find_differences(values["ymd"], year_last_values[0]).any()
        ):
            return "ymd" if ymd > max_count else year_last_order
        year_first_score = min(
            compare_plausibility(values["ymd"], candidate_values) for candidate_values in year_last_values
        )
        # A typo such as 30/02/23 is valid in the reverse order, so the count cannot override the score.
        if ymd != max_count and (ymd - max_count) * year_first_score >= 0:
            return "ymd" if ymd > max_count else year_last_order
        if not (
            column.date_parser.has_dash_separator
            or year_first_score > 0
            or self._get_reference_order(name) == "ymd"
        ):
            return year_last_order
        self.ambiguous_year_columns[name] = year_last_order, year_first_score
        # With slashes or dots, overriding the year-last convention requires a score of at least 2.
        return (
            "ymd"
            if year_first_score > (not column.date_parser.has_dash_separator)
            else year_last_order
            if year_first_score < 0
            else ""
        )

    def _get_reference_order(self, name: str) -> str:
        """Return the date order of the column `name` in `like`, or ""."""
        return self.reference_formats[name].date_order if name in self.reference_formats else ""

    def _choose_majority(self, first: str, second: str) -> str:
        """Return whichever of `first` and `second` has more votes, or "" on a tie."""
        margin = self.votes[first] - self.votes[second]
        return "" if not margin else first if margin > 0 else second

    @property
    def decimal(self) -> str:
        return self.options.decimal or self._choose_majority(".", ",") or self.like.decimal

    @property
    def date_order(self) -> str:
        return self.options.date_order or self._choose_majority("dmy", "mdy") or self.like.date_order

    def get_missing_tokens(self, name: str) -> tuple[str, ...]:
        """Return the missing-value tokens of the column `name`, from `options` and from `like`."""
        inherited = self.reference_formats[name].missing if name in self.reference_formats else ()
        return tuple(dict.fromkeys(self.options.missing + inherited))

    def resolve_format(self, name: str, field_index: int, column: TextColumn) -> ColumnFormat:
        """Return the format of a column passed to `add_column`; raise `Ambiguous` without evidence."""
        kind, confirmed_format = self.column_evidence[name]
        override, missing_tokens = self.format_overrides.get(name, ""), self.get_missing_tokens(name)
        if kind == "number":
            mark = (
                override
                if override in MARK_NAMES
                else self.options.decimal or self._resolve_decimal_mark(name, column, confirmed_format)
            )
            if not self.allows_notations:
                missing_tokens += column.list_texts(column.notations.any_mask)
            return ColumnFormat(
                name,
                field_index,
                kind,
                decimal=mark,
                missing=missing_tokens,
                notation=self._resolve_notation(name, column, kind),
                censored=self.get_censored_treatment(
                    name, bool((column.notations.bound_mask & ~is_in(column.texts, missing_tokens)).any())
                ),
            )
        if kind == "date":
            order = (
                override
                if override in DATE_ORDERS
                else self.options.date_order or self._resolve_date_order(name, column, confirmed_format)
            )
            notation = self._resolve_notation(name, column, kind)
            return ColumnFormat(
                name, field_index, kind, date_order=order, missing=missing_tokens, notation=notation
            )
        return self._resolve_label_format(name, field_index, column)

    def get_censored_treatment(self, name: str, has_censored_cells: bool = False) -> Any:
        """Return the `ColumnFormat.censored` of the column `name`, from `options`, then from `like`."""
        inherited = self.reference_formats[name].censored if name in self.reference_formats else ""
        return self.options.censored or inherited or ("ask" if has_censored_cells else "")

    def _resolve_notation(self, name: str, column: TextColumn, kind: ColumnKind) -> Notation:
        """Return the `ColumnFormat.notation` of `column`, from `like`, then from its unambiguous cells."""
        if name in self.reference_formats and self.reference_formats[name].notation:
            return self.reference_formats[name].notation
        if kind == "date":
            dates = column.date_parser
            has_weeks = dates.has_week_numbers or (is_week_name(name) and dates.compact_week_mask.any())
            return "weeks" if has_weeks else "serial" if dates.serial_mask.any() else ""
        if column.notations.long_clock_mask.any():
            return "minutes"
        return "hours" if column.notations.short_clock_mask.any() else ""

    def _resolve_decimal_mark(self, name: str, column: TextColumn, confirmed_format: str) -> str:
        """Return the decimal mark (both, if mixed): from the cells, other columns, `like`, then
        heuristics.
        """
        numbers = column.number_parser
        ambiguous_marks = {shape.ambiguous_mark for shape in numbers.shapes} - {""}
        if confirmed_format:
            return (
                ".,"
                if numbers.count_evidence(_ALTERNATE_FORMAT[confirmed_format])
                and _ALTERNATE_FORMAT[confirmed_format] not in ambiguous_marks
                else confirmed_format
            )
        if not ambiguous_marks:
            return self.decimal or "."
        mark = min(ambiguous_marks)
        example = column.list_examples(
            numbers.expand_mask([shape.ambiguous_mark == mark for shape in numbers.shapes])
        )[0]
        reference_format = self.reference_formats.get(name)
        decimal = self._choose_majority(".", ",") or (
            reference_format.decimal[0] if reference_format else self.decimal
        )
        is_heuristic = not decimal
        decimal = decimal or self._guess_decimal_mark(column, mark)
        integer_text = example.replace(mark, "")
        interpretations = {
            mark: _("{text} has three decimals", text=example),
            _ALTERNATE_FORMAT[mark]: _("{text} is {whole}", text=example, whole=integer_text),
        }
        if not decimal:
            question = _(
                "In {name}, {text} may have three decimals or be {whole}, and nothing in the file tells "
                "which.",
                name=name,
                text=example,
                whole=integer_text,
            )
            raise Ambiguous(
                question, tuple(make_alternative(text, decimal=m) for m, text in interpretations.items())
            )
        if (mark, decimal) != (".", ".") or (is_heuristic and self.separator != ","):
            suggestion = make_alternative(
                interpretations[_ALTERNATE_FORMAT[decimal]], formats=((name, _ALTERNATE_FORMAT[decimal]),)
            )
            self._report_resolution(name, interpretations[decimal], suggestion, is_heuristic)
        return decimal

    def _guess_decimal_mark(self, column: TextColumn, ambiguous_mark: str) -> str:
        """Guess the decimal mark from the separator, units and digit counts; "" if undetermined."""
        shapes = column.number_parser.shapes
        integer_lengths = [len(shape.digits) for shape in shapes if shape.digits.isdigit()]
        if (ambiguous_mark, self.separator) == (".", ",") or {"$", "£"} & set(column.number_parser.units):
            return "."
        if integer_lengths and max(integer_lengths) > 1:
            # 870 with 1,250 suggests a thousands separator; 1870 does not, nor does 15 with 12,125.
            min_leading_digits = min(
                shape.digits.index(ambiguous_mark)
                for shape in shapes
                if shape.ambiguous_mark == ambiguous_mark
            )
            is_thousands_separator = min_leading_digits < max(integer_lengths) <= 3 and (
                ambiguous_mark,
                self.separator,
            ) != (",", ";")
            return _ALTERNATE_FORMAT[ambiguous_mark] if is_thousands_separator else ambiguous_mark
        return ambiguous_mark if (ambiguous_mark == ",") == (self.separator == ";") else ""

    def _resolve_date_order(self, name: str, column: TextColumn, confirmed_format: str) -> str:
        """Return the date order, first resolving whether the year is the first or the last component."""
        if name not in self.ambiguous_year_columns:
            return self._resolve_day_month_order(name, column, confirmed_format)
        year_last_order, year_first_score = self.ambiguous_year_columns[name]
        example = column.list_examples(
            _find_differences(*map(column.date_parser.parse_values, ("ymd", year_last_order or "dmy")))
        )[0]
        interpretations = _describe_date_orders(example)
        alternatives = {
            order: make_alternative(interpretations[order], formats=((name, order),)) for order in DATE_ORDERS
        }
        reference_order, vote_margin = (
            self._get_reference_order(name),
            self.votes["ymd"] - self.votes["dmy"] - self.votes["mdy"],
        )
        margin = (
            (1 if reference_order == "ymd" else -1)
            if reference_order
            else 1
            if confirmed_format == "ymd"
            else min(year_first_score, 0) or vote_margin
        )
        if not margin:
            question = _(
                "In {name}, {text} may start or end with the year, and nothing in the file tells which.",
                name=name,
                text=example,
            )
            possible_orders, assumed_order = (
                [o for o in DATE_ORDERS if o == "ymd" or year_last_order in ("", o)],
                year_last_order or "dmy",
            )
            with suppress(Ambiguous):
                assumed_order = (
                    year_last_order or self._resolve_day_month_order(name, column, "") or assumed_order
                )
            raise Ambiguous(
                question, tuple(alternatives[o] for o in possible_orders), alternatives[assumed_order].changes
            )
        order = "ymd" if margin > 0 else year_last_order or self._resolve_day_month_order(name, column, "")
        suggestion = alternatives[year_last_order or "dmy" if order == "ymd" else "ymd"]
        self._report_resolution(name, interpretations[order], suggestion, not reference_order)
        return order

    def _resolve_day_month_order(self, name: str, column: TextColumn, confirmed_format: str) -> str:
        """Return the day/month order: from the cells, other columns, `like`, then heuristics."""
        dates = column.date_parser
        difference_mask = _find_differences(dates.parse_values("dmy"), dates.parse_values("mdy"))
        if confirmed_format or not difference_mask.any():
            if confirmed_format:
                message = _("{name} was read as {order}.", name=name, order=ORDER_NAMES[confirmed_format])
                self.notes.append(make_note("date", message, column=name))
            return confirmed_format or self.date_order
        order = self._choose_majority("dmy", "mdy") or self._get_reference_order(name) or self.date_order
        is_heuristic = not order
        if is_heuristic:
            is_european = dates.has_dot_separator or self.decimal == "," or self.separator == ";"
            monthly_orders = [o for o in DATE_ORDERS[:2] if is_monthly(dates.parse_values(o))]
            order = (
                monthly_orders[0]
                if monthly_orders
                else "dmy"
                if is_european
                else "mdy"
                if dates.has_am_pm
                else ""
            )
        example = column.list_examples(difference_mask)[0]
        interpretations = _describe_date_orders(example)
        if not order:
            question = _(
                "In {name}, {text} may be day/month or month/day, and nothing in the file tells which.",
                name=name,
                text=example,
            )
            raise Ambiguous(
                question, tuple(make_alternative(interpretations[o], date_order=o) for o in DATE_ORDERS[:2])
            )
        suggestion = make_alternative(
            interpretations[_ALTERNATE_FORMAT[order]], formats=((name, _ALTERNATE_FORMAT[order]),)
        )
        self._report_resolution(name, interpretations[order], suggestion, is_heuristic)
        return order

    def _report_resolution(
        self, name: str, interpretation: Message, suggestion: Alternative, is_heuristic: bool
    ) -> None:
        """Append a note on a resolved ambiguity; it is a warning if `is_heuristic`."""
        message = _("In {name}, going by the rest of the file, {reading}.", name=name, reading=interpretation)
        self.notes.append(make_note("settled", message, suggestion, column=name, warning=is_heuristic))

    def _resolve_label_format(self, name: str, field_index: int, column: TextColumn) -> ColumnFormat:
        """Return the format of a categorical column: its missing-value tokens and canonical levels."""
        texts, options = column.texts, self.options
        reference_format = self.reference_formats.get(name, ColumnFormat(name, field_index, "category"))
        missing_mask = match_pattern(texts, MISSING_LABEL + "|(?-i:NA)" * self.unquoted_na_is_missing)
        if is_in(texts, ("+", "++")).any():
            missing_mask &= ~match_pattern(texts, "-+")
        missing_mask &= ~is_in(texts, options.not_missing + reference_format.levels)
        missing_tokens = tuple(
            dict.fromkeys([*self.get_missing_tokens(name), *texts.filter(missing_mask).to_pylist()])
        )
        label_mask = ~is_in(texts, missing_tokens) & ~column.empty_mask
        for text in column.list_examples(label_mask & is_in(texts, ("NA", "None"))):
            message = _("In {name}, {text} was kept as a label.", name=name, text=text)
            suggestion = make_alternative(_("Read {text} as missing", text=text), missing=(text,))
            self.notes.append(make_note("label", message, suggestion, column=name))
        levels = reference_format.levels
        distinct_count = int(label_mask.sum())
        is_identifier = distinct_count > 100 and is_identifier_like(
            distinct_count, column.count_cells(label_mask)
        )
        if not levels and not options.exact_labels and not is_identifier:
            levels = choose_canonical_labels(texts.filter(label_mask), column.counts[label_mask])
        return ColumnFormat(name, field_index, "category", missing=missing_tokens, levels=levels)


def _find_differences(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the mask of the dates that are valid in both `first` and `second`, and differ."""
    return cast("np.ndarray", (first != second) & ~np.isnat(first) & ~np.isnat(second))


def _describe_date_orders(example: str) -> dict[str, Message]:
    return {order: _("{text} is {order}", text=example, order=ORDER_NAMES[order]) for order in DATE_ORDERS}
