"""Generate a Python script that replays an analysis. User text is embedded only through `repr`."""

from dataclasses import fields
from pathlib import PurePath
from typing import Any

from regkit.analysis import Source
from regkit.analysis.fitted_analysis import FittedAnalysis
from regkit.export.r_code import generate_r_code, supports_r_code
from regkit.io import get_example_path
from regkit.messages import Message, _
from regkit.storage.replay import get_unique_row_names
from regkit.tables import ReadOptions, Step
from regkit.tables.steps.files import DEFAULT_NAME, FileStep
from regkit.version import __version__

MAX_LINE_LENGTH = 100
HEADING = _("Replays an analysis made with regkit {version}.", version=__version__)


def _format_literal(value: Any) -> str:
    text = repr(dict(value) if isinstance(value, frozendict) else value)
    return f'"{text[1:-1]}"' if isinstance(value, str) and '"' not in value and "'" not in value else text


def _format_call(prefix: str, *arguments: str, **options: Any) -> str:
    """Format a call to `prefix`, with one argument per line if it exceeds `MAX_LINE_LENGTH`."""
    parts = [*arguments, *(f"{name}={_format_literal(value)}" for name, value in options.items())]
    line = f"{prefix}({', '.join(parts)})"
    return (
        line
        if len(line) <= MAX_LINE_LENGTH
        else "\n    ".join([f"{prefix}(", *(f"{part}," for part in parts)]) + "\n)"
    )


def _get_non_default_fields(instance: Any) -> dict[str, Any]:
    """Return the fields of the dataclass `instance` that differ from their defaults."""
    field_values = {field: getattr(instance, field.name) for field in fields(instance)}
    return {
        field.name: field_value for field, field_value in field_values.items() if field_value != field.default
    }


def _format_comment(text: Message | str) -> str:
    return "\n".join(f"# {line}" for line in str(text).splitlines())


def build_data_file_name(source: Source) -> str:
    """Return the name under which `source` is downloaded. Pasted cells get a suffix."""
    return f"{source.name}.txt" if source.kind == "file" and not PurePath(source.name).suffix else source.name


def generate_python_script(
    fitted_analysis: FittedAnalysis, path: str | None = None, relative_to_script: bool = False
) -> str:
    """Return a script that reads the raw data, prepares it and fits the model.

    `path` locates the data file and defaults to `build_data_file_name`. If `relative_to_script` is true, it
    is resolved against the script's directory.
    """
    imports, reading, fitting = generate_code_blocks(fitted_analysis, path, relative_to_script)
    sections = [[_format_comment(HEADING), *imports], reading, [*fitting, "print(model)"]]
    if supports_r_code(fitted_analysis):
        sections.append([_format_comment(generate_r_code(fitted_analysis).removeprefix("# "))])
    return "\n\n".join("\n".join(lines) for lines in sections) + "\n"


def generate_code_blocks(
    fitted_analysis: FittedAnalysis, path: str | None, relative_to_script: bool = False
) -> tuple[list[str], list[str], list[str]]:
    """Return the lines that import, those that define `table`, and those that define `model`."""
    source, steps = fitted_analysis.analysis.source, fitted_analysis.analysis.steps
    is_example = source.kind == "example"
    imports = ["from pathlib import Path", ""] if relative_to_script else []
    imports.append("import regkit")
    if is_example and fitted_analysis.analysis.reading == ReadOptions():
        read_lines = [_format_call("table = regkit.load_example", _format_literal(source.name))]
    else:
        path_literal = _format_literal(path or build_data_file_name(source))
        path_code = f"{'Path(__file__).parent / ' * relative_to_script}{path_literal}"
        if is_example:
            path_code = f"{get_example_path.__name__}({_format_literal(source.name)})"
        options = _get_non_default_fields(fitted_analysis.analysis.reading)
        reader = "read_blocks" if fitted_analysis.raw_table.is_large else "read_table"
        read_lines = [f"DATA = {path_code}", "", _format_call(f"table = regkit.{reader}", "DATA", **options)]
    imported_names = {type(step).__name__ for step in steps} | {
        get_example_path.__name__ for _line in read_lines[2:] if is_example
    }
    if imported_names:
        imports.append(f"from regkit.tables import {', '.join(sorted(imported_names))}")
    return (
        imports,
        [*read_lines, *_generate_preparation_code(fitted_analysis, path is not None)],
        _generate_fit_code(fitted_analysis),
    )


def _format_step(step: Step, uses_paths: bool) -> str:
    """Format the call that creates `step`. A second file is read by name or, if `uses_paths`, by its path."""
    options, arguments = _get_non_default_fields(step), []
    if isinstance(step, FileStep):
        file = options.pop("file")
        paths = getattr(file.load(), "paths", ()) if uses_paths and file.name != DEFAULT_NAME else ()
        location = _format_literal(paths[0].as_posix() if paths else file.name)
        arguments = [_format_call("regkit.read_table", location, **_get_non_default_fields(file.reading))]
    return _format_call(type(step).__name__, *arguments, **options)


def _generate_preparation_code(fitted_analysis: FittedAnalysis, uses_paths: bool = False) -> list[str]:
    """Return the statements that do what `build_prepared_table` does: the steps, then the exclusions."""
    analysis, lines = fitted_analysis.analysis, []
    prepared_name = "prepared" if analysis.steps and analysis.excluded else "table"
    if analysis.steps:
        steps = [_format_step(step, uses_paths).replace("\n", "\n    ") for step in analysis.steps]
        lines += [
            "steps = [",
            *(f"    {step}," for step in steps),
            "]",
            f"{prepared_name} = regkit.prepare(table, steps)",
        ]
    if analysis.excluded:
        names = get_unique_row_names(fitted_analysis.raw_table, analysis.excluded)
        options = {"digest": fitted_analysis.raw_table.digest, **({"names": names} if names else {})}
        lines += [
            _format_comment(
                _("Rows excluded by hand. In any other file, they are found by name or not at all.")
            ),
            _format_call(
                "table = regkit.leave_out",
                prepared_name,
                repr(list(analysis.excluded)),
                *["raw_table=table"] * bool(analysis.steps),
                **options,
            ),
        ]
    return [*lines, "for note in table.notes:", "    print(note)"]


def _generate_fit_code(fitted_analysis: FittedAnalysis) -> list[str]:
    spec = fitted_analysis.spec
    estimator = spec.estimator
    variable_name = "path" if estimator.capabilities.path else "model"
    lines = [
        _format_call(
            f"{variable_name} = regkit.{estimator.function_name}",
            _format_literal(spec.formula),
            "table",
            **estimator.call_options,
        )
    ]
    if estimator.capabilities.path:
        options = estimator.get_options()
        selection = {name: value for name, value in spec.options.items() if not options[name].is_keyword}
        lines.append(
            _format_call(
                "model = path.at",
                _format_literal(selection.pop("tuning")),
                **{name: value for name, value in selection.items() if value != options[name].default},
            )
        )
    return lines
