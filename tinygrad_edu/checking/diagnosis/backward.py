"""Mistakes made on purpose in the backward pass: a wrong slope, a wrong rule, a lost path.

Nodes are picked by their position, which is the same in every trial that ran the same steps.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache, partial
from itertools import combinations
from typing import Any

import numpy as np

from ...engine import (
    Gradients,
    Node,
    add,
    as_written,
    backpropagate,
    between,
    by_age,
    fit,
    history,
    run_rules,
    shares_of,
    stretch,
    users,
    youngest_first,
)
from ...ops import Array, Op, elementwise, linalg, reductions, shapes
from ..trials import Key, Trial, replay
from .fitting import Guess
from .wording import place

# What is done at one node: given the trial, the node, its gradient and everyone's, its shares.
Change = Callable[[Trial, Node, Array, Gradients], dict[int, Any]]
Slope = Callable[[Node, Node, Array], Any]  # from a stage's input, output and incoming gradient

# The slopes that students know by heart, as functions of a stage's output.
BY_HEART: dict[str, Callable[[Any], Any]] = {
    "{0}*(1 - {0})": lambda y: y * (1 - y),
    "1 - {0}**2": lambda y: 1 - y**2,
}
# The rules that get used for one another.
MISTAKEN_FOR: dict[Op, list[tuple[Op, str]]] = {
    reductions.largest: [
        (reductions.total, "it sends the gradient of {} to every entry, not just the largest"),
        (reductions.mean, "it shares the gradient of {} evenly, as for a mean"),
        (reductions.smallest, "it sends the gradient of {} to the smallest entry"),
    ],
    reductions.mean: [(reductions.largest, "it sends the gradient of {} to the largest entry")],
}


class Backward:
    """The guesses for one gradient. Each gives the gradient as it would be with that mistake."""

    def __init__(self, key: Key, trials: list[Trial]) -> None:
        self.key, self.trials, self.first = key, trials, trials[0]
        self.start: Node = self.first.named[key]
        self.path = between(self.first.order, [self.start])
        self.visible = {self.start, *as_written(self.first.root)}
        self.steps = [y for y in self.path if y is not self.start and y in self.visible]
        self.position = {x: i for i, x in enumerate(self.first.nodes)}

    def twin(self, trial: Trial, x: Node) -> Node:
        return trial.nodes[self.position[x]]

    def gradient(self, changes: Mapping[Node, Change], trial: Trial) -> Array:
        here = {self.twin(trial, x): change for x, change in changes.items()}
        start = trial.named[self.key]

        def step(node: Node, g: Array, grads: Gradients) -> dict[int, Any]:
            return here[node](trial, node, g, grads) if node in here else shares_of(node, g, grads)

        return backpropagate(between(trial.order, [start]), trial.seed, step)[start]

    def guess(self, words: str, changes: Mapping[Node, Change], aside: str = "") -> Guess:
        return Guess(words, cache(lambda trial: [self.gradient(changes, trial)]), aside=aside)

    def guesses(self, sites: Iterable[tuple[str, Node, Change]]) -> Iterator[Guess]:
        """Each mistake at its one place, and then at all the places that a loop makes of it."""
        families: dict[str, list[tuple[str, Node, Change]]] = {}
        for words, y, change in sites:
            kinked = (
                y.label and y.op and y.op.composite and y.inputs[0].op and y.inputs[0].op.selects
            )
            yield self.guess(words, {y: change}, f"{y.label} is {place(y, True)}." * bool(kinked))
            families.setdefault(_family(words), []).append((words, y, change))
        for family in families.values():
            if len(changes := {y: change for _, y, change in family}) > 1:
                yield self.guess(f"{family[-1][0]}, and likewise at each step", changes)

    # Slopes

    def stages(self) -> list[tuple[Node, Node]]:
        """Pairs (z, y) where y is a function of z alone, entry by entry, in however many steps."""
        varies = {x for x in self.first.nodes if not x.op and (x.differentiable or x.label)}
        sources: dict[Node, set[Node]] = {}
        pairs = []
        for y in self.first.nodes:
            inputs = [x for x in y.inputs if isinstance(x, Node) and x in varies]
            if not (inputs and y.op):
                continue
            varies.add(y)
            unary = len(y.inputs) == 1 and not y.op.builtin  # a user's own activation
            inputs = inputs[:1] if y.op.composite else inputs
            if (y.op.elementwise or y.op.composite or unary) and all(
                x.shape == y.shape for x in inputs
            ):
                common = set.intersection(*({x} | sources.get(x, set()) for x in inputs))
                sources[y] = {z for z in common if z.label or not sources.get(z)}
                ends = sorted(sources[y] | (common & {*inputs}), key=by_age, reverse=True)
                ends = [z for z in ends if z in self.path and z in self.visible]
                pairs += [(z, y) for z in ends[:4] if y in self.path and y in self.visible]
        return sorted(pairs, key=lambda pair: (not pair[1].label, not pair[0].label))

    def with_slope(self, z: Node, slope: Slope) -> Change:
        """y's gradient skips the steps between, and goes to z with this slope."""

        def change(trial: Trial, y: Node, g: Array, grads: Gradients) -> dict[int, Any]:
            here = self.twin(trial, z)
            grads[here] = add(grads[here], g * slope(here, y, g))
            return shares_of(y, 0 * g, grads)

        return change

    def slopes(self) -> Iterator[Guess]:
        yield from self.guesses(self._slopes())
        yield from self.guesses(self._factors())
        yield from self._stray_slopes()

    def _slopes(self) -> Iterator[tuple[str, Node, Change]]:
        for z, y in self.stages():
            pairs = [(self.twin(trial, z), self.twin(trial, y)) for trial in self.trials]
            true = [_slope(*pair) for pair in pairs]
            if np.ptp(true) < 1e-9:
                continue  # a constant factor
            a, b = place(z), place(y)
            factor = f"the slope from {a} to {b}"
            others: dict[str, Slope] = {}
            for form, known in BY_HEART.items() if y.label else ():
                if all(np.allclose(s, known(pair[1].numbers)) for s, pair in zip(true, pairs)):
                    factor = f"{form.format(b)}, {factor}"
                else:
                    others[form.format(b)] = lambda z, y, g, known=known: known(y.numbers)  # type: ignore[misc]
            others |= {b: lambda z, y, g: y.numbers} if y.label else {}  # h for the mask h > 0
            others |= {a: lambda z, y, g: z.numbers} if z.label else {}
            wrong: dict[str, Slope] = {
                f"a factor is missing: {factor}": lambda z, y, g: 1,
                f"it has an extra factor: {factor}": lambda z, y, g: _slope(z, y) ** 2,
                **{f"it uses {text} in place of {factor}": f for text, f in others.items()},
                f"it divides by {factor}, where it should multiply": lambda z, y, g: (
                    1 / _slope(z, y)
                ),
                f"the slope from {a} to {b} is taken at the incoming gradient, and not at {a}": _slope,
            }
            if np.isin(true, [0, 1]).all():
                wrong[f"the mask is the wrong way round in {factor}"] = lambda z, y, g: (
                    1 - _slope(z, y)
                )
            for words, slope in wrong.items():
                yield words, y, self.with_slope(z, slope)

    def _factors(self) -> Iterator[tuple[str, Node, Change]]:
        for y in self.steps:
            for i in y.parents if y.op in (elementwise.multiply, elementwise.divide) else ():
                other, divides = y.inputs[1 - i], y.op is elementwise.divide
                if y.inputs[i] in self.path and isinstance(other, Node) and not (divides and i):
                    what = "a division by {} is missing" if divides else "a factor is missing: {}"
                    yield what.format(place(other)), y, partial(_edges, {i: lambda g, share: g})

    def _stray_slopes(self) -> Iterator[Guess]:
        """A slope known by heart, used where it does not belong: y*(1 - y) for a softmax, say."""
        named = {x for x in self.path if x.label or x is self.start}
        for y in (x for x in self.path if x.label):
            _, *earlier = stretch(y, named)
            before = [z for z in earlier if z in named and z.shape == y.shape]
            for form, known in BY_HEART.items():
                text = form.format(y.label)

                def factor(trial: Trial, y: Node = y, known: Any = known) -> Array:
                    return known(self.twin(trial, y).numbers)

                def extra(
                    trial: Trial, x: Node, g: Array, grads: Gradients, factor: Any = factor
                ) -> Any:
                    return shares_of(x, g * factor(trial), grads)

                words = f"it has an extra factor: {text}"
                for x in (y, *before):
                    if x is self.start:
                        yield Guess(
                            words, lambda trial, f=factor: [trial.grad(self.key) * f(trial)]
                        )  # type: ignore[misc]
                    else:
                        yield self.guess(words, {x: extra})
                for z in before:
                    words = f"it takes {text} for the whole step from {place(z)} to {y.label}"
                    slope = partial(lambda known, z, y, g: known(y.numbers), known)
                    yield self.guess(words, {y: self.with_slope(z, slope)})

    # Paths

    def paths(self) -> Iterator[Guess]:
        """The gradient is linear in each link of the graph, so it splits in two at any of them."""

        def splits(words: str, cuts: Iterable[tuple[Node, int]], aside: str = "") -> Guess:
            changes: dict[Node, dict[int, Any]] = {}
            for y, i in cuts:
                changes.setdefault(y, {})[i] = lambda g, share: 0.0

            @cache
            def parts(trial: Trial) -> list[Array]:
                rest = self.gradient({y: partial(_edges, x) for y, x in changes.items()}, trial)
                return [rest, trial.grad(self.key) - rest]

            return Guess(words, parts, words, "path", aside)

        def named(x: Node, y: Node) -> str:
            if x is self.start:
                return f"the one straight into {place(y)}"
            return f"the one through {place(x)}, into {place(y)}"

        links = [
            (y.inputs[i], y, i) for y in self.steps for i in y.parents if y.inputs[i] in self.path
        ]
        # A composite's own link is from its hidden insides.
        links = [link for link in links if link[0] in self.visible]
        uses = users(self.path)
        # Cutting any link of a path has the same effect, so try first those with a name to give.
        links.sort(key=lambda link: (not link[0].label or link[0] is self.start, not link[1].label))

        def constant(*nodes: Node) -> list[tuple[Node, int]]:
            return [(x, i) for x in nodes for i in x.parents]

        shared = [x for x in self.steps if x.label and x is not self.first.root]
        for x in shared:
            if len(uses[x]) > 1 or not uses[x][0].label:
                yield splits(f"the one through {x.label}", constant(x))
        for x, y, i in links:
            other = y.inputs[1 - i] if y.op in (elementwise.add, elementwise.subtract) else None
            alone = isinstance(other, Node) and other in self.path and y is self.first.root
            aside = f"What it has, the path through {place(other)}, is right." if alone else ""  # type: ignore[arg-type]
            yield splits(named(x, y), [(y, i)], aside)
        for y in self.steps:
            if y.op.composite and not y.label:  # type: ignore[union-attr]
                yield splits(f"the one through {place(y)}", constant(y))
        families: dict[str, list[tuple[Node, Node, int]]] = {}
        for x, y, i in links:
            families.setdefault(f"{_family(named(x, y))} {i}", []).append((x, y, i))
        for family in (x for x in families.values() if len(x) > 1):
            words = f"{named(*family[-1][:2])}, and likewise at each step"
            yield splits(words, [(y, i) for _, y, i in family])
        statistics = [x for x in self.steps[::-1] if x.label or x.op.along or x.op.composite]  # type: ignore[union-attr]
        statistics = [
            x
            for x in statistics
            if x is not self.first.root and x.size < max(y.size for y in uses[x])
        ] + [x for x in shared[::-1] if x.size < self.start.size]
        for a, b in combinations([*dict.fromkeys(statistics)][:6], 2):
            words = f"it treats {place(a)} and {place(b)} as constants, and misses the paths through both"
            yield self.guess(
                words,
                {
                    x: partial(_edges, dict.fromkeys(x.parents, lambda g, share: 0.0))
                    for x in (a, b)
                },
            )

    # Rules

    def rules(self) -> Iterator[Guess]:
        yield from self.guesses(self._rules())

    def _rules(self) -> Iterator[tuple[str, Node, Change]]:
        for y in self.steps:
            op: Op = y.op  # type: ignore[assignment]
            name = place(y)
            for other, words in MISTAKEN_FOR.get(op, []):
                yield words.format(place(y, spelt=True)), y, partial(_by_rule_of, other, {})
            if op is shapes.index and any(isinstance(x, Node) for x in y.inputs[1:]):
                words = f"where an index repeats in {place(y, spelt=True)}, it keeps one gradient and does not add them up"
                yield words, y, _overwriting
            if op.along and y.shape == y.inputs[0].shape:
                words = f"it skips the step from {place(y.inputs[0])} to {name}"
                yield words, y, lambda trial, y, g, grads: {0: g}
                for axis in (k for k in range(y.ndim) if y.args[1] not in (k, (k,))):
                    words = f"going back through {name}, it works along axis {axis}, which is the wrong one"
                    yield words, y, partial(_by_rule_of, op, {1: (axis,)})
            for i in y.parents if op is linalg.matmul else ():
                x, other = y.inputs[i], y.inputs[1 - i]
                if x in self.path and x.shape == y.shape:
                    yield (
                        f"a factor is missing: {place(other)}",
                        y,
                        partial(_edges, {i: lambda g, share: g}),
                    )
                if x in self.path and other.ndim > 1 and other.shape[-1] == other.shape[-2]:
                    words = f"going back through {place(y, spelt=True)}, it does not transpose {place(other)}"
                    yield words, y, partial(_by_rule_of, op, {1 - i: np.matrix_transpose})


def _family(words: str) -> str:
    """What the places in each turn of a loop have in common."""
    return re.sub(r"\[[^\]]*\]|\d+", "", words)


def _slope(z: Node, y: Node, at: Array | None = None) -> Array:
    """dy/dz, entry by entry, where z is as it is or else `at`."""
    if at is not None:
        copies = replay(history(y, stop={z}), {z: at})
        z, y = copies[z], copies[y]
    return backpropagate(youngest_first(y, stop={z}), np.ones(y.shape)[()]).get(z, 0.0 * z.numbers)


def _edges(
    changes: Mapping[int, Callable[[Array, Any], Any]],
    trial: Trial,
    y: Node,
    g: Array,
    grads: Gradients,
) -> dict[int, Any]:
    """y's shares, with some of them changed."""
    shares = shares_of(y, g, grads)
    return {i: changes[i](g, x) if i in changes else x for i, x in shares.items()}


def _by_rule_of(
    op: Op, others: Mapping[int, Any], trial: Trial, y: Node, g: Array, grads: Gradients
) -> dict[int, Any]:
    """y's shares by another operation's rules, or with other arguments: given, or made of its own."""
    args = [*y.args]
    for i, other in others.items():
        args[i] = other(args[i]) if callable(other) else other
    wanted = [i for i in y.parents if y.inputs[i] in grads]
    shares = dict(zip(wanted, run_rules(op, wanted, g, y.numbers, *args)))
    return {i: fit(share, y.args[i], op) for i, share in shares.items()}


def _overwriting(trial: Trial, y: Node, g: Array, grads: Gradients) -> dict[int, Any]:
    share = np.zeros(y.args[0].shape)
    share[y.args[1:]] = g
    return {0: share}
