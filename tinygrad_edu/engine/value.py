"""`Value`, and the recording of each operation as a new node."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Sequence
from copy import deepcopy
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from ..ops import Op, elementwise, shapes
from . import arrays
from .data import as_array, as_floats, frozen, same
from .graph import Those, history
from .label_kinds import Found
from .messages import require_rules, warn, warn_if_column_meets_row
from .methods import ArrayMethods
from .node import Call, Node, raw, tick
from .passes import fill_grads
from .state import recording, refuse_in_jit, tracing

FLOAT = np.float64
SETTLED = {float, int, bool}  # the commonest inputs that cannot change, and need no copy
PLAIN = (int, float, np.integer, np.floating, np.bool_)
SHORT_HISTORY, SMALL_HISTORY = 64, 4096  # the nodes, and the entries, that `detach` may keep
ARITHMETIC = {elementwise.add, elementwise.subtract, elementwise.multiply, elementwise.divide}


def record(op: Op, inputs: Sequence[Any]) -> Value:
    """Run an operation on its inputs' numbers, and return the result as a new node."""
    nodes, args, parents = [*inputs], [*inputs], []
    for i, x in enumerate(inputs):
        kind = type(x)
        if kind is not Value:
            if kind in SETTLED:
                continue
            x = nodes[i] = as_value(x) if kind is np.ndarray else _admit(x, op, i, inputs)
            if not isinstance(x, Node):
                continue
        args[i] = x._data if x._loan is None else x._current()
        if (kind is Value or x.differentiable) and i in op.ruled:
            parents.append(i)

    y = op.quietly(*args)
    if not op.builtin:  # a user's function might return a list, or an array that it goes on using
        y = as_floats(y) if parents else as_array(y).copy()
        require_rules(op, nodes)
    if type(y) is np.ndarray:
        y = frozen(y)
    call = Call(op, nodes, args, y, parents)
    if op in ARITHMETIC and y.ndim == 2 and len(y) ** 2 == y.size:
        warn_if_column_meets_row(call)

    if recording.get():
        return new(Value if parents else Constant, y, call)
    if tracing.get():  # jit must still know how to compute it
        call.parents = []
        return new(Constant, y, call)
    return new(Unrecorded if parents else Constant, y, None)


def _admit(x: Any, op: Op, position: int, inputs: Sequence[Any]) -> Any:
    """An input as the graph holds it: a node, or something that cannot change and needs no copy."""
    if type(x) is PythonFloat and any(
        isinstance(y, Node | np.ndarray) and raw(y).dtype == np.float32 for y in inputs
    ):
        return elementwise.astype(x, np.dtype(np.float32))
    if isinstance(x, Node) or (x is None and position not in op.ruled):
        return x
    if not isinstance(x, PLAIN):
        is_data = isinstance(x, list) or hasattr(x, "__array__")
        return as_value(x) if is_data or (position in op.ruled) else x
    if type(x) is arrays.Answer and (position in op.ruled or op is shapes.index):
        return as_value(x)
    return x


def new(kind: type[Value], data: Any, call: Call | None) -> Value:
    """A node of the given class around read-only data, with no conversion and no copy."""
    node = object.__new__(kind)
    node._data, node._made, node._serial = data, call, tick()
    node._grad = node._loan = None
    node._label = ""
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
                out._made, out._left, out._right = op, a, b
                out._left_data, out._right_data = x, y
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
        self._made = self._grad = self._loan = None
        if isinstance(data, Node) and tracing.get():  # under jit, what was an array is a node
            given = np.astype(data, as_floats(data._data).dtype)  # type: ignore[call-overload]
            self._made = Call(elementwise.identity, [given], [given._data], given._data, [])
            self._data = given._data
        else:
            self._data = as_floats(data)
        self.label, self._serial = label, tick()

    _record = staticmethod(record)
    _lift = staticmethod(lambda data: as_value(data))  # for `functions/`, which cannot import us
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
        past = history(self, limit=SHORT_HISTORY)
        short = len(past) <= SHORT_HISTORY and sum(x._data.size for x in past) <= SMALL_HISTORY
        if short or tracing.get():
            return record(elementwise.detach, (self,))
        return record(elementwise.detach, (new(Constant, self._current(), None),))

    def __iadd__(self, step: Any) -> Value:
        return self._updated(Value.__add__(self, step), step)

    def __isub__(self, step: Any) -> Value:
        return self._updated(Value.__sub__(self, step), step)

    def _updated(self, result: Value, step: Any) -> Value:
        """`+=` and `-=` make a new Value. But `p -= lr * p.grad` is surely meant to move p."""
        if (
            self._made is None
            and isinstance(step, np.ndarray | np.floating)
            and self._held() is not None
        ):
            if not recording.get():  # PyTorch's way to write an update
                self.data = result._data
                return self
            warn(
                "`p -= step` makes a new Value and leaves the leaf p where it was: to take a "
                "step, write `p.data -= step`",
                UserWarning,
            )
        return result

    def __deepcopy__(self, copies: dict[int, Any]) -> Any:
        # Oldest first, so that each node finds its inputs copied already and nothing recurses.
        for node in history(self, stop=Those(lambda node: id(node) in copies)):
            if id(node) not in copies:
                rebuild, parts = Value.__reduce__(node)  # type: ignore[arg-type]
                copies[id(node)] = rebuild(*deepcopy(parts, copies))
        return copies[id(self)]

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
        node._made = Call(call.op, call.inputs, args, output, call.parents)
    return node


class Constant(Value):
    """A node that no gradient flows to: a plain array, a mask, a detached Value."""

    __slots__ = ("__weakref__", "source")
    source: Any  # the user's own array, where this is a copy of one
    differentiable = False


class PythonFloat(Value):
    """A float argument under jit. Like the float that it stands for, it lets float32 stay so."""

    __slots__ = ()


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
# The latest few, of up to 1 MB, are kept on: a training loop then finds its data copied already.
recent: deque[Constant] = deque(maxlen=8)


def as_value(x: Any) -> Value:
    """x as a node. An array is copied, since its owner may change it before the backward pass."""
    if type(x) is not np.ndarray:
        if isinstance(x, Value):
            return x
        if isinstance(x, list | tuple) and arrays.holds_nodes(x):
            return shapes.stack(0, *map(as_value, x))  # type: ignore[no-any-return]
    elif x.base is not None and arrays.is_transpose(x):
        return record(shapes.transpose, (x.base, (1, 0)))  # so X.T shares X's copy and its label
    key, array = arrays.identity(x), as_array(x)
    node: Any = snapshots.get(key)
    if node is None or not same(node._current(), array):
        node = snapshots[key] = new(Constant, frozen(array.copy("K")), None)  # type: ignore[assignment]
        node.source = x
        node._label = Found("i") if type(x) is arrays.Answer else arrays.labels.get(key, "")
        if array.nbytes <= 1 << 20 and type(x) is np.ndarray and x.base is None:
            recent.append(node)
    return node  # type: ignore[no-any-return]
