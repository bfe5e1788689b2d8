"""Remove row-level data from sections."""

import re
from dataclasses import dataclass, fields, is_dataclass, replace
from functools import cached_property
from typing import Any

import pandas as pd

from regkit.analysis.fitted_analysis import FittedAnalysis
from regkit.expressions import encode_labels
from regkit.messages import Message, _
from regkit.models.printing.elements import Section

# A label shared by at least this many rows does not identify any of them.
MIN_ROWS_PER_LABEL = 5
_ROW_LABEL_FORMS = {
    label.forms
    for label in (_("row {row}"), _("line {line:d}"), _("{name} ({place})"), _("{name}, row {row:d}"))
}
_QUOTED_PATTERN = re.compile(r"""`(?:\\.|[^`\\])*`|(["'])((?:\\.|(?!\1)[^\\])*)\1""", re.DOTALL)
_REDACTED = "[…]"


class SafeText(str):
    """Text that contains no row-level data, and is exempt from redaction."""


@dataclass(frozen=True, eq=False)
class RowDataRedactor:
    """Redact row labels, and any user text not known to apply to many rows."""

    fitted_analysis: FittedAnalysis

    def redact_section(self, section: Section) -> Section:
        """Return `section` without the elements that list or plot rows, and with its messages redacted."""
        return replace(
            section,
            build_elements=lambda: [
                self._redact_element(element)
                for element in section.elements
                if not getattr(element, "has_row_data", False)
            ],
        )

    def _redact_element(self, value: Any) -> Any:
        """Recursively redact the messages of an element. A plain string is an identifier, and is kept."""
        if isinstance(value, Message):
            return self._redact_message(value)
        if isinstance(value, Section):
            return self.redact_section(value)
        if isinstance(value, tuple):
            return tuple(map(self._redact_element, value))
        if is_dataclass(value) and not isinstance(value, type):
            return replace(
                value,
                **{field.name: self._redact_element(getattr(value, field.name)) for field in fields(value)},
            )
        return value

    def _redact_message(self, message: Message) -> Message:
        return Message(
            message.forms, tuple((name, self._redact_value(part)) for name, part in message.values)
        )

    def _redact_value(self, value: Any) -> Any:
        """Recursively replace the row-level data in `value` with `_REDACTED`."""
        if isinstance(value, tuple):
            parts = tuple(map(self._redact_value, value))
            return _REDACTED if parts and all(part == _REDACTED for part in parts) else parts
        if isinstance(value, Message):
            return _REDACTED if value.forms in _ROW_LABEL_FORMS else self._redact_message(value)
        if not isinstance(value, str) or isinstance(value, SafeText) or value in self._safe_names:
            return value
        if value in self._step_expressions:
            return _QUOTED_PATTERN.sub(
                lambda match: match[0] if not match[1] or self._is_common_label(match[2]) else _REDACTED,
                value,
            )
        return value if not any(map(str.isalnum, value)) or self._is_common_label(value) else _REDACTED

    @cached_property
    def _step_expressions(self) -> set[str]:
        steps = [vars(step) for step in self.fitted_analysis.analysis.steps]
        return {step[key] for step in steps for key in ("condition", "expression") if key in step}

    @cached_property
    def _safe_names(self) -> set[object]:
        """The names of columns, terms, levels and sheets, most of which the model itself exposes."""
        table, design = self.fitted_analysis.table, self.fitted_analysis.model.design
        names = {table.name, *table.frame.columns, design.response, *design.names, *design.term_columns}
        names |= {level for levels in design.levels.values() for level in levels}
        if decisions := table.decisions:
            names |= {decisions.sheet, *decisions.sheets, decisions.encoding, decisions.format}
        return names

    def _is_common_label(self, text: str) -> bool:
        return text in self._common_labels

    @cached_property
    def _common_labels(self) -> set[str]:
        """The non-numeric cell values that occur in at least `MIN_ROWS_PER_LABEL` rows."""
        common_labels: set[str] = set()
        for table in (self.fitted_analysis.raw_table, self.fitted_analysis.table):
            for name, column in table.frame.select_dtypes(exclude=["number", "datetime"]).items():
                if name != table.label:
                    codes, labels = encode_labels(column)
                    counts = pd.Series(codes[codes >= 0]).value_counts()
                    common_labels.update(labels[code] for code in counts.index[counts >= MIN_ROWS_PER_LABEL])
        return common_labels
