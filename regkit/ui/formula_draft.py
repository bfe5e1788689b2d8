"""The formula and the column kinds that a page's controls reflect and rewrite."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from regkit.analysis.suggest import try_parse_formula
from regkit.design import Formula, editing
from regkit.expressions import ColumnKind, find_columns, infer_kind
from regkit.tables.lineage import find_linked_columns
from regkit.ui.controls import Binding
from regkit.ui.runtime import results, session
from regkit.ui.runtime.user_session import get_user_session

# Above this many terms, a formula is abbreviated with `.`, and one chip stands for its predictors.
MAX_CHIPS = 12


def get_column_kinds() -> dict[str, ColumnKind]:
    frame = results.get_table().frame

    def infer_kinds() -> dict[str, ColumnKind]:
        return {
            name: "number" if dtype.kind in "fiu" else infer_kind(frame[name])
            for name, dtype in frame.dtypes.items()
        }

    return results.get_or_compute("column kinds", infer_kinds)


def list_columns_of_kind(*kinds: ColumnKind) -> list[str]:
    return [name for name, kind in get_column_kinds().items() if kind in kinds]


@dataclass(frozen=True)
class FormulaDraft:
    """The page's parsed formula, or the last valid formula if the current one does not parse."""

    formula: Formula
    # The columns that `.` expands to, including the response's.
    dot_columns: list[str]

    @classmethod
    def from_current_page(cls) -> FormulaDraft:
        spec, table, user_session = session.get_model_spec(), results.get_table(), get_user_session()
        reserved_columns = spec.estimator.reserved_columns
        formula = try_parse_formula(spec.formula, table, *reserved_columns) or try_parse_formula(
            user_session.last_valid_specs.get(user_session.page, spec).formula, table, *reserved_columns
        )
        formula = formula or Formula([*get_column_kinds(), *list_columns_of_kind("number")][-1], ())
        non_predictor_columns = {table.label, *reserved_columns, *formula.absorbed_columns}
        return cls(formula, [name for name in get_column_kinds() if name not in non_predictor_columns])

    @cached_property
    def response(self) -> str:
        return find_columns(self.formula.response)[0]

    def save_formula(self, formula: Formula, use_dot: bool = False) -> None:
        """Store `formula` in the page's model, abbreviated with `.` if requested, already used or long."""
        use_dot = use_dot or editing.uses_dot(self.formula) or len(formula.terms) > MAX_CHIPS
        linked_columns = find_linked_columns(results.get_table().steps, find_columns(formula.response))
        dot_columns = [name for name in self.dot_columns if name not in linked_columns]
        fields: dict[str, Any] = {
            "formula": editing.format_formula(formula, dot_columns if use_dot else None)
        }
        if find_columns(formula.response) != find_columns(self.formula.response):
            fields |= session.get_model_spec().estimator.filter_options({"selected": False})
        session.edit_model(**fields)

    def create_binding(
        self, key: str, value: Any, update_formula: Callable[[Formula, Any], Formula]
    ) -> Binding[Any]:
        """Return a binding that saves `update_formula(formula, new_value)` on change."""
        return Binding(
            key, value, lambda new_value: self.save_formula(update_formula(self.formula, new_value))
        )
