"""Reading a graph aloud: each node becomes an expression, stopping at the nodes that have names."""

from collections.abc import Container
from typing import Any

import numpy as np
import sympy

from ..engine.data import same
from ..engine.graph import history
from ..engine.labels import derived_constants
from ..engine.node import Call, Node
from ..ops import TABLE
from ..ops.reductions import count
from .matrices import SHORT, Matrices
from .symbols import Symbols
from .terms import ONE, Expr, Term, is_a, is_expr, shape_of, split
from .tidy import Tidier

# `nonzero` only steers round points where there is no slope; a formula leaves it out.
UNSEEN = {"identity", "recall", "detach", "nonzero", "broadcast_to"}


class Reading:
    """The expressions for a forward graph, and then for gradients that were built on it."""

    def __init__(self, forward: list[Node], named: Container[Node], symbols: Symbols) -> None:
        self.named, self.symbols = named, symbols
        self.algebra = Matrices()
        self.tidier = Tidier(self.algebra)
        self.exprs: dict[Node, Expr] = {}
        self.nodes: dict[Term, Node] = {}  # what each name stands for
        self.numbers: dict[Node, Any] = {}  # what each node held when the graph used it
        self.known: dict[Expr, Term] = {}  # what the user has a name for, should a rule redo it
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
        data, source = node._data, getattr(node, "source", None)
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
        term = Term.make("name", (), node._data.shape)
        term.boolean = node._data.dtype == bool
        term.risky = not term.boolean and not np.isfinite(node._data).all()
        term.age = node._serial
        self.nodes[term] = node
        return term

    def _read(self, node: Node) -> None:
        call = node.call
        if call is None:
            return
        for x, then in zip(call.inputs, call.args) if self.by_user else ():
            if isinstance(x, Node) and (first := self.numbers.setdefault(x, then)) is not then:
                if not same(first, then):
                    raise ValueError(
                        f"{self.symbols.name(x)} changed between two of its uses in this graph, "
                        "so no one formula fits: run the forward pass again"
                    )
        if node not in self.named:
            expr = self._apply(call)
            self.exprs[node] = self.known.get(expr, expr)
        elif node.label or call.op.builtin:
            expr = self._apply(call) if call.op.builtin else None
            self.exprs[node] = name = self._name(node)
            if expr is not None:
                name.definition = expr
                self.tidier.learn(name)
                if isinstance(expr, Term) and expr.op and expr.shape == name.shape:
                    self.known.setdefault(expr, name)

    def _apply(self, call: Call) -> Expr:
        op, algebra = call.op, self.algebra
        if not op.builtin:
            return self._users_operation(call)
        if op.composite or op.name in UNSEEN or (op.name == "astype" and call.args[1].kind == "f"):
            return self.expr(call.inputs[0])
        if not op.elementwise:
            return self._array_operation(call)
        args = [x if isinstance(x, np.dtype) else self.expr(x) for x in call.inputs]
        a, b = args[0], args[-1]
        boolean = call.output.dtype == bool
        match op.name:
            case "add" if boolean:
                return algebra.function("logical_or", a, b, boolean=True)
            case "add" | "subtract":
                return algebra.add(a, b if op.name == "add" else -b, written=self.by_user)
            case "negative":
                return -a
            case "multiply":
                return (
                    algebra.multiply(a, b)
                    if not boolean
                    else algebra.function("logical_and", a, b, boolean=True)
                )
            case "divide":
                return algebra.multiply(a, algebra.power(b, -ONE))
            case "power" | "sqrt":
                return algebra.power(a, b if op.name == "power" else ONE / 2)
            case "where" if not boolean:
                return algebra.where(*args)
            case "invert" if boolean:  # ~True is -2 in plain Python
                return algebra.function("logical_not", a, boolean=True)
            case "exp" if is_a(inside := getattr(a, "definition", None) or a, "log_softmax"):
                return algebra.term(
                    "softmax", *inside.parts, shape=inside.shape, op=TABLE["softmax"]
                )
        return algebra.function(op.name, *args, boolean=boolean)

    def _array_operation(self, call: Call) -> Expr:
        op, algebra, shape = call.op, self.algebra, call.output.shape
        numbers = len(op.rules) if not op.variadic else 0
        args = [
            self.expr(x) if isinstance(x, Node) or (i < numbers) or (op.variadic and i) else x
            for i, x in enumerate(call.inputs)
        ]
        shapes = [np.shape(arg) if is_expr(x) else () for x, arg in zip(args, call.args)]
        x, true = args[0], shapes[0]
        # Everything but the first operand of these is a setting or an index, and is needed whole.
        rest = [
            _as_setting(algebra.full(a, s)) if is_expr(a) else _as_setting(a)
            for a, s in zip(args, shapes)
        ][1:]
        match op.name:
            case "matmul":
                return algebra.matmul(x, args[1], true, shapes[1], shape)
            case "outer":
                return algebra.outer(x, args[1], shape)
            case "transpose":
                return algebra.transpose(x, true, args[1])
            case "reshape":
                return algebra.reshape(x, true, shape)
            case "sum":
                return algebra.total(x, true, *args[1:])
            case "mean":
                n = sympy.Integer(count(call.args[0], args[1]))
                return algebra.total(x, true, *args[1:]) * algebra.power(n, -ONE)
            case "index":
                return algebra.index(x, true, rest, shape)
            case "scatter":
                return algebra.scatter(x, true, rest[1:], shape)
            case "one_hot":
                return algebra.one_hot(algebra.full(x, true), args[1])
            case "stack" if len(shape) == 1 and shape[0] <= SHORT:
                return algebra.term("vector", *args[1:], shape=shape)
            case "norm" if args[1] is not None and len(args[1]) not in (1, 2):
                return algebra.power(algebra.total(x**2, true, *args[1:]), ONE / 2)
            case "cross_entropy":
                last = (len(true) - 1,)
                log_p = algebra.term("log_softmax", algebra.full(x, true), last, shape=true)
                labels = algebra.one_hot(algebra.full(args[1], shapes[1]), true[-1])
                return -algebra.total(labels * log_p, true, last, False)
            case "cofactor":
                a, n = algebra.full(x, true), len(true)
                det = algebra.term("det", a, shape=true[:-2], op=TABLE["det"])
                inv = algebra.term("inv", a, shape=true, op=TABLE["inv"])
                det = algebra.reshape(det, true[:-2], (*true[:-2], 1, 1))
                return det * algebra.transpose(inv, true, (*range(n - 2), n - 1, n - 2))
        parts = [algebra.full(a, s) if is_expr(a) else a for a, s in zip(args, shapes)]
        term = algebra.term(op.name, *parts, shape=shape, op=op)
        term.boolean = call.output.dtype == bool
        return term

    def _users_operation(self, call: Call) -> Expr:
        """Its forward function in NumPy's words if that can be read, or else a call of it."""
        try:
            result = call.op.forward(*call.inputs)
            inside = history(result, stop=set(filter(lambda x: isinstance(x, Node), call.inputs)))
            readable = np.array_equal(result._data, call.output, equal_nan=True) and not any(
                x.call and not x.call.op.builtin for x in inside if x._serial > _youngest(call)
            )
        except Exception:  # it was written for arrays, and may use anything
            readable = False
        if readable:
            by_user, self.by_user = self.by_user, True
            for node in inside:
                if node not in self.exprs and node._serial > _youngest(call):
                    self._read(node)
            self.by_user = by_user
            return self.expr(result)
        parts = [
            self.algebra.full(self.expr(x), x._data.shape) if isinstance(x, Node) else x
            for x in call.inputs
        ]
        term = self.algebra.term("call", *parts, shape=call.output.shape, op=call.op)
        term.boolean, term.risky = call.output.dtype == bool, True
        return term


def _youngest(call: Call) -> int:
    return max(x._serial for x in call.inputs if isinstance(x, Node))


def _as_setting(x: Any) -> Any:
    return int(x) if isinstance(x, np.integer | sympy.Integer) else x


def _is_weighted_sum(node: Node) -> bool:
    """Whether the node is a matrix product, or a sum with a product of two nodes in it."""
    call, added = node.call, False
    for _ in range(50):
        if call is None or not call.op.builtin:
            return False
        nodes = [x for x in call.inputs if isinstance(x, Node)]
        if call.op.name == "matmul" or (call.op.name == "multiply" and added and len(nodes) == 2):
            return True
        computed = [x for x in nodes if x.call]
        if call.op.name not in ("add", "sum") or not computed:
            return False
        call, added = computed[-1].call, True
    return False
