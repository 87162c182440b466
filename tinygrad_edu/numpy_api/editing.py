"""`v.at[key].set(x)` and `.add(x)`: a new Value in place of an assignment, as in JAX."""

from dataclasses import dataclass
from typing import Generic, TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike

from ..ops import Op, Operand, Shape, Tensor, elementwise, shapes
from .registry import composed, in_the_graph
from .reshaping import astype, index_parts

T = TypeVar("T")


@dataclass(frozen=True)
class At(Generic[T]):
    """A Value, waiting for the index of the entries to change."""

    value: T

    def __getitem__(self, key: object) -> "Entries[T]":
        return Entries(self.value, index_parts(key))


@dataclass(frozen=True)
class Entries(Generic[T]):
    """Some entries of a Value."""

    value: T
    key: list[object]

    def set(self, x: ArrayLike | T) -> T:
        """A copy with `copy[key] = x`. Where an index occurs twice, the last one counts."""
        return _set(self.value, x, *self.key)

    def add(self, x: ArrayLike | T) -> T:
        """A copy with x added at the key. An index that occurs twice counts twice."""
        return _add(self.value, x, *self.key)


def _like(v: Operand, x: ArrayLike) -> Operand:
    """x in v's kind of float. Whole numbers do not get to round it off."""
    _, x = in_the_graph(v, x)
    return astype(x, v.dtype) if v.dtype.kind == "f" else x


def _spread(x: Operand, shape: Shape) -> Operand:
    try:
        return x if x.shape == shape else np.broadcast_to(x, shape)
    except ValueError:
        raise ValueError(
            f".at picks entries of shape {shape}, and was given numbers of shape {x.shape}: give "
            "one for each entry, or one for all"
        ) from None


def _recorded(v: object, op: Op, *inputs: object) -> Operand:
    """An operation in v's graph even if its inputs are plain, so that formulas can name the key."""
    return cast(Tensor, v).apply(op, inputs)


def _is_array(part: object, kinds: str) -> bool:
    return isinstance(part, np.ndarray | Tensor) and part.ndim > 0 and part.dtype.kind in kinds


def _last_of_each(places: Operand) -> Operand:
    """Whether each entry is the last to name its place."""
    flat = places.reshape(-1)
    order = shapes.argsort(flat, 0)
    ranked = shapes.index(flat, order)
    last = np.concatenate([ranked[:-1] != ranked[1:], [True]])
    return shapes.scatter(last, flat.shape, order).reshape(places.shape)


def set_entries(v: Operand, x: ArrayLike, *key: Operand) -> Operand:
    x = _like(v, x)
    if not x.ndim and len(key) == 1 and _is_array(key[0], "b") and key[0].shape == v.shape:
        return elementwise.where(key[0], x, v)  # however many entries the mask picks
    picked = v[key].shape
    chosen = shapes.scatter(_recorded(v, shapes.broadcast, np.True_, picked), v.shape, *key)
    if x.ndim:
        x = _spread(x, picked)
        if x.size and any(_is_array(part, "iu") for part in key):
            places = _recorded(v, shapes.index, np.arange(v.size).reshape(v.shape), *key)
            x = elementwise.where(_last_of_each(places), x, 0)
        x = shapes.scatter(x, v.shape, *key)
    return elementwise.where(chosen, x, v)


def add_entries(v: Operand, x: ArrayLike, *key: Operand) -> Operand:
    return v + _recorded(v, shapes.scatter, _spread(_like(v, x), v[key].shape), v.shape, *key)


_set, _add = composed("at.set", set_entries), composed("at.add", add_entries)
