"""Convert any exception to a message for the user."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from regkit.messages import RegkitError, _
from regkit.ui import show
from regkit.ui.runtime.user_session import get_user_session


@contextmanager
def handle_errors(report: Callable[[RegkitError], object] = show.render_error) -> Iterator[None]:
    """Pass any exception raised in the block to `report` as a `RegkitError`, and log unexpected ones."""
    try:
        yield
    except RegkitError as error:
        report(error)
    except MemoryError:
        report(RegkitError(_("There is not enough memory for this. Your work is kept.")))
    except Exception:
        logging.getLogger("regkit").exception("Unexpected error on the %s page", get_user_session().page)
        report(
            RegkitError(_("regkit met a fault of its own. Your work is kept: undo the last change to go on."))
        )
