"""Which of a graph's numbers `check` draws afresh, and from what.

A point is spelt as bytes, one for each entry, and a byte picks from a table with the plainest
numbers first. Hypothesis shrinks bytes towards 0, so its counterexamples can be checked by hand.
"""

from typing import Any

import numpy as np

from ..data import frozen
from ..engine import Node, history
from ..naming.derived import forms_of
from ..ops import elementwise, shapes
from .replay import EXPONENTIAL, Graph, Point, built_in
from .report import listing


def _table(numbers: list[float]) -> Any:
    return np.resize(list(dict.fromkeys(numbers)), 256).astype(float)


_PLAIN = [1, 2, 3, 0.5, 1.5, 2.5, *(n / 10 for n in range(1, 21))]
ANY = _table([1, 2, -1, 0, *(sign * x for x in _PLAIN for sign in (1, -1))])
POSITIVE = _table(_PLAIN)
UNIT = _table([0.5, 0.25, 0.75, *(n / 20 for n in range(1, 20))])

# The first byte picks a style. Drawing anything at all would seldom land inside a narrow domain,
# so some styles keep each array to the range that it has today, or close to today's numbers.
STYLES = ["any", "alike", "mixed", "any", "near", "wide", "mixed"]
HEAD = 3  # the style, then two bytes of seed for whatever has no bytes of its own
MOST_SPELT = 48
LARGE = 64

PASSES_ON = built_in("reshape", "index", "transpose", "truncate", "astype")  # a class stays a class
TAKES_INDICES = built_in("index", "cross_entropy")
COMPARES = built_in("equal", "not_equal")
LOGARITHMS = built_in("log", "log_softmax", "logsumexp")


class Points:
    """The points at which a graph is replayed. `named` are the constants that claims ask for."""

    def __init__(self, graph: Graph, named: set[Node], keep_data: bool = False) -> None:
        self.graph, today = graph, graph.today
        constants = [x for x in today if not x.differentiable and not self._counts_rows(x)]
        data = {x: None for x in constants if x.label or x in named}  # a set that keeps its order
        # The graph does not see what NumPy does to plain arrays: to it `1 - t` is just another
        # array. The commonest forms are recognised. Others cast doubt on a counterexample.
        self.unlabelled = [
            x for x in constants if x not in data and (today[x].ndim or self.may_follow_values(x))
        ]
        derived = {
            x: (t, *forms[0])
            for t in data
            for x in constants
            if x is not t and (forms := forms_of(x.numbers, t.numbers))
        }
        scalars = any(  # such as t.sum() or t[0]
            isinstance(x, np.number) for call in graph.calls.values() for x in call.inputs
        )
        self.may_be_related = bool(data and (self.unlabelled or scalars or derived))
        self.kept = data if keep_data else {}
        self.derived = {x: how for x, how in derived.items() if x not in data and not keep_data}
        self.drawn = {x: None for x in today if x.differentiable or (x in data and not keep_data)}

        self.choices = {x: found for x in self.drawn if (found := self._choices(x)) is not None}
        for x, (t, offset, sign) in self.derived.items():
            if (found := self._choices(x)) is not None:  # as for classes that count from 1
                self.choices[x] = found
                self.choices.setdefault(t, (sign * (1.0 * found - offset)).astype(today[t].dtype))
        self.targets = self._targets()
        self.spelt: dict[Node, slice] = {}
        self.length = HEAD
        for x in self.drawn:
            if self.length + today[x].size <= HEAD + MOST_SPELT:
                self.spelt[x] = slice(self.length, self.length + today[x].size)
                self.length += today[x].size

    def may_follow_values(self, x: Node) -> bool:
        """Whether a constant looks like `z.data > 0`, or is what is left of a detached Value."""
        detached = hasattr(x, "origin")
        return detached or self.graph.today[x].dtype == bool

    def _counts_rows(self, x: Node) -> bool:
        """Whether x is the `np.arange(n)` of `p[np.arange(n), labels]`, which is not data."""
        data, uses = self.graph.today[x], [self.graph.calls[y] for y in self.graph.users[x]]
        if not uses or not np.array_equal(data.ravel(), np.arange(data.size)):
            return False
        return all(
            call.op is shapes.index
            and call.inputs[1] is x
            and isinstance(call.inputs[-1], Node)
            and len(call.inputs) > 2
            for call in uses
        )

    def _choices(self, x: Node) -> Any:
        """The values open to a mask, an index or a class. None for a real number."""
        graph = self.graph
        data = graph.today[x]
        if data.dtype == bool:
            return np.array([True, False])
        whole, reached = data.size and (data == np.round(data)).all(), [x]
        for node in reached if whole else []:
            for user in graph.users[node]:
                op, is_first = graph.calls[user].op, graph.calls[user].inputs[0] is node
                if node.numbers.dtype.kind in "iu" and op in TAKES_INDICES and not is_first:
                    return self._indices(x)
                tested = op in COMPARES or (op is elementwise.where and is_first)
                if tested and (not x.differentiable or np.isin(data, [-1, 0, 1]).all()):
                    return np.union1d(data, [0, 1] if data.min() >= 0 else [-1, 1])
                passed_on = op in PASSES_ON or user.numbers.dtype.kind in "iu"
                if passed_on and all(user is not seen for seen in reached):
                    reached.append(user)
        return None

    def _indices(self, x: Node) -> Any:
        """0 to n - 1, for the longest axis n that the graph can still be run with."""
        data = self.graph.today[x]
        for n in sorted({n for node in self.graph.nodes for n in node.numbers.shape}, reverse=True):
            choices = np.arange(n).astype(data.dtype)
            if n and self.graph.run({x: np.full(data.shape, choices.max())[()]}):
                return choices
        return np.unique(data)

    def _targets(self) -> dict[Node, tuple[int, bool]]:
        """The targets of a softmax loss: the axis along which each sums to 1, and if it is one-hot.

        The usual answer, p - t, is true only of such targets. An input that happens to sum to 1
        gets no such favour: a target is what comes after the softmax, and does not go into it.
        """
        ops = {node: call.op for node, call in self.graph.calls.items()}
        exponentials = [node for node, op in ops.items() if op in EXPONENTIAL]
        if not exponentials or LOGARITHMS.isdisjoint(ops.values()):
            return {}
        before, targets = set(history(*exponentials)), {}
        for x in self.drawn:
            data = self.graph.today[x]
            if x in before or (data < 0).any() or (x in self.choices and data.dtype != bool):
                continue
            for axis in range(data.ndim):  # the last axis wins, if more than one would do
                if data.shape[axis] > 1 and np.allclose(data.sum(axis), 1):
                    targets[x] = axis, bool(np.isin(data, [0, 1]).all())
        return targets

    def decode(self, spelling: bytes) -> Point:
        """The point that these bytes spell."""
        rng = np.random.default_rng(list(spelling[:HEAD]))
        style, point = STYLES[spelling[0] % len(STYLES)], {}
        for x in self.drawn:
            today = self.graph.today[x]
            if x in self.spelt:
                picks = np.frombuffer(spelling[self.spelt[x]], np.uint8).reshape(today.shape)
            else:
                picks = rng.integers(256, size=today.shape)
            own = ["any", "alike", "near"][rng.integers(3)] if style == "mixed" else style
            point[x] = self._numbers(x, picks.astype(int), own)
        return self._finish(point)

    def _numbers(self, x: Node, picks: Any, style: str) -> Any:
        today = self.graph.today[x]
        if x in self.targets:
            axis, one_hot = self.targets[x]
            if not one_hot:
                return POSITIVE[picks] / POSITIVE[picks].sum(axis, keepdims=True)
            hot = np.take(picks, 0, axis) % today.shape[axis]
            rows = np.moveaxis(np.eye(today.shape[axis])[hot], -1, axis)
            return rows.astype(bool) if today.dtype == bool else rows
        if x in self.choices:
            return self.choices[x][picks % len(self.choices[x])]
        if style == "near":
            return today + np.where(today, abs(1.0 * today), 0.1) * ANY[picks] / 20
        if style == "alike" and (today > 0).all():
            return (UNIT if (today < 1).all() else POSITIVE)[picks]
        # A large matrix keeps today's scale, or every unit that it feeds would saturate.
        scale = 10.0 if style == "wide" else 1.0
        if today.size > LARGE:
            scale *= min(np.abs(today).mean(), 1) or max(today.shape) ** -0.5
        return ANY[picks] * scale

    def nudged(self, point: Point, rng: np.random.Generator, by: float) -> Point:
        """A point close by, and so on no kink and at no coincidence."""
        moved = dict(point)
        for x in self.drawn:
            if x not in self.choices and x not in self.targets:
                data = 1.0 * point.get(x, self.graph.today[x])
                size = np.where(data, np.minimum(abs(data), 1), 1)
                moved[x] = data + by * size * rng.uniform(-1, 1, data.shape)
        return self._finish(moved)

    def _finish(self, point: dict[Node, Any]) -> Point:
        for x, (t, offset, sign) in self.derived.items():
            data = offset + sign * (1.0 * point.get(t, self.graph.today[t]))
            point[x] = data.astype(self.choices[x].dtype) if x in self.choices else data
        return {x: frozen(np.asarray(data)) for x, data in point.items()}

    def notes(self) -> list[str]:
        """What a verdict assumes."""
        notes = []
        for x, (axis, one_hot) in self.targets.items():
            kind = "one-hot" if one_hot else "summing to 1"
            along = f" along axis {axis}" if self.graph.today[x].ndim > 1 else ""
            notes.append(f"{x.label or 'The target'} was drawn {kind}{along}, as it is today.")
        if self.kept:
            notes.append(f"Kept at today's numbers: {listing(x.label or '?' for x in self.kept)}.")
        if any(x not in self.derived for x in self.unlabelled):
            notes.append("Plain arrays with no label were kept at today's numbers.")
        return notes
