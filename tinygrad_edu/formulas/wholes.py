"""Operations with no index form, such as slices and joins. They pass through a formula whole.

Each becomes a `Table` whose `name` says how NumPy writes it, with {0}, {1} for its operands.
"""

import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..engine import Node
from ..notation import literal, template
from ..ops import Op, linalg, shapes
from .forms import listed
from .quantities import TODAY, Quantities
from .sums import length, natural, opened
from .terms import UNIT, Axes, Expr, Table, Whole, is_a, number, remembered, rename, slots

WINDOWS = "np.lib.stride_tricks.sliding_window_view"
MATRIX_MATH = {
    linalg.det: r"\det\left(#0\right)",
    linalg.logabsdet: r"\log \left|\det\left(#0\right)\right|",
}


class Span(NamedTuple):
    """A slice, as text."""

    start: str = ""
    stop: str = ""
    step: str = ""

    def __str__(self) -> str:
        return ":".join(self).removesuffix(":")


class Cut(NamedTuple):
    """An index: a `Span`, a position, None or a `Whole` for each of its parts."""

    parts: tuple[Any, ...]
    array: Whole  # what is indexed; or for a scatter, what is put in place


class Sliding(NamedTuple):
    """How windows lie on an array."""

    axes: Sequence[int]
    steps: Sequence[int]
    array: Whole  # what is cut into windows; or the windows, where they are added up
    tiled: bool  # side by side, so that each entry is in one


@remembered
def table(
    head: str,
    name: str,
    axes: Axes,
    parts: tuple[Whole, ...],
    setting: Any,
    op: Op | None,
    *facts: str,
) -> Table:
    math = MATRIX_MATH.get(op, "") if op and not axes else ""
    return Table(head, axes, parts, name, math, setting, facts=set(facts))


def _setting(i: int, name: str, node: Node) -> int:
    return getattr(node.inputs[i], name)


class Wholes:
    """Writes one node's operation. `whole` gives an input as an array."""

    def __init__(
        self, node: Any, whole: Callable[[Node], Whole], quantities: Quantities, by_user: bool
    ) -> None:
        self.node, self.whole, self.quantities, self.by_user = node, whole, quantities, by_user
        self.axes = quantities.axes(node)
        self.parts: list[Whole] = []
        self.outside = number(1)

    def hold(self, x: Node | Whole, tight: bool = False) -> str:
        """The place of an operand in the text."""
        self.parts.append(x if isinstance(x, Whole) else self.whole(x))
        return f"{{{len(self.parts) - 1}{':tight' * tight}}}"

    def linear(self, x: Node) -> Whole:
        """An operand whose scalar factors can stay outside."""
        entry, axes = self.whole(x)
        inside = entry.where(lambda y: y.free) if entry.number else number(1)
        self.outside = entry / inside
        return Whole(inside, axes)

    def lengths(self, axes: Axes) -> list[str]:
        return ["1" if i == UNIT else self.hold(Whole(length(i[0]), ())) for i in axes]

    def shape(self) -> str:
        """The node's shape: that of a named array, if one has the same."""
        for _, named in self.quantities.named() if len(self.axes) > 1 else ():
            if named.axes == self.axes:
                return f"{self.hold(Whole(named.entry, named.axes))}.shape"
        return listed(self.lengths(self.axes)) if self.axes else "()"

    def expr(self) -> Expr:
        node, op = self.node, self.node.op
        text, setting = getattr(self, op.name if op.builtin else "", self.other)()
        if node.dtype == bool and "bincount" in text:  # it counts, and a mask only says whether
            text = f"({text} > 0)"
        facts = ["mask"] * (node.dtype == bool) + ["risky"] * (not op.builtin)
        made = table(op.name, text, self.axes, (*self.parts,), setting, op, *facts)
        return self.outside * made.entry

    def other(self) -> tuple[str, Any]:
        node, op = self.node, self.node.op
        if op.along:
            axis, every = node.args[1], node.args[0].ndim
            name = "max" if "max" in op.name else op.name
            named = f", axis={listed(np.ravel(axis).tolist())}" * (axis is not None and every > 1)
            keep = ", keepdims=True" * any(node.args[2:]) + ", stable=True" * (op is shapes.argsort)
            return f"np.{name}({self.hold(node.inputs[0])}{named}{keep})", axis

        def filled(place: re.Match[str]) -> str:
            x = node.inputs[int(place[1])]
            return self.hold(x, bool(place[2])) if isinstance(x, Node) else literal(x)

        return re.sub(r"\{(\d+)(:tight)?\}", filled, op.template or template(op.forward)), None

    def others(self) -> tuple[str, Any]:
        x, k, ndim = self.hold(self.node.inputs[0], True), self.node.inputs[1], self.node.ndim
        same = f"np.eye({self.lengths(self.axes[k : k + 1])[0]})"
        if k < ndim - 1:
            same += f"[:, :{', None' * (ndim - 1 - k)}]"
        rows = x if ndim == 1 else f"{x}[{':, ' * k}None]"
        return f"np.prod(np.where({same}, 1, {rows}), axis={k + 1})", k

    def reshape(self) -> tuple[str, Any]:
        x = self.hold(self.linear(self.node.inputs[0]), True)
        if len(self.axes) == 1:
            return f"{x}.ravel()", None
        return f"{x}.reshape({self.shape().removeprefix('(').removesuffix(')') or '()'})", None

    def concatenate(self) -> tuple[str, Any]:
        axis, *parts = self.node.inputs
        items = ", ".join(self.hold(x) if isinstance(x, Node) else literal(x) for x in parts)
        name = "array" if self.node.op is shapes.stack and not axis else self.node.op.name
        return f"np.{name}([{items}]{f', axis={axis}' * bool(axis)})", axis

    stack = concatenate

    def key(self, start: int, ndim: int) -> list[Any]:
        """The parts of an index, with any `...` spelt out."""
        found: list[Any] = []
        given = self.node.inputs[start:]
        masks = [x for x in given if getattr(x, "dtype", None) == np.dtype(bool)]
        used = sum(x is not None and x is not ... for x in given) + sum(x.ndim - 1 for x in masks)
        for i, part in enumerate(given, start):
            if isinstance(part, slice):
                found.append(self._span(i, part))
            elif isinstance(part, int | np.integer) and not isinstance(part, bool):
                found.append(self.quantities.whole(self.node, partial(_setting, i, "real"), False))
            elif part is ...:
                found += [Span()] * (ndim - used)
            else:
                found.append(self.whole(part) if isinstance(part, Node) else part)
        return found

    def _span(self, i: int, part: slice) -> Span:
        def end(name: str) -> str:
            if (n := getattr(part, name)) is None:
                return ""
            # Where a rule cuts a gradient apart, it counts in the sizes of the day.
            ours = name != "step" and n > 0 and self.node.op is shapes.index and not self.by_user
            return self.quantities.whole(self.node, partial(_setting, i, name), ours)

        start, stop, step = map(end, ("start", "stop", "step"))
        return Span("" if start == "0" and step[:1] != "-" else start, stop, step)

    def subscript(self, key: list[Any]) -> str:
        while key[1:] and key[-1] == Span():
            key = key[:-1]
        return ", ".join(self.hold(x) if type(x) is Whole else str(x) for x in key) or "()"

    def index(self) -> tuple[str, Any]:
        x = self.linear(self.node.inputs[0])
        key = self.key(1, len(x.axes))
        return f"{self.hold(x, True)}[{self.subscript(key)}]", Cut((*key,), x)

    def scatter(self) -> tuple[str, Any]:
        node, g = self.node, self.linear(self.node.inputs[0])
        key, given = self.key(2, node.ndim), node.inputs[2:]
        if all(type(x) is Span and x[:2] == ("", "") and x.step in ("", "-1") for x in key):
            return f"{self.hold(g, True)}[{self.subscript(key)}]", Cut((*key,), g)  # a flip
        if all(type(x) is slice and x.step in (None, 1) for x in given) and node.size:
            widths = [self._margins(k) for k in range(node.ndim)]
            same = widths[0][0] if len({n for pair in widths for n in pair}) == 1 else ""
            return f"np.pad({self.hold(g)}, {same or listed([*map(listed, widths)])})", Cut(
                (*key,), g
            )
        return self._added_up(g, lambda places: f"{places}[{self.subscript(key)}]"), Cut((*key,), g)

    def _margins(self, k: int) -> list[str]:
        def part(x: Node) -> slice:
            return (*x.inputs[2:], *[slice(None)] * x.ndim)[k]

        def margin(end: int, x: Node) -> int:
            span = range(x.shape[k])[part(x)]
            return x.shape[k] - span.start - len(span) if end else span.start

        own = part(self.node)
        of_today = (own.start or 0) < 0, own.stop is not None and own.stop >= 0
        return [
            self.quantities.whole(self.node, partial(margin, end), today and not self.by_user)
            for end, today in enumerate(of_today)
        ]

    def _added_up(self, g: Whole, picked: Callable[[str], str]) -> str:
        """NumPy's one way, in an expression, to add entries up by where they belong."""
        size = "*".join(self.lengths(self.axes)) or "1"
        back = f".reshape({self.shape()})" * (len(self.axes) != 1)
        places = picked(f"np.arange({size}){back}")
        return f"np.bincount(np.ravel({places}), np.ravel({self.hold(g)}), {size}){back}"

    def _windows(self, x: str, sizes: Axes, axes: Sequence[int], steps: Sequence[int]) -> str:
        every = len(axes) == max(self.node.ndim, self.node.args[0].ndim) - len(axes)
        where = f", {listed(axes)}" * (not every or [*axes] != sorted(axes))
        strides = dict(zip(axes, steps))
        key = [
            f"::{strides.get(k, 1)}".replace("::1", ":", strides.get(k, 1) == 1)
            for k in range(max(axes) + 1)
        ]
        return f"{WINDOWS}({x}, {listed(self.lengths(sizes))}{where})" + f"[{', '.join(key)}]" * (
            max(steps) > 1
        )

    def windows(self) -> tuple[str, Any]:
        x, (axes, steps) = self.linear(self.node.inputs[0]), self.node.inputs[2:]
        text = self._windows(self.hold(x), self.axes[len(x.axes) :], axes, steps)
        return text, Sliding(axes, steps, x, tiled=False)

    def overlap_add(self) -> tuple[str, Any]:
        node, g = self.node, self.linear(self.node.inputs[0])
        axes, steps = node.inputs[2:]
        tiled = node.args[0].shape[node.ndim :] == steps  # as in pooling
        inner, setting = g.axes[node.ndim :], Sliding(axes, steps, g, tiled)
        if tiled:
            order = [
                k
                for i in range(node.ndim)
                for k in (i, *[node.ndim + j for j, a in enumerate(axes) if a == i])
            ]
            text = self.hold(g, True) + f".transpose{(*order,)}" * (order != sorted(order))
            if node.args[0].size == node.size and not self.quantities.family:
                return f"{text}.reshape({self.shape()}){TODAY}", setting
            steps = [dict(zip(axes, steps)).get(i, 1) for i in range(node.ndim)]
            sizes = [(n.replace("}", ":tight}"), s) for n, s in zip(self.lengths(self.axes), steps)]
            covered = listed([n if s == 1 else f"{n}//{s}*{s}" for n, s in sizes])
            rest = listed([f"(0, {0 if s == 1 else f'{n} % {s}'})" for n, s in sizes])
            return f"np.pad({text}.reshape({covered.strip('()')}), {rest})", setting
        text = self._convolution(g, axes) if set(steps) == {1} else ""
        return text or self._added_up(g, lambda x: self._windows(x, inner, axes, steps)), setting

    def _convolution(self, g: Whole, axes: Sequence[int]) -> str:
        """If each window is a gradient times one kernel, adding them up is a convolution."""
        starts, inner = [g.axes[k] for k in axes], g.axes[self.node.ndim :]
        x = g.entry.atom
        body = opened(x, g.axes)[0] if x and is_a(x, "sum") else g.entry
        kernel = body.where(lambda y: not y.free.isdisjoint(inner))
        signal = body / kernel
        if kernel.free & {*starts} or not (
            signal.free >= {*starts} and kernel.free >= {*inner} and body.free >= {*g.axes}
        ):
            return ""
        words = [natural(x) for x in (signal, kernel)]
        a, b = (
            Whole(rename(x, dict(zip(w, slots(w)))), slots(w))
            for x, w in zip((signal, kernel), words)
        )
        if len(g.axes) == 2 == len(words[0]) + len(words[1]):
            return f"np.convolve({self.hold(a)}, {self.hold(b)})"
        margins = {i: f"{n} - 1" for i, n in zip(starts, self.lengths(inner))}
        widths = listed([f"({margins.get(i, 0)}, {margins.get(i, 0)})" for i in words[0]])
        where = listed([words[0].index(i) for i in starts])
        seen = (
            f"{WINDOWS}(np.pad({self.hold(a)}, {widths}), {listed(self.lengths(inner))}, {where})"
        )
        flipped = (
            f"{self.hold(b, True)}[{', '.join('::-1' if i in inner else ':' for i in words[1])}]"
        )
        letter = dict(zip(dict.fromkeys([*g.axes, *body.free]), "abcdefghijklmnopqrstuvwxyz"))
        spec = [
            "".join(map(letter.__getitem__, w))
            for w in ((*words[0], *inner), words[1], g.axes[: self.node.ndim])
        ]
        return f"np.einsum('{spec[0]},{spec[1]}->{spec[2]}', {seen}, {flipped})"
