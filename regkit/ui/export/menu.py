"""The Export menu: files, text to copy, and saving and sharing."""

import re
from functools import partial
from pathlib import PurePath

import streamlit as st

from regkit.analysis.fitted_analysis import FittedAnalysis
from regkit.export.exporter import Exporter, ExportKind, ExportOptions
from regkit.export.registry import SAVED_ANALYSIS, list_export_kinds, list_exporters
from regkit.messages import Message, RegkitError, _
from regkit.models.printing import truncate_text
from regkit.ui import controls, show
from regkit.ui.export import address, reopening
from regkit.ui.export.downloads import render_download_button
from regkit.ui.export.source_data import render_data_download
from regkit.ui.runtime import results, session, views

MAX_PREVIEW_LINES = 200


def render_menu() -> None:
    panels = {kind.title: partial(_render_exporters, kind) for kind in list_export_kinds()}
    show.render_tabs("export", panels | {SAVED_ANALYSIS.title: _render_save_tab, _("Link"): _render_link_tab})


def _load_fitted_analysis() -> FittedAnalysis:
    """Return the fitted analysis of the model on screen, or else of the most recently viewed one.

    A caption identifies the model, so that the user does not export another one by mistake.
    """
    spec = session.get_displayed_analysis().model or session.get_model_spec()
    analysis = session.get_displayed_analysis()
    fit_result, model = results.get_fit(spec, analysis), results.get_model(spec, analysis)
    show.render_caption(
        _("{method}: {formula}", method=model.estimator.label, formula=truncate_text(spec.formula))
    )
    analysis, view = views.capture_saved_view(analysis)
    return FittedAnalysis(
        analysis, results.get_raw_table(), fit_result, model, reopening.get_reopen_notes(), view
    )


def _build_file_name(fitted_analysis: FittedAnalysis, suffix: str) -> str:
    stem = re.sub(r"[^\w-]+", "-", PurePath(fitted_analysis.raw_table.name).stem)[:60].strip("-") or "regkit"
    return f"{stem}-{fitted_analysis.spec.method.replace('_', '-')}{suffix}"


def _render_include_rows_toggle() -> bool:
    include_rows = controls.render_toggle(_("Include row-level data"), _bind_include_rows())
    show.render_caption(
        _("Whoever gets the file can read the rows in it.")
        if include_rows
        else _("No points, no row names and no quoted cells.")
    )
    return include_rows


def _bind_include_rows() -> controls.Binding[bool]:
    """Return a binding shared by all pages, so that no page change or reload re-enables row export."""
    return controls.bind_global_setting("export-rows", True)


def _render_exporters(kind: ExportKind) -> None:
    """Render a button for each format of `kind` that applies to the model; text formats share one."""
    fitted_analysis = _load_fitted_analysis()
    exporters = [exporter for exporter in list_exporters(kind) if exporter.supports(fitted_analysis)]
    if descriptions := [exporter.description for exporter in exporters if exporter.description]:
        show.render_text(*descriptions)
    include_rows = not any(exporter.may_hold_rows for exporter in exporters) or _render_include_rows_toggle()
    options = ExportOptions(include_rows)
    if file_exporters := [exporter for exporter in exporters if exporter.syntax is None]:
        with st.container(horizontal=True):
            for exporter in file_exporters:
                _render_downloads(exporter, exporter.label, fitted_analysis, options)
    if text_exporters := {exporter.suffixes[0]: exporter for exporter in exporters if exporter.syntax}:
        with st.container(horizontal=True):
            selected_suffix = controls.render_segmented_control(
                kind.title,
                {suffix: exporter.label for suffix, exporter in text_exporters.items()},
                controls.bind_setting(f"export-format-{kind.name}", next(iter(text_exporters))),
                label_visibility="collapsed",
            )
            exporter = text_exporters[selected_suffix]
            _render_downloads(exporter, kind.download_label, fitted_analysis, options)
        _render_copyable_text(exporter.to_bytes(fitted_analysis, options).decode(), exporter.syntax)


def _render_downloads(
    exporter: Exporter, label: Message, fitted_analysis: FittedAnalysis, options: ExportOptions
) -> None:
    """Render the download buttons of `exporter` and of its attachments."""
    suffix = "-no-rows" * (exporter.may_hold_rows and not options.include_rows) + exporter.suffixes[0]
    render_download_button(
        label, _build_file_name(fitted_analysis, suffix), partial(exporter.to_bytes, fitted_analysis, options)
    )
    for attachment in exporter.list_attachments(fitted_analysis):
        render_download_button(attachment.label, attachment.file_name, attachment.build_content)
    if exporter.needs_source:
        render_data_download(fitted_analysis)


def _render_copyable_text(text: str, language: str | None) -> None:
    """Render `text` as a code block unless it is too long, since a truncated block would be copied
    truncated.
    """
    if text.count("\n") <= MAX_PREVIEW_LINES and len(text) <= 100 * MAX_PREVIEW_LINES:
        st.code(text, language, height=240 if text.count("\n") > 10 else "content")


def _render_save_tab() -> None:
    if reopening.render_file_prompt("export"):
        return
    with show.display_errors():
        _render_exporters(SAVED_ANALYSIS)
    controls.render_uploader(_("Open a saved analysis"), "export-open", reopening.handle_saved_upload)


def _render_link_tab() -> None:
    try:
        link = address.build_current_url()
    except RegkitError as error:
        show.render_text(error)
    else:
        show.render_text(_("This link, which is also in the address bar, opens the same analysis:"))
        st.code(link, None)
