"""The adapter from a registered estimator to a scikit-learn regressor."""

from dataclasses import fields
from inspect import Parameter, Signature
from numbers import Integral
from typing import Any, ClassVar, Self, cast

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_consistent_length, check_is_fitted

from regkit.expressions import quote_name
from regkit.messages import RegkitError
from regkit.models.estimators.base import Estimator
from regkit.models.estimators.registry import get_estimator_type
from regkit.models.model import Model
from regkit.sklearn.inputs import (
    build_fold_labels,
    make_unique_name,
    reject_infinite_values,
    validate_features,
    validate_response,
    validate_weights,
)
from regkit.sklearn.prediction import PointPredictor
from regkit.solvers import Array
from regkit.tables.label_index import build_label_index
from regkit.tables.pandas_internals import append_columns, list_column_names

# The options that have a conventional name in scikit-learn.
_PARAMETER_NAMES = {"folds": "cv", "seed": "random_state"}
_OPTION_NAMES = {parameter: option for option, parameter in _PARAMETER_NAMES.items()}


class Regressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """A regressor whose parameters are the options of the estimator registered as `method`.

    Parameters
    ----------
    terms : str, default "."
        The right-hand side of the formula, over the columns of `X`.
    missing : str, default "impute_mean"
        The treatment of missing predictors.
    **options
        The estimator's other options, with `cv` for `folds` and `random_state` for `seed`.

    Attributes
    ----------
    result_ : Model
        The regkit model. For a path, it is the selected model, and `result_.path` is the path.
    """

    estimator_type: ClassVar[type[Estimator]]
    _parameter_names: ClassVar[tuple[str, ...]]
    terms: str
    result_: Model

    def __init_subclass__(cls, method: str | None = None, **arguments: Any) -> None:
        if method is not None:
            cls.estimator_type = get_estimator_type(method)
            cls.__init__ = _build_initializer(cls.estimator_type)  # type: ignore[method-assign]
            cls._parameter_names = tuple(cls._get_param_names())
        super().__init_subclass__(**arguments)

    def __init__(self, **parameters: Any) -> None:
        """Replaced in each subclass by a constructor that lists the parameters."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit the model, and tune it.

        Parameters
        ----------
        X : array or DataFrame of shape (n_samples, n_features)
            The predictors. A DataFrame may hold text, categories and dates. Values may be missing.
        y : array of shape (n_samples,)
            The response.
        sample_weight : array of shape (n_samples,), optional
            The weight of each row. Rows of weight 0 are left out.
        groups : array of shape (n_samples,), optional
            The unit of each row, for a `cv` splitter or, without one, in place of the parameter `groups`.

        Returns
        -------
        self
        """
        features = validate_features(self, X, reset=True)
        if y is None:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        response = validate_response(y, len(features))
        if groups is not None:
            check_consistent_length(response, groups)
        if len(response) < 2:
            raise ValueError("X has only 1 sample, and a regression needs more.")
        options = {_OPTION_NAMES.get(name, name): getattr(self, name) for name in self._parameter_names}
        terms = options.pop("terms")
        if options["seed"] is None or isinstance(options["seed"], np.random.RandomState):
            options["seed"] = 0 if options["seed"] is None else int(options["seed"].randint(2**31))
        response_name = make_unique_name("y", features.columns)
        added_columns = {response_name: response}
        if sample_weight is not None:
            options["weights"] = make_unique_name("sample_weight", features.columns)
            added_columns[options["weights"]] = validate_weights(sample_weight, len(response))
        if not isinstance(options.get("folds"), Integral | str | None):
            options["folds"] = build_fold_labels(options["folds"], features, response, groups)
            groups = None
        names = build_label_index([*list_column_names(features), *added_columns])
        frame = append_columns(features, list(added_columns.values()), names)
        if groups is not None:
            options["groups"] = make_unique_name("groups", features.columns)
            frame[options["groups"]] = np.array(groups)
        try:
            model = self._fit_model(
                self.estimator_type(**options), f"{quote_name(response_name)} ~ {terms}", frame
            )
        except RegkitError as error:
            raise ValueError(str(error)) from error
        # The fit leaves out the rows with an infinite value, so a complete one needs no check.
        if model.sample.n != len(response) or sample_weight is not None:
            reject_infinite_values(X)
        self.result_, self._point_predictor = model, PointPredictor(model)
        return self

    def _fit_model(self, estimator: Estimator, formula: str, frame: pd.DataFrame) -> Model:
        return cast("Model", estimator.select_model(estimator.fit_formula(formula, frame)))

    def predict(self, X: Any) -> Array:
        """Return the prediction for each row of `X`. `result_.predict` adds intervals and remarks.

        Raises `ValueError`, with the reason, if a row cannot be predicted.
        """
        check_is_fitted(self)
        return self._point_predictor.predict(validate_features(self, X, reset=False))

    @property
    def coef_(self) -> Array:
        """The slope of each column of the design matrix, in the order of `result_.design.names`."""
        return cast("Array", self._get_linear_equation().slopes)

    @property
    def intercept_(self) -> float:
        return float(self._get_linear_equation().intercept)

    def _get_linear_equation(self) -> Any:
        if not self.estimator_type.capabilities.linear:
            raise AttributeError(f"{type(self).__name__} is not linear, so it has no coef_ or intercept_.")
        check_is_fitted(self)
        return self.result_.equation

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags


def _build_initializer(estimator_type: type[Estimator]) -> Any:
    """Return an `__init__` whose signature, which scikit-learn inspects, has a keyword for each option."""
    defaults = {"terms": "."} | {
        _PARAMETER_NAMES.get(field.name, field.name): field.default
        for field in fields(estimator_type)
        if field.name != "weights"
    }
    # A regressor must predict every row, so it cannot drop the incomplete ones.
    defaults["missing"] = "impute_mean"
    signature = Signature(
        [
            Parameter("self", Parameter.POSITIONAL_OR_KEYWORD),
            *(Parameter(name, Parameter.KEYWORD_ONLY, default=value) for name, value in defaults.items()),
        ]
    )

    def __init__(self: Regressor, **parameters: Any) -> None:
        if parameters:
            signature.bind(self, **parameters)
        for name, value in (defaults | parameters).items():
            setattr(self, name, value)

    __init__.__signature__ = signature  # type: ignore[attr-defined]
    return __init__
