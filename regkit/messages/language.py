"""The current language, and the translation catalogues."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from pathlib import Path

from babel import Locale
lazy from babel.messages.pofile import read_po

LANGUAGES = {"en": "English", "fr": "Français"}

_language = ContextVar("language", default="en")


def get_language() -> str:
    return _language.get()


@contextmanager
def use_language(language: str) -> Iterator[None]:
    """Set `language` for messages and numbers in the current thread, within the `with` block."""
    token = _language.set(language)
    try:
        yield
    finally:
        _language.reset(token)


@cache
def get_locale(language: str) -> Locale:
    return Locale.parse(language)


@cache
def load_catalog(language: str) -> dict[str, tuple[str, ...]]:
    """Map each English template to its translation in `language`, or to its singular and plural forms."""
    entries: dict[str, tuple[str, ...]] = {}
    if language != "en":
        with Path(__file__).with_name(f"{language}.po").open("rb") as file:
            for entry in read_po(file):
                if isinstance(entry.id, str):
                    entries[entry.id] = (str(entry.string),)
                else:
                    entries[entry.id[0]] = tuple(entry.string or ())
        # The entry with an empty id is the PO header.
        del entries[""]
    return entries


def translate_template(forms: tuple[str, ...], count: int) -> str:
    """Return the translation of the English `forms`, in the plural form for `count`."""
    language = get_language()
    forms = load_catalog(language).get(forms[0], forms)
    return forms[0] if len(forms) == 1 or get_locale(language).plural_form(count) == "one" else forms[1]
