"""The queue of user actions: widget callbacks append to it, and the next script run executes each once."""

from collections.abc import Callable, Hashable
from contextlib import AbstractContextManager

from regkit.ui.runtime.streamlit_internals import RunInterrupted
from regkit.ui.runtime.user_session import UserSession, get_user_session, use_user_session


def queue_action(action: Callable[[], object], identity: Hashable = None) -> None:
    """Queue `action` for the start of the next script run.

    An action is skipped if the most recent change of the analysis was made by an action of equal `identity`.
    """
    user_session = get_user_session()

    def execute_once() -> None:
        revision = user_session.revision
        if user_session.last_action == (identity, revision):
            return
        try:
            action()
        finally:
            if user_session.revision != revision:
                user_session.last_action = (identity, user_session.revision)

    user_session.pending_actions.append(action if identity is None else execute_once)


def record_view_change() -> None:
    """Record that a control which queues no action, such as a tab or a popover, started this run.

    A widget that reports a superseded value in the same run is then out of date, and was not edited.
    """
    get_user_session().has_view_change = True


def _take_actions(user_session: UserSession) -> None:
    """Fill an empty queue with the interrupted action, or else with the possibly stale ones."""
    if not user_session.pending_actions:
        user_session.pending_actions += user_session.interrupted_actions or (
            [] if user_session.has_view_change else user_session.possibly_stale_actions
        )
    user_session.interrupted_actions, user_session.possibly_stale_actions = [], []
    user_session.has_view_change = False


def execute_actions(handle_errors: Callable[[], AbstractContextManager[object]]) -> None:
    """Execute the queued actions in order, each inside `handle_errors`.

    An action that a newer run interrupts before it takes effect is retried, unless that run has its own.
    """
    user_session = get_user_session()
    # A superseded run continues in its own thread until its next call to Streamlit.
    with user_session.action_lock, use_user_session(user_session):
        _take_actions(user_session)
        while user_session.pending_actions:
            action, revision = user_session.pending_actions.pop(0), user_session.revision
            try:
                with handle_errors():
                    action()
            except RunInterrupted:
                if user_session.revision == revision:
                    user_session.interrupted_actions.append(action)
                raise
