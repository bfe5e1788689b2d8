from functools import partial

import streamlit as st

from regkit.analysis import Analysis, Source
from regkit.io import EXAMPLES
from regkit.messages import Message, _
from regkit.ui import controls, navigation, shell, show
from regkit.ui.recent_list import render_recent_analyses
from regkit.ui.runtime import session
from regkit.ui.runtime.published import get_published_datasets
from regkit.ui.text import to_markdown


def open_analysis_page(analysis: Analysis) -> None:
    session.open_analysis(analysis)
    navigation.switch_page(session.get_initial_page(analysis))


def render_card(key: str, title: str, lines: list[Message], analysis: Analysis) -> None:
    with st.container(border=True, width=300, height="stretch", gap="xsmall"):
        show.render_heading(title)
        for render_line, line in zip((show.render_text, show.render_caption), lines, strict=False):
            render_line(line)
        st.space("stretch")
        controls.render_button(_("Open {name}", name=title), key, partial(open_analysis_page, analysis))


def render() -> None:
    st.title("regkit", anchor=False)
    show.render_answer(
        _("Fit, check and compare linear regressions on your own data, and read the results in plain words."),
        _("Least squares, ridge, LASSO, elastic net, PCR and PLS, with the same answers as R."),
    )
    controls.render_button(
        _("Use your own file"),
        "own",
        partial(navigation.switch_page, "data"),
        type="primary",
        icon=":material/upload:",
    )
    render_recent_analyses()
    if get_published_datasets().data_sets or get_published_datasets().analyses:
        st.header(to_markdown(_("Published here")), anchor=False)
        with st.container(horizontal=True):
            for card_index, (name, analysis) in enumerate(get_published_datasets().analyses.items()):
                description = _("A saved analysis of {name}.", name=analysis.source.name)
                render_card(f"analysis-{card_index}", name, [description], analysis)
            for card_index, (name, analysis) in enumerate(get_published_datasets().data_sets.items()):
                render_card(f"published-{card_index}", name, [], analysis)
    st.header(to_markdown(_("Or start from an example")), anchor=False)
    with st.container(horizontal=True):
        for name, example in EXAMPLES.items():
            render_card(
                name, example.title, [example.description, example.credit], Analysis(Source("example", name))
            )


shell.run_page(render)
