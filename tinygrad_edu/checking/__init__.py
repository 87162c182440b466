"""Two checkers: `gradcheck` holds code to finite differences, `check` holds a formula to the graph.

gradcheck is in numeric/. For `check`, read marking.py first. It takes points and true gradients
from trials/, runs claims with answers/, and names mistakes with diagnosis/. doubts.py holds what
one graph cannot tell, and classes.py marks many students at once.
"""

from .classes import Marks, mark
from .marking import Claims, check
from .numeric import gradcheck
from .report import Finding, Report

__all__ = ["Claims", "Finding", "Marks", "Report", "check", "gradcheck", "mark"]
