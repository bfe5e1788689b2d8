"""Schema for the design: its terms and their coding."""

from typing import Annotated, Any, Literal, Self, cast

from pydantic import Field

from regkit.design import Design, Formula, Variable, is_valid_coding, parse_formula
from regkit.design.formula import format_variable, get_variable_columns
from regkit.design.transforms import NumericTransform, State
from regkit.expressions import parse_expression
from regkit.limits import check_term_count
from regkit.storage.validation import StrictSchema, require_valid
from regkit.storage.version2.arrays import Count, Levels
from regkit.storage.version2.timeline import StoredTimeline


class StoredVariable(StrictSchema):
    """A formula variable: `text` is its formula syntax, and `columns` are the columns it reads.

    A factor has `levels`, and a transform may have a `state`.
    """

    text: str
    columns: list[str]
    levels: Levels | None
    state: State
    # Each level's share of the training weight. Without them, an unseen level is not predicted.
    shares: list[Annotated[float, Field(ge=0, le=1)]] = Field(default_factory=list)

    @classmethod
    def from_variable(cls, variable: Variable, design: Design) -> Self:
        return cls(
            text=format_variable(variable),
            columns=list(get_variable_columns(variable)),
            levels=list(design.levels[variable]) if variable in design.levels else None,
            state=design.states.get(variable, {}) if isinstance(variable, NumericTransform) else {},
            shares=list(design.level_shares.get(variable, {}).values()),
        )

    def to_variable(self) -> Variable:
        # The parser requires a response; a name longer than every column cannot collide with one.
        response = "y" * (1 + max(map(len, self.columns), default=0))
        terms = parse_formula(f"{response} ~ {self.text}", [response, *self.columns]).terms
        require_valid(
            len(terms) == 1 and format_variable(variable := terms[0][0]) == self.text, "variables.text"
        )
        require_valid(is_valid_coding(variable, self.levels, self.state), "variables")
        require_valid(len(self.shares) in (0, len(self.levels or ())), "variables.shares")
        return variable


class StoredDesign(StrictSchema):
    response: str
    response_columns: Levels
    intercept: bool
    # A plain string names an untransformed numeric or date column.
    variables: list[str | StoredVariable]
    # Each term's indices into `variables`. Formula text would not fix their order within an interaction.
    terms: list[Annotated[list[Count], Field(min_length=1)]]
    dates: list[str]
    is_compact: bool = False
    incomplete_columns: list[str] = Field(default_factory=list)
    missing: Literal["drop", "impute_mean", "impute_multiple"] = "drop"
    means: dict[str, float] = Field(default_factory=dict)
    # The columns of each absorbed factor.
    absorbed: list[Levels] = Field(default_factory=list)
    timeline: StoredTimeline | None = None

    @classmethod
    def from_design(cls, design: Design) -> Self:
        formula = design.formula
        variable_indices = {
            variable: variable_index for variable_index, variable in enumerate(formula.variables)
        }
        return cls(
            response=format_variable(formula.response),
            response_columns=list(get_variable_columns(formula.response)),
            intercept=formula.intercept,
            variables=[
                variable
                if isinstance(variable, str) and variable not in design.levels
                else StoredVariable.from_variable(variable, design)
                for variable in formula.variables
            ],
            terms=[[variable_indices[variable] for variable in term] for term in formula.terms],
            dates=list(design.dates),
            is_compact=formula.is_compact,
            incomplete_columns=list(design.incomplete_columns),
            missing=cast(Any, formula.missing),
            means=dict(design.means),
            absorbed=[list(factor) for factor in formula.absorbed],
            timeline=StoredTimeline.from_timeline(design.timeline, formula) if design.timeline else None,
        )

    def to_design(self) -> Design:
        """Validate the stored terms and rebuild the `Design`."""
        check_term_count(max(len(self.variables), len(self.terms)))
        variables = [stored if isinstance(stored, str) else stored.to_variable() for stored in self.variables]
        require_valid(len(set(variables)) == len(variables), "variables")
        require_valid(
            {variable_index for term in self.terms for variable_index in term} == set(range(len(variables))),
            "terms",
        )
        require_valid(len({frozenset(term) for term in self.terms}) == len(self.terms), "terms")
        require_valid(all(len(set(term)) == len(term) for term in self.terms), "terms")
        require_valid(self.terms == sorted(self.terms, key=len), "terms")
        terms = tuple(tuple(variables[variable_index] for variable_index in term) for term in self.terms)
        response = parse_expression(self.response, self.response_columns)
        formula = Formula(
            response,
            terms,
            self.intercept,
            is_compact=self.is_compact,
            missing=self.missing,
            absorbed=tuple(map(tuple, self.absorbed)),
        )
        require_valid(not (formula.absorbed and formula.intercept), "intercept")
        require_valid(get_variable_columns(formula.response), "response")
        require_valid(set(self.dates) <= set(formula.predictors), "dates")
        coded_variables = [
            (variable, stored)
            for variable, stored in zip(variables, self.variables, strict=True)
            if not isinstance(stored, str)
        ]
        levels = {variable: tuple(stored.levels) for variable, stored in coded_variables if stored.levels}
        states = {
            variable: stored.state
            for variable, stored in coded_variables
            if isinstance(variable, NumericTransform) and variable.state_shapes
        }
        level_shares = {
            variable: dict(zip(levels[variable], stored.shares, strict=True))
            for variable, stored in coded_variables
            if stored.shares
        }
        require_valid(self.means.keys() <= set(formula.predictors) - set(levels), "means")
        require_valid(not formula.imputes or level_shares.keys() == levels.keys(), "variables.shares")
        require_valid(bool(formula.window_variables) == (self.timeline is not None), "timeline")
        design = Design(
            formula,
            levels,
            states,
            tuple(self.dates),
            tuple(self.incomplete_columns),
            frozendict(self.means),
            level_shares,
            self.timeline.to_timeline(formula) if self.timeline else None,
        )
        check_term_count(sum(design.term_widths))
        return design
