"""The contract that every estimation method implements.

The registry is imported before the first page is drawn, so estimator modules import solvers lazily.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from functools import cache
from typing import Any, ClassVar, Self

from regkit.messages import Message, RegkitError, _
from regkit.models.estimators.options import Choice, Column, Option, declare_option
from regkit.progress_bar import show_progress_bar
lazy from regkit.design import Data, ModelFrame, build_model_frame
lazy from regkit.design.weights import add_weights_column
lazy from regkit.models.estimand import Estimand
lazy from regkit.models.prediction.equation import Equation
lazy from regkit.models.validation.cross_validation import CrossValidation, TrainingSet
lazy from regkit.partitioned import as_any_table

DEFAULT_LEVEL = 0.95
MISSING_TREATMENTS = {"drop": _("Leave the rows out"), "impute_mean": _("Impute by the mean")}


def declare_missing_option(treatments: Mapping[str, Message] = MISSING_TREATMENTS) -> Any:
    """Return the field of the option `missing`, with a label for each of its values in `treatments`."""
    return declare_option(
        "drop",
        Choice(treatments),
        _("Missing values"),
        help=_("drop (the default), impute_mean or, for least squares, impute_multiple"),
        flag="missing_predictors",
        tooltip=_(
            "Imputation keeps the rows that lack a predictor. The mean suits prediction. To estimate effects "
            "by least squares, multiple imputation is sounder: its intervals allow for what is unknown."
        ),
    )


@dataclass(frozen=True, kw_only=True)
class Capabilities:
    """What an estimator's results support. Callers test these, never the estimator's name."""

    # `coefficients` has standard errors, tests and intervals.
    standard_errors: bool = False
    # The model is a `Fit`: it has leverage, F tests, information criteria and assumption checks.
    least_squares: bool = False
    # The result is a `Path`, from which `select_model` selects one model.
    path: bool = False
    # Coefficients can be exactly zero.
    sparse: bool = False
    # There may be more terms than rows.
    wide: bool = False
    # The model's equation is a `LinearPredictor` of the formula's matrix.
    linear: bool = True
    # The estimator reads rows through `ModelFrame.reduce` only, so it accepts a partitioned table.
    partitioned: bool = False
    # The first fit may have to compile numba kernels.
    compiled: bool = False


@dataclass(frozen=True, kw_only=True)
class Estimator[ResultT = Any, ModelT = Any](ABC):
    """An estimation method with its options.

    A subclass sets the class attributes, declares each option with `declare_option`, and implements `fit`.
    A field declared in another way is available to the library only, and is not stored. Construction
    validates nothing, so that the dashboard can hold an invalid choice until the user corrects it.

    `ResultT` is the type that `fit` returns, and `ModelT` the `Model` that `select_model` takes from it.
    """

    # The identifier in the registry, the CLI and saved files.
    name: ClassVar[str]
    label: ClassVar[Message]
    # For controls and table rows; by default, `label`.
    short_label: ClassVar[Message]
    # The attribute of `regkit` that an exported script calls; by default, `name`.
    function_name: ClassVar[str]
    # The dashboard page that offers the estimator.
    page: ClassVar[str] = "multiple_regression"
    capabilities: ClassVar[Capabilities] = Capabilities()

    weights: str | None = declare_option(
        None,
        Column(("number",)),
        _("Weights"),
        help=_("the column of weights, or an expression such as 1/x^2"),
        validated_by_fit=True,
    )
    groups: str | None = declare_option(
        None, Column(), _("Groups"), help=_("the column of the unit that rows repeat"), validated_by_fit=True
    )
    time: str | None = declare_option(
        None,
        Column(("number", "date")),
        _("Time"),
        help=_("the column that orders the rows in time"),
        validated_by_fit=True,
    )
    missing: str = declare_missing_option()

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        for attribute, source in (("short_label", "label"), ("function_name", "name")):
            if attribute not in vars(cls) and source in vars(cls):
                setattr(cls, attribute, vars(cls)[source])

    @show_progress_bar()
    def fit_formula(self, formula: str, data: Data) -> ResultT:
        """Validate the options, build the model frame of `formula` on `data`, and fit it."""
        options = self.get_options()
        estimator = self._validate_options({n: o for n, o in options.items() if not o.validated_by_fit})
        table = as_any_table(data)
        if not self.capabilities.partitioned and table.is_large:
            raise RegkitError(_("{method} needs a table that fits in memory.", method=self.label))
        return estimator.fit(estimator.build_model_frame(formula, add_weights_column(table, self.weights)))

    def build_model_frame(self, formula: str, data: Data) -> ModelFrame:
        """Return the rows and columns that `fit` needs."""
        return build_model_frame(
            formula, data, weights=self.weights, groups=self.groups, time=self.time, missing=self.missing
        )

    @abstractmethod
    def fit(self, model_frame: ModelFrame) -> ResultT:
        """Fit the estimator on all rows of `model_frame`."""

    def select_model(self, result: ResultT) -> ModelT:
        """Return the model of `result` under the options that do not refit; by default, `result` itself."""
        return result  # type: ignore[return-value]

    def fit_fold(self, training_set: TrainingSet) -> Equation:
        """Fit on the training rows of one fold, tuning included, and return the prediction function.

        The default copies those rows and calls `fit`. Override it to use the fold's cross-products.
        """
        model: Any = self.select_model(self.fit(training_set.to_model_frame()))
        equation: Equation = model.equation
        return equation

    @property
    def estimand(self) -> Estimand:
        """What the model's predictions estimate."""
        return "mean"

    @property
    def has_precision_weights(self) -> bool:
        """Whether a row's weight, if it has one, is inversely proportional to its error variance."""
        return True

    @property
    def is_tuned_by_folds(self) -> bool:
        """Whether `fit_fold` cross-validates on the training folds, and so needs at least two of them."""
        return False

    def find_exclusion_reason(self, cross_validation: CrossValidation) -> Message | None:
        """Return why the estimator cannot enter a contest on `cross_validation`, or None if it can."""
        if self.capabilities.partitioned or cross_validation.model_frame.holds_all_rows:
            return None
        return _("{method} needs a table that fits in memory.", method=self.label)

    @classmethod
    @cache
    def get_options(cls) -> Mapping[str, Option]:
        """Return the declared options by name."""
        return {field.name: field.metadata[Option] for field in fields(cls) if Option in field.metadata}

    @classmethod
    def filter_options(cls, values: Mapping[str, Any]) -> dict[str, Any]:
        """Return the entries of `values` that name an option of this estimator."""
        return {name: value for name, value in values.items() if name in cls.get_options()}

    @property
    def option_values(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.get_options()}

    def is_active(self, option: Option) -> bool:
        """Return whether `option` has an effect, given the values of the other options."""
        return option.requires is None or getattr(self, option.requires[0]) in option.requires[1]

    @property
    def call_options(self) -> dict[str, Any]:
        """The active keyword arguments of the public function that differ from their defaults."""
        return {
            name: value
            for name, option in self.get_options().items()
            if option.is_keyword
            and self.is_active(option)
            and (value := getattr(self, name)) != option.default
        }

    @property
    def reserved_columns(self) -> list[str]:
        """The columns that active options name, which a formula's `.` skips."""
        options = self.get_options()
        return [
            column
            for name, value in self.call_options.items()
            if isinstance(options[name].domain, Column)
            for column in (value if isinstance(value, list | tuple) else [value])
        ]

    def reset_selection(self) -> Self:
        """Return a copy with the defaults of the inactive options and of those that do not refit.

        Estimators that are equal after this can share one result.
        """
        options = self.get_options()
        return type(self)(
            **{name: value for name, value in self.call_options.items() if options[name].refits}
        )

    def with_options(self, **changes: Any) -> Self:
        """Return a copy with `changes`, or raise `RegkitError` if one is not a declared option."""
        for name in changes:
            if name not in self.get_options():
                raise RegkitError(_("{option} does not apply to {other}.", option=name[:80], other=self.name))
        return replace(self, **changes)

    def validate(self) -> Self:
        """Return the estimator with its options in canonical form, or raise `RegkitError` for a bad one."""
        return self._validate_options(self.get_options())

    def _validate_options(self, options: Mapping[str, Option]) -> Self:
        changes = {
            name: canonical_value
            for name, option in options.items()
            if (value := getattr(self, name)) is not option.default
            and (canonical_value := option.validate(name, value)) is not value
        }
        return replace(self, **changes) if changes else self
