"""Sections and their elements: what is shown, independent of the medium and of the language."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd

from regkit.messages import Message, Note, _
from regkit.models.printing.cells import format_table

# The columns that rank the rows of a truncated table, in order of preference.
_RANKING_COLUMNS = ("standardized", "t", "f", "estimate")


@dataclass(frozen=True)
class Paragraph:
    """Consecutive sentences. `has_row_data` marks a paragraph that lists rows."""

    messages: tuple[Message, ...]
    style: Literal["body", "answer", "caption"] = "body"
    has_row_data: bool = False


@dataclass(frozen=True)
class BulletList:
    messages: tuple[Message, ...]
    is_numbered: bool = False


@dataclass(frozen=True)
class NoteList:
    notes: tuple[Note, ...]


@dataclass(frozen=True)
class PropertyList:
    """(label, value) pairs."""

    entries: tuple[tuple[Message, Message], ...]


@dataclass(frozen=True, eq=False)
class ResultTable:
    """A table of unformatted values. Cells and labels may be messages."""

    frame: pd.DataFrame

    def format_rows(self, max_rows: int) -> tuple[pd.DataFrame, Message | None]:
        """Return at most `max_rows` formatted rows, in their original order, and a notice if any is omitted.

        A table of estimates keeps its intercept and its largest non-zero rows; another keeps its first rows.
        """
        frame = self.frame
        if len(frame) <= max_rows:
            return format_table(frame), None
        ranking_column = next((name for name in _RANKING_COLUMNS if name in frame), None)
        if ranking_column is None:
            notice = _("The first {shown} of {total} rows.", shown=max_rows, total=len(frame))
            return format_table(frame.head(max_rows)), notice
        magnitudes = frame[ranking_column].abs().fillna(np.inf if ranking_column == "standardized" else 0)
        largest_indices = np.argsort(-magnitudes.to_numpy(), kind="stable")[:max_rows]
        visible_rows = frame.iloc[np.sort(largest_indices)]
        visible_rows = visible_rows[visible_rows.iloc[:, 0] != 0]
        notice = _("The {shown} largest of {total} rows.", shown=len(visible_rows), total=len(frame))
        return format_table(visible_rows), notice


@dataclass(frozen=True)
class Code:
    """Text to copy verbatim, under a label."""

    label: Message
    text: str


@dataclass(frozen=True)
class Chart:
    """A figure that is built only by a renderer that draws it.

    `build_figure` returns a `FigureSpec`. `has_row_data` marks a chart with one point for each row.
    """

    key: str
    title: Message
    build_figure: Callable[[], Any]
    caption: Message | None = None
    has_row_data: bool = False
    is_half_width: bool = False


@dataclass(frozen=True)
class CheckResult:
    """A diagnostic check. `statistic` and `p_value` are the numbers that `evidence` quotes first."""

    title: Message
    verdict: str
    verdict_label: Message
    messages: tuple[Message, ...]
    evidence: Message | None
    statistic: float
    p_value: float


@dataclass(frozen=True)
class CheckList:
    checks: tuple[CheckResult, ...]


@dataclass(frozen=True, eq=False)
class Section:
    """A titled sequence of elements, computed on first access so that a hidden tab costs nothing.

    `key` is stable across languages. The report omits a section that `is_supplementary`.
    """

    key: str
    title: Message
    build_elements: Callable[[], Iterable[Element]]
    is_supplementary: bool = False

    @cached_property
    def elements(self) -> tuple[Element, ...]:
        return tuple(self.build_elements())


type Element = (
    Paragraph | BulletList | NoteList | PropertyList | ResultTable | Code | Chart | CheckList | Section
)
