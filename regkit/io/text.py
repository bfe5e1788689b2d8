"""Detect the encoding, line endings and separator of a text file, and partition it into blocks of rows."""

import codecs
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from charset_normalizer import from_bytes

from regkit.io.cells import RaggedRows, split_cells
from regkit.io.prose import is_prose
from regkit.io.separator import (
    COLUMN_GAP,
    detect_separator,
    find_column_offsets,
    resolve_comma_ambiguity,
    sample_first_lines,
)
from regkit.messages import Note, RegkitError, _
from regkit.tables.decisions import Decisions
from regkit.tables.options import ALIGNED, SINGLE, ReadOptions
from regkit.tables.parsing.strings import get_buffers
from regkit.tables.reading_notes import Alternative, Ambiguous, make_alternative, make_note

# Blocks fit in the CPU cache, but have enough rows to distinguish the header from the data.
BLOCK_BYTES, BLOCK_LINES = 500_000, 16

ENCODINGS = {"utf-8": "UTF-8", "utf-16": "UTF-16", "cp1252": "Windows-1252", "mac-roman": "Mac Roman"}
SEPARATOR_NAMES = {
    ",": _("commas"),
    ";": _("semicolons"),
    "\t": _("tabs"),
    "|": _("vertical bars"),
    " ": _("spaces"),
    ALIGNED: _("spaces that line them up"),
}
# In these encodings each block can be decoded when it is tokenised, which avoids copying the file.
_ASCII_BASED = ("utf-8", "cp1252", "mac-roman")
_BOM = "\ufeff".encode()
_ACCENTED = re.compile(rb"(?<![A-Za-z])[A-Za-z]*+[\x80-\xff][A-Za-z\x80-\xff]*")
# Patterns rare in western European words: unusual symbols, misplaced capitals, punctuation within a word.
_MOJIBAKE = re.compile(
    r"[^ -~\xa0£¥©ª«®°-³µº»¿À-ÖØÚÜß-ïñ-öø-üŒœŠ‘’“”–—…‰•€™]|"
    r"(?<=[a-zà-ü])[À-ÜŠ]|\B[À-ÜŠ][a-z]|\b[Á-Ü]\b|\b[ËÌÏÒÕ]|"
    r"\w[£¥©«»‘“”–—]\w|[…‰•™][a-z]|\b[cdjlmnst]í[aeéiouh][a-z]{2}"
)
_QUOTED_BY_R = re.compile(rb'(?:"[^"\n]*"[,;\t ]?)+\n(?:[^"\n]*\n){0,20}[^"\n]*"')
_MARKUP_OR_JSON = re.compile(rb'\s*(?:<[!?a-zA-Z][^>]*>\s*<|\{\s*["\\]|\[\s*[\[{])')


@dataclass(frozen=True)
class Sheet:
    """A text file or a worksheet, as blocks that are tokenised lazily."""

    blocks: Sequence[Callable[[], RaggedRows]]
    line_count: int
    decisions: Decisions
    notes: tuple[Note, ...] = ()
    # R quotes every label, so an unquoted NA is a missing value.
    unquoted_na_is_missing: bool = False


def open_text(data: bytes, options: ReadOptions, like: Decisions | None = None) -> Sheet:
    """Detect the encoding and separator of `data`, unless set in `options`, and split it into blocks."""
    encoding = options.encoding or detect_encoding(data)
    data, block_encoding = (
        (data, encoding) if encoding in _ASCII_BASED else (transcode_to_utf8(data, encoding), "utf-8")
    )
    if _MARKUP_OR_JSON.match(data[:2000].removeprefix(_BOM)):
        raise RegkitError(_("This file is HTML, XML or JSON, not a table. Save it as CSV or xlsx."))
    if len(re.findall(rb"[\x00-\x08\x0e-\x19]", data[:2000])) > 2 + len(data[:2000]) / 20:
        raise _make_not_text_error()
    if _has_cr_line_endings(data):
        data = data.replace(b"\r", b"\n")
    bounds = _compute_block_bounds(data)
    first_block = _normalize_block(transcode_to_utf8(data[: bounds[1]], block_encoding))
    sep_directive = re.match(rb'"?sep=([\t -~])"?[,;\t ]*\n', first_block, re.IGNORECASE)
    separator = options.separator or (
        sep_directive[1].decode() if sep_directive else detect_separator(first_block)
    )
    is_detected = not (options.separator or sep_directive or options.header or options.reader_version == 1)
    if is_detected and not like and is_prose(sample_first_lines(first_block)):
        raise RegkitError(
            _(
                "This file holds running text, not a table. To read each line as a cell, set the option "
                "separator to none."
            )
        )
    separator_notes: tuple[Note, ...] = ()
    if separator == "," and not (options.separator or sep_directive or options.header):
        separator, separator_notes = resolve_comma_ambiguity(first_block, options, like or Decisions())
    column_offsets = find_column_offsets(first_block) if separator == ALIGNED else ()
    decisions = Decisions(encoding=encoding, separator=separator, cuts=column_offsets)
    line, blocks = 1, []
    for start, stop in pairwise(bounds):
        view = memoryview(data)[start:stop]
        blocks.append(partial(tokenize_block, view, replace(decisions, encoding=block_encoding), line))
        line += _count_lines(np.frombuffer(view, np.uint8), data.find(b"\r", start, stop) >= 0)
    unquoted_na_is_missing = _QUOTED_BY_R.match(first_block[:100_000]) is not None and b'"NA"' not in data
    return Sheet(
        blocks,
        line - 1,
        decisions,
        _build_format_notes(encoding, separator) + separator_notes,
        unquoted_na_is_missing,
    )


def detect_encoding(data: bytes) -> str:
    """Return the codec name of `data`: UTF-8, UTF-16, UTF-32, Windows-1252 or Mac Roman."""
    if b"\0" in data[:4] or data.startswith((codecs.BOM_LE, codecs.BOM_BE)):
        sample, candidates = data[:4000], ["utf_16", "utf_16_le", "utf_16_be", "utf_32"]
    else:
        sample, candidates = b" ".join(_find_non_ascii_words(data)), ["utf_8", "cp1252", "mac_roman"]
    detections = from_bytes(sample, cp_isolation=candidates, threshold=np.inf, preemptive_behaviour=False)
    names = [name for match in detections for name in match.could_be_from_charset]
    if not names:
        raise _make_not_text_error()
    if "cp1252" in names and "mac_roman" in names:
        # The detector's ranking is unreliable on a few words. Break ties by line ending: bare CR implies Mac
        # Roman.
        default_encoding = "mac_roman" if _has_cr_line_endings(data) else "cp1252"
        names.sort(key=lambda name: (len(_MOJIBAKE.findall(sample.decode(name))), name != default_encoding))
    # Text in other encodings is almost never valid UTF-8, so prefer UTF-8 whenever it decodes.
    return codecs.lookup("utf_8" if "utf_8" in names else names[0]).name


def _has_cr_line_endings(data: bytes) -> bool:
    return data.find(b"\n", 0, -1) < 0 < data.find(b"\r")


def _find_non_ascii_words(data: bytes) -> list[bytes]:
    """Return a sample of the words with non-ASCII bytes, which alone distinguish the encodings.

    The detector would miss them in mostly numeric data.
    """
    words: dict[bytes, None] = {}
    for start, stop in pairwise(_compute_block_bounds(data) if not data.isascii() else ()):
        non_ascii_offsets = (
            np.flatnonzero(np.frombuffer(data, np.uint8, stop - start, start) > 127)[:2000] + start
        )
        line_starts = {
            data.rfind(b"\n", 0, offset) + 1
            for offset in non_ascii_offsets[:: max(1, len(non_ascii_offsets) // 200)].tolist()
        }
        for line_start in sorted(line_starts):
            words |= dict.fromkeys(
                _ACCENTED.findall(data, line_start, data.find(b"\n", line_start) + 1 or len(data))
            )
        if len(words) > 20 or len(non_ascii_offsets) == 2000:
            break
    return list(words)


def _make_not_text_error() -> RegkitError:
    return RegkitError(
        _("This file is neither text nor a known format: CSV, Excel, ods, Parquet, Stata, SPSS or SAS.")
    )


def transcode_to_utf8(data: bytes, encoding: str) -> bytes:
    """Transcode `data` from `encoding` to UTF-8; raise `Ambiguous` if decoding fails."""
    if encoding in _ASCII_BASED and data.isascii():
        return data
    try:
        return data.decode(encoding).encode()
    except UnicodeError as error:
        message = _("This file is not in the encoding {name}, or not all of it.", name=encoding)
        raise Ambiguous(message, _list_encoding_alternatives(encoding)) from error


def _list_encoding_alternatives(encoding: str) -> tuple[Alternative, ...]:
    names = [name for name in ("cp1252", "mac-roman") if name != encoding]
    return tuple(make_alternative(_("Read as {name}", name=ENCODINGS[name]), encoding=name) for name in names)


def _compute_block_bounds(data: bytes) -> list[int]:
    """Return block boundaries, as byte offsets of line ends outside quotes.

    The last block is never short, so that it contains the whole footer.
    """

    def find_line_end(offset: int) -> int:
        return data.find(b"\n", offset) + 1 or len(data)

    block_size = 0
    for _line in range(BLOCK_LINES):
        block_size = find_line_end(block_size)
    # Larger blocks are faster. Use them unless long cells make the file much larger than the parsed table.
    sample = data[block_size : block_size + 12_000]
    has_short_cells = max(map(sample.count, b",;\t|")) > len(sample) / 12
    block_size, bounds = (
        max(block_size, BLOCK_BYTES, min(len(data) // 75, 4 * BLOCK_BYTES) * has_short_cells),
        [0],
    )
    while len(data) - bounds[-1] > 1.5 * block_size:
        start = bounds[-1]
        stop = extended_stop = find_line_end(start + block_size)
        quote_count = data.count(b'"', start, stop) if data.find(b'"', start, stop) >= 0 else 0
        while quote_count % 2 and extended_stop < min(stop + 50_000, len(data)):
            quote_count += data.count(b'"', extended_stop, extended_stop := find_line_end(extended_stop))
        bounds.append(stop if quote_count % 2 else extended_stop)
    return sorted({*bounds, len(data)}) if data else [0, 0]


def _count_lines(raw: np.ndarray, has_carriage_returns: bool) -> int:
    return (
        int(np.count_nonzero(raw[:-1] == 10))
        + 1
        + (has_carriage_returns and _count_bare_carriage_returns(raw))
    )


def _count_bare_carriage_returns(raw: np.ndarray) -> int:
    """Count the carriage returns in `raw` that are not followed by a line feed."""
    return int(np.count_nonzero((raw[:-1] == 13) > (raw[1:] == 10)))


def _normalize_block(block: bytes) -> bytes:
    """Convert line endings to LF, remove control bytes and ensure a final line feed."""
    if b"\r" in block:
        if _count_bare_carriage_returns(np.frombuffer(block, np.uint8)):
            block = block.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        block = block.replace(b"\r", b"")
    # Remove byte-order marks (also those of concatenated files), NUL padding and the DOS end-of-file mark.
    for sequence in (_BOM, b"\0", b"\x01", b"\x1a"):
        if sequence[:1] in block:
            block = block.replace(sequence, b"")
    return block if block.endswith(b"\n") else block + b"\n"


def tokenize_block(block: bytes | memoryview, decisions: Decisions, first_line: int) -> RaggedRows:
    """Decode and tokenise `block`, which consists of complete lines, according to `decisions`."""
    data = _normalize_block(transcode_to_utf8(bytes(block), decisions.encoding or "utf-8"))
    separator = decisions.separator or SINGLE
    if separator == ALIGNED and not decisions.cuts:
        data = re.sub(COLUMN_GAP.encode(), b"\0", re.sub(rb"(?m)^ +", b"", data))
    elif separator == ALIGNED:
        lines = pc.split_pattern(pa.array([data], pa.large_string()), "\n").flatten()[:-1]
        column_ranges = pairwise([0, *decisions.cuts[1:], 2**30])
        parts = [pc.utf8_slice_codeunits(lines, start, stop) for start, stop in column_ranges]
        rows = pc.binary_join_element_wise(*parts, *(pa.scalar(end, lines.type) for end in "\n\0"))
        data = get_buffers(rows)[1].tobytes().replace(b"\0\n", b"\n")
    return split_cells(data, "\0" if separator in (ALIGNED, SINGLE) else separator, first_line)


def _build_format_notes(encoding: str, separator: str) -> tuple[Note, ...]:
    notes = []
    if encoding != "utf-8":
        alternatives = _list_encoding_alternatives(encoding) if encoding in _ASCII_BASED else ()
        message = _("The text is encoded in {name}.", name=ENCODINGS.get(encoding, encoding))
        notes.append(make_note("encoding", message, *alternatives))
    if separator not in (",", SINGLE):
        separator_name = SEPARATOR_NAMES.get(separator, separator)
        notes.append(make_note("separator", _("The columns are separated by {marks}.", marks=separator_name)))
    return tuple(notes)
