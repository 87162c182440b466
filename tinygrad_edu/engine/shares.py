"""Fitting a rule's result to its input, and adding up the shares that meet at one node."""

from collections.abc import Container, Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NoReturn

import numpy as np
from numpy import ndarray

from ..ops import Array, Op, Operand, Shape, Tensor
from ..ops.elementwise import recall
from ..ops.shapes import Piece, add_at, broadcast, concatenate, index, scatter
from .node import Node
from .state import tracing


def as_nodes(node: Node) -> list[Any]:
    """A node and its inputs, each with the numbers that it held when the node was made."""
    inputs, args = [*node.inputs], node.args
    for i, x in enumerate(inputs):
        if isinstance(x, Node) and not x.op and x.current() is not args[i]:
            inputs[i] = recall(x, args[i])
    return [node, *inputs]


def shares_of(node: Any, g: Any, wanted: Container[Node]) -> dict[int, Any]:
    """What a node's rules say for its wanted inputs, by position.

    Given arrays, the rules compute numbers. Given nodes, the same rules record a graph of the
    gradient. The incoming gradient says which is wanted.
    """
    args = as_nodes(node) if getattr(g, "recorded", False) else (node.numbers, *node.args)
    positions = [i for i in node.parents if node.operands[i] in wanted]
    return dict(zip(positions, run_rules(node.op, positions, g, *args))) if positions else {}


def run_rules(op: Op, positions: Iterable[int], g: Any, y: Any, *args: Any) -> list[Any]:
    """What the rules say for the inputs at `positions`, with broadcasting not yet undone."""
    if not op.builtin and (trace := tracing.get()) and trace.name in ("jit", "vmap"):
        return [_however_written(op, i, g, y, *args) for i in positions]
    together = op.variadic and op.rules[0](g, y, *args)
    return [together[i] if together else op.rules[i](g, y, *args) for i in positions]


def _however_written(op: Op, i: int, *args: Any) -> Any:
    """Run a user's rule. One that needs bare numbers becomes an operation, with no derivative."""
    try:
        return op.rules[i](*args)
    except TypeError as error:
        refusal = error

    def refuse(*_: object) -> NoReturn:
        raise refusal

    rules = [refuse if isinstance(x, Tensor) else None for x in args]
    return Op(f"{op.name}_rule", op.rules[i], *rules)(*args)


def fit(share: Any, x: Array, op: Op) -> Any:
    """Give a rule's result the shape and type of the input x. Broadcasting is undone here alone."""
    kind = type(share)
    if kind is type(x) and op.builtin and share.dtype is x.dtype:
        return share if share.shape == x.shape else unbroadcast(share, x.shape, op)
    if kind is Piece:
        return Pieces([share], x) if x.ndim else share.g.sum()  # `scalar[None]` has one entry
    if not isinstance(share, (ndarray, np.generic, Tensor)):
        if not isinstance(share, int | float | list):
            raise TypeError(f"a rule of {op.name!r} returned {share!r:.40}: return the gradient")
        share = np.asarray(share)
    if share.shape != x.shape:
        share = unbroadcast(share, x.shape, op)
    if share.dtype != x.dtype:
        share = share.astype(x.dtype)
    if type(share) is ndarray and not (op.builtin and share.ndim):
        return share.copy()[()]  # a user's rule might return an array that it goes on using
    return share


_ones = lru_cache(maxsize=8)(np.ones)


def unbroadcast(share: Operand, shape: Shape, op: Op) -> Any:
    """Where the forward pass copied an entry along an axis, sum the copies' gradients."""
    extra = share.ndim - len(shape)
    if extra == 1 and type(share) is ndarray and share.ndim == 2 and share.dtype.kind == "f":
        share = _ones(len(share), share.dtype).dot(share)  # a bias: quicker than `sum` would be
    elif extra > 0:
        share = share.sum(0 if extra == 1 else tuple(range(extra)))
    if share.shape == shape:
        return share
    if not share.ndim:  # a rule may answer "the same for every entry" with one number
        return broadcast(share, shape)
    if extra < 0 or any(n not in (1, m) for n, m in zip(shape, share.shape)):
        raise ValueError(
            f"a rule of {op.name!r} returned a gradient of shape {share.shape} for an input of "
            f"shape {shape}: return one entry for each entry of that input"
        )
    copied = tuple(i for i, n in enumerate(shape) if n != share.shape[i])
    return share.sum(axis=copied, keepdims=True)


@dataclass
class Pieces:
    """Gradients for parts of one array, kept apart until all have arrived."""

    pieces: list[Piece]
    like: Array

    def assemble(self) -> Any:
        shape, pieces = self.like.shape, self.pieces
        if not any(isinstance(piece.g, Tensor) for piece in pieces):
            total = np.full(shape, 0, self.like.dtype)  # np.zeros is slow to add into
            for g, key in pieces:
                add_at(total, key, g)
            return total
        if len(pieces) <= 4:
            whole = [scatter(g, shape, *key) if key else g for g, key in reversed(pieces)]
            return sum(whole[1:], whole[0])
        # One scatter for them all keeps the gradient's graph linear in size too.
        positions = np.arange(self.like.size).reshape(shape)
        places = concatenate(0, *(index(positions, *key).ravel() for _, key in pieces))
        entries = concatenate(0, *(g.ravel() for g, _ in pieces))
        return scatter(entries, (self.like.size,), places).reshape(shape)


def gathered(g: Any, node: Node) -> Any:
    """A node's gradient once every share has arrived, ready to be handed to its rules."""
    if type(g) is Pieces:
        g = g.assemble()
    if node.op and type(g) is ndarray:
        g.setflags(False)  # type: ignore[call-arg]  # rules may hand g on, so nobody may write to it
    return g


def add(total: Any, share: Any) -> Any:
    """The sum of two shares of one node's gradient. `total` is None at first."""
    if total is None:
        return share
    if type(total) is not Pieces:
        if type(share) is not Pieces:
            return share + total  # shares arrive in reverse, so this keeps the order written
        total, share = share, total
    total.pieces += share.pieces if type(share) is Pieces else [Piece(share, ())]
    return total
