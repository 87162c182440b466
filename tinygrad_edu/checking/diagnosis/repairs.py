"""Mistakes undone in the claim: in its result, in what it is given, or in one of its own steps.

To see its steps, the claim is run on Values, which record them as they would any program's.
"""

from collections.abc import Callable, Iterator, Mapping
from functools import cache, cached_property, partial
from itertools import combinations, product
from typing import Any

import numpy as np

from ...data import frozen
from ...engine import Constant, Node, Value, as_written, history, new, users
from ...ops import Array, Op, elementwise, linalg, reductions, shapes
from ..answers import Claim, Stopped
from ..trials import Key, Trial, forward
from .fitting import Guess
from .wording import place, written

Edit = Callable[..., Any]  # a step's result, from its arguments
SUMS = elementwise.add, elementwise.subtract
MOST_STEPS = 400
# Operations that get written for one another, in both directions.
CONFUSED = [
    (elementwise.multiply, elementwise.divide),
    (elementwise.multiply, linalg.matmul),
    (elementwise.multiply, linalg.outer),
    (linalg.matmul, linalg.outer),
    (reductions.total, reductions.mean),
    (elementwise.maximum, elementwise.minimum),
    (elementwise.sin, elementwise.cos),
    (elementwise.sigmoid, elementwise.tanh),
]


class Repairs:
    """The guesses for one claim. Each gives the claim as it would be without that mistake."""

    def __init__(self, claim: Claim, trials: list[Trial], said: Callable[[Trial], Any]) -> None:
        self.claim, self.trials, self.first, self.said = claim, trials, trials[0], said
        self.given = cache(claim.given)
        self.arrays = {
            n: x
            for n, x in self.given(self.first).items()
            if isinstance(x, np.ndarray | np.generic)
        }

    def guess(self, words: str, repaired: Callable[[Trial], Any]) -> Guess:
        def sides(trial: Trial) -> list[Any]:
            return [result := repaired(trial), self.claim.truth(trial, result)]

        return Guess(words, sides)

    # Its result

    def of_shape(self) -> Iterator[Guess]:
        if isinstance(said := self.said(self.first), BaseException):
            return
        have, want, truth = said.shape, self.claim.truth(self.first, said).shape, self.claim.truth
        sizes = self.first.point.sizes

        def repaired(words: str, repair: Callable[[Array], Array]) -> Guess:
            return self.guess(words, lambda x: np.reshape(repair(self.said(x)), want))

        if len(have) == 2 and have[::-1] == want:
            yield repaired("it is the transpose of the gradient", np.transpose)
        if have != want and np.prod(have) == np.prod(want):
            letters = [
                next((x for x in sizes if sizes[x] == n and x.isidentifier()), n) for n in want
            ]
            shape = str(tuple(letters)).replace("'", "")
            yield repaired(f"the numbers are right, but the shape must be {shape}", np.asarray)
        for axes in (
            x for count in range(len(have)) for x in combinations(range(len(have)), count + 1)
        ):
            left = [n for i, n in enumerate(have) if i not in axes and n != 1]
            if left == [n for n in want if n != 1] and np.prod(have) > np.prod(want):
                where = f"axis {axes[0]}" if len(axes) == 1 else f"axes {axes}"
                words = f"a sum over the batch is missing (over {where})"
                yield repaired(words, partial(np.sum, axis=axes))
        if want and not have and self.first.is_gradient:
            words = "it sums over the entries, where each needs its own slope"
            yield Guess(
                words, lambda x: (self.said(x), truth(x).sum()), may_be_zero=bool(self.arrays)
            )
        if want and have == want:
            yield repaired("its entries are in reverse order", np.flip)
        if len(want) == 2 and not self.first.is_gradient and have in (want, want[:1]):
            diagonal = np.diag if have != want else lambda x: np.diag(np.diag(x))
            words = "it has only the diagonal, and misses how each entry depends on the others"
            yield Guess(words, lambda x: (self.said(x), diagonal(truth(x))))

    def _alike(self, x: Any) -> Iterator[tuple[str, Callable[[Trial], Any]]]:
        """The names for numbers of x's shape and kind, each with the way to get them."""
        for label, (key, *more) in self.claim.source.labels.items():
            other = self.first.value(key) if key in self.first.named and not more else []
            if (
                not isinstance(other, list)
                and np.shape(other) == np.shape(x)
                and _kind(other) == _kind(x)
            ):
                yield label, partial(Trial.value, key=key)
        if (name := self.claim.source.question.upstream) and self.first.root.shape == np.shape(x):
            yield name, lambda trial: trial.seed

    def _gradients_alike(self, x: Any) -> Iterator[tuple[str, Callable[[Trial], Any]]]:
        for label, (key, *more) in self.claim.source.labels.items():
            node = self.first.named.get(key)
            if isinstance(node, Node) and node in self.first.order and node.shape == np.shape(x):
                if not more and node is not self.first.named[self.claim.key]:
                    yield f"d{label}", partial(Trial.grad, key=key)

    def _instead(self, name: str) -> Iterator[tuple[str, Callable[[Trial], Any]]]:
        """What might belong where a name is used."""
        x, answer = self.given(self.first)[name], self.claim.answer
        if name in answer.gradients or name in answer.upstream:
            yield from self._gradients_alike(x) if self.first.is_gradient else ()
        if name not in answer.constants and not isinstance(x, list):
            yield from ((other, get) for other, get in self._alike(x) if other != name)

    def of_factors(self) -> Iterator[Guess]:
        if isinstance(said := self.said(self.first), BaseException):
            return
        for label, get in (*self._alike(said), *self._alike(1.0)):
            yield self.guess(
                f"a factor is missing: {label}", lambda x, get=get: self.said(x) * get(x)
            )  # type: ignore[misc]
            yield self.guess(
                f"it has an extra factor: {label}", lambda x, get=get: self.said(x) / get(x)
            )  # type: ignore[misc]

    # What it is given

    def of_arguments(self) -> Iterator[Guess]:
        def swapped(words: str, name: str, get: Callable[[Trial], Any]) -> Guess:
            return self.guess(words, lambda trial: self.claim.say(trial, {name: get(trial)}))

        def changed(words: str, name: str, change: Callable[[Array], Array]) -> Guess:
            return swapped(words, name, lambda trial: change(self.given(trial)[name]))

        for name, x in self.arrays.items():
            if x.ndim > 1:
                words = f"a transpose of {name} is missing, or is one too many"
                yield changed(words, name, np.matrix_transpose)
        for name in self.given(self.first):
            for other, get in self._instead(name):
                yield swapped(
                    f"it uses {name} where {other} belongs{self._kin(name, other)}", name, get
                )
        for name, x in self.arrays.items():
            for axes in [(-1,), (-2, -1)][: x.ndim]:
                words = f"a flip of {name} is missing, or is one too many"
                yield changed(words, name, partial(np.flip, axis=axes))

    def _kin(self, name: str, other: str) -> str:
        keys: list[Key | None] = [
            self.claim.answer.values.get(name),
            *self.claim.source.labels.get(other, [None]),
        ]
        used, right = (self.first.named.get(key) for key in keys)  # type: ignore[arg-type]
        if not (isinstance(used, Node) and isinstance(right, Node)):
            return ""
        if right in set(history(used)):
            return ": an output in place of its input"
        return ": an input in place of its output" * (used in set(history(right)))

    # Its own steps

    @cached_property
    def steps(self) -> list[Node]:
        """The claim's own graph, oldest first, or nothing if it cannot be recorded faithfully."""
        self.leaves: dict[Node, str] = {}
        values = self.given(self.first).copy()
        for name, x in self.arrays.items():
            values[name] = new(Value if x.dtype.kind == "f" else Constant, frozen(np.array(x)))
            values[name].label = name
        try:
            self.result = self.claim.compute(values)
            steps = history(self.result)
            self.leaves = {x: x.label for x in steps if not x.op and x.label in self.arrays}
            self._steps = steps
            said = [(self._run({}, x), self.said(x)) for x in self.trials]
            faithful = all(a.shape == b.shape and np.allclose(a, b, 1e-9, 1e-12) for a, b in said)
        except Stopped:
            raise
        except (Exception, SystemExit):  # it assigns into an array, say, or its shapes do not fit
            return []
        return steps if faithful and len(steps) < MOST_STEPS else []

    def _run(self, edits: Mapping[Node, Edit], trial: Trial) -> Array:
        """The claim's result when some of its steps are done another way."""
        self.trial, given, values = trial, self.given(trial), {}
        for node in self._steps:
            if node.op:
                args = [values[x] if isinstance(x, Node) else x for x in node.inputs]
                values[node] = edits[node](*args) if node in edits else forward(node.op, args)
            else:
                values[node] = given[self.leaves[node]] if node in self.leaves else node.numbers
        return np.asarray(values[self.result], float)

    def edited(self, words: str, edits: Mapping[Node, Edit]) -> Guess:
        return self.guess(words, partial(self._run, edits))

    def _visible(self) -> list[Node]:
        return [y for y in as_written(self.result) if y.op] if self.steps else []

    def of_terms(self) -> Iterator[Guess]:
        """Is the truth this claim, with one term taken more or fewer times?"""

        def sides(y: Node, i: int, trial: Trial) -> list[Array]:
            edit = partial(_with_input, y.op, i, lambda x: 0 * x)
            rest, said = self._run({y: edit}, trial), self.said(trial)
            return [self.claim.truth(trial, said), rest, said - rest]

        for y, i in product([y for y in self._visible() if y.op in SUMS], (0, 1)):
            if isinstance(y.inputs[i], Node):
                other = y.inputs[1 - i]
                alone = y is self.result and getattr(other, "op", None) not in SUMS
                rest = ("-" * (y.op is SUMS[1] and not i) + written(other)) * alone
                yield Guess(place(y.inputs[i]), partial(sides, y, i), rest, "term")

    def of_steps(self) -> Iterator[Guess]:
        steps = self._visible()
        for y in steps:
            for words, edit in self._edits(y):
                yield self.edited(words, {y: edit})
        # One wrong idea of where the batch lies spoils every sum.
        sums = [y for y in steps if y.op.along and np.ndim(y.args[0]) > 1 and not y.op.about_shape]  # type: ignore[union-attr]
        for axis in dict.fromkeys(y.args[1] for y in sums) if len(sums) > 1 else ():
            alike = [y for y in sums if y.args[1] == axis]
            for other in _other_axes(alike[0]):
                words = (
                    f"its sums run over {_axes(axis)}, where they should run over {_axes(other)}"
                )
                yield self.edited(words, {y: partial(_along, y.op, other, True) for y in alike})
        following = users(self.steps)
        for leaf, name in self.leaves.items() if steps else ():
            for y in following[leaf] if len(following[leaf]) > 1 else ():
                i = next(i for i, x in enumerate(y.inputs) if x is leaf)
                for other, get in self._instead(name):
                    edit = partial(_with_input, y.op, i, lambda x, get=get: get(self.trial))
                    words = f"in {place(y)}, it uses {name} where {other} belongs"
                    yield self.edited(words, {y: edit})
        for y, i in product(steps, (0, 1)):
            if y.op in SUMS and isinstance(x := y.inputs[i], Node):
                for label, get in (*self._alike(x.numbers), *self._alike(1.0)):
                    edit = partial(_with_input, y.op, i, lambda x, get=get: x * get(self.trial))
                    words = f"a factor is missing from the term {place(x)}: {label}"
                    yield self.edited(words, {y: edit})

    def _edits(self, y: Node) -> Iterator[tuple[str, Edit]]:
        op: Op = y.op  # type: ignore[assignment]
        text, parts = place(y), [written(x) for x in y.inputs if not isinstance(x, slice)]

        def as_if(op: Op, *inputs: Any) -> str:
            return f"{text} should be {place(new(Constant, y.numbers, op, (*inputs, *inputs)))}"

        if op.along and not op.about_shape:
            for axis, keep in product(_other_axes(y), (False, True)):
                words = (
                    f"{text} runs over {_axes(y.args[1])}, where it should run over {_axes(axis)}"
                )
                if op is reductions.total and self.is_bias and axis and y.args[1]:
                    words = (
                        f"it sums over {_axes(y.args[1])}, where the batch lies along {_axes(axis)}"
                    )
                yield words, partial(_along, op, axis, keep)
            if y.args[2:] == (False,):
                yield f"{text} needs keepdims=True", partial(_along, op, y.args[1], True)
            if y.shape != np.shape(y.args[0]):
                yield as_if(elementwise.identity, y.inputs[0]), lambda x, *_: x
        if op is elementwise.multiply:
            for i in (0, 1):
                if isinstance(y.inputs[1 - i], Node):
                    yield f"it has an extra factor: {parts[1 - i]}", lambda *args, i=i: args[i]
        if op is elementwise.divide and isinstance(y.inputs[1], Node):
            yield f"it should not divide by {parts[1]}", lambda a, b: a
        if op is elementwise.negative:
            yield f"the minus sign in {text} does not belong", lambda x: x
        if op is shapes.transpose or (len(y.inputs) == 1 and op.elementwise and not op.kinked):
            twice = getattr(y.inputs[0], "label", "") and op.saturates and self._made_by(y)
            words = f"it applies {op.name} twice: {parts[0]} has been through it already"
            yield words if twice else as_if(elementwise.identity, y.inputs[0]), lambda x, *_: x
        if op is elementwise.power and not isinstance(p := y.inputs[1], Node):
            for other in dict.fromkeys([p - 1, p + 1, -p, 2 * p, p / 2]):
                words = (
                    as_if(op, y.inputs[0], other) if other != 1 else f"{text} should be {parts[0]}"
                )
                yield words, lambda x, p, other=other: x**other
        if op in SUMS:
            other = SUMS[op is SUMS[0]]
            yield as_if(other, *y.inputs), other.forward
        for other in (pair[pair[0] is op] for pair in CONFUSED if op in pair):
            yield as_if(other, *y.inputs), other.forward
        ordered = (linalg.matmul, linalg.outer, elementwise.subtract, elementwise.divide)
        if op in ordered or (y.dtype == bool and len(y.inputs) == 2):
            yield as_if(op, *y.inputs[::-1]), lambda a, b: op.forward(b, a)
        if op is elementwise.where:
            yield (
                f"the two cases of {text} are the wrong way round",
                lambda c, a, b: np.where(c, b, a),
            )
        for i, x in enumerate(y.inputs if op.elementwise or op is linalg.matmul else ()):
            if not isinstance(x, Node):
                continue
            if x.ndim > 1:
                words = f"in {text}, a transpose of {parts[i]} is missing"
                yield words, partial(_with_input, op, i, np.matrix_transpose)
            for words, change in _CHANGES.items() if x.label else ():
                words = f"in {text}, {x.label} should be {words.format(x.label)}"
                yield words, partial(_with_input, op, i, change)

    @cached_property
    def is_bias(self) -> bool:
        """Whether the claim is about a leaf that is spread over a batch, and has but one sum."""
        x = self.first.named[self.claim.key]
        spread = [y.op.elementwise and y.size > x.size for y in users(self.first.nodes).get(x, [])]  # type: ignore[union-attr]
        return all(spread) and sum(y.op is reductions.total for y in self.steps) == 1

    def _made_by(self, y: Node) -> bool:
        """Whether the label that y works on is itself that same function of another label."""
        (x,) = y.args
        others = (get(self.first) for _, get in self._alike(x))
        return any(np.allclose(y.op.forward(z), x) for z in others)  # type: ignore[union-attr]


_CHANGES: dict[str, Callable[[Array], Array]] = {
    "{}**2": np.square,
    "np.sqrt({})": np.sqrt,
    "1 - {}": lambda x: 1 - x,
    "np.sign({})": np.sign,
    "np.exp({})": np.exp,
    "a column, {}[:, None]": lambda x: x[:, None],
}


def _kind(x: Any) -> str:
    return "f" if np.asarray(x).dtype.kind in "bf" else "i"


def _with_input(op: Op, i: int, change: Callable[[Array], Array], *args: Any) -> Array:
    return op.forward(*args[:i], change(args[i]), *args[i + 1 :])


def _along(
    op: Op, axis: tuple[int, ...] | None, keep: bool, x: Array, _: Any, *rest: bool
) -> Array:
    return op.forward(x, axis, *[keep] * len(rest))


def _other_axes(y: Node) -> list[tuple[int, ...] | None]:
    ndim = np.ndim(y.args[0])
    every = [x for count in range(1, ndim) for x in combinations(range(ndim), count)]
    return [axis for axis in (*every, None) if axis != y.args[1]]


def _axes(axis: Any) -> str:
    if axis is None:
        return "every entry"
    return f"axis {np.ravel(axis)[0]}" if np.size(axis) == 1 else f"axes {axis}"
