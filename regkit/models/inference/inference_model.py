"""The base class of the models that have standard errors."""

from copy import copy
from functools import cached_property
from typing import Self

import pandas as pd

from regkit.messages import Message
from regkit.models.inference.linear_fit import LinearFit
lazy from regkit.models.inference.findings import build_findings
lazy from regkit.models.inference.hypotheses import Hypothesis, evaluate_hypothesis
lazy from regkit.models.inference.sentences import describe_coefficients
lazy from regkit.models.inference.standardized import standardize_coefficients
lazy from regkit.models.inference.term_tests import compute_term_table
lazy from regkit.models.prediction.extrapolation import AliasRelations
lazy from regkit.models.prediction.intervals import validate_level


class InferenceModel(LinearFit):
    """A `LinearFit` with its term tests, hypothesis tests and sentences, all under the same covariance."""

    def with_level(self, level: float) -> Self:
        """Return a copy with confidence level `level`, keeping the cached results that do not use it."""
        fit_copy = copy(self)
        fit_copy.level = validate_level(level)
        fit_copy.estimator = self.estimator.with_options(level=fit_copy.level)
        for attribute_name in ("coefficients", "standardized", "alone"):
            vars(fit_copy).pop(attribute_name, None)
        return fit_copy

    @cached_property
    def terms(self) -> pd.DataFrame:
        """Type II tests and generalised variance inflation factors, by formula term."""
        return compute_term_table(self)

    @cached_property
    def standardized(self) -> pd.DataFrame:
        """The slopes and their errors and intervals, multiplied by sd(column) / sd(response)."""
        return standardize_coefficients(self, self.coefficients)

    def test(self, hypothesis: str) -> Hypothesis:
        """Test hypotheses on the coefficients jointly.

        Parameters
        ----------
        hypothesis : str
            Comma-separated equations, such as `TV = Radio, Newspaper = 0`. A nonlinear one, such as
            `TV / Radio = 0.25`, is tested by the delta method.

        Returns
        -------
        Hypothesis
            The joint F test, and a t test for each equation.
        """
        return evaluate_hypothesis(self, hypothesis)

    def sentences(self) -> dict[str, Message]:
        """Interpret each coefficient in plain language.

        Returns
        -------
        dict of str to Message
            One sentence for each coefficient name.
        """
        return describe_coefficients(self)

    def findings(self) -> list[Message]:
        """Summarise the fit in plain language.

        Returns
        -------
        list of Message
            The goodness of fit, the significant terms, then the interpretation of each slope.
        """
        return build_findings(self)

    def build_aliases(self) -> AliasRelations:
        return AliasRelations.from_solution(self.sample, self.solution)
