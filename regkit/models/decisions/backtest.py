"""Refit a marketing mix on its earlier periods, and predict the later ones."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from regkit.design import editing
from regkit.messages import Message, RegkitError, _
from regkit.models.decisions.marketing_mix import MarketingMix, fit_constrained
from regkit.models.model import Model, to_model
from regkit.models.prediction.profiles import to_original_units
from regkit.models.printing import Printable, Printout
from regkit.progress_bar import show_progress_bar

TEST_SHARE, MIN_PERIOD_COUNT = 0.2, 15


@dataclass(frozen=True, eq=False, repr=False)
class Backtest(Printable):
    """`predictions` has `actual`, `prediction` and `without_channels` by test period, summed over groups."""

    response: str
    predictions: pd.DataFrame

    def compute_error(self, column: str = "prediction") -> float:
        """Return the absolute errors of `column` as a share of the actual outcome, both summed."""
        actual = self.predictions["actual"]
        return float((self.predictions[column] - actual).abs().sum() / actual.abs().sum())

    def findings(self) -> list[Message]:
        error, baseline_error = self.compute_error(), self.compute_error("without_channels")
        messages = [
            _(
                "Fitted on the earlier periods alone, the model misses the last {count} by {error:%} on "
                "average, against {baseline:%} without the channels.",
                count=len(self.predictions),
                error=round(error, 3),
                baseline=round(baseline_error, 3),
            )
        ]
        if error >= baseline_error:
            messages.append(_("The channels do not improve the forecast: do not rely on their returns."))
        return messages

    def build_printout(self) -> Printout:
        headings = {
            "actual": _("Actual"),
            "prediction": _("Forecast"),
            "without_channels": _("Without the channels"),
        }
        table = self.predictions.rename(columns=headings)
        if isinstance(table.index, pd.DatetimeIndex):
            table = table.set_axis(table.index.astype(str))
        return Printout(_("Backtest of {response}", response=self.response), table, self.findings())


@show_progress_bar()
def backtest_marketing_mix(mix: MarketingMix) -> Backtest:
    """Repeat the whole fit of `mix` on the first 80% of its periods, and predict the rest from their spend.

    Parameters
    ----------
    mix : MarketingMix
        The result of `analyze_marketing_mix`, for a model with a `time` column.

    Returns
    -------
    Backtest
        The `predictions`, beside those of the same model without the channels, and `findings`.
    """
    sample, formula = mix.full_model.sample, mix.full_model.design.formula
    if sample.time is None or sample.time_count < MIN_PERIOD_COUNT:
        raise RegkitError(
            _("A backtest needs a date column with at least {count} periods.", count=MIN_PERIOD_COUNT)
        )
    frame = sample.table.frame
    cutoff = sample.key_labels[sample.time][-round(TEST_SHARE * sample.time_count)]
    is_later = (frame[sample.time] >= cutoff).to_numpy(bool, na_value=False)

    def fit_earlier_rows(formula_text: str) -> Model:
        return to_model(mix.full_model.estimator.fit_formula(formula_text, frame[~is_later]))

    model, _held_models = fit_constrained(fit_earlier_rows(str(formula)), mix.channels, mix.non_negative)
    models = {
        "prediction": model,
        "without_channels": fit_earlier_rows(str(editing.without_columns(formula, mix.channels))),
    }
    actual = np.full(len(frame), np.nan)
    actual[sample.used_mask] = mix.full_model.predictor.scale.invert_values(sample.rows.y)
    columns = {"actual": actual[is_later]} | {
        name: to_original_units(model.predict(frame[is_later]))["prediction"].to_numpy()
        for name, model in models.items()
    }
    predictions = pd.DataFrame(columns, pd.Index(frame[sample.time][is_later])).dropna()
    if predictions.empty:
        raise RegkitError(_("The model of the earlier periods can predict none of the later rows."))
    return Backtest(mix.response, predictions.groupby(level=0).sum())
