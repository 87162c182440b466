"""Which axes of a graph are one size.

Two axes of length 3 may be equal by chance. So lengths are not compared: each operation says which
of its axes must match, as an einsum's letters do, and those ties are followed through the graph.
"""

from collections.abc import Iterable, Sequence
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from ..engine import Call, Node
from ..ops import Shape, linalg, reductions, shapes

Axis = tuple[int, int]  # a node's serial number, and which of its axes
Word = tuple[Any, ...]  # a letter for each axis; None for one of length 1 that matches nothing


class Wiring(NamedTuple):
    """Axes with the same letter are one size."""

    words: dict[int, Word]  # by the input's position
    out: Word
    built_in: frozenset[Any] = frozenset()  # letters whose lengths the call itself depends on


def pattern(node: Node) -> str:
    """What an unlabelled constant is at every size: "arange", "eye", "full", or else ""."""
    x = node.numbers
    if node.label or node.call or node.differentiable or not x.ndim or not x.size:
        return ""
    if x.dtype.kind in "iu" and x.size in x.shape and np.array_equal(x.ravel(), np.arange(x.size)):
        return "arange"
    if x.ndim == 2 and x.size > 1 and np.array_equal(x, np.eye(len(x))):
        return "eye"
    return "full" if (x == x.flat[0]).all() else ""


def _against(shape: Shape, word: Word, lengths: Shape) -> Word:
    """The letters of an array that is broadcast to the given lengths."""
    start = len(word) - len(shape)
    return tuple(c if n == m else None for n, c, m in zip(shape, word[start:], lengths[start:]))


def wiring(call: Call) -> Wiring:
    """How a call's axes are tied together."""
    op, shape = call.op, call.output.shape
    out: Word = tuple(range(len(shape)))
    arrays = {i: x.shape for i, x in enumerate(call.inputs) if isinstance(x, Node)}
    first: Shape = np.shape(call.args[0]) if call.args else ()
    if op.composite or op is shapes.broadcast:
        return Wiring({0: _against(first, out, shape)}, out)
    if op.elementwise:
        return Wiring({i: _against(its, out, shape) for i, its in arrays.items()}, out)
    if op.along:
        word, axis = tuple(range(len(first))), call.args[1]
        over = word if axis is None else axis if isinstance(axis, tuple) else (axis,)
        if op.about_shape or len(shape) < len(first):
            return Wiring({0: word}, tuple(c for c in word if c not in over)[: len(shape)])
        kept = len(call.args) > 2  # by `keepdims`
        return Wiring({0: word}, tuple(None if kept and c in over else c for c in word))
    if op is shapes.transpose:
        return Wiring({0: out}, tuple(call.args[1]))
    if op is shapes.reshape:
        return _reshaped(first, shape)
    if op is shapes.index:
        return _indexed(first, call.inputs[1:], shape, 1)
    if op is shapes.scatter:
        words, picked, built_in = _indexed(shape, call.inputs[2:], first, 2)
        return Wiring(words | {0: picked}, words[0], built_in)
    if op is shapes.windows:
        return _windowed(len(first), call.args[2])
    if op is shapes.overlap_add:
        words, cut, built_in = _windowed(len(shape), call.args[2])
        return Wiring({0: cut}, words[0], built_in)
    if op.variadic:
        axis, joined = call.args[0], op is shapes.concatenate
        words = {i: (*out[:axis], *[("part", i)] * joined, *out[axis + 1 :]) for i in arrays}
        return Wiring(words, out, frozenset([axis] * (not joined)))
    if op is linalg.einsum or op is linalg.outer:
        *letters, result = (call.args[2:] or ["i,j->ij"])[0].replace("->", ",").split(",")
        return Wiring(dict(enumerate(map(tuple, letters))), tuple(result))
    if op is linalg.matmul or op is linalg.solve:
        second = np.shape(call.args[1])
        rows = ("k" if op is linalg.solve else "i",) * (len(first) > 1)
        columns = ("j",) * (len(second) > 1)
        stack = out[: len(out) - len(rows) - len(columns)]
        a, b = (_against(its[:-2], stack, shape[: len(stack)]) for its in (first, second))
        return Wiring({0: (*a, *rows, "k"), 1: (*b, "k", *columns)}, (*stack, *rows, *columns))
    if op is reductions.one_hot:
        return Wiring({0: out[:-1]}, out)
    if op is reductions.cross_entropy:
        return Wiring({0: (*out, "k"), 1: out}, out)
    if op is linalg.pinv:
        return Wiring({0: (*out[:-2], *out[:-3:-1])}, out)
    if op.stacks:  # of square matrices
        square = (*range(len(first) - 2), "k", "k")
        return Wiring({0: square}, square[: len(shape)])
    # Nothing is known of a user's operation, so its sizes are left as they are.
    words = {
        i: out if its == shape else tuple((i, k) for k in range(len(its)))
        for i, its in arrays.items()
    }
    return Wiring(words, out, frozenset(c for word in (out, *words.values()) for c in word))


def _reshaped(before: Shape, after: Shape) -> Wiring:
    """An axis survives a reshape if as many entries come before it as did."""

    def word(shape: Shape) -> Word:
        ends = np.cumprod((1, *shape)).tolist()
        return tuple((ends[i], n) if n != 1 else None for i, n in enumerate(shape))

    old, new = word(before), word(after)
    return Wiring({0: old}, new, frozenset({*old} ^ {*new}) - {None})


def _windowed(ndim: int, axes: Sequence[int]) -> Wiring:
    """An axis that is cut gives two: where a window starts, and the place within it."""
    starts = [("start", k) if k in axes else k for k in range(ndim)]
    out = (*starts, *(("within", k) for k in range(len(axes))))
    return Wiring({0: tuple(range(ndim))}, out, frozenset({*range(ndim)} ^ {*out}))


def _indexed(whole: Shape, key: Sequence[Any], picked: Shape, start: int) -> Wiring:
    """The wiring of x[key]. The key's parts are the call's inputs from `start` on."""
    lists = {i: part for i, part in enumerate(key) if isinstance(part, Node)}
    masks = [part for part in lists.values() if part.dtype == bool]
    letters = count()
    if any(isinstance(part, bool | np.bool_) for part in key) or (masks and len(lists) > 1):
        word, out = (tuple(next(letters) for _ in shape) for shape in (whole, picked))
        return Wiring({0: word}, out, frozenset([*word, *out]))
    lengths = () if masks else np.broadcast_shapes(*(part.shape for part in lists.values()))
    block = ["picked"] if masks else [next(letters) for _ in lengths]
    used = sum(1 for part in key if part is not None and part is not ...)
    used += sum(mask.ndim - 1 for mask in masks)
    x: list[Any] = []
    result: list[Any] = []
    words, built_in, places = {}, set(block if masks else ()), []
    for i, part in enumerate([*key, *[...] * all(part is not ... for part in key)]):
        if part is None:
            result.append(None)
        elif part is ...:
            x += (skipped := [next(letters) for _ in range(len(whole) - used)])
            result += skipped
        elif isinstance(part, slice):
            x.append(next(letters))
            all_of_it = part.start is None and part.stop is None and part.step in (None, 1, -1)
            result.append(x[-1] if all_of_it else next(letters))
            built_in |= set() if all_of_it else {x[-1], result[-1]}
        elif masks and i in lists:
            words[start + i] = tuple(next(letters) for _ in part.shape)
            x += words[start + i]
            places.append((i, len(result)))
        else:
            own = words[start + i] = _against(np.shape(part), tuple(block), lengths)
            counts = i in lists and pattern(part) == "arange" and part.size == whole[len(x)] > 1
            x.append(own[part.shape.index(part.size)] if counts else next(letters))
            built_in |= set() if i in lists and not pattern(part) else {x[-1]} - {*block}
            places.append((i, len(result)))
    if lists:  # NumPy puts the lists' axes first, unless the lists stand together
        together = places[-1][0] - places[0][0] == len(places) - 1
        at = places[0][1] if together else 0
        result[at:at] = block
    words = {i: word for i, word in words.items() if i - start in lists}
    return Wiring({0: tuple(x), **words}, tuple(result), frozenset(built_in))


class Sizes:
    """The axes of some nodes, in groups that are one size. The oldest axis stands for its group.

    >>> from tinygrad_edu import Value
    >>> X, w = Value(np.ones((3, 3))), Value(np.ones(3))
    >>> sizes = Sizes([X, w, y := X @ w])
    >>> sizes.of(y) == sizes.of(X)[:1], sizes.of(y) == sizes.of(w)
    (True, False)
    """

    def __init__(self, nodes: Iterable[Node]) -> None:
        self._towards: dict[Axis, Axis] = {}
        self._built_in: list[Axis] = []
        self.wirings: dict[Node, Wiring] = {}
        self.add(nodes)

    def add(self, nodes: Iterable[Node]) -> None:
        for node in nodes:
            if (call := node.call) is None:
                if pattern(node) == "eye":
                    self.tie((node.serial, 0), (node.serial, 1))
                continue
            words, out, built_in = self.wirings[node] = wiring(call)
            first: dict[Any, Axis] = {}
            for x, word in [*((call.inputs[i], word) for i, word in words.items()), (node, out)]:
                for k, letter in enumerate(word if isinstance(x, Node) else ()):
                    if letter is None or letter in built_in:
                        self._built_in.append((x.serial, k))
                    if letter is not None:
                        self.tie(first.setdefault(letter, (x.serial, k)), (x.serial, k))

    def group(self, axis: Axis) -> Axis:
        while (older := self._towards.get(axis)) is not None:
            self._towards[axis] = self._towards.get(older, older)
            axis = older
        return axis

    def tie(self, a: Axis, b: Axis) -> None:
        a, b = sorted(map(self.group, (a, b)))
        if a != b:
            self._towards[b] = a

    def of(self, node: Node) -> tuple[Axis, ...]:
        """The group of each of a node's axes."""
        return tuple(self.group((node.serial, k)) for k in range(node.ndim))

    @property
    def built_in(self) -> set[Axis]:
        """The groups whose length some slice, reshape or the like relies on."""
        return set(map(self.group, self._built_in))
