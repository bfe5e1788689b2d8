from functools import partial

from regkit.messages import _
from regkit.tables import Decisions
from regkit.ui import shell, show, structure
from regkit.ui.data import overview, preparation, read_report, relations, source_picker
from regkit.ui.runtime import results


def render() -> None:
    source_picker.render_source_picker()
    raw_table, table = results.get_raw_table(), results.get_table()
    read_report.render_sheet_select(raw_table.decisions or Decisions())
    overview.render_summary(table)
    read_report.render_reading_notes([note for note in raw_table.notes if note.warning], "warning")
    overview.render_preview(table)
    structure.render_structure_control()
    structure.render_structure_offer()
    show.render_heading(_("How it was read"))
    read_report.render_read_report(raw_table)
    show.render_tabs(
        "details",
        {
            _("Columns"): partial(overview.render_column_profiles, table),
            _("Correlations"): partial(relations.render_correlations, table),
            _("Explore a response"): partial(relations.render_response_associations, table),
            _("Missing values"): partial(overview.render_missing_values, table),
            _("Prepare"): partial(preparation.render_steps, table),
        },
    )


shell.run_page(render)
