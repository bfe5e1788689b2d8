"""The sections that present a fitted model.

Every `Model` gets findings, coefficients, statistics and charts. One that implements `OffersFindings` or
`OffersTables` adds its own content.
"""

from collections.abc import Iterable, Iterator, Mapping
from functools import cache, partial
from typing import Any, Protocol, runtime_checkable

import pandas as pd

from regkit.diagnostics import VERDICTS, Check, diagnose
from regkit.diagnostics.collinearity import build_term_table
from regkit.messages import Message, Note, _
from regkit.models.estimators.least_squares.fit import Fit
from regkit.models.estimators.narrowing import has_absorbed_effects, is_least_squares, is_path_model
from regkit.models.model import Model
from regkit.models.printing.cells import HEADINGS, PValue
from regkit.models.printing.elements import (
    BulletList,
    CheckList,
    CheckResult,
    Element,
    NoteList,
    Paragraph,
    ResultTable,
    Section,
)
from regkit.presentation.effects import build_effect_section, has_indirect_effects
from regkit.presentation.experiments import build_lack_of_fit_section
from regkit.presentation.fixed_effects import build_event_study_sections
lazy from regkit.models.estimators.paths.path_findings import build_path_findings
lazy from regkit.presentation.charts import generate_main_charts, generate_residual_charts

LEADING_FINDING_COUNT = 2
# The labels of the statistics that `HEADINGS` omits or abbreviates.
STATISTIC_LABELS = {
    "n": _("Rows used"),
    "r2_within": _("Within R²"),
    "sigma": _("Residual standard deviation"),
    "df_model": _("Degrees of freedom of the model"),
    "df_residual": _("Residual degrees of freedom"),
    "f_p_value": _("p-value of F"),
    "log_likelihood": _("Log-likelihood"),
    "explained_sum_sq": _("Explained sum of squares"),
    "residual_sum_sq": _("Residual sum of squares"),
    "total_sum_sq": _("Total sum of squares"),
}


@runtime_checkable
class OffersFindings(Protocol):
    def findings(self) -> list[Message]:
        """Return the findings in plain language, the most important first."""


@runtime_checkable
class OffersTables(Protocol):
    def build_tables(self) -> Mapping[str, tuple[Message, pd.DataFrame]]:
        """Return the (title, table) pairs specific to the estimator, by a key that can name a file.

        The tables must not list rows of the data: they are exported with `include_rows=False` too.
        """


def build_model_sections(model: Model, result: Any, notes: Iterable[Note]) -> list[Section]:
    """Return the sections of `model` in reading order, without computing their elements.

    `result` is the path that `model` was selected from, or else `model`. `notes` follow the findings.
    """
    fit = model if is_least_squares(model) or has_absorbed_effects(model) else None
    get_checks = cache(lambda: list(diagnose(fit).values()) if fit else [])
    sections = [
        Section("findings", _("Findings"), lambda: _generate_findings(model, result, notes, get_checks())),
        Section("charts", _("Charts"), lambda: generate_main_charts(model, result)),
        build_coefficient_section(model),
        *([build_effect_section(model)] if has_indirect_effects(model) else []),
        Section("statistics", _("Statistics"), lambda: [ResultTable(_build_statistics_table(model))]),
    ]
    if has_absorbed_effects(model):
        sections += build_event_study_sections(model)
    if fit:
        sections += [
            build_term_section(fit),
            build_lack_of_fit_section(model),
            Section("checks", _("Checks"), lambda: [CheckList(tuple(map(summarize_check, get_checks())))]),
        ]
    if is_path_model(model):
        path = result.relaxed if model.relaxed else result
        sections.append(
            Section("path", _("Along the path"), lambda: [ResultTable(path.errors)], is_supplementary=True)
        )
    if isinstance(model, OffersTables):
        sections += [
            Section(key, title, partial(list, [ResultTable(frame)]))
            for key, (title, frame) in model.build_tables().items()
        ]
    return [*sections, Section("residuals", _("Residuals"), lambda: generate_residual_charts(model))]


def collect_findings(model: Model, result: Any) -> list[Message]:
    """Return the findings of `model`, or its goodness of fit if it offers none."""
    if isinstance(model, OffersFindings):
        return model.findings()
    return build_path_findings(result, model) if is_path_model(model) else model.describe_fit()


def _generate_findings(
    model: Model, result: Any, notes: Iterable[Note], checks: list[Check]
) -> Iterator[Element]:
    findings = tuple(collect_findings(model, result))
    # The findings already report the "no_signal" case.
    notes = [note for note in notes if note.code != "no_signal"]
    check_warnings = [
        Note(_("{title}: {finding}", title=check.title, finding=check.finding), check.name, warning=True)
        for check in checks
        if check.is_flagged
    ]
    yield Paragraph(findings[:LEADING_FINDING_COUNT], "answer")
    yield NoteList((*(note for note in notes if note.warning), *check_warnings))
    yield BulletList(findings[LEADING_FINDING_COUNT:])
    yield NoteList(tuple(note for note in notes if not note.warning))


def build_coefficient_table(model: Model) -> pd.DataFrame:
    """Return the coefficient columns that `model` fills; without standard errors, standardised slopes too."""
    table = model.coefficients.dropna(axis=1, how="all")
    if "std_error" not in table and isinstance(slopes := getattr(model, "standardized", None), pd.Series):
        return table.assign(standardized=slopes)
    return table


def build_coefficient_section(model: Model) -> Section:
    def generate_elements() -> Iterator[Element]:
        yield ResultTable(build_coefficient_table(model))
        yield Paragraph((model.describe_fit()[-1],), "caption")

    return Section("coefficients", _("Coefficients"), generate_elements)


def _build_statistics_table(model: Model) -> pd.DataFrame:
    labels = STATISTIC_LABELS
    if model.sample.weights:
        labels = labels | {"sigma": _("Residual standard deviation at weight 1")}
    values = {
        labels.get(name, HEADINGS.get(name, name)): PValue(value) if name.endswith("p_value") else value
        for name, value in model.statistics.items()
    }
    return pd.Series(values, dtype=object).rename_axis([_("Statistic")]).to_frame("value")


def build_term_section(fit: Fit) -> Section:
    caption = _(
        "Type II tests: each term is tested after all the others, except the interactions that "
        "contain it. A VIF above 10 means that other predictors say much the same; powers and interactions "
        "are set aside."
    )
    return Section(
        "terms",
        _("Tests by term"),
        lambda: [ResultTable(build_term_table(fit)), Paragraph((caption,), "caption")],
        # If every term has one coefficient, the term tests duplicate the coefficient table.
        is_supplementary=max(fit.design.term_widths, default=1) == 1,
    )


def summarize_check(check: Check) -> CheckResult:
    return CheckResult(
        check.title,
        check.verdict,
        VERDICTS[check.verdict],
        tuple(filter(None, (check.finding, check.consequence))),
        check.evidence,
        check.statistic,
        check.displayed_p_value,
    )
