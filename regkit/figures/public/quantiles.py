"""The public figures of a quantile fit."""

from regkit.figures import quantiles
from regkit.figures.figure_spec import wrap_figure_builder

quantile_plot = wrap_figure_builder(quantiles.quantile_plot)
