"""One step as a Python expression."""

import ast
import inspect
import operator
from typing import Any

import numpy as np

from ..ops import elementwise, shapes
from ..ops.source import OPERATORS, Closed, Code, literal, subscript, syntax, template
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


def typed(code: str, dtype: Any) -> Code:
    return Closed(f"np.{dtype}({code})")


def number(x: Any, step: Step) -> Code:
    """A constant operand. It needs its type spelt out unless the step's arrays would impose it."""
    if not isinstance(x, np.generic):
        return literal(x)
    floats = {a.dtype for a in step.args if type(a) is Step and a.dtype.kind == "f"}
    plain = floats == {x.dtype} and step.op is not None and step.op.elementwise
    return literal(x) if plain else typed(literal(x), x.dtype)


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
            return _code(IN_PYTHON[op].format(*plain), op)
    codes = [
        typed(c, x.dtype) if type(x) is Step and not x.shape else c
        for x, c in zip(step.args, codes)
    ]
    code = _in_numpy(step, codes)
    return Closed(f"float({code})") if not step.shape and step.dtype == float else code


def _code(text: str, op: Any) -> Code:
    is_open = op.forward in OPERATORS or op.forward is operator.neg
    is_open = is_open or op.name in ("sigmoid", "nonzero", "one_hot")
    return Code(text) if is_open else Closed(text)


def _in_numpy(step: Step, codes: list[Code]) -> Code:
    op: Any = step.op
    if op is shapes.index:
        key = [
            c if type(x) is Step or isinstance(x, np.generic) else x
            for x, c in zip(step.args, codes)
        ]
        return Closed(f"{codes[0]:tight}[{subscript(key[1:])}]" + "[()]" * _may_be_0d(step, key))
    if op is shapes.scatter:
        key_code = f"({', '.join(codes[2:])},)"
        text = f"add_at(np.zeros({codes[1]}, np.{step.dtype}), {key_code}, {codes[0]})"
    elif op.variadic:
        text = f"np.{op.name}([{', '.join(codes[1:])}], {codes[0]})"
    else:
        text = template(op.forward).format(*codes)
    return _code(text + "[()]" * _may_be_0d(step, ()), op)


def _may_be_0d(step: Step, key: Any) -> bool:
    """Whether NumPy might hand back a 0-d array here, where a scalar is wanted."""
    name = step.op.name if step.op else ""
    makers = ("where", "reshape", "broadcast_to", "scatter", "einsum", "logsumexp")
    return not step.shape and (name in makers or any(part is ... for part in key))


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
