"""Convert between a tab's screen and the `View` that a link or a saved file carries to another person."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import count
from typing import Any

from regkit.analysis import Analysis, Source, View
from regkit.messages import _
from regkit.ui.runtime import screen
from regkit.ui.runtime.user_session import get_user_session

# In a `View`, this suffix marks a setting that belongs to the analysis's data set.
_DATASET_MARKER = "@data"
# The pages whose other settings never hold a name or a value from a table.
_DATA_INDEPENDENT_PAGES = ("compare", "predict", "lab")


def _iterate_shared_settings(source: Source) -> Iterator[tuple[tuple[str, str], str]]:
    """Yield the key and the stored name of each setting that may be shared with an analysis of `source`.

    Any other setting may quote another data set, such as an earlier upload.
    """
    suffix = screen.build_dataset_key("", source)
    for (page, name), value in list(screen.get_settings().items()):
        if not page or name.startswith("export-") or name.endswith("-uploads"):
            continue
        if name.endswith(suffix):
            yield (page, name), name.removesuffix(suffix) + _DATASET_MARKER
        elif screen.DATASET_SEPARATOR not in name and (
            page in _DATA_INDEPENDENT_PAGES or name.endswith("-tab") or isinstance(value, bool)
        ):
            yield (page, name), name


def capture_view() -> View:
    """Return the current tab's `View`, without its page."""
    state = get_user_session().state
    settings: dict[str, dict[str, Any]] = {}
    for key, stored_name in sorted(_iterate_shared_settings(state.analysis.source)):
        with suppress(TypeError):
            value = screen.encode_setting(screen.get_settings()[key])
            settings.setdefault(key[0], {})[stored_name] = value
    return View(models=dict(sorted(state.models.items())), settings=settings)


def capture_saved_view(displayed_analysis: Analysis) -> tuple[Analysis, View]:
    """Return the analysis and the view to save for `displayed_analysis`, keeping the work in progress."""
    user_session = get_user_session()
    analysis, view = user_session.state.analysis, replace(capture_view(), page=user_session.page)
    if analysis.model is None or analysis == displayed_analysis:
        return displayed_analysis, view
    kept_names = {entry.name for entry in analysis.kept}
    candidates = (f"{_('Current model')} {suffix}".removesuffix(" 1") for suffix in count(1))
    name = next(name for name in candidates if name not in kept_names)
    kept = (*analysis.kept, analysis.to_named_model(name, analysis.model))
    return replace(displayed_analysis, kept=kept), replace(view, working_model=name)


def select_working_model(analysis: Analysis, view: View) -> Analysis:
    """Invert `capture_saved_view`: return `analysis` with the model and the steps that were being edited."""
    for entry in analysis.kept:
        if entry.name == view.working_model:
            kept = tuple(other for other in analysis.kept if other is not entry)
            return replace(analysis.select_named_model(entry), kept=kept)
    return analysis


def apply_view_settings(view: View, source: Source) -> None:
    """Replace the tab's shared settings with those of the untrusted `view`, skipping malformed ones."""
    for key, _stored_name in _iterate_shared_settings(source):
        del screen.get_settings()[key]
    earlier_keys = set(screen.get_settings())
    for page, settings in view.settings.items():
        for name, value in settings.items():
            if name.endswith(_DATASET_MARKER):
                name = screen.build_dataset_key(name.removesuffix(_DATASET_MARKER), source)
            if (page, name) not in earlier_keys:
                screen.import_setting((page, name), value)
    shared_keys = {key for key, _stored_name in _iterate_shared_settings(source)}
    for key in screen.get_settings().keys() - earlier_keys - shared_keys:
        del screen.get_settings()[key]
