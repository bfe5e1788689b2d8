"""The panel that scores the rows of an uploaded file."""

from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import PurePath

import streamlit as st

from regkit.analysis import compute_digest
from regkit.export.spreadsheets import to_csv_bytes, to_xlsx_bytes
from regkit.messages import RegkitError, _, get_language
from regkit.models.prediction.scoring import ScoredFile, read_new_rows, score_content
from regkit.tables import Ambiguous, Decisions, ReadOptions, Table
from regkit.ui import controls, show
from regkit.ui.data import read_report
from regkit.ui.export.downloads import render_download_button
from regkit.ui.predict.prediction_scenario import PredictionScenario
from regkit.ui.runtime import results, session
from regkit.ui.runtime.user_session import get_user_session

MAX_PREVIEW_ROWS, MAX_PREVIEW_COLUMNS = 1000, 30
MAX_WORKBOOK_CELLS = 2_000_000


@dataclass
class _Upload:
    """A file to score, and the options with which it is read."""

    name: str
    content: bytes
    digest: str
    reading: ReadOptions = field(default_factory=ReadOptions)
    # Those of the last successful read, so that a sheet that cannot be read leaves the picker in place.
    decisions: Decisions = field(default_factory=Decisions)

    def set_reading(self, reading: ReadOptions) -> None:
        """Store `reading`. Another sheet is a different table, to which the other options do not apply."""
        self.reading = reading if reading.sheet == self.reading.sheet else ReadOptions(reading.sheet)


def _build_upload_key() -> tuple[str, str, str, str]:
    """Return the upload's key in the session's store; the entry is evicted with the data set."""
    source = session.get_analysis().source
    return source.digest, "to_score", get_user_session().tab_id, source.name


def _store_upload(name: str, content: bytes) -> None:
    """Pin the uploaded `content` in the session's store, replacing any earlier upload."""
    upload_key = _build_upload_key()
    results.store.drop_entries(get_user_session().id, lambda key: key[1:3] == upload_key[1:3])
    results.store.pin_entry(
        get_user_session().id, upload_key, _Upload(name, content, compute_digest(content)), len(content)
    )


def render_scoring(scenario: PredictionScenario) -> None:
    """Render the file uploader and, once a file is uploaded, its predictions and downloads."""
    controls.render_uploader(_("A file of rows to predict"), "new-rows", _store_upload)
    if (entry := results.store.get(get_user_session().id, _build_upload_key())) is None:
        if required_columns := scenario.predictor.inputs:
            show.render_caption(
                _("It needs these columns, and keeps any others: {names}.", names=required_columns)
            )
        return
    upload: _Upload = entry.value
    reading = controls.Binding("new-rows-option", upload.reading, upload.set_reading)
    if (table := _read_upload(scenario, upload, reading)) is None:
        return
    read_report.render_reading_notes([note for note in table.notes if note.warning], "warning", reading)
    with show.display_errors():
        # The remarks are translated cells of the output file, so the language is part of the cache key.
        scored = scenario.get_or_compute(
            ("scored", upload.digest, upload.name, upload.reading, get_language()),
            lambda: score_content(scenario.predictor, upload.content, table, scenario.level),
            private=True,
        )
        show.render_text(_("{name}:", name=upload.name), *scored.findings())
        _render_downloads(scored, PurePath(upload.name).stem)
        _render_preview(scenario, scored)
    read_report.render_read_report(table, reading)


def _read_upload(
    scenario: PredictionScenario, upload: _Upload, reading: read_report.ReadingBinding
) -> Table | None:
    """Render the sheet picker and return the table, or render the error with the controls that resolve it."""
    # Every row of a scored file is written back, so none is dropped as a total.
    options = vars(replace(upload.reading, keep_totals=True))
    try:
        table = scenario.get_or_compute(
            ("new rows", upload.digest, upload.name, upload.reading),
            partial(read_new_rows, scenario.predictor, upload.content, name=upload.name, **options),
            private=True,
        )
    except RegkitError as error:
        read_report.render_sheet_select(upload.decisions, reading)
        if isinstance(error, Ambiguous):
            show.render_text(error.question)
            with st.container(horizontal=True):
                for choice in error.alternatives:
                    answer = partial(upload.set_reading, reading.value.changed(choice.changes))
                    controls.render_button(choice.label, "answer", answer, choice.changes)
        else:
            show.render_error(error)
            read_report.render_overrides(None, reading)
        return None
    upload.decisions = table.decisions or Decisions()
    read_report.render_sheet_select(upload.decisions, reading)
    return table


def _render_downloads(scored: ScoredFile, stem: str) -> None:
    with st.container(horizontal=True):
        render_download_button(
            _("Download as CSV"),
            f"{stem}-predictions.csv",
            lambda: to_csv_bytes(scored.frame()),
            type="primary",
        )
        if scored.cells.size + scored.predictions.size <= MAX_WORKBOOK_CELLS:
            render_download_button(
                _("Download for Excel"),
                f"{stem}-predictions.xlsx",
                lambda: to_xlsx_bytes(scored.frame(workbook=True)),
            )


def _render_preview(scenario: PredictionScenario, scored: ScoredFile) -> None:
    """Render the first rows, with the prediction columns before the uploaded file's columns."""
    predictions, rows = scored.predictions, scored.predictions.index
    has_remark = predictions["remark"] != ""
    if has_remark.any() and controls.render_toggle(
        _("Only the rows with a remark"), controls.bind_setting("remarked", False)
    ):
        rows = rows[has_remark]
    if len(rows) > MAX_PREVIEW_ROWS:
        show.render_caption(
            _("The first {count} rows are shown; the download has them all.", count=MAX_PREVIEW_ROWS)
        )
    rows = rows[:MAX_PREVIEW_ROWS]
    prediction_columns = (
        [*scenario.predictor.own_unit_estimates, "own_pi_low", "own_pi_high"]
        if scenario.predictor.scale.inverse_steps
        else ["prediction", "pi_low", "pi_high"]
    )
    input_cells = scored.cells.loc[rows].iloc[:, :MAX_PREVIEW_COLUMNS]
    input_cells.columns = [_("{name}", name=name) for name in input_cells.columns]
    show.render_table(
        predictions.loc[rows, prediction_columns + ["remark"] * bool(has_remark.any())].join(input_cells),
        index=False,
    )
