"""An operation is data: a name, a forward function, one derivative rule per input, and traits."""

from __future__ import annotations

import sys
from collections.abc import Callable, Container, Sequence
from contextvars import Context
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]  # or a NumPy scalar, which has a shape and a dtype too
Shape = tuple[int, ...]
Function = Callable[..., Any]


class Tensor:
    """Something that stands in for an array, and wants to hear when it is operated on.

    A `Value` is one: it records the operation. So is the stack of cases inside `vmap`.
    """

    __slots__ = ()
    differentiable = False  # whether a gradient can flow to it
    recorded = False  # whether operating on it adds to a graph

    def apply(self, op: Op, inputs: Sequence[Any]) -> Any:
        """The result of `op(*inputs)`, where this is one of the inputs."""
        raise NotImplementedError

    if TYPE_CHECKING:  # numpy_api gives it the rest of an array's surface

        @property
        def shape(self) -> Shape: ...
        @property
        def ndim(self) -> int: ...
        @property
        def size(self) -> int: ...
        @property
        def dtype(self) -> np.dtype[Any]: ...


# What a rule is handed: an array, or a Tensor that answers the same operators and functions.
Operand = Array


class Op:
    """A differentiable operation.

    `forward(*inputs)` computes the output from plain arrays. `rule(g, y, *inputs)` returns one
    input's gradient, given the incoming gradient `g` and the output `y`. Give `None` for an input
    that has no gradient. Leave broadcasting alone: the backward loop undoes it.

    Write rules as NumPy expressions, with `np.where` in place of `if`. They are then run on
    arrays to get numbers, and on Values to get higher derivatives, formulas and compiled code.

    >>> from tinygrad_edu import Op, Value
    >>> cube = Op("cube", lambda x: x**3, lambda g, y, x: 3 * g * x**2)
    >>> x = Value(2.0)
    >>> cube(x).backward()
    >>> print(x.grad)
    12.0
    """

    # Traits: what the other features may assume. Nothing is assumed of a user's operation.
    builtin = False
    elementwise = False  # each output entry depends on the matching input entries alone
    along = False  # takes an array, then the axes to work along
    stacks = False  # works on the last axes, and treats any before them as a stack of cases
    variadic = False  # a setting, then any number of inputs; one rule serves them all
    passes = False  # computes nothing: the output is the first input
    rearranges = False  # only moves entries about, or copies them
    polynomial = False  # only adds and multiplies, so it hands on every NaN and infinity
    selects = False  # a slope of zero means "this entry was not chosen"
    kinked = False  # has a kink or a jump somewhere
    magnitude = False  # the root of a sum of squares, so its square has no kink
    exponential = False  # overflows for inputs of ordinary size
    saturates = False  # is flat to the last digit for inputs of ordinary size
    about_shape = False  # reads the shape of its input, and not the numbers
    composite = False  # stands for several primitives; see `composite` below
    template = ""  # how to write a call in NumPy, where `forward` does not show that

    def __init__(self, name: str, forward: Function, *rules: Function | None) -> None:
        if not isinstance(name, str) or not callable(forward):
            raise TypeError('Op takes a name, then a function: Op("cube", lambda x: x**3, rule)')
        if not all(rule is None or callable(rule) for rule in rules):
            raise TypeError(f"each rule of {name!r} must be a function rule(g, y, *inputs) or None")
        self.name, self.forward = name, forward
        self.rules: Sequence[Any] = rules
        self.ruled: Container[int] = {i for i, rule in enumerate(rules) if rule is not None}

    def __call__(self, *inputs: Any) -> Any:
        for x in inputs:
            if isinstance(x, Tensor):
                return x.apply(self, inputs)
        return self.forward(*inputs)

    def __repr__(self) -> str:
        return f"Op({self.name!r})"

    def __reduce__(self) -> tuple[Function, tuple[object, ...]]:
        # Rules are lambdas, which pickle cannot store, so built-in operations travel by name.
        if self.builtin:
            return (composite if self.composite else lookup), (self.name,)
        return Op, (self.name, self.forward, *self.rules)


TABLE: dict[str, Op] = {}

# A NaN may sit in a branch that is never used, so operations run with NumPy's warnings off. If it
# matters, the backward pass says so. `QUIET.copy().run(f, x)` is ten times quicker than `errstate`.
QUIET = Context()
QUIET.run(np.seterr, all="ignore")


def lookup(name: str) -> Op:
    """The built-in operation of that name."""
    return TABLE[name]


def primitive(name: str, forward: Function, *rules: Function | None, **traits: bool) -> Op:
    """Enter an operation in the table. Inputs beyond its rules are settings, such as an axis."""
    op = TABLE[name] = Op(name, forward, *rules)
    vars(op).update(traits, builtin=True)
    op.rearranges |= op.passes
    op.polynomial |= op.rearranges
    op.kinked |= op.selects or op.magnitude
    if op.variadic:
        op.ruled = range(1, sys.maxsize)
    return op


class Verbatim(str):
    """An argument of a composite, such as `axis=1`, kept only to be shown as it is."""


def composite(name: str) -> Op:
    """A marker for a function, such as `var`, that is built from several primitives.

    Its inputs are the finished result and then the operands that the user gave. It computes
    nothing; it lets a picture show the one call that was written and not its insides.
    """
    op = Op(name, lambda result, *operands: result, lambda g, y, result, *operands: g)
    op.builtin = op.composite = op.passes = op.polynomial = True
    return op
