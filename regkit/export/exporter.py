"""The `Exporter` extension point."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO, NamedTuple

from regkit.messages import Message, _
lazy from regkit.analysis.fitted_analysis import FittedAnalysis


@dataclass(frozen=True)
class ExportOptions:
    """The options of one export. A script locates its data from `data_path` and its own `output_path`."""

    include_rows: bool = True
    data_path: Path | None = None
    output_path: Path | None = None


DEFAULT_OPTIONS = ExportOptions()


@dataclass(frozen=True)
class ExportKind:
    """A group of formats that share a command-line flag, `--{name}`, and a tab of the Export menu.

    `flag_help` describes the flag. If `requires_known_suffix` is false, a file with an unknown suffix gets
    the first format of the group. `download_label` names the button of the text formats.
    """

    name: str
    title: Message
    flag_help: Message
    requires_known_suffix: bool = False
    download_label: Message = field(default_factory=lambda: _("Download"))


class Attachment(NamedTuple):
    """A file that an export depends on, which the Export menu offers beside it."""

    label: Message
    file_name: str
    build_content: Callable[[], bytes]


@dataclass(frozen=True)
class Exporter[Subject = FittedAnalysis]:
    """One export format of a `Subject`: a fitted analysis, or a table of several models.

    Attributes
    ----------
    kind : ExportKind
        The flag and the tab that offer the format.
    suffixes : tuple of str
        The file suffixes, matched in any case. The first names a download.
    label : Message
        The name of the format in the Export menu.
    build_content : callable
        Return the content of the file; a `str` is encoded as UTF-8.
    description : Message, optional
        A sentence for the Export menu.
    may_hold_rows : bool
        Whether the content depends on `ExportOptions.include_rows`.
    syntax : str, optional
        The highlighting language of a text format that the Export menu shows for copying.
    supports : callable
        Return whether the format applies to an analysis. If not, `build_content` raises `RegkitError`.
    list_attachments : callable
        Return the files that the export depends on.
    needs_source : bool
        Whether replaying the export needs the data file, which the Export menu then offers beside it.
    """

    kind: ExportKind
    suffixes: tuple[str, ...]
    label: Message
    build_content: Callable[[Subject, ExportOptions], bytes | str]
    description: Message | None = None
    may_hold_rows: bool = False
    syntax: str | None = None
    supports: Callable[[Subject], bool] = lambda _subject: True
    list_attachments: Callable[[Subject], Iterable[Attachment]] = lambda _subject: ()
    needs_source: bool = False

    def to_bytes(self, subject: Subject, options: ExportOptions = DEFAULT_OPTIONS) -> bytes:
        content = self.build_content(subject, options)
        return content.encode() if isinstance(content, str) else content

    def write(self, subject: Subject, file: BinaryIO, options: ExportOptions = DEFAULT_OPTIONS) -> None:
        """Write `subject` to the binary `file`, which receives nothing if the export fails."""
        file.write(self.to_bytes(subject, options))
