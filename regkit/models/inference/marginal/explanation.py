"""One prediction, explained as the average prediction plus each predictor's contribution."""

from dataclasses import dataclass, replace

import pandas as pd

from regkit.messages import Message, RegkitError, _
from regkit.models.inference.marginal.contributions import compute_contributions
from regkit.models.inference.marginal.counterfactuals import FittedRows
from regkit.models.model import Model
from regkit.models.printing import format_cell, truncate_text


@dataclass(frozen=True, eq=False)
class Explanation:
    """`contributions` has the predictors that move the prediction, the largest move first."""

    response: str
    prediction: float
    contributions: pd.Series
    # The row's value of each predictor.
    values: dict[str, object]

    @property
    def average(self) -> float:
        return self.prediction - float(self.contributions.sum())

    def format_input(self, name: str) -> Message:
        """Describe the predictor `name` with its value in the row."""
        value, label = self.values[name], truncate_text(name, 24)
        if pd.isna(value):
            return _("{name} is missing", name=label)
        text = str(value).removesuffix(" 00:00:00") if isinstance(value, pd.Timestamp) else format_cell(value)
        return _("{name} = {value}", name=label, value=truncate_text(text, 20))

    def describe(self) -> list[Message]:
        """State the prediction, the average and the largest move."""
        numbers = {"name": self.response, "prediction": self.prediction, "average": self.average}
        messages = [_("{name} is predicted at {prediction:4}, against {average:4} on average.", **numbers)]
        for name, change in self.contributions.head(1).items():
            fields = {"input": self.format_input(str(name)), "change": abs(change)}
            messages.append(
                _("The largest part: {input}, which adds {change:3}.", **fields)
                if change > 0
                else _("The largest part: {input}, which takes off {change:3}.", **fields)
            )
        return messages


def explain_prediction(model: Model, prepared_row: pd.DataFrame) -> Explanation:
    """Explain the prediction for the one row of `prepared_row`, to which the steps are already applied."""
    predictor = replace(model.predictor.steady_state, steps=())
    prediction = predictor.predict_prepared(prepared_row).iloc[0]
    if pd.isna(prediction["prediction"]):
        raise RegkitError(_("The model cannot predict {name} for these values.", name=predictor.response))
    contributions = compute_contributions(predictor, FittedRows(model.sample), prepared_row).iloc[0]
    contributions = contributions[contributions != 0].sort_values(key=abs, ascending=False, kind="stable")
    values = {name: prepared_row[name].iloc[0] for name in contributions.index}
    return Explanation(model.design.response, float(prediction["prediction"]), contributions, values)
