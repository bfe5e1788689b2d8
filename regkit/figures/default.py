"""The chart that `result.plot()` returns."""

from typing import Any

import plotly.graph_objects as go

from regkit.figures.figure_spec import FigureSpec
from regkit.messages import RegkitError, _
from regkit.models.comparison.compare import Comparison
from regkit.models.comparison.contest import Contest
from regkit.models.comparison.selection import Selection
from regkit.models.decisions.backtest import Backtest
from regkit.models.decisions.marketing_mix import MarketingMix
from regkit.models.decisions.optimization import OptimalInputs
from regkit.models.estimators.additive.model import AdditiveModel
from regkit.models.estimators.least_squares.absorbed.event_study import EventStudy
from regkit.models.estimators.narrowing import is_least_squares, is_path_model
from regkit.models.estimators.paths.path import Path
from regkit.models.factorial import FactorialEffects
from regkit.models.inference.curves import CurveSpec
from regkit.models.model import Model
lazy from regkit.figures.additive import importance_chart
lazy from regkit.figures.by_term import path_coefficients
lazy from regkit.figures.coefficients import coefficient_plot
lazy from regkit.figures.factorial import half_normal_plot
lazy from regkit.figures.fixed_effects import event_study_plot
lazy from regkit.figures.line import line_plot
lazy from regkit.figures.marketing_mix import backtest_chart, plan_chart, returns_chart
lazy from regkit.figures.paths import path_chart
lazy from regkit.figures.ranking import selection_chart, standings_chart
lazy from regkit.figures.residuals import actual_vs_fitted
lazy from regkit.figures.validation import validation_curve


def plot_result(result: object) -> go.Figure:
    """Return the main chart of `result`, or raise `RegkitError` if its type has none."""
    match result:
        case Model():
            figure = _build_model_figure(result)
        case Path():
            has_curve_only = result.parameter == "components" and result.cv is not None
            figure = validation_curve(result) if has_curve_only else path_chart(result)
        case Comparison() | Contest():
            figure = standings_chart(result)
        case Selection():
            figure = selection_chart(result)
        case EventStudy():
            figure = event_study_plot(result)
        case FactorialEffects():
            figure = half_normal_plot(result)
        case MarketingMix():
            figure = returns_chart(result)
        case Backtest():
            figure = backtest_chart(result)
        case OptimalInputs():
            figure = plan_chart(result)
        case _:
            raise RegkitError(
                _("A result of type {type} has no chart. See regkit.figures.", type=type(result).__name__)
            )
    return figure.to_plotly()


def _build_model_figure(model: Any) -> FigureSpec:
    if isinstance(model, AdditiveModel) and model.kept:
        return importance_chart(model)
    if is_path_model(model) and model.kept:
        return path_coefficients(model)
    if is_least_squares(model) and CurveSpec.from_formula(model.design.formula, model.sample.table.frame):
        return line_plot(model)
    if model.estimator.capabilities.standard_errors and model.statistics["df_model"]:
        return coefficient_plot(model)
    return actual_vs_fitted(model)
