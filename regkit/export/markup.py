"""Render the coefficient table as Markdown or LaTeX, with all names escaped."""

import re
import unicodedata
from collections.abc import Callable

from regkit.models.model import Model
from regkit.models.printing import format_table
from regkit.presentation.model_sections import build_coefficient_table
from regkit.presentation.model_table import replace_control_characters

# pdfLaTeX has no Greek letters in text. Capitals that look Latin have no command.
_GREEK_COMMANDS = {
    letter: (str.title if letter.isupper() else str.lower)(
        unicodedata.name(letter).split()[-1].replace("LAMDA", "LAMBDA")
    )
    for letter in "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΥΦΨΩ"
}
_MATH_COMMANDS = {
    "≤": "leq",
    "≥": "geq",
    "≠": "neq",
    "≈": "approx",
    "×": "times",
    "·": "cdot",
    "«": "ll",
    "»": "gg",
}
_LATEX_ESCAPES = str.maketrans(
    {
        **{character: "\\" + character for character in "#$%&_{}"},
        # After a row terminator, LaTeX would parse a bracket or an asterisk as an option.
        **{character: "{" + character + "}" for character in "[]*"},
        **{character: f"$\\{name}$" for character, name in (_GREEK_COMMANDS | _MATH_COMMANDS).items()},
        **{character: f"$_{digit}$" for digit, character in enumerate("₀₁₂₃₄₅₆₇₈₉")},
        **{character: f"$^{digit}$" for digit, character in enumerate("⁰¹²³⁴⁵⁶⁷⁸⁹")},
        "\\": r"\textbackslash{}",
        "^": r"\textasciicircum{}",
        "~": r"\textasciitilde{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        '"': "{''}",
        "−": "$-$",
        "∞": r"$\infty$",
        "\u202f": r"\,",
    }
)
# Letters, digits and the punctuation of ordinary terms, in positions where Markdown ignores it.
_MARKDOWN_SAFE_PATTERN = re.compile(r"(?:[^\W_]|(?<=[^\W_])_(?=[^\W_])|[ ,+/()−–\u202f-]|\.(?=\d)|<(?= \d))*")


def _format_cells(model: Model, escape: Callable[[str], str]) -> list[list[str]]:
    """Return the header and body rows, with control characters replaced and `escape` applied."""
    formatted_table = format_table(build_coefficient_table(model))
    rows = [[formatted_table.index.name, *formatted_table.columns], *formatted_table.itertuples(name=None)]
    return [[escape(replace_control_characters(cell)) for cell in row] for row in rows]


def escape_latex(text: str) -> str:
    """Return LaTeX that typesets `text` literally. Consecutive hyphens do not become a dash."""
    return re.sub("-(?=-)", "-{}", unicodedata.normalize("NFC", text).translate(_LATEX_ESCAPES))


def escape_markdown(text: str) -> str:
    """Return `text` unchanged if it contains no Markdown syntax, otherwise as a code span."""
    if _MARKDOWN_SAFE_PATTERN.fullmatch(text.replace(". ", " ")):
        return text
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    padding = " " * (len(fence) > 1)
    return fence + padding + text.replace("|", "\\|") + padding + fence


def render_markdown_table(model: Model) -> str:
    return join_markdown_rows(_format_cells(model, escape_markdown))


def join_markdown_rows(escaped_rows: list[list[str]]) -> str:
    """Return a Markdown table whose header is the first of `escaped_rows`."""
    header, *body = escaped_rows
    rows = [header, [":--", *["--:"] * (len(header) - 1)], *body]
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def render_latex_table(model: Model) -> str:
    """Return the coefficients as a `tabular` environment that requires no package."""
    rows = _format_cells(model, escape_latex)
    header, *body = (" & ".join(row) + r" \\" for row in rows)
    begin_command = r"\begin{tabular}{l" + "r" * (len(rows[0]) - 1) + "}"
    return "\n".join([begin_command, r"\hline", header, r"\hline", *body, r"\hline", r"\end{tabular}", ""])
