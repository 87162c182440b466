"""`jit`: record a function once, gradients and all, and write the graph out as NumPy source."""

from .calling import jit

__all__ = ["jit"]
