"""`vmap`: record a function on one case, then repeat its operations on all the cases at once."""

from functools import wraps
from typing import Any

import numpy as np

from ..data import as_array, frozen, holds_tensors
from ..engine import (
    Constant,
    Node,
    Those,
    Trace,
    Value,
    as_value,
    downstream,
    history,
    looks_finite,
    new,
    raw,
    recording,
    setting,
    tick,
    tracing,
)
from ..ops import Function, Operand, elementwise
from ..trees import Tree, flatten, flatten_like, spread, tree_map, unflatten
from .batching import Batched, stacked
from .derivatives import one_warning


class LostUpdate(TypeError):
    """A function relies on `+=` to change an array that it also knows by another name."""


def vmap(f: Function, in_axes: Tree = 0, out_axes: Tree = 0) -> Function:
    """A function that applies f to each case, and stacks the results, without a Python loop.

    `in_axes` is the axis that holds the cases: one for all the arguments, or a tuple with one for
    each. None marks an argument that every case shares. `out_axes` is where the cases go in the
    result. f runs once, so it cannot branch on a case with `if`: use `np.where`.

    >>> import tinygrad_edu as tg
    >>> def loss(w, x, t):
    ...     return (x @ w - t) ** 2 / 2
    >>> X, t = np.array([[1.0, 2.0], [3.0, 4.0]]), np.array([1.0, -1.0])
    >>> vmap(tg.grad(loss), in_axes=(None, 0, 0))(np.zeros(2), X, t)  # a gradient for each case
    array([[-1., -2.],
           [ 3.,  4.]])
    """
    if not callable(f):
        raise TypeError(f"vmap takes a function, not a {type(f).__name__}: write vmap(f)(x)")

    @wraps(f, updated=())
    @one_warning
    def mapped(*args: object, **kwargs: object) -> Tree:
        given = args, kwargs
        axes, leaves = spread(in_axes, args, "in_axes"), flatten(given)
        axes += [0] * (len(leaves) - len(axes))  # for the keyword arguments
        cases = {i: _cases_of(leaves[i], axis) for i, axis in enumerate(axes) if axis is not None}

        def call(one: dict[int, Value]) -> Tree:
            args, kwargs = unflatten(given, (one.get(i, x) for i, x in enumerate(leaves)))
            return f(*args, **kwargs)

        run = _Mapping(call, cases)
        axes = spread(out_axes, run.result, "out_axes")
        return unflatten(run.result, map(run.placed, run.outputs(), axes))

    return mapped


def _cases_of(x: Any, axis: int) -> Operand:
    """An argument, with its cases along the first axis."""
    x = as_value(x) if isinstance(x, Node) or holds_tensors(x) else as_array(x)
    if not -x.ndim <= axis < x.ndim:
        raise ValueError(
            f"vmap cannot take cases along axis {axis} of an argument of shape {x.shape}: give "
            "None in in_axes for an argument that every case shares"
        )
    return np.moveaxis(x, axis, 0) if axis else x


class _Mapping:
    """One call of a mapped function. `call` takes a node for each key of `cases`."""

    def __init__(self, call: Function, cases: dict[int, Operand]) -> None:
        counts = sorted({len(x) for x in cases.values()})
        if len(counts) != 1:
            raise ValueError(
                f"vmap needs arguments with the same number of cases, and found {counts or 'none'}"
                ": check in_axes, where None marks an argument that every case shares"
            )
        self.call, self.cases, self.count, self.outer = call, cases, counts[0], tracing.get()
        self.start = start = tick()
        self.older = Those(lambda node: node.serial < start)
        first = {i: _first_case(x) for i, x in cases.items()}
        self.first = {first[i]: x for i, x in cases.items()}
        self.trace = Trace(symbolic=True, name="vmap", varies=self._varies)
        with setting(tracing, self.trace):
            self.result = call(first)
        if self.trace.rebound and self.outer:
            self.outer.rebound = True
        elif self.trace.rebound and self.count:
            self._compare_with_arrays()
        self.watched = [x for _, nodes in self.trace.watched for x in nodes]
        ends = [x for x in flatten(self.result) if isinstance(x, Node)]
        self.nodes = history(*ends, *self.watched, *self.trace.resizable, stop=self.older)
        # Arrays come out, unless the results are part of some larger graph.
        outside = [x for x in self.nodes if x.serial < start and not hasattr(x, "source")]
        outside += [x for x in cases.values() if isinstance(x, Node)]
        self.as_nodes = bool(self.outer or (outside and recording.get()))

    @np.errstate(all="ignore")
    def _compare_with_arrays(self) -> None:
        """`for g in grads: g /= 2` changes arrays and not Values, so try the first case as both."""
        try:
            expected = self.call({i: raw(x)[0].copy() for i, x in self.cases.items()})
        except LostUpdate:  # in a vmap inside this one
            raise
        except Exception:  # f was written for Values alone, as one that calls x.relu() is
            return
        if not all(map(alike, flatten(self.result), flatten_like(self.result, expected))):
            raise LostUpdate(
                "this function gives another answer when vmap hands it Values, on which `h += 1` "
                "changes no other variable or list: write `h = h + 1` and store the new h, and "
                "draw any random numbers outside"
            )

    def _varies(self, node: Node) -> bool:
        if self.outer and self.outer.varies(node):
            return True
        return node in downstream(history(node, stop=self.older), self.first)

    def _plain(self, x: Any) -> Any:
        return x if self.as_nodes else raw(x)

    def outputs(self) -> list[Any]:
        """What f returned, flattened, with a `Batched` for whatever differs from case to case."""
        if not self.count:
            arrays = map(np.asarray, map(raw, flatten(self.result)))
            return [Batched(np.empty((0, *y.shape), y.dtype)) for y in arrays]
        made = self._repeat()
        checked = [made[x].cases if x in made else x for x in self.watched]
        if self.outer and self.outer.symbolic:
            self.outer.watched += [({}, [as_value(x) for x in checked])] if checked else []
        elif not looks_finite(*map(raw, checked)):  # each gradient needs its own care
            return self._case_by_case()
        return [made.get(y, y) if isinstance(y, Node) else y for y in flatten(self.result)]

    @np.errstate(all="ignore")
    def _repeat(self) -> dict[Node, Any]:
        made: dict[Node, Any] = {x: Batched(self._plain(cases)) for x, cases in self.first.items()}
        for node in self.nodes:
            if not (op := node.op) or node.serial < self.start:
                continue
            was = node.inputs
            places = [i for i, x in enumerate(was) if isinstance(x, Node) and x in made]
            if not places:
                continue
            inputs = list(was if self.as_nodes else node.args)
            for i in places:
                inputs[i] = made[was[i]]
            for i, x in enumerate(was if self.as_nodes else ()):
                if i in op.ruled and i not in node.parents and getattr(x, "differentiable", False):
                    inputs[i] = elementwise.detach(inputs[i])  # it was used under no_grad
            result = op(*inputs)
            if isinstance(result, Batched):
                made[node] = result
                if node.label and isinstance(result.cases, Node) and not result.cases.label:
                    result.cases.label = node.label
        return made

    def _case_by_case(self) -> list[Batched]:
        results = [
            flatten(self.call({i: as_value(x[n]) for i, x in self.cases.items()}))
            for n in range(self.count)
        ]
        return [Batched(np.stack([self._plain(y) for y in ys])) for ys in zip(*results)]

    def placed(self, y: Any, axis: int | None) -> Any:
        """One output, with its cases along the given axis."""
        if axis is None and isinstance(y, Batched):
            raise ValueError("out_axes is None for a result that differs by case: give an axis")
        y = y if isinstance(y, Batched) else self._plain(y)
        if axis is not None:
            y = stacked(y, self.count)
            y = np.moveaxis(y, 0, axis) if axis else y
        if type(y) is np.ndarray and (y.base is not None or not y.flags.writeable):
            given = [raw(x) for x in self.cases.values()]
            if not y.flags.writeable or any(np.may_share_memory(y, x) for x in given):
                return y.copy()
        return y.copy() if any(y is x for x in self.cases.values()) else y


def _first_case(cases: Operand) -> Value:
    numbers = raw(cases)
    numbers = np.array(numbers[0]) if len(numbers) else np.ones(numbers.shape[1:], numbers.dtype)
    return new(Value if numbers.dtype.kind == "f" else Constant, frozen(numbers))


def alike(ours: object, theirs: object) -> bool:
    """Equal, but for rounding."""
    a, b = (np.asarray(tree_map(raw, x)) for x in (ours, theirs))
    if a.shape != b.shape or "f" not in (a.dtype.kind, b.dtype.kind):
        return np.array_equal(a, b)
    error = max(np.finfo(x.dtype).eps for x in (a, b) if x.dtype.kind == "f") ** 0.5
    size = np.abs(a, dtype=float).max(where=np.isfinite(a), initial=0)
    return np.allclose(a, b, rtol=0, atol=10 * error * (size + error**0.5), equal_nan=True)
