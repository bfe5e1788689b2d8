"""Convert a version 1 document to version 2, as JSON data.

This is the one module in which an older analysis keeps its meaning. When a default or a rule changes, give
the previous behaviour a value, and pin that value here. A field that is not pinned takes its default.
"""

import re
from typing import Any

from regkit.storage.version1_expressions import migrate_coefficient_name, migrate_expression, migrate_formula

type Document = dict[str, Any]

# Values of the fields that version 1 lacks: reading options, options by method, and step fields by kind.
READING_OPTIONS: Document = {"reader_version": 1}
MODEL_OPTIONS: dict[str, Document] = {}
STEP_FIELDS: dict[str, Document] = {"filter": {"strict": False}, "compute": {"strict": False}}

# Version 1 stored every option for every method, which ignored all but these.
_PATH_OPTIONS = ("weights", "folds", "groups", "time", "seed", "standardize", "tuning")
_USED_OPTIONS = {
    "ols": ("weights", "covariance", "cluster", "lags", "level", "selected"),
    "ridge": (*_PATH_OPTIONS, "unpenalized"),
    "lasso": (*_PATH_OPTIONS, "unpenalized", "relaxed"),
    "elastic_net": (*_PATH_OPTIONS, "unpenalized", "relaxed", "l1_ratio"),
    "pcr": (*_PATH_OPTIONS, "components"),
    "pls": (*_PATH_OPTIONS, "components"),
}
_DELIMITED_NAME_PATTERN = r"(?i)\.(csv|tsv|txt)(\.(gz|bz2|xz))?$|^(Pasted cells|Cellules collées)$"


def migrate_version1(document: Document) -> Document:
    """Return the version 2 form of `document`, which has every field of the version 1 schema."""
    migrated = document | {"version": 2, "analysis": _migrate_analysis(document["analysis"])}
    if "model" in document:
        migrated["model"] = _migrate_fitted_model(document["model"], document["analysis"]["source"])
    return migrated


def _migrate_analysis(analysis: Document) -> Document:
    # The examples read alike under every rule.
    is_example = analysis["source"]["kind"] == "example"
    # A kept model was fitted on the analysis's steps and rows.
    preparation = {
        "steps": _unlink_computed_columns([_migrate_step(step) for step in analysis["steps"]], analysis),
        "excluded": analysis["excluded"],
    }
    return analysis | {
        "reading": analysis["reading"] | ({} if is_example else READING_OPTIONS),
        "steps": preparation["steps"],
        "model": analysis["model"] and _migrate_model_spec(analysis["model"]),
        "kept": [
            named | preparation | {"model": _migrate_model_spec(named["model"])} for named in analysis["kept"]
        ],
    }


def _unlink_computed_columns(steps: list[Document], analysis: Document) -> list[Document]:
    """Return `steps` such that `.` includes the columns linked to a response, as it did in version 1."""
    computations = [step for step in steps if step["kind"] == "compute"]
    specs = filter(None, [analysis["model"], *(named["model"] for named in analysis["kept"])])
    sides = (spec["formula"].partition("~") for spec in specs)
    # Words are compared rather than parsed names: unlinking too many steps changes no stored model.
    response_words = {
        word for response, _tilde, terms in sides if "." in terms for word in _find_words(response)
    }
    if all(
        response_words.isdisjoint(_find_words(f"{step['column']} {step['expression']}"))
        for step in computations
    ):
        return steps
    return [step | {"linked": False} if step in computations else step for step in steps]


def _find_words(text: str) -> list[str]:
    return re.findall(r"\w+", text)


def _migrate_step(step: Document) -> Document:
    step = step | {
        name: migrate_expression(step[name]) for name in ("condition", "expression") if name in step
    }
    if step["kind"] == "set_kind" and step["to"] != "category":
        step["keep_label"] = True
    if step["kind"] == "set_kind" and step["to"] == "number":
        step["censored"] = "missing"
    return step | STEP_FIELDS.get(step["kind"], {})


def _migrate_model_spec(spec: Document) -> Document:
    method = spec["method"]
    options = {name: spec[name] for name in _USED_OPTIONS[method]}
    for name, covariance in (("cluster", "cluster"), ("lags", "hac")):
        if name in options and spec["covariance"] != covariance:
            options[name] = None
    # Version 1 took the rows of Newey-West errors in the table's order, whatever its date columns.
    if options.get("covariance") == "hac":
        options["covariance"] = "hac_rows"
    # Version 1 drew the folds from the groups in the order of their labels.
    if options.get("groups") is not None:
        options["group_order"] = "label"
    return {
        "formula": migrate_formula(spec["formula"]),
        "method": method,
        "options": options | MODEL_OPTIONS.get(method, {}),
    }


def _migrate_fitted_model(model: Document, source: Document) -> Document:
    variables = [_migrate_variable(variable) for variable in model["design"]["variables"]]
    # The units of delimited text are the same under both rules: 20% is 20. A workbook gave 0.2.
    is_delimited = source["kind"] == "example" or re.search(_DELIMITED_NAME_PATTERN, source["name"])
    columns = [column | {"date_system": 1900, "integer_dtype": ""} for column in model["reading"]["columns"]]
    texts = [variable["text"] for variable in model["design"]["variables"] if not isinstance(variable, str)]
    changed_texts = [text for text in texts if migrate_formula(text) != text]
    response = migrate_formula(model["design"]["response"])
    return model | {
        "coefficients": [
            [migrate_coefficient_name(name, changed_texts), estimate]
            for name, estimate in model["coefficients"]
        ],
        "design": model["design"] | {"variables": variables, "response": response},
        "reading": model["reading"] | {"columns": columns, "reader_version": 2 if is_delimited else 1},
    }


def _migrate_variable(variable: str | Document) -> str | Document:
    if isinstance(variable, str):
        return variable
    state = {} if variable["centre"] is None else {"centre": variable["centre"]}
    return {name: variable[name] for name in ("columns", "levels")} | {
        "text": migrate_formula(variable["text"]),
        "state": state,
    }
