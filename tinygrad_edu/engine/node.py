"""A node of the graph: its numbers, its gradient, and the call that made it.

The numbers inside a graph are read-only, so a backward pass always differentiates what was
computed. Whoever asks for `.data` is lent a copy; the node looks for changes in that copy before
it is next used.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np

from ..ops.op import Op, Recorder
from .data import as_array, as_floats, frozen, same
from .state import refuse_in_jit

tick = count().__next__  # nodes are numbered as they are made, so inputs precede their results


@dataclass(slots=True)
class Call:
    """One use of an operation."""

    op: Op
    inputs: Sequence[Any]  # nodes, plain numbers and settings
    args: Sequence[Any]  # the same, with each node replaced by the numbers that it held then
    output: Any
    parents: list[int]  # the positions of the inputs that a gradient flows back to

    @property
    def nodes(self) -> list[Node]:
        return [x for x in self.inputs if isinstance(x, Node)]


@dataclass(slots=True)
class Stale:
    """A leaf's gradient from before its data changed: still readable, but not to be added to."""

    grad: Any


@dataclass(slots=True)
class Blank:
    """The zeros handed out for a gradient that does not exist. They count only if written to."""

    grad: Any


class Node(Recorder):
    """The storage behind `Value`."""

    # Scalar networks make tens of thousands of sums and products. To keep those small, they hold
    # their Op in `_made` and their two inputs in the last four slots; `call` hides the difference.
    __slots__ = (
        *("_data", "_grad", "_label", "_loan", "_made", "_serial"),
        *("_left", "_right", "_left_data", "_right_data"),
    )
    _data: Any
    _grad: Any
    _label: str
    _loan: Any
    _made: Any
    _serial: int
    _left: Node
    _right: Node
    _left_data: Any
    _right_data: Any

    differentiable = True
    last_change = [-1]  # when any data last changed; a list, so all share it  # noqa: RUF012

    @property
    def call(self) -> Call | None:
        """How this node was made; None for a leaf."""
        made = self._made
        if type(made) is Op:
            return Call(
                made,
                [self._left, self._right],
                [self._left_data, self._right_data],
                self._data,
                [0, 1],
            )
        return made  # type: ignore[no-any-return]

    def _current(self) -> Any:
        """The read-only numbers, brought up to date with any change made through `.data`."""
        if self._loan is not None and not same(self._loan, self._data):
            self._replace(frozen(self._loan.copy()))
        return self._data

    def _held(self) -> Any:
        """The gradient as it is stored: numbers, a `Stale`, or None if there is none."""
        if type(self._grad) is Blank:
            return self._grad.grad if self._grad.grad.any() else None
        return self._grad

    def _replace(self, data: Any) -> None:
        held = self._held() if data.shape == self._data.shape else None
        self._grad = held if held is None or type(held) is Stale else Stale(held)
        self._data = data
        self.last_change[0] = tick()

    @property
    def data(self) -> Any:
        """The numbers: a float for a scalar, otherwise an array. Assign to it, or into it."""
        refuse_in_jit("reading .data", "compute with the Value itself, or with .detach()")
        if self._loan is None and self._data.ndim:
            self._loan = self._data.copy()
        return self._data if self._loan is None else self._loan

    @data.setter
    def data(self, data: Any) -> None:
        refuse_in_jit("setting .data", "return the gradients, and take the step outside")
        if data is not self._loan or data is None:  # `w.data -= step` hands the loan back
            data = as_floats(data)
            self._loan = None
            if not same(data, self._data):
                self._replace(data)
        self._current()

    @property
    def grad(self) -> Any:
        """The gradient, shaped like `.data`; zero before a backward pass. Clear it with `= 0`."""
        refuse_in_jit("reading .grad", "use gradients(E, [w])")
        if self._grad is None:
            if not self._data.ndim:
                return self._data.dtype.type(0)
            self._grad = Blank(np.zeros(self._data.shape, self._data.dtype))
        wrapper = type(self._grad) if type(self._grad) in (Stale, Blank) else None
        grad = self._grad.grad if wrapper else self._grad
        if grad.ndim and not grad.flags.writeable:  # the backward pass shares it among nodes
            grad = grad.copy()
            self._grad = wrapper(grad) if wrapper else grad
        return grad

    @grad.setter
    def grad(self, grad: Any) -> None:
        if grad is None or (type(grad) in (int, float) and grad == 0):
            self._grad = None
            return
        grad, data = as_array(grad), self._current()
        if grad.shape != data.shape and (grad.ndim or grad != 0):
            raise ValueError(
                f".grad must have the shape of .data, {data.shape}, not {grad.shape}; "
                "to clear it, assign 0 or None"
            )
        self._grad = np.full(data.shape, grad, data.dtype)[()]

    @property
    def label(self) -> str:
        """The name used in formulas and pictures."""
        return self._label

    @label.setter
    def label(self, label: str) -> None:
        if not isinstance(label, str):
            raise TypeError(f'a label is a string, such as "w", not {type(label).__name__}')
        self._label = label


def raw(x: Any) -> Any:
    """The numbers of a node, without a copy. Anything else comes back as it is."""
    return x._current() if isinstance(x, Node) else x
