"""The options of `regkit fit` that describe the model, derived from the registry of estimators."""

from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from typing import Any

from regkit.analysis import ModelSpec
from regkit.cli.terminal import add_option
from regkit.messages import RegkitError, _
from regkit.models.estimators.options import Boolean, Choice, Column, ColumnPair, Number, Option, Terms
from regkit.models.estimators.registry import ESTIMATORS
from regkit.models.estimators.signs import Signs


def _normalize_name(name: str) -> str:
    return name.lower().replace("_", "-")


def _format_flag(name: str, value: object = "") -> str:
    option = _collect_flag_options().get(name)
    return f"--{_normalize_name((option and option.flag) or name)} {value}".rstrip()


def _collect_flag_options() -> dict[str, Option]:
    """Return the options that have a flag. Of several with one name, the first registered defines it."""
    options: dict[str, Option] = {}
    for estimator_type in ESTIMATORS.values():
        for name, option in estimator_type.get_options().items():
            if option.help is not None:
                options.setdefault(name, option)
    return options


def _build_argument_settings(option: Option) -> dict[str, Any]:
    """Return the keywords of `add_argument` for `option`."""
    match domain := option.domain:
        case Boolean():
            return {"action": BooleanOptionalAction}
        case Terms():
            return {"action": "append", "metavar": "TERM"}
        case Signs():
            return {"action": "append", "type": domain.parse, "metavar": "TERM=SIGN"}
        case ColumnPair():
            return {"action": "append", "metavar": "COLUMN"}
        case Column():
            return {"metavar": "COLUMN"}
        case Choice():
            return {"type": domain.parse, "metavar": "KIND"}
        case Number(integer=True):
            return {"type": domain.parse, "metavar": "N"}
    return {"type": domain.parse, "metavar": "VALUE"}


def add_model_arguments(parser: ArgumentParser) -> None:
    """Add `--method`, then each option's flag under the methods that have it."""
    group = parser.add_argument_group(str(_("model")))
    methods = list(map(_normalize_name, ESTIMATORS))
    add_option(group, "--method", _("by default, ols: least squares"), type=_normalize_name, choices=methods)
    add_option(group, "--filter", _("keep the rows where this holds"), action="append", metavar="CONDITION")

    groups = {tuple(ESTIMATORS.values()): group}
    for name, option in _collect_flag_options().items():
        owners = tuple(owner for owner in ESTIMATORS.values() if name in owner.get_options())
        if owners not in groups:
            groups[owners] = parser.add_argument_group(", ".join(str(owner.short_label) for owner in owners))
        assert option.help is not None
        add_option(groups[owners], _format_flag(name), option.help, **_build_argument_settings(option))


def apply_model_options(spec: ModelSpec, arguments: Namespace) -> ModelSpec:
    """Return `spec` updated from `arguments`, rejecting options that the method would ignore."""
    changes: dict[str, Any] = {
        name: option.validate(name, value) if isinstance(value, list) else value
        for name, option in _collect_flag_options().items()
        if (value := getattr(arguments, option.flag or name)) is not None
    }
    if arguments.method and (method := arguments.method.replace("-", "_")) != spec.method:
        # A tuning value has no meaning under another method.
        spec = ModelSpec(spec.formula, spec.estimator.reset_selection()).with_changes(method=method)
    options = spec.estimator.get_options()
    for name in list(changes):
        if name not in options:
            raise _build_conflict_error(name, _format_flag("method", _normalize_name(spec.method)))
        # A flag implies the first value that it requires, as --lags implies --covariance hac.
        if requirement := options[name].requires:
            required_name, required_values = requirement
            current_value = spec.estimator.call_options.get(required_name)
            is_compatible = current_value is not None and current_value in required_values
            implied_value = current_value if is_compatible else required_values[0]
            if changes.setdefault(required_name, implied_value) not in required_values:
                raise _build_conflict_error(name, _format_flag(required_name, changes[required_name]))
    spec = spec.with_changes(**changes)
    _check_required_columns(spec, changes)
    if "weight_type" in changes and not spec.estimator.weights:
        flags = {"option": _format_flag("weight_type"), "other": _format_flag("weights", "COLUMN")}
        raise RegkitError(_("{option} needs {other}.", **flags))
    return spec


def _check_required_columns(spec: ModelSpec, changes: dict[str, Any]) -> None:
    """Reject a flag that activates a column option if neither that option nor `groups` names a column."""
    for name, option in spec.estimator.get_options().items():
        if not option.requires or not isinstance(option.domain, Column):
            continue
        required_name, required_values = option.requires
        value = changes.get(required_name)
        if (
            value is not None
            and value in required_values
            # The bootstrap resamples rows if it has no clusters.
            and value != "bootstrap"
            and not (spec.options[name] or spec.estimator.groups)
        ):
            flag, missing_flag = _format_flag(required_name, value), _format_flag(name, "COLUMN")
            raise RegkitError(_("{option} needs {other}.", option=flag, other=missing_flag))


def _build_conflict_error(name: str, other_flag: str) -> RegkitError:
    return RegkitError(_("{option} does not apply to {other}.", option=_format_flag(name), other=other_flag))
