"""What each built-in operation says, given the expressions for its inputs.

These are forward meanings only. An operation with no case here is printed as NumPy would write it.
"""

from typing import Any

import numpy as np
import sympy

from ..engine import Call
from ..ops import TABLE
from ..ops.reductions import how_many
from .matrices import SHORT, Matrices
from .terms import ONE, ZERO, Expr, Shape, is_a, is_expr

# NumPy's arithmetic on masks is logic; and `~` is safer spelt out, since ~True is -2 in Python.
ON_MASKS = {"add": "logical_or", "multiply": "logical_and", "invert": "logical_not"}


def entrywise(algebra: Matrices, call: Call, args: list[Any], written: bool) -> Expr:
    name, a, b = call.op.name, args[0], args[-1]
    if call.output.dtype == bool:
        return algebra.function(ON_MASKS.get(name, name), *args, boolean=True)
    match name:
        case "side":
            return algebra.function("sign", a)
        case "nonzero" | "off_zero":
            at_zero = algebra.function("equal", a, ZERO, boolean=True)
            both = (
                at_zero
                if b == 1 or name == "off_zero"
                else algebra.function("logical_and", at_zero, b, boolean=True)
            )
            return algebra.function("where", both, ONE, a)
        case "add" | "subtract":
            return algebra.add(a, b if name == "add" else -b, written=written)
        case "negative":
            return -a
        case "multiply" | "weigh":
            return algebra.multiply(a, b)
        case "divide":
            return algebra.multiply(a, algebra.power(b, -ONE))
        case "power" | "sqrt":
            return algebra.power(a, b if name == "power" else ONE / 2)
        case "where":
            return algebra.where(*args)
        case "exp" if is_a(inside := getattr(a, "definition", None) or a, "log_softmax"):
            return algebra.term("softmax", *inside.parts, shape=inside.shape, op=TABLE["softmax"])
    return algebra.function(name, *args)


def on_arrays(algebra: Matrices, call: Call, args: list[Any]) -> Expr:
    shape: Shape = call.output.shape
    shapes: list[Shape] = [np.shape(arg) if is_expr(x) else () for x, arg in zip(args, call.args)]
    whole = [algebra.full(x, true) if is_expr(x) else x for x, true in zip(args, shapes)]
    key = [int(x) if isinstance(x, np.integer | sympy.Integer) else x for x in whole[1:]]
    x, true, settings = args[0], shapes[0], args[1:]
    match call.op.name:
        case "matmul" if call.output.dtype == bool:
            counts = algebra.matmul(x, args[1], true, shapes[1], shape)
            return algebra.function("greater", counts, ZERO, boolean=True)
        case "matmul":
            return algebra.matmul(x, args[1], true, shapes[1], shape)
        case "outer":
            return algebra.outer(x, args[1], shape)
        case "transpose":
            return algebra.transpose(x, true, *settings)
        case "reshape":
            return algebra.reshape(x, true, shape)
        case "sum":
            return algebra.total(x, true, *settings)
        case "mean":
            n = sympy.Integer(int(how_many(call.args[0], args[1])))
            return algebra.total(x, true, *settings) * algebra.power(n, -ONE)
        case "index":
            return algebra.index(x, true, key, shape)
        case "scatter":
            return algebra.scatter(x, true, key[1:], shape)
        case "one_hot":
            return algebra.one_hot(*whole)
        case "stack" if len(shape) == 1 and shape[0] <= SHORT:
            return algebra.term("vector", *settings, shape=shape)
        case "norm" if args[1] is not None and len(args[1]) not in (1, 2):
            return algebra.power(algebra.total(x**2, true, *settings), ONE / 2)
        case "cross_entropy":
            last = (len(true) - 1,)
            log_p = algebra.term("log_softmax", whole[0], last, shape=true)
            return -algebra.total(algebra.one_hot(whole[1], true[-1]) * log_p, true, last, False)
        case "cofactor":
            n, stacked = len(true), true[:-2]
            det = algebra.term("det", whole[0], shape=stacked, op=TABLE["det"])
            inv = algebra.term("inv", whole[0], shape=true, op=TABLE["inv"])
            turned = algebra.transpose(inv, true, (*range(n - 2), n - 1, n - 2))
            return algebra.reshape(det, stacked, (*stacked, 1, 1)) * turned
    term = algebra.term(call.op.name, *whole, shape=shape, op=call.op)
    term.boolean = call.output.dtype == bool
    return term
