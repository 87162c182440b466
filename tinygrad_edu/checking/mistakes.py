"""Naming a mistake, by experiment.

Each usual mistake is either made on purpose in the backward pass, or undone in the claim. If the
two then agree at every one of several points, up to one constant factor, that is the mistake.
"""

from collections.abc import Callable, Container, Iterator
from functools import partial
from itertools import chain, combinations, islice
from typing import Any, NamedTuple

import numpy as np

from ..engine.backward import backpropagate, contributions
from ..engine.graph import backward_order, between, history
from ..engine.node import Node
from ..engine.shares import fit
from ..ops import elementwise
from .claims import Claim
from .replay import Run
from .report import factor_in_words

# The slopes that students know by heart, as functions of a stage's output y.
SLOPES: dict[str, Callable[[Any], Any]] = {
    "{y}*(1 - {y})": lambda y: y * (1 - y),
    "1 - {y}**2": lambda y: 1 - y**2,
}
EFFORT = 100_000  # guesses times nodes: a large graph gets fewer guesses

Shares = list[tuple[Node, Any]]


class Guess(NamedTuple):
    """A mistake, and the two arrays that would be in proportion if it were the one."""

    words: str
    claimed: Callable[[Run], Any]
    expected: Callable[[Run], Any]


def diagnose(claim: Claim, runs: list[Run]) -> str:
    """The mistake that explains the claim at all these points, or "" if none does."""
    guesser = Guesser(claim, runs)
    sums = [c for c in claim.graph.calls.values() if c.op.name in ("sum", "mean") and c.output.size]
    lengths = [n for c in sums for n in (*c.args[0].shape, c.args[0].size // c.output.size)]
    inexact = ""
    for guess in islice(guesser.guesses(), max(EFFORT // len(claim.graph.nodes), 10)):
        factor = _proportion(claim, guess, runs)
        if factor is None:
            continue
        off = factor_in_words(factor, lengths)
        if bool(guess.words) != bool(off):  # one mistake explains it: look no further
            return guess.words or off
        inexact = inexact or (off and f"{guess.words}. Besides that, {off}")
    return inexact


def _proportion(claim: Claim, guess: Guess, runs: list[Run]) -> float | None:
    factor, telling = None, 0
    for run in runs:
        a, b = guess.claimed(run), guess.expected(run)
        if isinstance(a, Exception) or np.shape(a) not in (np.shape(b), ()):
            return None
        a = np.broadcast_to(a, np.shape(b))
        if abs(b).max(initial=0) > 1e-6 * claim.typical:
            telling += 1
            factor = float(np.vdot(a, b) / np.vdot(b, b)) if factor is None else factor
            if not 1e-9 < abs(factor) < 1e9:
                return None
        if not np.all(abs(a / (factor or 1) - b) <= 2 * claim.tolerance(b)):
            return None
    return factor if telling >= 3 else None


class Guesser:
    """The mistakes that could be made in one claim, simplest first."""

    def __init__(self, claim: Claim, runs: list[Run]) -> None:
        self.claim, self.graph, self.runs = claim, claim.graph, runs
        self.path = between(backward_order(claim.graph.root), [claim.node])
        self.said = {run: claim.say(run) for run in runs}

    def guesses(self) -> Iterator[Guess]:
        plain = [Guess("", self.claimed, self.truth)]
        return chain(plain, self.shapes(), self.slopes(), self.arguments(), self.paths())

    def claimed(self, run: Run) -> Any:
        return self.said[run]

    def truth(self, run: Run) -> Any:
        return run.grad(self.claim.node)

    def truth_times(self, factor: Callable[[Any], Any], run: Run) -> Any:
        return self.truth(run) * factor(run.value(self.claim.node))

    def name(self, node: Node) -> str:
        call = self.graph.calls.get(node)
        return node.label or (f"the result of {call.op.name}" if call else "an unlabelled input")

    # Mistakes that are undone in the claim

    def shapes(self) -> Iterator[Guess]:
        if any(isinstance(said, Exception) for said in self.said.values()):
            return
        if len(shapes := {said.shape for said in self.said.values()}) > 1:
            return
        have, want = shapes.pop(), self.claim.node._data.shape

        def repaired(words: str, repair: Callable[[Any], Any]) -> Guess:
            return Guess(words, lambda run: repair(self.said[run]).reshape(want), self.truth)

        if len(have) == 2 and have[::-1] == want:
            yield repaired("it is the transpose of the gradient", np.transpose)
        if have != want and np.prod(have) == np.prod(want):
            yield repaired(f"the numbers are right, but the shape must be {want}", np.asarray)
        for count in range(1, len(have) + 1):
            for axes in combinations(range(len(have)), count):
                left = [n for i, n in enumerate(have) if i not in axes and n != 1]
                if left == [n for n in want if n != 1]:
                    where = f"axis {axes[0]}" if count == 1 else f"axes {axes}"
                    words = f"a sum over the batch is missing (over {where})"
                    yield repaired(words, partial(np.sum, axis=axes))
        if want and not have:
            words = "it sums over the entries, where each needs its own slope"
            yield Guess(words, self.claimed, lambda run: self.truth(run).sum())

    def arguments(self) -> Iterator[Guess]:
        def swapped(words: str, name: str, value: Callable[[Run], Any]) -> Guess:
            return Guess(words, lambda run: self.claim.say(run, {name: value(run)}), self.truth)

        for name, x in self.claim.arguments.items():
            if x._data.ndim == 2:
                words = f"a transpose of {name} is missing, or is one too many"
                yield swapped(words, name, partial(lambda run, x: run.value(x).T, x=x))
        for name, x in self.claim.arguments.items():
            before = set(history(x))
            for other in self.graph.nodes:
                alike = (other._data.shape, _kind(other)) == (x._data.shape, _kind(x))
                if other.label and other is not x and alike:
                    words = f"it uses {name} where {other.label} belongs"
                    if other in before:
                        words += ": an output in place of its input"
                    elif x in set(history(other)):
                        words += ": an input in place of its output"
                    yield swapped(words, name, partial(Run.value, node=other))

    # Mistakes that are made in the backward pass

    def mutated(self, words: str, node: Node, change: Callable[[Run, Any], Shares]) -> Guess:
        """A backward pass in which `change` gives the shares of one node's gradient."""

        def expected(run: Run) -> Any:
            def step(copy: Node, g: Any, wanted: Container[Node]) -> Shares:
                return (
                    change(run, g) if copy is run.copies[node] else contributions(copy, g, wanted)
                )

            return backpropagate(run.order, run.seed, step)[run.copies[self.claim.node]]

        return Guess(words, self.claimed, expected)

    def stages(self) -> list[tuple[Node, Node]]:
        """Pairs (z, y) where y is a function of z alone, entry by entry, in however many steps."""
        varies = {x for x in self.graph.today if x.differentiable or x.label}
        sources: dict[Node, set[Node]] = {}
        pairs = []
        for y, call in self.graph.calls.items():
            inputs = [x for x in call.inputs if isinstance(x, Node) and x in varies]
            if not inputs:
                continue
            varies.add(y)
            unary = len(call.inputs) == 1 and not call.op.builtin  # a user's own activation
            if (call.op.elementwise or unary) and all(
                x._data.shape == y._data.shape for x in inputs
            ):
                common = set.intersection(*({x} | sources.get(x, set()) for x in inputs))
                sources[y] = {z for z in common if z.label or not sources.get(z)}
                ends = sorted(sources[y] | (common & {*inputs}), key=lambda z: -z._serial)
                pairs += [(z, y) for z in ends[:4] if z in self.path and y in self.path]
        return sorted(pairs, key=lambda pair: (not pair[1].label, not pair[0].label))

    def slopes(self) -> Iterator[Guess]:
        for z, y in self.stages():
            slope = partial(_slope, z, y)
            if np.ptp([slope(run) for run in self.runs]) < 1e-9:
                continue  # a constant factor, and already tried
            factor = f"the slope from {self.name(z)} to {self.name(y)}"
            others = {}
            for form, known in SLOPES.items() if y.label else ():
                text = form.format(y=y.label)
                if all(np.allclose(slope(run), known(run.value(y))) for run in self.runs):
                    factor = f"{text}, {factor}"
                else:
                    others[text] = partial(_of, known, y)
            instead = partial(_with_slope, z, y)
            yield self.mutated(f"a factor is missing: {factor}", y, partial(instead, lambda run: 1))
            yield self.mutated(f"it has an extra factor: {factor}", y, partial(_times, y, slope))
            for text, other in others.items():
                words = f"it uses {text} in place of {factor}"
                yield self.mutated(words, y, partial(instead, other))
        for y in self.path:
            call = self.graph.calls.get(y)
            if call is None or y is self.claim.node:
                continue
            if call.op is elementwise.multiply:
                for i in call.parents:
                    if call.inputs[i] in self.path and isinstance(call.inputs[1 - i], Node):
                        words = f"a factor is missing: {self.name(call.inputs[1 - i])}"
                        yield self.mutated(words, y, partial(_with_edge, y, i, 1))
        for y in self.path:
            for form, known in SLOPES.items() if y.label else ():
                words = f"it has an extra factor: {form.format(y=y.label)}"
                if y is self.claim.node:
                    yield Guess(words, self.claimed, partial(self.truth_times, known))
                else:
                    yield self.mutated(words, y, partial(_times, y, partial(_of, known, y)))

    def paths(self) -> Iterator[Guess]:
        calls = self.graph.calls
        edges = [
            (calls[y].inputs[i], y, i)
            for y in self.path
            if y is not self.claim.node
            for i in calls[y].parents
            if calls[y].inputs[i] in self.path
        ]
        # Cutting any link of a path has the same effect, so try first those with a name to give.
        start = self.claim.node
        edges.sort(key=lambda edge: (not edge[0].label or edge[0] is start, not edge[1].label))
        for x, y, i in edges:
            words = f"it misses a path: the one through {self.name(x)}, into {self.name(y)}"
            if x is start:
                words = f"it misses a path: the one straight into {self.name(y)}"
            yield self.mutated(words, y, partial(_with_edge, y, i, 0))


def _kind(node: Node) -> str:
    return str(node._data.dtype.kind)


def _of(function: Callable[[Any], Any], y: Node, run: Run) -> Any:
    return function(run.value(y))


def _slope(z: Node, y: Node, run: Run) -> Any:
    """dy/dz, entry by entry."""
    start, end = run.copies[z], run.copies[y]
    order = backward_order(end, stop={start})
    return backpropagate(order, np.ones(end.shape)[()], stop={start}).get(start, 0.0 * run.value(z))


def _times(y: Node, factor: Callable[[Run], Any], run: Run, g: Any) -> Shares:
    """y's shares, with one factor too many."""
    return contributions(run.copies[y], g * factor(run), run.order)


def _with_slope(z: Node, y: Node, slope: Callable[[Run], Any], run: Run, g: Any) -> Shares:
    """y's shares, when its gradient skips the steps between and goes to z with another slope."""
    return [*contributions(run.copies[y], 0 * g, run.order), (run.copies[z], g * slope(run))]


def _with_edge(y: Node, i: int, slope: int, run: Run, g: Any) -> Shares:
    """y's shares, when the slope to its input i is taken to be 0 or 1."""
    copy = run.copies[y]
    call: Any = copy.call
    shares, k = contributions(copy, g, run.order), call.parents.index(i)
    share = fit(g, call.args[i], call.op) if slope else 0.0 * call.args[i]
    shares[k] = call.inputs[i], share
    return shares
