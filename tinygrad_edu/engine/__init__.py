"""The graph and its backward pass. Begin with node.py, value.py, graph.py, backward.py."""

from .gradients import gradients
from .labels import label
from .state import no_grad
from .value import Value

__all__ = ["Value", "gradients", "label", "no_grad"]
