"""Helpers for declaring arguments, printing messages and writing output files."""

import re
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, TextIO

from regkit.messages import Message, RegkitError, _
lazy from regkit.storage.files import is_same_path, write_file


def add_option(group: Any, name: str, help: Message, **settings: Any) -> None:
    group.add_argument(name, help=str(help).replace("%", "%%"), **settings)


def print_message(message: object, file: TextIO | None = None) -> None:
    """Print `message`, replacing control characters and those that `file` cannot encode."""
    file = file or sys.stdout
    text = re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "\ufffd", str(message))
    encoding = file.encoding or "utf-8"
    print(text.encode(encoding, "replace").decode(encoding), file=file, flush=True)


def validate_output_paths(outputs: Iterable[Path], inputs: Iterable[Path]) -> None:
    """Reject output paths that collide with an input or each other, or have no parent directory.

    Call this before any computation, so that a typo wastes no fit and overwrites no data.
    """
    reserved_paths = list(inputs)
    for path in outputs:
        resolved_path = path.expanduser().resolve()
        if any(is_same_path(resolved_path, other.expanduser()) for other in reserved_paths):
            raise RegkitError(
                _(
                    "Writing {name} would overwrite another file of this command. Choose another name.",
                    name=path,
                )
            )
        # Unlike is_dir, stat raises for a name that the file system refuses, such as one that is too long.
        with suppress(FileNotFoundError, NotADirectoryError):
            resolved_path.stat()
        if resolved_path.is_dir() or not resolved_path.parent.is_dir():
            raise RegkitError(
                _("Cannot write {name}: it must name a file in a folder that exists.", name=path)
            )
        reserved_paths.append(resolved_path)


def write_files(contents: Mapping[Path, bytes]) -> None:
    for path, content in contents.items():
        write_file(path, content)
        print_message(_("Wrote {name}.", name=path), file=sys.stderr)
