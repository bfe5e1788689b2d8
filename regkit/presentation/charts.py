"""Select the charts that apply to a model."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from typing import Any, Protocol, runtime_checkable

import pandas as pd

from regkit.figures.by_term import path_coefficients
from regkit.figures.coefficients import coefficient_plot
from regkit.figures.figure_spec import FigureSpec
from regkit.figures.line import line_plot
from regkit.figures.paths import path_chart
from regkit.figures.profiler import profile_chart
from regkit.figures.residual_gallery import get_diagnostic_charts
from regkit.figures.validation import validation_curve
from regkit.messages import _
from regkit.models.estimators.least_squares.fit import Fit
from regkit.models.estimators.narrowing import (
    has_absorbed_effects,
    is_least_squares,
    is_m_estimate,
    is_path_model,
)
from regkit.models.estimators.paths.path_model import PathModel
from regkit.models.inference.curves import CurveSpec
from regkit.models.model import Model
from regkit.models.prediction.profiles import list_adjustable_columns, profile
from regkit.models.printing.elements import Chart
lazy from regkit.figures.additive import term_chart
lazy from regkit.figures.quantiles import quantile_plot
lazy from regkit.models.estimators.m_estimation.fit import MFit

MAX_PROFILE_CHARTS, MAX_CURVE_CHARTS = 6, 12


@runtime_checkable
class OffersCurves(Protocol):
    def compute_curve(self, term: str) -> Any:
        """Return the effect of one of the terms that `importance` lists."""


@runtime_checkable
class OffersQuantiles(Protocol):
    def estimate_quantiles(self) -> pd.DataFrame:
        """Return the coefficient table by term and quantile."""


def generate_main_charts(model: Model, result: Any) -> Iterator[Chart]:
    """Yield the charts of the estimates. `result` is the path that `model` was selected from, if any."""
    if is_least_squares(model) or has_absorbed_effects(model):
        yield from _generate_least_squares_charts(model)
    elif is_m_estimate(model):
        if model.statistics["df_model"]:
            yield Chart(
                "coefficients", _("Coefficients and their intervals"), partial(coefficient_plot, model)
            )
        if isinstance(model, OffersQuantiles):
            yield from generate_quantile_charts(model, cache(model.estimate_quantiles))
    elif is_path_model(model):
        yield from _generate_path_charts(model, result)
    elif isinstance(model, OffersCurves):
        yield from _generate_curve_charts(model)
    else:
        # Every model predicts, so a profile needs no knowledge of the estimator.
        for column_index, column in enumerate(list_adjustable_columns(model.predictor)[:MAX_PROFILE_CHARTS]):
            yield Chart(
                f"profile-{column_index}",
                _("Prediction along {name}", name=column),
                partial(_build_profile_figure, model, column),
                _("The other predictors are at their median or their most frequent level."),
                is_half_width=True,
            )


def generate_quantile_charts(
    fit: MFit, get_estimates: Callable[[], pd.DataFrame], names: Sequence[str] | None = None
) -> Iterator[Chart]:
    """Yield a chart across quantiles for each of `names`; by default, for the first slopes."""

    def build_figure(name: str) -> FigureSpec:
        return quantile_plot(get_estimates(), name, fit.least_squares_estimates[name])

    for index, name in enumerate(fit.list_slope_names()[:MAX_CURVE_CHARTS] if names is None else names):
        title = _("Slope of {name} across quantiles", name=name)
        yield Chart(f"quantiles-{index}", title, partial(build_figure, name), is_half_width=True)


def _generate_curve_charts(model: Any) -> Iterator[Chart]:
    for index, term in enumerate(model.importance.index[:MAX_CURVE_CHARTS]):
        title = _("Effect of {name}", name=term)
        yield Chart(
            f"term-{index}", title, partial(term_chart, model, term, show_rows=False), is_half_width=True
        )


def _build_profile_figure(model: Model, column: str) -> FigureSpec:
    return profile_chart(profile(model, column), model.predictor.response)


def _generate_least_squares_charts(fit: Fit) -> Iterator[Chart]:
    if CurveSpec.from_formula(fit.design.formula, fit.sample.table.frame):
        yield Chart("line", _("The data and the fitted line"), partial(line_plot, fit), has_row_data=True)
    if fit.statistics["df_model"]:
        yield Chart("coefficients", _("Coefficients and their intervals"), partial(coefficient_plot, fit))


def _generate_path_charts(model: PathModel, path: Any) -> Iterator[Chart]:
    if path.parameter == "penalty":
        yield Chart("path", _("Coefficients and error along the path"), partial(path_chart, path, model))
    elif path.cv is not None:
        yield Chart("path", _("Error by number of components"), partial(validation_curve, path, model))
    if model.equation.slopes.any():
        yield Chart("coefficients", _("Coefficients of the chosen model"), partial(path_coefficients, model))


def generate_residual_charts(model: Model) -> Iterator[Chart]:
    """Yield the principal residual charts, or none for an exact fit."""
    if getattr(model, "is_exact", False):
        return
    gallery = get_diagnostic_charts(model)
    for key in ("fitted", "qq", "scale", "leverage") if "leverage" in gallery else ("actual", "fitted"):
        title, caption, build_figure = gallery[key]
        yield Chart(
            key, title, partial(build_figure, model, ()), caption, has_row_data=True, is_half_width=True
        )
