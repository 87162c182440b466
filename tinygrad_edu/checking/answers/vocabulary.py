"""The functions that a typed answer may call, and how large each one's result could be.

Nothing here reads a file, imports or writes into its arguments. The size is worked out before the
call, so that `np.eye(10**6)` is refused and not attempted.
"""

import math
from collections.abc import Sequence
from operator import attrgetter
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ...ops import Function, Shape, Tensor, elementwise, reductions

NUMPY = """
    abs absolute add subtract multiply divide negative power square sqrt cbrt reciprocal exp exp2
    expm1 log log2 log10 log1p logaddexp sin cos tan arcsin arccos arctan arctan2 sinh cosh tanh
    arcsinh arccosh arctanh hypot maximum minimum sign heaviside floor ceil rint trunc remainder
    floor_divide less less_equal greater greater_equal equal not_equal logical_and logical_or
    logical_xor logical_not bitwise_and bitwise_or bitwise_xor invert clip where round
    sum mean var std max min prod cumsum cumprod any all argmax argmin argsort sort count_nonzero
    dot matmul inner outer kron einsum tensordot trace diag diagonal triu tril
    eye identity ones zeros full arange shape size
    transpose swapaxes moveaxis reshape ravel squeeze expand_dims broadcast_to flip flipud fliplr
    rot90 roll pad tile repeat concatenate stack hstack vstack take_along_axis bincount convolve
    correlate diff logaddexp.reduce lib.stride_tricks.sliding_window_view
    linalg.inv linalg.pinv linalg.solve linalg.det linalg.slogdet linalg.norm linalg.cholesky
    linalg.matrix_power
""".split()  # noqa: SIM905
KEYWORDS = """
    axis axes keepdims ddof ord k mode axis1 axis2 offset weights minlength constant_values dtype
    shape window_shape pad_width a_min a_max kind
""".split()  # noqa: SIM905
WORDS = ("full", "same", "valid", "constant", "edge", "wrap", "reflect", "fro", "stable")
TYPES = {"float": float, "int": int, "bool": bool, "float64": float, "float32": float, "int64": int}
CONSTANTS = {"pi": np.pi, "e": np.e, "inf": np.inf, "nan": np.nan, "newaxis": None}


def array(x: Any, dtype: type | None = None) -> Any:
    if dtype not in (None, float, int, bool):
        raise ValueError("a type is float, int or bool")
    if isinstance(x, list | tuple) and any(isinstance(item, Tensor) for item in x):
        x = np.stack(x)
    x = x if isinstance(x, Tensor) else np.asarray(x)
    return x.astype(dtype) if dtype else x


def _along(op: Function, *settings: bool) -> Function:
    def function(z: Any, axis: int = -1, keepdims: bool = False) -> Any:
        z = array(z)
        return op(z, (axis % z.ndim,), *[keepdims] * len(settings))

    return function


FUNCTIONS: dict[str, Function] = {name: attrgetter(name)(np) for name in NUMPY} | {
    "array": array,
    "asarray": array,
    "astype": array,
    "copy": array,
    "float": lambda x: array(x, float),
    "int": lambda x: array(x, int),
    "flatten": np.ravel,
    "len": len,
    "ones_like": lambda x, dtype=float: np.ones(np.shape(x)),
    "zeros_like": lambda x, dtype=float: np.zeros(np.shape(x)),
    "full_like": lambda x, fill: np.ones(np.shape(x)) * fill,
    "sigmoid": elementwise.sigmoid,
    "softplus": elementwise.softplus,
    "relu": elementwise.relu,
    "softmax": _along(reductions.softmax),
    "log_softmax": _along(reductions.log_softmax),
    "logsumexp": _along(reductions.logsumexp, False),
}
# The other names that people use. `inv` will do for `np.linalg.inv`.
SYNONYMS = {name.rpartition(".")[2]: name for name in NUMPY if "." in name and "reduce" not in name}
SYNONYMS |= {"ln": "log", "sigma": "sigmoid", "sgn": "sign", "tr": "trace", "pow": "power"}


def _shapes(args: Sequence[Any]) -> list[Shape]:
    return [x.shape for x in args if hasattr(x, "shape")]


def _whole_numbers(x: object) -> list[int]:
    if isinstance(x, list | tuple):
        return [n for item in x for n in _whole_numbers(item)]
    return [abs(int(x))] if isinstance(x, int | np.integer) else []


def _largest(*args: ArrayLike) -> float:
    return max(float(np.max(abs(1.0 * array(x)), initial=0)) for x in args)


def broadcast_size(*args: Any) -> float:
    return math.prod(np.broadcast_shapes(*_shapes(args)))


def product_size(a: ArrayLike, b: ArrayLike, *_: object) -> float:
    a, b = np.shape(a), np.shape(b)
    stack = math.prod(a[:-2]) if a[:-2] == b[:-2] else math.prod(a[:-2] + b[:-2])
    return stack * math.prod(a[-2:-1]) * math.prod(b[-1:] if b[1:] else ())


def _einsum_size(spec: str, *operands: ArrayLike) -> float:
    words, arrow, out = str(spec).replace(" ", "").partition("->")
    lengths: dict[str, float] = {}
    for word, x in zip(words.split(","), operands):
        head, dots, tail = word.partition("...")
        shape = np.shape(x)
        for letter, n in [*zip(head, shape), *zip(tail[::-1], shape[::-1])]:
            lengths[letter] = max(n, lengths.get(letter, 1))
        if dots:
            lengths["."] = lengths.get(".", 1) * math.prod(
                shape[len(head) : len(shape) - len(tail)]
            )
    kept = [c for c in lengths if c == "." or (c in out if arrow else words.count(c) == 1)]
    return max(math.prod(lengths[c] for c in kept), math.prod(lengths.values()) / 100)


def _padded_size(x: ArrayLike, widths: ArrayLike, *_: object) -> float:
    return math.prod(n + 2 * _largest(widths) for n in np.shape(x))


def _square_size(*args: ArrayLike) -> float:
    return _largest(*args) ** 2


def _shape_size(shape: ArrayLike, *_: object) -> float:
    return np.prod(1.0 * array(shape))


def _diagonal_size(x: ArrayLike, k: int = 0) -> float:
    return np.size(x) if np.ndim(x) > 1 else (np.size(x) + abs(k)) ** 2


def _counted_size(x: ArrayLike, *_: object) -> float:
    return _largest(x)


def _range_size(start: float, stop: float = 0, step: float = 1) -> float:
    return abs((stop - start) / step)


def _repeated_size(x: ArrayLike, times: ArrayLike, *_: object) -> float:
    return np.size(x) * _largest(times)


def _all_pairs(*args: ArrayLike) -> float:
    return math.prod(np.size(x) for x in args[:2])


GROWTH: dict[str, Function] = {
    **dict.fromkeys(["dot", "matmul", "linalg.solve"], product_size),
    **dict.fromkeys(["outer", "kron", "inner", "tensordot"], _all_pairs),
    **dict.fromkeys(["convolve", "correlate", "take_along_axis"], _all_pairs),
    **dict.fromkeys(["eye", "identity"], _square_size),
    **dict.fromkeys(["ones", "zeros", "full"], _shape_size),
    **dict.fromkeys(["clip", "where"], broadcast_size),
    **dict.fromkeys(["diag", "triu", "tril"], _diagonal_size),
    "arange": _range_size,
    "bincount": _counted_size,
    "tile": lambda x, times: np.size(x) * np.prod(1.0 * array(times)),
    "repeat": _repeated_size,
    "einsum": _einsum_size,
    "pad": _padded_size,
}


def size_of_call(name: str, args: Sequence[Any]) -> float:
    """At least the number of entries that a call would have to make."""
    grows = broadcast_size if isinstance(FUNCTIONS[name], np.ufunc) else GROWTH.get(name)
    # Whole numbers may be a shape, whichever function they are given to.
    asked = max((math.prod(n or 1 for n in _whole_numbers(x)) for x in args), default=0)
    if isinstance(FUNCTIONS[name], np.ufunc) or name in ("clip", "where"):
        asked = 0
    return max(asked, grows(*args) if grows else 0)
