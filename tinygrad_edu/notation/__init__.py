"""Writing things down: numbers, tables, and operations as source. Nothing here knows of graphs."""

from .display import Table, ascii_only, beside, grid, is_small, summary
from .precedence import Binds, Code, infix, negated
from .source import OPERATORS, fill, literal, spell, subscript, syntax, template

__all__ = [
    "OPERATORS", "Binds", "Code", "Table", "ascii_only", "beside", "fill", "grid", "infix",
    "is_small", "literal", "negated", "spell", "subscript", "summary", "syntax", "template",
]  # fmt: skip
