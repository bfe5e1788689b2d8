"""The `repr` and the notebook display of results."""

from collections.abc import Sequence
from dataclasses import dataclass
from pkgutil import resolve_name

import pandas as pd
lazy import plotly.graph_objects as go

from regkit.messages import Message, Note
from regkit.models.printing.elements import Element, NoteList, Paragraph, ResultTable, Section
from regkit.models.printing.terminal import render_text
from regkit.progress_bar import show_progress_bar
lazy from regkit.models.printing.html import HtmlRenderer

# It sets no text or background colour, so that it suits light and dark themes.
_NOTEBOOK_CSS = (
    ".regkit-result .warning { border-left: 3px solid #E69F00; padding-left: 0.7em }"
    ".regkit-result .quiet { opacity: 0.75 }"
    ".regkit-result .scrolls { overflow-x: auto }"
)


@dataclass(frozen=True)
class Printout:
    """The content of the section that summarises a result: a title, a table, summary lines and notes."""

    title: Message
    table: pd.DataFrame
    lines: Sequence[Message] = ()
    notes: Sequence[Note] = ()

    def to_section(self) -> Section:
        paragraphs = [Paragraph((line,)) for line in self.lines]
        elements: list[Element] = [ResultTable(self.table), *paragraphs, NoteList(tuple(self.notes))]
        return Section("printout", self.title, lambda: elements)

    def to_text(self) -> str:
        return render_text([self.to_section()])


class Printable:
    """A mixin that derives `__repr__` and `_repr_html_` from `build_printout`, and adds `plot`."""

    def build_printout(self) -> Printout:
        raise NotImplementedError

    def plot(self) -> go.Figure:
        """Return the main chart of this result. `regkit.figures` has the others."""
        # The figures are built on the results, so they are resolved at the call, like pandas' backends.
        return resolve_name("regkit.figures.default:plot_result")(self)

    @show_progress_bar()
    def __repr__(self) -> str:
        return self.build_printout().to_text()

    @show_progress_bar()
    def _repr_html_(self) -> str:
        body = HtmlRenderer().render_sections([self.build_printout().to_section()], heading_level=4)
        return f'<div class="regkit-result"><style>{_NOTEBOOK_CSS}</style>{body}</div>'
