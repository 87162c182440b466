"""The graph and its backward pass. Read node.py, value.py, graph.py and backward.py first."""

from .gradients import gradients
from .labels import label
from .state import no_grad
from .value import Value

__all__ = ["Value", "gradients", "label", "no_grad"]
