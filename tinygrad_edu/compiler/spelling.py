"""One step as a Python expression."""

import ast
import inspect
import math
from typing import Any

import numpy as np

from ..notation import OPERATORS, Code, fill, literal, spell, subscript, syntax
from ..ops import Op, elementwise, shapes
from .program import DType, Step

# A long run of scalar arithmetic is several times faster in Python's floats than in NumPy's. Where
# NumPy would give NaN or infinity these raise, and the call is then done again without compiling.
IN_PYTHON = {
    elementwise.power: "math.pow({0}, {1})",
    elementwise.relu: "max({0}, 0.0) + 0.0",  # the sum turns -0.0 into 0.0, as NumPy does
    elementwise.sigmoid: "1 / (1 + math.exp(-{0:tight}))",
}


def _in_python(op: Op, codes: list[Code]) -> Code | None:
    """An operation on Python's floats, if Python has it."""
    if op in IN_PYTHON:
        return fill(IN_PYTHON[op], codes)
    if op.forward in OPERATORS or op is elementwise.negative:
        return spell(op.forward, codes, close="")
    smooth = isinstance(op.forward, np.ufunc) and op.rules and not op.kinked
    return Code(f"math.{op.name}({codes[0]})") if smooth and hasattr(math, op.name) else None


def typed(code: str, dtype: DType) -> Code:
    return Code(f"np.{dtype}({code})")


def number(x: object, step: Step) -> Code:
    """A constant operand. It needs its type spelt out unless the step's arrays would impose it."""
    floats = {a.dtype for a in step.args if type(a) is Step and a.dtype.kind == "f"}
    if (
        type(x) is int
        and step.shape
        and floats
        and step.op in (elementwise.add, elementwise.subtract)
    ):
        return literal(float(x))  # NumPy is slower to take in an int
    if not isinstance(x, np.generic):
        return literal(x)
    plain = floats == {x.dtype} and step.op is not None and step.op.elementwise
    return literal(x) if plain else typed(literal(x), x.dtype)


def as_numpy(step: Step, codes: list[Code]) -> list[Code]:
    """The operands, with any scalar that may be one of Python's made one of NumPy's."""
    pairs = zip(step.args, codes)
    return [typed(c, x.dtype) if type(x) is Step and not x.shape else c for x, c in pairs]


def expression(step: Step, codes: list[Code], python_floats: bool) -> Code:
    """The step, given the source of each of its operands."""
    op: Any = step.op
    if not python_floats:
        return _in_numpy(step, codes)
    steps = [x for x in step.args if type(x) is Step]
    if op.elementwise and not step.shape:
        masked = op is elementwise.multiply and step.dtype == float
        if all(x.dtype == float or (masked and x.dtype == bool) for x in steps):
            plain = [c if type(x) is Step else literal(x) for x, c in zip(step.args, codes)]
            if code := _in_python(op, plain):
                return code
    code = _in_numpy(step, as_numpy(step, codes))
    return Code(f"float({code})") if not step.shape and step.dtype == float else code


def _in_numpy(step: Step, codes: list[Code]) -> Code:
    op: Any = step.op
    if op is shapes.index:
        key = [x if isinstance(x, slice) else code for x, code in zip(step.args, codes)]
        return Code(f"{codes[0]:tight}[{subscript(key[1:])}]")
    if op is shapes.scatter:
        zeros = f"np.zeros({codes[1]}, np.{step.dtype})"
        return Code(f"add_at({zeros}, ({', '.join(codes[2:])},), {codes[0]})")
    if op.variadic:
        return Code(f"np.{op.name}([{', '.join(codes[1:])}], {codes[0]})")
    return spell(op.forward, codes, close="")


def helpers(function: object, found: dict[str, str]) -> None:
    """Collect the source of every function of ours that a forward function needs."""
    if not inspect.isfunction(function):
        return
    for name in function.__code__.co_names:
        if name not in found:
            helpers(function.__globals__.get(name), found)
    if function.__name__ != "<lambda>":
        tree: Any = syntax(function)
        tree.returns = None
        for arg in tree.args.args:
            arg.annotation = None
        found[function.__name__] = ast.unparse(tree)
