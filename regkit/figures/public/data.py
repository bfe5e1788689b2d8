"""The public figures of a table."""

from regkit.figures import data
from regkit.figures.figure_spec import wrap_figure_builder

distribution_chart = wrap_figure_builder(data.distribution_chart)
correlation_heatmap = wrap_figure_builder(data.correlation_heatmap)
missing_map = wrap_figure_builder(data.missing_map)
association_bars = wrap_figure_builder(data.association_bars)
scatter_matrix = wrap_figure_builder(data.scatter_matrix)
