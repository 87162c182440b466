"""Whole programs, against complex steps: Im f(x + ih) / h is the slope, exact to round-off."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from random_graphs import random_graph

import tinygrad_edu as tg


def slope(f, inputs, directions):
    return f(*(x + 1e-30j * v for x, v in zip(inputs, directions))).imag / 1e-30


def directions_for(inputs, rng):
    return [rng.normal(size=x.shape) for x in inputs]


def dot(left, right):
    return sum(np.sum(a * b) for a, b in zip(left, right))


@pytest.mark.parametrize("first", range(0, 300, 50))
def test_every_route_to_the_gradient_agrees_with_a_complex_step(first):
    for seed in range(first, first + 50):
        f, inputs = random_graph(seed)
        v = directions_for(inputs, np.random.default_rng(seed))
        leaves = [tg.Value(x) for x in inputs]
        E = f(*leaves)
        E.backward()
        assert_allclose(E.data, f(*inputs), rtol=1e-12, atol=1e-12, err_msg=f.source)
        routes = [
            dot([x.grad for x in leaves], v),
            dot([g.data for g in tg.gradients(E, leaves)], v),
            dot(tg.grad(f, range(len(inputs)))(*inputs), v),
            tg.jvp(f, inputs, v)[1],
        ]
        assert_allclose(routes, slope(f, inputs, v), rtol=1e-9, atol=1e-11, err_msg=f.source)


def test_second_derivatives_agree_with_differences_of_complex_steps():
    for seed in range(150):
        f, inputs = random_graph(seed)
        rng = np.random.default_rng(seed)
        u, v = directions_for(inputs, rng), directions_for(inputs, rng)
        leaves = [tg.Value(x) for x in inputs]
        curve = tg.gradients(dot(tg.gradients(f(*leaves), leaves), v), leaves)
        ahead, behind = (slope(f, [x + h * d for x, d in zip(inputs, u)], v) for h in (1e-6, -1e-6))
        found = dot([c.data for c in curve], u)
        assert_allclose(found, (ahead - behind) / 2e-6, rtol=1e-6, atol=1e-7, err_msg=f.source)


def test_the_programs_stay_in_their_domain_at_the_corners():
    for seed in range(150):
        f, inputs = random_graph(seed)
        for corner in (np.zeros_like, lambda x: 2 * np.sign(x), lambda x: np.full_like(x, -2)):
            value, grads = tg.value_and_grad(f, range(len(inputs)))(*map(corner, inputs))
            assert np.isfinite(value) and all(np.isfinite(g).all() for g in grads), f.source
