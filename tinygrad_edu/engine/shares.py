"""Fitting a rule's result to its input, and adding up the shares that meet at one node."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..ops import Op
from ..ops.shapes import Piece, add_at, broadcast, concatenate, index, scatter
from .node import Node


def fit(share: Any, x: Any, op: Op) -> Any:
    """Give a rule's result the shape and type of the input x. Broadcasting is undone here alone."""
    kind = type(share)
    if kind is type(x) and share.shape == x.shape and share.dtype is x.dtype and op.builtin:
        return share
    if kind is Piece:
        return Pieces([share], x) if x.ndim else share.g.sum()  # `scalar[None]` has one entry
    if kind is not np.ndarray and not isinstance(share, np.generic | Node):
        if not isinstance(share, int | float | list):
            raise TypeError(f"a rule of {op.name!r} returned {share!r:.40}: return the gradient")
        share = np.asarray(share)
    if share.shape != x.shape:
        share = unbroadcast(share, x.shape, op)
    if share.dtype != x.dtype:
        share = share.astype(x.dtype)
    if type(share) is np.ndarray and not (op.builtin and share.ndim):
        return share.copy()[()]  # a user's rule might return an array that it goes on using
    return share


def unbroadcast(share: Any, shape: tuple[int, ...], op: Op) -> Any:
    """Where the forward pass copied an entry along an axis, sum the copies' gradients."""
    extra = share.ndim - len(shape)
    if extra > 0:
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
    like: Any

    def assemble(self) -> Any:
        shape, pieces = self.like.shape, self.pieces
        if not any(isinstance(piece.g, Node) for piece in pieces):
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


def add(total: Any, share: Any) -> Any:
    """The sum of two shares of one node's gradient."""
    if type(total) is not Pieces:
        if type(share) is not Pieces:
            return share + total  # shares arrive in reverse, so this keeps the order written
        total, share = share, total
    total.pieces += share.pieces if type(share) is Pieces else [Piece(share, ())]
    return total
