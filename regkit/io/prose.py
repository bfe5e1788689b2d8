"""Tell running text, such as a letter, from a table."""

import re
from collections import Counter

# Words with a space after every comma and semicolon, except within a number.
_WORD = r"(?:[^\s,;|]|(?<=[0-9]),(?=[0-9]))++"
_SENTENCE = re.compile(rf"(?:{_WORD}[,;]? {{1,2}}){{6,}}{_WORD}[,;]?|(?:{_WORD},? ){{2,}}{_WORD}(?<=[.?!])")
# A line without letters, or with a separator that no writer would type.
_DATA_LINE = re.compile(r"^[\W\d]+$|\S[\t|]|[^\d\s][,;]\S|[,;][^\d\s]")


def is_prose(lines: list[str]) -> bool:
    """Return whether the non-empty `lines` are mostly sentences, with no sign of columns."""
    lines = [line.strip()[:1000].rstrip() for line in lines]
    sentences = [
        line for line in lines if _SENTENCE.fullmatch(line) and 2 * sum(map(str.islower, line)) > len(line)
    ]
    # One sentence above short lines is a title or a question.
    if (len(sentences) == 1 < len(lines) and sentences[0] == lines[0]) or 2 * sum(map(len, sentences)) <= sum(
        map(len, lines)
    ):
        return False
    data_line_count = sum(_DATA_LINE.search(line) is not None for line in lines)
    has_columns = any(
        count > 0 and frequency >= max(0.9 * len(lines), 3)
        for mark in ",;"
        for count, frequency in Counter(line.count(mark) for line in lines).items()
    )
    # A list of answers has a name, then one answer on each line and no signature.
    has_name = len(lines[0].split()) < 4 and lines[0][-1] not in ",:!"
    is_list = (has_name and lines[-1] in sentences) or (
        len(lines) > 20 and len(lines[0].split()) == 1 and has_name
    )
    return data_line_count < max(min(len(lines) / 4, 3), 1) and not has_columns and not is_list
