"""Claims, in each form that they come in.

claims.py: binding a claim to a source of trials, and judging it at one. typed.py: reading text,
which may use what vocabulary.py lists. apart.py: running a function in another process.
"""

from .apart import Elsewhere, Stopped
from .claims import Claim, Said, Unanswered, claims_in, question_of
from .typed import Refused

__all__ = [
    "Claim",
    "Elsewhere",
    "Refused",
    "Said",
    "Stopped",
    "Unanswered",
    "claims_in",
    "question_of",
]
