"""NumPy's surface: operators, methods and functions, written in terms of the primitive operations.

There are no derivative rules here, and no graph: a function that is built from primitives gets its
gradient free, and serves any `Tensor`.
"""

from . import sliding
from .dispatch import ABOUT_NUMBERS, ABOUT_SHAPE, UFUNCS
from .methods import ArrayMethods
from .registry import FUNCTIONS, composed

__all__ = [
    "ABOUT_NUMBERS",
    "ABOUT_SHAPE",
    "FUNCTIONS",
    "UFUNCS",
    "ArrayMethods",
    "composed",
    "sliding",
]
