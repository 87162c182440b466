"""Three ways to write an expression: NumPy, LaTeX, and a lecture's indices."""

from .indexed import Indexed
from .latex import Latex
from .text import Text

__all__ = ["Indexed", "Latex", "Text"]
