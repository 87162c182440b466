"""Running a recorded graph again, on other numbers."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..engine.data import as_array, as_floats, frozen
from ..engine.graph import backward_order, history
from ..engine.node import Call, Node
from ..engine.passes import differentiate
from ..engine.value import Constant, Value, new
from ..ops import elementwise, shapes

Point = Mapping[Node, Any]  # numbers for some of the graph's leaves and constants

# These hand on numbers as they are, with no rounding.
EXACT = {op for op in vars(shapes).values() if type(op) is type(shapes.index)}
EXACT |= {elementwise.identity, elementwise.detach, elementwise.absolute, *elementwise.FLAT}
EXPONENTIAL = {"exp", "softmax", "log_softmax", "logsumexp"}
SATURATING = EXPONENTIAL | {"sigmoid", "tanh", "softplus", "logaddexp", "cross_entropy"}


def _wide(data: Any) -> Any:
    return frozen(data.astype(np.float64)) if data.dtype.kind == "f" else data


class Graph:
    """E's graph, with the numbers that it was recorded on: "today's"."""

    def __init__(self, root: Value) -> None:
        self.root = root
        self.nodes = history(root)
        self.calls = {node: call for node in self.nodes if (call := node.call)}
        self.users: dict[Node, list[tuple[Node, int]]] = {node: [] for node in self.nodes}
        self.today = {node: _wide(node._data) for node in self.nodes if node not in self.calls}
        for node, call in self.calls.items():
            for i, x in enumerate(call.inputs):
                if isinstance(x, Node):
                    self.users[x].append((node, i))
                    if x in self.today:  # as it was then, though a step may have moved it since
                        self.today[x] = _wide(call.args[i])
        self.cornered = {
            x
            for x, users in self.users.items()
            for user, _ in users
            if (op := self.calls[user].op).selects or op is elementwise.absolute
        }

    def run(self, point: Point, shake: np.random.Generator | None = None) -> "Run | None":
        """The graph at a point, or None if that is outside its domain.

        With `shake`, every result is disturbed some way beyond its round-off. What then changes
        was round-off, or a kink.
        """
        copies: dict[Node, Value] = {}
        for node in self.nodes:
            call = self.calls.get(node)
            if call is None:
                data = point.get(node, self.today[node])
            else:
                inputs = [copies[x] if isinstance(x, Node) else x for x in call.inputs]
                args = [x._data if isinstance(x, Node) else x for x in inputs]
                try:
                    data = _forward(call, args)
                except (ValueError, IndexError, ArithmeticError):
                    return None
                if data.shape != call.output.shape:  # x[x > 0]: its length may be built in later
                    return None
                if shake and data.dtype.kind == "f":
                    data = self._shaken(node, data, shake)
                data = frozen(data)
                call = Call(call.op, inputs, args, data, call.parents)
            copies[node] = new(Value if node.differentiable else Constant, data, call)
        return Run(self, point, copies) if np.isfinite(copies[self.root]._data).all() else None

    def _shaken(self, node: Node, data: Any, rng: np.random.Generator) -> Any:
        op, noise = self.calls[node].op, rng.uniform(-1, 1, data.shape)
        if not (op in EXACT or op.selects or op.composite):
            data = data * (1 + 1e-13 * noise)
        # Behind dead ReLUs a kink's input is exactly 0 wherever the leaves move. Tip it off.
        return data + 1e-100 * noise if node in self.cornered else data


def _forward(call: Call, args: list[Any]) -> Any:
    if call.op is elementwise.recall:
        return args[0]
    if call.op is elementwise.astype and args[1].kind == "f":  # stay in float64 throughout
        return args[0].astype(np.float64)
    data = call.op.forward(*args)
    if call.op.builtin:
        return data
    return _wide(as_floats(data) if call.parents else as_array(data).copy())


class Run:
    """The graph's numbers and gradients at one point."""

    def __init__(self, graph: Graph, point: Point, copies: dict[Node, Value]) -> None:
        self.graph, self.point, self.copies = graph, point, copies
        root = copies[graph.root]
        self.order = backward_order(root)
        self.seed = np.ones_like(root._data)[()]
        self._grads = differentiate(self.order, self.seed, [x for x in self.order if not x._made])

    def value(self, node: Node) -> Any:
        return self.copies[node]._data

    def grad(self, node: Node) -> Any:
        return self._grads.get(self.copies[node], 0.0 * self.value(node))

    def saturated(self) -> bool:
        """Whether a logistic or its like is so far out that a formula may meet 0/0."""
        return any(
            np.any(abs(self.value(call.inputs[0])) > 15)
            for call in self.graph.calls.values()
            if call.op.name in SATURATING and isinstance(call.inputs[0], Node)
        )
