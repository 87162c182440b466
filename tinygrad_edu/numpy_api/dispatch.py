"""Which of NumPy's functions a Value answers, and how. Anything else is refused by name."""

import inspect
import sys
from collections.abc import Mapping, Sequence
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..data import holds_tensors
from ..ops import TABLE, Function, Op, Operand, Tensor, elementwise
from . import linalg
from .refusals import no_rule
from .registry import FUNCTIONS, composed, operand
from .reshaping import astype, floats, stand_in


def _operands(*given: ArrayLike) -> list[Any]:
    """Each with a shape, except Python's own numbers, which must not widen a float32."""
    return [x if isinstance(x, int | float) else operand(x) for x in given]


def _fmod(a: Operand, b: Operand) -> Operand:
    """The remainder with a's sign. `a - b * trunc(a / b)` rounds, and can miss by a whole b."""
    a, b = _operands(a, b)
    return np.where(a < 0, -(-a % abs(b)), a % abs(b))


def _skipping_nan(choose: Op, a: Operand, b: Operand) -> Operand:
    """The maximum or minimum, with each side standing in for a NaN on the other."""
    a, b = _operands(a, b)
    return choose(elementwise.where(a != a, b, a), elementwise.where(b != b, a, b))


def _reciprocal(x: Operand) -> Operand:
    if x.dtype.kind != "f":
        raise TypeError("np.reciprocal of whole numbers rounds to 0: write 1 / x")
    return 1 / x


UFUNCS: dict[Any, Function] = {
    getattr(np, name): op
    for name, op in TABLE.items()
    if isinstance(getattr(np, name, None), np.ufunc)
} | {
    np.matmul: linalg.matmul,
    np.positive: elementwise.identity,
    np.conjugate: elementwise.identity,
    np.vecdot: linalg.vecdot,
    np.fabs: lambda x: abs(floats(x)),
    np.square: lambda x: x**2,
    np.reciprocal: _reciprocal,
    np.float_power: lambda x, p: elementwise.power(*(astype(operand(a), float) for a in (x, p))),
    np.fmod: composed("fmod", _fmod),
    np.divmod: lambda a, b: (np.floor_divide(a, b), np.remainder(a, b)),
    np.fmax: composed("fmax", partial(_skipping_nan, elementwise.maximum)),
    np.fmin: composed("fmin", partial(_skipping_nan, elementwise.minimum)),
    np.deg2rad: lambda x: x * (np.pi / 180),
    np.radians: lambda x: x * (np.pi / 180),
    np.rad2deg: lambda x: x * (180 / np.pi),
    np.degrees: lambda x: x * (180 / np.pi),
}
# The ufuncs of `scipy.special` go by name, since SciPy may not be installed.
SPECIAL: dict[str, Function] = {
    "expit": elementwise.sigmoid,
    "log_expit": composed("log_expit", lambda x: -elementwise.softplus(-x)),
    "logit": composed("logit", lambda x: np.log(x / (1 - x))),
    "erf": elementwise.erf,
}

# Arguments that change nothing, though a signature may not give them as its defaults.
NOT_GIVEN = inspect.signature(np.sum).parameters["keepdims"].default
NEUTRAL = {"where": True, "out": None, "dtype": None, "keepdims": False, "mean": None}
ABOUT_STORAGE = {"casting", "order", "subok", "copy", "device"}  # whatever is given for these

# These have no gradient, so they answer with plain arrays. The first kind looks only at shape and
# type. The second looks at the numbers, so its answer must be followed when they change.
ABOUT_SHAPE = {np.shape, np.ndim, np.size, np.result_type, np.iscomplexobj, np.isrealobj}
ABOUT_SHAPE |= {np.zeros_like, np.ones_like, np.empty_like}
ABOUT_NUMBERS: set[Function] = {np.argmax, np.argmin, np.argsort, np.any, np.all, np.count_nonzero}
ABOUT_NUMBERS |= {np.isfinite, np.isnan, np.isinf, np.isposinf, np.isneginf, np.signbit}
ABOUT_NUMBERS |= {np.allclose, np.isclose, np.array_equal, np.searchsorted, np.linalg.matrix_rank}
ABOUT_NUMBERS |= {np.nonzero, np.flatnonzero, np.argwhere}


def _changes_nothing(key: str, x: object, default: object = NOT_GIVEN) -> bool:
    usual = default, NEUTRAL.get(key, default)
    return any(x is y or (type(x) is str and x == y) for y in usual)


def other_ufunc(
    ufunc: np.ufunc, method: str, inputs: Sequence[object], kwargs: Mapping[str, Any]
) -> object:
    """Answer a call that is not simply one of UFUNCS on its inputs."""
    name = ufunc.__name__
    from_scipy = getattr(sys.modules.get("scipy.special"), name, None) is ufunc
    ours = SPECIAL.get(name) if from_scipy else UFUNCS.get(ufunc)
    home = "scipy.special." if from_scipy else "np." * (getattr(np, name, None) is ufunc)
    name = home + name + f".{method}" * (method != "__call__")
    if "out" in kwargs and _differentiable(*inputs, *kwargs["out"]):
        raise TypeError(
            f"{name} with out= (which `array += value` uses too) has no derivative rule: write "
            "`a = a + value`, use value.data for the bare numbers, or define a tinygrad_edu.Op"
        )
    extra = {
        key: x
        for key, x in kwargs.items()
        if not (key in ABOUT_STORAGE or _changes_nothing(key, x))
    }
    if ours and method == "__call__":
        if "dtype" in extra and np.dtype(extra["dtype"]).kind == "f":
            dtype = extra.pop("dtype")
            inputs = [astype(operand(x), dtype) for x in inputs]
        if not extra or (ufunc is np.vecdot and [*extra] == ["axis"]):
            return ours(*inputs, **extra)
    if ufunc in ABOUT_NUMBERS or not _differentiable(*inputs):
        return _answer(getattr(ufunc, method), name, inputs, kwargs)
    raise no_rule(name, next(iter(extra)) if ours and method == "__call__" else None)


def function(function: Function, args: Sequence[object], kwargs: Mapping[str, object]) -> Any:
    """Answer `np.sum(v)`, `np.stack([v, w])` and their like."""
    if ours := FUNCTIONS.get(function):
        taken, count = _parameters(ours)
        unusual = len(args) > min(count, 2) or (kwargs and not kwargs.keys() <= taken.keys())
        if unusual or (kwargs and id(NOT_GIVEN) in map(id, kwargs.values())):
            args, kwargs = _ours_alone(function, ours, args, kwargs)
        return ours(*args, **kwargs)
    if function in ABOUT_SHAPE:
        return function(*map(stand_in, args), **{key: stand_in(x) for key, x in kwargs.items()})
    if function in ABOUT_NUMBERS or not _differentiable(*args, *kwargs.values()):
        return _answer(function, _name(function), args, kwargs)
    raise no_rule(_name(function))


def _name(function: Function) -> str:
    return f"{function.__module__}.{function.__name__}".replace("numpy.", "np.")


@cache
def _parameters(function: Function) -> tuple[Mapping[str, inspect.Parameter], int]:
    """A function's parameters, and how many arguments it takes by position."""
    if inspect.isbuiltin(inspect.unwrap(function)):  # NumPy 2.1 gives these no signature
        return {}, 0
    parameters = inspect.signature(function).parameters
    kinds = [p.kind for p in parameters.values()]
    if inspect.Parameter.VAR_POSITIONAL in kinds:
        return parameters, sys.maxsize
    return parameters, sum(kind < inspect.Parameter.VAR_POSITIONAL for kind in kinds)


def _ours_alone(
    function: Function, ours: Function, args: Sequence[object], kwargs: Mapping[str, object]
) -> tuple[Sequence[object], dict[str, object]]:
    """The arguments that our version takes. NumPy's others are refused, if they would matter."""
    (taken, count), (theirs, most) = _parameters(ours), _parameters(function)
    named = {}
    if len(args) > 2 or len(args) > count:
        count = next((i for i, x in enumerate(args) if x is NOT_GIVEN or i == count), len(args))
        if count < len(args) <= most:
            args, kwargs = args[:count], dict(zip([*theirs][count:], args[count:]), **kwargs)
    for key, x in kwargs.items():
        default = theirs[key].default if key in theirs else NOT_GIVEN
        if key in taken and x is not NOT_GIVEN:
            named[key] = x
        elif not (key in ABOUT_STORAGE or _changes_nothing(key, x, default)):
            raise no_rule(_name(function), key)
    return args, named


def _differentiable(*args: object) -> bool:
    return any(
        _differentiable(*np.ravel(x) if isinstance(x, np.ndarray) else x)  # type: ignore[misc]
        if holds_tensors(x)
        else getattr(x, "differentiable", False)
        for x in args
    )


def _answer(
    function: Function, name: str, args: Sequence[object], kwargs: Mapping[str, object]
) -> object:
    """What NumPy says of the numbers, where no gradient is at stake."""
    inputs: list[object] = [
        operand(x) if holds_tensors(x) else x for x in (*args, *kwargs.values())
    ]
    asked = [x for x in inputs if isinstance(x, Tensor)]
    of_a_ufunc = isinstance(getattr(function, "__self__", None), np.ufunc)
    if asked and (of_a_ufunc or function in ABOUT_NUMBERS) and function is not np.nonzero:
        op = question(function, name, len(args), *kwargs)
        return asked[0].answer(op, inputs, decides=function in (np.any, np.all))  # type: ignore[attr-defined]

    def plain(x: Any) -> Any:
        if type(x) in (list, tuple):
            return type(x)(map(plain, x))
        way_out = "call it outside and pass the result in, or use np.where(condition, a, b)"
        return x.look(name, way_out) if isinstance(x, Tensor) else x  # type: ignore[attr-defined]

    return function(*plain(args), **{key: plain(x) for key, x in kwargs.items()})


@cache
def question(function: Function, name: str, count: int, *keys: str) -> Op:
    """A NumPy function as an operation with no rules: `count` arguments, then these keywords."""

    def forward(*given: object) -> object:
        return function(*given[:count], **dict(zip(keys, given[count:])))

    op = Op(name.removeprefix("np."), forward, *[None] * (count + len(keys)))
    places = [f"{{{i}}}" for i in range(count)]
    places += [f"{key}={{{i}}}" for i, key in enumerate(keys, count)]
    op.template = f"{name}({', '.join(places)})"
    return op
