"""Escape user text for Streamlit, which parses Markdown in labels, messages and headings."""

import re

from regkit.messages import Message, Note, RegkitError

MessageLike = Message | Note | RegkitError | str


def escape_as_code_span(text: str) -> str:
    """Wrap `text` in a code span, which Streamlit does not parse; style.css styles it as a name."""
    # Streamlit rewrites ":material/" even in a code span; a word joiner prevents that.
    text = " ".join(text.split()).replace(":material/", ":material\u2060/") or "∅"
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    return f"{fence} {text} {fence}"


def to_markdown(message: MessageLike) -> str:
    """Render `message` as Markdown. A plain string is treated as user text and escaped."""
    if isinstance(message, str):
        return escape_as_code_span(message)
    return (message if isinstance(message, Message) else message.message).render(escape_as_code_span)
