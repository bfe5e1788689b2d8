"""Convert a formula to terms and a design matrix. The encoding is learned once and reapplied to new rows."""

from regkit.design.builder import build_model_frame
from regkit.design.encoding import INTERCEPT, Design
from regkit.design.formula import (
    Formula,
    Term,
    Variable,
    count_variable_columns,
    is_valid_coding,
)
from regkit.design.formula_parser import parse_formula
from regkit.design.model_frame import Block, Data, ModelFrame
lazy from regkit.design.transforms import Factor, NaturalSpline, Poly, TermTransform

__all__ = [
    "INTERCEPT",
    "Block",
    "Data",
    "Design",
    "Factor",
    "Formula",
    "ModelFrame",
    "NaturalSpline",
    "Poly",
    "Term",
    "TermTransform",
    "Variable",
    "build_model_frame",
    "count_variable_columns",
    "is_valid_coding",
    "parse_formula",
]
