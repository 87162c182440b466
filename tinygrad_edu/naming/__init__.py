"""Labels: giving them, finding a node by one, and turning them into names for formulas."""

from .finding import find, nearest, outdated
from .identifiers import Identifiers, identifier
from .kinds import Chosen, Found, Standard
from .labels import label, loop_variables, name_all, newest
from .symbols import Symbols

__all__ = [
    "Chosen", "Found", "Identifiers", "Standard", "Symbols", "find", "identifier", "label",
    "loop_variables", "name_all", "nearest", "newest", "outdated",
]  # fmt: skip
