"""The public figures of a comparison of models."""

from regkit.figures import ranking
from regkit.figures.figure_spec import wrap_figure_builder

standings_chart = wrap_figure_builder(ranking.standings_chart)
selection_chart = wrap_figure_builder(ranking.selection_chart)
