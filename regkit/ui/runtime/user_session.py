"""Per-user dashboard state that persists between script runs."""

import threading
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from regkit.analysis import Analysis, ModelSpec
from regkit.messages import Message, Note, RegkitError
from regkit.tables.structure import Structure


@dataclass(frozen=True)
class AnalysisState:
    """The analysis, whose `model` is the most recently viewed one, and the model of each page."""

    analysis: Analysis
    models: dict[str, ModelSpec] = field(default_factory=dict)

    def with_structure(self, structure: Structure) -> AnalysisState:
        """Return a copy in which `structure` is declared, for every model."""
        models = {page: spec.with_structure(structure) for page, spec in self.models.items()}
        return AnalysisState(self.analysis.with_structure(structure), models)


@dataclass(frozen=True)
class HistoryEntry:
    """The state that an undo or a redo restores, and the page on which the change was made."""

    state: AnalysisState
    page: str


@dataclass
class UserSession:
    """The state, undo history and queued actions of one browser tab, until it is reloaded."""

    # The id of the browser, which owns the uploads and results of all its tabs, and the id of this tab.
    id: str = ""
    tab_id: str = ""
    is_started: bool = False
    state: AnalysisState = field(default_factory=lambda: AnalysisState(Analysis()))
    history: list[HistoryEntry] = field(default_factory=list)
    redo_history: list[HistoryEntry] = field(default_factory=list)
    # Displayed above every page until the next change.
    notes: tuple[Note, ...] = ()
    language: str | None = None
    # Actions queued by widget callbacks, executed at the start of the next run.
    pending_actions: list[Callable[[], object]] = field(default_factory=list)
    interrupted_actions: list[Callable[[], object]] = field(default_factory=list)
    action_lock: threading.Lock = field(default_factory=threading.Lock)
    # By control key, the errors of actions that await display, and the containers reserved in this run.
    control_errors: dict[str, RegkitError] = field(default_factory=dict)
    error_containers: dict[str, DeltaGenerator] = field(default_factory=dict)
    # The number of edits, undos and redos; and the identity of the last action, with the revision it made.
    revision: int = 0
    last_action: tuple[Hashable, int] | None = None
    # The values most recently overwritten in each widget. A browser that is one run behind, as between two
    # quick clicks on Undo, sends them back as changes. Those changes go to `possibly_stale_actions`, which is
    # executed only if no other control accounts for the run: see `actions.record_view_change`.
    superseded_values: dict[str, list[object]] = field(default_factory=dict)
    possibly_stale_actions: list[Callable[[], object]] = field(default_factory=list)
    has_view_change: bool = False
    # By page, the states before and after its last remedy, and the remedy's label.
    applied_remedies: dict[str, tuple[AnalysisState, AnalysisState, Message]] = field(default_factory=dict)
    # The encoded analysis most recently written to the URL.
    link: str | None = None
    # The last successfully fitted model of each page.
    last_valid_specs: dict[str, ModelSpec] = field(default_factory=dict)
    # The analysis that the page displays in this run, if that is not `state.analysis`.
    displayed_analysis: Analysis | None = None
    page: str = ""


_acting_session: ContextVar[UserSession | None] = ContextVar("acting_session", default=None)


def get_user_session() -> UserSession:
    """Return the current `UserSession`, creating it on first use."""
    if user_session := _acting_session.get() or st.session_state.get("visitor"):
        return user_session
    st.session_state["visitor"] = user_session = UserSession()
    return user_session


@contextmanager
def use_user_session(user_session: UserSession) -> Iterator[None]:
    """Make `get_user_session` bypass `st.session_state`, any access to which can interrupt the run."""
    token = _acting_session.set(user_session)
    try:
        yield
    finally:
        _acting_session.reset(token)
