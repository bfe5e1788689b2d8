"""Translatable user-facing messages, notes, errors and number formats."""

from regkit.messages.language import LANGUAGES, get_language, use_language
from regkit.messages.message import Message, _, format_linear_expression, ngettext
from regkit.messages.notes import Note, RegkitError, build_unknown_name_error
from regkit.messages.numbers import format_number, format_p_value, format_percentage

__all__ = [
    "LANGUAGES",
    "Message",
    "Note",
    "RegkitError",
    "_",
    "build_unknown_name_error",
    "format_linear_expression",
    "format_number",
    "format_p_value",
    "format_percentage",
    "get_language",
    "ngettext",
    "use_language",
]
