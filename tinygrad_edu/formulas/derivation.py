"""`derive`: build the gradient as a graph, and read it."""

from typing import Any

from ..engine import Node, Value, between, filled, history, new, require_values, youngest_first
from ..naming import Symbols
from ..notation import ascii_only
from ..ops.reductions import total
from ..ops.shapes import index
from .formula import ONE_LINE, Formula
from .jacobians import matrix_of
from .no_path import made_afterwards, why_zero
from .reading import Reading
from .slopes import is_entrywise, slopes, symbolically
from .terms import Expr, size

MOST_NODES = 2000


def derive(output: Value, wrt: Value, order: int = 1) -> Formula:
    """The derivative of `output` with respect to `wrt`, as a formula in the graph's labels.

    `wrt` may be a leaf or an intermediate. An array `output` is differentiated entry by entry, or
    from one vector to another as a Jacobian. `order=2` on a vector gives the Hessian. The graph may
    have up to 2,000 nodes, of any size. A Python `if` is not in the graph, so the formula is that
    of the branch taken; `np.where` keeps both.

    >>> import numpy as np, tinygrad_edu as tg
    >>> z = tg.Value(0.3)
    >>> y = 1 / (1 + np.exp(-z))
    >>> tg.label(y=y, z=z)
    >>> print(tg.derive(y, z))
    dy/dz = y*(1 - y)
    """
    require_values(output, wrt)
    if type(order) is not int or order < 1:
        raise ValueError(f"order is how many times to differentiate: 1, 2 and so on, not {order!r}")
    if advice := made_afterwards(output, wrt):
        raise ValueError(advice)
    forward = bounded_history(output)
    _refuse_changing_shapes(forward)
    named = {node for node in forward if node.label} | {wrt}
    with symbolically():
        path = between(youngest_first(output), [wrt])
        entrywise = bool(output.ndim) and all(x is wrt or is_entrywise(x) for x in path)
        shape = output.shape if entrywise else output.shape + wrt.shape * order
        # A matrix is found from its product with a vector, `probe`, in the last pass.
        matrix = not entrywise and (bool(output.ndim) or (order > 1 and bool(wrt.ndim)))
        if matrix and (
            max(output.ndim, wrt.ndim) > 1 or len(shape) > 2 or (output.ndim and order > 1)
        ):
            raise _no_matrix_form(shape)
        result, grads = output, {}
        for n in range(order):
            probe = new(Value, filled(result, 1).numbers)
            seed = probe if matrix and n == order - 1 else filled(result, 1)
            bounded_history(result, MOST_NODES * 4)
            grads = slopes(between(youngest_first(result), [wrt]), wrt, seed, entrywise)
            result = grads[wrt]

        def read(name_errors: bool) -> tuple[Reading, Expr]:
            reading = Reading(forward, named, Symbols([wrt, *forward]))
            return reading, reading.gradient(grads, wrt, name_errors)

        # Error terms get names only when one feeds another and the whole would be hard to read.
        reading, expr = read(name_errors=order == 1 and not matrix)
        errors = [term for term, _ in reading.errors]
        if 0 < len(errors) <= 4 and not (len(errors) > 1 and errors[0].shape):
            whole = read(name_errors=False)
            if size(whole[1]) <= (ONE_LINE if len(errors) == 1 else ONE_LINE // 2):
                reading, expr = whole
        if matrix:
            expr = _as_matrix(expr, reading, probe, shape, turn=order == 1)
    if not entrywise and expr != 0:
        expr = reading.algebra.full(expr, shape)
    formula = Formula(reading, expr, shape, output, wrt, order)
    if not path:
        formula.legend["0"] = ascii_only(why_zero(output, wrt, forward))
    return formula


def bounded_history(output: Value, limit: int = MOST_NODES) -> list[Node]:
    nodes = history(output, limit=limit)
    if len(nodes) > limit:
        raise ValueError(
            f"this graph is too large for a formula (the limit is {limit:,} nodes): take one "
            "case or one layer of it, write its loops as array operations, or ask for a lower order"
        )
    return nodes


def _as_matrix(expr: Expr, reading: Reading, probe: Value, shape: Any, turn: bool) -> Expr:
    try:
        matrix = matrix_of(expr, reading.expr(probe), reading.algebra)
    except NotImplementedError:
        raise _no_matrix_form(shape) from None
    if turn and len(shape) == 2:  # a backward pass multiplies by the Jacobian's transpose
        return reading.algebra.transpose(matrix, shape[::-1], (1, 0))
    return matrix


def _no_matrix_form(shape: tuple[int, ...]) -> ValueError:
    return ValueError(
        f"this derivative has shape {shape} and no matrix form: derive one number, such as the "
        "loss or y[0], or get the numbers from jacobian or hessian"
    )


def _refuse_changing_shapes(forward: list[Node]) -> None:
    """How many entries x[mask] has depends on today's numbers, so a formula must not count them."""
    picked: set[Node] = set()
    for node in forward:
        if call := node.call:
            nodes = call.nodes
            masks = [x for x in nodes[1:] if x.numbers.dtype == bool and (x.call or x.label)]
            if not picked.isdisjoint(nodes) and not call.op.elementwise:
                if call.op is not total or call.output.ndim:
                    raise ValueError(
                        f"a formula for {call.op.name} of x[mask] would fix how many entries the "
                        "mask picks today: use np.where(mask, x, 0), and mask.sum() to count them"
                    )
            elif not picked.isdisjoint(nodes) or (call.op is index and masks):
                picked.add(node)
