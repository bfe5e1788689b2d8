"""Input size limits, checked before memory is allocated or computation starts."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from regkit.messages import RegkitError, _

MB = 1_000_000


@dataclass(frozen=True)
class Limits:
    """Maximum input sizes. The defaults suit local use; a public deployment applies stricter limits."""

    file_mb: int = 4_000
    unpacked_mb: int = 8_000
    cells: int = 500_000_000
    terms: int = 200_000
    least_squares_terms: int = 10_000
    formula_length: int = 2_000_000


_limits = ContextVar("limits", default=Limits())  # noqa: B039 (frozen)


def get_limits() -> Limits:
    return _limits.get()


@contextmanager
def limited(limits: Limits) -> Iterator[None]:
    """Apply limits in the current thread, within a `with` block.

    Parameters
    ----------
    limits : Limits
        The limits to enforce. The previous limits are restored on exit.
    """
    token = _limits.set(limits)
    try:
        yield
    finally:
        _limits.reset(token)


def check_cell_count(row_count: int, column_count: int) -> None:
    """Raise `RegkitError` if `row_count` × `column_count` exceeds `Limits.cells`."""
    if row_count * column_count > get_limits().cells:
        raise RegkitError(
            _(
                "{rows} rows by {columns} columns is past the limit of {limit} cells.",
                rows=row_count,
                columns=column_count,
                limit=get_limits().cells,
            )
        )


def check_term_count(term_count: int) -> None:
    """Raise `RegkitError` if `term_count` exceeds `Limits.terms`."""
    if term_count > get_limits().terms:
        raise RegkitError(
            _(
                "The model would have {count} terms, past the limit of {limit}.",
                count=term_count,
                limit=get_limits().terms,
            )
        )
