"""grad, jacobian and their kin."""

from collections import namedtuple

import numpy as np
import pytest
from numpy.testing import assert_allclose

import tinygrad_edu as tg
from tinygrad_edu import Value, grad

A = np.array([[1.0, 2.0, 0.0], [3.0, -1.0, 4.0]])


def test_nested_derivatives_do_not_confuse_their_variables():
    assert grad(lambda x: x * grad(lambda y: x + y)(1.0))(1.0) == 1
    assert grad(lambda x: x * grad(lambda y: x * y)(1.0))(1.0) == 2
    assert grad(lambda x: grad(lambda y: x * y)(x))(3.0) == 1


def test_any_order():
    f = np.sin
    for expected in (np.cos(1), -np.sin(1), -np.cos(1), np.sin(1), np.cos(1)):
        f = grad(f)
        assert f(1.0) == pytest.approx(expected)


def test_nested_containers_come_back_as_they_went():
    Pair = namedtuple("Pair", "a b")
    params = {"w": np.array([1, 2]), "rest": [Pair(3.0, 4.0), [5.0, 6.0]]}
    g = grad(lambda p: (p["w"] ** 2).sum() + p["rest"][0].a * p["rest"][1][1])(params)
    assert_allclose(g["w"], [2, 4])
    assert g["rest"] == [Pair(6, 0), [0, 3]]


def test_argnums_and_aux():
    def f(a, b):
        return a * b**2, {"b": b}

    (value, aux), grads = tg.value_and_grad(f, (1, 0), has_aux=True)(2, 3)
    assert (value, aux, grads) == (18, {"b": 3}, (12, 9))
    assert type(aux["b"]) is np.float64


def test_a_result_that_depends_on_an_outer_value_is_a_value():
    w = Value(3.0)
    slope = grad(lambda x: w * w * x)(1.0)
    assert w.grad == 0
    slope.backward()
    assert w.grad == 6
    with tg.no_grad():
        assert type(grad(lambda x: w * x)(1.0)) is np.float64


def test_jacobian_hessian_jvp_and_vjp_of_a_linear_map():
    x, v, u = np.array([1.0, 2.0, 3.0]), np.array([1.0, 0.0, -2.0]), np.array([2.0, 5.0])
    assert_allclose(tg.jacobian(lambda x: A @ x)(x), A)
    assert_allclose(tg.jacobian(lambda x: A @ x)(x.tolist()), A)
    assert_allclose(tg.hessian(lambda x: ((A @ x) ** 2).sum() / 2)(x), A.T @ A)
    assert_allclose(tg.jvp(lambda x: A @ x, (x,), (v,))[1], A @ v)
    assert_allclose(tg.vjp(lambda x: A @ x, x)[1](u)[0], A.T @ u)


def test_forward_mode_nests():
    def rate(x):
        return tg.jvp(lambda y: y**3, (x,), (x,))[1]  # 3 x**3

    assert grad(rate)(2.0) == 36
    assert tg.jvp(rate, (2.0,), (1.0,))[1] == 36
    assert tg.jvp(lambda a, b: {"p": a * b, "c": 1.0}, (2, 3), (1, 10))[1] == {"p": 23, "c": 0}


def test_float32_is_kept_to_second_order():
    assert tg.hessian(lambda x: np.tanh(A @ x).sum())(np.ones(3, np.float32)).dtype == np.float32


def test_results_are_the_callers_to_change():
    a, b = grad(lambda a, b: (a + b).sum(), (0, 1))(np.ones(2), np.ones(2))
    a *= 2
    assert_allclose(b, [1, 1])


@pytest.mark.parametrize(
    ("call", "advice"),
    [
        (lambda: grad(np.exp)(np.ones(2)), "jacobian"),
        (lambda: grad(lambda x: (x, x))(1.0), "has_aux"),
        (lambda: grad(lambda x: None)(1.0), "return"),
        (lambda: grad(np.exp, 1)(1.0), "argnums"),
        (lambda: tg.jvp(np.exp, 1.0, 1.0), "tuple"),
        (lambda: tg.gradients(Value(1.0), [np.ones(2)]), r"Value\(\.\.\.\)"),
    ],
)
def test_mistakes_get_advice(call, advice):
    with pytest.raises((TypeError, ValueError), match=advice):
        call()
