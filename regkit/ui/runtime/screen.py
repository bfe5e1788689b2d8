"""Everything that a tab displays, except the data, as one serialisable value."""

import json
import math
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date
from typing import Any, cast

import numpy as np
import pandas as pd
import streamlit as st

from regkit.analysis import Analysis, NamedModelSpec, Source
from regkit.messages import LANGUAGES, RegkitError, _
from regkit.storage.envelope import AnalysisDescription
from regkit.ui.navigation import PAGES
from regkit.ui.runtime.user_session import AnalysisState, get_user_session
lazy from regkit.storage.documents import parse_document, translate_schema_errors
lazy from regkit.storage.version2 import LinkDocument

# View settings, keyed by page name and setting name.
type Settings = dict[tuple[str, str], Any]

# Only this many of the most recently created settings are kept.
MAX_SETTINGS = 500
DATASET_SEPARATOR = "@"
_UNREADABLE_MESSAGE = _("The work of this tab could not be restored.")


@dataclass(frozen=True)
class ScreenState:
    """The analysis with every page's model, the page, the view settings (tabs too) and the language."""

    state: AnalysisState
    page: str = "home"
    settings: Settings = field(default_factory=dict)
    # None follows the browser.
    language: str | None = None


def get_settings() -> Settings:
    """Return the current session's view settings, which the caller may modify."""
    return cast("Settings", st.session_state.setdefault("settings", {}))


def build_dataset_key(name: str, source: Source) -> str:
    """Return the name of the setting `name` for the data set `source`."""
    return f"{name}{DATASET_SEPARATOR}{source.digest or source.name}"


def _get_imported_keys() -> set[tuple[str, str]]:
    return cast("set[tuple[str, str]]", st.session_state.setdefault("imported settings", set()))


def import_setting(key: tuple[str, str], encoded_value: Any) -> None:
    """Store an untrusted setting if it is a scalar or a flat collection. `get_setting` checks its type."""
    with suppress(ValueError, TypeError, OverflowError):
        value = _decode_setting(encoded_value)
        items = value.values() if isinstance(value, dict) else value if isinstance(value, tuple) else ()
        if len(get_settings()) < MAX_SETTINGS and not any(isinstance(item, tuple | dict) for item in items):
            get_settings()[key] = value
            _get_imported_keys().add(key)


def get_setting(key: tuple[str, str], default: Any) -> Any:
    """Return the setting `key`, or `default`. An imported value of another type than `default` is dropped."""
    settings = get_settings()
    if key in _get_imported_keys():
        _get_imported_keys().remove(key)
        default_type = type(default.item() if isinstance(default, np.generic) else default)
        if type(settings.get(key)) not in ((str, int, float) if default is None else (default_type,)):
            settings.pop(key, None)
    return settings.get(key, default)


def capture_screen() -> ScreenState:
    """Return the current `ScreenState`. A setting that is not serialisable is transient, and is omitted."""
    user_session, settings = get_user_session(), {}
    for key, value in list(get_settings().items())[-MAX_SETTINGS:]:
        with suppress(TypeError):
            encode_setting(value)
            settings[key] = value
    return ScreenState(user_session.state, user_session.page, settings, user_session.language)


def encode_setting(value: Any) -> Any:
    """Return `value` in JSON types, or raise `TypeError`."""
    match value:
        case np.number() | np.bool():
            return encode_setting(value.item())
        case None | int() | str():
            return value
        case float() if math.isfinite(value):
            return value
        case tuple():
            return [encode_setting(item) for item in value]
        case dict():
            return {"items": encode_setting(tuple(value.items()))}
        case pd.Timestamp():
            return {"timestamp": value.isoformat()}
        case date() if type(value) is date:
            return {"date": value.isoformat()}
    raise TypeError(f"A setting of type {type(value).__name__} is not serialisable.")


def _decode_setting(value: Any) -> Any:
    match value:
        case list():
            return tuple(map(_decode_setting, value))
        case {"items": list(items)}:
            return dict(map(_decode_setting, items))
        case {"timestamp": str(text)}:
            return pd.Timestamp(text)
        case {"date": str(text)}:
            return date.fromisoformat(text)
    return value


def _encode_analysis(analysis: Analysis) -> Any:
    with translate_schema_errors(_("This analysis cannot be saved.")):
        return LinkDocument.from_description(AnalysisDescription(analysis)).model_dump()


def _decode_analysis(document: Any) -> Analysis:
    content = json.dumps(document).encode()
    return parse_document(LinkDocument, content, _UNREADABLE_MESSAGE).to_description().analysis


def serialize_screen(screen: ScreenState) -> str:
    """Return `screen` as JSON. Analyses and models are versioned documents, so they follow migrations."""
    page_models = tuple(NamedModelSpec(page, spec) for page, spec in screen.state.models.items())
    document = {
        "analysis": _encode_analysis(screen.state.analysis),
        "models": _encode_analysis(Analysis(kept=page_models)),
        "page": screen.page,
        "settings": [[*key, encode_setting(value)] for key, value in screen.settings.items()],
        "language": screen.language,
    }
    return json.dumps(document, separators=(",", ":"))


def parse_screen(text: str) -> ScreenState:
    """Return the `ScreenState` in the untrusted `text`, or raise `RegkitError`."""
    try:
        document = json.loads(text)
        models = {entry.name: entry.model for entry in _decode_analysis(document["models"]).kept}
        return ScreenState(
            AnalysisState(_decode_analysis(document["analysis"]), models),
            document["page"] if document["page"] in PAGES else "home",
            {
                (str(page), str(name)): _decode_setting(value)
                for page, name, value in document["settings"][:MAX_SETTINGS]
            },
            document["language"] if document["language"] in LANGUAGES else None,
        )
    except ValueError, TypeError, KeyError, RecursionError:
        raise RegkitError(_UNREADABLE_MESSAGE) from None
