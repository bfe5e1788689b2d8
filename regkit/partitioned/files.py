"""The files of a directory or a glob pattern, as one source of partitions."""

import glob
import hashlib
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from os import PathLike
from os.path import commonpath
from pathlib import Path

import numpy as np
import pandas as pd
lazy import pyarrow.parquet as pq

from regkit.io.sources import translate_read_errors
from regkit.limits import MB, get_limits
from regkit.messages import Message, Note, RegkitError, _
from regkit.partitioned.passes import IntArray, PartitionSource

_FORMATS = {"Parquet": r"\.(parquet|parq|pq)$", "CSV": r"\.(csv|tsv)(\.(gz|bz2|xz))?$"}
_VERSIONED_TABLE_LOGS = {"Delta Lake": "_delta_log", "Hudi": ".hoodie", "Iceberg": "metadata/*.metadata.json"}


def is_partitioned_path(location: str | PathLike[str]) -> bool:
    """Return whether `location` is a directory, a glob pattern, or a file too large to load at once."""
    path = Path(location).expanduser()
    try:
        if path.is_file():
            return bool(detect_file_format(path)) and _is_too_large(path)
        return path.is_dir() or bool(re.search(r"[*?[]", str(location)))
    except OSError:
        return False


def _is_too_large(path: Path) -> bool:
    if detect_file_format(path) == "Parquet":
        with report_file_errors(path.name, "Parquet"):
            metadata = pq.read_metadata(path)
        if metadata.num_rows * metadata.num_columns > get_limits().cells:
            return True
    return path.stat().st_size > get_limits().file_mb * MB


def detect_file_format(path: Path) -> str | None:
    return next((name for name, suffix in _FORMATS.items() if re.search(suffix, path.name.lower())), None)


@contextmanager
def report_file_errors(name: str, format_name: str) -> Iterator[None]:
    """Convert read errors raised within the context to a `RegkitError` prefixed with the file `name`."""
    try:
        with translate_read_errors(format_name):
            try:
                yield
            except (FileNotFoundError, PermissionError) as error:
                raise RegkitError(_("It cannot be opened: {reason}.", reason=error.strerror)) from error
    except RegkitError as error:
        error.message = _("{name}: {problem}", name=name, problem=error.message)
        error.args = (error.message, *error.args[1:])
        raise


@dataclass(frozen=True)
class DataFile:
    path: Path
    # The path relative to the listing's root directory.
    name: str
    size: int

    @contextmanager
    def open_validated(self) -> Iterator[Path]:
        """Yield `path` after checking that its size is unchanged, and name the file in any read error."""
        with report_file_errors(self.name, detect_file_format(self.path) or "CSV"):
            if self.path.stat().st_size != self.size:
                raise RegkitError(_("The file has changed since the table was opened."), "changed")
            yield self.path


@dataclass(frozen=True)
class FileListing:
    root: Path
    files: list[DataFile]
    format: str
    notes: tuple[Note, ...]
    is_directory: bool

    @classmethod
    def from_path(cls, location: str | PathLike[str]) -> FileListing:
        """List the data files at `location` in natural order (part-9 before part-10).

        Directory entries whose names start with `.` or `_` are skipped.
        """
        if re.match(r"[a-zA-Z][a-zA-Z0-9+.-]+://", str(location)):
            raise RegkitError(_("regkit does not open addresses. Download the file first."))
        pattern = Path(location).expanduser()
        matches = [str(pattern)] if pattern.exists() else glob.glob(str(pattern), recursive=True)  # noqa: PTH207
        matched_paths = [Path(name).absolute() for name in matches]
        all_paths = sorted(
            {path for matched_path in matched_paths for path in _walk_files(matched_path)},
            key=_build_natural_sort_key,
        )
        data_paths = [path for path in all_paths if detect_file_format(path)]
        if not pattern.is_file():
            _reject_versioned_tables(data_paths)
        formats = {detect_file_format(path) or "" for path in data_paths}
        if not formats:
            raise RegkitError(_("There is no Parquet or CSV file in {name}.", name=str(location)))
        if len(formats) > 1:
            raise RegkitError(
                _(
                    "{name} holds both Parquet and CSV files. Choose one kind with a pattern.",
                    name=str(location),
                )
            )
        root = Path(
            commonpath(
                [
                    matched_path if matched_path.is_dir() else matched_path.parent
                    for matched_path in matched_paths
                ]
            )
        )
        files = []
        for path in data_paths:
            with report_file_errors(name := path.relative_to(root).as_posix(), ""):
                files.append(DataFile(path, name, path.stat().st_size))
        skipped_names = [
            path.relative_to(root).as_posix() for path in all_paths if not detect_file_format(path)
        ]
        message = _("Not read, being neither Parquet nor CSV: {names}.", names=skipped_names)
        notes = (Note(message, "other_files", warning=True),) * bool(skipped_names)
        return cls(root, files, formats.pop(), notes, pattern.is_dir())

    @property
    def name(self) -> str:
        return (
            self.root.resolve().name if len(self.files) > 1 or self.is_directory else self.files[0].path.name
        )

    @property
    def digest(self) -> str:
        """A SHA-256 of each file's name, size and last 64 KiB. Hashing whole files would cost a pass."""
        digest = hashlib.sha256()
        for file in self.files:
            with file.open_validated() as path, path.open("rb") as stream:
                stream.seek(max(file.size - 65_536, 0))
                digest.update(f"{file.name}\0{file.size}\0".encode() + stream.read())
        return digest.hexdigest()


def _reject_versioned_tables(paths: list[Path]) -> None:
    """Raise if any of `paths` belongs to a table whose log, not its directory, lists the current files."""
    for directory in sorted({parent for path in paths for parent in path.resolve().parents}):
        for format_name, log_pattern in _VERSIONED_TABLE_LOGS.items():
            if log_path := next(directory.glob(log_pattern), None):
                message = _(
                    "{name} is a {format} table (it has {log}), whose files include deleted and superseded "
                    "rows. Export its current version to Parquet or CSV, and read that.",
                    name=directory.name,
                    format=format_name,
                    log=log_path.relative_to(directory).parts[0],
                )
                raise RegkitError(message)


def _walk_files(path: Path) -> Iterator[Path]:
    if not path.is_dir():
        yield path
        return
    with report_file_errors(path.name, ""):
        children = [child for child in path.iterdir() if child.name[0] not in "._"]
    for child in children:
        yield from _walk_files(child)


def _build_natural_sort_key(path: Path) -> list[str | int]:
    return [
        int(token) if token_index % 2 else token
        for token_index, token in enumerate(re.split(r"([0-9]+)", str(path)))
    ]


@dataclass(frozen=True)
class FilePartition(ABC):
    """A contiguous range of rows in one file."""

    file: DataFile

    @abstractmethod
    def iter_frames(self, columns: Sequence[str]) -> Iterator[pd.DataFrame]: ...

    @abstractmethod
    def iter_frames_with_cells(self, columns: Sequence[str]) -> Iterator[tuple[pd.DataFrame, pd.DataFrame]]:
        """Yield each parsed frame together with its unparsed cells."""


class FileSource(PartitionSource):
    def __init__(self, partitions: Sequence[FilePartition], token: str) -> None:
        self.file_partitions, self.token = partitions, token

    def list_partitions(self, columns: Sequence[str]) -> Sequence[FilePartition]:
        return self.file_partitions

    def describe_row_location(self, row: int, partition_offsets: IntArray) -> Message:
        partition_index = int(np.searchsorted(partition_offsets, row, side="right")) - 1
        file = self.file_partitions[partition_index].file
        while partition_index and self.file_partitions[partition_index - 1].file is file:
            partition_index -= 1
        return _("{name}, row {row:d}", name=file.name, row=row - partition_offsets[partition_index] + 1)
