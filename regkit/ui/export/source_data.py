"""Offer the data beside an export that needs it, since pasted or published data is not on the user's disk."""

from functools import partial

from regkit.analysis import Source
from regkit.analysis.fitted_analysis import FittedAnalysis
from regkit.export.script import build_data_file_name
from regkit.limits import MB, get_limits
from regkit.messages import RegkitError, _
from regkit.ui.export.downloads import render_download_button
from regkit.ui.runtime import results
from regkit.ui.runtime.published import get_published_datasets


def render_data_download(fitted_analysis: FittedAnalysis) -> None:
    """Render a button that downloads the source, unless it is an example or is read in blocks."""
    source = fitted_analysis.analysis.source
    if source.kind != "example" and not fitted_analysis.raw_table.is_large:
        render_download_button(
            _("Its data"),
            build_data_file_name(source),
            partial(_load_source, source),
            help=_("The whole file, as it was read. Keep it to replay the analysis."),
        )


def _load_source(source: Source) -> bytes:
    """Return the original bytes of `source`, since row numbers and reading options hold for those only."""
    if source.kind == "file":
        return results.get_upload(source.digest)
    snapshot = get_published_datasets().snapshots[source.name]
    if snapshot.size > get_limits().file_mb * MB:
        raise RegkitError(_("The file is larger than the limit of {limit} MB.", limit=get_limits().file_mb))
    return snapshot.read_content()
