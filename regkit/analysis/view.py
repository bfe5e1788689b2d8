"""What the dashboard displays of an analysis, so that a link or a saved file restores the whole screen."""

from dataclasses import dataclass, field
from typing import Any

from regkit.analysis.description import ModelSpec


@dataclass(frozen=True)
class View:
    """The page, each page's model and the view settings. Only the dashboard reads it."""

    # None in a link, whose path names the page.
    page: str | None = None
    models: dict[str, ModelSpec] = field(default_factory=dict)
    # JSON values, by page and by name.
    settings: dict[str, dict[str, Any]] = field(default_factory=dict)
    # If the analysis is that of a displayed model other than the one being edited, the name under which
    # `Analysis.kept` holds the latter.
    working_model: str | None = None
