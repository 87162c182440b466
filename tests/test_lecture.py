"""The engine against the lecture. Each test states a formula, writes it out by hand, and compares.

Nothing on the "by hand" side uses the engine. Every neuron is built twice, from scalar Values and
from arrays, and the logistic both from exp, add and divide and as the built-in operation.
"""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose

from tinygrad_edu import Value


def numbers(*shape):
    return arrays(float, shape, elements=st.floats(-2, 2), fill=st.nothing())


@st.composite
def datasets(draw):
    """Inputs X with one row for each case, weights w, a bias b and targets t."""
    cases, inputs = draw(st.integers(1, 5)), draw(st.integers(1, 4))
    return draw(st.tuples(numbers(cases, inputs), numbers(inputs), numbers(), numbers(cases)))


def scalars(array):
    """A NumPy array of separate scalar Values, as a micrograd program would hold them."""
    held = np.empty(np.shape(array), object)
    for place in np.ndindex(held.shape):
        held[place] = Value(array[place])
    return held[()]


def each(function, x):
    """Apply a function of one Value to an array Value, or to each of an array of scalar Values."""
    return function(x) if isinstance(x, Value) else np.frompyfunc(function, 1, 1)(x)


def plus(z, b):
    return each(lambda z: z + b, z)


def grad(x):
    return np.array(each(lambda value: value.grad, x), float)


def same(found, by_hand):
    assert_allclose(found, by_hand, rtol=1e-9, atol=1e-12)


def logistic(z):
    return 1 / (1 + np.exp(-z))


both_ways = pytest.mark.parametrize("values", [scalars, Value], ids=["scalars", "arrays"])
both_logistics = pytest.mark.parametrize("squash", [logistic, Value.sigmoid])

# The linear neuron


@both_ways
@given(datasets())
def test_output_error_and_gradient_of_a_linear_neuron(values, data):
    """y = Σᵢ wᵢxᵢ,  E = ½ Σₙ (tₙ − yₙ)²,  ∂E/∂wᵢ = −Σₙ xᵢⁿ (tₙ − yₙ)."""
    X, w, _, t = data
    weights = values(w)
    E = ((t - X @ weights) ** 2).sum() / 2
    E.backward()

    cases, inputs = range(len(t)), range(len(w))
    y = [sum(w[i] * X[n, i] for i in inputs) for n in cases]
    same(E.data, sum((t[n] - y[n]) ** 2 for n in cases) / 2)
    same(grad(weights), [-sum(X[n, i] * (t[n] - y[n]) for n in cases) for i in inputs])


@both_ways
@given(datasets(), st.floats(0.001, 1))
def test_the_delta_rule(values, data, epsilon):
    """Δw = −ε ∂E/∂w is ε xᵢ (t − y) for one case, and for a batch the sum of those."""
    X, w, _, t = data

    def step(X, t):
        weights = values(w)
        (((t - X @ weights) ** 2).sum() / 2).backward()
        return -epsilon * grad(weights)

    by_hand = [epsilon * x * (target - x @ w) for x, target in zip(X, t)]
    same(step(X[:1], t[:1]), by_hand[0])
    same(step(X, t), sum(by_hand))


# The logistic neuron


@both_ways
@both_logistics
@given(datasets())
def test_the_slopes_of_one_logistic_neuron(values, squash, data):
    """z = b + Σᵢ xᵢwᵢ,  ∂z/∂wᵢ = xᵢ,  ∂z/∂xᵢ = wᵢ,  dy/dz = y(1 − y),  ∂y/∂wᵢ = xᵢ y(1 − y)."""
    (x, *_), w, b, _ = data
    inputs, weights = values(x), values(w)
    (b + inputs @ weights).backward()
    same(grad(weights), x)
    same(grad(inputs), w)

    weights = values(w)
    z = b + x @ weights
    squash(z).backward()
    y = 1 / (1 + np.exp(-(b + x @ w)))
    same(z.grad, y * (1 - y))
    same(grad(weights), x * y * (1 - y))


@both_ways
@both_logistics
@given(datasets())
def test_the_gradient_of_a_logistic_neuron(values, squash, data):
    """∂E/∂wᵢ = −Σₙ xᵢⁿ yₙ(1 − yₙ)(tₙ − yₙ)."""
    X, w, b, t = data
    weights, bias = values(w), Value(b)
    (((t - each(squash, plus(X @ weights, bias))) ** 2).sum() / 2).backward()

    y = 1 / (1 + np.exp(-(b + X @ w)))
    terms = [y[n] * (1 - y[n]) * (t[n] - y[n]) for n in range(len(t))]
    same(grad(weights), -sum(X[n] * terms[n] for n in range(len(t))))
    same(bias.grad, -sum(terms))


# Backpropagation


@both_ways
@both_logistics
@given(st.data(), st.lists(st.integers(1, 4), min_size=3, max_size=3))
def test_the_backpropagation_equations(values, squash, data, sizes):
    """∂E/∂zⱼ = yⱼ(1 − yⱼ) ∂E/∂yⱼ,  ∂E/∂yᵢ = Σⱼ wᵢⱼ ∂E/∂zⱼ,  ∂E/∂wᵢⱼ = yᵢ ∂E/∂zⱼ."""
    x, t = data.draw(numbers(sizes[0])), data.draw(numbers(sizes[2]))
    ws = [data.draw(numbers(*sizes[:2])), data.draw(numbers(*sizes[1:]))]
    weights, zs, ys = [values(w) for w in ws], [], [values(x)]
    for w in weights:
        zs.append(ys[-1] @ w)
        ys.append(each(squash, zs[-1]))
    (((t - ys[-1]) ** 2).sum() / 2).backward()

    hidden = 1 / (1 + np.exp(-x @ ws[0]))
    y = [x, hidden, 1 / (1 + np.exp(-hidden @ ws[1]))]
    dE_dy = -(t - y[2])
    for layer in (1, 0):
        below, above, w = y[layer], y[layer + 1], ws[layer]
        dE_dz = above * (1 - above) * dE_dy
        dE_dy = np.array(
            [sum(w[i, j] * dE_dz[j] for j in range(len(above))) for i in range(len(w))]
        )
        same(grad(zs[layer]), dE_dz)
        same(grad(ys[layer]), dE_dy)
        same(grad(weights[layer]), [[y_i * d_j for d_j in dE_dz] for y_i in below])


# Published numbers, to the digits that were printed


def to_digits(found, printed):
    for ours, text in zip(np.ravel(found), printed.split(), strict=True):
        assert f"{ours:.{len(text.partition('.')[2])}f}" == text


def test_hintons_cafe():
    """Hinton, Neural Networks for Machine Learning, lecture 3."""
    portions, prices = np.array([2, 5, 3]), Value([50, 50, 50])
    for step in range(20):
        y = portions @ prices
        ((850 - y) ** 2 / 2).backward()
        prices.data -= prices.grad / 35
        if step == 0:
            to_digits([y.data, *prices.grad, *prices.data], "500 -700 -1750 -1050 70 100 80")
    to_digits(prices.data, "68.42 96.05 77.63")


def test_mazurs_network():
    """Mazur, A Step by Step Backpropagation Example."""
    W1, W2 = Value([[0.15, 0.20], [0.25, 0.30]]), Value([[0.40, 0.45], [0.50, 0.55]])

    def error():
        y = logistic(W2 @ logistic(W1 @ [0.05, 0.10] + 0.35) + 0.60)
        return (([0.01, 0.99] - y) ** 2).sum() / 2

    to_digits(error().data, "0.298371109")
    error().backward()
    W1.data -= 0.5 * W1.grad
    W2.data -= 0.5 * W2.grad
    to_digits(W1.data, "0.149780716 0.19956143 0.24975114 0.29950229")
    to_digits(W2.data, "0.35891648 0.408666186 0.511301270 0.561370121")
    # The post has 0.291027924, from going back through weights that were already updated.
    to_digits(error().data, "0.291027774")


def test_the_sigmoid_circuit():
    """Stanford's CS231n notes on backpropagation."""
    w, x = Value([2, -3, -3]), Value([-1, -2])
    y = logistic(w[0] * x[0] + w[1] * x[1] + w[2])
    y.backward()
    to_digits(y.data, "0.7310585786")
    to_digits(w.grad, "-0.1966119332 -0.3932238665 0.1966119332")
    to_digits(x.grad, "0.3932238665 -0.5898357997")


def test_baydins_table():
    """Baydin et al. 2018, Automatic Differentiation in Machine Learning: a Survey, table 3."""
    x1, x2 = Value(2), Value(5)
    y = np.log(x1) + x1 * x2 - np.sin(x2)
    y.backward()
    to_digits([y.data, x1.grad, x2.grad], "11.652 5.5 1.716")
