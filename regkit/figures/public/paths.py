"""The public figures of a path."""

from regkit.figures import by_term, components, paths, validation
from regkit.figures.figure_spec import wrap_figure_builder

path_chart = wrap_figure_builder(paths.path_chart)
validation_curve = wrap_figure_builder(validation.validation_curve)
path_coefficients = wrap_figure_builder(by_term.path_coefficients)
coefficient_bars = wrap_figure_builder(by_term.coefficient_bars)
coefficient_spectrum = wrap_figure_builder(by_term.coefficient_spectrum)
stability_chart = wrap_figure_builder(by_term.stability_chart)
variance_chart = wrap_figure_builder(components.variance_chart)
scores_chart = wrap_figure_builder(components.scores_chart)
loadings_chart = wrap_figure_builder(components.loadings_chart)
vip_chart = wrap_figure_builder(components.vip_chart)
