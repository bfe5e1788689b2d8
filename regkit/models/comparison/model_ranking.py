"""Ranking of models by held-out error on common folds, with a recommendation."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from regkit.messages import Message, _
from regkit.models.estimators.registry import ESTIMATORS
from regkit.models.validation.held_out import FoldErrors

# As fractions of the smallest RMSE: a difference below the first is always a tie, above the second never.
NEGLIGIBLE_RELATIVE_DIFFERENCE = 0.002
MAX_TIED_RELATIVE_DIFFERENCE = 0.1


def build_complexity_key(
    degrees_of_freedom: float, method: str, component_count: float = 0
) -> tuple[float, ...]:
    """Return the key that sorts models from the simplest.

    The degrees of freedom are rounded first, or ridge would always precede least squares on the same terms.
    """
    return round(degrees_of_freedom), list(ESTIMATORS).index(method), degrees_of_freedom, component_count


@dataclass(frozen=True, eq=False)
class ModelRanking:
    """Models ranked by held-out RMSE.

    `table` has, by model: held-out `rmse`, `mae` and `held_out_r2`; the `difference` from the smallest RMSE,
    with its interval; and `too_close`, which marks a tie with the best model.
    """

    table: pd.DataFrame
    best: str
    # The simplest of the models tied with the best.
    recommended: str
    labels: Mapping[str, Message | str]
    level: float
    # The number of rows with a held-out prediction.
    held_out_row_count: int
    test_fold_count: int

    @classmethod
    def from_errors(
        cls,
        errors: FoldErrors,
        labels: Mapping[str, Message | str],
        compute_complexity: Callable[[int], tuple[float, ...]],
        level: float,
    ) -> ModelRanking:
        """Rank the models in `errors`, with paired t intervals at `level`.

        `compute_complexity` gives a sort key for a model's index. It is called only to break a tie.
        """
        test_fold_mask = errors.weights > 0
        fold_weights = errors.weights[test_fold_mask] / errors.weights.sum()
        fold_mse = errors.squared[test_fold_mask] / errors.weights[test_fold_mask, None]
        rmse = np.sqrt(fold_weights @ fold_mse)
        rmse[~np.isfinite(rmse)] = np.nan
        best_index = int(np.argmin(np.nan_to_num(rmse, nan=np.inf)))
        # Paired differences remove the fold effect common to all models. √a − √b = (a − b) / (√a + √b).
        with np.errstate(invalid="ignore"):
            fold_differences = (fold_mse - fold_mse[:, [best_index]]) / np.maximum(
                rmse + rmse[best_index], 1e-300
            )
            difference, df = rmse - rmse[best_index], len(fold_weights) - 1 or np.nan
            margin = stdtrit(df, (1 + level) / 2) * np.sqrt(
                fold_weights @ (fold_differences - difference) ** 2 / df
            )
        assert errors.response_moments is not None
        rounding_tolerance = 1e-7 * np.sqrt(
            errors.response_moments.cross_products[-1, -1] / errors.response_moments.total_weight
        )
        tie_mask = difference <= np.fmax(
            NEGLIGIBLE_RELATIVE_DIFFERENCE * rmse[best_index] + rounding_tolerance,
            np.minimum(margin, MAX_TIED_RELATIVE_DIFFERENCE * rmse[best_index]),
        )
        tie_mask[best_index] = True
        columns = {
            "rmse": rmse,
            "mae": errors.absolute.sum(axis=0) / errors.weights.sum(),
            "held_out_r2": errors.r2,
            "difference": difference,
            "difference_low": difference - margin,
            "difference_high": difference + margin,
            "too_close": tie_mask,
        }
        names = list(labels)
        tied_indices, simplest_index = np.flatnonzero(tie_mask).tolist(), best_index
        if len(tied_indices) > 1:
            simplest_index = min(tied_indices, key=lambda index: (compute_complexity(index), rmse[index]))
        table = pd.DataFrame(columns, pd.Index(names, name="model"))
        return cls(
            table,
            names[best_index],
            names[simplest_index],
            labels,
            level,
            errors.response_moments.n,
            len(fold_weights),
        )

    def findings(self) -> list[Message]:
        """Return the recommendation, its held-out errors, and the models that could not be ranked."""
        table, labels = self.table, self.labels
        recommended_row, other_rows = table.loc[self.recommended], table.drop(self.best).dropna(subset="rmse")
        metrics_message = _(
            "Its held-out RMSE is {rmse:4}, and its held-out R² {r2}.",
            rmse=recommended_row["rmse"],
            r2=recommended_row["held_out_r2"],
        )
        unscored_labels = [labels[name] for name in table.index[table["rmse"].isna()]]
        unscored_messages = [
            _("Not ranked, because some predictions are infinite: {names}.", names=unscored_labels)
        ] * bool(unscored_labels)
        if other_rows.empty:
            return [_("{name}:", name=labels[self.best]), metrics_message, *unscored_messages]
        if other_rows["too_close"].any():
            tied_labels = [labels[name] for name in table.index[table["too_close"]]]
            recommendation = _(
                "Too close to call between {names}: take the simplest, {name}.",
                names=tied_labels if len(tied_labels) < 4 else _("{count} models", count=len(tied_labels)),
                name=labels[self.recommended],
            )
        elif (other_rows["difference_low"] > 0).all():
            recommendation = _(
                "{name} predicts best, by more than chance would explain.", name=labels[self.best]
            )
        else:
            recommendation = _(
                "{name} predicts best, by a wide margin that varies much from fold to fold.",
                name=labels[self.best],
            )
        return [recommendation, metrics_message, *unscored_messages]

    def to_display_table(self) -> pd.DataFrame:
        """Return the numeric columns of `table`, indexed by display label."""
        table = self.table.drop(columns="too_close")
        # Round the differences to one more decimal place than the displayed RMSE.
        decimals = 4 - int(np.floor(np.log10(np.fmax(table["rmse"].min(), 1e-200))))
        table = table.round(dict.fromkeys(["difference", "difference_low", "difference_high"], decimals))
        return table.set_axis(pd.Index([str(label) for label in self.labels.values()], name="model"))
