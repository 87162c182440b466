"""Where claims are tried: many graphs of one program, each with its true gradients.

trial.py: one of them. source.py: drawing points, and running an exercise at them. graphs.py:
replaying one graph instead, with what inputs.py reads off it. kinks.py: reaching every side.
"""

from .graphs import FromGraph
from .inputs import fitted, suspected
from .kinks import Side, sides
from .source import LARGE, FromExercise, Source, is_variable
from .trial import REFUSALS, Key, Point, Question, Trial, forward, label_of, replay, work_of

__all__ = [
    "LARGE",
    "REFUSALS",
    "FromExercise",
    "FromGraph",
    "Key",
    "Point",
    "Question",
    "Side",
    "Source",
    "Trial",
    "fitted",
    "forward",
    "is_variable",
    "label_of",
    "replay",
    "sides",
    "suspected",
    "work_of",
]  # fmt: skip
