"""The exchange with tab.js: the identity of the browser and the tab, and the screen state that it keeps."""

import re
import secrets
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import streamlit as st

# A browser's session storage holds about this many characters.
MAX_SCREEN_LENGTH = 5_000_000
_SCRIPT = "".join(
    Path(__file__).with_name(name).read_text(encoding="utf-8")
    for name in ("streamlit_internals.js", "tab.js")
)
_generate_id = partial(secrets.token_hex, 16)


@dataclass(frozen=True)
class TabIdentity:
    """What a tab reports. `browser_id` is a secret that grants access to that browser's uploads."""

    browser_id: str = field(default_factory=_generate_id)
    tab_id: str = field(default_factory=_generate_id)
    # The tab from which this one was duplicated.
    previous_tab_id: str = ""
    # The serialised `ScreenState` that the tab last received.
    screen: str = ""
    # Whether the address was typed or followed, as opposed to a reload, Back, Forward or a reconnection.
    is_new_address: bool = True

    @classmethod
    def from_report(cls, report: Any) -> TabIdentity:
        """Build an identity from the untrusted `report`, ignoring any malformed field."""
        report = report if isinstance(report, dict) else {}
        valid_fields: dict[str, Any] = {
            name: report[name]
            for name in ("browser_id", "tab_id", "previous_tab_id")
            if isinstance(report.get(name), str) and re.fullmatch("[0-9a-f]{32}", report[name])
        }
        if isinstance(screen := report.get("screen"), str) and len(screen) <= MAX_SCREEN_LENGTH:
            valid_fields["screen"] = screen
        return cls(**valid_fields, is_new_address=bool(report.get("is_new_address")))


def _is_browser() -> bool:
    """Return whether the client can run tab.js, which AppTest and a plain WebSocket client cannot."""
    return "Mozilla" in st.context.headers.get("User-Agent", "")


def _mount_script(**data: str) -> None:
    def store_report() -> None:
        st.session_state["tab report"] = st.session_state["tab"]["identity"]

    st.components.v2.component("regkit_tab", js=_SCRIPT)(
        key="tab", data=data, on_identity_change=store_report, on_reconnect_change=lambda: None
    )


def request_identity() -> TabIdentity | None:
    """Return the tab's identity, or None after requesting it. The answer starts another script run."""
    if not _is_browser():
        return TabIdentity()
    if "tab report" in st.session_state:
        return TabIdentity.from_report(st.session_state["tab report"])
    _mount_script(request=_generate_id())
    return None


def send_screen(serialized_screen: str) -> None:
    """Store `serialized_screen` in the tab, where it outlives the server's copy."""
    if _is_browser():
        _mount_script(screen=serialized_screen)
