"""All the sections of a fitted analysis."""

from regkit.analysis.fitted_analysis import FittedAnalysis
from regkit.models.printing.elements import Section
from regkit.presentation.annex import build_annex_section, list_reading_notes
from regkit.presentation.model_sections import build_model_sections
from regkit.presentation.redaction import RowDataRedactor


def build_sections(fitted_analysis: FittedAnalysis, include_rows: bool = True) -> list[Section]:
    """Return the model's sections and the annex. `include_rows=False` omits all row-level data."""
    reading_notes = list_reading_notes(fitted_analysis.raw_table)
    # The annex lists the reader's notes; only its warnings are repeated with the findings.
    notes = [note for note in fitted_analysis.notes if note.warning or note not in reading_notes]
    sections = [
        *build_model_sections(fitted_analysis.model, fitted_analysis.result, notes),
        build_annex_section(fitted_analysis),
    ]
    return sections if include_rows else list(map(RowDataRedactor(fitted_analysis).redact_section, sections))


def build_report_sections(fitted_analysis: FittedAnalysis, include_rows: bool = True) -> list[Section]:
    """Return the sections of `build_sections` that are not supplementary."""
    sections = build_sections(fitted_analysis, include_rows)
    return [section for section in sections if not section.is_supplementary]
