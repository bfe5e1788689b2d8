"""Parse R's formula notation into a `Formula`. Nothing in the text is executed."""

from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache
from itertools import combinations
from math import comb

from regkit.design.formula import (
    Formula,
    Term,
    Variable,
    format_term,
    format_variable,
    get_variable_columns,
)
from regkit.design.transforms.arguments import IntegerArgument, TermParser
from regkit.design.transforms.series import SERIES_FUNCTIONS, Elementwise
from regkit.limits import Limits, check_term_count, get_limits
from regkit.messages import RegkitError, _, build_unknown_name_error
from regkit.tables import Step
from regkit.tables.lineage import find_linked_columns
lazy from regkit.design.transforms import (
    TRANSFORMS,
    Factor,
    TermTransform,
)
lazy from regkit.expressions import (
    FUNCTIONS,
    Expression,
    check_syntax,
    find_columns,
    format_expression,
    quote_name,
)

MAX_INTERACTION_ORDER = 20
# The work of absorbing poorly connected factors grows with the number of their pairs.
MAX_ABSORBED_FACTORS = 30
# Overlapping interactions can be counted only by expanding them. This bounds that work.
MAX_PAIRS_PER_TERM = 4
# The most columns, and characters, of a formula that is cached.
MAX_CACHED_SIZE = 1_000


def parse_formula(
    text: str, columns: Sequence[str], reserved: Collection[str | None] = (), steps: Sequence[Step] = ()
) -> Formula:
    """Parse `text`. `.` skips the `reserved` columns, the response's, and those that `steps` link to it."""
    if not isinstance(text, str) or "~" not in text:
        raise RegkitError(_("A formula reads response ~ predictors, for example Sales ~ TV + Radio."))
    if not steps and max(len(columns), len(text)) <= MAX_CACHED_SIZE:
        return _parse_cached(text, tuple(columns), tuple(reserved), get_limits())
    return _parse_text(text, columns, reserved, steps)


@lru_cache(maxsize=32)
def _parse_cached(
    text: str, columns: tuple[str, ...], reserved: tuple[str | None, ...], _limits: Limits
) -> Formula:
    """Parse once a formula that a loop fits to many groups or samples. `_limits` is part of the key."""
    return _parse_text(text, columns, reserved, ())


def _parse_text(
    text: str, columns: Sequence[str], reserved: Collection[str | None], steps: Sequence[Step]
) -> Formula:
    parser = _FormulaParser(text, columns, reserved)
    # Conditions occur only inside parentheses.
    if "(" in text:
        check_syntax(text, parser.columns)
    return parser.parse_model(steps)


class _FormulaParser(TermParser):
    """A recursive-descent parser for formulas. A `dict[Term, None]` is an ordered set of terms."""

    def __init__(self, text: str, columns: Sequence[str], reserved: Collection[str | None]) -> None:
        super().__init__(text, dict.fromkeys(columns))
        self.excluded_from_dot = set(reserved)
        self.intercept = True
        self.call_depth = 0
        # Whether the current terms are being subtracted, as in `- (a + 1)`.
        self.is_removing = False
        self.explicit_columns: set[str] = set()
        self.unranked_terms: list[Term] = []
        self.variable_ranks: dict[Variable, int] = {}

    def parse_model(self, steps: Sequence[Step]) -> Formula:
        response = self.parse_binary()
        if not find_columns(response):
            raise RegkitError(_("The response, before the ~, must name a column."))
        self.excluded_from_dot |= find_linked_columns(steps, find_columns(response))
        self.expect_symbol("~")
        # The absorbed factors are read first, so that `.` skips them.
        terms_start, absorbed = self.position, self.parse_absorbed()
        self.position = terms_start
        absorbed_columns = [name for factor in absorbed for name in factor]
        self.excluded_from_dot.update(absorbed_columns)
        terms = self.parse_sum(0)
        if not (absorbed and self.try_symbol("|")):
            self.expect_end()
        if shared_columns := [name for name in find_columns(response) if name in absorbed_columns]:
            raise RegkitError(_("{name} is the response, so it cannot be absorbed.", name=shared_columns[0]))
        if (response,) in terms:
            raise RegkitError(
                _(
                    "{name} is the response, so it cannot be a predictor too.",
                    name=format_expression(response, str),
                )
            )
        if not terms and not self.intercept and not absorbed:
            raise RegkitError(_("The model has neither a predictor nor an intercept."))
        return Formula(
            response,
            tuple(sorted(terms, key=len)),
            self.intercept and not absorbed,
            frozenset(self.explicit_columns),
            absorbed=absorbed,
        )

    def parse_absorbed(self) -> tuple[tuple[str, ...], ...]:
        """Skip to the first `|` outside parentheses, and return the factors after it."""
        depth = 0
        while "|" in self.text and self.token.kind != "end" and (depth or self.token[:2] != ("symbol", "|")):
            token = self.pop_token()
            depth += (token[:2] == ("symbol", "(")) - (token[:2] == ("symbol", ")"))
        factors: dict[frozenset[str], tuple[str, ...]] = {}
        if self.try_symbol("|"):
            while not factors or self.try_symbol("+"):
                columns = [self.parse_absorbed_column()]
                # `^` is fixest's notation for the combinations of two columns.
                while self.try_symbol(":") or self.try_symbol("^"):
                    columns.append(self.parse_absorbed_column())
                factors.setdefault(frozenset(columns), tuple(dict.fromkeys(columns)))
            if self.token.kind != "end":
                raise self.build_syntax_error("+")
        if len(factors) > MAX_ABSORBED_FACTORS:
            raise RegkitError(_("A formula can absorb {limit} factors at most.", limit=MAX_ABSORBED_FACTORS))
        return tuple(factors.values())

    def parse_absorbed_column(self) -> str:
        variable = self.parse_variable()
        if not isinstance(variable, str | Factor):
            message = _(
                "Only columns can be absorbed. Compute a column for {name}.", name=format_variable(variable)
            )
            raise RegkitError(message)
        return get_variable_columns(variable)[0]

    def parse_sum(self, depth: int) -> dict[Term, None]:
        self.check_depth(depth)
        terms: dict[Term, None] = {}
        was_removing = self.is_removing
        self.try_symbol("+")
        while True:
            is_adding = not self.try_symbol("-")
            self.is_removing = was_removing == is_adding
            if self.token.kind == "number" and self.token.value in ("0", "1"):
                self.intercept = (self.pop_token().value == "1") != self.is_removing
            elif is_adding:
                terms |= self.parse_product(depth)
                check_term_count(len(terms))
            else:
                for term in self.parse_product(depth):
                    terms.pop(term, None)
            if not self.try_symbol("+") and self.token[:2] != ("symbol", "-"):
                self.is_removing = was_removing
                return terms

    def parse_product(self, depth: int) -> dict[Term, None]:
        terms = self.parse_interaction(depth)
        while self.try_symbol("*"):
            right = self.parse_interaction(depth)
            terms = self.cross_terms(terms, right, keep_margins=True)
        if self.try_symbol("/"):
            raise RegkitError(_("Put a ratio inside I(), as in I(a/b)."))
        return terms

    def parse_interaction(self, depth: int) -> dict[Term, None]:
        terms = self.parse_power(depth)
        while self.try_symbol(":"):
            terms = self.cross_terms(terms, self.parse_power(depth))
        return terms

    def parse_power(self, depth: int) -> dict[Term, None]:
        terms = base = self.parse_group(depth)
        if self.try_symbol("^"):
            # R silently reads x^2 as x.
            if len(base) == 1:
                name = format_term(next(iter(base)))
                raise RegkitError(
                    _("For a power, write {power} or {poly}.", power=f"I({name}^2)", poly=f"poly({name}, 2)")
                )
            terms = self.expand_power(base, IntegerArgument(MAX_INTERACTION_ORDER).parse(self))
        return terms

    def parse_group(self, depth: int) -> dict[Term, None]:
        if self.try_symbol("("):
            terms = self.parse_sum(depth + 5)
            self.expect_symbol(")")
            return terms
        group_terms: list[Term]
        if self.try_symbol("."):
            group_terms = [(name,) for name in self.list_dot_columns()]
        else:
            group_terms = [(self.parse_variable(),)]
            self.explicit_columns.update(get_variable_columns(group_terms[0][0]))
        self.unranked_terms += group_terms
        return dict.fromkeys(group_terms)

    def list_dot_columns(self) -> list[str]:
        return [name for name in self.columns if name not in self.excluded_from_dot]

    def parse_variable(self) -> Variable:
        if self.token.kind == "number" and self.token.value in self.columns:
            raise RegkitError(_("Put backticks round this name: {name}.", name=quote_name(self.token.value)))
        if not self.is_at_call():
            return self.parse_column()
        if (nested := Elementwise.try_parse(self)) is not None:
            return nested
        return self.parse_operand() if self.is_at_function() else self.parse_transform()

    def is_at_function(self) -> bool:
        """Return whether the next name is a function of expressions, and not a formula function too."""
        return self.token.value in FUNCTIONS and self.token.value not in TRANSFORMS

    def parse_operand(self, depth: int = 0) -> Expression:
        if self.is_at_call() and self.token.value in SERIES_FUNCTIONS:
            message = _(
                "{name} must be a term after the ~, alone or inside lag, diff, adstock, saturate or a "
                "function such as log. It cannot be the response, or part of arithmetic or of a curve.",
                name=f"{self.token.value}(…)",
            )
            raise RegkitError(message)
        return super().parse_operand(depth)

    def parse_transform(self) -> TermTransform:
        if self.is_at_function():
            raise self.build_syntax_error(_("a column's name"))
        if self.token.value not in TRANSFORMS:
            self.reject_unquoted_name()
            function = self.token.value
            message = _("There is no function named {name}.", name=function)
            raise build_unknown_name_error(message, function, [*FUNCTIONS, *TRANSFORMS])
        transform_type = TRANSFORMS[self.pop_token().value]
        self.expect_symbol("(")
        self.call_depth += 1
        self.check_depth(5 * self.call_depth)
        transform = transform_type.parse_arguments(self)
        self.call_depth -= 1
        self.expect_symbol(")")
        return transform

    def expand_power(self, base: dict[Term, None], order: int) -> dict[Term, None]:
        """Return the terms of `base` and their interactions, up to `order` at a time."""
        if all(len(term) == 1 for term in base):
            sizes = range(1, order + 1)
            check_term_count(sum(comb(len(base), size) for size in sizes))
            self.rank_variables()
            variables = [variable for (variable,) in base]
            return dict.fromkeys(
                self.sort_variables(term) for size in sizes for term in combinations(variables, size)
            )
        terms = base
        for _step in range(order - 1):
            terms = self.cross_terms(terms, base, keep_margins=True)
        return terms

    def cross_terms(
        self, left: dict[Term, None], right: dict[Term, None], keep_margins: bool = False
    ) -> dict[Term, None]:
        """Return the interaction of each term in `left` with each term in `right`.

        If `keep_margins` is true, the terms of `left` and `right` come first.
        """
        _check_crossing_size(left, right, keep_margins)
        self.rank_variables()
        terms = dict.fromkeys(self.sort_variables({*a, *b}) for a in left for b in right)
        terms = left | right | terms if keep_margins else terms
        check_term_count(len(terms))
        return terms

    def rank_variables(self) -> None:
        """Rank the variables parsed since the last call. A formula without interactions needs no ranks."""
        for (variable,) in self.unranked_terms:
            self.variable_ranks.setdefault(variable, len(self.variable_ranks))
        self.unranked_terms.clear()

    def sort_variables(self, variables: Iterable[Variable]) -> Term:
        """Sort `variables` by their first appearance in the formula."""
        return tuple(sorted(variables, key=self.variable_ranks.__getitem__))


def _check_crossing_size(left: dict[Term, None], right: dict[Term, None], keep_margins: bool) -> None:
    """Raise `RegkitError` if crossing `left` with `right` would exceed the term limit, without doing it."""
    pair_count, shared_count = len(left) * len(right), len(left.keys() & right.keys())
    has_only_main_effects = all(len(term) == 1 for terms in (left, right) for term in terms)
    if has_only_main_effects or set[Variable]().union(*left).isdisjoint(set[Variable]().union(*right)):
        # Among shared main effects, a:b equals b:a, and a:a equals a.
        margin_count = (len(left) + len(right) - 2 * shared_count) * keep_margins
        check_term_count(pair_count - comb(shared_count, 2) + margin_count)
    elif pair_count > MAX_PAIRS_PER_TERM * get_limits().terms:
        raise RegkitError(
            _(
                "The formula crosses {left} terms with {right}, too many for the limit of {limit} terms.",
                left=len(left),
                right=len(right),
                limit=get_limits().terms,
            )
        )
