"""`Value`, and the recording of each operation as a new node."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from ..ops import Op, elementwise, shapes
from . import arrays
from .data import as_array, as_floats, frozen, same
from .graph import history
from .messages import warn_if_column_meets_row
from .methods import ArrayMethods
from .node import Call, Node, tick
from .passes import fill_grads
from .state import recording, refuse_in_jit, tracing

FLOAT = np.float64
# Inputs that cannot change and so need no copy: plain numbers, and settings such as an axis.
PLAIN = (float, int, np.generic, type(None), slice, type(...), str, np.dtype)
ARITHMETIC = {elementwise.add, elementwise.subtract, elementwise.multiply, elementwise.divide}


@np.errstate(all="ignore")  # a NaN may sit in a branch that is never used; backward reports it
def record(op: Op, inputs: tuple[Any, ...]) -> Value:
    """Run an operation on its inputs' numbers, and return the result as a new node."""
    rules, nodes, args, parents = op.rules, list(inputs), list(inputs), []
    for i, x in enumerate(inputs):
        has_rule = op.variadic or (i < len(rules) and rules[i] is not None)
        if not isinstance(x, Node):
            if type(x) is float or type(x) is int or _is_plain(x, has_rule, op):
                continue
            x = nodes[i] = as_value(x)
        args[i] = x._data if x._loan is None else x._current()
        if x.differentiable:
            if has_rule:
                parents.append(i)
            elif not op.builtin and i >= len(rules):
                raise TypeError(
                    f"input {i + 1} of {op.name!r} is a Value but has no rule: give Op one rule "
                    "for each input, or None for an input that has no gradient"
                )
    y = op.forward(*args)
    if not op.builtin:  # a user's function might return a list, or an array that it goes on using
        y = as_floats(y) if parents else as_array(y).copy()
    y = frozen(y) if type(y) is np.ndarray else y

    call = Call(op, tuple(nodes), tuple(args), y, parents)
    if y.ndim == 2 and op in ARITHMETIC and len(y) == y.shape[1]:
        warn_if_column_meets_row(call)
    if recording.get():
        return new(Value if parents else Constant, y, call)
    if tracing.get():  # jit must still know how to compute it
        call.parents = []
        return new(Constant, y, call)
    return new(Unrecorded if parents else Constant, y, None)


def _is_plain(x: Any, has_rule: bool, op: Op) -> bool:
    if type(x) is arrays.Answer and (has_rule or op is shapes.index):
        return False
    if has_rule and not op.variadic:
        return isinstance(x, int | float | np.integer | np.floating | np.bool_)
    if op.builtin:
        return isinstance(x, (*PLAIN, tuple))
    return not (isinstance(x, list) or hasattr(x, "__array__")) or isinstance(x, PLAIN)


def new(kind: type[Value], data: Any, call: Call | None) -> Value:
    """A node of the given class around read-only data, with no conversion and no copy."""
    node = object.__new__(kind)
    node._start(data, call)
    return node


def _scalar_shortcut(op: Op) -> Callable[[Value, Any], Value]:
    """`record`, cut down for two scalars: nothing to convert, copy or broadcast."""
    forward, allocate, is_recording = op.forward, object.__new__, recording.get

    def operator(a: Value, b: Any) -> Value:
        if type(a) is Value is type(b):
            x, y = a._data, b._data
            if type(x) is FLOAT is type(y) and is_recording():
                out = allocate(Value)
                out._data = forward(x, y)
                out._made, out._a, out._b = op, a, b
                out._x, out._y = x, y
                out._grad = out._loan = None
                out._label, out._serial = "", tick()
                return out
        return record(op, (a, b))

    return operator


class Value(ArrayMethods):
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
        if isinstance(data, Node) and tracing.get():  # under jit, what was an array is a node
            copy = data.astype(as_floats(data._data).dtype)  # type: ignore[attr-defined]
            self._start(
                copy._data, Call(elementwise.identity, (copy,), (copy._data,), copy._data, [])
            )
        else:
            self._start(as_floats(data), None)
        self.label = label

    _record = staticmethod(record)
    _lift = staticmethod(lambda data: as_value(data))
    __add__ = _scalar_shortcut(elementwise.add)
    __sub__ = _scalar_shortcut(elementwise.subtract)
    __mul__ = _scalar_shortcut(elementwise.multiply)

    def backward(self, seed: Any = None) -> None:
        """Fill `.grad` of every Value that this one was computed from, and keep the graph.

        A leaf adds the result to its `.grad`, unless its data has changed since that was taken.
        `seed` is the gradient to start from; an array needs one.

        >>> x = Value(3.0)
        >>> (x * x).backward()
        >>> print(x.grad)
        6.0
        """
        refuse_in_jit("backward()", "return gradients(E, [w]), or use value_and_grad")
        fill_grads(self, seed)

    def detach(self) -> Value:
        """The same numbers as a constant: no gradient flows back through it.

        >>> x = Value(3.0)
        >>> (x * x.detach()).backward()
        >>> print(x.grad)
        3.0
        """
        # A short history is kept, for formulas to read. A long one is let go, since that is
        # usually the reason for detaching.
        past = history(self, limit=64)
        if tracing.get() or (len(past) <= 64 and sum(node._data.size for node in past) <= 4096):
            return record(elementwise.detach, (self,))
        return record(elementwise.detach, (new(Constant, self._current(), None),))

    def __isub__(self, step: Any) -> Value:
        # PyTorch's `with no_grad(): p -= lr * p.grad` must move p itself, or nothing is learnt.
        if self._made is None and self._grad is not None and not recording.get():
            self.data = (self - step)._data
            return self
        return Value.__sub__(self, step)

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (type(self), self._current(), self.call, self._grad, self._label)


def _restore(kind: type[Value], data: Any, call: Call | None, grad: Any, label: str) -> Value:
    """Rebuild a Value for `pickle` and `copy`. Stored files call this: keep its signature."""
    node = new(kind, frozen(data), call)
    node._grad, node._label = grad.copy() if type(grad) is np.ndarray else grad, label
    if call is not None:  # pickle makes separate copies of a scalar that was shared
        output, *args = [
            x._data if isinstance(x, Node) and same(x._data, then) else then
            for x, then in zip((node, *call.inputs), (call.output, *call.args))
        ]
        node._made = Call(call.op, call.inputs, tuple(args), output, call.parents)
    return node


class Constant(Value):
    """A node that no gradient flows to: a plain array, a mask, a detached Value."""

    __slots__ = ("__weakref__", "source")
    source: Any  # the user's own array, where this is a copy of one
    differentiable = False


class Unrecorded(Value):
    """A result from inside `no_grad`: a new leaf, with no graph behind it."""

    __slots__ = ()

    def backward(self, seed: Any = None) -> None:
        raise RuntimeError(
            "this Value was computed inside no_grad(), so it has no graph to go back through: "
            "compute it outside the `with` block"
        )


# The copies that graphs hold just now, so that an array used many times is held once.
snapshots: WeakValueDictionary[Any, Constant] = WeakValueDictionary()


def as_value(x: Any) -> Value:
    """x as a node. An array is copied, since its owner may change it before the backward pass."""
    if isinstance(x, Value):
        return x
    if isinstance(x, list | tuple) and arrays.holds_nodes(x):
        return shapes.stack(0, *map(as_value, x))  # type: ignore[no-any-return]
    array = as_array(x)
    if type(x) is np.ndarray and x.base is not None and arrays.is_transpose(x):
        return record(shapes.transpose, (x.base, (1, 0)))  # so X.T shares X's copy and its label
    key = arrays.identity(x)
    node = snapshots.get(key)
    if node is None or not same(node._current(), array):
        node = snapshots[key] = object.__new__(Constant)
        node._start(frozen(array.copy("K")), None)
        node.source = x
        node._label = arrays.Found("i") if type(x) is arrays.Answer else arrays.labels.get(key, "")
    return node
