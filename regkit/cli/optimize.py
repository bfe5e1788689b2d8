"""`regkit optimize`: find the best inputs of a saved analysis."""

import json
import math
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from regkit.cli.terminal import add_option, print_message
from regkit.messages import RegkitError, _
from regkit.models.decisions.optimization import OptimalInputs, optimize_inputs
from regkit.models.estimators.base import DEFAULT_LEVEL
from regkit.models.prediction.predictor import Predictor
from regkit.storage.saved import load


def add_arguments(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s MODEL COLUMN [COLUMN ...] [options]"
    add_option(parser, "model", _("a saved analysis"), type=Path, metavar="MODEL")
    add_option(parser, "columns", _("the predictors to set"), nargs="+", metavar="COLUMN")
    add_option(parser, "--goal", _("max (the default), min, or a value to reach"), default="max")
    add_option(parser, "--total", _("the sum of those predictors, such as a budget"), type=float)
    repeated = {"action": "append", "default": []}
    bounds_help = _("the bounds of one of them (default: its range in the data)")
    add_option(parser, "--bounds", bounds_help, metavar="COLUMN=LOW:HIGH", **repeated)
    at_help = _("the current value of a predictor (default: a typical one)")
    add_option(parser, "--at", at_help, metavar="COLUMN=VALUE", **repeated)
    add_option(parser, "--level", _("the confidence of the intervals (default: the analysis's)"), type=float)
    add_option(parser, "--json", _("print JSON in place of text"), action="store_true")


def run_command(arguments: Namespace) -> None:
    saved = load(arguments.model)
    assert saved.analysis.model is not None
    saved_level = saved.analysis.model.options.get("level", DEFAULT_LEVEL)
    bounds: dict[str, Any] = {
        name: tuple(_parse_number(side) if side else None for side in text.split(":"))
        for name, text in _split_assignments("--bounds", arguments.bounds).items()
    }
    result = optimize_inputs(
        saved.predictor,
        arguments.columns,
        arguments.total,
        bounds,
        _parse_current_values(saved.predictor, arguments.at),
        _parse_number(arguments.goal),
        saved_level if arguments.level is None else arguments.level,
    )
    print_message(_format_json(result) if arguments.json else result)


def _parse_number(text: str) -> Any:
    """Return `text` as a float, or unchanged, for `optimize_inputs` to accept or refuse."""
    try:
        return float(text)
    except ValueError:
        return text


def _split_assignments(flag: str, texts: list[str]) -> dict[str, str]:
    for text in texts:
        if "=" not in text:
            raise RegkitError(
                _("{flag} takes a column, an equals sign and a value, not {text}.", flag=flag, text=text)
            )
    return dict(text.rsplit("=", 1) for text in texts)


def _parse_current_values(predictor: Predictor, texts: list[str]) -> dict[str, Any]:
    ranges = predictor.ranges
    return {
        name: text if name in (*ranges.levels, *ranges.dates) else _parse_number(text)
        for name, text in _split_assignments("--at", texts).items()
    }


def _format_json(result: OptimalInputs) -> str:
    document = {
        "inputs": result.inputs.to_dict("index"),
        "prediction": result.prediction,
        "gain": {name: value if math.isfinite(value) else None for name, value in result.gain.items()},
        "reached": result.reached,
        "extrapolates": result.extrapolates,
        "findings": list(map(str, result.findings)),
    }
    return json.dumps(document, indent=2, allow_nan=False)
