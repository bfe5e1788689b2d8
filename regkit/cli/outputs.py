"""The output flags of `regkit fit`, one for each kind of exporter."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from regkit.cli.terminal import add_option
from regkit.export.exporter import Exporter
from regkit.export.registry import get_exporter, list_export_kinds, list_suffixes
from regkit.messages import _


def add_output_arguments(group: Any) -> None:
    for kind in list_export_kinds():
        flag_help = _("{action} ({suffixes})", action=kind.flag_help, suffixes=", ".join(list_suffixes(kind)))
        add_option(group, f"--{kind.name}", flag_help, action="append", default=[], type=Path, metavar="FILE")
    add_option(
        group, "--no-rows", _("leave row-level data out of the report and the tables"), action="store_true"
    )


def list_outputs(arguments: Namespace) -> list[tuple[Path, Exporter]]:
    """Return each requested output path with its exporter. An invalid suffix raises `RegkitError`."""
    return [
        (path, get_exporter(kind, path))
        for kind in list_export_kinds()
        for path in getattr(arguments, kind.name.replace("-", "_"))
    ]
