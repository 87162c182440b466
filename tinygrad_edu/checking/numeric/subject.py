"""The function under `gradcheck`: calling it at other numbers, and leaving no trace of that."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from itertools import accumulate
from typing import Any

import numpy as np

from ...data import as_array
from ...engine import (
    Call,
    Value,
    as_value,
    between,
    borrowed,
    by_age,
    differentiate,
    gradients,
    history,
    move,
    raw,
    require_values,
    run_rules,
    tick,
    youngest_first,
)
from ...ops import Array, Function, Op, Shape
from ...trees import flatten, flatten_like, tree_map
from ..report import listing

REFUSALS = (IndexError, TypeError, ValueError, ArithmeticError)  # how f may object to its numbers
ONE_AT_A_TIME = "write gradcheck(lambda *p: f(*p)[0], ..., grad=lambda *p: f(*p)[1])"


def _accepts(f: Function, count: int) -> bool:
    if isinstance(f, np.ufunc):  # one more argument would be taken for `out`
        return count == f.nin
    try:
        inspect.signature(f).bind(*range(count))
    except TypeError:
        return False
    except ValueError:  # a built-in function that does not say
        pass
    return True


def _argument_names(f: Function, count: int) -> list[str]:
    parameters = inspect.signature(f).parameters.values() if inspect.isfunction(f) else []
    names = [p.name for p in parameters if p.kind <= p.POSITIONAL_OR_KEYWORD]
    return [names[i] if i < len(names) else f"input {i + 1}" for i in range(count)]


def _paths(name: str, tree: Any) -> list[str]:
    if isinstance(tree, Value):
        return [tree.label or name]
    items = tree.items() if isinstance(tree, dict) else enumerate(tree or ())
    return [path for key, x in items for path in _paths(f"{name}[{key!r}]", x)]


def uneven(rng: np.random.Generator, shape: Shape) -> Array:
    """Random numbers of either sign, none of them so small as to hide what it multiplies."""
    return rng.uniform(0.5, 1.5, shape) * rng.choice([-1, 1], shape)


class Inputs:
    """Every array in f's arguments, as a leaf that can be moved."""

    def __init__(self, given: tuple[object, ...], names: list[str]) -> None:
        self.given, self.argument_names = given, names
        self.tree = tree_map(self._leaves_of, given)  # nested as the gradients are
        self.names: dict[Value, str] = {}  # a Value that is given twice is checked once
        for name, x, tree in zip(names, given, self.tree):
            paths = _paths(name, tree)
            if hasattr(x, "named_parameters"):
                known = {leaf: path for path, leaf in x.named_parameters()}
                paths = [known[leaf] for leaf in tree]
            self.names.update(zip(flatten(tree), paths))
        self.leaves = list(self.names)
        if not any(leaf.size for leaf in self.leaves):
            raise ValueError("gradcheck has no numbers to vary: write gradcheck(f, x)")
        require_values(Value(0), *self.leaves)

    @staticmethod
    def _leaves_of(x: Any) -> Any:
        if hasattr(x, "parameters"):
            return list(x.parameters())
        return x if isinstance(x, Value) else Value(x)

    def arguments(self, plain: bool, instead: Mapping[Value, Array] = {}) -> Any:
        """What to call f with. With `plain`, what was given as numbers goes as fresh arrays."""
        mine = iter(flatten_like(self.given, self.tree))

        def argument(x: Any) -> Any:
            leaf = next(mine)
            return x if lives(x) else instead.get(leaf, leaf.numbers.copy() if plain else leaf)

        return tree_map(argument, self.given)

    def needed_whole(self, f: Function, plain: bool) -> list[str]:
        """The inputs that f accepts as the integers that they were, but not as real numbers."""
        pairs = zip(flatten(self.given), flatten_like(self.given, self.tree))
        whole = {leaf: x for x, leaf in pairs if not lives(x) and as_array(x).dtype.kind in "biu"}

        def works(instead: Mapping[Value, Array]) -> bool:
            try:
                f(*self.arguments(plain, instead))
            except REFUSALS:
                return False
            return True

        if not whole or not works(whole):
            return []
        return [self.names[x] for x in whole if not works(whole | {x: x.numbers.copy()})]

    @contextmanager
    def borrowed(self) -> Iterator[None]:
        """Hold the leaves in float64 for a while, then put back exactly what they held."""
        with borrowed(self.leaves):
            for leaf in self.leaves:
                move(leaf, leaf.numbers.astype(np.float64))
            yield


def lives(x: object) -> bool:
    """Whether x is a Value or a model: something that f can reach without being handed it."""
    return isinstance(x, Value) or hasattr(x, "parameters")


def bind(f: Function, given: tuple[object, ...], plain: bool) -> tuple[Inputs, Callable[[], Any]]:
    """The inputs, and a function of no arguments that runs f on whatever they hold just then."""
    if not callable(f):
        raise TypeError(
            "gradcheck runs a function many times, so it needs the function and not its result: "
            "write gradcheck(lambda w: ..., w)"
        )
    inputs = Inputs(given, _argument_names(f, len(given)))

    def run() -> Any:
        try:
            return f(*inputs.arguments(plain))
        except REFUSALS as error:
            if names := listing(inputs.needed_whole(f, plain)):
                raise TypeError(
                    f"f needs whole numbers in {names}, but gradcheck varies every input as a real "
                    "number. Leave labels and indices out of the inputs, and let f close over "
                    "them: gradcheck(lambda W: loss(W, X, y), W)"
                ) from error
            raise

    if _accepts(f, len(given)) or not _accepts(f, 0):
        return inputs, run
    if not all(map(lives, flatten(given))):
        raise TypeError("f takes no arguments, so it cannot see plain inputs vary: pass them in")
    return inputs, f


class Subject:
    """f at the point of the check, with its outputs in one row and a random weight for each.

    What is differentiated is the weighted sum. A plain sum would accept a softmax rule that
    returns zeros, and a weight of 1 on a lone output would accept a rule that forgets g.
    """

    def __init__(self, run: Callable[[], Any], inputs: Inputs, rng: np.random.Generator) -> None:
        self.run, self.inputs = run, inputs
        self.point = {leaf: leaf.numbers for leaf in inputs.leaves}
        start = tick()
        self.result = run()
        self.row = _in_a_row(self.result)
        self.numbers = raw(self.row)
        kinds = [as_array(raw(y)).dtype for y in flatten(self.result)]
        self.eps = np.finfo(np.float32 if np.float32 in kinds else np.float64).eps
        self.weights = uneven(rng, self.row.shape)
        if self.row.size == 1:
            self.weights = -abs(self.weights)
        self.order = between(youngest_first(self.row), inputs.leaves)
        old = [call for node in self.order if by_age(node) < start and (call := node.call)]
        if any(call.inputs[i] in self.order for call in old for i in call.parents):
            raise ValueError(
                "f uses a Value that was computed from an input before the check, and so stays "
                "put when that input moves: compute it inside f"
            )
        self.float32_gradient = False  # a hand-written one may be, and is then less exact

    def _place(self, leaf: Value | None, shift: Array | float) -> None:
        for x, data in self.point.items():
            move(x, data + shift if x is leaf else data)

    def changes(self, leaf: Value | None = None, shift: Array | float = 0) -> Array:
        """How the outputs change when one leaf is shifted."""
        self._place(leaf, shift)
        numbers = _joined(*flatten(self.run()))
        if numbers.shape != self.numbers.shape:
            return np.full(self.numbers.shape, np.nan)
        return numbers - self.numbers

    def ignores(self, leaf: Value) -> bool:
        """Whether f stays the same however far a leaf moves. A dead ReLU does not."""
        if leaf in self.order:
            return False
        x = self.point[leaf]
        spread = uneven(np.random.default_rng(0), x.shape) * (abs(x) + 1)
        shifts = [1e-5 * spread, -2 * x, 10 * spread, -10 * spread]
        try:
            return not any(self.changes(leaf, shift).any() for shift in shifts)
        except REFUSALS:  # to object to the numbers, it must have read them
            return False

    def returns_gradients(self) -> bool:
        """Whether f's result looks like (loss, gradients)."""
        if not isinstance(self.result, tuple | list):
            return False
        shapes = [np.shape(y) for y in flatten(self.result)]
        return shapes == [(), *(leaf.shape for leaf in self.inputs.leaves)]

    def reverse_mode(self) -> list[Array]:
        """Each leaf's gradient, by the engine."""
        grads = differentiate(self.order, self.weights, self.inputs.leaves)
        return [grads.get(leaf, np.zeros(leaf.shape)) for leaf in self.inputs.leaves]

    def by_hand(self, grad: Function) -> list[Array]:
        """Each leaf's gradient, by the user's own function."""
        self.changes()  # back to the point; a hand-written layer may remember its last input
        arguments, scale = tree_map(_as_numbers, self.inputs.arguments(plain=True)), self.weights[0]
        if self.returns_gradients() and _accepts(grad, len(arguments)):
            raise TypeError(
                f"f returns (loss, gradients), but must return the loss alone: {ONE_AT_A_TIME}"
            )
        if self.row.size == 1 and _accepts(grad, len(arguments)):
            result = grad(*arguments)
        elif self.row.size == 1 and _accepts(grad, 0):
            result = grad()
        elif _accepts(grad, len(arguments) + 1):
            ends = np.cumsum([np.size(y) for y in flatten(self.result)])
            parts = iter(np.split(self.weights.copy(), ends))
            g = tree_map(lambda y: next(parts).reshape(np.shape(y))[()], self.result)
            result, scale = grad(g, *arguments), 1
        else:
            raise TypeError(
                "grad must take f's arguments. Where f returns several numbers it must take the "
                "incoming gradient before them: grad=lambda g, x: ..."
            )
        grads = self._by_leaf(result)
        self.float32_gradient = any(g.dtype == np.float32 for g in grads.values())
        return [scale * grads[leaf].astype(float) for leaf in self.inputs.leaves]

    def _by_leaf(self, result: Any) -> dict[Value, Array]:
        """What a hand-written gradient returned, matched to the inputs."""
        tree = self.inputs.tree
        if len(tree) == 1:  # its gradient may come bare, or as a tuple of one
            is_tuple = isinstance(tree[0], Value) and type(result) is tuple
            is_vector = is_tuple and tree[0].ndim == 1 and all(map(np.isscalar, result))
            result = result if is_tuple and not is_vector else [result]
        count = len(result) if isinstance(result, tuple | list) else 1
        if count != len(tree):
            raise ValueError(
                f"grad must return one gradient for each input, in order "
                f"({listing(self.inputs.argument_names)}), but it returned {count}. Return no loss "
                "with them, and let f close over any input that needs no gradient"
            )
        try:
            found = flatten_like(tree, result)
        except ValueError as error:
            raise ValueError(f"grad must nest its gradients as the inputs are: {error}") from None
        return dict(zip(flatten(tree), (as_array(raw(g)) for g in found)))

    def round_off(self, moved: Array) -> float:
        """How far rounding could move the weighted sum of the chosen outputs.

        Each node is rounded in its last digit, and its gradient says what that does to the sum.
        """
        weights = self.weights * moved
        grads = differentiate(self.order, weights, [])
        sizes = [
            np.finfo(x.numbers.dtype).eps * np.nansum(abs(g * raw(x))) for x, g in grads.items()
        ]
        sizes.append(self.last_digit(moved))
        return float(np.linalg.norm([size for size in sizes if np.isfinite(size)]))

    def last_digit(self, moved: Array) -> float:
        """The part of `round_off` that comes from rounding the outputs themselves."""
        return float(self.eps * abs(self.weights * self.numbers)[moved].sum())

    def switches(self, leaf: Value, shift: Array) -> bool:
        """Whether a max, a relu or their like changes its choice within this shift either way."""
        choices = []
        for sign in (-1, 0, 1):
            self._place(leaf, sign * shift)
            calls = [node.call for node in youngest_first(_in_a_row(self.run()))]
            choices.append([_chosen(call) for call in calls if call and call.op.selects])
        return not choices[0] == choices[1] == choices[2]

    def deaf_rule(self) -> str:
        """Words for a user's rule that is not in proportion to the incoming gradient, if any."""
        for call in (x.call for x in self.order if x.call and not x.call.op.builtin):
            g = uneven(np.random.default_rng(0), call.output.shape)
            shares = (
                run_rules(call.op, call.parents, k * g, call.output, *call.args) for k in (1, -2)
            )
            for once, other in zip(*shares):
                if not np.allclose(other, np.multiply(-2, once), 1e-4, 1e-12, equal_nan=True):
                    how = "ignores" if np.array_equal(once, other) else "is not in proportion to"
                    return (
                        f"the rule of {call.op.name!r} {how} g, the incoming gradient: return g "
                        "times the slope"
                    )
        return ""

    def corners(self) -> list[str]:
        """The operations in f that have a kink or a jump somewhere."""
        ops = [node.call.op for node in history(self.row) if node.call]
        return list(dict.fromkeys(op.name for op in ops if op.kinked))

    def gradient(self) -> list[Value]:
        """The gradient, recorded: the function to check for the next order of derivative."""
        weights = self.weights if self.row.size > 1 else np.ones(1)
        return gradients(_in_a_row(self.run()), self.inputs.leaves, weights)


def _as_numbers(x: object) -> object:
    return raw(x).copy() if isinstance(x, Value) else x


def _chosen(call: Call) -> list[bytes]:
    slopes = run_rules(call.op, call.parents, np.ones_like(call.output), call.output, *call.args)
    return [np.asarray(slope != 0).tobytes() for slope in slopes]


def _joined(*outputs: Array) -> Array:
    return np.concatenate([np.ravel(as_array(raw(y))) for y in outputs], dtype=float)


def _part(start: int, end: int, i: int, g: Array, y: Array, *outputs: Array) -> Array:
    return g[start:end].reshape(outputs[i].shape)


def _in_a_row(result: object) -> Value:
    """All the outputs as one vector. Not by `ravel`: its rule may be the one that is wrong."""
    if result is None:
        raise TypeError("the function returned None: return what is to be differentiated")
    outputs = [as_value(y) for y in flatten(result)]
    ends = [0, *accumulate(y.size for y in outputs)]
    if not ends[-1]:
        raise ValueError("the function returned no numbers, so there is nothing to check")
    rules = [partial(_part, ends[i], ends[i + 1], i) for i in range(len(outputs))]
    return as_value(Op("outputs", _joined, *rules)(*outputs))
