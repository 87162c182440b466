"""Derivatives of functions, in JAX's conventions. All are built on one reverse pass.

Arrays go in and arrays come out. Where a result depends on a Value from outside the function it
comes out as a Value, which is what lets these nest to any depth.
"""

from collections.abc import Sequence
from functools import wraps
from typing import Any, TypeVar, cast

import numpy as np

from ..data import as_floats
from ..engine import (
    Node,
    Order,
    Value,
    as_value,
    between,
    complaints,
    differentiate,
    filled,
    history,
    new,
    raw,
    recording,
    seed_for,
    seed_node,
    setting,
    tick,
    tracing,
    transforming,
    users,
    warn,
    youngest_first,
)
from ..ops import Function, Operand, elementwise, shapes
from ..trees import Tree, flatten, flatten_like, tree_map, unflatten
from .rows import jacobian_rows

Argnums = int | Sequence[int]
F = TypeVar("F", bound=Function)


class _Run:
    """One run of f, recorded, from which any number of backward passes can be made."""

    def __init__(self, f: Function, inputs: Tree, has_aux: bool = False) -> None:
        self.start, self.inputs = tick(), inputs
        with setting(recording, True), setting(transforming, True):
            # Fresh nodes, so that x the argument is not confused with the same x closed over.
            self.given = flatten(inputs)
            self.leaves = [_fresh(x) for x in self.given]
            self.result = f(unflatten(inputs, self.leaves))
            self.aux = None
            if has_aux:
                if not isinstance(self.result, tuple | list) or len(self.result) != 2:
                    raise TypeError("with has_aux=True the function must return (output, aux)")
                self.result, self.aux = self.result
            if self.result is None:
                raise TypeError("the function returned None: return what is to be differentiated")
            self.outputs = [as_value(y) for y in flatten(self.result)]
        if list in map(type, self.given):
            lists = [x for x, given in zip(self.leaves, self.given) if type(given) is list]
            _refuse_list_arithmetic(lists, self.outputs)
        self.orders: list[Order] = [youngest_first(y) for y in self.outputs]
        self.nested = any(map(self._from_outside, self.orders))
        if self.nested:
            self.orders = [between(order, self.leaves) for order in self.orders]

    def _from_outside(self, order: Order) -> bool:
        oldest = next(reversed(order))
        outside = oldest.serial < self.start and oldest.differentiable
        return bool(tracing.get()) or (outside and recording.get())

    def hand_back(self, tree: Tree) -> Tree:
        """Values that depend on an outer Value stay so; the others become arrays."""

        def convert(x: object) -> object:
            if not isinstance(x, Value) or self._from_outside(youngest_first(x)):
                return x
            return x.current().copy()

        return tree_map(convert, tree)

    def value(self) -> Tree:
        """What f returned."""
        plain = [y if self.nested else y.current().copy() for y in self.outputs]
        return unflatten(self.result, plain)

    def pull(self, k: int, seed: object) -> list[Any]:
        """Each leaf's gradient, given that of output k."""
        y, order = self.outputs[k], self.orders[k]
        if not self.nested and not isinstance(seed, Value):
            grads = differentiate(order, seed_for(y, seed), self.leaves)
            found = [grads[x] if x in grads else np.zeros_like(x.numbers)[()] for x in self.leaves]
            return [g if g.flags.writeable or not g.ndim else g.copy() for g in found]
        with setting(recording, True):
            grads = differentiate(order, seed_node(y, seed), self.leaves)
            return [as_value(grads[x]) if x in grads else filled(x, 0) for x in self.leaves]

    def pull_all(self, seeds: Sequence[object]) -> list[Operand]:
        """Each leaf's gradient, given those of all the outputs."""
        shares = [self.pull(k, seed) for k, seed in enumerate(seeds)]
        return [sum(gs[1:], gs[0]) for gs in zip(*shares)]

    def like_inputs(self, grads: list[Operand]) -> Tree:
        """Gradients nested as the inputs were; a list of numbers gets a list back."""
        if list in map(type, self.given):
            grads = [_as_list(g) if type(x) is list else g for x, g in zip(self.given, grads)]
        return unflatten(self.inputs, grads)


def _refuse_list_arithmetic(lists: list[Value], outputs: list[Value]) -> None:
    """A list of numbers is taken as one array. But `+` joins lists, and `2 * p` repeats one."""
    used = users(history(*outputs))
    for node in (user for x in lists for user in used.get(x, ())):
        call: Any = node.call
        literal = any(type(getattr(x, "source", None)) is list for x in call.inputs)
        # Were the result meant as an array, more would be done with it than to take it apart.
        only_taken_apart = used[node] and all(_is_an_item(x) for x in used[node])
        if call.op is elementwise.add:
            both = all(isinstance(x, Node) and x in set(lists) for x in call.inputs)
            ambiguous = literal or (both and only_taken_apart)
        else:
            repeats = call.op is elementwise.multiply and int in map(type, call.inputs)
            ambiguous = repeats and only_taken_apart
        if ambiguous:
            raise TypeError(
                "a list of numbers is differentiated as one array, so + and * on it do not join "
                "or repeat as they do on a list. To join, write [1.0, *p]; for arithmetic, pass "
                "np.array(p)"
            )


def _is_an_item(node: Node) -> bool:
    return bool(node.call and node.call.op is shapes.index and type(node.call.args[1]) is int)


def _as_list(g: Operand) -> Tree:
    return [_as_list(row) for row in g] if g.ndim else g


def _fresh(x: object) -> Value:
    if not isinstance(x, Value):
        return new(Value, as_floats(x))  # a copy, since f may keep it while x moves on
    return elementwise.identity(x) if x.differentiable else Value(x)


def one_warning(transform: F) -> F:
    """However many passes meet a NaN, warn once, and only if one reaches the result."""

    @wraps(transform)
    def quietly(*args: object, **kwargs: object) -> Tree:
        if complaints.get() is not None:
            return transform(*args, **kwargs)
        waiting: list[str] = []
        with setting(complaints, waiting):
            result = transform(*args, **kwargs)
        if waiting:
            arrays = [np.asarray(raw(x)) for x in flatten(result)]
            if not all(np.isfinite(x).all() for x in arrays if x.dtype.kind == "f"):
                warn(waiting[0], RuntimeWarning)
        return result

    return cast(F, quietly)


def _run(
    f: Function, argnums: Argnums, has_aux: bool, args: Sequence[Tree], kwargs: dict[str, object]
) -> _Run:
    """Run f, treating the arguments at `argnums` as the inputs."""
    if argnums == 0 and args:
        return _Run(lambda x: f(x, *args[1:], **kwargs), args[0], has_aux)
    argnums = int(argnums) if isinstance(argnums, np.integer) else argnums
    chosen = [argnums] if isinstance(argnums, int) else list(argnums)
    if not all(-len(args) <= i < len(args) for i in chosen):
        raise TypeError(f"argnums={argnums} needs more positional arguments than {len(args)}")
    chosen = [i % len(args) for i in chosen]
    if len(set(chosen)) < len(chosen):
        raise ValueError(f"argnums={argnums} names an argument twice: name each once")

    def of_inputs(inputs: Tree) -> Tree:
        given = dict(zip(chosen, [inputs] if isinstance(argnums, int) else inputs))
        return f(*(given.get(i, x) for i, x in enumerate(args)), **kwargs)

    inputs = args[argnums] if isinstance(argnums, int) else tuple(args[i] for i in chosen)
    return _Run(of_inputs, inputs, has_aux)


def value_and_grad(f: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    """A function that returns f's value and its gradient for the arguments at `argnums`.

    With `has_aux`, f returns `(value, aux)` and the result is `((value, aux), gradient)`.

    >>> value, slope = value_and_grad(lambda x: x**3)(2.0)
    >>> print(value, slope)
    8.0 12.0
    """

    return _gradient(f, argnums, has_aux, with_value=True)


def _gradient(f: Function, argnums: Argnums, has_aux: bool, with_value: bool) -> Function:
    @wraps(f, updated=())
    @one_warning
    def gradient(*args: object, **kwargs: object) -> Tree:
        run = _run(f, argnums, has_aux, args, kwargs)
        if isinstance(run.result, (tuple, list, dict)):
            raise TypeError("grad needs one number back: use has_aux=True for more, or jacobian")
        grads = run.like_inputs(run.pull(0, None))
        if not has_aux:
            return (run.value(), grads) if with_value else grads
        aux = run.hand_back(run.aux)
        return ((run.value(), aux), grads) if with_value else (grads, aux)

    return gradient


def grad(f: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    """A function that returns f's gradient, or with `has_aux` the pair `(gradient, aux)`.

    >>> print(grad(grad(lambda x: x**3))(2.0))
    12.0
    """
    return _gradient(f, argnums, has_aux, with_value=False)


def jacobian(f: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    """A function that returns every derivative of f: the output's axes, then the input's.

    All its rows go back together, in one backward pass.

    >>> jacobian(lambda x: x**2)([1.0, 3.0])
    array([[2., 0.],
           [0., 6.]])
    """

    @wraps(f, updated=())
    @one_warning
    def derivatives(*args: object, **kwargs: object) -> Tree:
        run = _run(f, argnums, has_aux, args, kwargs)
        blocks = []
        for k, y in enumerate(run.outputs):
            if y.ndim:
                rows = jacobian_rows(y, run.orders[k], run.leaves, run.nested)
                block = [c.reshape(y.shape + x.shape) for c, x in zip(rows, run.leaves)]
            else:
                block = run.pull(k, None)
            blocks.append(unflatten(run.inputs, block))
        result = unflatten(run.result, blocks)
        return (result, run.hand_back(run.aux)) if has_aux else result

    return derivatives


def hessian(f: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    """A function that returns f's second derivatives: the Jacobian of its gradient.

    >>> hessian(lambda w: w[0] ** 2 * w[1])([1.0, 3.0])
    array([[6., 2.],
           [2., 0.]])
    """
    return jacobian(jacobian(f, argnums, has_aux), argnums, has_aux)


def vjp(f: Function, *primals: Tree, has_aux: bool = False) -> tuple[Tree, ...]:
    """f's value, and a function from the output's gradient to a tuple of the inputs' gradients.

    >>> y, pull_back = vjp(np.square, np.array([1.0, 3.0]))
    >>> pull_back([1.0, 10.0])
    (array([ 2., 60.]),)
    """
    run = _Run(lambda inputs: f(*inputs), primals, has_aux)

    @one_warning
    def pull_back(seed: Tree) -> Tree:
        return run.like_inputs(run.pull_all(flatten_like(run.result, seed)))

    return (run.value(), pull_back, *([run.hand_back(run.aux)] if has_aux else []))


@one_warning
def jvp(f: Function, primals: Tree, tangents: Tree, has_aux: bool = False) -> tuple[Tree, ...]:
    """f's value, and its rate of change as the arguments `primals` move along `tangents`.

    A backward pass is linear in its seed, so differentiating it by the seed runs it forwards.

    >>> y, rate = jvp(lambda x: x**3, (2.0,), (0.5,))
    >>> print(y, rate)
    8.0 6.0
    """
    if not isinstance(primals, tuple | list) or not isinstance(tangents, tuple | list):
        raise TypeError("jvp takes a tuple of arguments and one of tangents: jvp(f, (x,), (v,))")
    primals = tuple(primals)
    directions = flatten_like(primals, tangents)
    run = _Run(lambda inputs: f(*inputs), primals, has_aux)
    turned = _Run(run.pull_all, tuple(np.ones_like(y.numbers) for y in run.outputs))
    turned.nested = run.nested  # f's own graph does not count as outside
    turned.orders = [between(order, turned.leaves) for order in turned.orders]
    rates = unflatten(run.result, turned.pull_all(directions))
    return (run.value(), rates, *([run.hand_back(run.aux)] if has_aux else []))
