"""Registry of the residual charts that apply to a model, with their titles and captions."""

from collections.abc import Callable
from typing import Any, NamedTuple

from regkit.figures import influence, residuals
from regkit.figures.figure_spec import FigureSpec
from regkit.figures.rows import MarkedRows
from regkit.messages import Message, _
from regkit.models.model import Model


class DiagnosticChart(NamedTuple):
    title: Message
    caption: Message
    build_figure: Callable[[Any, MarkedRows], FigureSpec]


_GENERAL_CHARTS = {
    "fitted": DiagnosticChart(
        _("Residuals against fitted values"),
        _("A level band is good. A bend is a missed curve or interaction; a funnel, unequal variance."),
        residuals.residuals_vs_fitted,
    ),
    "qq": DiagnosticChart(
        _("Normal Q-Q plot"),
        _("Normal residuals follow the line, and seldom leave the grey 95% band."),
        residuals.qq_plot,
    ),
    "histogram": DiagnosticChart(
        _("Histogram of the residuals"),
        _("The curve is the normal distribution with the same mean and standard deviation."),
        lambda model, _marked: residuals.residual_histogram(model),
    ),
    "scale": DiagnosticChart(
        _("Scale-location"),
        _("The line is level when the errors are equally large at all fitted values."),
        residuals.scale_location,
    ),
    "order": DiagnosticChart(
        _("Residuals in row order"),
        _("Waves or long runs on one side mean that neighbouring rows share something the model lacks."),
        residuals.residuals_in_order,
    ),
    "actual": DiagnosticChart(
        _("Actual against fitted values"),
        _("The nearer the points are to the line, the better the model fits."),
        residuals.actual_vs_fitted,
    ),
}
_LEAST_SQUARES_CHARTS = {
    "leverage": DiagnosticChart(
        _("Leverage and Cook's distance"),
        _("Rows far to the right have unusual predictors. Past a distance of 0.5, a row sways the fit."),
        influence.leverage_plot,
    ),
    "dfbetas": DiagnosticChart(
        _("Pull of each row on a coefficient"),
        _("In standard errors (DFBETAS). About one row in twenty lies outside the dashed lines by chance."),
        lambda fit, marked: influence.dfbetas_plot(fit, marked=marked),
    ),
}


def get_diagnostic_charts(model: Model) -> dict[str, DiagnosticChart]:
    return _GENERAL_CHARTS | (_LEAST_SQUARES_CHARTS if model.estimator.capabilities.least_squares else {})
