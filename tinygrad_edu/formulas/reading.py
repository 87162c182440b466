"""Reading a graph aloud: each node becomes an expression, stopping at the nodes that have names."""

from collections.abc import Container
from typing import Any

import numpy as np
import sympy

from ..data import same
from ..engine import Call, Node, history, tick
from ..naming import Symbols
from ..naming.derived import derived_constants
from ..ops import Op
from . import operations
from .matrices import Matrices
from .terms import Expr, Term, shape_of, split
from .tidy import Tidier

UNSEEN = {"identity", "recall", "detach", "broadcast_to"}


class Reading:
    """The expressions for a forward graph, and then for gradients that were built on it."""

    def __init__(self, forward: list[Node], named: Container[Node], symbols: Symbols) -> None:
        self.named, self.symbols = named, symbols
        self.algebra = Matrices()
        self.tidier = Tidier(self.algebra)
        self.exprs: dict[Node, Expr] = {}
        self.nodes: dict[Term, Node] = {}  # what each name stands for
        self.numbers: dict[Node, Any] = {}  # what each node held when the graph used it
        self.errors: list[tuple[Term, Node]] = []
        self.by_user = True
        self.derived = derived_constants(forward)
        for node in forward:
            self._read(node)
        self.by_user = False

    def gradient(self, grads: dict[Node, Any], of: Node, name_errors: bool = False) -> Expr:
        """Read `grads[of]`, tidying at each node's gradient on the way."""
        owners: dict[Node, list[Node]] = {}
        for node, grad in grads.items():
            if isinstance(grad, Node):
                owners.setdefault(grad, []).append(node)
        for node in history(grads[of], stop=self.exprs):
            if node not in self.exprs:
                self._read(node)
                if node in owners and node in self.exprs:
                    self.exprs[node] = self.tidier.tidy(self.exprs[node])
                    if name_errors and node is not grads[of]:
                        self._name_error(node, owners[node])
        return self.tidier.tidy(self.expr(grads[of]))

    def _name_error(self, grad: Node, owners: list[Node]) -> None:
        """The gradient of a unit's weighted sum is its error term, which textbooks call delta."""
        expr = self.exprs[grad]
        sums = [node for node in owners if _is_weighted_sum(node)]
        if sums and len(split(expr)[1]) > 1 and any(x.head != "name" for x in split(expr)[1]):
            self.exprs[grad] = term = Term.make("error", (expr,), shape_of(expr))
            term.size = 1
            self.errors.append((term, next((node for node in sums if node.label), sums[0])))

    def expr(self, x: Any) -> Expr:
        """The expression for a node that has been read, for a leaf, or for a plain number."""
        if not isinstance(x, Node):
            return self.algebra.number(x)
        if x not in self.exprs and x in self.derived:
            offset, sign, array = self.derived[x]
            parts = [sympy.Integer(offset), sign * self.expr(array)]
            self.exprs[x] = self.algebra.add(*parts[::-sign], written=True)
        elif x not in self.exprs:
            self.exprs[x] = self._constant(x) if x not in self.named and not x.label else None
            if self.exprs[x] is None:
                self.exprs[x] = self._name(x)
        return self.exprs[x]

    def _constant(self, node: Node) -> Expr:
        """A constant that reads better written out than named, if this is one."""
        data, source = node.numbers, getattr(node, "source", None)
        if node.differentiable or node.call:
            return None
        if not data.ndim or (not self.by_user and data.size and (data == data.flat[0]).all()):
            return (
                self.algebra.number(data.flat[0]) if data.dtype != bool or not data.ndim else None
            )
        if data.dtype.kind in "iu" and same(data, np.arange(data.size, dtype=data.dtype)):
            return self.algebra.term("arange", data.size, shape=data.shape)
        if data.size <= 6 and (isinstance(source, list | tuple) or data.dtype.kind in "iu"):
            term = self.algebra.term("array", data.tolist(), shape=data.shape)
            term.boolean = data.dtype == bool
            return term if data.size else None
        return None

    def _name(self, node: Node) -> Term:
        term = Term.make("name", (), node.numbers.shape)
        term.boolean = node.numbers.dtype == bool
        term.risky = not term.boolean and not np.isfinite(node.numbers).all()
        term.age = node.serial
        self.nodes[term] = node
        return term

    def _read(self, node: Node) -> None:
        call = node.call
        if call is None:
            return
        if self.by_user:
            self._note_numbers(call)
        if node not in self.named:
            expr = self._apply(call)
            self.exprs[node] = self.algebra.known.get(expr, expr)
            return
        expr = self._apply(call) if call.op.builtin else None
        self.exprs[node] = name = self._name(node)
        if expr is not None:
            name.definition = expr
            self.tidier.learn(name)
            # A maximum is compared with ==, so it must be recomputed just as its operand is.
            reusable = isinstance(expr, Term) and expr.head not in ("name", "sum", "max", "min")
            if reusable and expr.shape == name.shape:
                self.algebra.known.setdefault(expr, name)

    def _note_numbers(self, call: Call) -> None:
        for x, then in zip(call.inputs, call.args):
            first = self.numbers.setdefault(x, then) if isinstance(x, Node) else then
            if first is not then and not same(first, then):
                raise ValueError(
                    f"{self.symbols.name(x)} changed between two of its uses in this graph, so no "
                    "one formula fits: run the forward pass again"
                )

    def _apply(self, call: Call) -> Expr:
        op = call.op
        if not op.builtin:
            return self._users_operation(call)
        if op.composite or op.name in UNSEEN or (op.name == "astype" and call.args[1].kind == "f"):
            return self.expr(call.inputs[0])
        if op.about_shape or op.name == "spike":
            return self.algebra.number(call.output if op.about_shape else 0)
        if op.name in ("nonzero", "off_zero") and np.all(call.output == call.args[0]):
            return self.expr(call.inputs[0])  # textbooks leave out the care that only 0 needs
        args = [
            self.expr(x) if isinstance(x, Node) or i in op.ruled or _is_operand(x, op) else x
            for i, x in enumerate(call.inputs)
        ]
        if op.elementwise:
            return operations.entrywise(self.algebra, call, args, written=self.by_user)
        return operations.on_arrays(self.algebra, call, args)

    def _users_operation(self, call: Call) -> Expr:
        """Its forward function in NumPy's words if that can be read, or else a call of it."""
        start = tick()
        try:
            result = call.op.forward(*call.inputs)
            inside = [x for x in history(result, stop=self.exprs) if x.serial > start and x.call]
            readable = np.array_equal(result.numbers, call.output, equal_nan=True)
        except Exception:  # it was written for arrays, and may use anything
            readable = False
        if readable and all(x.call.op.builtin for x in inside if isinstance(x.call, Call)):
            by_user, self.by_user = self.by_user, True
            for node in inside:
                self._read(node)
            self.by_user = by_user
            return self.expr(result)
        parts = [
            self.algebra.full(self.expr(x), x.numbers.shape) if isinstance(x, Node) else x
            for x in call.inputs
        ]
        term = self.algebra.term("call", *parts, shape=call.output.shape, op=call.op)
        term.boolean, term.risky = call.output.dtype == bool, True
        return term


def _is_operand(x: Any, op: Op) -> bool:
    return op.elementwise and not isinstance(x, np.dtype)


def _is_weighted_sum(node: Node) -> bool:
    """Whether the node is a matrix product, or a sum with a product of two nodes in it."""
    call, added = node.call, False
    for _ in range(50):
        if call is None or not call.op.builtin:
            return False
        nodes = call.nodes
        if call.op.name == "matmul" or (call.op.name == "multiply" and added and len(nodes) == 2):
            return True
        computed = [x for x in nodes if x.call]
        if call.op.name not in ("add", "sum") or not computed:
            return False
        call, added = computed[-1].call, True
    return False
