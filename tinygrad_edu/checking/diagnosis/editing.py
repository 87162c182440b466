"""Mistakes undone in one of the claim's own steps.

To see those, the claim is run on Values, which record it as they would any program. So text and
functions are treated alike. A step is picked by its position, which is the same in every trial.
"""

from collections.abc import Callable, Iterator, Mapping
from functools import cache, partial
from itertools import combinations, product

import numpy as np

from ...data import frozen
from ...engine import Constant, Node, Value, as_written, history, new, users
from ...ops import Array, Op, elementwise, linalg, reductions, shapes
from ..answers import Stopped
from ..trials import Trial, forward, work_of
from .fitting import Guess
from .repairs import Getter, Repairs
from .wording import place, written

Edit = Callable[..., Array]  # a step's result, from the trial and the step's arguments
Axis = tuple[int, ...] | None
SUMS = elementwise.add, elementwise.subtract
MOST_WORK = 100_000  # there are thousands of edits to try
# Operations that get written for one another, in both directions.
CONFUSED = [
    SUMS,
    (elementwise.multiply, elementwise.divide),
    (elementwise.multiply, linalg.matmul),
    (elementwise.multiply, linalg.outer),
    (linalg.matmul, linalg.outer),
    (reductions.total, reductions.mean),
    (elementwise.maximum, elementwise.minimum),
    (elementwise.sin, elementwise.cos),
]
# What gets left off an operand.
LEFT_OFF: dict[str, Callable[[Array], Array]] = {
    "{:tight}.T": np.matrix_transpose,
    "{:tight}[:, None]": lambda x: x[:, None],
    "{:tight}**2": np.square,
    "np.sqrt({})": np.sqrt,
    "np.sign({})": np.sign,
    "np.exp({})": np.exp,
    "1 - {:tight}": lambda x: 1 - x,
    "np.linalg.inv({})": np.linalg.inv,
}


class Editing:
    """The guesses about one claim's steps. There are none if it cannot be run on Values."""

    def __init__(self, repairs: Repairs) -> None:
        self.repairs, self.claim, self.first = repairs, repairs.claim, repairs.first
        self.recorded = cache(self._record)
        try:
            self.nodes = self.recorded(self.first)
        except Stopped:
            raise
        except (Exception, SystemExit):  # it assigns into an array, say, or its shapes do not fit
            self.nodes = []
        self.position = {x: i for i, x in enumerate(self.nodes)}
        visible = (
            as_written(self.nodes[-1])
            if 0 < work_of(x.shape for x in self.nodes) < MOST_WORK
            else []
        )
        self.steps = {y: y.op for y in visible if y.op}

    def _record(self, trial: Trial) -> list[Node]:
        values = self.repairs.given(trial).copy()
        for name in (name for name, x in self.repairs.arrays.items() if x.dtype.kind in "bf"):
            x = frozen(np.array(values[name]))
            values[name] = new(Value if x.dtype.kind == "f" else Constant, x)
            values[name].label = name
        result = self.claim.compute(values)
        if not np.allclose(result.numbers, self.repairs.said(trial)):  # type: ignore[arg-type]
            raise ValueError("it does something else with Values")
        return history(result)

    def run(self, edits: Mapping[Node, Edit], trial: Trial) -> Array:
        """The claim's result when some of its steps are done another way."""
        nodes, values = self.recorded(trial), dict[Node, Array]()
        here = {nodes[self.position[y]]: edit for y, edit in edits.items()}
        for y in nodes:
            args = [values[x] if isinstance(x, Node) else x for x in y.inputs]
            if y in here:
                values[y] = here[y](trial, *args)
            else:
                values[y] = forward(y.op, args) if y.op else y.numbers
        return np.asarray(values[nodes[-1]], float)

    def of_terms(self) -> Iterator[Guess]:
        """Is the truth this claim, with one term taken more or fewer times?"""

        def sides(y: Node, i: int, trial: Trial) -> list[Array]:
            said = self.run({}, trial)
            rest = self.run({y: _with_input(self.steps[y], i, lambda x: 0 * x)}, trial)
            return [self.claim.truth(trial, said), rest, said - rest]

        for y, i in product([y for y, op in self.steps.items() if op in SUMS], (0, 1)):
            if isinstance(y.inputs[i], Node):
                other = y.inputs[1 - i]
                alone = y is self.nodes[-1] and getattr(other, "op", None) not in SUMS
                rest = "-" * (y.op is elementwise.subtract and not i) + written(other)
                words, rest = place(y.inputs[i]), rest if alone and len(rest) < 60 else ""
                yield Guess(words, partial(sides, y, i), kind="term", rest=rest)

    def _edited(self, words: str, edits: Mapping[Node, Edit]) -> Guess:
        return self.repairs.guess(words, partial(self.run, edits))

    def of_sums(self) -> Iterator[Guess]:
        # One wrong idea, of where the batch lies say, spoils every step of its kind.
        habits: dict[tuple[str, bool], dict[Node, Edit]] = {}
        for y, op in self.steps.items():
            for axis, keep in product(_other_axes(y, op), (False, True)):
                was, edit = _axes(y.args[1]), partial(_along, op, axis, keep)
                words = f"{place(y)} runs over {was}, where it should run over {_axes(axis)}"
                if axis == y.args[1]:
                    words = f"{place(y)} needs keepdims={keep}"
                elif self._is_bias() and axis and y.args[1]:
                    words = f"it sums over {was}, where the batch lies along {_axes(axis)}"
                yield self._edited(words, {y: edit})
                habit = f"its sums run over {was}, where they should run over {_axes(axis)}"
                if axis == y.args[1]:
                    habit = f"its sums need keepdims={keep}"
                habits.setdefault((habit, keep), {})[y] = edit
            for other in _confused_with(op) if op.along else ():
                habit = f"it takes {op.name}s where {other.name}s belong"
                habits.setdefault((habit, False), {})[y] = _instead(other.forward)
        yield from (self._edited(words, x) for (words, _), x in habits.items() if len(x) > 1)

    def of_steps(self) -> Iterator[Guess]:
        for edits, (y, op) in product((self._edits, self._operand_edits), self.steps.items()):
            yield from (self._edited(words, {y: edit}) for words, edit in edits(y, op))

    def _is_bias(self) -> bool:
        """Whether the claim is one sum, for something that is spread over a batch."""
        x = self.first.named[self.claim.key]
        uses = users(self.first.nodes).get(x, [])
        spread = all(y.op and y.op.elementwise and y.size > x.size for y in uses)
        return spread and [*self.steps.values()].count(reductions.total) == 1

    def _edits(self, y: Node, op: Op) -> Iterator[tuple[str, Edit]]:
        """Another operation in this one's place, or none."""
        text, (a, b, *_) = place(y), (*y.inputs, None)

        def as_if(other: Op, *inputs: object) -> str:
            return f"{text} should be {place(new(Constant, y.numbers, other, inputs * 2))}"

        for i in (0, 1) if op is elementwise.multiply else ():
            if isinstance(y.inputs[1 - i], Node):
                yield f"it has an extra factor: {written(y.inputs[1 - i])}", _only(i)
        if op is elementwise.divide and isinstance(b, Node):
            yield f"it should not divide by {written(b)}", _only(0)
        if op is elementwise.negative:
            yield f"the minus sign in {text} does not belong", _only(0)
        elif op.saturates and self._is_repeated(y, op):
            yield f"it applies {op.name} twice: {written(a)} has been through it already", _only(0)
        elif op.along or op in (shapes.transpose, linalg.inv) or (b is None and not op.kinked):
            yield f"{text} should be {written(a)}", _only(0)
        if op in (elementwise.subtract, elementwise.divide) and not isinstance(a, Node):
            yield f"{text} should be {written(b)}", _only(1)
        if op is elementwise.power and isinstance(b, int | float):
            if y.ndim == 2 and b % 1 == 0:
                meant = f"inv({written(a)})" if b == -1 else f"matrix_power({written(a)}, {b:g})"
                words = f"{text} works entry by entry: write {meant}"
                yield words, _instead(lambda a, b: np.linalg.matrix_power(a, int(b)))
            for p in dict.fromkeys([b - 1, b + 1, -b, 2 * b, b / 2]):
                words = as_if(op, a, p).removesuffix("**1")
                yield words, _with_input(op, 1, partial(lambda p, _: p, p))
        if (
            op.elementwise
            and op not in SUMS
            and isinstance(a, Node)
            and a in self.steps
            and a.op in (reductions.total, reductions.mean)
        ):
            inner, axes, outer = a.inputs[0], a.inputs[1:], y.inputs[1:]
            inside = new(Constant, y.numbers, op, (inner, *outer) * 2)
            yield as_if(a.op, inside, *axes), partial(self._inside, op, a)
        for other in _confused_with(op):
            yield as_if(other, *y.inputs), _instead(other.forward)
        ordered = linalg.matmul, linalg.outer, elementwise.subtract, elementwise.divide
        if op in ordered or (y.dtype == bool and len(y.inputs) == 2):
            yield as_if(op, b, a), _instead(lambda a, b: op.forward(b, a))
        if op is elementwise.where:
            words = f"the two cases of {text} are the wrong way round"
            yield words, _instead(lambda c, a, b: op.forward(c, b, a))

    def _operand_edits(self, y: Node, op: Op) -> Iterator[tuple[str, Edit]]:
        """The same operation, on something else."""
        for i, x in enumerate(y.inputs):
            if not isinstance(x, Node) or op.rearranges or op.composite:
                continue
            start, name = f"in {place(y)}, " * (y is not self.nodes[-1]), written(x)
            for other, get in self.repairs.instead(x.label).items():
                yield f"{start}it uses {name} where {other} belongs", _with_known(op, i, get, 0)
            for form, change in LEFT_OFF.items():
                if x.label or (x.ndim > 1 and change is np.matrix_transpose):
                    words = f"{start}{name} should be {form.format(name)}"
                    yield words, _with_input(op, i, change)
            adds = op in SUMS or op.along or op is linalg.matmul
            for other, get in self.repairs.alike(x.numbers, True).items() if adds else ():
                words = f"{start}a factor is missing from {place(x)}: {other}"
                yield words, _with_known(op, i, get, 1)

    def _inside(self, op: Op, total: Node, trial: Trial, _: Array, *rest: Array) -> Array:
        """An operation done before a sum, and not after it: the sum of squares, say."""
        here = self.recorded(trial)[self.position[total]]
        return self.steps[total].forward(op.forward(here.args[0], *rest), *here.args[1:])

    def _is_repeated(self, y: Node, op: Op) -> bool:
        """Whether y's input is itself that same function of something."""
        x, *settings = y.args
        others = (get(self.first) for get in self.repairs.alike(x).values())
        return op.elementwise and any(np.allclose(op.forward(z, *settings), x) for z in others)


def _only(i: int) -> Edit:
    return lambda trial, *args: args[i]


def _instead(function: Callable[..., Array]) -> Edit:
    return lambda trial, *args: function(*args)


def _with_input(op: Op, i: int, change: Callable[[Array], Array]) -> Edit:
    return lambda trial, *args: op.forward(*args[:i], change(args[i]), *args[i + 1 :])


def _with_known(op: Op, i: int, get: Getter, power: int) -> Edit:
    """Something known in place of an input, or with a power of 1, multiplied into it."""
    return lambda trial, *args: _with_input(op, i, lambda x: get(trial) * x**power)(trial, *args)


def _along(op: Op, axis: Axis, keep: bool, trial: Trial, x: Array, _: Axis, *rest: bool) -> Array:
    return op.forward(x, axis, *[keep] * len(rest))


def _confused_with(op: Op) -> list[Op]:
    return [pair[pair[0] is op] for pair in CONFUSED if op in pair]


def _other_axes(y: Node, op: Op) -> list[Axis]:
    if not op.along or op.about_shape:
        return []
    ndim = np.ndim(y.args[0])
    every = [x for count in range(1, ndim) for x in combinations(range(ndim), count)]
    return [*dict.fromkeys([y.args[1], *every, None])]


def _axes(axis: Axis | int) -> str:
    if axis is None:
        return "every entry"
    return f"axis {np.ravel(axis)[0]}" if np.size(axis) == 1 else f"axes {axis}"
