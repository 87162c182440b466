"""A stack of cases that passes for one case. `vmap` and `jacobian` both rest on it.

Each operation on a `Batched` becomes one operation on the whole stack. An operation's traits are
enough to say how, except for those in `RULES`. Any other is simply run once for each case.
"""

import math
from collections.abc import Sequence
from string import ascii_letters
from typing import Any

import numpy as np

from ..numpy_api import ArrayMethods
from ..ops import Array, Function, Op, Operand, Shape, Tensor, linalg, shapes

ALL = slice(None)


class Batched(ArrayMethods):
    """`cases` is an array or a Value, with one case at each place along its first axis."""

    __slots__ = ("cases", "dtype", "ndim", "recorded", "shape")

    def __init__(self, cases: Any) -> None:
        self.cases, self.recorded = cases, isinstance(cases, Tensor)
        self.shape, self.ndim, self.dtype = cases.shape[1:], cases.ndim - 1, cases.dtype  # type: ignore[misc]

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def __repr__(self) -> str:
        return f"Batched({self.cases!r})"

    def apply(self, op: Op, inputs: Sequence[Any]) -> object:
        if op.elementwise:
            return Batched(op(*_aligned(inputs)))
        count, first = len(self.cases), inputs[0]
        if op.composite:
            return first
        if op.along:
            result = op(first.cases, _shifted(inputs[1], first.ndim), *inputs[2:])
            return result if op.about_shape else Batched(result)
        if op.stacks:
            return Batched(op(*(stacked(x, count) if _is_array(x) else x for x in inputs)))
        if op.variadic:
            return Batched(op(first + 1, *(stacked(x, count) for x in inputs[1:])))
        result = RULES[op](count, *inputs) if op in RULES else None
        return Batched(_one_by_one(op, inputs, count) if result is None else result)


def stacked(x: Any, count: int) -> Operand:
    """The cases of x. What is not batched is the same in every case."""
    return x.cases if isinstance(x, Batched) else shapes.broadcast(x, (count, *np.shape(x)))


def _is_array(x: object) -> bool:
    return isinstance(x, np.ndarray | np.generic | Tensor)


def _cases(x: object) -> object:
    return x.cases if isinstance(x, Batched) else x


def _aligned(inputs: Sequence[object], ndim: int = 0) -> list[Any]:
    """The inputs' cases, with axes of length 1 put in so that they broadcast as single ones do."""
    aligned: list[Any] = [*inputs]
    for x in aligned:
        if (its := getattr(x, "ndim", 0)) > ndim:
            ndim = its
    for i, x in enumerate(aligned):
        if type(x) is Batched:
            aligned[i] = x.cases if x.ndim == ndim else x.cases[(ALL, *[None] * (ndim - x.ndim))]
    return aligned


def _shifted(axis: Shape | int | None, ndim: int) -> Shape | int:
    if isinstance(axis, int):
        return axis % ndim + 1
    return tuple([i + 1 for i in (range(ndim) if axis is None else axis)])


def _one_by_one(op: Op, inputs: Sequence[object], count: int) -> Operand:
    results = [
        op(*(x.cases[i] if isinstance(x, Batched) else x for x in inputs)) for i in range(count)
    ]
    if len(found := {np.shape(y) for y in results}) > 1:
        raise ValueError(
            f"{op.name} gives shapes {sorted(found)[:2]} for different cases, which do not stack: "
            "in place of x[mask], use np.where(mask, x, 0)"
        )
    return np.stack(results)


def _as_matrices(op: Op, a: Any, b: Any) -> Operand:
    """`op` on stacks of matrices. A vector is made a matrix first, and a vector again after."""
    left, right = a[None] if a.ndim == 1 else a, b[:, None] if b.ndim == 1 else b
    y = op(*_aligned([left, right]))
    y = y[..., 0, :] if a.ndim == 1 else y
    return y[..., 0] if b.ndim == 1 else y


def _matmul(count: int, a: Any, b: Any) -> Operand:
    # Against one matrix for all, the cases are just more rows: one large product, not many small.
    if not isinstance(b, Batched) and b.ndim <= 2:
        if a.ndim == 1:
            return linalg.matmul(a.cases, b)
        rows = a.cases.reshape(count * math.prod(a.shape[:-1]), a.shape[-1])
        return linalg.matmul(rows, b).reshape(count, *a.shape[:-1], *b.shape[1:])
    if not isinstance(a, Batched) and a.ndim <= 2 and b.ndim == 1:
        return linalg.matmul(b.cases, a.T if a.ndim == 2 else a)
    return _as_matrices(linalg.matmul, a, b)


def _einsum(count: int, a: object, b: object, spec: str) -> Operand:
    case = next(c for c in ascii_letters if c not in spec)
    *words, result = spec.replace("->", ",").split(",")
    words = [case * isinstance(x, Batched) + word for x, word in zip((a, b), words)]
    return linalg.einsum(_cases(a), _cases(b), f"{','.join(words)}->{case}{result}")


def _positions(shape: Shape, key: Sequence[object], count: int) -> tuple[slice | Operand, Operand]:
    """An index that means in a stack of flattened cases what `key` means in one case."""
    places = shapes.index(np.arange(math.prod(shape)).reshape(shape), *key)
    if not isinstance(places, Batched):
        return ALL, places
    return np.arange(count).reshape(count, *[1] * places.ndim), places.cases


def _index(count: int, x: Any, *key: object) -> Operand | None:
    arrays = [part for part in key if isinstance(part, np.ndarray | Tensor)]
    if not arrays:
        return shapes.index(x.cases, ALL, *key)
    if isinstance(x, Batched):
        return shapes.index(x.cases.reshape(count, x.size), *_positions(x.shape, key, count))
    if any(part.dtype == bool for part in arrays):
        return None
    # NumPy's rules say where the axis of cases lands. Ask it, with no cases and no numbers.
    aligned = _aligned(key)
    none: list[Any] = [
        np.zeros((0, *part.shape[1:]) if isinstance(was, Batched) else part.shape, int)
        if isinstance(part, np.ndarray | Tensor)
        else part
        for was, part in zip(key, aligned)
    ]
    landed: Array = np.empty(x.shape, [])[tuple(none)]
    return np.moveaxis(shapes.index(x, *aligned), landed.shape.index(0), 0)


def _scatter(count: int, g: Any, shape: Shape, *key: object) -> Operand:
    if not any(isinstance(part, np.ndarray | Tensor) for part in key):
        return shapes.scatter(g.cases, (count, *shape), ALL, *key)
    flat = count, math.prod(shape)
    return shapes.scatter(stacked(g, count), flat, *_positions(shape, key, count)).reshape(
        count, *shape
    )


# Each takes the number of cases and the operation's inputs, and gives the result's cases.
RULES: dict[Op, Function] = {
    linalg.matmul: _matmul,
    linalg.einsum: _einsum,
    linalg.outer: lambda count, a, b: _einsum(count, a, b, "i,j->ij"),
    linalg.solve: lambda count, a, b: _as_matrices(linalg.solve, a, b),
    shapes.reshape: lambda count, x, shape: shapes.reshape(x.cases, (count, *shape)),
    shapes.transpose: lambda count, x, axes: shapes.transpose(x.cases, (0, *[i + 1 for i in axes])),
    shapes.broadcast: lambda count, x, shape: shapes.broadcast(
        *_aligned([x], len(shape)), (count, *shape)
    ),
    shapes.index: _index,
    shapes.scatter: _scatter,
    shapes.windows: lambda count, x, sizes, axes, steps: shapes.windows(
        x.cases, sizes, _shifted(axes, 0), steps
    ),
    shapes.overlap_add: lambda count, g, shape, axes, steps: shapes.overlap_add(
        g.cases, (count, *shape), _shifted(axes, 0), steps
    ),
}
