"""Naming a mistake, by experiment.

A mistake is either made on purpose in the backward pass (backward.py), or undone in the claim
(repairs.py, editing.py). If the two then agree in several trials (fitting.py), that is the mistake.
guesses.py runs the experiments, and wording.py puts places and factors in a student's terms.
"""

from .guesses import diagnose
from .wording import written

__all__ = ["diagnose", "written"]
