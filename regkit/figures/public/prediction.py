"""The public figures of a prediction profile."""

from regkit.figures import profiler
from regkit.figures.figure_spec import wrap_figure_builder

profile_chart = wrap_figure_builder(profiler.profile_chart)
target_chart = wrap_figure_builder(profiler.target_chart)
