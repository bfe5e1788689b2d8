"""Encode the analysis in the URL, and open an analysis from a URL."""

import streamlit as st

from regkit.messages import RegkitError, _
from regkit.storage.envelope import AnalysisDescription
from regkit.storage.links import decode_link, encode_link
from regkit.storage.replay import build_description
from regkit.ui.export.reopening import open_description
from regkit.ui.runtime import results, session, views
from regkit.ui.runtime.published import get_published_datasets
from regkit.ui.runtime.user_session import get_user_session

QUERY_PARAMETER = "analysis"


def encode_current_analysis() -> str:
    analysis = session.get_analysis()
    row_keys: tuple[str, ...] = ()
    # Row keys are needed only for a published file, which can be replaced while the link is in use.
    if analysis.all_excluded and analysis.source.kind == "published":
        row_keys = results.get_or_compute(
            ("row keys", analysis.all_excluded),
            lambda: build_description(analysis, results.get_raw_table()).row_keys,
        )
    return encode_link(AnalysisDescription(analysis, row_keys, views.capture_view()))


def build_current_url() -> str:
    return f"{st.context.url or ''}?{QUERY_PARAMETER}={encode_current_analysis()}"


def open_link(encoded_link: str) -> None:
    description = decode_link(encoded_link)
    linked_source, sources = description.analysis.source, get_published_datasets().sources
    digests = {source.digest for source in sources.values()}
    if (
        linked_source.kind == "published"
        and linked_source.name not in sources
        and linked_source.digest not in digests
    ):
        raise RegkitError(_("This server has no data set named {name}.", name=linked_source.name))
    open_description(description, get_user_session().page)
