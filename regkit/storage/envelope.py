"""What saved files and links carry, independently of the stored schema."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from regkit.analysis import Analysis, View


@dataclass(frozen=True)
class AnalysisDescription:
    """An analysis, with the keys that identify its excluded rows in another version of the file."""

    analysis: Analysis
    # The hashed name of each row in `analysis.all_excluded`, or else in `analysis.excluded`; empty unless
    # they all have unique names.
    row_keys: tuple[str, ...] = ()
    view: View | None = None


def to_json_numbers(numbers: Any) -> dict[str, Any]:
    """Convert a mapping or Series of numbers to a dict, with None for NaN and infinities."""
    python_numbers = {
        name: value.item() if isinstance(value, np.generic) else value for name, value in numbers.items()
    }
    return {name: value if math.isfinite(value) else None for name, value in python_numbers.items()}
