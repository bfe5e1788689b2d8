"""Read user-specified files, and write every output atomically. `OSError` becomes `RegkitError`."""

import errno
import os
import secrets
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from regkit.messages import RegkitError, _

type FilePath = str | os.PathLike[str]


def is_same_path(first: Path, second: Path) -> bool:
    """Return whether both paths name one file, through links too. The file need not exist."""
    with suppress(OSError):
        return first.samefile(second)
    return first.resolve() == second.resolve()


@contextmanager
def open_output(path: FilePath, inputs: Iterable[Path] = ()) -> Iterator[IO[bytes]]:
    """Open a binary file whose content replaces `path` only if the block succeeds.

    A symbolic link is followed, and an existing file keeps its permissions. A device, a pipe or an open
    descriptor such as /dev/stdout is written directly. `path` must not be one of the files in `inputs`.
    """
    try:
        target = Path(path).expanduser()
        if any(is_same_path(target, input_path) for input_path in inputs):
            raise RegkitError(
                _("Writing {name} would overwrite the data of this model. Choose another name.", name=path)
            )
        with _open_stream(target) or _open_replacement(target.resolve()) as file:
            yield file
    except BrokenPipeError:
        raise
    except OSError as error:
        raise RegkitError(_("Cannot write {name}: {cause}.", name=path, cause=error.strerror)) from None


def _open_stream(path: Path) -> IO[bytes] | None:
    """Open `path` if a rename cannot replace it; return None for a regular or absent file."""
    # `stat` raises for a cycle of links, so the loop below terminates.
    try:
        is_regular = stat.S_ISREG(path.stat().st_mode)
    except FileNotFoundError:
        return None
    link = path
    while link.parent.resolve() != Path("/dev/fd").resolve():
        if not link.is_symlink():
            return None if is_regular else path.open("wb")
        link = link.parent / link.readlink()
    # Reopening would truncate the file to which the shell redirected the descriptor.
    return os.fdopen(os.dup(int(link.name)), "wb")


@contextmanager
def _open_replacement(target: Path) -> Iterator[IO[bytes]]:
    """Open a unique temporary file beside `target`, and rename it to `target` once it is on disk."""
    previous = target.stat() if target.exists() else None
    # A rename would replace a read-only file.
    if previous and not os.access(target, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
    # Unlike `tempfile`, `open` gives a new file the permissions that the umask allows.
    temporary_path = target.with_name(f".regkit-{secrets.token_hex(8)}.tmp")
    mode = stat.S_IMODE(previous.st_mode) if previous else 0o666
    try:
        with open(temporary_path, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            if previous:
                _copy_permissions(previous, temporary_path)
            yield file
            file.flush()
            os.fsync(file.fileno())
        temporary_path.replace(target)
    finally:
        temporary_path.unlink(missing_ok=True)


def _copy_permissions(status: os.stat_result, path: Path) -> None:
    """Give `path` the group, owner and mode in `status`, as far as the user and the file system may."""
    if hasattr(os, "chown"):
        with suppress(OSError):
            os.chown(path, -1, status.st_gid)
            os.chown(path, status.st_uid, -1)
    with suppress(OSError):
        path.chmod(stat.S_IMODE(status.st_mode))


def write_file(path: FilePath, content: bytes, inputs: Iterable[Path] = ()) -> None:
    """Write `content` to `path` through `open_output`."""
    with open_output(path, inputs) as file:
        file.write(content)


def read_file(path: FilePath, max_bytes: int) -> bytes:
    """Return at most `max_bytes` bytes of the file at `path`."""
    try:
        with Path(path).expanduser().open("rb") as file:
            return file.read(min(max_bytes, os.fstat(file.fileno()).st_size or max_bytes))
    except OSError as error:
        raise RegkitError(_("Cannot read {name}: {cause}.", name=path, cause=error.strerror)) from None
