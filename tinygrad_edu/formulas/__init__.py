"""Formulas, got by reading the graph of a gradient aloud. Nothing here knows any derivative.

In the order of the work:

    build the gradient's graph   derivation.py, passes.py
    index notation               terms.py, sums.py
    read the graph into it       reading.py, with glossary, constants, picking, wholes, quantities
    find a short form            working.py, search.py, regrouping.py
    write it                     writing.py and forms.py; layout.py for NumPy, indexed.py for Σ
    hand it over                 answer.py, script.py, formula.py
    step by step                 steps.py, explanation.py, handout.py
"""

from .answer import derive
from .explanation import Explanation, explain
from .formula import Formula, Formulas
from .steps import Step, Steps

__all__ = ["Explanation", "Formula", "Formulas", "Step", "Steps", "derive", "explain"]
