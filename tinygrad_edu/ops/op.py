"""An operation is data: a name, a forward function, and one derivative rule per input."""

from __future__ import annotations

import sys
from collections.abc import Callable, Container, Sequence
from typing import Any

import numpy as np

Rule = Callable[..., Any]


class Recorder:
    """What an `Op` knows of a `Value`: that it wants to hear when it is operated on."""

    __slots__ = ()

    @staticmethod
    def _record(op: Op, inputs: Sequence[Any]) -> Any:
        raise NotImplementedError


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

    def __init__(self, name: str, forward: Callable[..., Any], *rules: Rule | None) -> None:
        if not isinstance(name, str) or not callable(forward):
            raise TypeError('Op takes a name, then a function: Op("cube", lambda x: x**3, rule)')
        if not all(rule is None or callable(rule) for rule in rules):
            raise TypeError(f"each rule of {name!r} must be a function rule(g, y, *inputs) or None")
        self.name = name
        self.forward = forward
        self.rules = rules
        self.ruled: Container[int] = {i for i, rule in enumerate(rules) if rule is not None}

        # What the other features may assume. Nothing is assumed of a user's operation.
        self.builtin = False
        self.elementwise = False  # each output entry depends on the matching input entries alone
        self.selects = False  # a slope of zero means "this entry was not chosen"
        self.variadic = False  # a setting, then any number of inputs; one rule serves them all
        self.composite = False  # stands for several primitives; see `composite` below
        self.template = ""  # how to write a call in NumPy, where `forward` does not show that

        # A NaN may sit in a branch that is never used. If it matters, the backward pass says so.
        self.quietly = np.errstate(all="ignore")(forward)

    def __call__(self, *inputs: Any) -> Any:
        for x in inputs:
            if isinstance(x, Recorder):
                return x._record(self, inputs)
        return self.forward(*inputs)

    def __repr__(self) -> str:
        return f"Op({self.name!r})"

    def __reduce__(self) -> Any:
        # Rules are lambdas, which pickle cannot store, so built-in operations travel by name.
        if self.builtin:
            return (composite if self.composite else lookup), (self.name,)
        return Op, (self.name, self.forward, *self.rules)


TABLE: dict[str, Op] = {}
DEFINED_EVERYWHERE = {"add", "subtract", "multiply", "negative", "matmul", "sum", "tanh", "relu"}
DEFINED_EVERYWHERE |= {"index", "reshape", "transpose", "broadcast_to"}


def lookup(name: str) -> Op:
    """The built-in operation of that name."""
    return TABLE[name]


def primitive(name: str, forward: Callable[..., Any], *rules: Rule | None, **traits: bool) -> Op:
    """Enter an operation in the table. Inputs beyond its rules are settings, such as an axis."""
    op = TABLE[name] = Op(name, forward, *rules)
    for trait, holds in {**traits, "builtin": True}.items():
        setattr(op, trait, holds)
    if op.variadic:
        op.ruled = range(1, sys.maxsize)
    if name in DEFINED_EVERYWHERE:  # only overflow warns here, and silencing NumPy takes time
        op.quietly = forward
    return op


class Verbatim(str):
    """An argument of a composite, such as `axis=1`, kept only to be shown as it is."""


def composite(name: str) -> Op:
    """A marker for a function, such as `var`, that is built from several primitives.

    Its inputs are the finished result and then the operands that the user gave. It computes
    nothing; it lets a picture show the one call that was written and not its insides.
    """
    op = Op(name, lambda result, *operands: result, lambda g, y, result, *operands: g)
    op.builtin = op.composite = True
    op.quietly = op.forward
    return op
