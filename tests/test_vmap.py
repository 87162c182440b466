"""`vmap` is a loop, and a Jacobian is its rows, however they are computed."""

import math
import tracemalloc

import numpy as np
import pytest
from catalogue import CASES
from numpy.testing import assert_allclose
from random_graphs import random_graph

import tinygrad_edu as tg
from tinygrad_edu import Value as V

rng = np.random.default_rng(0)
X, t, w = rng.normal(size=(5, 3)), rng.normal(size=5), rng.normal(size=3)


def loss(w, x, t):
    return (x @ w - t) ** 2 / 2


@pytest.mark.parametrize("case", CASES, ids=str)
def test_every_function_maps_and_has_its_jacobian(case):
    rng = np.random.default_rng(0)
    draws = [case.arrays(rng, (2, 3, 4, 1)) for _ in range(3)]
    for shared in {None, *range(len(draws[0]) if len(draws[0]) > 1 else 0)}:
        cases = [[draws[0][i] if i == shared else x for i, x in enumerate(xs)] for xs in draws]
        expected = [case.reference(*xs) for xs in cases]
        given = [V(xs[0]) if i == shared else np.stack(xs) for i, xs in enumerate(zip(*cases))]
        axes = [None if i == shared else 0 for i in range(len(given))]
        try:
            found = tg.vmap(case.function, axes)(*given)
        except (TypeError, ValueError):  # only where the shape depends on the numbers
            assert "> 0" in case.text
        else:
            assert_allclose(found.data if isinstance(found, V) else found, expected, atol=1e-9)

    which = tuple(range(len(draws[0])))
    y, pull_back = tg.vjp(case.function, *draws[0])
    g = rng.normal(size=np.shape(y))
    for block, expected in zip(tg.jacobian(case.function, which)(*draws[0]), pull_back(g)):
        assert_allclose(np.tensordot(g, block, g.ndim), expected, atol=1e-9)


@pytest.mark.parametrize("case", CASES, ids=str)
def test_every_gradient_maps_twice_over_and_has_its_hessian(case):
    rng = np.random.default_rng(1)
    draws = [case.arrays(rng, (2, 2, 2, 2)) for _ in range(4)]  # equal lengths hide no wrong axis
    if len({np.shape(case.reference(*xs)) for xs in draws}) > 1:
        return
    g, which = rng.normal(size=np.shape(case.reference(*draws[0]))), tuple(range(len(draws[0])))

    def E(*xs):
        return (np.sin(1.0 * case.function(*xs)) * g).sum()

    slopes = tg.grad(E, which)
    grid = [np.moveaxis(np.reshape(xs, (2, 2, *xs[0].shape)), 0, -1) for xs in zip(*draws)]
    found = tg.vmap(tg.vmap(slopes), in_axes=-1)(*grid)
    for block, expected in zip(found, zip(*(slopes(*xs) for xs in draws))):
        assert_allclose(block.reshape(np.shape(expected)), expected, atol=1e-9)

    v = rng.normal(size=draws[0][0].shape)
    bend = tg.grad(lambda *xs: (tg.grad(E)(*xs) * v).sum())(*draws[0])
    assert_allclose(np.tensordot(v, tg.hessian(E)(*draws[0]), v.ndim), bend, atol=1e-8)


@pytest.mark.parametrize("seed", range(40))
def test_random_programs_with_grad_and_jit_in_either_order(seed):
    f, inputs = random_graph(seed)
    cases = np.random.default_rng(seed).uniform(-2, 2, (3, *inputs[0].shape))
    axes = (0, *[None] * (len(inputs) - 1))
    last = len(inputs) - 1
    expected = np.array([tg.grad(f, last)(x, *inputs[1:]) for x in cases])
    each = tg.vmap(tg.grad(f, last), axes)
    for way in (each, tg.jit(each), tg.vmap(tg.jit(tg.grad(f, last)), axes)):
        assert_allclose(way(cases, *inputs[1:]), expected, atol=1e-10)
    weights = np.array([1.0, -2.0, 0.5])
    total = tg.grad(lambda *xs: weights @ tg.vmap(f, axes)(*xs), last)(cases, *inputs[1:])
    scaled = (weights * expected.T).T
    assert_allclose(total, scaled.sum(0) if last else scaled, atol=1e-10)


def test_per_example_gradients_of_a_model_and_their_own_gradient():
    assert_allclose(tg.vmap(tg.grad(loss), (None, 0, 0))(w, X, t), X * (X @ w - t)[:, None])
    v = V(w)
    rows = tg.vmap(lambda x, t: tg.gradients(loss(v, x, t), [v])[0])(X, t)
    rows.sum().backward()
    assert_allclose(v.grad, X.T @ X.sum(1))


def test_axes_nests_and_keywords():
    A = rng.normal(size=(2, 3, 4))
    assert_allclose(tg.vmap(tg.vmap(np.sum, 1), 1, -1)(A), A.sum(0).T)
    pairs = tg.vmap(tg.vmap(np.dot, (None, 0)), (0, None))(X, X)
    assert_allclose(pairs, X @ X.T)
    f = tg.vmap(lambda p, k: {"y": p["x"] @ p["w"] * k, "w": p["w"]}, ({"x": 0, "w": None},))
    found = f({"x": X, "w": w}, k=t)
    assert_allclose(found["y"], X @ w * t)
    assert_allclose(found["w"], np.tile(w, (5, 1)))
    assert tg.vmap(np.sum)(np.empty((0, 3))).shape == (0,)


def test_mapped_indices():
    A, labels = rng.normal(size=(5, 4, 3)), np.array([2, 0, 1, 1, 2])
    table = V(A[0])
    assert_allclose(tg.vmap(lambda k: table[:, k])(labels).data, A[0][:, labels].T)
    assert_allclose(tg.vmap(lambda a, k: a[:, k])(A, labels), A[np.arange(5), :, labels])
    slopes = tg.vmap(tg.grad(lambda z, k: -z.log_softmax()[k]))(X, labels)
    assert_allclose(slopes, np.exp(X) / np.exp(X).sum(1, keepdims=True) - np.eye(3)[labels])


def test_a_users_operation_is_looped_over():
    spread = tg.Op("spread", lambda x: x - x.mean(), lambda g, y, x: g - g.mean())
    assert_allclose(tg.vmap(spread)(X), X - X.mean(1, keepdims=True))
    assert_allclose(tg.jacobian(spread)(w), np.eye(3) - 1 / 3)


def test_an_if_on_a_case_is_refused_and_one_on_a_shared_value_is_not():
    with pytest.raises(TypeError, match=r"inside vmap.*np\.where"):
        tg.vmap(lambda x: x if x > 0 else -x)(t)
    k = V(2.0)
    assert_allclose(tg.vmap(lambda x: x if k > 0 else -x)(t), t)
    with pytest.raises(ValueError, match=r"\[3, 5\]"):
        tg.vmap(loss)(w, X, t)


def test_each_case_gets_its_own_care_at_a_nan():
    slope = tg.grad(lambda x: np.where(x > 0, np.sqrt(x), 2 * x))
    for way in (tg.vmap(slope), tg.jit(tg.vmap(slope))):
        assert_allclose(way(np.array([4.0, -4.0])), [0.25, 2])


def test_no_grad_inside_a_mapped_function_still_stops_the_gradient():
    def f(x):
        with tg.no_grad():
            c = x * x
        return c * x

    assert_allclose(tg.grad(lambda xs: tg.vmap(f)(xs).sum())(t), t**2)


def test_a_large_jacobian_goes_back_in_chunks():
    A = rng.normal(size=(1000, 2)) / 2

    def f(x):
        h = A @ x
        for _ in range(60):
            h = h + 0.0
        return (h * np.ones((4, 1))).sum(0)

    tracemalloc.start()
    found = tg.jacobian(f)(np.ones(2))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_allclose(found, 4 * A)
    assert peak < 40e6


@pytest.mark.parametrize("compiled", [lambda f: f, tg.jit])
def test_a_users_rule_that_needs_bare_numbers_gives_a_first_derivative(compiled):
    sine = tg.Op("sine", np.sin, lambda g, y, x: g * math.cos(x))
    slopes = compiled(tg.vmap(tg.grad(lambda x: 3 * sine(x))))
    for x in np.array([[1.0, 2.0], [3.0, 4.0]]):
        assert_allclose(slopes(x), 3 * np.cos(x))
    with pytest.raises(TypeError, match=r"not math\.sin"):
        compiled(tg.vmap(tg.hessian(sine)))(x)


@pytest.mark.parametrize("compiled", [lambda f: f, tg.jit, tg.vmap])
def test_an_update_in_place_that_would_be_lost_is_refused(compiled):
    def clipped(x):
        grads = [2 * x]
        for g in grads:
            g /= np.linalg.norm(g)
        return grads[0]

    def total(x):
        h = 2 * x
        h += x
        return h

    X = np.arange(1.0, 13.0).reshape(2, 2, 3)
    with pytest.raises(TypeError, match="h = h \\+ 1"):
        compiled(tg.vmap(clipped))(X)
    assert_allclose(compiled(tg.vmap(total))(X), 3 * X)


def test_a_running_total_may_come_back_in_any_form():
    def f(x):
        h = np.where(x > 0, np.log(x), 0)
        h += x
        return [h[0], h[1]], {"none": None}

    (first, second), rest = tg.vmap(f)(np.array([[1.0, 0.0], [-2.0, 1.0]]))
    assert_allclose([first, second], [[1, -2], [0, 1]])
    assert rest == {"none": None}
