"""Mistakes made on purpose in the backward pass: a lost path, a wrong slope, a wrong rule.

Nodes are picked by their position, which is the same in every trial that ran the same steps.
"""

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
from .wording import family, place

Shares = dict[int, Any]  # by the position of the input
# What is done at one node: given the trial, the node, its gradient and everyone's, its shares.
Change = Callable[[Trial, Node, Array, Gradients], Shares]
Site = tuple[str, Node, Change]
Slope = Callable[[Node, Node, Array], Any]  # from a stage's input, output and incoming gradient

# The slopes that students know by heart, as functions of a stage's output.
BY_HEART: dict[str, Slope] = {
    "{0}*(1 - {0})": lambda z, y, g: y.numbers * (1 - y.numbers),
    "1 - {0}**2": lambda z, y, g: 1 - y.numbers**2,
}
# And those of the usual activations, as functions of its input.
ACTIVATIONS: dict[str, Slope] = {
    "a ReLU's slope, {} > 0,": lambda z, y, g: z.numbers > 0,
    "a sigmoid's slope at {}": lambda z, y, g: (1 - np.tanh(z.numbers / 2) ** 2) / 4,
    "a tanh's slope at {}": lambda z, y, g: 1 - np.tanh(z.numbers) ** 2,
}
# The rules that get used for another operation's.
MISTAKEN_FOR: dict[Op, list[tuple[Op, str]]] = {
    reductions.largest: [
        (reductions.total, "it sends the gradient of {} to every entry, not just the largest"),
        (reductions.mean, "it shares the gradient of {} evenly, as for a mean"),
    ],
    reductions.mean: [(reductions.largest, "it sends the gradient of {} to the largest entry")],
    reductions.softmax: [(elementwise.exp, "it misses the path through the denominator of {}")],
}


class Backward:
    """The guesses for one gradient. Each gives the gradient as it would be with that mistake."""

    def __init__(self, key: Key, trials: list[Trial]) -> None:
        self.key, self.trials, self.first = key, trials, trials[0]
        self.start: Node = self.first.named[key]
        self.path = between(self.first.order, [self.start])
        self.visible = {self.start, *as_written(self.first.root)} & self.path.keys()
        self.steps = {y: y.op for y in self.path if y.op and y in self.visible - {self.start}}
        self.position = {x: i for i, x in enumerate(self.first.nodes)}

    def all(self) -> list[Guess]:
        found = [*self._paths()]
        for sites in (self._slopes(), self._stray_slopes(), self._rules()):
            found += self._at_each(sites)
        if name := self.first.question.upstream:
            words = f"it leaves out {name}, the incoming gradient"
            found.append(Guess(words, cache(lambda x: [self._gradient({}, x, x.seed**0)])))
        return found

    def _twin(self, trial: Trial, x: Node) -> Node:
        return trial.nodes[self.position[x]]

    def _gradient(self, changes: Mapping[Node, Change], trial: Trial, seed: Array) -> Array:
        here = {self._twin(trial, x): change for x, change in changes.items()}
        start = trial.named[self.key]

        def step(node: Node, g: Array, grads: Gradients) -> Shares:
            return here[node](trial, node, g, grads) if node in here else shares_of(node, g, grads)

        return backpropagate(between(trial.order, [start]), seed, step)[start]

    def _guess(self, words: str, changes: Mapping[Node, Change], aside: str = "") -> Guess:
        return Guess(words, cache(lambda x: [self._gradient(changes, x, x.seed)]), aside=aside)

    def _at_each(self, sites: Iterable[Site]) -> Iterator[Guess]:
        """Each mistake at its one place, and then at all the places that a loop makes of it."""
        families: dict[str, list[Site]] = {}
        for words, y, change in sites:
            hides = y.label and y.op and y.op.composite
            yield self._guess(words, {y: change}, f"{y.label} is {place(y, True)}." * bool(hides))
            families.setdefault(family(words), []).append((words, y, change))
        for alike in families.values():
            if len(changes := {y: change for _, y, change in alike}) > 1:
                yield self._guess(f"{alike[-1][0]}, and likewise at each step", changes)

    def _paths(self) -> Iterator[Guess]:
        """The gradient is linear in each link of the graph, so it splits in two at any of them."""

        def splits(words: str, cuts: Mapping[Node, Change], aside: str = "") -> Guess:
            @cache
            def parts(trial: Trial) -> list[Array]:
                rest = self._gradient(cuts, trial, trial.seed)
                return [rest, trial.grad(self.key) - rest]

            return Guess(words, parts, kind="path", aside=aside)

        uses, root = users(self.path), self.first.root
        if root.op in (elementwise.add, elementwise.subtract) and len(root.parents) == 2:
            for i in (i for i in root.parents if root.inputs[i] in self.steps):
                words = f"the one through {place(root.inputs[i])}, into {place(root)}"
                aside = f"The path through {place(root.inputs[1 - i])} is right."
                yield splits(words, {root: _cut(i)}, aside)
        inner = [x for x in self.steps if x is not root]
        for x in inner:
            if x.label and (len(uses[x]) > 1 or not uses[x][0].label):
                yield splits(f"the one through {x.label}", {x: _cut(*x.parents)})
        links = [(y.inputs[i], y, i) for y in self.steps for i in y.parents]
        # Cutting any link of a path has the same effect, so try first those with a name to give.
        links.sort(key=lambda link: (not link[0].label or link[0] is self.start, not link[1].label))
        families: dict[str, tuple[str, dict[Node, Change]]] = {}
        for x, y, i in (link for link in links if link[0] in self.path):
            words = f"the one through {place(x)}, into {place(y)}"
            if x is self.start or x not in self.visible:
                words = f"the one {'straight into' if x is self.start else 'through'} {place(y)}"
            yield splits(words, {y: _cut(i)})
            families.setdefault(f"{family(words)} {i}", (words, {}))[1][y] = _cut(i)
        for words, cuts in (x for x in families.values() if len(x[1]) > 1):
            yield splits(f"{words}, and likewise at each step", cuts)
        statistics = [
            x
            for x in inner[::-1]
            if any(x.size < y.size for y in uses[x] if y.op and y.op.elementwise)
        ]
        for a, b in combinations(statistics[:6], 2):
            words = f"it treats {place(a)} and {place(b)} as constants, and misses both paths"
            yield self._guess(words, {x: _cut(*x.parents) for x in (a, b)})

    def _stages(self) -> list[tuple[Node, Node]]:
        """Pairs (z, y) where y is a function of z alone, entry by entry, in however many steps."""
        varies = {x for x in self.first.nodes if not x.op and (x.differentiable or x.label)}
        sources: dict[Node, set[Node]] = {}
        pairs = []
        for y in self.first.nodes:
            inputs = [x for x in y.inputs if isinstance(x, Node) and x in varies]
            if not (inputs and (op := y.op)):
                continue
            varies.add(y)
            unary = len(y.inputs) == 1 and not op.builtin  # a user's own activation
            inputs = inputs[:1] if op.composite else inputs
            if (op.elementwise or op.composite or unary) and {x.shape for x in inputs} == {y.shape}:
                common = set.intersection(*({x} | sources.get(x, set()) for x in inputs))
                sources[y] = {z for z in common if z.label or not sources.get(z)}
                ends = (sources[y] | (common & {*inputs})) & self.visible
                pairs += [(z, y) for z in sorted(ends, key=by_age)[:-5:-1] if y in self.steps]
        return sorted(pairs, key=lambda pair: (not pair[1].label, not pair[0].label))

    def _with_slope(self, z: Node, slope: Slope) -> Change:
        """y's gradient skips the steps between, and goes to z with this slope."""

        def change(trial: Trial, y: Node, g: Array, grads: Gradients) -> Shares:
            here = self._twin(trial, z)
            grads[here] = add(grads[here], g * slope(here, y, g))
            return shares_of(y, 0 * g, grads)

        return change

    def _times(self, y: Node, slope: Slope) -> Change:
        def change(trial: Trial, x: Node, g: Array, grads: Gradients) -> Shares:
            grads[x] = g * slope(x, self._twin(trial, y), g)
            return shares_of(x, grads[x], grads)

        return change

    def _slopes(self) -> Iterator[Site]:
        for z, y in self._stages():
            pairs = [(self._twin(trial, z), self._twin(trial, y)) for trial in self.trials[:4]]
            true = [_slope(*pair) for pair in pairs]
            if np.ptp(true) < 1e-9:
                continue  # a constant factor
            a, b = place(z), place(y)
            name = factor = f"the slope from {a} to {b}"
            others: dict[str, Slope] = {}
            for form, known in BY_HEART.items() if y.label else ():
                if np.allclose(true, [known(*pair, true[0]) for pair in pairs]):
                    factor = f"{form.format(b)}, {name}"
                else:
                    others[form.format(b)] = known
            others |= {b: lambda z, y, g: y.numbers, a: lambda z, y, g: z.numbers}  # h for h > 0
            for form, known in ACTIVATIONS.items() if y.label else ():
                if not np.allclose(true, [known(*pair, true[0]) for pair in pairs]):
                    others[form.format(a)] = known
            wrong: dict[str, Slope] = {
                f"a factor is missing: {factor}": lambda z, y, g: 1,
                f"it has an extra factor: {factor}": lambda z, y, g: _slope(z, y) ** 2,
                **{f"it uses {text} in place of {factor}": f for text, f in others.items()},
                f"it divides by {factor}, and should multiply": lambda z, y, g: 1 / _slope(z, y),
                f"{name} is taken at the incoming gradient, and not at {a}": _slope,
            }
            if np.isin(true, [0, 1]).all():
                wrong[f"the mask is the wrong way round in {name}"] = lambda z, y, g: (
                    1 - _slope(z, y)
                )
            yield from ((words, y, self._with_slope(z, slope)) for words, slope in wrong.items())

    def _stray_slopes(self) -> Iterator[Site]:
        """A slope known by heart, used where it does not belong: y*(1 - y) for a softmax, say."""
        named = {x for x in self.path if x.label or x is self.start}
        for y in (x for x in self.steps if x.label):
            _, *earlier = stretch(y, named)
            for form, known in BY_HEART.items():
                text = form.format(y.label)
                yield f"it has an extra factor: {text}", y, self._times(y, known)
                for z in (z for z in earlier if z in named and z.shape == y.shape):
                    yield f"it has an extra factor: {text}", z, self._times(y, known)
                    words = f"it takes {text} for the whole step from {place(z)} to {y.label}"
                    yield words, y, self._with_slope(z, known)

    def _rules(self) -> Iterator[Site]:
        for y, op in self.steps.items():
            call = place(y, spelt=True)
            for other, words in MISTAKEN_FOR.get(op, []):
                yield words.format(call), y, partial(_by_rule_of, other, {})
            if op is shapes.index and any(isinstance(x, Node) for x in y.inputs[1:]):
                words = f"where an index repeats in {call}, it keeps one gradient and not their sum"
                yield words, y, _overwriting
            if op.along and y.shape == y.inputs[0].shape:
                yield f"it skips the step from {place(y.inputs[0])} to {place(y)}", y, _passing(0)
                for axis in (k for k in range(y.ndim) if y.args[1] not in (k, (k,))):
                    words = f"back through {call}, it works along axis {axis}, which is wrong"
                    yield words, y, partial(_by_rule_of, op, {1: (axis,)})
            for i in y.parents if op in (elementwise.multiply, linalg.matmul) else ():
                if y.inputs[i] in self.path and isinstance(y.inputs[1 - i], Node):
                    yield f"a factor is missing: {place(y.inputs[1 - i])}", y, _passing(i)
            if op is elementwise.divide and isinstance(y.inputs[1], Node):
                yield f"a division by {place(y.inputs[1])} is missing", y, _passing(0)


def _slope(z: Node, y: Node, at: Array | None = None) -> Array:
    """dy/dz, entry by entry, where z is as it is or else `at`."""
    if at is not None:
        copies = replay(history(y, stop={z}), {z: at})
        z, y = copies[z], copies[y]
    return backpropagate(youngest_first(y, stop={z}), np.ones(y.shape)[()]).get(z, 0.0 * z.numbers)


def _cut(*positions: int) -> Change:
    return lambda trial, y, g, grads: shares_of(y, g, grads) | dict.fromkeys(positions, 0.0)


def _passing(i: int) -> Change:
    """The gradient goes to one input unchanged."""
    return lambda trial, y, g, grads: shares_of(y, g, grads) | {i: g}


def _by_rule_of(
    op: Op, settings: Mapping[int, object], trial: Trial, y: Node, g: Array, grads: Gradients
) -> Shares:
    args = [settings.get(i, x) for i, x in enumerate(y.args)]
    return {0: run_rules(op, [0], g, y.numbers, *args[: 1 if op.elementwise else None])[0]}


def _overwriting(trial: Trial, y: Node, g: Array, grads: Gradients) -> Shares:
    share = np.zeros(y.args[0].shape)
    share[y.args[1:]] = g
    return {0: share}
