"""Numbers and sizes in a formula: 5 may be five, or len(X), or n."""

import math
import re
from collections.abc import Callable, Iterable
from fractions import Fraction
from functools import cached_property

import numpy as np

from ..engine import Node
from ..exercises import Axis, Family, Run, Sizes, as_product, as_whole
from ..notation import symbol
from .terms import HALF, UNIT, Axes, Expr, Table, Whole, multiply, number, remembered

# Follows a number that is one of today's sizes. A formula that holds one must say so.
TODAY = "\N{ZERO WIDTH SPACE}"
CONSTANTS = {
    math.pi: ("np.pi", r"\pi"),
    math.e: ("np.e", "e"),
    math.log(2): ("np.log(2)", r"\log 2"),
    math.log(10): ("np.log(10)", r"\log 10"),
    math.inf: ("np.inf", r"\infty"),
}


@remembered
def _fixed(head: str, text: str, math: str) -> Table:
    return Table(head, name=text, math=math, facts={"risky" if "np.nan" in text else "positive"})


def _simple(x: float, below: int, within: float = 0) -> Fraction | None:
    near = Fraction(x).limit_denominator(below)
    return near if near and abs(near - x) <= within * abs(x) and abs(near) < 10_000 else None


def constant(x: float) -> Expr:
    """A number as a book would have it: 1/3, 0.01, √2 or 2π, and otherwise as its digits."""
    if isinstance(x, int | np.integer | np.bool_) or (x == 0 or (abs(x) < 1e15 and x % 1 == 0)):
        return number(int(x))
    if x < 0:
        return -constant(-x)
    if math.isnan(x):
        return _fixed("number", "np.nan", r"\mathrm{NaN}").entry
    if x in CONSTANTS:
        return _fixed("number", *CONSTANTS[float(x)]).entry
    if len(str(x).partition("e")[0].strip("0.")) <= 8:
        return number(Fraction(str(x)))
    x, pi = float(x), constant(math.pi)
    for power in (0, 1, -1) if 1e-4 < x < 1e4 else ():
        if found := _simple(x / math.pi**power, 1000 if not power else 12, 5e-16):
            return pi**power * found
        if found := _simple(
            x * x / math.pi**power, 1 if x > 4 else 1000 if not power else 12, 1e-15
        ):
            return (pi**power * found) ** HALF if found > 1 else (pi**-power * (1 / found)) ** -HALF
    return _fixed("number", repr(x), re.sub(r"e(.*)", r" \\times 10^{\1}", f"{x:.6g}")).entry


class Quantities:
    """Names the sizes of one graph. `nodes_of` gives the same graph for another run."""

    def __init__(
        self,
        nodes: list[Node],
        sizes: Sizes,
        family: Family | None = None,
        nodes_of: Callable[[Run], list[Node]] | None = None,
    ) -> None:
        self.sizes, self.family, self.nodes_of = sizes, family, nodes_of
        self.named: Callable[[], Iterable[tuple[Node, Table]]] = tuple  # the reader will say
        self.place = {node: i for i, node in enumerate(nodes)}
        self.holder = {
            y.serial: y
            for x in (*nodes, *sizes.wirings)
            for y in (x, *x.inputs)
            if isinstance(y, Node)
        }
        self.picked = {
            sizes.of(x)[w.out.index("picked")]
            for x, w in sizes.wirings.items()
            if "picked" in w.out
        }
        self.lengths: dict[Axis, Expr] = {}
        self.letters: dict[str, int] = {}
        if family:  # a letter is no use if the function has a variable of that name
            run = family.base
            others = run.variables | run.inputs
            same = {k for k, x in others.items() if type(x) is int and run.sizes.get(k) == x}
            self.letters = {k: n for k, n in run.sizes.items() if k in same or k not in others}

    def axes(self, node: Node) -> Axes:
        """The indices of a node's typical entry."""
        groups = zip(self.sizes.of(node), node.shape)
        return tuple([UNIT if n == 1 else (size, k) for k, (size, n) in enumerate(groups)])

    def cases(self, named: Iterable[Node]) -> Axis | None:
        """The size that counts the cases: it leads some data, and comes second in nothing."""
        leaves = [x for x in named if not x.op and x.ndim]
        later = {size for x in leaves for size in self.sizes.of(x)[1:]}
        first = sorted(leaves, key=lambda x: (x.differentiable, x.ndim < 2, x.serial))[:1]
        return next(
            (
                self.sizes.of(x)[0]
                for x in first
                if self.sizes.of(x)[0] not in later
                and (x.ndim > 1 or not x.differentiable)
                and (self.family or not x.differentiable)
            ),
            None,
        )

    def _twins(self, runs: list[Run]) -> list[tuple[dict[str, int], list[Node]]]:
        graphs = [(run.sizes, self.nodes_of(run)) for run in runs if self.nodes_of]
        ops = [x.op and x.op.name for x in self.place]
        return [pair for pair in graphs if [x.op and x.op.name for x in pair[1]] == ops]

    @cached_property
    def _far(self) -> list[tuple[dict[str, int], list[Node]]]:
        return self._twins([self.family.far]) if self.family and self.family.far else []

    @cached_property
    def _near(self) -> list[tuple[dict[str, int], list[Node]]]:
        near = self.family.near.values() if self.family else ()
        return self._twins([run for runs in near for run in runs])

    def _seen(
        self, node: Node, read: Callable[[Node], float]
    ) -> tuple[list[float], list[dict[str, int]]]:
        """What `read` gives at other sizes, with those sizes; nothing if it never changes."""
        if not self.family or node not in self.place:
            return [], []
        here, i = read(node), self.place[node]
        if self._far and read(self._far[0][1][i]) == here:
            return [], []
        twins = self._far + self._near
        values = [here, *(read(nodes[i]) for _, nodes in twins)]
        points = [self.family.base.sizes, *(sizes for sizes, _ in twins)]
        return (values, points) if any(x != here == here for x in values) else ([], [])

    def _in_letters(self, text: str) -> str:
        """An expression in an exercise's sizes, where each letter that is taken is spelt out."""

        def spelt(match: re.Match[str]) -> str:
            inputs = self.family.exercise.inputs.items() if self.family else ()
            for name, declared in inputs if match[0] not in self.letters else ():
                if match[0] in declared.sizes:
                    return _length_of(declared.sizes.index(match[0])).format(name)
            return match[0]

        return re.sub(r"(?<![\w.])[^\W\d]\w*(?![\w.])", spelt, text)

    def number(self, node: Node, read: Callable[[Node], float]) -> Expr | None:
        """A number that the function used. None if it changes, but not with the sizes alone."""
        values, points = self._seen(node, read)
        if not values:
            return constant(read(node))
        if found := as_product(values, points):
            return constant(found[0]) * multiply(self._size(x) ** e for x, e in found[1].items())
        return None

    def whole(self, node: Node, read: Callable[[Node], int], of_today: bool) -> str:
        """A position or a length. In a graph, `of_today` says whether it depends on the sizes."""
        values, points = self._seen(node, read)
        if values and (text := as_whole(values, points)):
            return self._in_letters(text)
        return f"{read(node)}{TODAY * bool(values or (of_today and not self.family))}"

    def _size(self, text: str) -> Expr:
        math = re.sub(r"[^\W\d]\w*", lambda m: symbol(m[0]), text.replace("np.", ""))
        math = re.sub(r"(.*)//(\d)", r"\\lfloor \1/\2 \\rfloor", math).replace("*", r" \, ")
        return _fixed("size", self._in_letters(text), math).entry

    def length(self, size: Axis) -> Expr:
        """How long the axes of one size are."""
        if size not in self.lengths:
            self.lengths[size] = self._length(size)
        return self.lengths[size]

    def _length(self, size: Axis) -> Expr:
        node, k = self.holder[size[0]], size[1]
        if size in self.picked:  # it cannot be known, which matters only if it is printed
            return _fixed("size", "picked", "").entry
        if self.family and (found := self.number(node, lambda x: x.shape[k])):
            return found
        for x, table in self.named() if not self.family else ():
            if size in (groups := self.sizes.of(x)):
                parts = (Whole(table.entry, table.axes),)
                k = groups.index(size)
                return Table("size", (), parts, _length_of(k), setting=k, facts={"positive"}).entry
        return _fixed("size", f"{node.shape[k]}{TODAY}", str(node.shape[k])).entry


def _length_of(axis: int) -> str:
    return f"{{0}}.shape[{axis}]" if axis else "len({0})"
