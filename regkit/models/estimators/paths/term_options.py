"""Resolve the options that name terms, `unpenalized` and `signs`, to columns of the design."""

from collections.abc import Collection, Iterable

from regkit.design import Design, ModelFrame
from regkit.design.formula import count_variable_columns
from regkit.messages import RegkitError, _, build_unknown_name_error
from regkit.models.estimators.signs import SIGN_VALUES, TermSigns, build_sign_conflict_error


def match_label(label: str, labels: Collection[str]) -> str | None:
    """Return the item of `labels` equal to `label`, ignoring spaces and the order within an interaction."""
    if label in labels:
        return label
    parts = sorted(label.replace(" ", "").split(":"))
    return next((key for key in labels if sorted(key.replace(" ", "").split(":")) == parts), None)


def resolve_unpenalized_columns(unpenalized: Iterable[str], model_frame: ModelFrame) -> tuple[int, ...]:
    """Return the sorted indices of the design columns of the terms named in `unpenalized`."""
    if not unpenalized:
        return ()
    columns: set[int] = set()
    spans = model_frame.design.term_columns
    for label in unpenalized:
        if (term_label := match_label(label, spans)) is None:
            raise build_unknown_name_error(
                _("The formula has no term named {name} to leave unpenalised.", name=label), label, spans
            )
        columns.update(spans[term_label])
    if columns and len(columns) == sum(model_frame.design.term_widths):
        raise RegkitError(_("Every term is unpenalised, which is least squares. Penalise at least one."))
    if len(columns) >= model_frame.n - 1 and columns:
        raise RegkitError(_("There are too few rows for {count} unpenalised terms.", count=len(columns)))
    return tuple(sorted(columns))


def resolve_column_signs(signs: TermSigns, design: Design) -> tuple[tuple[int, int], ...]:
    """Return the sorted (column index, ±1) pairs of `signs`, whose keys name terms or coefficients."""
    if not signs:
        return ()
    terms = dict(zip(design.term_columns, design.formula.terms, strict=True))
    spans = {name: range(j, j + 1) for j, name in enumerate(design.names)} | design.term_columns
    column_signs: dict[int, int] = {}
    for label, sign in signs.items():
        if (key := match_label(label, spans)) is None:
            message = _("signs names {name}, which is not a term of the formula.", name=label[:80])
            raise build_unknown_name_error(message, label, spans)
        if any(count_variable_columns(variable) > 1 for variable in terms.get(key, ())):
            message = _(
                "signs cannot constrain {name}, whose direction depends on several coefficients. "
                "Name one of them, such as {coefficient}.",
                name=key,
                coefficient=design.names[spans[key].start],
            )
            raise RegkitError(message)
        for column in spans[key]:
            if column_signs.setdefault(column, SIGN_VALUES[sign]) != SIGN_VALUES[sign]:
                raise build_sign_conflict_error(design.names[column])
    return tuple(sorted(column_signs.items()))
