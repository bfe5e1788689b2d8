"""The controls that process a spectrum on the PCR and PLS page. Each rewrites the formula."""

from dataclasses import dataclass, replace
from functools import partial

import streamlit as st

from regkit.design import Formula, editing
from regkit.design.transforms.spectra import SavitzkyGolay, SpectralTransform, Spectrum, StandardNormalVariate
from regkit.messages import _
from regkit.ui import controls, formula_draft, show, terms
from regkit.ui.controls import Binding

# With fewer numeric predictors, the table is unlikely to hold spectra.
MIN_SPECTRUM_COLUMNS = 15
MAX_LISTED_WINDOW = 51


@dataclass(frozen=True)
class SpectralSettings:
    """SNV, then a Savitzky-Golay filter unless `derivative` is None."""

    columns: tuple[str, ...]
    snv: bool = False
    derivative: int | None = None
    window: int = 11
    degree: int = 2

    @classmethod
    def from_formula(cls, formula: Formula) -> SpectralSettings:
        transform = next((v for v in formula.variables if isinstance(v, SpectralTransform)), None)
        if transform is None:
            numeric_columns = set(formula_draft.list_columns_of_kind("number"))
            return cls(tuple(str(t[0]) for t in formula.terms if len(t) == 1 and t[0] in numeric_columns))
        settings, spectrum = cls(transform.columns), transform.spectrum
        has_snv = isinstance(transform, StandardNormalVariate) or isinstance(spectrum, StandardNormalVariate)
        if isinstance(transform, SavitzkyGolay):
            return cls(transform.columns, has_snv, transform.derivative, transform.window, transform.degree)
        return replace(settings, snv=has_snv)

    def apply(self, formula: Formula) -> Formula:
        """Return `formula` with this processing in place of its spectrum."""
        spectrum: Spectrum = StandardNormalVariate(self.columns) if self.snv else self.columns
        if self.derivative is not None:
            spectrum = SavitzkyGolay(
                spectrum, self.window, max(self.degree, self.derivative), self.derivative
            )
        variables = spectrum if isinstance(spectrum, tuple) else (spectrum,)
        other_terms = editing.without_columns(formula, self.columns).terms
        return editing.with_terms(formula, [*((variable,) for variable in variables), *other_terms])


def render_spectra_popover() -> None:
    """Render the spectral controls, if the page's formula may hold a spectrum."""
    draft = formula_draft.FormulaDraft.from_current_page()
    settings = SpectralSettings.from_formula(draft.formula)
    if settings.snv or settings.derivative is not None or len(settings.columns) >= MIN_SPECTRUM_COLUMNS:
        render_content = partial(_render_controls, draft, settings)
        terms.render_popover(_("Spectra"), "spectra", render_content, icon=":material/ssid_chart:")


def _render_controls(draft: formula_draft.FormulaDraft, settings: SpectralSettings) -> None:
    def bind[T](name: str, value: T) -> Binding[T]:
        return draft.create_binding(
            f"spectra-{name}",
            value,
            lambda formula, new_value: replace(settings, **{name: new_value}).apply(formula),
        )

    with st.container(width=340):
        first, *_others, last = settings.columns
        show.render_caption(
            _(
                "The spectrum is {count} columns, from {first} to {last}.",
                count=len(settings.columns),
                first=first,
                last=last,
            )
        )
        controls.render_toggle(
            _("Standardise each spectrum (SNV)"),
            bind("snv", settings.snv),
            help=_("Removes the differences of offset and scale that light scattering causes."),
        )
        filters = {
            None: _("No filter"),
            0: _("Smoothing"),
            1: _("First derivative"),
            2: _("Second derivative"),
        }
        controls.render_select(_("Savitzky-Golay filter"), filters, bind("derivative", settings.derivative))
        if settings.derivative is not None:
            windows = {*range(5, min(len(settings.columns), MAX_LISTED_WINDOW) + 1, 2), settings.window}
            controls.render_select(_("Window (columns)"), sorted(windows), bind("window", settings.window))
