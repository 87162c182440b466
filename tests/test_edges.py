"""Zeros, ties and overflow, by every route to a gradient."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose

import tinygrad_edu as tg
from tinygrad_edu import Value as V
from tinygrad_edu.ops.reductions import cross_entropy


def by_backward(f, at):
    x = V(at)
    f(x).sum().backward()
    return x.grad


def by_gradients(f, at):
    x = V(at)
    return tg.gradients(f(x).sum(), [x])[0].data


def by_grad(f, at):
    return tg.grad(lambda x: f(x).sum())(np.array(at, float))


def by_jacobian(f, at):
    return tg.jacobian(lambda x: f(x).ravel())(np.array(at, float)).sum(axis=0)


def by_jvp(f, at):
    at = np.array(at, float)
    steps = np.eye(at.size).reshape(at.size, *at.shape)
    return np.reshape([tg.jvp(f, (at,), (v,))[1].sum() for v in steps], at.shape)


ROUTES = pytest.mark.parametrize("route", [by_backward, by_gradients, by_grad, by_jacobian, by_jvp])
root = tg.Op("root", np.sqrt, lambda g, y, x: g / (2 * y))
gappy = np.array([[1.0, 2.0], [np.nan, 5.0]])


def logistic(z):
    return 1 / (1 + np.exp(-z))


EXISTS = {
    "repeated index": (lambda x: x[[2, 0, 2]] * [1, 10, 100], [5, 6, 7], [10, 0, 101]),
    "branch not taken": (lambda x: np.where(x > 0, np.sqrt(x), 2 * x), [-4, 9], [2, 1 / 6]),
    "user's branch": (lambda x: np.where(x > 0, root(x), 2 * x), [-4, 9], [2, 1 / 6]),
    "entry not indexed": (lambda x: np.log(x)[1:], [0, 2], [0, 0.5]),
    "entry masked out": (lambda x: np.log(x)[x > 0], [-1, 2], [0, 0.5]),
    "loser of a maximum": (lambda x: np.maximum(np.sqrt(x), 1), [0, 4], [0, 0.25]),
    "loser of a max": (lambda x: np.sqrt(x).max(), [0, 4], [0, 0.25]),
    "root of relu": (lambda x: np.sqrt(x.relu()), [-1, 4], [0, 0.25]),
    "missing row": (lambda w: np.where([True, False], gappy @ w, 0), [1, 1], [1, 2]),
    "broadcast branch": (lambda s: np.where([True, False], s * gappy[:, 0], 0), 3, 1),
    "logistic": (logistic, [-800, 0, 800], [0, 0.25, 0]),
    "logistic as a power": (lambda z: (1 + np.exp(-z)) ** -1, [-1e6, 0], [0, 0.25]),
    "swish": (lambda z: z / (1 + np.exp(-z)), [-800, 0, 800], [0, 0.5, 1]),
    "powers at zero": (lambda x: x ** [0, 1, 2], 0, 1),
    "zeroth power": (lambda x: x**0, 0, 0),
    "power of zero": (lambda p: 0**p, 2, 0),
    "negative square": (lambda x: x**2, -3, -6),
    "norm squared": (lambda x: np.linalg.norm(x) ** 2, [0, 0], [0, 0]),
    "no spread": (np.std, [2, 2], [0, 0]),
    "product": (np.prod, [5, 0, 7], [0, 35, 0]),
    "tie": (np.max, [4, 4, 1], [0.5, 0.5, 0]),
    "relu": (lambda x: x.relu(), 0, 0),
    "abs": (abs, 0, 0),
    "softplus": (lambda x: x.softplus(), [0, 900], [0.5, 1]),
    "cross-entropy": (lambda z: cross_entropy(z, np.array(1)), [900, 0], [1, -1]),
    "singular det": (np.linalg.det, [[1, 2], [2, 4]], [[4, -2], [-2, 1]]),
}


@ROUTES
@pytest.mark.parametrize("case", EXISTS)
def test_a_gradient_that_exists_is_found_without_a_warning(case, route):
    f, at, expected = EXISTS[case]
    assert_allclose(route(f, at), expected, rtol=1e-12)


LOST = {
    "root squared": (lambda x: np.sqrt(x) ** 2, 0, "sqrt"),
    "naive softplus": (lambda x: np.log(1 + np.exp(x)), 800, "exp"),
    "log of a negative": (np.log, -4, "log"),
    "hidden by relu": (lambda x: np.log(x).relu(), -4, "log"),
    "two poles": (lambda x: 1 / (1 / x), 0, "divide"),
    "log of logistic": (lambda z: np.log(logistic(z)), -800, "log"),
    "slow growth": (lambda x: 1 / np.log(1 + np.exp(x)), 800, "exp"),
}


@ROUTES
@pytest.mark.parametrize("case", LOST)
def test_a_gradient_that_is_lost_is_nan_with_one_warning(case, route):
    f, at, culprit = LOST[case]
    with pytest.warns(RuntimeWarning, match=f"began at {culprit}") as caught:
        assert np.isnan(route(f, at))
    assert len(caught) == 1


def test_the_warning_names_operation_label_and_input():
    x = V([4.0, -9.0], label="x")
    r = np.sqrt(x)
    r.label = "r"
    with pytest.warns(RuntimeWarning, match=r"sqrt 'r', with input x = -9 \(entry \[1\]\)") as seen:
        ((r + 1) ** 2).sum().backward()
    assert seen[0].filename == __file__
    assert x.grad[0] == 1.5


def test_second_derivatives_keep_the_edges():
    branch = tg.hessian(lambda x: np.where(x > 0, np.sqrt(x), x**2).sum())([-4.0, 4.0])
    assert_allclose(branch, [[2, 0], [0, -1 / 32]])
    assert_allclose(tg.hessian(lambda z: logistic(z).sum())([-800.0, 0.0]), 0, atol=1e-16)
    assert_allclose(tg.hessian(np.prod)([5.0, 0.0, 0.0]), [[0, 0, 0], [0, 0, 5], [0, 5, 0]])
    assert tg.grad(tg.grad(lambda x, p: x**p), 1)(2.0, V(0.0)).item() == 0.5
    with warnings.catch_warnings(action="ignore"):
        assert np.isnan(tg.grad(tg.grad(np.log))(-4.0))


def test_a_jacobian_keeps_an_infinity_in_its_own_entry():
    with pytest.warns(RuntimeWarning, match="infinite"):
        assert_allclose(tg.jacobian(np.sqrt)([0.0, 4.0]), [[np.inf, 0], [0, 0.25]])


def test_the_hessian_of_a_singular_determinant():
    a = np.arange(1.0, 10).reshape(3, 3) / 10
    assert_allclose(tg.hessian(np.linalg.det)(a)[0, 0, 1:, 1:], [[0.9, -0.8], [-0.6, 0.5]])
