"""Which of NumPy's functions a Value answers, and how. Anything else is refused by name."""

import inspect
from functools import cache
from typing import Any

import numpy as np

from ..data import holds_tensors
from ..ops import TABLE, Function, Op, Tensor, elementwise
from . import linalg
from .registry import FUNCTIONS, composed, no_rule, operand
from .reshaping import stand_in


def _fmod(a: Any, b: Any) -> Any:
    """The remainder with a's sign. `a - b * trunc(a / b)` rounds, and can miss by a whole b."""
    a, b = (x if isinstance(x, int | float) else operand(x) for x in (a, b))
    return np.where(a < 0, -(-a % abs(b)), a % abs(b))


UFUNCS: dict[Any, Function] = {
    getattr(np, name): op
    for name, op in TABLE.items()
    if isinstance(getattr(np, name, None), np.ufunc)
} | {
    np.matmul: linalg.matmul,
    np.positive: elementwise.identity,
    np.conjugate: elementwise.identity,
    np.fabs: elementwise.absolute,
    np.square: lambda x: x**2,
    np.reciprocal: lambda x: 1 / x,
    np.float_power: lambda x, p: elementwise.power(*(np.astype(a, float) for a in _arrays(x, p))),
    np.fmod: composed("fmod", _fmod),
    np.divmod: lambda a, b: (np.floor_divide(a, b), np.remainder(a, b)),
    np.deg2rad: lambda x: x * (np.pi / 180),
    np.rad2deg: lambda x: x * (180 / np.pi),
}

# These have no gradient, so they answer with plain arrays. The first kind looks only at shape and
# type. The second looks at the numbers, so its answer must be followed when they change.
ABOUT_SHAPE = {np.shape, np.ndim, np.size, np.result_type, np.iscomplexobj, np.isrealobj}
ABOUT_SHAPE |= {np.zeros_like, np.ones_like, np.empty_like}
ABOUT_NUMBERS: set[Any] = {np.argmax, np.argmin, np.argsort, np.any, np.all, np.count_nonzero}
ABOUT_NUMBERS |= {np.isfinite, np.isnan, np.isinf, np.isposinf, np.isneginf, np.signbit}
ABOUT_NUMBERS |= {np.allclose, np.isclose, np.array_equal, np.searchsorted, np.linalg.matrix_rank}
ABOUT_NUMBERS |= {np.nonzero, np.flatnonzero, np.argwhere}


def _arrays(*operands: Any) -> list[Any]:
    return [x if isinstance(x, Tensor) else np.asarray(x) for x in operands]


def other_ufunc(
    ufunc: np.ufunc, method: str, inputs: tuple[Any, ...], kwargs: dict[str, Any]
) -> Any:
    """Answer a call that is not simply one of UFUNCS, if no gradient is at stake."""
    name = ufunc.__name__ if method == "__call__" else f"{ufunc.__name__}.{method}"
    if "out" in kwargs and _differentiable(*inputs, *kwargs["out"]):
        raise TypeError(
            f"np.{name} with out= (which `array += value` uses too) has no derivative rule: write "
            "`a = a + value`, use value.data for the bare numbers, or define a tinygrad_edu.Op"
        )
    if ufunc in ABOUT_NUMBERS or not _differentiable(*inputs):
        return _answer(getattr(ufunc, method), name, inputs, kwargs)
    raise no_rule(name, next(iter(kwargs), None) if name == ufunc.__name__ else None)


def function(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Answer `np.sum(v)`, `np.stack([v, w])` and their like."""
    if ours := FUNCTIONS.get(function):
        try:
            return ours(*args, **kwargs)
        except TypeError:
            if unknown := [key for key in kwargs if key not in inspect.signature(ours).parameters]:
                raise no_rule(function.__name__, unknown[0]) from None
            raise
    name = f"{function.__module__}.{function.__name__}".removeprefix("numpy.")
    if function in ABOUT_SHAPE:
        return function(*map(stand_in, args), **{key: stand_in(x) for key, x in kwargs.items()})
    if function in ABOUT_NUMBERS or not _differentiable(*args, *kwargs.values()):
        return _answer(function, name, args, kwargs)
    raise no_rule(name)


def _differentiable(*args: Any) -> bool:
    return any(
        _differentiable(*x) if isinstance(x, list | tuple) else getattr(x, "differentiable", False)
        for x in args
    )


def _answer(function: Any, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """What NumPy says of the numbers, where no gradient is at stake."""
    inputs = [operand(x) if holds_tensors(x) else x for x in (*args, *kwargs.values())]
    asked = [x for x in inputs if isinstance(x, Tensor)]
    of_a_ufunc = isinstance(getattr(function, "__self__", None), np.ufunc)
    if asked and (of_a_ufunc or function in ABOUT_NUMBERS) and function is not np.nonzero:
        op = question(function, name, len(args), *kwargs)
        return asked[0].answer(op, inputs, decides=function in (np.any, np.all))  # type: ignore[attr-defined]

    def plain(x: Any) -> Any:
        if type(x) in (list, tuple):
            return type(x)(map(plain, x))
        way_out = "call it outside and pass the result in, or use np.where(condition, a, b)"
        return x.look(f"np.{name}", way_out) if isinstance(x, Tensor) else x  # type: ignore[attr-defined]

    return function(*plain(args), **{key: plain(x) for key, x in kwargs.items()})


@cache
def question(function: Function, name: str, count: int, *keys: str) -> Op:
    """A NumPy function as an operation with no rules: `count` arguments, then these keywords."""

    def forward(*given: Any) -> Any:
        return function(*given[:count], **dict(zip(keys, given[count:])))

    op = Op(name, forward, *[None] * (count + len(keys)))
    places = [f"{{{i}}}" for i in range(count)]
    places += [f"{key}={{{i}}}" for i, key in enumerate(keys, count)]
    op.template = f"np.{name}({', '.join(places)})"
    return op
