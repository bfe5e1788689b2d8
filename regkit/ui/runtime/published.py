"""The host's published data sets and saved analyses, read once and shared by all user sessions."""

import hashlib
import shutil
import tempfile
import threading
import weakref
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

from regkit.analysis import Analysis, Source, View, build_prepared_table, fit_spec
from regkit.io import EXAMPLES, get_example_path, read_table
from regkit.limits import Limits, limited
from regkit.locations import DATA_DIRECTORY
from regkit.messages import Note, RegkitError, _
from regkit.partitioned.files import FileListing, is_partitioned_path
from regkit.progress import use_progress_callback
from regkit.tables import Ambiguous, ReadOptions, Table
from regkit.tables.options import OptionChanges
from regkit.ui.runtime.hosting import launch_config
lazy from regkit.partitioned.table import read_blocks
lazy from regkit.storage.documents import is_saved_analysis
lazy from regkit.storage.envelope import AnalysisDescription
lazy from regkit.storage.replay import adapt_read_options, resolve_ambiguities, transfer_analysis
lazy from regkit.storage.saved import deserialize_analysis


def build_other_content_note(source: Source) -> Note:
    message = _(
        "The models were refitted on {name}, whose content is not that of the saved analysis.",
        name=source.name,
    )
    return Note(message, "other_content", warning=True)


class FileSnapshot:
    """An anonymous temporary copy of a file, so that replacing the file changes nothing for any session."""

    def __init__(self, path: Path) -> None:
        self._file, self._lock = tempfile.TemporaryFile(), threading.Lock()  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        with path.open("rb") as source_file:
            shutil.copyfileobj(source_file, self._file)
        self.size = self._file.tell()
        self._file.seek(0)
        self.digest = hashlib.file_digest(self._file, "sha256").hexdigest()

    def read_content(self) -> bytes:
        with self._lock:
            self._file.seek(0)
            return self._file.read()


@dataclass
class PublishedDatasets:
    """Registry of published data sets. Users refer to them by key, so they cannot open any other path."""

    # The read options that the host gave for every file.
    reading: OptionChanges = ()
    snapshots: dict[str, FileSnapshot] = field(default_factory=dict)
    # The data sets that are read in blocks, which are too large to copy.
    partitioned_paths: dict[str, Path] = field(default_factory=dict)
    # The initial analysis of each data set, and each saved analysis, keyed by file name.
    data_sets: dict[str, Analysis] = field(default_factory=dict)
    analyses: dict[str, Analysis] = field(default_factory=dict)
    views: dict[Analysis, View] = field(default_factory=dict)
    # One table shared by all sessions, for each file and each set of read options that the host uses.
    tables: dict[tuple[str, ReadOptions], Table] = field(default_factory=dict)
    sources: dict[str, Source] = field(default_factory=dict)
    notes: list[Note] = field(default_factory=list)
    # The analysis that a new session opens.
    default_analysis: Analysis = field(default_factory=Analysis)

    def read_dataset(self, name: str, read_options: ReadOptions) -> Table:
        if name in self.snapshots:
            return read_table(self.snapshots[name].read_content(), name=name, **vars(read_options))
        if name not in self.partitioned_paths:
            raise RegkitError(_("This server has no data set named {name}.", name=name))
        if FileListing.from_path(path := self.partitioned_paths[name]).digest != self.sources[name].digest:
            raise RegkitError(_("{name} has changed on the server since it was read.", name=name))
        return replace(read_blocks(path, **vars(read_options)), name=name).load_sample()

    def _get_shared_table(self, name: str, read_options: ReadOptions) -> Table:
        if (name, read_options) not in self.tables:
            self.tables[name, read_options] = self.read_dataset(name, read_options)
        return self.tables[name, read_options]

    def add_file(self, path: Path) -> None:
        if is_partitioned_path(path):
            listing = FileListing.from_path(path)
            name, digest = listing.name, listing.digest
            self.partitioned_paths[name] = path
        else:
            name, snapshot = path.name, FileSnapshot(path)
            digest, self.snapshots[name] = snapshot.digest, snapshot
        if name in self.sources:
            raise RegkitError(_("Two of the files are named {name}. Rename one.", name=name))
        self.sources[name] = Source("published", name, digest)

    def add_analysis(self, path: Path) -> None:
        """Register the saved analysis at `path`.

        Its data set is the file with the same digest, else with the same name, else the only published file.
        """
        if path.stem in self.analyses:
            raise RegkitError(_("Two of the files are named {name}. Rename one.", name=path.name))
        description: AnalysisDescription = deserialize_analysis(path.read_bytes())
        analysis, saved_source = description.analysis, description.analysis.source
        if saved_source.kind != "example":
            sources = list(self.sources.values())
            matching_sources = [s for s in sources if s.digest == saved_source.digest] or [
                s for s in sources if s.name == saved_source.name
            ]
            if not matching_sources and len(sources) != 1:
                raise RegkitError(
                    _(
                        "{analysis} needs its data: publish {name} with it.",
                        analysis=path.name,
                        name=saved_source.name,
                    )
                )
            source = (matching_sources or sources)[0]
            try:
                analysis = self._transfer_to_source(description, source)
            except Ambiguous:
                raise
            except RegkitError as error:
                message = _(
                    "{analysis} does not fit {name}. {problem}",
                    analysis=path.name,
                    name=source.name,
                    problem=error.message,
                )
                raise RegkitError(message) from None
            self.data_sets.setdefault(source.name, Analysis(source, analysis.reading))
        self.analyses[path.stem] = analysis
        if description.view:
            self.views[analysis] = description.view

    def _transfer_to_source(self, description: AnalysisDescription, source: Source) -> Analysis:
        """Return the analysis on `source`, or raise `RegkitError` if its steps or model do not apply."""

        def read_source(read_options: ReadOptions) -> Table:
            return self._get_shared_table(source.name, read_options.changed(self.reading))

        is_original = source.digest == description.analysis.source.digest
        if is_original:
            description = resolve_ambiguities(description, read_source)
        raw_table = read_source(read_options := adapt_read_options(description, source))
        analysis, notes = transfer_analysis(
            description, source, raw_table, read_options.changed(self.reading)
        )
        if analysis.model and (self.reading or not is_original):
            fit_spec(analysis.model, build_prepared_table(raw_table, analysis.steps, analysis.excluded))
        self.notes += [*notes, *[build_other_content_note(source)] * (not is_original)]
        return analysis

    def add_paths(self, entries: list[str]) -> None:
        """Register `entries` (example names, data paths and saved analyses), and set `default_analysis`."""
        example_names = [
            name.lower() for name in entries if name.lower() in EXAMPLES and not Path(name).exists()
        ]
        paths = [Path(name) for name in entries if name.lower() not in example_names]
        for path in sorted(paths, key=is_saved_analysis):
            try:
                (self.add_analysis if is_saved_analysis(path) else self.add_file)(path)
            except OSError as error:
                raise RegkitError(
                    _("{name} cannot be opened: {reason}.", name=str(path), reason=error.strerror)
                ) from error
        read_options = ReadOptions().changed(self.reading)
        for name, source in self.sources.items():
            self._get_shared_table(
                name, self.data_sets.setdefault(name, Analysis(source, read_options)).reading
            )
        example_analyses = [Analysis(Source("example", name)) for name in example_names]
        self.default_analysis = [
            *self.analyses.values(),
            *self.data_sets.values(),
            *example_analyses,
            self.default_analysis,
        ][0]


_load_lock = threading.Lock()


def get_published_datasets() -> PublishedDatasets:
    """Return the data sets passed to the launcher, or else the files added to `data/`."""
    with _load_lock:
        return _load_published_datasets()


@cache
def _load_published_datasets() -> PublishedDatasets:
    bundled_paths = {*map(get_example_path, EXAMPLES), DATA_DIRECTORY / "README.md"}
    added_paths = [
        str(path)
        for path in sorted(DATA_DIRECTORY.iterdir())
        if path not in bundled_paths and path.name[0] not in "._"
    ]
    datasets = PublishedDatasets(launch_config.reading)
    with limited(Limits()), use_progress_callback(None):
        datasets.add_paths(launch_config.data or added_paths)
    return datasets
