"""Notes on censored cells, such as <8, with the options that treat them."""

from numpy.typing import ArrayLike

from regkit.messages import _
from regkit.tables.decisions import ColumnFormat
from regkit.tables.reading_notes import ReadingNote, make_alternative, make_note, truncate_texts

# The code of the note on cells that the option `censored` has not treated.
UNRESOLVED_CENSORED = "censored"
TREATMENT_NAMES = {
    "limit": _("Use the limit"),
    "half": _("Use half the limit"),
    "missing": _("Drop these rows"),
}


def build_censored_note(
    column_format: ColumnFormat, texts: list[str], lines: ArrayLike, is_resolved: bool
) -> ReadingNote:
    """Return the note on the censored cells at `lines`, of which `texts` are examples."""
    name, treatment, texts = column_format.name, column_format.censored, truncate_texts(texts)
    has_limits = any(character.isdigit() for text in texts for character in text)
    alternatives = [
        make_alternative(label, censored=choice)
        for choice, label in TREATMENT_NAMES.items()
        if choice != treatment and (has_limits or choice == "missing")
    ]
    if not is_resolved:
        message = _(
            "{name} holds censored values: {texts}. Dropping their rows would bias a model, so choose what "
            "replaces them.",
            name=name,
            texts=texts,
        )
        return make_note(UNRESOLVED_CENSORED, message, *alternatives, lines=lines, column=name, warning=True)
    if treatment == "limit":
        message = _("In {name}, the limit replaces {texts}.", name=name, texts=texts)
    elif treatment == "half":
        message = _(
            "In {name}, {texts} became half the limit for a value below it, and the limit for one above it.",
            name=name,
            texts=texts,
        )
    else:
        message = _("In {name}, {texts} became missing, which can bias a model.", name=name, texts=texts)
    return make_note("censored_treated", message, *alternatives, lines=lines, column=name)
