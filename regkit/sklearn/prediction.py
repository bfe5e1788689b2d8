"""One number for each row, as scikit-learn expects."""

import warnings
from dataclasses import dataclass, replace
from functools import cached_property
from typing import cast

import numpy as np
import pandas as pd

from regkit.design.formula import Variable
from regkit.design.values import find_numeric_columns
from regkit.limits import check_cell_count
from regkit.models.model import Model
from regkit.models.prediction.predictor import Predictor
from regkit.solvers import Array


@dataclass(eq=False)
class PointPredictor:
    """Predicts without intervals, which may need refits. Its parts are built at the first prediction."""

    model: Model

    @cached_property
    def _predictor(self) -> Predictor:
        model = self.model
        if model.design.formula.absorbed:
            return model.predictor
        return Predictor.from_parts(
            model.method,
            model.sample,
            model.equation,
            None,
            model.build_aliases(),
            model.compute_smearing_residuals,
        )

    @cached_property
    def _numeric_predictors(self) -> set[Variable] | None:
        """The predictors other than factors; None unless the equation alone predicts every clean row."""
        model, design = self.model, self.model.design
        names = set[Variable](design.formula.predictors) - design.levels.keys()
        if design.key_columns or not names <= find_numeric_columns(model.sample.table.frame).keys():
            return None
        aliases = model.build_aliases()
        return None if aliases and aliases.columns else names

    def _predict_clean_rows(self, features: pd.DataFrame) -> Array | None:
        """Return the predictions if no row needs a conversion or a rejection, else None.

        `Predictor` also flags extrapolation, which costs ten times as much.
        """
        names, design = self._numeric_predictors, self.model.design
        if names is None or not names <= find_numeric_columns(features).keys():
            return None
        values = design.read_values(features)
        if not values.compute_valid_mask().all() or any(
            not set(labels) <= set(design.levels[variable])
            for variable, (_codes, labels) in values.categorical.items()
        ):
            return None
        check_cell_count(len(features), design.column_count)
        with np.errstate(all="ignore"):
            predictions = self.model.equation(design.build_matrix(values, self.model.sample.centred))
        return predictions if np.isfinite(predictions).all() else None

    def predict(self, features: pd.DataFrame) -> Array:
        """Return the prediction for each row of `features`, or raise `ValueError` if one has none."""
        if (predictions := self._predict_clean_rows(features)) is not None:
            return predictions
        table = self._predictor.predict(features)
        if table["prediction"].hasnans and self._predictor.aliases is not None:
            # As R's predict.lm does: one rare level must not abort a cross-validation.
            reason = _describe_first_rejection(table)
            table = replace(self._predictor, aliases=None).predict(features)
            if not table["prediction"].hasnans:
                message = f"{reason}. Aliased terms count as 0, and an unseen level as the average level."
                warnings.warn(message, stacklevel=3)
        if table["prediction"].hasnans:
            raise ValueError(f"{_describe_first_rejection(table)}.")
        return cast("Array", table["prediction"].to_numpy(copy=True))


def _describe_first_rejection(table: pd.DataFrame) -> str:
    row_index = np.flatnonzero(table["prediction"].isna())[0]
    return f"The data do not determine row {row_index} of X: {table['remark'].iloc[row_index]}"
