"""The rule table: every derivative that the library knows, written once. Imports NumPy alone."""

from . import elementwise, linalg, reductions, shapes
from .op import TABLE, Op

__all__ = ["TABLE", "Op", "elementwise", "linalg", "reductions", "shapes"]
