"""Panels shared by the simple and multiple regression pages."""

from collections.abc import Callable, Sequence

import pandas as pd
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from regkit.analysis import ModelSpec
from regkit.expressions import quote_name
from regkit.messages import Message, RegkitError, _, format_number, format_p_value, ngettext
from regkit.models.estimators.least_squares.adjustment import describe_adjustment_effects
from regkit.models.estimators.least_squares.fit import Fit
from regkit.models.inference.inference_model import InferenceModel
from regkit.models.inference.sentences import describe_coefficients, describe_indirect_effects
from regkit.models.printing import MAX_PRINTED_ROWS, format_columns
from regkit.presentation.experiments import build_lack_of_fit_section
from regkit.presentation.model_sections import OffersTables, build_coefficient_section, build_term_section
from regkit.ui import controls, fitting, missing_values, show
from regkit.ui.regression import options
from regkit.ui.runtime import results, session
from regkit.ui.sections import render_section
from regkit.ui.text import to_markdown

# In characters.
MAX_NARROW_TABLE_WIDTH = 68
# Above this cell count, single-predictor refits are deferred until their tab is opened.
MAX_EAGER_REFIT_CELLS = 2_000_000


def compute_cached[T](spec: ModelSpec, key: object, compute: Callable[[], T]) -> T:
    """Return the result of `compute`, cached under `key` and `spec`."""
    return results.get_or_compute((key, spec), compute)


def render_fit_notes(spec: ModelSpec, fit: Fit) -> None:
    options.render_cluster_reminder(spec, fit)
    show.render_notes(note for note in fit.notes if note.warning)
    # `spec` is an earlier model if the page's current model cannot be fitted.
    if (
        spec == session.get_model_spec()
        and not fit.absorbed_factors
        and any(note.code in ("aliased", "ill_conditioned") for note in fit.notes)
    ):
        show.render_text(_("These methods are made for predictors that overlap:"))
        fitting.render_alternative_methods(spec)
    show.render_notes(note for note in fit.notes if not note.warning)
    missing_values.render_imputation_offer(spec, fit.notes)


def create_table_layout(fit: InferenceModel, width_ratios: list[int]) -> Sequence[DeltaGenerator]:
    """Return two columns with `width_ratios`, or two rows if the coefficient table is too wide."""
    columns = format_columns(fit.coefficients.head(MAX_PRINTED_ROWS))
    width = sum(max(map(len, cells)) for _heading, *cells in columns)
    return (
        st.columns(width_ratios, gap="medium")
        if width <= MAX_NARROW_TABLE_WIDTH
        else [st.container(), st.container()]
    )


def render_fit_metrics(fit: Fit, *names: str) -> None:
    statistics, has_intercept = fit.statistics, fit.design.formula.spans_constant
    metric_labels = {
        "r2": (
            _("R²") if has_intercept else _("Uncentred R²"),
            _("The share of the response's variation that the model explains.")
            if has_intercept
            else _("Measured from zero: it cannot be compared with the R² of a model with an intercept."),
        ),
        "r2_within": (
            _("Within R²"),
            _("The share that the predictors explain of what the fixed effects leave."),
        ),
        "adj_r2": (_("Adjusted R²"), _("R², less what this many useless terms would gain by chance.")),
        "loo_r2": (_("Leave-one-out R²"), _("R² when each row is predicted by a fit that did not see it.")),
        "sigma": (_("Residual SD"), _("The residual standard deviation: the size of a usual error.")),
        "f_p_value": (_("F test's p-value"), _("The test that no term is linked to the response.")),
        "n": (_("Rows"), None),
    }
    metrics = []
    is_dependent = fit.sample.groups or fit.sample.time or fit.sample.cluster
    for name in names:
        # Leaving out one row is optimistic if its unit or its neighbours in time remain.
        if name == "loo_r2" and is_dependent:
            continue
        value = fit.loo_r2 if name == "loo_r2" else fit.error_size if name == "sigma" else statistics[name]
        digits = 4 if name.endswith("r2") and value > 0.9995 else 3
        label, help = metric_labels[name]
        metrics.append(
            (label, format_p_value(value) if name == "f_p_value" else format_number(value, digits), help)
        )
    show.render_metrics(metrics)


def render_coefficients(fit: InferenceModel) -> None:
    render_section(build_coefficient_section(fit))
    if fit.design.free_parameters and isinstance(fit, OffersTables):
        title, table = fit.build_tables()["transform_parameters"]
        st.markdown(f"**{to_markdown(title)}**")
        show.render_table(table)


def render_interpretation(spec: ModelSpec, fit: InferenceModel) -> None:
    findings = list(
        compute_cached(spec, "sentences", lambda: describe_coefficients(fit, MAX_PRINTED_ROWS)).values()
    )
    intercept_count = fit.solution.intercept
    effects = compute_cached(spec, "effect-sentences", lambda: describe_indirect_effects(fit))
    sentences = map(to_markdown, [*effects, *findings[intercept_count:], *findings[:intercept_count]])
    st.markdown("\n".join(f"- {sentence}" for sentence in dict.fromkeys(sentences)))
    if hidden_count := len(fit.coefficients) - len(findings):
        show.render_caption(ngettext("… and {n} more row.", "… and {n} more rows.", hidden_count))
    elif (
        isinstance(fit, Fit)
        and len(fit.design.formula.terms) > 1
        and fit.sample.n * len(findings) <= MAX_EAGER_REFIT_CELLS
    ):
        render_adjustment_findings(spec, fit)
    show.render_caption(_("These are links in the data: changing a predictor need not change the response."))


def render_adjustment_findings(spec: ModelSpec, fit: Fit) -> None:
    """Render findings on slopes whose sign or significance depends on the other predictors."""
    for finding in compute_cached(spec, "stories", lambda: describe_adjustment_effects(fit)):
        show.render_text(finding)


def render_tests(fit: Fit) -> None:
    render_subheading(_("Does each term add to the others?"))
    render_section(build_term_section(fit))
    if (lack_of_fit := build_lack_of_fit_section(fit)).elements:
        render_subheading(lack_of_fit.title)
        render_section(lack_of_fit)
    render_hypothesis_test(fit)


def render_hypothesis_test(fit: InferenceModel) -> None:
    render_subheading(_("Test your own hypothesis"))
    names = [*fit.coefficients["estimate"].dropna().index[fit.solution.intercept :][:2], "0"]
    names = [quote_name(name) if name.replace(".", "").isdigit() else name for name in names[:-1]] + names[
        -1:
    ]
    text = controls.render_text_input(
        _("Hypothesis"),
        controls.bind_dataset_setting("hypothesis", ""),
        placeholder=" = ".join(names[:2]),
        help=_(
            "Equations between coefficients, named as in the table. Separate several by commas. A ratio such "
            "as a / b gets an estimate and an interval."
        ),
        width=480,
    )
    if text.strip():
        test = fit.test(text)
        show.render_text(test.format_conclusion(), test.format_statistic())
        show.render_table(test.differences.drop(columns=["std_error", "t"]))


def render_summary(spec: ModelSpec, fit: Fit) -> None:
    try:
        st.code(compute_cached(spec, "summary", fit.summary), language=None)
    except RegkitError as error:
        show.render_caption(error)
    render_subheading(_("Coefficients, with more digits"))
    show.render_table(fit.coefficients.drop(columns="p_value"), digits=8)


def build_sums_of_squares_table(fit: Fit) -> pd.DataFrame:
    statistics = fit.statistics
    sources = [_("Explained"), _("Residual"), _("Total") if fit.solution.intercept else _("Total, from zero")]
    degrees_of_freedom = [statistics["df_model"], statistics["df_residual"]]
    columns = {
        "sum_sq": [statistics[f"{part}_sum_sq"] for part in ("explained", "residual", "total")],
        "df": [*degrees_of_freedom, sum(degrees_of_freedom)],
    }
    return pd.DataFrame(columns, pd.Index(sources, dtype=object))


def render_subheading(text: Message) -> None:
    st.markdown(f"**{to_markdown(text)}**")
