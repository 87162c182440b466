"""Turning the graph that a traced function left behind into a program."""

import numpy as np

from ..engine import Gradients, Node, Those, Trace, history
from ..ops.elementwise import recall
from ..trees import Tree, flatten, tree_map
from .program import Program, Step, Term


class Translation:
    """The steps that compute `results` from `arguments`. Nodes older than `start` are not f's."""

    def __init__(self, arguments: Tree, results: Tree, trace: Trace, start: int) -> None:
        self.start = start
        self.outside = Those(lambda node: node.serial < start)
        self.program, self.identities = Program(), trace.identities
        self.steps: dict[Node, Term] = {}
        self.values: dict[Node, Step] = {}  # closed-over Values, to be read on each call
        for node in _nodes(arguments):
            self.steps[node] = self.program.given(node.numbers.shape, node.numbers.dtype, "")
        watched = _nodes([nodes for _, nodes in trace.watched])
        forward_until = min((x[0].serial for _, x in trace.watched if x[1:]), default=np.inf)
        with np.errstate(all="ignore"):
            for node in history(*_nodes(results), *watched, *trace.resizable, stop=self.outside):
                self.program.backward = node.serial > forward_until
                if node not in self.steps:
                    self.steps[node] = self._step(node)
        for node, step in self.steps.items():
            if node.label and type(step) is Step and not step.name:
                step.name = str(node.label)
        for grads, _ in trace.watched:
            self._mark_gradients(grads)
        self.resizable = self.of(trace.resizable)
        self.checked = list(dict.fromkeys(self.of(watched)))

    def of(self, tree: Tree) -> Tree:
        """The same nest, with each node's step, or its number if that is a constant."""
        return tree_map(lambda x: self.steps[x] if isinstance(x, Node) else x, tree)

    def _step(self, node: Node) -> Term:
        op, y = node.op, node.numbers
        if op is None or node.serial < self.start:
            return self._from_outside(node)
        args = tuple([self.steps[x] if isinstance(x, Node) else x for x in node.inputs])
        if op.about_shape:
            return y
        if op.passes and op is not recall:
            return args[0]
        return self.program.step(op, args, y.shape, y.dtype)

    def _from_outside(self, node: Node) -> Term:
        data = node.current()
        if node in self.outside and node.differentiable and not node.op:
            self.values[node] = self.program.given(data.shape, data.dtype, "")
            return self.values[node]
        step = self.program.constant(data)
        if node in self.identities:
            step.diagonal, step.name = True, "identity"
        return step

    def _mark_gradients(self, grads: Gradients) -> None:
        """Note whose gradient each step is, so that it can be named after it."""
        for node, grad in reversed(grads.items()):  # leaves first, in case a gradient is shared
            if node in self.outside and node.call is not None:
                raise TypeError(
                    "this gradient goes back through a Value that was computed outside jit, and "
                    "would not follow later changes: compute that Value inside the function"
                )
            of = self.steps.get(node)
            step = self.steps.get(grad) if isinstance(grad, Node) else None
            if type(of) is Step and type(step) is Step and step.op and (of.name or not of.op):
                step.gradient_of = step.gradient_of or of


def _nodes(tree: Tree) -> list[Node]:
    return [x for x in flatten(tree) if isinstance(x, Node)]
