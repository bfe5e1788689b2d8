"""Header detection where cell classes are insufficient: known export formats and single text columns."""

import re
from collections import Counter

# First cell of the line below the header in INSEE, Banque de France, ONS and yfinance exports.
_SERIES_KEY = re.compile(r"idBank|Code série ?:|CDID|Ticker")
# SurveyMonkey's second header line for a question with a single column.
RESPONSE_PLACEHOLDERS = ("Response", "Open-Ended Response")
_COMMON_COLUMN_NAME = re.compile(
    r"(?:pré)?noms?|names?|villes?|city|communes?|pays|country|r[eé]gions?|libellé|label|cat[eé]gor(?:ie|y)|"
    r"type|groupe?|produit|product|réponse|answer|comment(?:aire)?s?",
    re.IGNORECASE,
)
_TITLE = re.compile(
    r"^(?:liste?|tableau|table|enquête|survey|rapport|report|r[eé]sult(?:at)?s) (?:d[eu’']|of|sur|[0-9])|"
    r" (?:list|survey|report)$",
    re.IGNORECASE,
)


def match_known_header(first_cells: list[str]) -> tuple[int, int] | None:
    """Return (header row, first data row) if `first_cells` match a known export format, else None."""
    if first_cells[:2] == ["Respondent ID", ""]:
        return 1, 2
    starts_with_digit = [cell[:1].isdigit() for cell in first_cells]
    for row, cell in enumerate(first_cells[:10]):
        # Qualtrics writes the column names, then the questions, then the import IDs.
        if row > 1 and cell.startswith('{"ImportId"'):
            return row - 2, row + 1
        if (
            row
            and first_cells[row - 1]
            and _SERIES_KEY.fullmatch(cell)
            and any(starts_with_digit[row : row + 12])
        ):
            first_data_row = starts_with_digit.index(True, row)
            if cell != "Ticker" or first_cells[row + 1 : first_data_row] in (["Date"], ["Datetime"]):
                return row - 1, first_data_row
    return None


def find_single_column_header(cells: list[str]) -> int:
    """Return the header row of a single column: the first non-empty row, unless it is a title."""
    rows, cell_counts = [row for row, cell in enumerate(cells) if cell], Counter(cells)
    # A title has several words; its continuation lines contain metadata such as a date.
    candidate_index = 1
    while candidate_index < min(len(rows) - 2, 6) and re.search(
        r": |.{9}(?:19|20)[0-9]{2}", cells[rows[candidate_index]]
    ):
        candidate_index += 1
    if len(rows) < candidate_index + 2:
        return rows[0]
    title, name, cells_below = (
        cells[rows[0]],
        cells[rows[candidate_index]],
        [cells[row] for row in rows[candidate_index + 1 :]],
    )
    if (
        cell_counts[name] > 1
        or title.endswith("?")
        or _COMMON_COLUMN_NAME.fullmatch(title)
        or re.search("[0-9]{4}", name)
    ):
        return rows[0]
    follows_blank_line = not cells[rows[candidate_index] - 1]
    # Evidence for a header: its letter case differs from every label, or it is the only unique value.
    has_distinct_case = any(
        predicate(name) and not any(map(predicate, cells_below)) for predicate in (str.islower, str.isupper)
    )
    is_only_unique = len(cells_below) > 5 and all(cell_counts[cell] > 1 for cell in cells_below)
    is_numeric_column = (
        not any(cell[0].isalpha() and cell != "NA" for cell in cells_below) and name[0].isalpha()
    )
    # "Ville de naissance" above a rare town can satisfy one test by chance, but seldom with many rows.
    evidence_score = (has_distinct_case + is_only_unique) * (1 + (len(cells_below) > 15)) + bool(
        re.search(r"[0-9]{4}|: |^#", title)
    )
    has_title = " " in title and (
        follows_blank_line or is_numeric_column or evidence_score > 1 or _TITLE.search(title)
    )
    return (
        rows[candidate_index]
        if has_title or _COMMON_COLUMN_NAME.fullmatch(name) or (follows_blank_line and evidence_score)
        else rows[0]
    )
