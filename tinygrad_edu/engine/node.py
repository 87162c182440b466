"""A node of the graph: its numbers, its gradient, and the call that made it.

A node's `numbers` are read-only, so a backward pass differentiates what was computed. Only a leaf
changes, and it does so by getting new numbers: the calls that used the old ones still hold them.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np

from ..data import as_floats, as_gradient, frozen, same
from ..ops import Array, Op, Tensor
from .state import leaving, tick

# A gradient is added to while it is fresh. It goes stale when its leaf moves, and is spent once
# an optimiser has used it. Zeros that were handed out for want of a gradient are blank.
Standing = Literal["fresh", "stale", "spent", "blank"]

TWO_SCALARS = (0, 1)  # the `parents` of a sum, difference or product of two single numbers
ONLY_LEAVES = (
    "only a leaf changes, and this Value is a result: set the leaf that it came from, as in "
    "W.data[0] = ..., or compute a new result, as in h = h * mask"
)


@dataclass(slots=True, eq=False)
class Call:
    """How a result was made, spelt out."""

    op: Op
    inputs: list[Any]  # nodes, plain numbers and settings
    args: tuple[Any, ...]  # the same, with each node replaced by the numbers that it held then
    output: Any
    parents: Sequence[int]  # the positions of the inputs that a gradient flows back to

    @property
    def nodes(self) -> list[Node]:
        return [x for x in self.inputs if isinstance(x, Node)]


class Node(Tensor):
    """What every Value holds. `operands` is the call's inputs followed by its args."""

    __slots__ = (
        *("numbers", "op", "operands", "parents", "serial", "_grad", "_label", "__weakref__"),
        *("changed", "standing", "_writable"),  # for leaves alone, which have no `op`
    )
    differentiable = recorded = True

    def holding(
        self, numbers: Any, op: Op | None = None, operands: Any = (), parents: Sequence[int] = ()
    ) -> Self:
        self.numbers, self.op = numbers, op
        self.operands, self.parents = operands, parents
        self.serial = tick()  # counts up, so a result's is higher than those of its inputs
        self._grad: Any = None
        self._label = ""
        if op is None:
            self.changed = 0  # the tick at which it last got new numbers
            self.standing: Standing = "fresh"
            self._writable: Array | None = None  # the copy of its numbers that `.data` gave out
        return self

    @property
    def inputs(self) -> tuple[Any, ...]:
        return self.operands[: len(self.operands) // 2]

    @property
    def args(self) -> tuple[Any, ...]:
        return self.operands[len(self.operands) // 2 :]

    @property
    def call(self) -> Call | None:
        op = self.op
        return Call(op, [*self.inputs], self.args, self.numbers, self.parents) if op else None

    def current(self) -> Any:
        """The numbers, after taking in anything that was written into a leaf's `.data`."""
        if not self.op and self._writable is not None and not same(self._writable, self.numbers):
            self._change(frozen(self._writable.copy()))
        return self.numbers

    def _change(self, numbers: Array) -> None:
        if numbers.shape != self.numbers.shape or self.held_grad is None:
            self._grad = None
        elif self.standing != "spent":
            self.standing = "stale"
        self.numbers, self.changed = numbers, tick()

    @property
    def is_leaf(self) -> bool:
        return self.op is None and self.differentiable

    @property
    def data(self) -> Any:
        """The numbers: a float or an array. For a leaf you may assign to it, or into it."""
        leaving(self, "reading .data", "compute with the Value itself, or with .detach()")
        if not (self.numbers.ndim and self.is_leaf):
            return self.numbers
        if self._writable is None:
            self._writable = self.numbers.copy()
        return self._writable

    @data.setter
    def data(self, data: Any) -> None:
        leaving(None, "setting .data", "return the gradients, and take the step outside")
        if not self.is_leaf:
            raise TypeError(ONLY_LEAVES)
        self._change(as_floats(data))
        if data is not self._writable:  # `w.data -= step` hands our own copy back
            self._writable = None

    @property
    def held_grad(self) -> Array | None:
        """The gradient, without a copy, or None if there is none."""
        blank = not self.op and self.standing == "blank" and self._grad is not None
        return None if blank and not self._grad.any() else self._grad

    @property
    def grad(self) -> Any:
        """The gradient, shaped like `.data`; zero before a backward pass. Clear it with `= 0`."""
        leaving(None, "reading .grad", "use gradients(E, [w])")
        if self._grad is None and (op := self.op):
            if not (op.rearranges and self.parents):
                return frozen(np.zeros_like(self.numbers))
            # W[0] is a new node that no pass has seen, but it stands for part of W.
            parts = [x.grad if i in op.ruled else raw(x) for i, x in enumerate(self.inputs)]
            return frozen(np.array(op.forward(*parts)))
        if self._grad is None:
            self._grad, self.standing = np.zeros_like(self.numbers)[()], "blank"
        if self._grad.ndim and not self._grad.flags.writeable:  # other nodes may share it
            self._grad = self._grad.copy()
        return self._grad

    @grad.setter
    def grad(self, grad: Any) -> None:
        leaving(None, "setting .grad", "use gradients(E, [w]), which needs no clearing")
        if self.op and self.op.rearranges and self._grad is None:
            raise TypeError(ONLY_LEAVES)
        self._grad = None if grad is None else as_gradient(grad, self.current())
        self.standing = "fresh"

    @property
    def label(self) -> str:
        """The name that this node is shown by."""
        return self._label

    @label.setter
    def label(self, label: str) -> None:
        if not isinstance(label, str):
            raise TypeError(f'a label is a string, such as "w", not {type(label).__name__}')
        self._label = label


def raw(x: Any) -> Any:
    """The numbers of a node, without a copy. Anything else comes back as it is."""
    return x.current() if isinstance(x, Node) else x
