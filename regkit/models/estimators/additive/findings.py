"""Sentences on the accuracy and the terms of an additive model."""

from regkit.messages import Message, _, ngettext
from regkit.models.estimators.additive.equation import AdditiveEquation
from regkit.models.estimators.additive.held_out import HeldOutErrors

NAMED_COLUMN_COUNT = 3
# A difference is clear from this many standard errors, and this share of the error.
MIN_STANDARD_ERRORS, MIN_RELATIVE_DIFFERENCE = 2, 0.01


def describe_accuracy(
    response: str, errors: HeldOutErrors | None, straight: HeldOutErrors | None
) -> list[Message]:
    """State the held-out `errors`, and how they compare with those of `straight` lines."""
    if errors is None:
        return [_("There are too few rows, groups or times to measure the error on new rows.")]
    rmse = errors.mse**0.5
    messages = [
        _(
            "On rows it has not seen, the model predicts {name} with a typical error of {rmse:4} (R² {r2}).",
            name=response,
            rmse=rmse,
            r2=errors.r2,
        )
    ]
    if straight is None:
        return messages
    straight_rmse, advantage = straight.mse**0.5, errors.compute_advantage(straight)
    gain = 1 - rmse / straight_rmse if straight_rmse else 0.0
    if abs(advantage) < MIN_STANDARD_ERRORS or abs(gain) < MIN_RELATIVE_DIFFERENCE:
        comparison = _("That is not clearly different from straight lines ({rmse:4}).", rmse=straight_rmse)
    elif gain > 0:
        comparison = _(
            "That is {gain:%} less than with straight lines ({rmse:4}).",
            gain=round(gain, 2),
            rmse=straight_rmse,
        )
    else:
        comparison = _("Straight lines do better here ({rmse:4}).", rmse=straight_rmse)
    return [*messages, comparison]


def describe_terms(equation: AdditiveEquation, kept_columns: list[str]) -> list[Message]:
    """Name the most important columns, the strongest interaction and the columns that were dropped."""
    names = kept_columns[:NAMED_COLUMN_COUNT]
    messages = [_("The prediction depends most on {names}.", names=names)]
    if pairs := [term for term in equation.terms if len(term.axes) > 1]:
        first, second = (feature.label for feature in equation.get_features(pairs[0]))
        messages.append(
            _(
                "The strongest interaction: the effect of {first} depends on {second}.",
                first=first,
                second=second,
            )
        )
    if dropped := [
        name for name in equation.feature_map.design.formula.predictors if name not in kept_columns
    ]:
        messages.append(
            ngettext(
                "{n} column adds nothing clear to the others, and was dropped: {names}.",
                "{n} columns add nothing clear to the others, and were dropped: {names}.",
                len(dropped),
                names=dropped,
            )
        )
    return messages
