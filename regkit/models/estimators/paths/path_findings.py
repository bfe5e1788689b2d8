"""Plain-language findings about a path and the model chosen from it."""

import numpy as np
import pandas as pd

from regkit.messages import Message, _, ngettext
from regkit.models.estimators.paths.path import Path
from regkit.models.estimators.paths.path_model import PathModel

MAX_LISTED_TERMS = 3
# A term selected in at least this fraction of the subsamples is reported as stable.
MIN_STABLE_FREQUENCY = 0.8


def get_reference_path(path: Path, model: PathModel) -> Path:
    """Return the path whose errors `model` is compared with: the relaxed path for a relaxed model."""
    return path.relaxed if model.relaxed else path


def has_signal(path: Path) -> bool:
    """Return whether `path` lacks the `no_signal` note, which marks a path no better than the mean."""
    return all(note.code != "no_signal" for note in path.notes)


def build_path_findings(path: Path, model: PathModel | None = None) -> list[Message]:
    """Describe `model` (by default the best): its performance, its tuning value and its largest terms."""
    model = model or path.at()
    path = get_reference_path(path, model)
    if not has_signal(path):
        no_signal_message = _(
            "Nothing here predicts {response} reliably: on held-out rows, no model does clearly better "
            "than always guessing the mean.",
            response=path.design.response,
        )
        return [no_signal_message, *([_("The coefficients shown may well be chance.")] if model.kept else [])]
    return [
        finding
        for finding in (
            _describe_performance(model),
            _describe_tuning_value(path, model),
            _describe_largest_terms(model),
        )
        if finding
    ]


def _describe_performance(model: PathModel) -> Message:
    statistics, term_count = model.statistics, len(model.equation.slopes)
    method_label = model.estimator.describe_method()
    message_arguments = {
        "where": model.path.format_value(model.value),
        "method": method_label,
        "response": model.design.response,
    }
    if not statistics["kept"]:
        return _(
            "With {where}, {method} keeps no term, and so says nothing about {response}.", **message_arguments
        )
    if "cv_mse" in statistics:
        error_description = _(
            "a held-out RMSE of {rmse} (R² {r2})",
            rmse=statistics["cv_mse"] ** 0.5,
            r2=statistics["cv_r2"],
        )
    else:
        error_description = _("an R² of {r2} on the rows it was fitted to", r2=statistics["r2"])
    if model.estimator.capabilities.sparse and term_count > 1:
        return ngettext(
            "With {where}, {method} keeps {n} term of {total} and predicts {response} with {error}.",
            "With {where}, {method} keeps {n} terms of {total} and predicts {response} with {error}.",
            int(statistics["kept"]),
            total=term_count,
            error=error_description,
            **message_arguments,
        )
    return _(
        "With {where}, {method} predicts {response} with {error}.",
        error=error_description,
        **message_arguments,
    )


def _describe_tuning_value(path: Path, model: PathModel) -> Message | None:
    """Compare the cross-validated error of `model` with the minimum on `path`."""
    validation = path.tuned.validation
    if path.parameter == "components" and len(path.design.names) == 1:
        return _("With a single term, this is least squares.")
    if not validation or len(path.values) == 1:
        return None
    best_label, min_mse = path.format_value(path.best), validation.mse[validation.best_index]
    if model.value == path.best:
        if validation.one_se_index == validation.best_index:
            return _("This is the least error on the path.")
        return _(
            "This is the least error; a simpler model ({simple}) is within one standard error of it.",
            simple=path.format_value(path.one_se),
        )
    if model.value == path.one_se:
        return _(
            "This is the simplest model within one standard error of the best ({best}).", best=best_label
        )
    model_mse = model.statistics["cv_mse"]
    if model_mse <= min_mse + validation.mse_se[validation.best_index]:
        return _("This is within one standard error of the best ({best}).", best=best_label)
    if model.value > path.best if path.parameter == "penalty" else model.value < path.best:
        return _(
            "This model is too simple: with {best}, the error falls to {rmse}.",
            best=best_label,
            rmse=min_mse**0.5,
        )
    return _(
        "This model overfits: with {best}, the error falls to {rmse}.", best=best_label, rmse=min_mse**0.5
    )


def find_largest_terms(model: PathModel, count: int) -> list[str]:
    """Return up to `count` selected terms, by decreasing magnitude of standardised coefficient."""
    magnitudes = np.abs(model.standardized.to_numpy())
    return [model.design.names[j] for j in np.argsort(-magnitudes, kind="stable")[:count] if magnitudes[j]]


def _describe_largest_terms(model: PathModel) -> Message | None:
    coefficients, names = model.standardized, find_largest_terms(model, MAX_LISTED_TERMS)
    if len(coefficients) == 1 or not names:
        return None
    terms = [_("{term} ({size})", term=name, size=coefficients[name]) for name in names]
    return ngettext(
        "The largest coefficient, per standard deviation of the predictor, is that of {terms}.",
        "The largest coefficients, per standard deviation of the predictor, are those of {terms}.",
        len(terms),
        terms=terms,
    )


def build_stability_findings(path: Path, model: PathModel, table: pd.DataFrame) -> list[Message]:
    """Describe `table`, the result of `path.stability` at the penalty of `model`."""
    if not has_signal(get_reference_path(path, model)):
        return [_("None: since no model here predicts held-out rows, even a frequent term may be chance.")]
    stable_mask = table["frequency"] >= MIN_STABLE_FREQUENCY
    stable_terms = table.index[stable_mask].tolist()
    substitutable_terms = table.index[
        ~stable_mask & table["kept"] & (table["with_stand_ins"] >= MIN_STABLE_FREQUENCY)
    ].tolist()
    messages = [
        _(
            "Kept in at least {share:%} of the subsamples: {terms}.",
            share=MIN_STABLE_FREQUENCY,
            terms=stable_terms,
        )
        if stable_terms
        else _("No term is kept in {share:%} of the subsamples.", share=MIN_STABLE_FREQUENCY)
    ]
    if substitutable_terms:
        message = ngettext(
            "{terms} is often replaced by a correlated term: trust the group rather than this one member.",
            "{terms} are often replaced by correlated terms: trust their groups rather than these members.",
            len(substitutable_terms),
            terms=substitutable_terms,
        )
        messages.append(message)
    term_count = len(model.equation.slopes)
    if term_count > 1 and (selected_fraction := table["frequency"].sum() / term_count) > 0.7:
        messages.append(
            _(
                "But this penalty keeps {share:%} of all terms on average, useful or not: "
                "a larger one tells them apart better.",
                share=selected_fraction,
            )
        )
    return messages


def build_l1_ratio_findings(table: pd.DataFrame) -> list[Message]:
    """Describe `table`, the result of `compare_l1_ratios`."""
    best_ratio = table["cv_mse"].idxmin()
    best_row = table.loc[best_ratio]
    messages = [_("The held-out error is least with an L1 ratio of {ratio}.", ratio=best_ratio)]
    if table["cv_mse"].max() <= best_row["cv_mse"] + best_row["cv_mse_se"]:
        messages.append(
            _("All the mixtures are within one standard error of it, so the choice matters little.")
        )
    return messages


def build_variance_finding(variance_explained: pd.DataFrame, model: PathModel) -> Message:
    """Describe the variance that the components of `model` explain, from its path's `variance_explained`."""
    return ngettext(
        "The first component holds {x:%} of the variance of the predictors, and explains {y:%} of that of "
        "{response} on the rows it was fitted to.",
        "The first {n} components hold {x:%} of the variance of the predictors, and explain {y:%} of that of "
        "{response} on the rows they were fitted to.",
        model.value,
        x=min(variance_explained["x_cumulative"][model.value].round(12), 1.0),
        y=min(variance_explained["y_cumulative"][model.value].round(12), 1.0),
        response=model.design.response,
    )
