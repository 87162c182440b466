"""The source text of the built-in operations, so that nothing need write them out a second time."""

import ast
import copy
import inspect
import operator
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

import numpy as np

from ..ops import Function
from .precedence import Binds, Code, infix, negated

OPERATORS: dict[Function, str] = {
    operator.add: "+", operator.sub: "-", operator.mul: "*", operator.truediv: "/",
    operator.pow: "**", operator.matmul: "@", np.less: "<", np.less_equal: "<=", np.greater: ">",
    np.greater_equal: ">=", np.equal: "==", np.not_equal: "!=", np.bitwise_and: "&",
    np.bitwise_or: "|", np.bitwise_xor: "^",
}  # fmt: skip


@cache
def _functions_in(module: Any) -> list[ast.Lambda | ast.FunctionDef]:
    tree = ast.parse(inspect.getsource(module))
    return [node for node in ast.walk(tree) if isinstance(node, ast.Lambda | ast.FunctionDef)]


def syntax(function: Function) -> ast.Lambda | ast.FunctionDef:
    """A copy of the syntax tree of a function in the rule table."""
    code = function.__code__
    names = list(inspect.signature(function).parameters)
    for node in _functions_in(inspect.getmodule(function)):
        if node.lineno == code.co_firstlineno and _parameters(node) == names:
            return copy.deepcopy(node)
    raise LookupError(f"no source for {function}")


def _parameters(node: ast.Lambda | ast.FunctionDef) -> list[str]:
    return [arg.arg for arg in (*node.args.args, node.args.vararg) if arg]


@cache
def template(forward: Function) -> str:
    """A format string that applies a forward function to `Code`s, such as "np.exp({0})"."""
    if forward in OPERATORS:
        return f"{{0:tight}} {OPERATORS[forward]} {{1:tight}}"
    if forward is operator.neg:
        return "-{0:tight}"
    if isinstance(forward, np.ufunc):
        return f"np.{forward.__name__}({', '.join(f'{{{i}}}' for i in range(forward.nin))})"
    tree = syntax(forward)
    names = _parameters(tree)
    if isinstance(tree, ast.FunctionDef):
        return f"{tree.name}({', '.join(f'{{{i}}}' for i in range(len(names)))})"
    calls = [node for node in ast.walk(tree) if isinstance(node, ast.Call)]
    loose = [x for call in calls for x in (*call.args, *(key.value for key in call.keywords))]
    for node in ast.walk(tree.body):
        if isinstance(node, ast.Name) and node.id in names:
            node.id = f"{{{names.index(node.id)}{'' if node in loose else ':tight'}}}"
    return ast.unparse(tree.body)


@cache
def _binding(template: str) -> Binds:
    """How tightly a filled-in template holds together."""
    tree = ast.parse(template.format(*[Code("x")] * 9), mode="eval")
    closed = isinstance(tree.body, ast.Call | ast.Attribute | ast.Subscript | ast.Name)
    return Binds.ATOM if closed else Binds.COMPARISON


def fill(template: str, codes: Iterable[str]) -> Code:
    return Code(template.format(*codes), _binding(template))


def spell(forward: Function, codes: Sequence[Code], close: str = "* / // **") -> Code:
    """A built-in forward function applied to expressions. `close` is as for `infix`."""
    if forward in OPERATORS:
        return infix(OPERATORS[forward], codes[0], codes[1], close)
    return negated(codes[0]) if forward is operator.neg else fill(template(forward), codes)


def literal(x: Any) -> Code:
    """A setting, a number or an array, as source."""
    if isinstance(x, np.ndarray):
        dtype = "" if x.dtype in (float, int, bool) and x.size else f", dtype=np.{x.dtype}"
        text = f"np.array({literal(x.tolist())}{dtype})"
        return Code(text if x.size else f"{text}.reshape({x.shape})")
    if isinstance(x, np.dtype):
        return Code(f"np.{x}")
    if isinstance(x, list | tuple):
        inside = ", ".join(map(literal, x))
        return Code(f"[{inside}]" if isinstance(x, list) else f"({inside}{',' * (len(x) == 1)})")
    text = repr(x.item() if isinstance(x, np.generic) else x)
    text = {"inf": "np.inf", "-inf": "-np.inf", "nan": "np.nan", "Ellipsis": "..."}.get(text, text)
    return Code(text, Binds.SIGN if text[0] == "-" else Binds.ATOM)


def subscript(parts: Any) -> str:
    """The parts of an index, each a setting or already `Code`, as they go between brackets."""

    def written(part: Any) -> str:
        if not isinstance(part, slice):
            return part if isinstance(part, Code) else literal(part)
        ends = ("" if end is None else str(end) for end in (part.start, part.stop, part.step))
        return ":".join(ends).removesuffix(":")

    return ", ".join(map(written, parts)) or "()"
