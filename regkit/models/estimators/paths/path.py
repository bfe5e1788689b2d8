"""A family of models indexed by one tuning value."""

from functools import cached_property
from numbers import Real

import numpy as np
import pandas as pd

from regkit.design import Data
from regkit.messages import RegkitError, _
from regkit.models.estimators.paths.path_model import PathModel
from regkit.models.estimators.paths.tuned_path import TunedPath, TuningChoice
from regkit.models.printing import Printable, Printout, truncate_text


class Path(TunedPath, Printable):
    """Models ordered from the simplest to the most complex, with their cross-validation."""

    def at(self, value: TuningChoice = None, relaxed: bool = False) -> PathModel[Path]:
        """Return the model at one tuning value.

        Parameters
        ----------
        value : float, "best", "one_se" or None
            The tuning value. None means "best". A penalty off the grid is solved exactly.
        relaxed : bool
            Whether to refit the selected terms by least squares.

        Returns
        -------
        PathModel
        """
        # With `relaxed`, "best" and "one_se" are chosen by the held-out error of the relaxed fits.
        path = self.relaxed if relaxed and not isinstance(value, Real) else self
        tuning_value, searched_path = path.resolve_value(value), path
        grid_mask = np.abs(self.tuned.values - tuning_value) <= 1e-12 * tuning_value
        if not grid_mask.any():
            path = self._fit_variant(np.array([tuning_value]))
        return PathModel(path.relaxed if relaxed else path, int(grid_mask.argmax()), searched_path)

    def predict(self, new: Data, level: float = 0.95) -> pd.DataFrame:
        """Predict new rows with the model of least held-out error. For another, use `at(value).predict`.

        Parameters
        ----------
        new : DataFrame or Table
            The rows to predict.
        level : float, default 0.95
            The coverage of the intervals.

        Returns
        -------
        DataFrame
            As `Model.predict`.
        """
        return self._best_model.predict(new, level)

    @cached_property
    def _best_model(self) -> PathModel[Path]:
        return self.at()

    @property
    def relaxed(self) -> Path:
        raise RegkitError(_("Only the LASSO and the elastic net can be relaxed, since only they drop terms."))

    def build_printout(self) -> Printout:
        title = _(
            "{method}: {formula}",
            method=self.estimator.label,
            formula=truncate_text(str(self.design.formula)),
        )
        if not self.tuned.validation:
            sampled_errors = self.errors.iloc[:: -(-len(self.values) // 20)]
            return Printout(
                title, sampled_errors, [_("{n} rows, no cross-validation.", n=self.sample.n)], self.notes
            )
        table = self.estimates.loc[[self.best, self.one_se]].T.set_axis(["best", "one_se"], axis=1)
        best_model, one_se_model = self.at("best"), self.at("one_se")
        lines = [
            self.describe_validation(),
            _("Least held-out error: {model}", model=best_model.describe_performance()),
            _("Simplest within one standard error: {model}", model=one_se_model.describe_performance()),
        ]
        return Printout(title, table[table.any(axis=1)], lines, self.notes)
