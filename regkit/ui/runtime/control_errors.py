"""Route the error of a queued action to the control that queued it."""

from collections.abc import Callable

import streamlit as st

from regkit.messages import Message, RegkitError
from regkit.ui.runtime.user_session import get_user_session


class ConfirmationRequired(RegkitError):
    """A refusal that the user can override with a button named `label`, which queues `action`."""

    def __init__(self, message: Message, label: Message, action: Callable[[], object]) -> None:
        super().__init__(message)
        self.label, self.action = label, action


def capture_errors(action: Callable[[], object], control_key: str) -> Callable[[], None]:
    """Return `action`, wrapped to store its `RegkitError` under `control_key` until it is displayed."""

    def execute_action() -> None:
        try:
            action()
        except RegkitError as error:
            # The frames of a traceback may reference a table.
            error.__context__ = None
            get_user_session().control_errors[control_key] = error.with_traceback(None)

    return execute_action


def reserve_error_container(control_key: str) -> None:
    """Reserve the current position for the error of `control_key`, if it has one. The shell fills it."""
    user_session = get_user_session()
    if control_key in user_session.control_errors:
        containers = user_session.error_containers
        containers[control_key] = st.container(key=f"control-error-{len(containers)}")
