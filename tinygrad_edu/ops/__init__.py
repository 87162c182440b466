"""The rule table: every derivative that the library knows, written once. Imports NumPy alone."""

from . import elementwise, linalg, reductions, shapes
from .op import QUIET, TABLE, Array, Function, Op, Operand, Shape, Tensor, Verbatim, composite

__all__ = [
    "QUIET", "TABLE", "Array", "Function", "Op", "Operand", "Shape", "Tensor", "Verbatim",
    "composite", "elementwise", "linalg", "reductions", "shapes",
]  # fmt: skip
