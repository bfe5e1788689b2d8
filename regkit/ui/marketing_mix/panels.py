"""The results of the Marketing mix page, from the headline to the budget planner."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from functools import partial

import pandas as pd
import streamlit as st

from regkit.analysis import ModelSpec
from regkit.figures import marketing_mix as charts
from regkit.messages import Message, _
from regkit.models.decisions.backtest import backtest_marketing_mix
from regkit.models.decisions.marketing_mix import MarketingMix, analyze_marketing_mix, describe_causality
from regkit.ui import fitting, show
from regkit.ui.bounds import render_bounds, render_optional_number
from regkit.ui.export.downloads import render_download_button
from regkit.ui.marketing_mix.choices import bind_non_negative, render_example_button
from regkit.ui.runtime import results, session
lazy from regkit.export.spreadsheets import to_csv_bytes


@dataclass(frozen=True)
class MixView:
    """The marketing mix of the page's model `spec`."""

    spec: ModelSpec
    mix: MarketingMix

    @classmethod
    def from_current_page(cls) -> MixView:
        """Fit the page's model. Exports then describe it without the channels that are held at zero."""
        (spec, model), non_negative = fitting.fit_page_model(), bind_non_negative().value
        mix = results.get_or_compute(
            ("mix", spec, non_negative),
            lambda: results.offload(partial(analyze_marketing_mix, model, None, non_negative)),
        )
        if mix.held_at_zero:
            constrained_spec = spec.with_changes(str(mix.model.design.formula))
            session.set_displayed_analysis(replace(session.get_analysis(), model=constrained_spec))
        return cls(spec, mix)

    def get_or_compute[T](self, key: Hashable, compute: Callable[[MarketingMix], T]) -> T:
        return results.get_or_compute((key, self.spec, self.mix.non_negative), lambda: compute(self.mix))


def _render_csv_button(label: Message, file_name: str, table: pd.DataFrame) -> None:
    render_download_button(label, file_name, lambda: to_csv_bytes(table.reset_index()))


def render_headline(view: MixView) -> None:
    with st.container():
        show.render_answer(*results.call_cached(view.mix.findings))
        show.render_caption(describe_causality())
        show.render_notes(note for note in view.mix.notes if note.warning)
    show.render_chart(results.call_cached(charts.decomposition_chart, view.mix), "decomposition")
    sample = view.mix.model.sample
    if sample.time and pd.Series(sample.rows.times).value_counts().nunique() > 1:
        show.render_caption(_("Some periods sum fewer rows than others, so a dip may be a missing row."))


def _split_returns(mix: MarketingMix) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the tables of the average and of the marginal returns."""
    returns = mix.build_display_returns()
    return returns.iloc[:, :-3], returns.iloc[:, -3:]


def render_returns(view: MixView) -> None:
    mix = view.mix
    show.render_heading(_("Returns"))
    show.render_chart(results.call_cached(charts.returns_chart, mix), "returns")
    # One table of eight columns would not fit a phone, on which these two are stacked.
    for column, table in zip(st.columns([5, 4]), results.call_cached(_split_returns, mix), strict=True):
        with column:
            show.render_table(table, digits=3)
    with st.container():
        show.render_caption(
            _(
                "The return (circle) is the outcome lost had the channel spent nothing, for each unit spent. "
                "The marginal return (diamond) is that of one more unit. Intervals have "
                "{level:%} confidence.",
                level=mix.level,
            )
        )
        show.render_notes(note for note in mix.notes if not note.warning)
    _render_csv_button(_("Download the returns"), "returns.csv", mix.returns)


def render_curves(view: MixView) -> None:
    mix = view.mix
    if not mix.active_channels:
        return
    has_carry_over = not mix.compute_carry_over().empty
    columns = st.columns(1 + has_carry_over)
    with columns[0]:
        show.render_heading(_("Response curves"))
        show.render_chart(results.call_cached(charts.response_chart, mix), "response")
        show.render_caption(
            _("What a spend adds if it is repeated in every row. The point is the mean spend.")
        )
    if has_carry_over:
        with columns[1]:
            show.render_heading(_("Carry-over"))
            show.render_chart(results.call_cached(charts.carry_over_chart, mix), "carry-over")
    if len(parameters := mix.model.transform_parameters):
        with st.expander(str(_("The curves' parameters"))):
            show.render_table(parameters[["estimate", "ci_low", "ci_high"]], digits=3)


def render_backtest(view: MixView) -> None:
    show.render_heading(_("Backtest"))
    if view.spec.estimator.time is None:
        show.render_text(_("Without a date, there is no carry-over, trend, season or backtest."))
        render_example_button()
        return
    backtest = view.get_or_compute(
        "backtest", lambda mix: results.offload(partial(backtest_marketing_mix, mix))
    )
    show.render_text(*backtest.findings())
    show.render_chart(charts.backtest_chart(backtest), "backtest")


def render_planner(view: MixView) -> None:
    mix, estimator = view.mix, view.spec.estimator
    show.render_heading(_("Budget planner"))
    label = _("Budget for each period") if estimator.time else _("Budget for each row")
    if estimator.time and estimator.groups:
        label = _("Budget for each period and region")
    total = render_optional_number(label, "total", mix.spend["mean"].sum(), 290)
    bounds = render_bounds(mix.default_bounds)
    plan = view.get_or_compute(
        ("plan", total, *bounds.items()), lambda mix: results.offload(partial(mix.plan_budget, total, bounds))
    )
    show.render_text(*plan.findings)
    show.render_chart(results.call_cached(charts.plan_chart, plan, _("Steady spend")), "plan")
    show.render_table(plan.build_display_inputs(), digits=3)
    show.render_caption(
        _(
            "The current spend is each channel's mean. Both plans are held steady, with the trend, the "
            "season and the controls at typical values. Move in steps, and check the result."
        )
    )
    _render_csv_button(_("Download the plan"), "plan.csv", plan.inputs)
