"""The section on lack of fit."""

from collections.abc import Iterator

from regkit.diagnostics.lack_of_fit import TITLE, compute_lack_of_fit
from regkit.messages import RegkitError
from regkit.models.model import Model
from regkit.models.printing.elements import Element, Paragraph, ResultTable, Section


def build_lack_of_fit_section(fit: Model) -> Section:
    """Return the lack-of-fit test, as a section that has no elements if the test does not apply."""

    def generate_elements() -> Iterator[Element]:
        try:
            test = compute_lack_of_fit(fit)
        except RegkitError:
            return
        conclusion, assumption = test.describe()
        yield from (Paragraph((conclusion,)), ResultTable(test.table), Paragraph((assumption,), "caption"))

    return Section("lack_of_fit", TITLE, generate_elements)
