"""NumPy's functions, with NumPy's signatures, written in terms of the primitive operations.

There are no derivative rules here: a function that is built from primitives gets its own free.
"""

from . import linalg, reducing, reshaping
from .registry import FUNCTIONS

__all__ = ["FUNCTIONS", "linalg", "reducing", "reshaping"]
