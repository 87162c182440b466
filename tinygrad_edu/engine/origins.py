"""Numbers that leave the graph, and a note of where they came from.

`detach`, `argmax` and a Python `if` all read a node and keep no link to it. That is right for
training, where a link would keep old graphs alive. But a formula or a verdict that took the result
for a fixed number would be wrong. So each leaves a `Recipe`, which holds nodes only weakly.
"""

import weakref
from collections import deque
from collections.abc import Callable, MutableMapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..numpy_api import ArrayMethods
from ..ops import Array, Op
from . import arrays
from .choices import Site
from .node import Node, raw
from .state import keeps_every_call, leaving, tick, tracing
from .walks import history

LONGEST = 24  # calls in a recipe. Behind those it relies on the nodes being still alive.
SMALL = 64  # entries of a constant that a recipe holds itself, as nobody else may


class _Ingredient(NamedTuple):
    node: Callable[[], Node | None]
    op: Op | None
    inputs: list[Any]  # other ingredients, and settings


class Recipe:
    """How the result of a call was computed."""

    def __init__(self, op: Op, inputs: Sequence[Any]) -> None:
        self.serial = tick()
        made: dict[Node, _Ingredient] = {}

        def noted(inputs: Sequence[Any]) -> list[Any]:
            return [made[x] if isinstance(x, Node) else x for x in inputs]

        for node in history(*(x for x in inputs if isinstance(x, Node)), limit=LONGEST):
            if node.op and all(x in made for x in node.inputs if isinstance(x, Node)):
                made[node] = _Ingredient(weakref.ref(node), node.op, noted(node.inputs))
            elif node.op or node.differentiable or node.size > SMALL:
                made[node] = _Ingredient(weakref.ref(node), None, [])
            else:
                made[node] = _Ingredient(lambda node=node: node, None, [])  # type: ignore[misc]
        self.op, self.inputs = op, noted(inputs)
        self._serials = {node.serial for node in made}

    def has_read(self, node: Node) -> bool:
        return node.serial in self._serials

    def follow(self, copies: MutableMapping[Node, Any], adopt: Callable[[Node], Any]) -> Any:
        """Compute the result again as a graph, or raise LookupError if a part has been freed.

        `copies` holds what stands for each node now. `adopt` is asked for any other starting point.
        """
        made: dict[int, Any] = {}

        def make(x: Any) -> Any:
            if type(x) is not _Ingredient:
                return x
            node = x.node()
            if node is not None and node not in copies:
                copies[node] = x.op(*map(make, x.inputs)) if x.op else adopt(node)
                copies[node].label = node.label
            elif node is None and id(x) not in made:
                if x.op is None:
                    raise LookupError
                made[id(x)] = x.op(*map(make, x.inputs))
            return made[id(x)] if node is None else copies[node]

        return self.op(*map(make, self.inputs))


# The latest tests that a Python `if` may have turned on, each with its outcome and its place.
decisions: deque[tuple[Recipe, bool, Site]] = deque(maxlen=1000)


def look(node: Node, what: str, way_out: str) -> Array:
    """A node's numbers, for use outside the graph."""
    leaving(node, what, way_out)
    return node.current()


def as_text(node: Any, spec: str) -> str:
    """`format(node, spec)`. A traced function may print this, but must not return it."""
    text = ArrayMethods.__format__(node, spec)
    if trace := tracing.get():
        trace.texts.append(text)
    return text


def pick(node: Any, key: Any) -> Any:
    """`node[key]`. The length of x[mask] tells something of the numbers, so it may leave too."""
    picked = ArrayMethods.__getitem__(node, key)
    if (trace := tracing.get()) and isinstance(picked, Node) and picked.call.nodes[1:]:  # type: ignore[union-attr]
        trace.resizable.append(picked)
    return picked


def cut_off(node: Any) -> Any:
    """Let go of the graph behind a new constant."""
    if node.op and not keeps_every_call():
        node.origin = Recipe(node.op, node.inputs)
        node.holding(node.numbers)
    return node


def answer(node: Node, op: Op, inputs: Sequence[Any], decides: bool = False) -> Any:
    """What an operation with no gradient, such as argmax, says of its inputs, as plain numbers.

    With `decides`, a single True or False is taken to steer the program.
    """
    trace = tracing.get()
    if trace and any(isinstance(x, Node) and trace.varies(x) for x in inputs):
        trace.resizable.append(op(*inputs))  # it must be asked again, of the other numbers
        return trace.resizable[-1]
    found = op.forward(*map(raw, inputs))
    if decides and np.ndim(found) == 0:
        found = np.array(found)  # unlike np.True_, this can be recognised if it comes back
        arrays.about(found).origin = recipe = Recipe(op, inputs)
        decisions.append((recipe, bool(found), Site.here()))
    elif type(found) is np.ndarray:
        arrays.about(found).origin = Recipe(op, inputs)
    elif type(found) is np.intp:
        found = arrays.Answer(found)
        found.origin = Recipe(op, inputs)
    return found
