"""Writing things down: numbers, tables, and operations as source. Nothing here knows of graphs."""

from .display import Table, ascii_only, beside, grid, is_small, summary
from .latex import escape, is_typeset, symbol
from .precedence import Binds, Code, infix, negated
from .source import OPERATORS, fill, literal, spell, subscript, syntax, template

__all__ = [
    "OPERATORS",
    "Binds",
    "Code",
    "Table",
    "ascii_only",
    "beside",
    "escape",
    "fill",
    "grid",
    "infix",
    "is_small",
    "is_typeset",
    "literal",
    "negated",
    "spell",
    "subscript",
    "summary",
    "symbol",
    "syntax",
    "template",
]  # fmt: skip
