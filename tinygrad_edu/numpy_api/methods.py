"""A Value's operators and methods, and its two hooks into NumPy. Each hands on to an operation."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike

from ..ops import Array, Function, Op, Shape, Tensor, elementwise, reductions, shapes
from . import dispatch, linalg, reducing, registry, reshaping
from .editing import At
from .refusals import instead_of_an_array
from .registry import FUNCTIONS, Ints


def _reflected(op: Op) -> Function:
    return lambda self, other: self.apply(op, (other, self))


def _through(function: np.ufunc, swap: bool = False) -> Function:
    """An operator that means the same as one of NumPy's ufuncs."""
    ours = dispatch.UFUNCS[function]
    if isinstance(ours, Op) and not swap:
        return lambda *operands: operands[0].apply(ours, operands)
    return lambda *operands: ours(*(operands[::-1] if swap else operands))


def _equality(function: Function) -> Function:
    def compare(self: Tensor, other: object) -> object:
        comparable = isinstance(other, int | float | list | tuple) or hasattr(other, "__array__")
        return function(self, other) if comparable else NotImplemented

    return compare


def _method(function: Function) -> Function:
    """A method that means the same as the NumPy function of that name."""
    ours = registry.FUNCTIONS.get(function)

    def method(self: Tensor, *args: object, **kwargs: object) -> object:
        if ours and not (args or kwargs):  # as in x.sum(), which has nothing to sort out
            return ours(self)
        return dispatch.function(function, (self, *args), kwargs)

    method.__doc__ = f"As `np.{function.__name__}`."
    return method


class ArrayMethods(Tensor):
    """Everything that makes a Tensor feel like a number or an array.

    A subclass gives `numbers`, `apply`, `current`, `look` and `answer`.
    """

    __slots__ = ()
    numbers: Any
    label: str
    has_graph = True
    is_attached: Any = True  # whether taking its numbers out would cut a gradient off
    may_learn: Any = False  # whether, though it has no graph, it may be a parameter's next value
    __array_priority__ = 100  # `masked_array - value` is ours to compute, or to refuse
    __hash__ = object.__hash__  # by identity, so Values go in sets though == compares numbers
    __pandas_priority__ = 5000  # `series * value` is ours to compute

    __add__, __sub__, __mul__ = _through(np.add), _through(np.subtract), _through(np.multiply)
    __radd__, __rsub__ = _reflected(elementwise.add), _reflected(elementwise.subtract)
    __rmul__ = _reflected(elementwise.multiply)
    __truediv__, __rtruediv__ = _through(np.divide), _reflected(elementwise.divide)
    __pow__, __rpow__ = _through(np.power), _reflected(elementwise.power)
    __matmul__: Function = linalg.matmul
    __rmatmul__ = _through(np.matmul, swap=True)
    __mod__, __rmod__ = _through(np.remainder), _through(np.remainder, swap=True)
    __floordiv__, __rfloordiv__ = _through(np.floor_divide), _through(np.floor_divide, swap=True)
    __divmod__, __rdivmod__ = _through(np.divmod), _through(np.divmod, swap=True)
    __round__ = _method(np.round)
    __neg__, __pos__, __abs__ = _through(np.negative), _through(np.positive), _through(np.abs)
    __lt__, __le__ = _through(np.less), _through(np.less_equal)
    __gt__, __ge__ = _through(np.greater), _through(np.greater_equal)
    __eq__, __ne__ = _equality(np.equal), _equality(np.not_equal)
    __and__ = __rand__ = _through(np.bitwise_and)
    __or__ = __ror__ = _through(np.bitwise_or)
    __xor__ = __rxor__ = _through(np.bitwise_xor)
    __invert__ = _through(np.invert)

    exp, log, sqrt = _through(np.exp), _through(np.log), _through(np.sqrt)
    sin, cos, tanh, abs = _through(np.sin), _through(np.cos), _through(np.tanh), _through(np.abs)
    sum, mean, var, std = _method(np.sum), _method(np.mean), _method(np.var), _method(np.std)
    prod, max, min, cumsum = _method(np.prod), _method(np.max), _method(np.min), _method(np.cumsum)
    ravel, flatten, squeeze = _method(np.ravel), _method(np.ravel), _method(np.squeeze)
    swapaxes, repeat, take = _method(np.swapaxes), _method(np.repeat), _method(np.take)
    dot, trace, diagonal = _method(np.dot), _method(np.trace), _method(np.diagonal)
    clip, round, copy = _method(np.clip), _method(np.round), _method(np.copy)
    argmax, argmin, argsort = _method(np.argmax), _method(np.argmin), _method(np.argsort)
    cumprod, nonzero = _method(np.cumprod), _method(np.nonzero)
    conj = conjugate = _through(np.conjugate)
    any, all = _method(np.any), _method(np.all)

    def current(self) -> Array:
        """The numbers, to be shown."""
        raise NotImplementedError

    def look(self, what: str, way_out: str) -> Array:
        """The numbers, for use by `what`; or an error that names it, and gives the way out."""
        raise NotImplementedError

    def answer(self, op: Op, inputs: Sequence[object], decides: bool = False) -> Any:
        """The result of an operation that has no gradient, such as argmax."""
        raise NotImplementedError

    def _apply(self, op: Op, *settings: object) -> Self:
        return self.apply(op, (self, *settings))

    def relu(self) -> Self:
        """max(x, 0), with slope 0 at 0."""
        return self._apply(elementwise.relu)

    def sigmoid(self) -> Self:
        """The logistic function, 1/(1 + exp(-x))."""
        return self._apply(elementwise.sigmoid)

    def softplus(self) -> Self:
        """log(1 + exp(x)), without overflow."""
        return self._apply(elementwise.softplus)

    def softmax(self, axis: Ints | None = -1) -> Self:
        """exp(x), scaled to sum to 1 along an axis, without overflow."""
        return self._apply(reductions.softmax, reducing.axes(self, axis))

    def log_softmax(self, axis: Ints | None = -1) -> Self:
        """The logarithm of `softmax`, without overflow."""
        return self._apply(reductions.log_softmax, reducing.axes(self, axis))

    def logsumexp(self, axis: Ints | None = None, keepdims: bool = False) -> Self:
        """log(sum(exp(x))) along an axis, without overflow."""
        return self._apply(reductions.logsumexp, reducing.axes(self, axis), keepdims)

    def reshape(self, *shape: Ints, order: str = "C", copy: bool | None = None) -> Self:
        """As `np.reshape`."""
        return FUNCTIONS[np.reshape](self, shape[0] if len(shape) == 1 else shape, order)

    def transpose(self, *axes: Ints | None) -> Self:
        """As `np.transpose`."""
        return FUNCTIONS[np.transpose](self, axes[0] if len(axes) == 1 else axes or None)

    def astype(
        self,
        dtype: DTypeLike,
        order: str = "K",
        casting: Any = "unsafe",
        subok: bool = True,
        copy: bool = True,
    ) -> Self:
        """As `np.astype`. The gradient passes between float types, and stops at integers."""
        if casting != "unsafe":
            np.empty(0, self.dtype).astype(dtype, casting=casting)  # raises if that is forbidden
        return FUNCTIONS[np.astype](self, dtype)

    @property
    def at(self) -> At[Self]:
        """A copy with some entries changed, by `.at[key].set(x)` or `.at[key].add(x)`.

        >>> from tinygrad_edu import Value
        >>> Value([1.0, 2.0, 3.0]).at[0].set(0).at[[2, 2]].add(10)
        Value([ 0.,  2., 23.])
        """
        return At(self)

    @property
    def real(self) -> Self:
        """Itself, as a Value is never complex."""
        return self

    @property
    def T(self) -> Self:
        """The transpose."""
        return self.transpose()

    @property
    def mT(self) -> Self:
        """The transpose of the last two axes."""
        return FUNCTIONS[np.swapaxes](self, -1, -2)

    @property
    def shape(self) -> Shape:
        return self.numbers.shape

    @property
    def ndim(self) -> int:
        return self.numbers.ndim

    @property
    def size(self) -> int:
        return self.numbers.size

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.numbers.dtype

    def __len__(self) -> int:
        if not self.ndim:
            raise TypeError("a scalar Value has no length and no entries to loop over")
        return self.shape[0]

    def __iter__(self) -> Iterator[Self]:
        return (self._apply(shapes.index, i) for i in range(len(self)))

    def __contains__(self, x: object) -> bool:
        return bool(np.any(self == x))

    def __getitem__(self, key: object) -> Self:
        return self._apply(shapes.index, *reshaping.index_parts(key))

    def __setitem__(self, key: object, data: object) -> None:
        raise TypeError(
            "a Value cannot be changed in place: for x[key] = y write x = x.at[key].set(y), and "
            "for x[key] += y write x = x.at[key].add(y). To set a leaf's numbers, x.data[key] = y"
        )

    # Leaving the graph. Asked for by name it is allowed; done behind the user's back it is not.

    def item(self, *position: int) -> float:
        """The one number in this Value, as a Python number with no graph."""
        return self.look(".item()", "return the Value, and take the number outside").item(*position)

    def tolist(self) -> Any:
        """The numbers as nested Python lists, with no graph."""
        return self.look(".tolist()", "return the Value, and convert it outside").tolist()

    def __bool__(self) -> bool:
        self.look("branching on a Value", "use np.where(condition, a, b)")
        if self.size != 1:
            raise ValueError(
                "an array is neither true nor false: use np.where in place of `if`, np.maximum in "
                "place of max, or .any() or .all()"
            )
        return bool(self.any())

    def _plain(self, what: str, way_out: str) -> Array:
        if self.is_attached:
            raise TypeError(f"{what} would cut it off from its gradient. {way_out}")
        return self.look(what, "keep to NumPy's functions; Value(table)[i] looks up a plain table")

    def __float__(self) -> float:
        way_out = (
            "Use NumPy's functions (np.sin(x), not math.sin(x)), np.stack to make an array of "
            "Values, or x.item() for the bare number"
        )
        return float(self._plain("turning a Value into a Python number", way_out))

    def __int__(self) -> int:
        return int(self._plain("turning a Value into an integer", "Use int(x.item())"))

    def __index__(self) -> int:
        if self.dtype.kind not in "iu":
            self.__float__()  # math.sin(x) and its like also arrive here
        way_out = "pass int(i) for a slice or a range; Value(table)[i] looks up a plain table"
        return self.look("using a Value as an index", way_out).__index__()

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        could_be_object = not self.ndim and (dtype is None or np.dtype(dtype).kind == "O")
        if not (could_be_object and (self.has_graph or self.may_learn)):
            way_out = instead_of_an_array(self.ndim) if self.is_attached else ""
            return np.array(self._plain("turning a Value into a plain array", way_out), dtype)
        # NumPy can keep a scalar as an object, and then np.sum([a, b]) simply computes a + b.
        box = np.empty((), object)
        box[()] = self
        return box

    def to_numpy(self) -> Array:
        """The numbers of a Value that has no graph. matplotlib asks for them by this name."""
        return np.array(self._plain("turning a Value into a plain array", "Use x.data"))

    def __array_ufunc__(
        self, ufunc: np.ufunc, method: str, *inputs: object, **kwargs: object
    ) -> object:
        ours = dispatch.UFUNCS.get(ufunc)
        if ours is None or kwargs or method != "__call__":
            return dispatch.other_ufunc(ufunc, method, inputs, kwargs)
        return self.apply(ours, inputs) if type(ours) is Op else ours(*inputs)

    def __array_function__(
        self, function: Function, types: object, args: Sequence[object], kwargs: dict[str, object]
    ) -> object:
        return dispatch.function(function, args, kwargs)

    def __format__(self, spec: str) -> str:
        if not spec:
            return repr(self)
        return np.array2string(np.asarray(self.current()), formatter={"all": f"{{:{spec}}}".format})

    def __repr__(self) -> str:
        data = self.current()
        text = np.array2string(data, separator=", ", prefix="Value(") if data.ndim else str(data)
        return f"Value({text}, label={self.label!r})" if self.label else f"Value({text})"


# On an array of objects, np.log1p calls each entry's own .log1p(), and so do its like.
for ufunc in dispatch.UFUNCS:
    if "O->O" in ufunc.types and not hasattr(ArrayMethods, ufunc.__name__):
        setattr(ArrayMethods, ufunc.__name__, _through(ufunc))
