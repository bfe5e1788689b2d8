"""The public figures of a marketing mix, its backtest and a budget."""

from regkit.figures import marketing_mix
from regkit.figures.figure_spec import wrap_figure_builder

backtest_chart = wrap_figure_builder(marketing_mix.backtest_chart)
carry_over_chart = wrap_figure_builder(marketing_mix.carry_over_chart)
decomposition_chart = wrap_figure_builder(marketing_mix.decomposition_chart)
plan_chart = wrap_figure_builder(marketing_mix.plan_chart)
response_chart = wrap_figure_builder(marketing_mix.response_chart)
returns_chart = wrap_figure_builder(marketing_mix.returns_chart)
