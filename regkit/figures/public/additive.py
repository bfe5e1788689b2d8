"""The public figures of an additive model."""

from regkit.figures import additive
from regkit.figures.figure_spec import wrap_figure_builder

importance_chart = wrap_figure_builder(additive.importance_chart)
term_chart = wrap_figure_builder(additive.term_chart)
