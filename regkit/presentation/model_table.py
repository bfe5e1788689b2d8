"""The table for a paper: models side by side, independent of the file format."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from numbers import Real
from typing import NamedTuple

from babel.numbers import format_decimal

from regkit.design import INTERCEPT
from regkit.messages import Message, RegkitError, _, build_unknown_name_error, format_number, get_language
from regkit.models.estimators.least_squares.covariance import Covariance
from regkit.models.estimators.least_squares.covariance_kinds import COVARIANCES, NEWEY_WEST_KINDS
from regkit.models.estimators.least_squares.estimator import LeastSquares
from regkit.models.estimators.least_squares.fit import SELECTION_NOTE, Fit
from regkit.models.estimators.m_estimation.fit import MFit
from regkit.models.model import Model

DEFAULT_STAR_THRESHOLDS = (0.05, 0.01, 0.001)
DEFAULT_DIGITS, MAX_DIGITS = 3, 12
MAX_COEFFICIENT_COUNT = 2000
# Word allows 63 columns.
MAX_MODEL_COUNT = 60

type TermSelection = Sequence[str] | Mapping[str, str] | None


class Cell(NamedTuple):
    """The display `text` of a cell, its unrounded `value` if it is a number, and its significance stars."""

    text: str = ""
    value: float | None = None
    stars: str = ""


type Row = list[Cell]


@dataclass(frozen=True)
class ModelTable:
    """Blocks of rows in the current language. A row has a label, then one cell for each model.

    The first block is the header, and a rule separates the blocks. `notes` hold no user text.
    """

    blocks: list[list[Row]]
    notes: list[str]

    @property
    def rows(self) -> list[Row]:
        return list(chain.from_iterable(self.blocks))

    @property
    def model_count(self) -> int:
        return len(self.blocks[0][0]) - 1


def build_model_table(
    models: Mapping[str, Model],
    terms: TermSelection = None,
    stars: bool | Sequence[float] = False,
    digits: int = DEFAULT_DIGITS,
) -> ModelTable:
    """Return the table of `models`. `write_tables` documents `terms`, `stars` and `digits`."""
    if type(digits) is not int or not 1 <= digits <= MAX_DIGITS:
        message = _(
            "digits must be an integer from 1 to {limit}, not {value}.", limit=MAX_DIGITS, value=repr(digits)
        )
        raise RegkitError(message)
    thresholds, labels = _validate_stars(stars), _select_coefficients(models, terms)
    if len(labels) > MAX_COEFFICIENT_COUNT or len(models) > MAX_MODEL_COUNT:
        raise RegkitError(
            _(
                "A table holds up to {limit} coefficients and {model_limit} models, not {count} and "
                "{model_count}. Choose the terms to show.",
                limit=MAX_COEFFICIENT_COUNT,
                model_limit=MAX_MODEL_COUNT,
                count=len(labels),
                model_count=len(models),
            )
        )
    fits = list(models.values())
    blocks = [
        [
            _build_text_row("", list(models)),
            _build_text_row(_("Response"), [fit.design.response for fit in fits]),
        ],
        list(_generate_estimate_rows(fits, labels, thresholds, digits)),
        [row for row in _generate_specification_rows(fits, labels) if _has_values(row)],
        list(_generate_statistic_rows(fits, digits)),
    ]
    return ModelTable(list(filter(None, blocks)), list(map(str, _generate_notes(fits, thresholds))))


def replace_control_characters(text: str) -> str:
    """Return `text` with a space for each line break and each character that XML forbids."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ufffe\uffff]", " ", text)


def list_term_labels(models: Mapping[str, Model]) -> list[str]:
    """Return the labels of the intercept and of the terms that have a coefficient in any of `models`."""
    return list(_map_terms_to_coefficients(models))


def _map_terms_to_coefficients(models: Mapping[str, Model]) -> dict[str, list[str]]:
    """Return the coefficient names of each term. The levels of a factor are adjacent across models."""
    names_by_term: dict[str, dict[str, None]] = {INTERCEPT: {}}
    for model in models.values():
        design = model.design
        term_by_name = {
            design.names[index]: term for term, span in design.term_columns.items() for index in span
        }
        for name in model.coefficients.index:
            names_by_term.setdefault(term_by_name.get(name, name), {})[name] = None
    return {term: list(names) for term, names in names_by_term.items() if names}


def _select_coefficients(models: Mapping[str, Model], terms: TermSelection) -> dict[str, str]:
    """Return the row label of each selected coefficient, in display order."""
    names_by_term = _map_terms_to_coefficients(models)
    choices = {name: [name] for names in names_by_term.values() for name in names} | names_by_term
    labels: dict[str, str] = {}
    for term in names_by_term if terms is None else [terms] if isinstance(terms, str) else terms:
        if term not in choices:
            raise build_unknown_name_error(_("No model has the term {name}.", name=term), str(term), choices)
        default_label = _("Intercept") if term == INTERCEPT else term
        label = str(terms[term] if isinstance(terms, Mapping) else default_label)
        for name in choices[term]:
            if name.startswith(term):
                labels[name] = label + name.removeprefix(term)
            else:
                labels[name] = name if label == term else f"{label} ({name})"
    return labels


def _validate_stars(stars: object) -> list[float]:
    """Return the p-value thresholds that `stars` stands for, in decreasing order."""
    if isinstance(stars, bool):
        return list(DEFAULT_STAR_THRESHOLDS) if stars else []
    if isinstance(stars, list | tuple) and all(
        isinstance(value, Real) and 0 < float(value) < 1 for value in stars
    ):
        return sorted(set(stars), reverse=True)
    raise RegkitError(
        _("stars must be True, False or a list of p-values between 0 and 1, not {value}.", value=repr(stars))
    )


def _has_values(row: Row) -> bool:
    return any(cell.text for cell in row[1:])


def _build_text_row(label: Message | str, texts: Sequence[Message | str | None]) -> Row:
    return [Cell(replace_control_characters(str(text or ""))) for text in (label, *texts)]


def _build_flag_rows(label: Message, flags: Sequence[bool]) -> list[Row]:
    return [_build_text_row(label, [_("Yes") if flag else _("No") for flag in flags])] * any(flags)


def _build_number_row(label: Message, values: Sequence[float | None]) -> Row:
    cells = [Cell() if value is None else Cell(format_number(value, 15), value) for value in values]
    return _build_text_row(label, []) + cells


def _generate_estimate_rows(
    models: Sequence[Model], labels: Mapping[str, str], thresholds: Sequence[float], digits: int
) -> Iterator[Row]:
    """Yield each coefficient's estimates, then its standard errors if any model has one."""
    # The constant of a nonlinear model is not comparable to an intercept.
    tables: list[dict[str, dict[str, float]]] = [
        model.coefficients.to_dict("index") if model.estimator.capabilities.linear else {} for model in models
    ]
    for name, label in labels.items():
        estimates, errors = _build_text_row(label, []), [Cell()]
        for table in tables:
            values = table.get(name, {})
            estimate, error, p_value = (
                values.get(key, math.nan) for key in ("estimate", "std_error", "p_value")
            )
            stars = "*" * sum(p_value < threshold for threshold in thresholds)
            value = estimate if math.isfinite(estimate) else None
            estimates.append(Cell(format_number(estimate, digits), value, stars) if values else Cell())
            errors.append(
                Cell(f"({format_number(error, digits)})", error) if math.isfinite(error) else Cell()
            )
        yield from (row for row in (estimates, errors) if _has_values(row))


def _describe_covariance(model: Model) -> Message | None:
    if isinstance(model, MFit):
        return model.format_errors_label()
    if not isinstance(covariance := getattr(model, "covariance", None), Covariance):
        return None
    # The clusters have their own rows.
    kind = covariance.kind if covariance.bootstrap_seed is None else "bootstrap"
    return covariance.format_label(model.sample) if kind in NEWEY_WEST_KINDS else COVARIANCES[str(kind)]


def _is_selected(model: Model) -> bool:
    return SELECTION_NOTE in model.notes


def _has_hidden_terms(model: Model, labels: Mapping[str, str]) -> bool:
    """Return whether `model` has a slope outside `labels`, or a curve, which has no single coefficient."""
    hidden_names = set(model.coefficients.index) - {INTERCEPT, *labels}
    return bool(hidden_names) or not model.estimator.capabilities.linear


def _generate_specification_rows(models: Sequence[Model], labels: Mapping[str, str]) -> Iterator[Row]:
    yield from _build_flag_rows(_("Other terms"), [_has_hidden_terms(model, labels) for model in models])
    for name in dict.fromkeys(chain.from_iterable(model.absorbed_factors for model in models)):
        flags = [name in model.absorbed_factors for model in models]
        yield from _build_flag_rows(_("Fixed effects ({name})", name=name), flags)
    if any(model.method != LeastSquares.name for model in models):
        yield _build_text_row(_("Method"), [model.estimator.label for model in models])
        yield _build_number_row(_("Quantile"), [model.statistics.get("quantile") for model in models])
        yield _build_text_row(_("Tuning"), [model.describe_tuning() for model in models])
    yield from _build_flag_rows(_("Terms picked by a search"), list(map(_is_selected, models)))
    yield _build_text_row(_("Weights"), [model.sample.weights for model in models])
    yield _build_text_row(_("Standard errors"), list(map(_describe_covariance, models)))
    for name in dict.fromkeys(chain.from_iterable(model.clusters for model in models)):
        yield _build_number_row(
            _("Clusters ({name})", name=name), [model.clusters.get(name) for model in models]
        )


def _collect_r2_values(model: Model) -> dict[str, float]:
    """Return the finite R² statistics of `model` by label. Without a constant, they are not comparable."""
    labels = {
        "r2": _("R²"),
        "adj_r2": _("Adjusted R²"),
        "r2_within": _("Within R²"),
    }
    # The R² of squared errors does not measure what these estimators minimise.
    own_labels = {"pseudo_r2": _("Pseudo-R²"), "robust_r2": _("Robust R²")}
    if own_labels.keys() & model.statistics.keys():
        labels = own_labels
    if isinstance(model, Fit) and not model.design.formula.spans_constant:
        labels = {"r2": _("Uncentred R²")}
    values = {str(label): model.statistics.get(name, math.nan) for name, label in labels.items()}
    return {label: value for label, value in values.items() if math.isfinite(value)}


def _generate_statistic_rows(models: Sequence[Model], digits: int) -> Iterator[Row]:
    def format_r2(value: float | None) -> Cell:
        if value is None:
            return Cell()
        return Cell(
            format_decimal(value, "0." + "0" * digits, locale=get_language()).replace("-", "−"), value
        )

    yield _build_number_row(_("Observations"), [model.statistics["n"] for model in models])
    statistics = list(map(_collect_r2_values, models))
    for label in dict.fromkeys(chain.from_iterable(statistics)):
        yield [Cell(label), *(format_r2(values.get(label)) for values in statistics)]


def _generate_notes(models: Sequence[Model], thresholds: Sequence[float]) -> Iterator[Message | str]:
    if any(model.estimator.capabilities.standard_errors for model in models):
        yield _("Standard errors in parentheses.")
        if thresholds:
            yield "  ".join(
                f"{'*' * count} p < {format_number(threshold)}"
                for count, threshold in enumerate(thresholds, 1)
            )
    if any(map(_is_selected, models)):
        yield SELECTION_NOTE.message
