"""The public figures of a least-squares fit."""

from regkit.figures import coefficients, effects, factorial, fixed_effects, influence, line, plane
from regkit.figures.figure_spec import wrap_figure_builder

coefficient_plot = wrap_figure_builder(coefficients.coefficient_plot)
alone_and_adjusted_plot = wrap_figure_builder(coefficients.alone_and_adjusted_plot)
r2_shares_plot = wrap_figure_builder(coefficients.r2_shares_plot)
variation_plot = wrap_figure_builder(coefficients.variation_plot)
line_plot = wrap_figure_builder(line.line_plot)
plane_plot = wrap_figure_builder(plane.plane_plot)
effect_plot = wrap_figure_builder(effects.effect_plot)
added_variable_plot = wrap_figure_builder(effects.added_variable_plot)
partial_residual_plot = wrap_figure_builder(effects.partial_residual_plot)
event_study_plot = wrap_figure_builder(fixed_effects.event_study_plot)
half_normal_plot = wrap_figure_builder(factorial.half_normal_plot)
leverage_plot = wrap_figure_builder(influence.leverage_plot)
dfbetas_plot = wrap_figure_builder(influence.dfbetas_plot)
