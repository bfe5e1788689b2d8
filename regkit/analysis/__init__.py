"""The immutable specification of an analysis, and the functions that run it."""

from regkit.analysis.description import (
    Analysis,
    ModelSpec,
    NamedModelSpec,
    Source,
    compute_digest,
)
from regkit.analysis.run import build_prepared_table, fit_spec
from regkit.analysis.view import View

__all__ = [
    "Analysis",
    "ModelSpec",
    "NamedModelSpec",
    "Source",
    "View",
    "build_prepared_table",
    "compute_digest",
    "fit_spec",
]
