"""The exported Jupyter notebook, executed by a real kernel."""

import numpy as np
import pytest

from regkit.cli import main
from regkit.locations import DATA_DIRECTORY
from tests.pages.page import simulate_data

nbclient, nbformat = pytest.importorskip("nbclient"), pytest.importorskip("nbformat")


def test_notebook_runs_after_moving_with_its_data(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(DATA_DIRECTORY.parent))
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    (directory := tmp_path / "original").mkdir()
    frame = simulate_data(50, 2, 2)
    frame.to_csv(directory / "mine.csv", index=False)
    options = ["--filter", "x1 > -1", "--script", str(directory / "analysis.ipynb")]
    assert main(["fit", str(directory / "mine.csv"), "y ~ x0", *options]) == 0
    directory = directory.rename(tmp_path / "moved")
    notebook = nbformat.read(directory / "analysis.ipynb", nbformat.NO_CONVERT)
    nbformat.validate(notebook)
    notebook.cells.append(nbformat.v4.new_code_cell("print(model.coefficients.estimate['x0'])"))
    nbclient.NotebookClient(notebook, resources={"metadata": {"path": str(directory)}}).execute()
    outputs = {cell.id: cell.get("outputs") for cell in notebook.cells}
    assert "<table" in outputs["model"][-1].data["text/html"]
    assert "<iframe" in outputs["report"][-1].data["text/html"]
    rows = frame.query("x1 > -1")
    assert float(notebook.cells[-1].outputs[0].text) == pytest.approx(np.polyfit(rows.x0, rows.y, 1)[0])
