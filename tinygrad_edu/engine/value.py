"""`Value`, and the recording of each operation as a new node."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from numpy import iterable, ndarray

from ..data import FLOAT, frozen, holds_tensors
from ..numpy_api import ArrayMethods
from ..ops import QUIET, Op, Tensor, elementwise, shapes
from . import admission, arrays, origins, passes, storing, updates
from .node import TWO_SCALARS, Node
from .state import keeps_every_call, recording, tick

blank = object.__new__  # a node of the given class, with nothing in it yet


def record(op: Op, inputs: Sequence[Any]) -> Any:
    """Run an operation on its inputs' numbers, and return the result as a new node."""
    nodes, args, parents = [*inputs], [*inputs], []
    for i, x in enumerate(inputs):
        if type(x) is ndarray:  # the commonest of the cases below
            x = nodes[i] = as_value(x)
        elif type(x) is not Value:
            if type(x) in admission.PLAIN or not admission.is_data(x, op, i):
                continue  # a plain number, or a setting such as an axis
            if isinstance(x, Tensor) and not isinstance(x, Node):  # a stack of cases, say
                return x.apply(op, inputs)
            x = nodes[i] = as_value(x).as_input(inputs)
        args[i] = x.numbers if x.op else x.current()
        if x.differentiable and i in op.ruled:
            parents.append(i)

    y = QUIET.copy().run(op.forward, *args) if op.builtin else admission.run(op, nodes, args)
    if type(y) is ndarray:
        y = frozen(y)
        if op in admission.ARITHMETIC and y.ndim == 2 and len(y) == y.shape[1]:
            admission.warn_if_column_meets_row(op, nodes, args)
    if recording.get():
        return blank(Value if parents else Constant).holding(y, op, (*nodes, *args), parents)
    if keeps_every_call():
        return new(Constant, y, op, (*nodes, *args))
    return updates.trace_back(new(Unrecorded, y), op, nodes) if parents else new(Constant, y)


def new(
    kind: type[Value], numbers: Any, op: Op | None = None, operands: Any = (), parents: Any = ()
) -> Value:
    """A node of that class around read-only numbers, with no conversion and no copy."""
    return blank(kind).holding(numbers, op, operands, parents)


def as_value(x: Any) -> Value:
    """x as a node. An array is copied, since its owner may change it before the backward pass."""
    if type(x) is not ndarray or x.base is not None or x.dtype.hasobject:
        if isinstance(x, Value):
            return x
        if holds_tensors(x):
            return shapes.stack(0, *map(as_value, x)) if iterable(x) else x.item()
        if arrays.is_transpose(x):
            return record(shapes.transpose, (x.base, (1, 0)))
    return arrays.snapshot(x, Constant)


def _operator(op: Op) -> Callable[[Value, Any], Value]:
    """`record`, but quicker for two scalars, of which a network may add and multiply thousands."""

    def operator(a: Value, b: Any) -> Any:
        if type(a) is Value is type(b):
            x, y = a.numbers, b.numbers
            if type(x) is FLOAT is type(y) and recording.get():
                node = blank(Value)
                node.numbers = QUIET.copy().run(op.forward, x, y)
                node.op, node.operands, node.parents = op, (a, b, x, y), TWO_SCALARS
                node.serial, node._grad, node._label = tick(), None, ""
                return node
        return record(op, (a, b))

    return operator


class Value(Node, ArrayMethods):
    """A number or array that remembers how it was computed, and so can be differentiated.

    Arithmetic and NumPy's functions work on it. Plain numbers and arrays in an expression are
    constants. Integers and bools become float64; float32 stays float32.

    >>> from tinygrad_edu import Value
    >>> w = Value([1.0, 2.0], label="w")
    >>> E = (w**2).sum() / 2
    >>> E.backward()
    >>> w.grad
    array([1., 2.])
    """

    __slots__ = ()

    def __init__(self, data: Any, *, label: str = "") -> None:
        self.holding(*admission.starting_point(data))
        self.label = label

    def backward(self, seed: Any = None) -> None:
        """Fill `.grad` of every Value that this one was computed from, and keep the graph.

        A leaf adds the result to its `.grad`, unless its data has been set since that was taken.
        `seed` is the gradient to start from; an array needs one.

        >>> x = Value(3.0)
        >>> (x * x).backward()
        >>> print(x.grad)
        6.0
        """
        passes.fill_grads(self, seed)

    def detach(self) -> Value:
        """The same numbers as a constant: no gradient flows back, and the graph can be freed.

        >>> x = Value(3.0)
        >>> (x * x.detach()).backward()
        >>> print(x.grad)
        3.0
        """
        return origins.cut_off(record(elementwise.detach, [self]))

    def as_input(self, inputs: Sequence[Any]) -> Value:
        """The node that takes this one's place among an operation's inputs: as a rule, itself."""
        return self

    apply, look, answer = staticmethod(record), origins.look, origins.answer
    __getitem__, __format__ = origins.pick, origins.as_text
    __add__, __sub__ = _operator(elementwise.add), _operator(elementwise.subtract)
    __mul__ = _operator(elementwise.multiply)
    __iadd__, __isub__, __imul__, __itruediv__ = map(updates.in_place, "+-*/")
    __reduce__, is_attached = storing.reduce, property(updates.is_attached)


class Constant(Value):
    """A node that no gradient flows to: a plain array, a mask, a detached Value."""

    __slots__ = ("origin", "source")
    differentiable = has_graph = False


class Unrecorded(Value):
    """A result from inside `no_grad`. After that block it is a leaf, with no graph behind it."""

    __slots__ = ("is_view", "of_parameters")
    has_graph, is_leaf = False, property(updates.has_left_its_block)
    may_learn = property(updates.may_learn)
