"""Two checkers: `gradcheck` holds code to finite differences, `check` holds a formula to the graph.

gradcheck: numeric.py, which uses subject.py (the function) and differences.py (one slope).
check: marking.py, which uses replay.py, points.py, claims.py, names.py, search.py and mistakes.py.
"""

from .marking import check
from .numeric import gradcheck
from .report import Finding, Report

__all__ = ["Finding", "Report", "check", "gradcheck"]
