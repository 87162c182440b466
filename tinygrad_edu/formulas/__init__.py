"""Formulas, got by reading the graph of a gradient aloud. Nothing here knows any derivative.

passes.py builds that graph. reading.py and wholes.py turn it into index notation (terms.py,
sums.py), search.py and regrouping.py shorten that, and layout.py and indexed.py write it out.
"""

from .answer import derive
from .explanation import Explanation, explain
from .formula import Formula, Formulas
from .steps import Step, Steps

__all__ = ["Explanation", "Formula", "Formulas", "Step", "Steps", "derive", "explain"]
