"""Paths of the dashboard's script, pages and example data, in a checkout or an installed package."""

from pathlib import Path

_PACKAGE_DIRECTORY = Path(__file__).parent

APP_DIRECTORY = (
    _PACKAGE_DIRECTORY / "_app" if (_PACKAGE_DIRECTORY / "_app").is_dir() else _PACKAGE_DIRECTORY.parent
)
DATA_DIRECTORY = APP_DIRECTORY / "data"
