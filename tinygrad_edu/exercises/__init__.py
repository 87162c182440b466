"""What formulas and marking work on: an exercise, or one graph with what is known of it.

facts.py: what can be declared of an input. exercise.py: a function as a source of graphs.
study.py: a private copy of one graph, joined up again. sizes.py: which axes are one size.
"""

from .exercise import Exercise, Run, exercise
from .facts import Declared, parse
from .fitting import Family, as_product, as_whole
from .sizes import Axis, Sizes, pattern, wiring
from .study import Assume, Study

__all__ = [
    "Assume", "Axis", "Declared", "Exercise", "Family", "Run", "Sizes", "Study", "as_product",
    "as_whole", "exercise", "parse", "pattern", "wiring",
]  # fmt: skip
