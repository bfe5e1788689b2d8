"""Detect the field separator by scoring each candidate on the first lines of a file."""

import re
from itertools import pairwise

import numpy as np

from regkit.io.cells import split_cells
from regkit.messages import Note, _
from regkit.tables.decisions import Decisions
from regkit.tables.options import ALIGNED, SINGLE, ReadOptions
from regkit.tables.parsing.patterns import (
    DIGITS,
    MISSING_VALUE,
    NUMERIC,
    PREFIX,
    SUFFIX,
    TEXT,
    VALUE,
    classify_cells,
)
from regkit.tables.parsing.strings import match_pattern
from regkit.tables.reading_notes import Ambiguous, make_alternative, make_note

COLUMN_GAP = r"[ \t]{2,}|\t"
# Matches a cell that still contains a delimiter, which indicates a wrong separator.
_UNSPLIT_CELL = r"(?s:.*(?:[;\t|\x22]|,[^ ]|[0-9] +-?[0-9]|  ).*)"
_NUMBER = re.compile(f"(?!,){PREFIX}{DIGITS}{SUFFIX}(?<!,)", re.IGNORECASE)
_SPACED_DECIMALS = re.compile(r"[0-9],[0-9]+ +[-\w]|\w +-?[0-9]+,[0-9]")


def sample_first_lines(block: bytes) -> list[str]:
    """Return the first lines of `block` (about 20 kB), excluding empty lines and comments."""
    lines = block.split(b"\n", 200)[:-1]
    line_count = max(8, int(np.searchsorted(np.cumsum([len(line) for line in lines]), 20_000)))
    return [
        text for line in lines[:line_count] if (text := line.decode()).strip() and not text.startswith("# ")
    ]


def detect_separator(block: bytes) -> str:
    """Return the best-scoring separator for `block`: a character, `ALIGNED` or `SINGLE`."""
    lines = sample_first_lines(block)
    sample = "\n".join([*lines, ""]).encode()
    candidates = [candidate for candidate in "\t;|," if candidate.encode() in sample]
    if candidates == [","] and not any(" " in line for line in lines) and "," in lines[0]:
        return ","
    scores = {candidate: _score_separator(sample, candidate) for candidate in candidates}
    if max(scores.values(), default=0) < 1.9 and b" " in sample:
        # Spaces also occur between words, so penalise them relative to other separators.
        scores[" "] = _score_separator(sample, " ") - 0.3
        if "," in scores and "," not in lines[0] and _SPACED_DECIMALS.search(lines[-1]):
            scores[","] -= 0.3
    best_separator = max(scores, key=scores.__getitem__, default=SINGLE)
    if best_separator == SINGLE or _is_one_column(lines, best_separator):
        return SINGLE
    if (
        best_separator == "\t"
        and len({line.count("\t") for line in lines[1:]}) > 1
        and _has_consistent_gaps(lines)
    ):
        return ALIGNED
    if (best_separator == " " or scores[best_separator] < 0.5) and _is_aligned(lines, sample):
        return ALIGNED
    return best_separator if scores[best_separator] >= 0.5 else SINGLE


def _score_separator(sample: bytes, separator: str) -> float:
    """Return a score in [0, 2]: the fraction of rows of modal width plus that of fully split cells."""
    rows = split_cells(sample, separator)
    width_counts = np.bincount(rows.widths, minlength=3)
    modal_width = 2 + int(width_counts[2:].argmax())
    modal_rows = np.flatnonzero(rows.widths == modal_width)
    if len(modal_rows) < min(len(rows.lines) / 4, 10):
        return 0.0
    texts = rows.extract_texts()
    classes = classify_cells(texts)
    numeric_count = np.count_nonzero(classes[np.repeat(rows.widths == modal_width, rows.widths)] == NUMERIC)
    if separator == " " and 2 * numeric_count < len(modal_rows):
        return 0.0
    # Lot 1, Lot 2 and so on are labels, not two fields.
    if separator == " " and re.fullmatch(rb"(?:.*\n){1,3}([^ 0-9\n]+ )[0-9]+\n(?:\1[0-9]+\n){2,}", sample):
        return 0.0
    quoted_mask = np.frombuffer(rows.data, np.uint8)[rows.starts - 1] == ord('"')
    unsplit_mask = (classes == TEXT) & ~quoted_mask & match_pattern(texts, _UNSPLIT_CELL)
    # In a single text column, only the title and a few labels contain spaces or prose commas.
    may_be_prose = separator == " " or (separator == "," and not re.search(rb",[^ ]", sample))
    if may_be_prose and np.count_nonzero(rows.widths[modal_rows[0] :] == 1) >= len(modal_rows):
        return 0.0
    # Give title and footer lines a low weight.
    span = modal_rows[-1] - modal_rows[0] + 1
    return float(
        0.7 * len(modal_rows) / span + 0.3 * len(modal_rows) / len(rows.lines) + 1 - unsplit_mask.mean()
    )


def _is_one_column(lines: list[str], separator: str) -> bool:
    """Return whether `separator` occurs inside the values of a single numeric column.

    Examples: 12,5 or 1 250 below a header without that character, and 12 € without a header.
    """
    is_numeric = [re.fullmatch(VALUE, line.strip()[:80], re.IGNORECASE) is not None for line in lines]
    # A first line that parses as a date may be a title.
    is_numeric[0] &= len(lines) == 1 or is_numeric[1]
    if sum(is_numeric) < max(len(lines) / 2, 1):
        return False
    if not (first_numeric_row := is_numeric.index(True)):
        has_unit_suffix = not any(line.rstrip()[-1].isdigit() for line in lines)
        return (
            separator == " "
            and all(is_numeric)
            and (has_unit_suffix or len({*map(_count_tokens, lines)}) > 1)
        )
    if separator == " ":
        return (
            len(lines[first_numeric_row - 1].split()) != len(lines[first_numeric_row].split())
            or len({*map(_count_tokens, lines[first_numeric_row:])}) > 1
        )
    return separator not in lines[first_numeric_row - 1]


def resolve_comma_ambiguity(
    block: bytes, options: ReadOptions, like: Decisions
) -> tuple[str, tuple[Note, ...]]:
    """Resolve whether headerless lines such as 1,5 are one column or two.

    Return the separator and its notes. Raise `Ambiguous` if there is no evidence.
    """
    lines = [line.strip() for line in sample_first_lines(block)]
    value_lines = [line for line in lines if not re.fullmatch(MISSING_VALUE, line[:80], re.IGNORECASE)]
    pairs = [line.split(",") for line in value_lines if "," in line]
    if not pairs or not all(_NUMBER.fullmatch(line[:80]) and line.count(",") < 2 for line in value_lines):
        return ",", ()
    if options.decimal or like.separator in (",", SINGLE):
        return (SINGLE if options.decimal == "," or like.separator == SINGLE else ","), ()
    example = ",".join(pairs[0])
    interpretations = {
        SINGLE: _("{text} is one number", text=example),
        ",": _("{text} is two columns", text=example),
    }
    alternatives = {
        candidate: make_alternative(interpretation, separator=candidate)
        for candidate, interpretation in interpretations.items()
    }
    separator = _infer_comma_role(pairs, len(lines))
    if not separator:
        question = _(
            "{text} may be one number or two columns, and nothing in the file tells which.", text=example
        )
        raise Ambiguous(question, tuple(alternatives.values()), alternatives[","].changes)
    message = _("Going by the rest of the file, {reading}.", reading=interpretations[separator])
    return separator, (
        make_note("settled", message, alternatives["," if separator == SINGLE else SINGLE], warning=True),
    )


def _infer_comma_role(pairs: list[list[str]], line_count: int) -> str:
    """Return "," if `pairs` indicate two columns, `SINGLE` for decimal commas, or "" if undetermined."""
    left_parts, right_parts = zip(*pairs, strict=True)
    if len(pairs) > 1 and all(re.fullmatch("(?:19|20)[0-9]{2}", cell) for cell in left_parts):
        return ","
    # Evidence for one column: a line without a comma; 2,05 or -0,5; 1 250,5 or 2,5 €; halves and quarters.
    has_invalid_split = any(re.search(r"^-0,|,0[0-9]|[^-+.,0-9eE]", ",".join(pair)) for pair in pairs)
    if len(pairs) < line_count or has_invalid_split or {"5"} < set(right_parts) <= {"0", "5", "25", "75"}:
        return SINGLE
    # Evidence for two: variable-length decimals do not end in zero, and measurements are not row numbers.
    has_trailing_zeros = len({*map(len, right_parts)}) > 1 and any(
        re.fullmatch("[0-9]+0", cell) for cell in right_parts
    )
    is_row_counter = len(pairs) > 5 and any(
        left_parts == tuple(map(str, range(k, k + len(pairs)))) for k in (0, 1)
    )
    return "," if has_trailing_zeros or is_row_counter else ""


def _count_tokens(line: str) -> int:
    return len(line.split())


def _has_consistent_gaps(lines: list[str]) -> bool:
    """Return whether splitting on `COLUMN_GAP` gives every line the same field count, above 1."""
    widths = {len(re.split(COLUMN_GAP, line.strip())) for line in lines}
    return len(widths) == 1 and widths != {1} and not any(line.startswith("\t") for line in lines)


def _is_aligned(lines: list[str], sample: bytes) -> bool:
    """Return whether the columns are space-aligned and cannot be split on every run of blanks.

    Labels that contain spaces, and empty cells, make such a split inconsistent.
    """
    widths = split_cells(sample, " ").widths
    data_widths = widths[len(widths) // 4 :]
    is_consistent = data_widths.min() == data_widths.max() and bool(
        np.isin(widths[: len(widths) // 4 + 1] - data_widths[0], (0, -1)).any()
    )
    is_consistent = is_consistent and (
        widths[0] <= data_widths[0] or len(find_column_offsets(sample)) != data_widths[0]
    )
    return not is_consistent and b"  " in sample and len(lines) > 2 and len(find_column_offsets(sample)) != 1


def find_column_offsets(block: bytes) -> tuple[int, ...]:
    """Return the start offsets of fixed-width columns, which follow offsets that are blank on every line.

    Return () if splitting on `COLUMN_GAP` is sufficient.
    """
    if _has_consistent_gaps(sample_first_lines(block)):
        return ()
    lines = [line[:20_000] for line in sample_first_lines(block)]
    lines = [line for line in lines if "  " in line] or lines or [""]
    width = max(map(len, lines)) + 1
    nonblank_mask = (
        np.array([line.ljust(width) for line in lines]).view(np.uint32).reshape(len(lines), width) != 32
    )
    occupied_mask = nonblank_mask.any(axis=0)
    starts = np.flatnonzero(occupied_mask & ~np.concatenate([[False], occupied_mask[:-1]])).tolist()
    column_offsets, previous_has_name = starts[:1], True
    for start, stop in pairwise([*starts[1:], width]):
        has_name = bool(nonblank_mask[0, start:stop].any())
        previous_cells = [line[column_offsets[-1] : start].strip() for line in lines[1:]]
        is_separated = not occupied_mask[start - 2] or all(
            cell[-1].isdigit() for cell in previous_cells if cell
        )
        # A span without a header, or without data below its header, belongs to the previous column.
        if nonblank_mask[1:, start:stop].any() and (is_separated or (has_name and previous_has_name)):
            column_offsets.append(start)
            previous_has_name = has_name
        previous_has_name |= has_name
    return tuple(column_offsets)
