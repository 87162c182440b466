"""One graph at one point, with the true derivatives that claims are held to."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ...data import as_array, as_floats, frozen
from ...engine import Constant, Node, Value, differentiate, gradients, new, raw, youngest_first
from ...ops import Array, Op, Shape, elementwise

Key = str  # what picks the same thing in every trial: its label, made unique if need be
REFUSALS = (ValueError, IndexError, ArithmeticError)  # how a function objects to numbers or shapes


@dataclass(frozen=True)
class Question:
    """Which derivative is asked for."""

    order: int = 1
    upstream: str | None = None


@dataclass(frozen=True, eq=False)
class Point:
    """Sizes, numbers for the inputs, and a seed for the incoming gradient (0 for plain numbers)."""

    sizes: Mapping[str, int]
    numbers: Mapping[Key, Array]
    seed: int = 0

    def moved(self, numbers: Mapping[Key, Array]) -> "Point":
        return replace(self, numbers={**self.numbers, **numbers})


def label_of(key: Key) -> str:
    return key.partition("\0")[0] or "unlabelled"


def work_of(shapes: Iterable[Shape]) -> int:
    """What a graph costs to run and to keep, counted in entries. A node costs as much as many."""
    return sum(math.prod(shape) + 100 for shape in shapes)


def wide(x: Array) -> Array:
    return frozen(x.astype(np.float64)) if x.dtype.kind == "f" else x


def forward(op: Op, args: Sequence[Any]) -> Array:
    """An operation's result, in float64 whatever it was recorded in."""
    if op is elementwise.astype and args[1].kind == "f":
        return args[0].astype(np.float64)
    return op.forward(*args) if op.builtin else wide(as_array(op.forward(*args)).copy())


def replay(
    nodes: Sequence[Node],
    given: Mapping[Node, Array],
    before: Callable[[Node, list[Any]], None] | None = None,
    after: Callable[[Node, Array], Array] | None = None,
) -> dict[Node, Value]:
    """Copies of the nodes, oldest first, computed afresh from numbers for some of them.

    `before` may change a call's inputs, and `after` a node's numbers.
    """
    copies: dict[Node, Value] = {}
    for node in nodes:
        made: tuple[Any, ...] = ()
        if node in given or not node.op:
            data = given.get(node, node.numbers)
        else:
            inputs = [copies.get(x, x) if isinstance(x, Node) else x for x in node.inputs]
            if before:
                before(node, inputs)
            args = [x.numbers if isinstance(x, Node) else x for x in inputs]
            data, made = forward(node.op, args), (node.op, (*inputs, *args), node.parents)
            data = as_floats(data) if node.parents and not node.op.builtin else data
        data = frozen(np.asarray(after(node, data) if after else data))
        copies[node] = new(Value if node.differentiable else Constant, data, *made)
        copies[node].label = node.label
    return copies


@dataclass(eq=False)
class Trial:
    """`named` holds what each key stands for here: a node, a list of them, or a plain number."""

    question: Question
    point: Point
    nodes: list[Node]
    root: Value
    named: Mapping[Key, Any]

    def __post_init__(self) -> None:
        self.order = youngest_first(self.root)
        # Without one number to differentiate, a derivative has a row for each entry of the output.
        self.has_rows = self.root.size > 1 and not self.question.upstream
        self.is_gradient = self.question.order == 1 and not self.has_rows
        self.work = work_of(x.shape for x in self.nodes)
        self._truths: dict[Key, Array] = {}

    def value(self, key: Key) -> Any:
        x = self.named[key]
        return [raw(item) for item in x] if isinstance(x, list) else raw(x)

    @cached_property
    def seed(self) -> Array:
        """The incoming gradient. A seed of ones would accept a backward pass that ignores it."""
        shape, rng = self.root.shape, np.random.default_rng(self.point.seed)
        if not self.question.upstream:
            return frozen(np.ones(shape))
        plain = np.resize([2.0, -1, 3, -2, 1], shape)
        return frozen(rng.standard_normal(shape) if self.point.seed else plain)

    @cached_property
    def grads(self) -> dict[Node, Array]:
        return differentiate(self.order, self.seed, [x for x in self.order if not x.op])

    @cached_property
    def steepest(self) -> float:
        sizes = [abs(g).max(initial=0) for g in self.grads.values()]
        return max((float(size) for size in sizes if size < np.inf), default=1)

    def grad(self, key: Key) -> Array:
        x = self.named[key]
        return self.grads[x] if x in self.grads else np.zeros(np.shape(x))[()]

    def truth(self, key: Key) -> Array:
        """The derivative that is asked for: the output's axes, then the key's for each order."""
        if self.is_gradient:
            return self.grad(key)
        if key not in self._truths:
            x = self.named[key]
            rows = [*self.root.ravel()] if self.has_rows else [(self.root * self.seed).sum()]
            for _ in range(self.question.order - 1):
                rows = [entry for y in rows for entry in gradients(y, [x])[0].ravel()]
            found = [differentiate(youngest_first(y), np.float64(1), [x]) for y in rows]
            shape = self.root.shape * self.has_rows + x.shape * self.question.order
            self._truths[key] = np.reshape([g.get(x, np.zeros(x.shape)) for g in found], shape)
        return self._truths[key]

    def truth_like(self, key: Key, shape: Shape) -> Array:
        """The truth in the form that a claim of this shape gives it, if that is a fair one."""
        truth, own = self.truth(key), self.named[key].shape
        if shape == truth.shape or self.question.upstream:
            return truth
        if self.root.size == 1 and shape == self.root.shape + truth.shape:
            return truth.reshape(shape)
        if self.has_rows and self.root.shape == own and shape in (own, ()):
            n, order = self.root.size, self.question.order
            diagonal = truth.reshape((n,) * (order + 1))[(np.arange(n),) * (order + 1)]
            if np.count_nonzero(diagonal) == np.count_nonzero(truth):  # it acts entry by entry
                return diagonal.reshape(own)
        return truth

    @cached_property
    def saturated(self) -> bool:
        """Whether a logistic or its like is so far out that a formula may meet 0/0."""
        steep = (x.args[0] for x in self.nodes if x.op and x.op.saturates)
        return any(np.any(abs(z) > 15) for z in steep)

    def shaken(self, seed: int) -> "Trial":
        """The same, with every result disturbed some way beyond its round-off.

        What then changes was round-off, or a kink.
        """
        rng = np.random.default_rng(seed)
        cornered = {
            x for y in self.nodes if y.op and (y.op.selects or y.op.magnitude) for x in y.inputs
            if isinstance(x, Node)
        }  # fmt: skip

        def shake(node: Node, data: Array) -> Array:
            if not (op := node.op) or data.dtype.kind != "f":
                return data
            noise = rng.uniform(-1, 1, data.shape)
            if not (op.rearranges or op.kinked or op.composite or op.about_shape):
                data = data * (1 + 1e-13 * noise)
            # Behind dead ReLUs a kink's input is exactly 0 wherever the leaves move. Tip it off.
            return data + 1e-100 * noise if node in cornered else data

        copies = replay(self.nodes, {}, after=shake)
        named = {key: renamed(x, copies) for key, x in self.named.items()}
        return Trial(self.question, self.point, [*copies.values()], copies[self.root], named)


def renamed(x: Any, copies: Mapping[Node, Value]) -> Any:
    """A variable, with the copy in place of each node."""
    if isinstance(x, list | tuple):
        return [renamed(item, copies) for item in x]
    return copies.get(x, x) if isinstance(x, Node) else x
