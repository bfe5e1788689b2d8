"""The rows at one end of a sheet, with each cell classified as a number, text or a placeholder."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import cast

import numpy as np
from numpy.typing import NDArray

from regkit.io.cells import CellGrid
from regkit.io.structure.header_patterns import match_known_header
from regkit.tables.parsing.patterns import NUMERIC, PLACEHOLDER, TEXT, classify_cells
from regkit.tables.parsing.strings import NATIVE_PREFIX, Mask

_UNIT = re.compile(
    r"[(\[].*[)\]]|(?:en|in) .+|(?:[km]|us|milli.*)? ?[€$£%°‰](?:[cf]| ?/.{1,8}| ht| ttc)?|"
    r"[a-zµ]{1,5}[²³23]?(?:/[a-zµ0-9]{1,5}[²³]?)+|"
    r"[kcdmnµμu]?(?:[mgsl][²³23]?|[vw]|mol)|[kmµμ][an]|[kmg]?(?:wh?|pa|hz|j|cal|eur|usd)|[x×]? ?10[0^].*|db|"
    r"deg.*|rpm|sec|u\.?a\.?|a\.u\.|litres?|m[eè]tres?|meters?|h|t|min|ha|ppm|bar|mol|mph|mpg|hp|lbs?|ft|"
    r"chf|gbp|euros?|dollars?|units?|unités?|years?|ans|années|days|jours|hours|heures|mois|months|count|nb|"
    r"thousands?|milliers|millions?|percent|tonnes?|points?",
    re.IGNORECASE,
)
_HORIZONTAL_RULE = re.compile(r"[-=:+]+")


@dataclass(frozen=True, eq=False)
class ClassifiedRows:
    """A window of rows with the class of each cell, as returned by `classify_cells`."""

    grid: CellGrid
    # Mask of the numeric or date columns, and the median number of non-empty cells in a data row.
    numeric_columns: Mask
    typical_width: int
    classes: NDArray[np.int8]

    @classmethod
    def from_grid(cls, grid: CellGrid, reference: ClassifiedRows | None = None) -> ClassifiedRows:
        """Classify the cells of `grid`. `reference` supplies `numeric_columns` and `typical_width` if set."""
        classes = classify_cells(grid.extract_texts()).reshape(grid.starts.shape)
        if reference:
            return cls(grid, reference.numeric_columns, reference.typical_width, classes)
        nonempty_counts = np.count_nonzero(classes, axis=1)
        wide_rows = classes[
            nonempty_counts * 2 > np.quantile(nonempty_counts[nonempty_counts > 0], 0.9)
            if nonempty_counts.any()
            else nonempty_counts > 0
        ]
        data_rows = wide_rows[len(wide_rows) // 3 or len(wide_rows) > 1 :]
        numeric_columns = (data_rows == NUMERIC).sum(axis=0) > (data_rows == TEXT).sum(axis=0)
        return cls(
            grid,
            numeric_columns,
            int(np.median(np.count_nonzero(data_rows, axis=1))) if len(data_rows) else 0,
            classes,
        )

    @cached_property
    def nonempty_counts(self) -> NDArray[np.intp]:
        return cast("NDArray[np.intp]", np.count_nonzero(self.classes, axis=1))

    @cached_property
    def numeric_counts(self) -> NDArray[np.intp]:
        """The number of numeric cells in the numeric columns of each row."""
        return cast(
            "NDArray[np.intp]", np.count_nonzero(self.classes[:, self.numeric_columns] == NUMERIC, axis=1)
        )

    @cached_property
    def text_counts(self) -> NDArray[np.intp]:
        """The number of text cells in the numeric columns of each row."""
        return cast(
            "NDArray[np.intp]", np.count_nonzero(self.classes[:, self.numeric_columns] == TEXT, axis=1)
        )

    @cached_property
    def wide_mask(self) -> Mask:
        """Mask of the rows with more than `typical_width / 2` non-empty cells."""
        return self.nonempty_counts * 2 > self.typical_width

    @cached_property
    def data_mask(self) -> Mask:
        """Mask of the wide rows with more numbers than texts in the numeric columns."""
        return self.wide_mask & (self.numeric_counts > self.text_counts)

    @cached_property
    def label_counts(self) -> dict[int, Counter[str]]:
        """Value counts of the first 50 non-numeric columns, by field index."""
        field_indices = np.flatnonzero(~self.numeric_columns)[:50].tolist()
        return {
            field_index: Counter(texts.to_pylist())
            for field_index, texts in zip(
                field_indices, self.grid.extract_columns(field_indices), strict=True
            )
        }

    @cached_property
    def known_header(self) -> tuple[int, int] | None:
        """(header row, first data row) for a known export format, else None."""
        match = match_known_header(
            [cell.lstrip(NATIVE_PREFIX) for cell in self.grid.extract_columns([0])[0].to_pylist()]
        )
        return (
            match
            if match and self.nonempty_counts[match[0]] > 1 and not self.numeric_counts[match[0]]
            else None
        )

    def list_nonempty_cells(self, row: int) -> list[str]:
        return [cell for cell in self.grid.extract_row(row) if cell]

    def flag_repeated_labels(self, row: int) -> list[bool]:
        """Return, for each label in `row`, whether it occurs more than once in its column."""
        cells = self.grid.extract_row(row)
        return [
            counts[cells[field_index]] > 1
            for field_index, counts in self.label_counts.items()
            if cells[field_index]
        ]

    def has_numeric_placeholders(self, row: int) -> bool:
        """Return whether all texts in the numeric columns of `row` are placeholders for numbers.

        A placeholder is a cell such as <0.5 or 9.2K, or a token that also occurs in later rows.
        """
        cells, field_indices = (
            self.grid.extract_row(row),
            np.flatnonzero(self.numeric_columns & (self.classes[row] == TEXT))[:20],
        )
        later_rows = [self.grid.extract_row(r) for r in np.flatnonzero(self.text_counts).tolist() if r > row][
            :30
        ]
        tokens = {
            later_cells[field_index]
            for later_cells in later_rows
            if later_cells != cells
            for field_index in field_indices
        }
        return len(field_indices) > 0 and all(
            re.fullmatch(PLACEHOLDER, cells[field_index][:80], re.IGNORECASE) or cells[field_index] in tokens
            for field_index in field_indices
        )

    def is_units_row(self, row: int) -> bool:
        """Return whether `row` is a row of units or a horizontal rule."""
        if (
            self.nonempty_counts[row]
            and self.typical_width > 1
            and all(_HORIZONTAL_RULE.fullmatch(cell) for cell in self.list_nonempty_cells(row))
        ):
            return True
        cells = list(
            compress(self.grid.extract_row(row), self.numeric_columns & (self.classes[row] == TEXT))
        )[:200]
        unit_count = sum(_UNIT.fullmatch(cell[:100]) is not None for cell in cells)
        return (
            not self.numeric_counts[row]
            and 3 * unit_count >= len(cells)
            and unit_count > 0
            and not any(self.flag_repeated_labels(row))
        )
