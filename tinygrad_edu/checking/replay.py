"""Running a recorded graph again, on other numbers."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from ..data import as_array, as_floats, frozen
from ..engine import (
    Call,
    Constant,
    Node,
    Value,
    arrays,
    as_value,
    differentiate,
    history,
    new,
    users,
    youngest_first,
)
from ..naming.derived import forms_of
from ..ops import TABLE, Op, elementwise, shapes

Point = Mapping[Node, Any]  # numbers for some of the graph's leaves and constants


def built_in(*names: str) -> set[Op]:
    """The table's operations of these names. A user's Op may have the same name, and is not one."""
    return {TABLE[name] for name in names}


# These hand on numbers as they are, with no rounding.
EXACT = {op for op in TABLE.values() if op.rearranges or op.about_shape or op is shapes.scatter}
EXACT |= {elementwise.side, elementwise.truncate, elementwise.absolute, *elementwise.FLAT}
EXPONENTIAL = built_in("exp", "softmax", "log_softmax", "logsumexp")
SATURATING = EXPONENTIAL | built_in("sigmoid", "tanh", "softplus", "logaddexp", "cross_entropy")


def arrays_labelled(name: str) -> list[Any]:
    """The plain arrays that have this label, in any graph or none, newest first."""
    return [x for label, x in arrays.labelled() if label == name]


def _hidden_arrays(nodes: list[Node], names: Iterable[str]) -> list[Node]:
    """The arrays t of these names that reached the graph only as `-t`, `1 - t` or `t - 1`."""
    labels = {x.label for x in nodes}
    constants = [x.numbers for x in nodes if not (x.differentiable or x.call or x.label)]
    found: dict[str, Node] = {}
    for name in names:
        for t in arrays_labelled(name):
            if name not in labels | found.keys() and any(forms_of(x, t) for x in constants):
                found[name] = as_value(t)
    return list(found.values())


def _wide(data: Any) -> Any:
    return frozen(data.astype(np.float64)) if data.dtype.kind == "f" else data


class Graph:
    """E's graph, with the numbers that it was recorded on: "today's"."""

    def __init__(self, root: Value, asked_for: Iterable[str]) -> None:
        self.root, self.name = root, root.label or "E"
        self.nodes = history(root)
        self.nodes += _hidden_arrays(self.nodes, asked_for)
        self.users = users(self.nodes)
        self.calls = {node: call for node in self.nodes if (call := node.call)}
        self.today = {node: _wide(node.numbers) for node in self.nodes if node not in self.calls}
        self.cornered: set[Node] = set()  # the inputs of operations that have a kink
        for call in self.calls.values():
            for x, then in zip(call.inputs, call.args):
                if isinstance(x, Node) and x in self.today:  # a step may have moved it since
                    self.today[x] = _wide(then)
            if call.op.selects or call.op is elementwise.absolute:
                self.cornered.update(call.nodes)

    def run(self, point: Point, shake: np.random.Generator | None = None) -> "Run | None":
        """The graph at a point, or None if that is outside its domain.

        With `shake`, every result is disturbed some way beyond its round-off. What then changes
        was round-off, or a kink.
        """
        copies: dict[Node, Value] = {}
        for node in self.nodes:
            call = self.calls.get(node)
            made: tuple[Any, ...] = ()
            if call is None:
                data = point.get(node, self.today[node])
            else:
                inputs = [copies[x] if isinstance(x, Node) else x for x in call.inputs]
                args = [x.numbers if isinstance(x, Node) else x for x in inputs]
                try:
                    data = _forward(call, args)
                except (ValueError, IndexError, ArithmeticError):
                    return None
                if data.shape != call.output.shape:  # x[x > 0]: its length may be built in later
                    return None
                if shake and data.dtype.kind == "f":
                    data = self._shaken(node, data, shake)
                data = frozen(data)
                made = call.op, (*inputs, *args), call.parents
            copies[node] = new(Value if node.differentiable else Constant, data, *made)
        return Run(self, point, copies) if np.isfinite(copies[self.root].numbers).all() else None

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
        self.order = youngest_first(root)
        self.seed = np.ones_like(root.numbers)[()]
        self._grads = differentiate(self.order, self.seed, [x for x in self.order if not x.call])

    def value(self, node: Node) -> Any:
        return self.copies[node].numbers

    def grad(self, node: Node) -> Any:
        return self._grads.get(self.copies[node], 0.0 * self.value(node))

    def saturated(self) -> bool:
        """Whether a logistic or its like is so far out that a formula may meet 0/0."""
        return any(
            np.any(abs(self.value(call.inputs[0])) > 15)
            for call in self.graph.calls.values()
            if call.op in SATURATING and isinstance(call.inputs[0], Node)
        )
