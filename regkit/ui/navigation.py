"""The dashboard's pages, by navigation group."""

from copy import copy
from functools import cache
from typing import Any

import streamlit as st

from regkit.messages import Message, _, get_language

# By group, each page's title and icon. A group without pages is not displayed.
# A page's URL path must equal its file name, or a link to it fails as the server's first request.
PAGE_GROUPS: dict[Message | None, dict[str, tuple[Message, str]]] = {
    None: {
        "home": (_("Home"), "home"),
        "data": (_("Data"), "table"),
    },
    _("Explain"): {
        "simple_regression": (_("Simple regression"), "show_chart"),
        "multiple_regression": (_("Multiple regression"), "view_in_ar"),
    },
    _("Predict"): {
        "regularization": (_("Regularization"), "tune"),
        "pcr_pls": (_("PCR and PLS"), "layers"),
        "additive_model": (_("Additive model"), "ssid_chart"),
        "compare": (_("Compare"), "balance"),
        "predict": (_("Predict"), "ads_click"),
    },
    _("Decide"): {
        "marketing_mix": (_("Marketing mix"), "campaign"),
    },
    _("Learn"): {
        "lab": (_("Lab"), "science"),
    },
}
PAGES = {name: page for pages in PAGE_GROUPS.values() for name, page in pages.items()}


def get_page_file(name: str) -> str:
    return f"pages/{name}.py"


def _create_page(name: str) -> Any:
    title, icon = PAGES[name]
    return st.Page(
        get_page_file(name),
        title=str(title),
        icon=f":material/{icon}:",
        url_path="start" if name == "home" else name,
        default=name == "home",
    )


@cache
def _create_sections(_language: str) -> dict[str, list[Any]]:
    """Return the pages of each group. They are cached because each one resolves its path on disk."""
    sections = {
        str(group or ""): [_create_page(name) for name in pages]
        for group, pages in PAGE_GROUPS.items()
        if pages
    }
    # The default page is served at the root regardless of `url_path`, so /home needs a separate page.
    sections[""].append(
        st.Page(get_page_file("home"), title=str(PAGES["home"][0]), url_path="home", visibility="hidden")
    )
    return sections


def render_navigation() -> Any:
    """Render the navigation menu, and return the requested `st.Page`."""
    # Streamlit marks the requested page as runnable, so concurrent runs need their own copies.
    sections = {group: list(map(copy, pages)) for group, pages in _create_sections(get_language()).items()}
    return st.navigation(sections, expanded=True)


def switch_page(name: str) -> None:
    st.switch_page(get_page_file(name))
