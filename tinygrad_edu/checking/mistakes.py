"""Naming a mistake, by experiment.

Each usual mistake is either made on purpose in the backward pass, or undone in the claim. If the
two then agree at every one of several points, up to one constant factor, that is the mistake.
"""

from collections.abc import Callable, Container, Iterator
from functools import partial
from itertools import chain, combinations, islice
from typing import Any, NamedTuple

import numpy as np

from ..engine import (
    Node,
    add,
    backpropagate,
    between,
    by_age,
    fit,
    history,
    run_rules,
    shares_of,
    stretch,
    youngest_first,
)
from ..ops import elementwise
from .claims import Claim
from .replay import Run, built_in
from .report import factor_in_words

# The slopes that students know by heart, as functions of a stage's output y.
SLOPES: dict[str, Callable[[Any], Any]] = {
    "{y}*(1 - {y})": lambda y: y * (1 - y),
    "1 - {y}**2": lambda y: 1 - y**2,
}
SUMS = built_in("sum", "mean")
EFFORT = 100_000  # guesses times nodes: a large graph gets fewer guesses

Shares = list[tuple[Node, Any]]


def chain_rule(node: Any, g: Any, wanted: Container[Node]) -> Shares:
    return [
        (node.inputs[i], fit(share, node.args[i], node.op))
        for i, share in shares_of(node, g, wanted).items()
    ]


class Guess(NamedTuple):
    """A mistake, and the two arrays that would be in proportion if it were the one."""

    words: str
    claimed: Callable[[Run], Any]
    expected: Callable[[Run], Any]
    may_be_zero: bool = False  # p - t adds up to 0 in each row, and so does any sum too many


def diagnose(claim: Claim, runs: list[Run]) -> str:
    """The mistake that explains the claim at all these points, or "" if none does."""
    guesser = Guesser(claim, runs)
    sums = [c for c in claim.graph.calls.values() if c.op in SUMS and c.output.size]
    lengths = [n for c in sums for n in (*c.args[0].shape, c.args[0].size // c.output.size)]
    inexact = ""
    for guess in islice(guesser.guesses(), max(EFFORT // len(claim.graph.nodes), 10)):
        factor = _proportion(claim, guess, runs)
        if factor is None:
            continue
        off = factor_in_words(factor, lengths, claim.graph.name)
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
    if guess.may_be_zero and not telling and len(runs) >= 3:
        return 1
    return factor if telling >= 3 else None


class Guesser:
    """The mistakes that could be made in one claim, simplest first."""

    def __init__(self, claim: Claim, runs: list[Run]) -> None:
        self.claim, self.graph, self.runs = claim, claim.graph, runs
        self.path = between(youngest_first(claim.graph.root), [claim.node])
        self.said = {run: claim.say(run) for run in runs}

    def guesses(self) -> Iterator[Guess]:
        plain = [Guess("", self.claimed, self.truth)]
        slopes = chain(self.slopes(), self.stray_slopes())
        return chain(plain, self.shapes(), slopes, self.arguments(), self.paths())

    def claimed(self, run: Run) -> Any:
        return self.said[run]

    def truth(self, run: Run) -> Any:
        return run.grad(self.claim.node)

    def truth_times(self, factor: Callable[[Run], Any], run: Run) -> Any:
        return self.truth(run) * factor(run)

    def name(self, node: Node) -> str:
        call = self.graph.calls.get(node)
        return node.label or (f"the result of {call.op.name}" if call else "an unlabelled input")

    # Mistakes that are undone in the claim

    def shapes(self) -> Iterator[Guess]:
        if any(isinstance(said, Exception) for said in self.said.values()):
            return
        if len(shapes := {said.shape for said in self.said.values()}) > 1:
            return
        have, want = shapes.pop(), self.claim.node.numbers.shape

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
            computed = bool(self.claim.arguments or self.claim.gradients)  # not `lambda: 0`
            yield Guess(words, self.claimed, lambda run: self.truth(run).sum(), computed)
        if want and have and self.claim.node is not self.graph.root:
            yield from self.wrong_axes(have)

    def wrong_axes(self, have: tuple[int, ...]) -> Iterator[Guess]:
        """A bias gets a share from each case. Add those up along some other axis."""
        bias, (y, *others) = self.claim.node, self.graph.users[self.claim.node]
        call, shape = self.graph.calls[y], y.numbers.shape
        if others or not call.op.elementwise or shape == bias.numbers.shape:
            return
        padded = (1,) * (len(shape) - bias.numbers.ndim) + bias.numbers.shape
        batch = [axis for axis, n in enumerate(shape) if n != padded[axis]]

        def summed(axis: int, run: Run) -> Any:
            now: Any = run.copies[y].call
            place = [i for i in call.parents if call.inputs[i] is bias]
            (share,) = run_rules(call.op, place, run.grad(y), now.output, *now.args)
            return np.broadcast_to(share, shape).sum(axis).reshape(have)

        for axis, n in enumerate(shape):
            if len(batch) == 1 and axis not in batch and np.prod(have) * n == np.prod(shape):
                words = f"it sums over axis {axis}, where the batch lies along axis {batch[0]}"
                yield Guess(words, self.claimed, partial(summed, axis), may_be_zero=True)

    def arguments(self) -> Iterator[Guess]:
        def swapped(words: str, name: str, value: Callable[[Run], Any]) -> Guess:
            return Guess(words, lambda run: self.claim.say(run, {name: value(run)}), self.truth)

        def transposed(name: str, run: Run) -> Any:
            return self.claim.given(run)[name].T

        for name, x in (self.claim.arguments | self.claim.gradients).items():
            if x.numbers.ndim == 2:
                words = f"a transpose of {name} is missing, or is one too many"
                yield swapped(words, name, partial(transposed, name))
        for name, x in self.claim.arguments.items():
            before = set(history(x))
            for other in self.graph.nodes:
                alike = (other.numbers.shape, _kind(other)) == (x.numbers.shape, _kind(x))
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
            def step(copy: Any, g: Any, grads: Any) -> Any:
                if copy is not run.copies[node]:
                    return shares_of(copy, g, grads)
                for x, share in change(run, g):
                    grads[x] = share if grads[x] is None else add(grads[x], share)
                return shares_of(copy, 0 * g, grads)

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
                x.numbers.shape == y.numbers.shape for x in inputs
            ):
                common = set.intersection(*({x} | sources.get(x, set()) for x in inputs))
                sources[y] = {z for z in common if z.label or not sources.get(z)}
                ends = sorted(sources[y] | (common & {*inputs}), key=by_age, reverse=True)
                pairs += [(z, y) for z in ends[:4] if z in self.path and y in self.path]
        return sorted(pairs, key=lambda pair: (not pair[1].label, not pair[0].label))

    def slopes(self) -> Iterator[Guess]:
        for z, y in self.stages():
            slope = partial(_slope, z, y)
            if np.ptp([slope(run) for run in self.runs]) < 1e-9:
                continue  # a constant factor, and already tried
            factor = f"the slope from {self.name(z)} to {self.name(y)}"
            others: dict[str, Callable[[Run], Any]] = {}
            for form, known in SLOPES.items() if y.label else ():
                text = form.format(y=y.label)
                if all(np.allclose(slope(run), known(run.value(y))) for run in self.runs):
                    factor = f"{text}, {factor}"
                else:
                    others[text] = partial(_of, known, y)
            for x in (y, z):  # such as h for the mask h > 0
                if x.label and not all(np.allclose(slope(run), run.value(x)) for run in self.runs):
                    others[x.label] = partial(Run.value, node=x)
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

    def stray_slopes(self) -> Iterator[Guess]:
        """A slope known by heart, used where it does not belong: y*(1 - y) for a softmax, say."""
        named = {x for x in self.path if x.label or x is self.claim.node}
        for y in (x for x in self.path if x.label):
            _, *earlier = stretch(y, named)
            before = [z for z in earlier if z in named and z.numbers.shape == y.numbers.shape]
            for form, known in SLOPES.items():
                text, factor = form.format(y=y.label), partial(_of, known, y)
                words = f"it has an extra factor: {text}"
                for x in (y, *before):
                    if x is self.claim.node:
                        yield Guess(words, self.claimed, partial(self.truth_times, factor))
                    else:
                        yield self.mutated(words, x, partial(_times, x, factor))
                for z in before:
                    words = f"it takes {text} for the whole step from {self.name(z)} to {y.label}"
                    yield self.mutated(words, y, partial(_with_slope, z, y, factor))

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
    return str(node.numbers.dtype.kind)


def _of(function: Callable[[Any], Any], y: Node, run: Run) -> Any:
    return function(run.value(y))


def _slope(z: Node, y: Node, run: Run) -> Any:
    """dy/dz, entry by entry."""
    start, end = run.copies[z], run.copies[y]
    order = youngest_first(end, stop={start})
    return backpropagate(order, np.ones(end.shape)[()]).get(start, 0.0 * run.value(z))


def _times(y: Node, factor: Callable[[Run], Any], run: Run, g: Any) -> Shares:
    """y's shares, with one factor too many."""
    return chain_rule(run.copies[y], g * factor(run), run.order)


def _with_slope(z: Node, y: Node, slope: Callable[[Run], Any], run: Run, g: Any) -> Shares:
    """y's shares, when its gradient skips the steps between and goes to z with another slope."""
    return [*chain_rule(run.copies[y], 0 * g, run.order), (run.copies[z], g * slope(run))]


def _with_edge(y: Node, i: int, slope: int, run: Run, g: Any) -> Shares:
    """y's shares, when the slope to its input i is taken to be 0 or 1."""
    copy = run.copies[y]
    call: Any = copy.call
    shares, k = chain_rule(copy, g, run.order), call.parents.index(i)
    share = fit(g, call.args[i], call.op) if slope else 0.0 * call.args[i]
    shares[k] = call.inputs[i], share
    return shares
