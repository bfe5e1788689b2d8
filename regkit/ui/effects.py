"""The Effects tab: what difference one predictor makes, and for whom."""

from dataclasses import dataclass
from functools import partial

import pandas as pd
import streamlit as st

from regkit.analysis import ModelSpec
from regkit.figures.estimates import estimate_plot
from regkit.figures.profiler import profile_chart
from regkit.messages import Message, _
from regkit.models.estimand import qualify_response
from regkit.models.inference.marginal.averages import EffectCalculator
from regkit.models.inference.marginal.counterfactuals import FittedRows
from regkit.models.inference.marginal.sentences import describe_effect
from regkit.models.inference.marginal.summary import describe_table, list_units, tabulate_effect
from regkit.models.inference.phrases import Units
from regkit.models.model import Model
from regkit.models.prediction.profiles import list_adjustable_columns, profile
from regkit.ui import controls, show
from regkit.ui.runtime import results

MAX_CHOICES = 200
MAX_DEFAULT_GROUPS = 12
CONTROL_WIDTH = 230


@dataclass(frozen=True)
class _EffectView:
    sentence: Message
    table: pd.DataFrame
    caption: tuple[Message, ...]
    has_slope: bool


def _build_view(model: Model, column: str, by: str | None, units: Units) -> _EffectView:
    calculator = EffectCalculator(model, units)
    return _EffectView(
        describe_effect(calculator, column),
        tabulate_effect(model, column, by, units),
        describe_table(calculator, [column]),
        calculator.rows.has_slope(column),
    )


def _suggest_grouping(model: Model, column: str) -> str | None:
    """Return a column along which the effect of `column` varies: one that it interacts with, or itself."""
    rows = FittedRows(model.sample)
    for name in rows.list_partners(column):
        if rows.has_slope(name) or rows.count_levels(name) <= MAX_DEFAULT_GROUPS:
            return name if rows.has_slope(column) or rows.count_levels(column) <= 3 else None
    is_straight = rows.is_plain(column) and model.estimator.capabilities.linear
    return column if rows.has_slope(column) and not is_straight else None


def render_effects(spec: ModelSpec, model: Model) -> None:
    """Render the controls, then a sentence, a chart and a table of one predictor's average effect."""
    names = list_adjustable_columns(results.get_predictor(spec))[:MAX_CHOICES]
    if not names:
        show.render_text(_("The model has no predictor that can vary on its own."))
        return
    unit_labels = list_units(model)
    units = next(iter(unit_labels))
    with st.container(horizontal=True):
        column = controls.render_select(
            _("Effect of"), names, controls.bind_dataset_setting("effect-of", ""), width=CONTROL_WIDTH
        )
        suggestion = results.get_or_compute(
            ("effect-by", spec, column), partial(_suggest_grouping, model, column)
        )
        groupings: dict[str | None, Message | str] = {None: _("All rows together")}
        groupings |= {name: name for name in [*model.sample.table.frame.columns[:MAX_CHOICES], *names]}
        by = controls.render_select(
            _("For whom"),
            groupings,
            controls.bind_dataset_setting(f"effect-by-{column}", suggestion),
            width=CONTROL_WIDTH,
        )
        if len(unit_labels) > 1:
            units = controls.render_select(
                _("Units"), unit_labels, controls.bind_setting("effect-units", units), width=CONTROL_WIDTH
            )
    view = results.get_or_compute(
        ("effect", spec, column, by, units), partial(_build_view, model, column, by, units)
    )
    show.render_text(view.sentence)
    chart_column, table_column = st.columns([2, 3], gap="medium")
    with table_column:
        show.render_table(view.table.drop(columns="t", errors="ignore"))
        show.render_caption(*view.caption)
    with chart_column:
        if by is not None:
            title = _("Effect of {name} ({units})", name=column, units=unit_labels[units])
            show.render_chart(estimate_plot(view.table, title, shows_zero=True), "effect")
        elif view.has_slope:
            show.render_chart(profile_chart(profile(model, column), model.predictor.response), "effect")
            show.render_caption(_("The other predictors are at their median or their most frequent level."))
        else:
            mean_units: Units = "formula" if units == "formula" else "response"
            means = results.get_or_compute(
                ("means", spec, column, mean_units), partial(model.estimate_means, column, units=mean_units)
            )
            response = model.design.response if units == "formula" else model.predictor.response
            estimand = model.estimator.estimand
            title = (
                _("Adjusted mean of {name}", name=response)
                if estimand == "mean"
                else _("{name}", name=qualify_response(response, estimand))
            )
            show.render_chart(estimate_plot(means, title, shows_zero=False), "effect")
