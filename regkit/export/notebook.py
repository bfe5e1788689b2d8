"""Generate a Jupyter notebook that replays an analysis."""

import json
from typing import Any

from regkit.analysis.fitted_analysis import FittedAnalysis
from regkit.export.script import HEADING, generate_code_blocks
from regkit.messages import _


def generate_notebook(fitted_analysis: FittedAnalysis, path: str | None = None) -> str:
    """Return a notebook in format 4.5, without outputs. Its Markdown cells hold no user text.

    `path` locates the data file from the notebook's directory, in which Jupyter starts the kernel.
    """
    imports, reading, fitting = generate_code_blocks(fitted_analysis, path)
    steps = {
        "imports": (str(HEADING), imports),
        "data": (f"## {_('Data')}", reading),
        "model": (f"## {_('Model')}", [*fitting, "model"]),
        "report": (f"## {_('Report')}", ["regkit.report(model)"]),
    }
    cells: list[dict[str, Any]] = []
    for key, (heading, lines) in steps.items():
        code_fields: dict[str, Any] = {"source": "\n".join(lines), "execution_count": None, "outputs": []}
        cells += [
            {"cell_type": "markdown", "id": f"{key}-heading", "metadata": {}, "source": heading},
            {"cell_type": "code", "id": key, "metadata": {}, **code_fields},
        ]
    metadata = {
        "kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"},
        "language_info": {"name": "python"},
    }
    notebook = {"cells": cells, "metadata": metadata, "nbformat": 4, "nbformat_minor": 5}
    return json.dumps(notebook, indent=1, ensure_ascii=False) + "\n"
