"""The panels of the Additive model page."""

from functools import partial
from itertools import batched

import streamlit as st

from regkit.analysis import ModelSpec
from regkit.figures.additive import importance_chart, term_chart
from regkit.messages import Message, _, format_number, get_language
from regkit.models.estimators.additive.accuracy import AccuracySummary, summarize_accuracy
from regkit.models.estimators.additive.model import AdditiveModel
from regkit.presentation.model_sections import LEADING_FINDING_COUNT
from regkit.ui import controls, show
from regkit.ui.runtime import results, session
from regkit.ui.text import to_markdown

# Each chart adds latency to every run of the page.
DEFAULT_CURVE_COUNT, DEFAULT_SURFACE_COUNT, MAX_CHART_COUNT = 6, 2, 18
CHART_HEIGHT = 250


def _get_accuracy(spec: ModelSpec, model: AdditiveModel) -> AccuracySummary:
    return results.get_or_compute(
        ("additive accuracy", spec), lambda: results.offload(partial(summarize_accuracy, model))
    )


def render_headline(spec: ModelSpec, model: AdditiveModel) -> None:
    """Render the held-out error against straight lines, and any warnings."""
    findings, notes, *_other_fields = _get_accuracy(spec, model)
    with st.container():
        show.render_answer(*findings[:LEADING_FINDING_COUNT])
        show.render_notes(note for note in notes if note.warning)
        if other_findings := findings[LEADING_FINDING_COUNT:]:
            show.render_text(*other_findings)


def render_curves(spec: ModelSpec, model: AdditiveModel) -> None:
    """Render the terms of one column, the most important first."""
    if labels := [label for label, term in model.functions.items() if len(term.axes) == 1]:
        _render_term_grid(spec, model, labels, "curves", DEFAULT_CURVE_COUNT, 3)
        show.render_caption(
            _(
                "Each chart shows what a column adds to the average {name}, with its 95% band. The grey "
                "points are a sample of the rows. The most important columns come first.",
                name=model.design.response,
            )
        )


def render_interactions(spec: ModelSpec, model: AdditiveModel) -> None:
    if not (labels := [label for label, term in model.functions.items() if len(term.axes) > 1]):
        show.render_text(_("The model has no interaction."))
        return
    _render_term_grid(spec, model, labels, "surfaces", DEFAULT_SURFACE_COUNT, 2)
    show.render_caption(
        _(
            "What each pair adds to its two curves: blue raises the prediction and orange lowers it. Each "
            "numeric axis steps through quantiles, and a cell without rows is blank."
        )
    )


def _render_term_grid(
    spec: ModelSpec, model: AdditiveModel, labels: list[str], key: str, default_count: int, width: int
) -> None:
    """Render the first `default_count` of `labels`, or those chosen, in rows of `width` charts."""
    setting = controls.bind_dataset_setting(key, tuple[str, ...]())
    visible_labels = [label for label in labels if label in setting.value][:MAX_CHART_COUNT] or labels[
        :default_count
    ]
    height = CHART_HEIGHT if width > 2 else CHART_HEIGHT + 90
    figures = results.get_or_compute(
        ("term charts", spec, get_language(), *visible_labels),
        lambda: {label: term_chart(model, label, height=height) for label in visible_labels},
    )
    for row_index, row in enumerate(batched(visible_labels, width, strict=False)):
        for column_index, (column, label) in enumerate(zip(st.columns(width), row, strict=False)):
            with column:
                importance = _("typical effect {value:3}", value=model.importance[label])
                st.markdown(f"**{to_markdown(label)}** :small[:gray[{to_markdown(importance)}]]")
                show.render_chart(figures[label], f"{key}-{row_index}-{column_index}")
    if len(labels) > default_count:
        placeholder = _("The first {count} of {total}", count=default_count, total=len(labels))
        controls.render_multiselect(
            _("Terms shown"), labels, setting, max_selections=MAX_CHART_COUNT, placeholder=str(placeholder)
        )


def render_statistics(spec: ModelSpec, model: AdditiveModel) -> None:
    """Render the errors, the folds behind them, the notes and the button that builds a formula."""
    _findings, notes, statistics, straight_mse, validation = _get_accuracy(spec, model)
    column_count = _("{kept} of {total}", kept=len(model.kept), total=len(model.design.formula.predictors))
    metrics: list[tuple[Message, str, Message | None]] = [(_("Columns kept"), str(column_count), None)]
    if straight_mse is not None:
        help = _("The typical size of an error, in the units of {response}.", response=model.design.response)
        straight_help = _("The held-out RMSE of the same columns without curves or interactions.")
        metrics += [
            (_("Held-out RMSE"), format_number(statistics["cv_mse"] ** 0.5, 4), help),
            (_("With straight lines"), format_number(straight_mse**0.5, 4), straight_help),
            (_("Held-out R²"), format_number(statistics["cv_r2"]), None),
        ]
    training_help = _("On the rows that the model was fitted to, which flatters it.")
    show.render_metrics([*metrics, (_("Training R²"), format_number(statistics["r2"]), training_help)])
    with st.container():
        show.render_caption(*validation)
        show.render_notes(note for note in notes if not note.warning)
    controls.render_button(
        _("Turn into a formula"),
        "to-formula",
        partial(_open_formula, spec, model),
        icon=":material/function:",
        disabled=not model.functions,
        help=_("Open the main terms in Multiple regression, as splines, for their tests and checks."),
    )


def _open_formula(spec: ModelSpec, model: AdditiveModel) -> None:
    formula = model.build_spline_formula()
    missing = spec.options["missing"] if model.design.incomplete_columns else "drop"
    session.open_model(spec.with_changes(formula, "ols", selected=True, missing=missing))


def render_importance(model: AdditiveModel) -> None:
    if model.functions:
        show.render_chart(importance_chart(model), "importance")
    show.render_table(model.build_display_terms())
    show.render_caption(
        _(
            "A term's importance is the standard deviation of its effect over the rows. Columns that say "
            "much the same share their effect, or one stands for all: a dropped column may still matter."
        )
    )
