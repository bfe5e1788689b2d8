"""The sections specific to a fit with absorbed fixed effects."""

from collections.abc import Iterator
from functools import partial

from regkit.messages import RegkitError, _
from regkit.models.printing.elements import Chart, Element, Paragraph, ResultTable, Section
lazy from regkit.figures.fixed_effects import event_study_plot
lazy from regkit.models.estimators.least_squares.absorbed.fit import AbsorbedFit

MAX_EVENT_STUDIES = 2


def build_event_study_sections(fit: AbsorbedFit) -> list[Section]:
    """Return a section for each treatment that starts at one date."""
    names = [name for name, treatment in fit.treatments.items() if not treatment.is_staggered]
    return [
        Section(
            f"event_study_{number}",
            _("Event study of {name}", name=name),
            partial(_generate_event_study, fit, name),
        )
        for number, name in enumerate(names[:MAX_EVENT_STUDIES], 1)
    ]


def _generate_event_study(fit: AbsorbedFit, name: str) -> Iterator[Element]:
    try:
        study = fit.estimate_event_study(name)
    except RegkitError as error:
        yield Paragraph((error.message,), "caption")
        return
    caption = _(
        "The gap between treated and other units, against that of the last period before {start}, with "
        "{level:%} intervals. Before the start it should stay near 0.",
        start=study.start,
        level=study.level,
    )
    yield Chart("events", _("{name}, period by period", name=name), partial(event_study_plot, study), caption)
    yield Paragraph(tuple(study.findings()), "body")
    yield ResultTable(study.estimates.drop(columns="relative_time"))
