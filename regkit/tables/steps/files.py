"""The second file of a step. A step identifies it by content, and stores none of its rows."""

import hashlib
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, Self

import pandas as pd

from regkit.messages import Message, Note, RegkitError, _
from regkit.tables.options import ReadOptions
from regkit.tables.steps.base import Step, TableLike, append_notes, load_table
from regkit.tables.steps.forms import FormField

# The code of the error for a file that is not available.
MISSING_FILE = "missing_file"
# The name of a table that is not the content of a file, such as a DataFrame.
DEFAULT_NAME = "second-table.csv"

_loader = ContextVar[Callable[["TableFile"], Any] | None]("file loader", default=None)


@dataclass(frozen=True)
class TableFile:
    """The name of a file, the SHA-256 of its bytes, and its reading options."""

    name: str = field(metadata={"max_length": 1000})
    digest: str = field(metadata={"pattern": "^[0-9a-f]{64}$"})
    reading: ReadOptions = field(default_factory=ReadOptions)

    @classmethod
    def from_table(cls, table: Any) -> Self:
        """Return the reference to `table`, any input that `as_table` takes, which `load` gives back."""
        if not isinstance(table, pd.DataFrame):
            table = load_table(table)
        frame = table if isinstance(table, pd.DataFrame) else table.frame
        if frame is not table and table.is_large:
            raise RegkitError(_("{method} needs a table that fits in memory.", method="file"))
        if frame is not table and table.digest and not table.steps:
            reference = cls(table.name or DEFAULT_NAME, table.digest, table.reading or ReadOptions())
        else:
            content = repr(list(frame)).encode() + pd.util.hash_pandas_object(frame).to_numpy().tobytes()
            reference = cls(DEFAULT_NAME, hashlib.sha256(content).hexdigest())
        # Not a field, so that it is neither compared nor stored.
        object.__setattr__(reference, "_table", frame.copy(deep=False) if frame is table else table)
        return reference

    def load(self) -> Any:
        """Return the table given to `from_table`, or else that of the loader of `use_file_loader`."""
        if (table := vars(self).get("_table")) is not None:
            return table
        if loader := _loader.get():
            return loader(self)
        raise self.build_missing_error()

    def build_missing_error(self) -> RegkitError:
        message = _("A step needs the file {name}, with the content that it had.", name=self.name)
        return RegkitError(message, MISSING_FILE)


@contextmanager
def use_file_loader(loader: Callable[[TableFile], Any]) -> Iterator[None]:
    """Read second files with `loader` in the current thread, so that no step keeps a table in memory."""
    token = _loader.set(loader)
    try:
        yield
    finally:
        _loader.reset(token)


@dataclass(frozen=True)
class FileStep(Step):
    """A step that combines the table with a second one. `file` may be given as any table or a path."""

    file: TableFile

    def __post_init__(self) -> None:
        if not isinstance(self.file, TableFile):
            object.__setattr__(self, "file", TableFile.from_table(self.file))

    @classmethod
    @abstractmethod
    def build_form(cls, table: TableLike, other: TableLike | None = None) -> dict[str, FormField]:
        """Return the fields other than `file`, whose table is `other`."""

    @abstractmethod
    def combine[T: TableLike](self, table: T, other: T) -> T:
        """Return `table` combined with `other`, the table of `file`."""

    def format_column(self, name: str) -> Message:
        return _("{name} in {file}", name=name, file=self.file.name)

    def apply[T: TableLike](self, table: T) -> T:
        raise RegkitError(_("Apply the step “{step}” with prepare.", step=self.describe()))

    def apply_file[T: TableLike](self, table: T, other: T) -> T:
        """Apply the step with `other`, the table of `file`, which `prepare` loads and checks."""
        notes = [
            Note(
                _("{title}: {finding}", title=self.file.name, finding=note.message),
                "second_file",
                warning=True,
            )
            for note in other.notes
            if note.warning
        ]
        table = append_notes(table, *notes).replace_fields(paths=(*table.paths, *other.paths))
        return self.combine(table, other)


def list_step_files(steps: Iterable[Step]) -> list[TableFile]:
    return list(dict.fromkeys(step.file for step in steps if isinstance(step, FileStep)))
