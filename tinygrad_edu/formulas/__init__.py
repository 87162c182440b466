"""Formulas, got by reading the graph of a gradient aloud. Nothing here knows any derivative."""

from .derivation import derive
from .explanation import explain
from .formula import Formula

__all__ = ["Formula", "derive", "explain"]
