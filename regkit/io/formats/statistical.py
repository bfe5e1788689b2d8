"""Read Stata, SPSS and SAS files."""

from collections import Counter
from contextlib import suppress
from io import BytesIO
from typing import Any

import numpy as np
import pandas as pd
lazy import pyreadstat

from regkit.expressions import infer_kind, to_numbers
from regkit.io.formats.statistical_dates import convert_temporal_values
from regkit.io.formats.stored_numbers import widen_floats
from regkit.io.formats.subprocess_reader import read_in_subprocess
from regkit.io.sources import FileContent
from regkit.io.typed_formats import StoredColumns
from regkit.limits import check_cell_count, get_limits
from regkit.messages import Note, RegkitError, _
from regkit.tables.options import ReadOptions
from regkit.tables.parsing.formats import FormatDetector
from regkit.tables.reading_notes import make_alternative, make_note

type ValueLabels = dict[Any, str]

_READERS = {
    "Stata": "read_dta",
    "SPSS": "read_sav",
    "SPSS portable": "read_por",
    "SAS": "read_sas7bdat",
    "XPORT": "read_xport",
}
# ReadStat decodes with iconv, whose names otherwise differ from Python's only by case and hyphens.
_ICONV_NAMES = {"mac-roman": "MACINTOSH", "mac-latin2": "MAC-CENTRALEUROPE", "utf-8-sig": "UTF-8"}


def read_statistical_file(content: FileContent, detector: FormatDetector) -> StoredColumns:
    """Return the columns of `content`. Those with value labels become categoricals."""
    frame, value_labels, notes = read_in_subprocess(_read_with_pyreadstat, content, detector.options)
    detector.notes += notes
    return [
        (name, _apply_labels(name, series, value_labels[name], detector) if name in value_labels else series)
        for name, series in frame.items()
    ]


def _read_with_pyreadstat(
    content: FileContent, options: ReadOptions
) -> tuple[pd.DataFrame, dict[str, ValueLabels], list[Note]]:
    """Return the data, the value labels and notes. Runs in a subprocess."""
    read, arguments = getattr(pyreadstat, _READERS[content.format]), dict[str, Any]()
    if options.encoding and content.format != "SPSS portable":
        arguments["encoding"] = _ICONV_NAMES.get(options.encoding, options.encoding.replace("_", "-"))
    try:
        metadata = read(BytesIO(content.data), metadataonly=True, **arguments)[1]
        check_cell_count(metadata.number_rows or 0, metadata.number_columns)
        # Some files do not declare their row count.
        row_limit = 0 if metadata.number_rows else get_limits().cells // metadata.number_columns + 1
        # pyreadstat knows few date formats, and fails on the whole file if one date is out of range.
        arguments["disable_datetime_conversion"] = options.reader_version != 1
        frame, metadata = read(BytesIO(content.data), row_limit=row_limit, **arguments)
    except (pyreadstat.ReadstatError, UnicodeError) as error:
        if isinstance(error, UnicodeError) or "encoding" in str(error) or "character set" in str(error):
            raise RegkitError(
                _("The text in this file cannot be decoded. Set the option encoding, such as cp1252.")
            ) from error
        raise
    check_cell_count(*frame.shape)
    notes = [] if options.reader_version == 1 else _convert_numbers(frame, metadata, content.format)
    return frame, metadata.variable_value_labels, notes


def _convert_numbers(frame: pd.DataFrame, metadata: Any, format_name: str) -> list[Note]:
    """Convert the dates, durations and single-precision columns of `frame` in place, and return notes."""
    notes: list[Note] = []
    for name in frame.columns.tolist():
        if (stored_type := metadata.readstat_variable_types[name]) == "string":
            continue
        values, display_format = to_numbers(frame[name]), metadata.original_variable_types[name] or ""
        if (converted := convert_temporal_values(values, format_name, display_format)) is None:
            if stored_type == "float":
                frame[name] = widen_floats(values.astype(np.float32))
            continue
        frame[name] = converted
        metadata.variable_value_labels.pop(name, None)
        if converted.dtype.kind == "f":
            notes.append(make_note("duration", _("{name} is counted in days.", name=name), column=name))
        elif len(lines := np.flatnonzero(np.isnat(converted) & ~np.isnan(values)) + 1):
            message = _("In {name}, impossible dates were read as missing.", name=name)
            notes.append(make_note("missing", message, lines=lines, column=name, warning=True))
    return notes


def _apply_labels(name: str, series: pd.Series, labels: ValueLabels, detector: FormatDetector) -> pd.Series:
    """Return `series` as a categorical of its `labels`, unless it is a measurement."""
    if detector.kinds.get(name) == "number":
        return series
    codes, is_current = sorted(series.dropna().unique()), detector.options.reader_version != 1
    if infer_kind(series) == "number" and name not in detector.kinds:
        labelled_codes = [
            code
            for code in codes
            if code in labels and not (is_current and _repeats_code(labels[code], code))
        ]
        # A column with only a few labelled codes, such as 99 for "refused", remains numeric.
        if len(codes) - len(labelled_codes) > 2 or (is_current and not labelled_codes):
            if descriptions := [f"{code:g} ({labels[code]})" for code in labelled_codes]:
                message = _(
                    "{name} stays numeric; check its labelled codes {codes}.", name=name, codes=descriptions
                )
                detector.notes.append(make_note("value_labels", message, column=name, warning=True))
            return series
    levels = {code: str(labels.get(code, code)).removesuffix(".0") for code in [*labels, *codes]}
    if is_current:
        # Codes that share a label are still different answers.
        label_counts = Counter(levels.values())
        levels = {
            code: label
            if label.strip() and label_counts[label] == 1
            else f"{label} ({str(code).removesuffix('.0')})".strip()
            for code, label in levels.items()
        }
    numeric_alternative = make_alternative(_("Read as numbers"), kinds=((name, "number"),))
    message = _("{name} was read with its value labels.", name=name)
    detector.notes.append(make_note("value_labels", message, numeric_alternative, column=name))
    return pd.Series(pd.Categorical(series.map(levels), list(dict.fromkeys(levels[code] for code in codes))))


def _repeats_code(label: str, code: float) -> bool:
    with suppress(ValueError):
        return float(label.replace(",", ".")) == code
    return False
