import streamlit as st

from regkit.messages import _
from regkit.ui import shell, show
from regkit.ui.marketing_mix import choices, panels


def render() -> None:
    choices.open_example_if_untouched()
    if not choices.render_choices():
        show.render_answer(_("Choose the channels: the columns that hold what was spent."))
        choices.render_example_button()
        return
    view = panels.MixView.from_current_page()
    for render_panel in (
        panels.render_headline,
        panels.render_returns,
        panels.render_curves,
        panels.render_backtest,
        panels.render_planner,
    ):
        with st.container(), show.display_errors():
            render_panel(view)


shell.run_page(render)
