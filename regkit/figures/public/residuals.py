"""The public figures of a model's residuals."""

from regkit.figures import residuals
from regkit.figures.figure_spec import wrap_figure_builder

residuals_vs_fitted = wrap_figure_builder(residuals.residuals_vs_fitted)
residual_histogram = wrap_figure_builder(residuals.residual_histogram)
qq_plot = wrap_figure_builder(residuals.qq_plot)
scale_location = wrap_figure_builder(residuals.scale_location)
residuals_in_order = wrap_figure_builder(residuals.residuals_in_order)
actual_vs_fitted = wrap_figure_builder(residuals.actual_vs_fitted)
