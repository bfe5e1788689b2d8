"""A fitted additive model."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

import pandas as pd

from regkit.design import INTERCEPT, ModelFrame
from regkit.messages import Message, Note, RegkitError, _, build_unknown_name_error
from regkit.models.estimators.additive.curves import (
    SHAPE_LABELS,
    classify_shape,
    count_surface_rows,
    tabulate_curve,
    tabulate_surface,
)
from regkit.models.estimators.additive.equation import AdditiveEquation
from regkit.models.estimators.additive.findings import describe_accuracy, describe_terms
from regkit.models.estimators.additive.held_out import FOLD_COUNT, HeldOutErrors, fit_straight_lines
from regkit.models.estimators.additive.spline_formula import build_spline_formula
from regkit.models.estimators.base import Estimator
from regkit.models.model import Model
from regkit.models.prediction.intervals import validate_level
from regkit.models.printing import Printout
from regkit.models.printing.cells import COEFFICIENT_COLUMNS
from regkit.models.validation.cross_validation import CrossValidation
from regkit.models.validation.folds import plan_folds
from regkit.models.validation.optimism import build_optimism_notes
from regkit.progress_bar import show_progress_bar
from regkit.solvers import Array
from regkit.solvers.additive.grid import GridFunction

# Shapes and level shares are measured on evenly spaced rows beyond this count.
MAX_SHAPE_ROWS = 50_000
# The folds that are refitted to check whether random folds flatter the model.
OPTIMISM_TEST_FOLDS = 3


class AdditiveModel(Model):
    """The result of `fit_additive`. Held-out errors and intervals cost refits, made on first use."""

    equation: AdditiveEquation  # type: ignore[assignment]

    def __init__(self, estimator: Estimator, model_frame: ModelFrame, equation: Any) -> None:
        super().__init__(estimator, model_frame, equation)

    @cached_property
    def functions(self) -> dict[str, GridFunction]:
        """The terms by label, the most important first."""
        equation = self.equation
        return {":".join(f.label for f in equation.get_features(term)): term for term in equation.terms}

    @cached_property
    def feature_matrix(self) -> Array:
        return self.equation.feature_map.encode(self.sample.rows.x)

    @cached_property
    def importance(self) -> pd.Series:
        """The standard deviation of each term's effect over the fitted rows, in the response's units."""
        values = [term.importance for term in self.functions.values()]
        return pd.Series(values, pd.Index(list(self.functions), name="term"), float, "importance")

    @cached_property
    def terms(self) -> pd.DataFrame:
        """The `importance` and the `shape` of each term kept."""
        x = self.feature_matrix[:: -(-len(self.feature_matrix) // MAX_SHAPE_ROWS)]
        return self.importance.to_frame().assign(
            shape=[classify_shape(t, x) for t in self.functions.values()]
        )

    @cached_property
    def kept(self) -> list[str]:
        """The columns that some term uses, the most important first."""
        features = (feature for term in self.equation.terms for feature in self.equation.get_features(term))
        return list({name: None for feature in features for name in feature.columns})

    @cached_property
    def coefficients(self) -> pd.DataFrame:
        """The intercept alone, which is the average fitted value: a curve has no single coefficient."""
        table = pd.DataFrame({"estimate": [self.equation.intercept]}, pd.Index([INTERCEPT], name="term"))
        return table.reindex(columns=COEFFICIENT_COLUMNS)

    def compute_curve(self, term: str, level: float = 0.95) -> pd.DataFrame:
        """Return what one term adds to the average prediction.

        Parameters
        ----------
        term : str
            A label in `terms`: a column, or `a:b` for an interaction.
        level : float, default 0.95
            The probability of the pointwise band, given the terms and the smoothness that were selected.

        Returns
        -------
        DataFrame
            `effect`, `ci_low` and `ci_high` by value or level, and last for a missing value if there are any.
            For an interaction, the effect by value of its first column (index) and of its second (columns).
        """
        if term not in self.functions:
            message = _("The model kept no term named {name}.", name=str(term)[:80])
            raise build_unknown_name_error(message, str(term), self.functions)
        function, x = self.functions[term], self.feature_matrix
        features = self.equation.get_features(function)
        if len(features) > 1:
            return tabulate_surface(function, features, self.design, x)
        return tabulate_curve(function, features[0], self.design, x, validate_level(level))

    def count_surface_rows(self, term: str) -> Array:
        """Return the number of fitted rows nearest to each cell of an interaction's `compute_curve`."""
        return count_surface_rows(self.functions[term], self.feature_matrix)

    def build_spline_formula(self) -> str:
        """Return a formula for `ols` with the main terms, and a natural spline for each that is curved."""
        return build_spline_formula(self.equation, self.terms["shape"].tolist(), self.feature_matrix)

    @cached_property
    @show_progress_bar()
    def held_out(self) -> HeldOutErrors | None:
        """None if the rows, groups or times are too few for folds."""
        with suppress(RegkitError):
            folds = plan_folds(self.sample, FOLD_COUNT, self.estimator.option_values["seed"])
            errors = HeldOutErrors(CrossValidation(self.sample, folds), self.estimator.fit_fold)
            return errors if errors.test_folds else None
        return None

    @cached_property
    @show_progress_bar()
    def straight_held_out(self) -> HeldOutErrors | None:
        """The errors of straight lines for the same columns, on the same folds."""
        return self.held_out and replace(self.held_out, fit_fold=fit_straight_lines)

    def compute_held_out_residuals(self) -> Array | None:
        return self.held_out.residuals if self.held_out else None

    @cached_property
    def statistics(self) -> Mapping[str, float]:
        """`n`, `r2`, the number of terms `kept`, their effective `df`, `cv_mse` and `cv_r2`."""
        statistics = {
            **super().statistics,
            "kept": len(self.functions),
            "df": self.equation.degrees_of_freedom,
        }
        return statistics | (
            {"cv_mse": self.held_out.mse, "cv_r2": self.held_out.r2} if self.held_out else {}
        )

    @cached_property
    def notes(self) -> tuple[Note, ...]:
        if not self.held_out:
            return self.sample.notes

        def compute_r2(cross_validation: CrossValidation) -> float:
            return HeldOutErrors(cross_validation, self.estimator.fit_fold, OPTIMISM_TEST_FOLDS).r2

        folds = self.held_out.cross_validation.folds
        optimism_notes = build_optimism_notes(self.sample, folds, self.held_out.r2, compute_r2)
        return (
            *self.sample.notes,
            *(note for note in folds.notes if note.code != "fewer_folds"),
            *optimism_notes,
        )

    def findings(self) -> list[Message]:
        """Describe the model in plain language.

        Returns
        -------
        list of Message
            The held-out error, its comparison with straight lines, and the terms that matter most.
        """
        if not self.functions:
            name = self.design.response
            return [_("No column predicts {name} better than chance, so the model is its mean.", name=name)]
        accuracy = describe_accuracy(self.design.response, self.held_out, self.straight_held_out)
        return [*accuracy, *describe_terms(self.equation, self.kept)]

    def describe_fit(self) -> list[Message]:
        validation = [self.held_out.describe()] if self.held_out else []
        return [
            *super().describe_fit(),
            *describe_accuracy(self.design.response, self.held_out, None),
            *validation,
        ]

    def build_tables(self) -> dict[str, tuple[Message, pd.DataFrame]]:
        """Return the terms, and the curves of all single columns in one table."""
        tables = {"importance": (_("Importance of each term"), self.build_display_terms())}
        curves = {
            label: self.compute_curve(label)[["effect", "ci_low", "ci_high"]]
            .rename_axis("value")
            .reset_index()
            for label, term in self.functions.items()
            if len(term.axes) == 1
        }
        if curves:
            table = pd.concat(
                {label: curve.astype({"value": object}) for label, curve in curves.items()}, names=["term"]
            )
            tables["curves"] = (_("Values of the curves"), table.droplevel(1))
        return tables

    def build_display_terms(self) -> pd.DataFrame:
        """Return `terms`, with each shape in words."""
        return self.terms.assign(shape=[SHAPE_LABELS[shape] for shape in self.terms["shape"]])

    def build_printout(self) -> Printout:
        return replace(super().build_printout(), table=self.build_display_terms())
