"""Plotly figures of fitted results. No function in this package fits a model.

The submodules return a `FigureSpec`, which the dashboard renders directly. The public names exported
here take the same arguments and return a Plotly figure.
"""

lazy from regkit.figures.public.additive import importance_chart, term_chart
lazy from regkit.figures.public.comparison import selection_chart, standings_chart
lazy from regkit.figures.public.data import (
    association_bars,
    correlation_heatmap,
    distribution_chart,
    missing_map,
    scatter_matrix,
)
lazy from regkit.figures.public.least_squares import (
    added_variable_plot,
    alone_and_adjusted_plot,
    coefficient_plot,
    dfbetas_plot,
    effect_plot,
    event_study_plot,
    half_normal_plot,
    leverage_plot,
    line_plot,
    partial_residual_plot,
    plane_plot,
    r2_shares_plot,
    variation_plot,
)
lazy from regkit.figures.public.marketing_mix import (
    backtest_chart,
    carry_over_chart,
    decomposition_chart,
    plan_chart,
    response_chart,
    returns_chart,
)
lazy from regkit.figures.public.paths import (
    coefficient_bars,
    coefficient_spectrum,
    loadings_chart,
    path_chart,
    path_coefficients,
    scores_chart,
    stability_chart,
    validation_curve,
    variance_chart,
    vip_chart,
)
lazy from regkit.figures.public.prediction import profile_chart, target_chart
lazy from regkit.figures.public.quantiles import quantile_plot
lazy from regkit.figures.public.residuals import (
    actual_vs_fitted,
    qq_plot,
    residual_histogram,
    residuals_in_order,
    residuals_vs_fitted,
    scale_location,
)

__all__ = [
    "actual_vs_fitted",
    "added_variable_plot",
    "alone_and_adjusted_plot",
    "association_bars",
    "backtest_chart",
    "carry_over_chart",
    "coefficient_bars",
    "coefficient_plot",
    "coefficient_spectrum",
    "correlation_heatmap",
    "decomposition_chart",
    "dfbetas_plot",
    "distribution_chart",
    "effect_plot",
    "event_study_plot",
    "half_normal_plot",
    "importance_chart",
    "leverage_plot",
    "line_plot",
    "loadings_chart",
    "missing_map",
    "partial_residual_plot",
    "path_chart",
    "path_coefficients",
    "plan_chart",
    "plane_plot",
    "profile_chart",
    "qq_plot",
    "quantile_plot",
    "r2_shares_plot",
    "residual_histogram",
    "residuals_in_order",
    "residuals_vs_fitted",
    "response_chart",
    "returns_chart",
    "scale_location",
    "scatter_matrix",
    "scores_chart",
    "selection_chart",
    "stability_chart",
    "standings_chart",
    "target_chart",
    "term_chart",
    "validation_curve",
    "variance_chart",
    "variation_plot",
    "vip_chart",
]
