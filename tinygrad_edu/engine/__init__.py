"""The graph and its backward pass. Begin with node.py, value.py, graph.py, backward.py."""

from . import arrays, origins
from .backward import Gradients, Step, backpropagate
from .gradients import filled, gradients, require_values, seed_node
from .graph import Order, by_age, youngest_first
from .kinks import around_kinks
from .messages import PACKAGE, warn
from .node import Call, Node, raw
from .passes import differentiate, looks_finite, seed_for
from .shares import Pieces, add, as_nodes, fit, run_rules, shares_of
from .state import (
    Trace,
    complaints,
    leaving,
    no_grad,
    recording,
    setting,
    tick,
    tracing,
    transforming,
)
from .updates import borrowed, move, take_step
from .value import Constant, Unrecorded, Value, as_value, new
from .walks import (
    Those,
    as_written,
    between,
    downstream,
    history,
    reachable,
    stretch,
    users,
    written_inputs,
)

__all__ = [
    "PACKAGE",
    "Call",
    "Constant",
    "Gradients",
    "Node",
    "Order",
    "Pieces",
    "Step",
    "Those",
    "Trace",
    "Unrecorded",
    "Value",
    "add",
    "around_kinks",
    "arrays",
    "as_nodes",
    "as_value",
    "as_written",
    "backpropagate",
    "between",
    "borrowed",
    "by_age",
    "complaints",
    "differentiate",
    "downstream",
    "filled",
    "fit",
    "gradients",
    "history",
    "leaving",
    "looks_finite",
    "move",
    "new",
    "no_grad",
    "origins",
    "raw",
    "reachable",
    "recording",
    "require_values",
    "run_rules",
    "seed_for",
    "seed_node",
    "setting",
    "shares_of",
    "stretch",
    "take_step",
    "tick",
    "tracing",
    "transforming",
    "users",
    "warn",
    "written_inputs",
    "youngest_first",
]  # fmt: skip
