"""A command imports only what it runs, because imports take most of its time."""

import subprocess
import sys
from pathlib import Path

import pytest

import regkit

HEAVY_MODULES = {"streamlit", "plotly", "numba", "statsmodels", "scipy.stats", "scipy.optimize", "dask"}
UNUSED_BY_PLAIN_FIT = HEAVY_MODULES | {
    "pydantic",
    "scipy.sparse",
    "regkit.diagnostics",
    "regkit.figures",
    "regkit.presentation",
    "regkit.models.inference.marginal",
    "regkit.models.prediction.predictor",
    "regkit.models.validation",
    "regkit.tables.steps.registry",
}


def list_imported_modules(*arguments):
    command = [sys.executable, "-X", "importtime", *map(str, arguments)]
    process = subprocess.run(
        command, cwd=Path(__file__).parents[2], capture_output=True, text=True, check=True
    )
    assert process.stdout
    return set(process.stderr.split())


@pytest.mark.parametrize(
    ("arguments", "forbidden_modules"),
    [
        (["--version"], {"pandas", "numpy"}),
        (["--help"], {"pandas", "numpy"}),
        (["fit", "advertising", "Sales ~ TV"], UNUSED_BY_PLAIN_FIT | {"numpy.f2py.f2py2e", "unittest"}),
        (["fit", "credit", "Balance ~ Income + Student", "--lang", "fr"], UNUSED_BY_PLAIN_FIT),
        (["fit", "advertising", "Sales ~ .", "--method", "lasso"], HEAVY_MODULES - {"numba"}),
        (["table", "advertising", "Sales ~ TV", "Sales ~ TV + Radio"], HEAVY_MODULES),
    ],
)
def test_command_imports_only_its_dependencies(arguments, forbidden_modules):
    assert not forbidden_modules & list_imported_modules("-m", "regkit", *arguments)


def test_prediction_imports_only_its_dependencies(tmp_path):
    regkit.save(regkit.ols("Sales ~ TV", regkit.load_example("advertising")), tmp_path / "model.json")
    modules = list_imported_modules("-m", "regkit", "predict", tmp_path / "model.json", "advertising")
    assert not HEAVY_MODULES & modules


def test_library_fit_imports_only_its_dependencies():
    script = "import regkit; print(regkit.ols('Sales ~ TV', regkit.load_example('advertising')))"
    assert not UNUSED_BY_PLAIN_FIT & list_imported_modules("-c", script)
