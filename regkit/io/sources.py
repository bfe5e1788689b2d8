"""Load a path or file object, decompress it and detect its format."""

import bz2
import gzip
import lzma
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from io import BytesIO
from os import PathLike
from pathlib import Path, PurePosixPath
from typing import IO, Any

from regkit.io.parallel import THREAD_COUNT, map_in_threads
from regkit.limits import MB, get_limits
from regkit.messages import RegkitError, _, build_unknown_name_error

InputSource = str | PathLike[str] | IO[bytes] | IO[str] | bytes

_SIGNATURES = {
    "zip": rb"PK(?:\x03\x04|\x05\x06)",
    "gzip": rb"\x1f\x8b",
    "bzip2": rb"BZh[1-9]1AY",
    "xz": rb"\xfd7zXZ",
    "xls": rb"\xd0\xcf\x11\xe0",
    "Parquet": rb"PAR1[\x00-\x1f]",
    "Arrow": rb"ARROW1\x00|\xff{4}(?s:..)\x00\x00",
    "Stata": rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01",
    "SPSS": rb"\$FL[23]",
    "SPSS portable": rb"(?s:.{200,480})SPSSPORT",
    "SAS": rb"\x00{12}\xc2\xea\x81\x60",
    "XPORT": rb"HEADER RECORD\*{7}LIB",
}
_UNSUPPORTED_SIGNATURES = {
    "PDF": rb"%PDF-",
    "PNG": rb"\x89PNG",
    "JPEG": rb"\xff\xd8\xff",
    "GIF": rb"GIF8[79]a",
    "SQLite": rb"SQLite format",
    "R": rb"RD[AX][23]\n|X\n\x00\x00",
    "pickle": rb"\x80[\x02-\x05]",
    "Feather 1": rb"FEA1",
    "7-Zip": rb"7z\xbc\xaf",
    "RAR": rb"Rar!\x1a",
    "tar": rb"(?s:.{257}ustar[\x00 ])",
}
_UNSUPPORTED_ARCHIVES = {
    "word/document.xml": "Word",
    "Index/Document.iwa": "Numbers",
    "xl/workbook.bin": "xlsb",
}
_DECOMPRESSORS: dict[str, Any] = {"gzip": gzip.open, "bzip2": bz2.open, "xz": lzma.open}
_PARALLEL_READ_BYTES = 8 * MB
_TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".xls", ".ods", ".parquet", ".dta", ".sav", ".sas7bdat")


@dataclass(frozen=True)
class FileContent:
    """Decompressed bytes and the name of their format."""

    data: bytes
    format: str
    # The selected member of a zip archive, and all selectable members.
    member: str | None = None
    members: tuple[str, ...] = ()


def get_source_name(source: InputSource) -> str:
    name = source if isinstance(source, str | PathLike) else getattr(source, "name", "")
    return Path(name).name if isinstance(name, str | PathLike) else ""


def load_bytes(source: InputSource) -> bytes:
    """Return the bytes of `source`, enforcing the `file_mb` limit."""
    max_bytes = get_limits().file_mb * MB
    if isinstance(source, str | PathLike):
        data = _load_path(source, max_bytes)
    elif isinstance(source, bytes):
        data = source
    elif hasattr(source, "read"):
        try:
            if getattr(source, "seekable", bool)():
                source.seek(0)
            # `BytesIO.getvalue` shares the buffer instead of copying it.
            data = source.getvalue() if isinstance(source, BytesIO) else _read_bounded(source, max_bytes)
        except (OSError, ValueError) as error:
            raise RegkitError(_("The file is closed, or not open for reading bytes.")) from error
    else:
        raise RegkitError(_("The source must be a path or an open file."))
    _check_file_size(len(data))
    return data


def _load_path(source: str | PathLike[str], max_bytes: int) -> bytes:
    if re.match(r"[a-zA-Z][a-zA-Z0-9+.-]+://", str(source)):
        raise RegkitError(_("regkit does not open addresses. Download the file first."))
    display_name = str(source)[:200]
    try:
        path = Path(source).expanduser()
        if path.is_dir():
            raise RegkitError(_("{name} is a folder, not a file.", name=display_name))
        _check_file_size(size := path.stat().st_size)
        if size > _PARALLEL_READ_BYTES:
            return _read_in_threads(path, size)
        with path.open("rb") as file:
            return file.read() if size else _read_bounded(file, max_bytes)
    except FileNotFoundError as error:
        raise RegkitError(_("There is no file named {name}.", name=display_name)) from error
    except (OSError, ValueError, RuntimeError) as error:
        reason = getattr(error, "strerror", None) or str(error)
        raise RegkitError(
            _("{name} cannot be opened: {reason}.", name=display_name, reason=reason)
        ) from error


def _read_in_threads(path: Path, size: int) -> bytes:
    """Return the `size` bytes of `path`. Most of the time goes to page faults, which threads can share."""
    # `BytesIO` adopts the untouched zero pages, and `getvalue` returns them without a copy.
    buffer, part_size = BytesIO(bytes(size)), size // THREAD_COUNT + 1

    def read_part(start: int) -> int:
        with path.open("rb") as file, buffer.getbuffer() as view:
            file.seek(start)
            return file.readinto(view[start : start + part_size])

    read_size = sum(map_in_threads(read_part, range(0, size, part_size)))
    return buffer.getvalue() if read_size == size == path.stat().st_size else path.read_bytes()


def _read_bounded(file: IO[Any], max_bytes: int) -> bytes:
    """Read `file` until EOF, or until just over `max_bytes` bytes have been read."""
    buffer = BytesIO()
    while buffer.tell() <= max_bytes and (chunk := file.read(MB)):
        buffer.write(chunk.encode() if isinstance(chunk, str) else chunk)
    return buffer.getvalue()


def _check_file_size(size: int) -> None:
    if size > get_limits().file_mb * MB:
        raise RegkitError(_("The file is larger than the limit of {limit} MB.", limit=get_limits().file_mb))


def check_unpacked_size(size: int) -> None:
    if size > get_limits().unpacked_mb * MB:
        raise RegkitError(
            _("Unpacked, the file is larger than the limit of {limit} MB.", limit=get_limits().unpacked_mb)
        )


@contextmanager
def translate_read_errors(format_name: str) -> Iterator[None]:
    """Convert any parser failure into a `RegkitError` that names `format_name`.

    Catches `BaseException`, because each library fails differently on a corrupt file, including by Rust
    panic.
    """
    try:
        yield
    except RegkitError, KeyboardInterrupt, SystemExit:
        raise
    except BaseException as error:
        if re.search("password|encrypted", str(error), re.IGNORECASE):
            raise RegkitError(_("The file is protected by a password. Save a copy without one.")) from error
        raise RegkitError(
            _("This {format} file is damaged or incomplete. Save or export it again.", format=format_name)
        ) from error


def unpack_content(data: bytes, member: str | None, depth: int = 0) -> FileContent:
    """Detect the format of `data` from its signature, decompressing at most two nested archives.

    `member` selects a file in a zip archive.
    """
    if not data or (len(data) < MB and not data.strip(b" \t\r\n\0\xef\xbb\xbf\xff\xfe")):
        raise RegkitError(_("The file is empty."))
    for name, signature in _UNSUPPORTED_SIGNATURES.items():
        if re.match(signature, data):
            raise _make_unsupported_error(name)
    format_name = _detect_format(data)
    if format_name not in ("zip", *_DECOMPRESSORS):
        return FileContent(data, format_name)
    if depth > 1:
        raise RegkitError(_("The file holds archives within archives. Unpack it first."))
    if format_name == "zip":
        with translate_read_errors(_guess_zip_format(data)):
            return _unpack_zip(data, member, depth)
    with translate_read_errors(format_name):
        data = _read_bounded(_DECOMPRESSORS[format_name](BytesIO(data)), get_limits().unpacked_mb * MB)
    check_unpacked_size(len(data))
    return unpack_content(data, member, depth + 1)


def _detect_format(data: bytes) -> str:
    for name, signature in _SIGNATURES.items():
        if re.match(signature, data):
            return name
    # Without its null bytes and byte order mark, UTF-16 markup reads as ASCII.
    opening = data[:2000].replace(b"\0", b"").lstrip(b" \t\r\n\xef\xbb\xbf\xff\xfe")
    if re.match(rb"<[!?a-zA-Z]", opening) and re.search(rb"(?i)<\0?t\0?r\0?[\s>]", data):
        return "HTML"
    return "JSON" if re.match(rb'\{\s*"|\[\s*\{', opening) else "text"


def _guess_zip_format(data: bytes) -> str:
    """Name a zip-based format from its first part, since a truncated file has no directory of parts."""
    if re.match(rb"(?s).{30}mimetype.{0,100}spreadsheet", data):
        return "ods"
    is_office_file = re.match(rb"(?s).{30}(?:\[Content_Types\]\.xml|_rels/|docProps/|xl/)", data)
    return "xlsx" if is_office_file and b"word/" not in data and b"ppt/" not in data else "zip"


def _is_xlsx(archive: zipfile.ZipFile) -> bool:
    """Return whether `archive` declares an XML workbook, whose parts need not be under xl/."""
    names = archive.namelist()
    content_types = archive.open("[Content_Types].xml").read(MB) if "[Content_Types].xml" in names else b""
    return "xl/workbook.xml" in names or bool(
        re.search(rb"(?:spreadsheetml|ms-excel)\.(?:sheet|template)(?:\.macroEnabled)?\.main", content_types)
    )


def _make_unsupported_error(name: str) -> RegkitError:
    return RegkitError(
        _("This is a {format} file, which regkit cannot read. Save the table as CSV or xlsx.", format=name)
    )


def _unpack_zip(data: bytes, member: str | None, depth: int) -> FileContent:
    """Return a zip-based workbook unchanged; otherwise unpack `member`, or else the largest table."""
    archive = zipfile.ZipFile(BytesIO(data))
    sizes = {entry.filename: entry.file_size for entry in archive.infolist() if not entry.is_dir()}
    if _is_xlsx(archive):
        return FileContent(data, "xlsx")
    if "content.xml" in sizes and "mimetype" in sizes:
        if b"spreadsheet" not in archive.open("mimetype").read(100):
            raise _make_unsupported_error("OpenDocument")
        return FileContent(data, "ods")
    for marker_path, name in _UNSUPPORTED_ARCHIVES.items():
        if marker_path in sizes:
            raise _make_unsupported_error(name)
    names = tuple(
        entry_name
        for entry_name in sizes
        if not entry_name.startswith("__MACOSX") and PurePosixPath(entry_name).name[:1] != "."
    )
    if not names:
        raise RegkitError(_("The file is empty."))
    if member is not None and member not in names and len(names) > 1:
        raise build_unknown_name_error(_("The archive has no file named {name}.", name=member), member, names)
    selected_name = max(
        names,
        key=lambda entry_name: (
            entry_name == member,
            entry_name.lower().endswith(_TABLE_SUFFIXES),
            sizes[entry_name],
        ),
    )
    check_unpacked_size(sizes[selected_name])
    content = unpack_content(
        _read_bounded(archive.open(selected_name), sizes[selected_name]), None, depth + 1
    )
    return replace(content, member=selected_name, members=names)
