"""One step as a Python expression."""

import ast
import inspect
from typing import Any

import numpy as np

from ..notation import OPERATORS, Code, fill, literal, spell, subscript, syntax, template
from ..ops import elementwise, shapes
from .program import Step

# A long run of scalar arithmetic is several times faster in Python's floats than in NumPy's. Where
# NumPy would give NaN or infinity these raise, and the call is then done again without compiling.
IN_PYTHON: dict[Any, str] = {
    **{op: template(op.forward) for op in elementwise.FLAT if op.forward in OPERATORS},
    **{getattr(elementwise, x): f"math.{x}({{0}})" for x in ("exp", "log", "sqrt", "tanh")},
    **{
        getattr(elementwise, x): template(getattr(elementwise, x).forward)
        for x in ("add", "subtract", "multiply", "divide", "negative")
    },
    elementwise.power: "math.pow({0}, {1})",
    elementwise.relu: "max({0}, 0.0)",
    elementwise.sigmoid: "1 / (1 + math.exp(-{0:tight}))",
}

# Where a scalar is wanted, these may give a 0-d array.
MAKES_ARRAYS = {"where", "reshape", "broadcast_to", "scatter", "einsum", "logsumexp"}


def typed(code: str, dtype: Any) -> Code:
    return Code(f"np.{dtype}({code})")


def number(x: Any, step: Step) -> Code:
    """A constant operand. It needs its type spelt out unless the step's arrays would impose it."""
    if not isinstance(x, np.generic):
        return literal(x)
    floats = {a.dtype for a in step.args if type(a) is Step and a.dtype.kind == "f"}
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
    if op in IN_PYTHON and not step.shape:
        masked = op is elementwise.multiply and step.dtype == float
        if all(x.dtype == float or (masked and x.dtype == bool) for x in steps):
            plain = [c if type(x) is Step else literal(x) for x, c in zip(step.args, codes)]
            return fill(IN_PYTHON[op], plain)
    code = _in_numpy(step, as_numpy(step, codes))
    return Code(f"float({code})") if not step.shape and step.dtype == float else code


def _in_numpy(step: Step, codes: list[Code]) -> Code:
    op: Any = step.op
    if op is shapes.index:
        key = [x if isinstance(x, slice) else code for x, code in zip(step.args, codes)]
        code: Code = Code(f"{codes[0]:tight}[{subscript(key[1:])}]")
    elif op is shapes.scatter:
        zeros = f"np.zeros({codes[1]}, np.{step.dtype})"
        code = Code(f"add_at({zeros}, ({', '.join(codes[2:])},), {codes[0]})")
    elif op.variadic:
        code = Code(f"np.{op.name}([{', '.join(codes[1:])}], {codes[0]})")
    else:
        code = spell(op.forward, codes, close="")
    may_be_0d = op.name in MAKES_ARRAYS or any(x is ... for x in step.args)
    return Code(f"{code:tight}[()]") if may_be_0d and not step.shape else code


def helpers(function: Any, found: dict[str, str]) -> None:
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
