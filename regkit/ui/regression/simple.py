"""The simple regression page's findings, chart and tests."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import streamlit as st

from regkit.analysis import ModelSpec
from regkit.expressions import to_numbers
from regkit.figures.coefficients import variation_plot
from regkit.figures.line import line_plot
from regkit.messages import Message, RegkitError, _
from regkit.models.estimators.least_squares.fit import Fit
from regkit.models.estimators.m_estimation.estimators import Quantile
from regkit.models.inference import curves, effects
from regkit.models.inference.curves import CurveSpec
from regkit.models.inference.findings import describe_fit_quality, describe_nonsignificant_fit
from regkit.models.prediction.profiles import to_original_units
from regkit.models.printing import MAX_PRINTED_ROWS
from regkit.ui import checks, controls, show
from regkit.ui.regression import panels
from regkit.ui.regression.simple_controls import update_curve
from regkit.ui.runtime import results, session
from regkit.ui.text import to_markdown

LINE_QUANTILES = (0.1, 0.5, 0.9)


def render_findings(spec: ModelSpec, fit: Fit, curve: CurveSpec) -> None:
    findings = panels.compute_cached(spec, "slopes", partial(curves.describe_slopes, fit))
    if (curve.group,) in fit.design.formula.terms:
        findings = [*findings, _describe_equal_slopes_test(spec, curve)]
    show.render_answer(*findings, describe_fit_quality(fit))
    if warning := describe_nonsignificant_fit(fit, one_slope=curve.has_one_slope and curve.group is None):
        st.warning(to_markdown(warning), icon=":material/block:")


def _describe_equal_slopes_test(spec: ModelSpec, curve: CurveSpec) -> Message:
    separate_slopes_formula = replace(curve, parallel=False, intercept=True).to_formula()
    try:
        return curves.describe_equal_slopes_test(
            results.get_fit(spec.with_changes(formula=str(separate_slopes_formula)))
        )
    except RegkitError:
        return _("There are too few rows to compare the slopes of the groups.")


def render_line_chart(spec: ModelSpec, fit: Fit, curve: CurveSpec) -> None:
    chart_column, side_column = st.columns([5, 2], gap="medium")
    with side_column:
        if curve.group is None:
            st.markdown(f"### {to_markdown(curves.format_equation(fit))}", anchors=False)
        panels.render_fit_metrics(fit, "r2", "sigma")
        show_residuals = controls.render_toggle(
            _("Residual segments"), controls.bind_setting("segments", False)
        )
        show_bands = controls.render_toggle(_("Bands"), controls.bind_setting("bands", True))
        show_quantiles = controls.render_toggle(
            _("Quantile lines"),
            controls.bind_setting("quantiles", False),
            help=_("The lines that 10%, 50% and 90% of the rows fall below."),
        )
        if curve.group is not None:
            parallel_binding = controls.Binding(
                "parallel", curve.parallel, lambda enabled: update_curve(curve, parallel=enabled)
            )
            controls.render_toggle(_("Same slope in every group"), parallel_binding)
        x_value, group = _render_prediction(fit, curve)
    with chart_column, show.display_errors():
        selected_rows, quantile_fits = checks.get_selected_rows(), []
        if show_quantiles:
            with show.display_errors():
                quantile_fits = [
                    results.get_fit(spec.with_changes(method=Quantile.name, quantile=quantile))
                    for quantile in LINE_QUANTILES
                ]
        figure = results.call_cached(
            line_plot, fit, show_residuals, show_bands, x_value, group, selected_rows, tuple(quantile_fits)
        )
        checks.render_selectable_chart(figure, "line")


def _render_prediction(fit: Fit, curve: CurveSpec) -> tuple[float | None, str | None]:
    """Render the prediction controls, and return the x value and group to mark on the chart.

    The x value is None until the user enters one, and when the prediction is NaN.
    """
    ranges, name, group = fit.predictor.ranges, curve.column, None
    typical_values = fit.predictor.typical()
    binding: controls.Binding[Any] = controls.bind_dataset_setting(f"at-{name}-{name in ranges.dates}", None)
    label = _("Predict at {name}", name=name)
    with st.container(border=True, gap="xsmall"):
        if name in ranges.dates:
            default_date = ranges.format_value(name, ranges.median[ranges.column_indices[name]])
            text = controls.render_text_input(label, replace(binding, value=binding.value or default_date))
            x_value = to_numbers(
                pd.to_datetime(pd.Series([text]), format="ISO8601", errors="coerce", utc=True)
            )[0]
        else:
            low, high = ranges.get_bounds(name)
            step_exponent = int(np.floor(np.log10((high - low) / 20 or 1)))
            default_value = float(np.clip(round(typical_values[name], 2 - step_exponent), low, high))
            x_value = controls.render_decimal_input(
                label,
                replace(binding, value=default_value if binding.value is None else binding.value),
            )
        if curve.group_column:
            levels = ranges.levels[curve.group_column]
            group = controls.render_select(curve.group_column, levels, controls.bind_setting("at-group", ""))
        row = results.call_cached(_predict_point, fit, curve, x_value, group)
        st.markdown("  \n".join(map(to_markdown, effects.describe_prediction(fit, row))))
        if row["extrapolates"]:
            warning = _("This is outside the data: the line may not hold there.")
            st.markdown(f":orange[{to_markdown(warning)}]")
    return None if binding.value is None or np.isnan(row["prediction"]) else x_value, group


def _predict_point(fit: Fit, curve: CurveSpec, x_value: float | None, group: str | None) -> pd.Series:
    values = {curve.column: effects.restore_dates(fit, curve.column, np.array([x_value]))}
    if curve.group_column:
        values[curve.group_column] = np.array([group], dtype=object)
    return to_original_units(effects.predict_at_values(fit, values)).iloc[0]


def render_statistics(spec: ModelSpec, fit: Fit, curve: CurveSpec) -> None:
    if curve.group is not None and len(fit.design.levels[curve.group]) <= MAX_PRINTED_ROWS:
        panels.render_subheading(_("The line of each group"))
        show.render_table(panels.compute_cached(spec, "groups", partial(curves.build_group_table, fit)))
    tests_column, variation_column = panels.create_table_layout(fit, [2, 1])
    with tests_column:
        panels.render_subheading(_("Is each coefficient different from 0?"))
        panels.render_coefficients(fit)
        if curve.group is None and curve.has_one_slope:
            _render_intercept_options(fit, curve)
    with variation_column:
        panels.render_subheading(_("Variation in {response}", response=fit.design.response))
        show.render_chart(results.call_cached(variation_plot, fit), "variation")
        show.render_table(results.call_cached(panels.build_sums_of_squares_table, fit))
        show.render_caption(_("R² = {explained_sum_sq:4} / {total_sum_sq:4} = {r2}", **fit.statistics))


def _render_intercept_options(fit: Fit, curve: CurveSpec) -> None:
    """Render the coefficient tests and a button that toggles the intercept, which is never automatic."""
    show.render_text(*curves.describe_coefficient_tests(fit))
    if not curve.intercept:
        controls.render_button(
            _("Put the intercept back"), "origin", partial(update_curve, curve, intercept=True)
        )
    elif (
        curve.has_interpretable_intercept(fit.design.dates)
        and fit.coefficients["p_value"].iloc[0] >= 1 - fit.level
    ):
        controls.render_button(
            _("Fit the line through the origin"),
            "origin",
            partial(update_curve, curve, intercept=False),
            help=_("Only if the response must be 0 when the predictor is. R² then becomes uncentred."),
        )


def render_unsupported_model(spec: ModelSpec, fit: Fit) -> None:
    """Render the fallback for a model that cannot be plotted against one numeric predictor."""
    show.render_answer(describe_fit_quality(fit))
    st.info(
        to_markdown(
            _(
                "This page draws one numeric predictor, with at most one column of groups. Choose a "
                "predictor above, or take this model to the Multiple regression page."
            )
        )
    )
    controls.render_button(_("Open in Multiple regression"), "to-multiple", partial(session.open_model, spec))
    panels.render_coefficients(fit)
