"""Moving a leaf: by `p -= step`, by an optimiser, or for the length of a check."""

import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from ..data import as_array, frozen, holds_tensors
from ..ops import Array, Op, Tensor
from .node import Node
from .state import paused_at, recording, tracing

OPERATORS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}


def in_place(sign: str) -> Callable[[Any, Any], Any]:
    """`-=` and its like. They make a new Value, except on a leaf under `no_grad`."""
    combine = OPERATORS[sign]

    def update(p: Any, step: Any) -> Any:
        if (trace := tracing.get()) and p.ndim:
            trace.rebound = True
        if not p.is_leaf:
            if not p.op and getattr(p, "is_view", False) and not isinstance(step, Tensor):
                raise TypeError(
                    f"`part {sign}= step` would not move the leaf that this is part of. To move "
                    f"it, write `W.data[i] {sign}= step`. For a new Value, write "
                    f"`part = part {sign} step`"
                )
            return combine(p, step)
        if recording.get():
            is_a_step = sign in "+-" and isinstance(step, np.ndarray | np.floating)
            if is_a_step and p.held_grad is not None:
                raise RuntimeError(
                    f"`p {sign}= step` would make a new Value and leave the leaf p where it was. "
                    f"To move p, write `p.data {sign}= step`, or do it inside `with no_grad():`. "
                    f"For a new Value, write `p = p {sign} step`"
                )
            return combine(p, step)
        if isinstance(step, Tensor) or holds_tensors(step):
            if not p.has_graph and p.held_grad is None:  # a running total, begun under no_grad
                return combine(p, step)
            raise TypeError(
                f"under no_grad, `p {sign}= v` with a leaf p and a Value v could mean two things. "
                f"To move p, write `p.data {sign}= v.data`. For a new Value, write `p = p {sign} v`"
            )
        moved = np.asarray(combine(p.current(), as_array(step)), p.dtype)
        if moved.shape != p.shape:
            raise ValueError(
                f"a step of shape {np.shape(step)} does not fit a leaf of shape {p.shape}: "
                f"reshape it, or write `p = p {sign} step` for a new Value"
            )
        p.data = moved
        return p

    return update


def has_left_its_block(node: Node) -> bool:
    """Whether the `no_grad` block that a result was made in has ended."""
    return recording.get() or node.serial < paused_at.get()


def trace_back(result: Any, op: Op, inputs: Sequence[Any]) -> Any:
    """Note what a result from `no_grad` has to do with the leaves that are being learnt."""
    x, y = inputs[0], result.numbers
    result.is_view = (  # as W[0] and W.T are, in NumPy and PyTorch
        op.rearranges
        and (getattr(x, "is_view", False) or _is_learning(x))
        and (not y.ndim or np.may_share_memory(y, x.numbers))
    )
    result.of_parameters = not y.ndim and any(
        getattr(x, "of_parameters", False) or (_is_learning(x) and not x.ndim) for x in inputs
    )
    return result


def _is_learning(x: object) -> bool:
    return isinstance(x, Node) and x.is_leaf and x.held_grad is not None


def may_learn(node: Node) -> bool:
    """After `a = a - step` under `no_grad`, `np.dot([a, b], x)` must still keep the graph whole."""
    return getattr(node, "of_parameters", False) and node.is_leaf


def is_attached(node: Any) -> bool:
    """Whether a node has a graph that matters. `y[:, 0]` has none, if y came from `no_grad`."""
    while node.op and node.op.rearranges and len(node.parents) == 1:
        node = node.operands[node.parents[0]]
    return bool(node.has_graph)


def move(leaf: Node, numbers: Array) -> None:
    """As `leaf.data = numbers`, with no copy: for an array that nobody else holds."""
    leaf._writable = None
    leaf._change(frozen(np.asarray(numbers)))


def take_step(leaf: Node, numbers: Array) -> None:
    """Move a leaf as an optimiser does, which spends its gradient."""
    move(leaf, numbers)
    leaf.standing = "spent"


@contextmanager
def borrowed(leaves: Iterable[Node]) -> Iterator[None]:
    """Let the leaves be moved for a while, then put back exactly what they held."""
    held = [(x, x.current(), x.changed, x.standing, x._grad, x._writable) for x in leaves]
    try:
        yield
    finally:
        for x, *state in held:
            x.numbers, x.changed, x.standing, x._grad, x._writable = state  # type: ignore[assignment]
