"""Read a command's input data, with one flag for each field of `ReadOptions`."""

import argparse
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields, replace
from pathlib import Path
from typing import Any, get_args, get_origin, get_type_hints

from regkit.cli.terminal import add_option
from regkit.messages import RegkitError, _
from regkit.tables import ReadOptions
lazy from regkit.analysis import Source
lazy from regkit.io import EXAMPLES, get_example_path, read_table
lazy from regkit.partitioned.files import is_partitioned_path
lazy from regkit.partitioned.table import read_blocks
lazy from regkit.tables import Ambiguous, Table


def _format_flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _parse_pair(text: str) -> tuple[str, str]:
    column, equals, value = text.rpartition("=")
    if not equals:
        raise argparse.ArgumentTypeError(str(_("expected COLUMN=VALUE")))
    return column, value


def add_reading_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group(str(_("reading (guessed unless given)")))
    hints = get_type_hints(ReadOptions)
    for field in fields(ReadOptions):
        hint = hints[field.name]
        settings: dict[str, Any] = (
            {"type": int, "metavar": "N"} if int in get_args(hint) else {"metavar": "TEXT"}
        )
        if hint is bool:
            settings = {"action": "store_true", "default": None}
        elif get_origin(hint) is tuple:
            pair_settings = (
                {"type": _parse_pair, "metavar": "COLUMN=VALUE"} if get_args(hint)[0] is not str else {}
            )
            settings |= {"action": "append", **pair_settings}
        add_option(group, _format_flag(field.name), field.metadata["help"], **settings)


def collect_reading_overrides(arguments: argparse.Namespace) -> tuple[tuple[str, Any], ...]:
    """Return the read options set in `arguments`, as hashable (name, value) pairs."""
    option_values = {field.name: getattr(arguments, field.name) for field in fields(ReadOptions)}
    return tuple(
        (name, tuple(value) if isinstance(value, list) else value)
        for name, value in option_values.items()
        if value is not None
    )


def find_example(data: str) -> str | None:
    """Return the example that `data` names, or None. A file of that name takes precedence."""
    return data.lower() if data.lower() in EXAMPLES and not Path(data).is_file() else None


def resolve_data_path(data: str) -> Path:
    if example := find_example(data):
        return get_example_path(example)
    if not Path(data).exists() and not is_partitioned_path(data):
        message = _(
            "There is no file named {name}. The examples are {examples}.", name=data, examples=list(EXAMPLES)
        )
        raise RegkitError(message)
    return Path(data)


@contextmanager
def suggest_flags_on_ambiguity() -> Iterator[None]:
    """Convert `Ambiguous` to a `RegkitError` that lists the flags that resolve it."""
    try:
        yield
    except Ambiguous as ambiguity:
        raise _build_ambiguity_error(ambiguity) from None


def _build_ambiguity_error(ambiguity: Ambiguous) -> RegkitError:
    suggestions = []
    for choice in ambiguity.alternatives:
        flags = []
        for name, value in choice.changes:
            for item in value if isinstance(value, tuple) else [value]:
                text = "=".join(item) if isinstance(item, tuple) else item
                flags.append(_format_flag(name) if text is True else f'{_format_flag(name)} "{text}"')
        suggestions.append(" ".join(flags))
    return RegkitError(_("{problem} Add {options:or}.", problem=ambiguity.question, options=suggestions))


def read_data(data: str, read_options: ReadOptions, in_blocks: bool = False) -> tuple[Source, Table]:
    table = (read_blocks if in_blocks else read_table)(resolve_data_path(data), **vars(read_options))
    if example := find_example(data):
        return Source("example", example), replace(table, name=EXAMPLES[example].title)
    return Source("file", table.name, table.digest), table
